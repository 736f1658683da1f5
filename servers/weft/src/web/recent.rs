//! The long pages that are being read, so that their parts come from one response.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Page;

const MAX_PAGES: usize = 32;
const MAX_BYTES: usize = 64 << 20;
const MAX_AGE: Duration = Duration::from_secs(600);

/// All that decides a page's text.
#[derive(PartialEq)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) url: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) as_markdown: bool,
}

/// The newest comes first.
#[derive(Default)]
pub(crate) struct RecentPages(Mutex<VecDeque<(Request, Arc<Page>, Instant)>>);

impl RecentPages {
    pub(crate) fn get(&self, request: &Request) -> Option<Arc<Page>> {
        let mut pages = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pages.retain(|(.., since)| since.elapsed() < MAX_AGE);
        let (_, page, _) = pages.iter().find(|(known, ..)| known == request)?;
        Some(Arc::clone(page))
    }

    /// Takes the place of an earlier response. A page with no further part is not kept.
    pub(crate) fn put(&self, request: Request, page: Arc<Page>, goes_on: bool) {
        let mut pages = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pages.retain(|(known, ..)| *known != request);
        if goes_on {
            pages.push_front((request, page, Instant::now()));
        }
        pages.truncate(MAX_PAGES);
        let mut bytes = 0;
        pages.retain(|(_, page, _)| {
            bytes += page.text.len();
            bytes <= MAX_BYTES
        });
    }
}
