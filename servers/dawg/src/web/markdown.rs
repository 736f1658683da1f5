//! Turns Markdown that others wrote into HTML that runs nothing and loads nothing.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, html};
use url::Url;

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);

/// Raw HTML is shown as text, an image becomes a link, and an unsafe link leaves only its text.
pub(super) fn to_html(markdown: &str) -> String {
    let mut links_kept = Vec::new();
    let events = Parser::new_ext(markdown, EXTENSIONS).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
        Event::Start(
            Tag::Link {
                link_type,
                dest_url,
                title,
                id,
            }
            | Tag::Image {
                link_type,
                dest_url,
                title,
                id,
            },
        ) => {
            let keep = link_type == LinkType::Email || is_safe(&dest_url);
            links_kept.push(keep);
            keep.then_some(Event::Start(Tag::Link {
                link_type,
                dest_url,
                title,
                id,
            }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            links_kept.pop()?.then_some(Event::End(TagEnd::Link))
        }
        // Tickets and comments are written with each line break meant.
        Event::SoftBreak => Some(Event::HardBreak),
        event => Some(event),
    });
    let mut output = String::new();
    html::push_html(&mut output, events);
    output
}

fn is_safe(link: &str) -> bool {
    Url::parse(link).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}

#[cfg(test)]
mod tests {
    use super::to_html;

    #[test]
    fn only_harmless_markup_comes_out() {
        let cases = [
            (
                "**oak** `<b>`",
                "<p><strong>oak</strong> <code>&lt;b&gt;</code></p>",
            ),
            (
                "a <img src=x onerror=y>",
                "<p>a &lt;img src=x onerror=y&gt;</p>",
            ),
            (
                "<script>x</script>",
                "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>",
            ),
            (
                "[a](https://example.com/\"x)",
                "<p><a href=\"https://example.com/%22x\">a</a></p>",
            ),
            (
                "<ada@example.com>",
                "<p><a href=\"mailto:ada@example.com\">ada@example.com</a></p>",
            ),
            (
                "![a](https://example.com/a.png)",
                "<p><a href=\"https://example.com/a.png\">a</a></p>",
            ),
            (
                "[![a](data:,x)](http://example.com)",
                "<p><a href=\"http://example.com\">a</a></p>",
            ),
            ("[a](JavaScript:x)", "<p>a</p>"),
            ("[a](java&#9;script:x)", "<p>a</p>"),
            ("[a][b]\n\n[b]: data:text/html,x", "<p>a</p>"),
            ("<javascript:x>", "<p>javascript:x</p>"),
            ("[a](/api/events) [b](//example.com)", "<p>a b</p>"),
        ];
        for (markdown, expected) in cases {
            assert_eq!(to_html(markdown).trim_end(), expected, "{markdown}");
        }
    }
}
