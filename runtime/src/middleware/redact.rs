//! Keeps secrets out of results, errors and logs.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::Regex;
use serde_json::Value;

use crate::content::Block;
use crate::{Error, JsonObject, ToolOutput};

pub(crate) const MASK: &str = "[redacted]";
/// Masking anything shorter would garble ordinary words.
const SHORTEST_SECRET: usize = 4;
/// No shape below matches less, so a shorter text need not be searched.
const SHORTEST_TOKEN: usize = 7;

/// A token may follow a letter, as in `\n` or `%3D`, so only the least distinctive has to start a word.
const TOKEN_SHAPES: [&str; 12] = [
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_[A-Za-z0-9_]{30,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"npm_[A-Za-z0-9]{36,}",
    r"sk-(?:ant|proj|svcacct)-[A-Za-z0-9_-]{40,}|(?-u:\b)sk-[A-Za-z0-9]{32,}",
    r"[sr]k_live_[A-Za-z0-9]{20,}",
    r"xox[abprs]-[A-Za-z0-9-]{20,}",
    r"A[KS]IA[A-Z0-9]{16}(?-u:\b)",
    r"AIza[A-Za-z0-9_-]{35}",
    r"lin_(?:api|oauth)_[A-Za-z0-9]{30,}",
    r"ATATT3[A-Za-z0-9_=-]{30,}",
    r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
];
const BEARER: &str = r"(?<scheme>[Bb]earer |BEARER )[A-Za-z0-9._~+/-]{20,}=*";
const URL_PASSWORD: &str = r#"(?<user>://[^\s/:@"]*:)[^\s/?#"]+(?<at>@)"#;
/// The body may have headers, escaped newlines or a diff's signs, and may have been cut short.
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:-?[A-Za-z0-9+/=:,\s\\]){16,}(?:-{5,6}END [A-Z ]*PRIVATE KEY-----)?";

static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = TOKEN_SHAPES.join("|");
    Regex::new(&format!(r"{shapes}|{BEARER}|{URL_PASSWORD}|{PRIVATE_KEY}"))
        .expect("the token shapes are valid")
});

/// The secrets that a server removes from results, errors and logs, besides well-known shapes of
/// token.
///
/// Get the handle from [`ServerBuilder::secrets`](crate::ServerBuilder::secrets). A back end can
/// keep it, to add a credential that it obtains later.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    /// Adds a secret. One of under four bytes is ignored.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // Inside JSON text, quotes and backslashes are escaped.
        let quoted = Value::from(secret).to_string();
        for form in [secret, &quoted[1..quoted.len() - 1]] {
            if secret.len() >= SHORTEST_SECRET && !known.iter().any(|each| each == form) {
                known.push(form.to_owned());
            }
        }
        // A secret that contains another has to go first, or its remainder would show.
        known.sort_by_key(|secret| Reverse(secret.len()));
    }

    /// The text with each secret replaced by `[redacted]`.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &*self.0.read().unwrap_or_else(PoisonError::into_inner) {
            if text.contains(secret) {
                text = text.replace(secret, MASK).into();
            }
        }
        if text.len() < SHORTEST_TOKEN || !TOKENS.is_match(&text) {
            return text;
        }
        let masked = TOKENS.replace_all(&text, format!("${{scheme}}${{user}}{MASK}${{at}}"));
        masked.into_owned().into()
    }

    pub(crate) fn redact_output(&self, output: &mut ToolOutput) {
        for content in &mut output.content {
            match &mut content.0 {
                Block::Text(text) => self.redact_string(text),
                Block::Json(block) => self.redact_block(block),
            }
        }
        if let Some(structured) = &mut output.structured {
            self.redact_value(structured);
        }
    }

    pub(crate) fn redact_error(&self, error: &mut Error) {
        let (message, hint, details) = error.parts_mut();
        self.redact_string(message);
        if let Some(hint) = hint {
            self.redact_string(hint);
        }
        self.redact_object(details);
    }

    /// Leaves base64 alone, in which a match is chance and a mask is corruption.
    fn redact_block(&self, block: &mut Value) {
        for (key, value) in block.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "type" | "data" | "blob" => {}
                "resource" => self.redact_block(value),
                _ => self.redact_value(value),
            }
        }
    }

    pub(crate) fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_string(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(fields) => self.redact_object(fields),
            _ => {}
        }
    }

    fn redact_object(&self, fields: &mut JsonObject) {
        fields
            .values_mut()
            .for_each(|field| self.redact_value(field));
        if fields
            .keys()
            .any(|key| matches!(self.redact(key), Cow::Owned(_)))
        {
            let pairs = std::mem::take(fields).into_iter();
            fields.extend(pairs.map(|(key, value)| (self.redact(&key).into_owned(), value)));
        }
    }

    fn redact_string(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}
