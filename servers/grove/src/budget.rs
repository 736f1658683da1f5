//! Fits a result under the runtime's size cap, which refuses a structure that is too large.

use grove_mcp_common::json_size::{fitting_prefix, json_bytes};
use serde::Serialize;

/// The room for a result's lists and texts. The rest of the 48 KiB cap is for its small fields.
pub(crate) const RESULT_BYTES: usize = 44 << 10;

/// The bytes of JSON that a result may still use.
pub(crate) struct Budget {
    remaining: usize,
    truncated: bool,
}

impl Budget {
    pub(crate) fn new() -> Self {
        Self {
            remaining: RESULT_BYTES,
            truncated: false,
        }
    }

    /// Keeps the first items that fit.
    pub(crate) fn list<T: Serialize>(&mut self, items: Vec<T>) -> Vec<T> {
        self.list_within(self.remaining, items)
    }

    /// Keeps the first items that fit in `bytes`, to leave room for later fields.
    pub(crate) fn list_within<T: Serialize>(&mut self, bytes: usize, items: Vec<T>) -> Vec<T> {
        let reserved = self.remaining.saturating_sub(bytes);
        items
            .into_iter()
            .take_while(|item| self.spend(json_bytes(item), reserved))
            .collect()
    }

    /// Keeps the start of a text.
    pub(crate) fn text(&mut self, text: &str) -> String {
        let kept = fitting_prefix(text, self.remaining);
        self.remaining -= json_bytes(&kept) - r#""","#.len();
        self.truncated |= kept.len() < text.len();
        kept.to_owned()
    }

    /// Whether anything was left out.
    pub(crate) fn truncated(&self) -> bool {
        self.truncated
    }

    fn spend(&mut self, bytes: usize, reserved: usize) -> bool {
        let fits = bytes + reserved <= self.remaining;
        if fits {
            self.remaining -= bytes;
        } else {
            self.truncated = true;
        }
        fits
    }
}
