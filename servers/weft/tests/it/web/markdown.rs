//! What Markdown keeps of a page, and what it leaves out.

use serde_json::{Value, json};
use wiremock::MockServer;

use super::{mount, page};
use crate::session::Session;

async fn check(cases: &[(&str, &str)]) {
    let server = MockServer::start().await;
    let mut weft = Session::start(json!({"urlPolicy": {"allowedDomains": ["127.0.0.1"]}}), &[]);
    let mut wrong = Vec::new();
    for (number, (html, expected)) in cases.iter().enumerate() {
        let url = mount(&server, &format!("/{number}"), page(*html, "text/html")).await;
        let text = weft.text("web_fetch", json!({"url": url, "format": "markdown"}));
        let fetched: Value = serde_json::from_str(&text).unwrap();
        if fetched.get("body").unwrap_or(&fetched["code"]) != expected {
            wrong.push(format!("{html:.200} gave {text:.300}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn marks_that_change_the_meaning_are_kept() {
    check(&[
        ("<del>20</del>15", "~~20~~15"),
        ("<s>20 </s><ins>15</ins> <strike>a</strike>", "~~20~~ <ins>15</ins> ~~a~~"),
        ("<span style='text-decoration: line-through'>20</span>15", "~~20~~15"),
        ("<del><p>a<p>b</p></del>", "<del>a\n\nb</del>"),
        ("x<sup>2</sup>, 2<sup>n+1</sup>, 10<sup>3</sup>5", "x^2, 2^(n+1), 10^(3)5"),
        ("H<sub>2</sub>O, 101<sub>2</sub>", "H_(2)O, 101_2"),
        ("<q>No</q> <ruby>木<rp>(<rt>き<rp>)</ruby>", "“No” 木(き)"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "${1}/{2}$"),
        ("<math><semantics><mi>x</mi><annotation encoding=application/x-tex>\\x</annotation></math>", "$\\x$"),
        ("<input type=checkbox checked>Oak<input type=checkbox> Elm", "☑ Oak ☐ Elm"),
        ("<select><option>1<option selected>2</select>", "1 / 2 (selected)"),
        ("Free: <svg aria-label=No><path/></svg>", "Free: No"),
        ("<pre>~a\n  <b>*b</b><br><a href=/c>c</a></pre>", "```\n~a\n  *b\nc\n```"),
        ("<base href=/v2/><a href='a b'>c</a>", "(Relative links on this page start from /v2/)\n\n[c](a%20b)"),
    ])
    .await;
}

#[tokio::test]
async fn lines_of_code_and_a_table_in_a_layout_keep_their_shape() {
    check(&[
        ("<pre><div>a</div><div>  b</div></pre>", "```\na\n  b\n```"),
        (
            "<pre><code>a<div>b<br></div><div><br></div><div>c\n</div>d</code></pre>",
            "```\na\nb\n\nc\nd\n```",
        ),
        (
            "<table><tr><td>Menu<td><table><tr><th>a<th>b<tr><td>1<td>2</table></table>",
            "Menu\n\n| a | b |\n| --- | --- |\n| 1 | 2 |",
        ),
    ])
    .await;
}

#[tokio::test]
async fn neighbours_do_not_run_together_and_words_are_not_split() {
    check(&[
        ("<span>20</span><!-- --><span>15</span>", "20 15"),
        (
            "<span class=tag>red</span><span class=tag>oak</span>",
            "red oak",
        ),
        ("Issues<span class=count>42</span>", "Issues 42"),
        ("<button>no</button><button>yes</button>", "no yes"),
        ("<p style=display:flex><b>1</b><b>2</b>", "**1** **2**"),
        (
            "<span><div>a</div></span><span><div>b</div></span>",
            "a\n\nb",
        ),
        (
            "<span class=initial>T</span><span class=rest>he</span> <span>o</span><span>ak</span>",
            "The oak",
        ),
        (
            "<span>1,</span><span>299</span> un<b>sure</b>",
            "1,299 un**sure**",
        ),
        (
            "<code><span class=a>x</span><span class=b>1</span></code>",
            "`x1`",
        ),
    ])
    .await;
}

#[tokio::test]
async fn lists_keep_their_numbers_and_cells_their_columns() {
    let tall = format!("<table><tr><td rowspan=20>a<td>b{}", "<tr><td>c".repeat(19));
    let wide = format!("<table><tr>{}", "<td colspan=1000 rowspan=0>a".repeat(6000));
    check(&[
        (
            "<ol start=0><li>a<li value=7>b<li>c</ol>",
            "0. a\n7. b\n8. c",
        ),
        (
            "<ol reversed><li>a<li>b<ul><li>c</ul></ol>",
            "2. a\n1. b\n   * c",
        ),
        ("<ol type=a start=2><li>x<li type=I>y</ol>", "b. x\nIII. y"),
        (
            &tall,
            &format!("| a | b |\n| --- | --- |{}", "\n|  | c |".repeat(19)),
        ),
        (
            "<table><tr><td><p>a<td><p>1<br>2<tr><td colspan=99>b",
            "| a | 1<br>2 |\n| --- | --- |\n| b |",
        ),
        (
            "<table><tfoot><tr><td>sum<tbody><tr><td>a</table>",
            "| a |\n| --- |\n| sum |",
        ),
        (&wide, "too_complex"),
    ])
    .await;
}

#[tokio::test]
async fn the_room_goes_to_what_a_reader_sees() {
    let data = format!("data:image/png;base64,{}", "A".repeat(100_000));
    let images =
        format!("<img alt=Oak src='{data}'><img src=' {data}'><img src='{data}' data-src=/a.png>");
    let padded = format!(
        "a{}b{}c",
        "&nbsp;".repeat(500),
        "<p>&nbsp;<br></p>".repeat(500)
    );
    let repeated = format!("<p><a href={}>{}", "a".repeat(1 << 20), "<p>b".repeat(100));
    check(&[
        (
            "<span hidden>20</span>15<b style='DISPLAY: none !important'>0</b>",
            "15",
        ),
        (
            "<i style=visibility:hidden>a</i><dialog>b</dialog><iframe><p>c</iframe>d",
            "d",
        ),
        (
            "<body style=display:none><p role=tabpanel hidden>a<details><p>b",
            "a\n\nb",
        ),
        (&images, "![Oak]()![](/a.png)"),
        (
            &format!("<a href='{data}'>a</a> <a href='JavaScript:b()'>b</a><a href=/c></a>"),
            "a b",
        ),
        (
            "<a href=/a title=Oak><h2>Oak</h2><p>A tree</p></a>",
            "[Oak A tree](/a)",
        ),
        (
            &format!("<i title=Yes></i><span><link> a<span title={data}></span></span>"),
            "*Yes* a",
        ),
        (&padded, "a b\n\nc"),
        (&repeated, "too_complex"),
    ])
    .await;
}
