//! The shell parser, kept to lines that it can take and that it reads as they are written.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};
use grove_mcp::{Error, Result};

const MAX_LINE_BYTES: usize = 100 << 10;
const MAX_BRACKET_DEPTH: usize = 32;
/// The parser's time can double with each level, and it cannot be interrupted.
const MAX_CASE_DEPTH: usize = 8;

/// The parser recurses at most once for each bracket or keyword, which bounds the stack it needs.
pub(super) const MAX_OPENERS: usize = 4000;

pub(super) fn parse(line: &str) -> Result<Program> {
    // After a here-document, the tokenizer can take a character for each closing bracket unseen,
    // and panics if there is none.
    let closers = line.matches([')', '}', ']']).count();
    let padding = if line.contains("<<") { closers } else { 0 };
    let line = line.to_owned() + &"\n".repeat(padding);

    let tokens = uncached_tokenize_str(&line, &options().tokenizer_options()).map_err(malformed)?;
    check_nothing_is_lost(&line, &tokens)?;
    check_case_depth(&tokens)?;
    if tokens
        .windows(2)
        .any(|pair| redirects_both_streams(&pair[0], &pair[1]))
    {
        return Err(bash_only("`&>`", "Write `>file 2>&1`."));
    }
    parse_tokens(&tokens, &options()).map_err(malformed)
}

/// The tokenizer takes a word with `$(` or `${` apart and rebuilds it, and can drop a command on
/// the way: it reads `cat <<END $(id)` as `cat <<END id $()`.
fn check_nothing_is_lost(line: &str, tokens: &[Token]) -> Result<()> {
    let characters = Vec::from_iter(line.chars());
    let essence = |text: &str| text.replace("\\\n", "").replace([' ', '\t'], "");
    let opens_here_document = |at: Option<usize>| matches!(at.map(|at| &tokens[at]), Some(Token::Operator(it, _)) if it.starts_with("<<"));
    for (at, token) in tokens.iter().enumerate() {
        let is_rebuilt = ["$(", "${", "$["]
            .iter()
            .any(|it| token.to_str().contains(it));
        // A body comes after the operator and the delimiter, and is taken as it stands.
        if !is_rebuilt || opens_here_document(at.checked_sub(2)) {
            continue;
        }
        let span = token.location();
        let written = characters.get(span.start.index..span.end.index);
        let written = String::from_iter(written.unwrap_or_default());
        if essence(&written) != essence(token.to_str()) {
            return Err(unsupported(
                "`$()` or `${}` with a comment in it, or in one line after `<<`",
            ));
        }
    }
    Ok(())
}

/// An `esac` that could be an argument or a pattern is not taken to close anything.
fn check_case_depth(tokens: &[Token]) -> Result<()> {
    let is_among = |at: usize, texts: &[&str]| {
        tokens
            .get(at)
            .is_some_and(|it| texts.contains(&it.to_str()))
    };
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        match token.to_str() {
            "case" if is_among(at + 2, &["in", "\n"]) => depth += 1,
            "esac"
                if depth > 0
                    && is_among(at - 1, &[";", ";;", "\n"])
                    && !is_among(at + 1, &[")", "|"]) =>
            {
                depth -= 1
            }
            _ => {}
        }
        if depth > MAX_CASE_DEPTH {
            return Err(invalid(&format!(
                "nests over {MAX_CASE_DEPTH} `case` commands"
            )));
        }
    }
    Ok(())
}

/// To a POSIX shell, `a &>b` is a background job and an empty command, which nobody means.
fn redirects_both_streams(first: &Token, second: &Token) -> bool {
    matches!((first, second), (Token::Operator(a, left), Token::Operator(b, right))
        if a == "&" && b.starts_with('>') && left.end.index == right.start.index)
}

pub(super) fn options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        posix_mode: true,
        sh_mode: true,
        tilde_expansion_at_word_start: false,
        ..ParserOptions::default()
    }
}

/// Refuses what is too much for the parser. It runs first, so it counts quoted brackets too.
pub(super) fn check_size(line: &str) -> Result<()> {
    if line.len() > MAX_LINE_BYTES {
        return Err(invalid(&format!("is over {MAX_LINE_BYTES} bytes long")));
    }
    if line.contains('\0') {
        return Err(invalid("contains a NUL character"));
    }
    let mut depth = 0_usize;
    for byte in line.bytes() {
        match byte {
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKET_DEPTH {
            return Err(invalid(&format!("nests over {MAX_BRACKET_DEPTH} brackets")));
        }
    }
    if count_openers(line) > MAX_OPENERS {
        let excess = format!("has over {MAX_OPENERS} brackets and keywords");
        return Err(invalid(&excess));
    }
    Ok(())
}

/// The brackets and keywords at which the parser may recurse.
pub(super) fn count_openers(line: &str) -> usize {
    let joined = line.replace("\\\n", "");
    let keywords = joined
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| ["if", "while", "until", "for", "case", "coproc"].contains(word));
    keywords.count() + line.matches(['(', '{', '[']).count()
}

pub(super) fn invalid(fault: &str) -> Error {
    Error::new("invalid_command", format!("The command line {fault}"))
        .with_hint("Write plain POSIX sh, put long text in a file, or use spawn.")
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string();
    let error = invalid(&format!("is not valid POSIX sh: {cause}"));
    if !cause.contains("here document") {
        return error;
    }
    error.with_hint(
        "Within `$()`, a here-document cannot hold an unmatched `)`. Give it to the program \
         directly, as in `git commit -F - <<'END'`.",
    )
}

pub(super) fn bash_only(syntax: &str, advice: &str) -> Error {
    invalid(&format!("uses {syntax}, which POSIX sh lacks")).with_hint(advice)
}

pub(super) fn unsupported(syntax: &str) -> Error {
    invalid(&format!("uses {syntax}, which cannot be checked"))
}
