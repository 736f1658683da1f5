//! What can be known of a shell word before the shell expands it.

use brush_parser::word::{WordPiece, WordPieceWithSource};

#[derive(Clone, Debug)]
pub(super) enum Word {
    /// It reaches the program as exactly this text.
    Literal(String),
    /// It depends on a variable, a substitution or a pattern.
    Computed {
        source: String,
        /// Whether it may turn into a word that starts with `-`.
        may_be_option: bool,
    },
}

impl Word {
    pub(super) fn from_pieces(source: &str, pieces: &[WordPieceWithSource]) -> Self {
        let mut reading = Reading {
            computed: source.starts_with('~'),
            pattern_starts: vec!['*', '?'],
            ..Reading::default()
        };
        // Without the rest of their syntax these are text, as in `[ -f a ]` and `xargs -I{}`.
        if source.contains(']') {
            reading.pattern_starts.push('[');
        }
        if source.contains(',') || source.contains("..") {
            reading.pattern_starts.push('{');
        }
        reading.add(pieces, false);
        if !reading.computed {
            return Self::Literal(reading.start);
        }
        let start = reading.start;
        let open_start = !source.starts_with('~') && (start.is_empty() || start.starts_with('-'));
        Self::Computed {
            source: source.to_owned(),
            may_be_option: reading.splits || open_start,
        }
    }

    pub(super) fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Computed { .. } => None,
        }
    }

    /// The text of a literal word, or else the word as it was written.
    pub(super) fn shown(&self) -> &str {
        let (Self::Literal(text) | Self::Computed { source: text, .. }) = self;
        text
    }

    /// `NAME`, if the word is `NAME=value`.
    pub(super) fn assigned_name(&self) -> Option<&str> {
        let (name, _) = self.shown().split_once('=')?;
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        plain.then_some(name)
    }
}

#[derive(Default)]
struct Reading {
    /// The text up to the first part that is computed.
    start: String,
    computed: bool,
    /// The characters that begin a pattern in this word, unless they are quoted.
    pattern_starts: Vec<char>,
    /// Whether an expansion may be split into several words.
    splits: bool,
}

impl Reading {
    fn add(&mut self, pieces: &[WordPieceWithSource], quoted: bool) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) if !quoted => {
                    let pattern = text.find(|c| self.pattern_starts.contains(&c));
                    self.push(&text[..pattern.unwrap_or(text.len())]);
                    self.computed |= pattern.is_some();
                }
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => self.push(text),
                WordPiece::EscapeSequence(escape) => self.push(&escape[1..]),
                WordPiece::DoubleQuotedSequence(inner) => self.add(inner, true),
                _ => {
                    self.computed = true;
                    self.splits |= !quoted;
                }
            }
        }
    }

    fn push(&mut self, text: &str) {
        if !self.computed {
            self.start.push_str(text);
        }
    }
}
