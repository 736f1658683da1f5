//! Finds the lines of a file that match a pattern.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use grove_mcp::{Error, Result};

use super::{Interest, Tree};

const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_COMPILED_BYTES: usize = 10 << 20;

pub(super) struct Lines<'a> {
    tree: &'a Tree,
    matcher: RegexMatcher,
    searcher: Searcher,
    /// The files that could not be read to their end.
    pub(super) unreadable: Vec<String>,
}

impl<'a> Lines<'a> {
    /// Letter case counts only if `pattern` has a capital.
    pub(super) fn new(tree: &'a Tree, pattern: &str) -> Result<Self> {
        let matcher = RegexMatcherBuilder::new()
            .case_smart(true)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_COMPILED_BYTES)
            .build(pattern)
            .map_err(|e| {
                Error::new("invalid_pattern", format!("The pattern is invalid: {e}"))
                    .with_hint("Put a backslash before punctuation that is meant literally.")
            })?;
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        Ok(Self {
            tree,
            matcher,
            searcher,
            unreadable: Vec::new(),
        })
    }

    /// Hands over each matching line and its number, for as long as `wants_more` returns true.
    #[expect(clippy::disallowed_methods, reason = "the back end for search")]
    pub(super) fn scan(&mut self, path: &Path, mut wants_more: impl FnMut(u64, &str) -> bool) {
        let sink = sinks::Lossy(|number, line| Ok(wants_more(number, line)));
        let interest = self.tree.interest();
        let searched = File::open(path).and_then(|file| {
            let reader = Interruptible { file, interest };
            self.searcher.search_reader(&self.matcher, reader, sink)
        });
        if searched.is_err() {
            self.unreadable.push(self.tree.relative(path));
        }
    }
}

/// Lets a cancelled search stop in the middle of a large file.
struct Interruptible<'a> {
    file: File,
    interest: &'a Interest,
}

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.interest.check().map_err(|_| io::ErrorKind::Other)?;
        self.file.read(buffer)
    }
}
