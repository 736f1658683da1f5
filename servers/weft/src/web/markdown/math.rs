//! MathML as a line of text. Its text alone would give 12 for one half.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

pub(super) fn convert(_: &dyn Handlers, math: &Element) -> Option<HandlerResult> {
    let source = math.node.attr("alttext").map(|it| it.to_string());
    let formula = source.unwrap_or_else(|| linear(math.node));
    Some(format!("${}$", Vec::from_iter(formula.split_whitespace()).join(" ")).into())
}

fn linear(node: &Node) -> String {
    let Some(tag) = node.tag_name() else {
        return node.text().map(|it| it.to_string()).unwrap_or_default();
    };
    let children = node.children();
    let is_tex = |it: &Node| it.attr("encoding").is_some_and(|it| it.ends_with("tex"));
    if let Some(source) = children.iter().find(is_tex) {
        return linear(&source);
    }
    let is_blank = |it: &Node| it.text().is_some_and(|it| it.trim().is_empty());
    let parts = children.iter().filter(|it| !is_blank(it));
    let parts = Vec::from_iter(parts.map(|it| linear(&it)));
    match (tag, &parts[..]) {
        ("semantics", [shown, ..]) => shown.clone(),
        ("mfrac", [above, below]) => format!("{{{above}}}/{{{below}}}"),
        ("msup" | "mover", [base, above]) => format!("{}^{{{above}}}", grouped(base)),
        ("msub" | "munder", [base, below]) => format!("{}_{{{below}}}", grouped(base)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{}_{{{below}}}^{{{above}}}", grouped(base))
        }
        ("msqrt", _) => format!("\\sqrt{{{}}}", parts.join(" ")),
        ("mroot", [base, index]) => format!("\\sqrt[{index}]{{{base}}}"),
        ("mfenced", _) => format!("({})", parts.join(", ")),
        ("mtable", _) => parts.join(" \\\\ "),
        ("mtr", _) => parts.join(" & "),
        ("mphantom", _) => String::new(),
        _ => parts.join(" "),
    }
}

fn grouped(base: &str) -> String {
    if base.chars().all(char::is_alphanumeric) {
        base.to_owned()
    } else {
        format!("{{{base}}}")
    }
}
