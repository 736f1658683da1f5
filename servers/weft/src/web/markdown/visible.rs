//! Brings a page's tree down to what a reader would see of it.
//!
//! Style sheets are not read, so this goes by tags, attributes and `style`.

use std::cell::RefCell;
use std::rc::Rc;

use markup5ever_rcdom::{Handle, Node, NodeData};

use super::spacing::{Edges, Piece};

const UNSEEN_TAGS: [&str; 15] = [
    "audio", "datalist", "defs", "iframe", "link", "param", "track", "noembed", "noframes",
    "noscript", "rp", "script", "style", "template", "video",
];
/// Their children have to stay their children.
const GROUPING_TAGS: [&str; 7] = ["ol", "table", "tbody", "tfoot", "thead", "tr", "ul"];
/// Two end a paragraph, and more are padding.
const MAX_BREAKS: usize = 2;
/// A longer `title` on an empty element is data for programs, such as a citation.
const MAX_TITLE_BYTES: usize = 60;

pub(super) fn reduce(document: &Handle) {
    Reducer::default().children(document, false);
}

#[derive(Default)]
struct Reducer {
    /// How many `<br>` have come since the last text.
    breaks: usize,
}

impl Reducer {
    fn children(&mut self, parent: &Handle, is_code: bool) -> Edges {
        let is_laid_out =
            style(parent, "display").is_some_and(|it| it.ends_with("flex") || it.ends_with("grid"));
        let (mut kept, mut edges) = (Vec::new(), Edges::default());
        let mut last: Option<Piece> = None;
        for child in parent.children.take() {
            let Some(piece) = self.node(&child, is_code) else {
                continue;
            };
            // Highlighters put each line of code in a block, which is one line and no paragraph.
            let is_line = is_code && tag(&child) == Some("div");
            if is_line {
                end_line(&mut kept, &mut edges);
            }
            edges = edges.then(piece.edges);
            if piece.shows() {
                let is_apart = |last: &Piece| is_laid_out || last.stands_apart_from(&piece);
                if !is_code && last.as_ref().is_some_and(is_apart) {
                    kept.push(text_node(" "));
                }
                last = Some(piece);
            }
            kept.push(child);
            if is_line {
                end_line(&mut kept, &mut edges);
            }
        }
        parent.children.replace(kept);
        edges
    }

    /// `None` for a node that is to go.
    fn node(&mut self, node: &Handle, is_code: bool) -> Option<Piece> {
        if let NodeData::Text { contents } = &node.data {
            let mut text = contents.borrow_mut();
            if !is_code && !text.is_ascii() {
                let shown = text
                    .chars()
                    .filter(|it| !"\u{ad}\u{200b}\u{2060}\u{feff}".contains(*it));
                let plain = shown.map(|it| if it.is_whitespace() { ' ' } else { it });
                *text = String::from_iter(plain).into();
            }
            if !text.trim().is_empty() {
                self.breaks = 0;
            }
            return Some(Piece::text(&text));
        }
        let tag = tag(node).filter(|tag| !is_hidden(node, tag))?;
        if tag == "br" && is_code {
            return Some(Piece::text("\n"));
        }
        if tag == "br" {
            self.breaks += 1;
            return (self.breaks <= MAX_BREAKS).then(|| Piece::text(" "));
        }
        match tag {
            "img" => self.breaks = 0,
            // These begin on a new line as it is.
            "div" | "li" | "p" | "td" => self.breaks = MAX_BREAKS,
            _ => {}
        }
        if style(node, "visibility").is_some_and(|it| it == "hidden" || it == "collapse")
            && !["html", "body"].contains(&tag)
        {
            // It keeps its place, which matters for a cell.
            node.children.take();
        } else if let Some(text) = stand_in(node, tag) {
            node.children.replace(vec![text_node(&text)]);
        }
        let edges = self.children(node, is_code || ["code", "math", "pre"].contains(&tag));
        if tag == "span" && node.children.borrow().is_empty() {
            return None;
        }
        let decoration = style(node, "text-decoration").or(style(node, "text-decoration-line"));
        let is_struck = decoration.is_some_and(|it| it.contains("line-through"));
        if is_struck && !GROUPING_TAGS.contains(&tag) && !["del", "s", "strike"].contains(&tag) {
            wrap_children(node, "del");
        }
        match style(node, "vertical-align").as_deref() {
            Some("super") if tag == "span" => wrap_children(node, "sup"),
            Some("sub") if tag == "span" => wrap_children(node, "sub"),
            _ => {}
        }
        if tag == "pre"
            && !matches!(&node.children.borrow()[..], [only] if self::tag(only) == Some("code"))
        {
            wrap_children(node, "code");
        }
        Some(Piece::element(node, tag, edges))
    }
}

