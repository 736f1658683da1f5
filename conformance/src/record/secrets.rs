//! Finds credentials: by their shape, by the name that they stand under, or because they are known.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Replacing anything shorter would garble ordinary text.
pub(super) const SHORTEST: usize = 4;

/// A secret this long is found even inside a longer word.
pub(super) const DISTINCTIVE: usize = 8;

/// A run of letters and digits this long is unlikely to be a word.
const OPAQUE: usize = 16;

const NAME: &str = "(?i-u:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie\
    |(?:api|access|auth|private|secret)[-_]?key)";

/// Each is matched from the start of a word. Where there is a group, it alone is the secret.
const SHAPES: [&str; 12] = [
    r"(?:gh[pousr]|github_pat|npm|lin_api|lin_oauth|hf)_[A-Za-z0-9_]{30,}",
    r"(?:glpat|xox[abprs]|sk-ant|sk-proj|sk-svcacct)-[A-Za-z0-9_-]{20,}",
    r"sk-[A-Za-z0-9]{32,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}",
    r"A[KS]IA[A-Z0-9]{16}",
    r"AIza[A-Za-z0-9_-]{35}",
    r"ATATT3[A-Za-z0-9_=-]{30,}",
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
    r"Bearer ([A-Za-z0-9._~+/-]{20,}=*)",
    r"Authorization: Basic ([A-Za-z0-9+/]+=*)",
    r#"[a-z]+://[^\s/:@"]*:([^\s/@"]+)@"#,
    r"BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\[nr])*((?:[A-Za-z0-9+/=]|\s|\\[nr])*[A-Za-z0-9+/=])",
];

static SHAPED: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"(?:(?-u:\b)|\\n)(?:{})", shapes())));

/// A name and its value, as JSON, YAML, TOML, headers, queries, files of variables and code have them.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("(?<name>[A-Za-z0-9_-]*(?:{NAME}|(?i-u:[_-]key|_pat)))");
    let sign = r#"(?:\\?["']\]?\s*:\s*|(?<tight>=)|["']?\]?[ \t]*(?::=|=>|[:=])[ \t]*)"#;
    let quoted = r#""(?<double>(?:[^"\\\n]|\\.)+)"|'(?<single>[^'\n]+)'"#;
    let bare = r#"(?:\\?["'`])?(?:Bearer |Basic |token )?(?<bare>[^\s"'`&\\>=][^\s"'`&\\]*)"#;
    compile(&format!("{name}{sign}(?:{quoted}|{bare})"))
});

/// The credentials that have been met so far.
#[derive(Default)]
pub(super) struct Secrets {
    known: HashSet<String>,
    /// Their lengths by their first bytes, so that a search costs the same however many there are.
    lengths: HashMap<Vec<u8>, BTreeSet<usize>>,
}

impl Secrets {
    pub(super) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let schemes = ["Bearer ", "Basic ", "token "];
        let bare = schemes.iter().find_map(|s| secret.strip_prefix(s));
        let secret = bare.unwrap_or(secret);
        if secret.len() < SHORTEST || self.known.contains(secret) {
            return;
        }
        let quoted = Value::from(secret).to_string();
        for form in [
            secret.to_owned(),
            quoted[1..quoted.len() - 1].to_owned(),
            form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ] {
            let start = form.as_bytes()[..SHORTEST].to_vec();
            self.lengths.entry(start).or_default().insert(form.len());
            self.known.insert(form);
        }
    }

    /// Adds the value of an environment variable, if its name suggests a credential.
    pub(super) fn learn_variable(&mut self, name: &str, value: &str) {
        let is_key = name.ends_with("_KEY") || name.ends_with("_PAT");
        if (is_key || names_a_secret(name)) && value.len() >= DISTINCTIVE {
            self.add(value);
        }
    }

    /// Adds the value of a member, header or parameter, if its name suggests a credential.
    pub(super) fn learn_named(&mut self, name: &str, value: &str) {
        if names_a_secret(name) || is_key(name, value) {
            self.add(value);
        }
    }

    pub(super) fn learn(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.learn_text(text),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(members) => {
                for (name, value) in members {
                    match value {
                        Value::String(text) => self.learn_named(name, text),
                        Value::Number(number) => self.learn_named(name, &number.to_string()),
                        _ => {}
                    }
                    self.learn_text(name);
                    self.learn(value);
                }
            }
            _ => {}
        }
    }

    pub(super) fn learn_text(&mut self, text: &str) {
        for groups in SHAPED.captures_iter(text) {
            let innermost = groups.iter().flatten().last();
            self.add(innermost.map_or("", |group| group.as_str()));
        }
        for groups in ASSIGNED.captures_iter(text) {
            let quoted = groups.name("double").or(groups.name("single"));
            let value = quoted
                .map(|it| it.as_str())
                .or_else(|| bare_value(text, &groups));
            self.learn_named(&groups["name"], value.unwrap_or_default());
        }
    }

    pub(super) fn knows(&self, value: &str) -> bool {
        self.known.contains(value)
    }

    /// Where the known secrets stand in `text`, in order.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let stands_alone = |at: &Range<usize>| {
            !text[..at.start].ends_with(char::is_alphanumeric)
                && !text[at.end..].starts_with(char::is_alphanumeric)
        };
        let is_secret = |at: &Range<usize>| {
            (text.get(at.clone())).is_some_and(|found| self.known.contains(found))
                && (at.len() >= DISTINCTIVE || stands_alone(at))
        };
        let mut found = Vec::<Range<usize>>::new();
        for (start, bytes) in text.as_bytes().windows(SHORTEST).enumerate() {
            let longest_first = self.lengths.get(bytes).into_iter().flatten().rev();
            let mut candidates = longest_first.map(|length| start..start + length);
            match (candidates.find(is_secret), found.last_mut()) {
                // Two that overlap go as one, or the remainder of the second would show.
                (Some(at), Some(last)) if at.start < last.end => last.end = last.end.max(at.end),
                (at, _) => found.extend(at),
            }
        }
        found
    }
}

