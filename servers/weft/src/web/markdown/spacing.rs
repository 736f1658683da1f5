//! Where neighbours need a space that the HTML does not have.
//!
//! Pages set `<span>20</span><span>15</span>` apart with a style sheet, but also split one word
//! between spans. So the characters that meet decide.

use markup5ever_rcdom::Node;

use super::visible::{attribute, style};

/// Browsers draw each in a box of its own.
const BOX_TAGS: [&str; 7] = [
    "button", "input", "label", "meter", "progress", "select", "svg",
];
/// Markdown has no mark for these that would show where one ends.
const PLAIN_TAGS: [&str; 9] = [
    "a", "abbr", "code", "data", "kbd", "output", "small", "span", "time",
];

/// The ends of some text.
#[derive(Clone, Copy, Default)]
pub(super) struct Edges {
    first: Option<char>,
    last: Option<char>,
    is_long: bool,
}

impl Edges {
    pub(super) fn is_within_line(self) -> bool {
        self.last.is_some_and(|it| it != '\n')
    }

    pub(super) fn then(self, next: Self) -> Self {
        Self {
            first: self.first.or(next.first),
            last: next.last.or(self.last),
            is_long: self.is_long || next.is_long || self.first.and(next.first).is_some(),
        }
    }
}

/// One child of an element.
pub(super) struct Piece {
    pub(super) edges: Edges,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Plain,
    /// Plain, with a class that may well give it a margin.
    Styled,
    Box,
    /// Markdown shows its ends.
    Marked,
}

impl Piece {
    pub(super) fn text(text: &str) -> Self {
        let edges = Edges {
            first: text.chars().next(),
            last: text.chars().next_back(),
            is_long: text.chars().nth(1).is_some(),
        };
        let kind = Kind::Text;
        Self { edges, kind }
    }

    pub(super) fn element(node: &Node, tag: &str, edges: Edges) -> Self {
        let is_box = BOX_TAGS.contains(&tag)
            || style(node, "display").is_some_and(|it| it != "inline" && it != "contents")
            || attribute(node, "role")
                .is_some_and(|it| it.ends_with("cell") || it.ends_with("header"));
        let kind = if is_box {
            Kind::Box
        } else if tag.contains('-') || ["code", "kbd", "time"].contains(&tag) {
            Kind::Styled
        } else if !PLAIN_TAGS.contains(&tag) {
            Kind::Marked
        } else if attribute(node, "class").is_some() {
            Kind::Styled
        } else {
            Kind::Plain
        };
        Self { edges, kind }
    }

    pub(super) fn shows(&self) -> bool {
        self.edges.first.is_some() || self.kind == Kind::Marked
    }

    pub(super) fn stands_apart_from(&self, next: &Self) -> bool {
        let (Some(left), Some(right)) = (self.edges.last, next.edges.first) else {
            return false;
        };
        let starts_number = right.is_numeric() || "$€£¥".contains(right);
        let words_meet = left.is_alphanumeric() && (right.is_alphanumeric() || starts_number);
        let starts_word =
            left.is_numeric() || starts_number || left.is_lowercase() && right.is_uppercase();
        match (self.kind, next.kind) {
            (Kind::Box, _) | (_, Kind::Box) => !".,;:!?)".contains(right) && left != '(',
            _ if !words_meet => false,
            (Kind::Marked, _) | (_, Kind::Marked) => false,
            // A count beside a name, or the cents of a price.
            (Kind::Text, Kind::Styled) => starts_number && !left.is_uppercase(),
            (Kind::Styled, Kind::Text) => left.is_numeric() && starts_number,
            (Kind::Text, _) | (_, Kind::Text) => false,
            // A single letter is an initial, or a step of an animation.
            (Kind::Styled, Kind::Styled) => starts_word || self.edges.is_long && next.edges.is_long,
            _ => starts_word,
        }
    }
}
