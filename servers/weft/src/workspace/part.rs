//! As much of a long text as one result can hold.

use grove_mcp::{Error, Result};
use grove_mcp_common::json_size::fitting_prefix;

/// What a part may take as JSON, which leaves 1 KiB of a result for the other fields.
pub(crate) const PART_BYTES: usize = 63 << 10;

/// Whole characters from a text. Positions count bytes.
pub(crate) struct Part {
    pub(crate) text: String,
    pub(crate) offset: u64,
    /// Of the whole text.
    pub(crate) size: u64,
}

impl Part {
    /// The part of `text` from `offset` on that takes at most `room` bytes as JSON.
    pub(crate) fn of(text: &str, offset: u64, room: usize) -> Result<Self> {
        let size = text.len() as u64;
        Self::check_offset(offset, size)?;
        let start = text.ceil_char_boundary(offset as usize);
        Ok(Self {
            text: fitting_prefix(&text[start..], room).to_owned(),
            offset: start as u64,
            size,
        })
    }

    /// Decodes bytes that were read at `offset`, less any character that either edge splits.
    /// The error is the position of a byte that is not UTF-8.
    pub(super) fn decode(window: &[u8], offset: u64, size: u64) -> Result<Self, u64> {
        let is_continuation = |byte: &&u8| offset > 0 && **byte & 0xc0 == 0x80;
        let split = window.iter().take(3).take_while(is_continuation).count();
        let (window, offset) = (&window[split..], offset + split as u64);
        let goes_on = offset + (window.len() as u64) < size;
        if let Err(error) = str::from_utf8(window)
            && (error.error_len().is_some() || !goes_on)
        {
            return Err(offset + error.valid_up_to() as u64);
        }
        let text = window.utf8_chunks().next().map_or("", |it| it.valid());
        let text = fitting_prefix(text, PART_BYTES).to_owned();
        Ok(Self { text, offset, size })
    }

    pub(super) fn check_offset(offset: u64, size: u64) -> Result<()> {
        if offset > size {
            let message = format!("The offset {offset} is past the end, which is at {size}");
            return Err(Error::new("invalid_arguments", message));
        }
        Ok(())
    }

    /// Where the rest begins, if there is any.
    pub(crate) fn next_offset(&self) -> Option<u64> {
        Some(self.offset + self.text.len() as u64).filter(|&end| end < self.size)
    }
}
