//! SQLite's tokens, and the parser's errors as refusals.

use sqlite3_parser::lexer::Scanner;
use sqlite3_parser::lexer::sql::{Error, TokenType, Tokenizer};

use crate::name::Name;
use crate::{Place, Refusal, Rule};

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

/// Comments and white space are no tokens: they lie in the gaps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: TokenType,
    pub(crate) text: &'a str,
    pub(crate) start: usize,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn name(&self) -> Name {
        Name::spelt(self.text)
    }
}

pub(crate) fn tokenize(sql: &str) -> Result<Vec<Token<'_>>, Refusal> {
    let refuse = |at, problem| Refusal::new(Rule::Syntax, Place::of_byte(sql, at), problem);
    if let Some(at) = sql.find('\0') {
        return Err(refuse(at, "The query holds a NUL character"));
    }
    let mut scanner = Scanner::new(Tokenizer::new());
    let mut tokens = Vec::new();
    loop {
        let scanned = scanner.scan(sql.as_bytes());
        let (start, Some((_, kind)), end) = scanned.map_err(|e| syntax_error(sql, e))? else {
            return Ok(tokens);
        };
        let text = &sql[start..end];
        // SQLite skips the mark like a space, while this tokenizer takes it for part of a name.
        if text.starts_with(BYTE_ORDER_MARK) {
            return Err(refuse(start, "The query holds a byte-order mark"));
        }
        tokens.push(Token { kind, text, start });
    }
}

pub(crate) fn syntax_error(sql: &str, error: Error) -> Refusal {
    let (problem, position) = match error {
        Error::ParserError(cause, at) => (cause.to_string(), at),
        Error::UnterminatedLiteral(at) => ("a quote is never closed".into(), at),
        Error::UnterminatedBracket(at) => ("a [ is never closed".into(), at),
        Error::UnterminatedBlockComment(at) => ("a comment is never closed".into(), at),
        Error::BadNumber(at) | Error::MalformedHexInteger(at) => ("a malformed number".into(), at),
        Error::MalformedBlobLiteral(at) => ("a malformed blob".into(), at),
        Error::UnrecognizedToken(at)
        | Error::BadVariableName(at)
        | Error::ExpectedEqualsSign(at) => ("an unexpected character".into(), at),
        other => (other.to_string(), None),
    };
    // The parser counts columns in bytes.
    let offset = position.map_or(0, |at| {
        let earlier_lines = sql.split_inclusive('\n').take(at.line - 1);
        earlier_lines.map(str::len).sum::<usize>() + at.column - 1
    });
    let place = Place::of_byte(sql, offset);
    Refusal::new(Rule::Syntax, place, format!("Invalid SQL: {problem}"))
}
