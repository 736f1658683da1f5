//! Entries of a deny list, which match programs and arguments and not pieces of text.

use super::word::Word;

/// Refused in both modes. Writes to devices and fork bombs fall to other checks.
pub(super) const ALWAYS_DENIED: [&str; 9] = [
    "rm -rf /",
    "sudo",
    "mkfs",
    "dd if=",
    "chmod 777 /",
    "shutdown",
    "reboot",
    "poweroff",
    "format c:",
];

#[derive(Clone, Debug)]
pub(super) struct Denial(String);

impl Denial {
    /// `None` for a blank entry, which would match everything.
    pub(super) fn new(entry: &str) -> Option<Self> {
        Some(Self(normalize(entry))).filter(|denial| !denial.0.is_empty())
    }

    pub(super) fn entry(&self) -> &str {
        &self.0
    }

    /// Whether the entry's first word is this program, and its other words are among `args`.
    pub(super) fn matches_command(&self, program: &str, args: &[Word]) -> bool {
        let mut wanted = self.0.split(' ');
        let program = program.to_lowercase();
        let family = program.split('.').next();
        let named = wanted.next();
        if named != Some(&program) && named != family {
            return false;
        }
        let args = args.iter().map(|arg| arg.shown().to_lowercase());
        let args: Vec<_> = args.collect();
        wanted.all(|word| has_argument(&args, word))
    }

    /// An entry that starts with no program's name, such as `| sh`, `.env` or `bin/deploy`, can
    /// only be looked for as text.
    pub(super) fn matches_text(&self, line: &str) -> bool {
        let first_word = self.0.split(' ').next().unwrap_or_default();
        let is_command = first_word.starts_with(char::is_alphanumeric)
            && !first_word.contains('/')
            && !self.0.contains(['|', '&', ';', '<', '>']);
        !is_command && normalize(line).contains(&self.0)
    }
}

fn has_argument(args: &[String], wanted: &str) -> bool {
    if let Some(letters) = short_flags(wanted) {
        let given = || args.iter().filter_map(|arg| short_flags(arg));
        return letters
            .chars()
            .all(|it| given().any(|flags| flags.contains(it)));
    }
    let matches =
        |arg: &String| arg == wanted || (wanted.ends_with('=') && arg.starts_with(wanted));
    args.iter().any(matches)
}

fn short_flags(word: &str) -> Option<&str> {
    let letters = word.strip_prefix('-')?;
    (!letters.is_empty() && !letters.starts_with('-')).then_some(letters)
}

fn normalize(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").to_lowercase()
}