fn end_line(nodes: &mut Vec<Handle>, edges: &mut Edges) {
    if edges.is_within_line() {
        nodes.push(text_node("\n"));
        *edges = edges.then(Piece::text("\n").edges);
    }
}

fn is_hidden(node: &Node, tag: &str) -> bool {
    let has =
        |name, value: &str| attribute(node, name).is_some_and(|it| it.eq_ignore_ascii_case(value));
    // A page that is loading, a tab that is not open and a part that React streams are all shown later.
    let is_shown_later = ["html", "body"].contains(&tag)
        || has("hidden", "until-found")
        || has("role", "tabpanel")
        || attribute(node, "id").is_some_and(|id| id.starts_with("S:"));
    let is_off = attribute(node, "hidden").is_some()
        || style(node, "display").is_some_and(|it| it == "none");
    UNSEEN_TAGS.contains(&tag)
        || is_off && !is_shown_later
        || tag == "dialog" && attribute(node, "open").is_none()
        // KaTeX draws there, glyph by glyph, the formula that it also gives as MathML.
        || has("class", "katex-html")
}

/// The text for an element that shows something other than its children.
fn stand_in(node: &Node, tag: &str) -> Option<String> {
    let label = || attribute(node, "aria-label");
    match tag {
        "input" => {
            let kind = attribute(node, "type").unwrap_or_default().to_lowercase();
            match kind.as_str() {
                "checkbox" | "radio" if attribute(node, "checked").is_some() => Some("☑".into()),
                "checkbox" | "radio" => Some("☐".into()),
                "hidden" | "password" => None,
                _ => attribute(node, "value"),
            }
        }
        "select" => {
            let mut options = Vec::new();
            collect(node, &["option"], &mut |option| {
                let mark = attribute(option, "selected").map(|_| " (selected)");
                options.push(text_in(option).trim().to_owned() + mark.unwrap_or_default());
            });
            Some(options.join(" / "))
        }
        "svg" => label().or_else(|| {
            let mut texts = Vec::new();
            collect(node, &["text", "title"], &mut |it| texts.push(text_in(it)));
            Some(texts.join(" "))
        }),
        _ if !node.children.borrow().is_empty() => None,
        "meter" | "progress" => {
            let most = attribute(node, "max").unwrap_or_else(|| "1".into());
            Some(format!("{}/{most}", attribute(node, "value")?))
        }
        // An icon.
        "a" | "button" | "i" | "span" => {
            label().or_else(|| attribute(node, "title").filter(|it| it.len() <= MAX_TITLE_BYTES))
        }
        _ => None,
    }
}

fn collect(node: &Node, tags: &[&str], found: &mut impl FnMut(&Node)) {
    for child in node.children.borrow().iter() {
        match tag(child) {
            Some(tag) if is_hidden(child, tag) => {}
            Some(tag) if tags.contains(&tag) => found(child),
            _ => collect(child, tags, found),
        }
    }
}

fn text_in(node: &Node) -> String {
    match &node.data {
        NodeData::Text { contents } => contents.borrow().to_string(),
        _ => node
            .children
            .borrow()
            .iter()
            .map(|it| text_in(it))
            .collect(),
    }
}

fn wrap_children(parent: &Handle, tag: &str) {
    let NodeData::Element { name, .. } = &parent.data else {
        return;
    };
    let mut name = name.clone();
    name.local = tag.into();
    let wrapper = Node::new(NodeData::Element {
        name,
        attrs: RefCell::default(),
        template_contents: RefCell::default(),
        mathml_annotation_xml_integration_point: false,
    });
    wrapper.parent.set(Some(Rc::downgrade(parent)));
    let children = parent.children.replace(vec![Rc::clone(&wrapper)]);
    for child in &children {
        child.parent.set(Some(Rc::downgrade(&wrapper)));
    }
    wrapper.children.replace(children);
}

fn text_node(text: &str) -> Handle {
    let contents = RefCell::new(text.into());
    Node::new(NodeData::Text { contents })
}

fn tag(node: &Node) -> Option<&str> {
    match &node.data {
        NodeData::Element { name, .. } => Some(&name.local),
        _ => None,
    }
}

pub(super) fn attribute(node: &Node, name: &str) -> Option<String> {
    let NodeData::Element { attrs, .. } = &node.data else {
        return None;
    };
    let attributes = attrs.borrow();
    let found = attributes.iter().find(|it| &*it.name.local == name)?;
    Some(found.value.to_string())
}

/// The last value of a property in the attribute `style`, in lower case.
pub(super) fn style(node: &Node, property: &str) -> Option<String> {
    let style = attribute(node, "style")?.to_ascii_lowercase();
    let mut declarations = style.rsplit(';').filter_map(|it| it.split_once(':'));
    let (_, value) = declarations.find(|(name, _)| name.trim() == property)?;
    Some(value.split('!').next()?.trim().to_owned())
}
