//! Marks within a line, links and images.

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::{Element, HtmlToMarkdownBuilder};

/// Stands around a raised or lowered word until what follows it is known. HTML cannot hold one.
const SCRIPT_EDGE: char = '\0';
/// Such a URL is the content itself, or leads nowhere outside the page.
const USELESS_SCHEMES: [&str; 4] = ["about", "blob", "data", "javascript"];

pub(super) fn add_to(builder: HtmlToMarkdownBuilder) -> HtmlToMarkdownBuilder {
    builder
        .add_handler(
            vec!["del", "s", "strike", "ins", "q", "rt", "sub", "sup"],
            mark,
        )
        .add_handler(
            vec!["b", "br", "code", "div", "em", "i", "strong"],
            unless_in_code,
        )
        .add_handler(vec!["span"], span)
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["base"], base)
}

/// Without its mark, a struck 20 before 15 would read as 2015, and 10 to the third as 103.
fn mark(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = content(handlers, element);
    let marked = keeping_spaces(&content, |text| match element.tag {
        "sup" | "sub" => {
            let sign = if element.tag == "sup" { '^' } else { '_' };
            if text.chars().all(char::is_alphanumeric) {
                format!("{sign}{SCRIPT_EDGE}{text}{SCRIPT_EDGE}")
            } else {
                format!("{sign}({text})")
            }
        }
        "ins" => format!("<ins>{text}</ins>"),
        "q" => format!("“{text}”"),
        "rt" => format!("({text})"),
        _ if element.context.literal || text.contains(['\n', '~']) => format!("<del>{text}</del>"),
        _ => format!("~~{text}~~"),
    });
    Some(marked.into())
}

/// Puts brackets around each raised or lowered word that would run into what follows.
pub(super) fn close_scripts(markdown: &str) -> String {
    let mut pieces = markdown.split(SCRIPT_EDGE);
    let mut closed = pieces.next().unwrap_or_default().to_owned();
    while let Some(script) = pieces.next() {
        let rest = pieces.next().unwrap_or_default();
        let decimals = rest.strip_prefix(['.', ',']).unwrap_or(rest);
        if rest.starts_with(char::is_alphanumeric) || decimals.starts_with(char::is_numeric) {
            closed.extend(["(", script, ")", rest]);
        } else {
            closed.extend([script, rest]);
        }
    }
    closed
}

/// In code, a mark would be taken for a part of it.
fn unless_in_code(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let parent = element.node.parent();
    let is_block = element.tag == "code" && parent.is_some_and(|it| it.tag_name() == Some("pre"));
    if !element.context.literal || is_block {
        handlers.fallback(element)
    } else if element.tag == "br" {
        Some("\n".into())
    } else {
        Some(content(handlers, element).into())
    }
}

/// The converter's own drops the line ends around a block in a span, which joins it to the next.
fn span(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if element
        .node
        .attr("class")
        .is_some_and(|it| it.starts_with("math "))
    {
        return handlers.fallback(element);
    }
    Some(content(handlers, element).into())
}

fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let Some(url) = destination(element, "href").filter(|_| !element.context.literal) else {
        return Some(content(handlers, element).into());
    };
    let content = handlers.walk_children_content(element.node, Context::INLINE);
    Some(keeping_spaces(&content, |text| format!("[{}]({url})", one_line(text))).into())
}

fn image(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let described = ["alt", "title"]
        .iter()
        .filter_map(|name| element.node.attr(name));
    let text = described.map(|it| one_line(&it)).find(|it| !it.is_empty());
    let text = text.map(|it| it.replace('[', "\\[").replace(']', "\\]"));
    // An image that loads late has a placeholder in `src`.
    match destination(element, "data-src").or_else(|| destination(element, "src")) {
        Some(url) => Some(format!("![{}]({url})", text.unwrap_or_default()).into()),
        None => Some(format!("![{}]()", text?).into()),
    }
}

/// Said once, which takes less room than to spell out each link.
fn base(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let url = destination(element, "href")?;
    Some(format!("\n\n(Relative links on this page start from {url})\n\n").into())
}

fn destination(element: &Element, attribute: &str) -> Option<String> {
    let url = element.node.attr(attribute)?;
    let url = url.trim().replace(['\t', '\n', '\r'], "");
    let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
    let is_useless = USELESS_SCHEMES
        .iter()
        .any(|it| scheme.eq_ignore_ascii_case(it));
    if is_useless || url.is_empty() || url == "#" {
        return None;
    }
    let url = url.replace(' ', "%20");
    if url.matches('(').count() == url.matches(')').count() {
        return Some(url);
    }
    Some(url.replace('(', "%28").replace(')', "%29"))
}

fn content(handlers: &dyn Handlers, element: &Element) -> String {
    handlers.walk_children_content(element.node, element.context)
}

/// Marks the text between the spaces at either end, if there is any.
fn keeping_spaces(content: &str, mark: impl FnOnce(&str) -> String) -> String {
    let text = content.trim();
    if text.is_empty() {
        return content.to_owned();
    }
    let start = content.len() - content.trim_start().len();
    [
        &content[..start],
        &mark(text),
        &content[start + text.len()..],
    ]
    .concat()
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
