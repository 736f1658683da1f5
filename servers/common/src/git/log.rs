//! The history of the current branch.

use grove_mcp::{Error, Result, grove_type};

use super::{Repo, stdout, unreadable};

/// Which commits to list.
#[derive(Debug, Clone, Copy)]
pub struct LogFilter<'a> {
    /// The most commits to return.
    pub limit: u32,
    /// Text that the author's name or address contains.
    pub author: Option<&'a str>,
    /// The earliest commit date, in any form that git reads.
    pub since: Option<&'a str>,
}

/// A commit in the history.
#[grove_type]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    /// The full id.
    pub hash: String,
    /// An unambiguous start of the id.
    pub short_hash: String,
    /// The author's name.
    pub author: String,
    /// The author date, in ISO 8601.
    pub date: String,
    /// The subject line.
    pub message: String,
}

impl Repo<'_> {
    /// Lists commits, newest first. A branch that has none yet gives an empty list.
    pub async fn log(&self, filter: LogFilter<'_>) -> Result<Vec<Commit>> {
        let mut options = vec![format!("--max-count={}", filter.limit)];
        if let Some(author) = filter.author {
            options.extend(["--fixed-strings".to_owned(), format!("--author={author}")]);
        }
        if let Some(since) = filter.since {
            options.push(format!("--since={}", self.checked_date(since).await?));
        }
        self.format_history("%H%x00%h%x00%an%x00%aI%x00%s", &options)
            .await?
            .split_terminator('\n')
            .map(|record| Commit::parse(record).ok_or_else(|| unreadable("a commit")))
            .collect()
    }

    pub(super) async fn format_history(&self, format: &str, options: &[String]) -> Result<String> {
        let rev_list = self
            .read(&["rev-list", "--no-commit-header", "--encoding=UTF-8"])
            .args([format!("--format={format}")])
            .args(options)
            .args(["--ignore-missing", "HEAD", "--"]);
        Ok(String::from_utf8_lossy(&stdout(rev_list).await?).into_owned())
    }

    async fn checked_date(&self, date: &str) -> Result<String> {
        // `--since` takes nonsense to mean "now". The same parser reports it when reading a setting.
        let setting = format!("grove.since={date}");
        let args = [
            "-c",
            &setting,
            "config",
            "--type=expiry-date",
            "grove.since",
        ];
        if !self.read(&args).run().await?.status.success() {
            return Err(
                Error::new("invalid_date", format!("'{date}' is not a date"))
                    .with_hint("Write a date such as 2026-01-31, or a phrase such as 2 weeks ago."),
            );
        }
        // git completes a bare day with the present time of day, and would miss that morning.
        let is_bare_day = date.len() == "2026-01-31".len()
            && date.contains('-')
            && date.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let time = if is_bare_day { " 00:00:00" } else { "" };
        Ok(format!("{date}{time}"))
    }
}

impl Commit {
    fn parse(record: &str) -> Option<Self> {
        let mut fields = record.split('\0').map(str::to_owned);
        Some(Self {
            hash: fields.next()?,
            short_hash: fields.next()?,
            author: fields.next()?,
            date: fields.next()?,
            message: fields.next()?,
        })
    }
}