/// The unquoted value of an assignment, unless it reads as code or prose.
fn bare_value<'t>(text: &str, groups: &Captures<'t>) -> Option<&'t str> {
    let found = groups.name("bare")?;
    // Code assigns short words, as in `token=None`. Files of variables use capitals.
    let is_variable = !groups["name"].contains(char::is_lowercase);
    if groups.name("tight").is_some() {
        return (is_variable || found.len() >= DISTINCTIVE).then_some(found.as_str());
    }
    let value = found.as_str().trim_end_matches([',', ';', '}', ']', ')']);
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let rest = text[found.end()..].trim_start_matches([' ', '\t']);
    let ends_line = value == found.as_str()
        && (rest.is_empty() || rest.starts_with(['\r', '\n', '#', '\\', '"', '\'', '`']));
    let is_word = ends_line && (is_variable || value.len() >= DISTINCTIVE);
    let is_code = value.contains(['(', '<', '[', '{']);
    (has_digit && !value.ends_with('(') || is_word && !is_code).then_some(value)
}

/// Most keys, such as `sort_key`, are no credentials. It takes a variable's name or an opaque value.
fn is_key(name: &str, value: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| compile("(?i-u:[_-]key|_pat)$"));
    let is_variable = !name.contains(char::is_lowercase) && value.len() >= DISTINCTIVE;
    let is_opaque = || {
        value.len() >= OPAQUE
            && value.chars().all(|c| c.is_ascii_alphanumeric())
            && value.contains(|c: char| c.is_ascii_digit())
    };
    KEY.is_match(name) && (is_variable || is_opaque())
}

fn names_a_secret(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{NAME}$")));
    static CURSOR: LazyLock<Regex> =
        LazyLock::new(|| compile("(?i)(?:page|next|continuation|progress)[-_]?token$"));
    SECRET.is_match(name) && !CURSOR.is_match(name)
}

fn shapes() -> String {
    SHAPES.map(|shape| format!("({shape})")).join("|")
}

pub(super) fn compile(constant: &str) -> Regex {
    Regex::new(constant).expect("the expression is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_however_it_is_assigned() {
        for (text, expected) in [
            (r#"API_TOKEN = "abcd1234efgh5678""#, "abcd1234efgh5678"),
            ("password: hunter2hunter2\r\n", "hunter2hunter2"),
            ("password: swordfish # old", "swordfish"),
            ("{'api_key': 'qqqq 1111'}", "qqqq 1111"),
            ("X-Api-Key: hdr0hdr0hdr0hdr0", "hdr0hdr0hdr0hdr0"),
            ("authorization: Bearer abc123", "abc123"),
            ("STRIPE_KEY=zzzz9999yyyy8888", "zzzz9999yyyy8888"),
            ("stripe_key => 'zzzz9999yyyy8888'", "zzzz9999yyyy8888"),
            (r#"{"password":98765432,"a":1}"#, "98765432"),
            (r#"{\"secret\": \"acorn123\"}"#, "acorn123"),
            ("token = read_token()", ""),
            ("password: String,", ""),
            ("Invalid token: expected a name", ""),
            ("token=None sort_key: 'created_at'", ""),
        ] {
            let mut secrets = Secrets::default();
            secrets.learn_text(text);
            let found = String::from_iter(secrets.find(text).into_iter().map(|at| &text[at]));
            assert_eq!(found, expected, "{text}");
        }
    }
}
