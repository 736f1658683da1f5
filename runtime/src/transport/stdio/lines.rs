//! Splits a stream into lines, in bounded memory.

use crate::protocol::MAX_MESSAGE_BYTES;

const READ_BYTES: usize = 64 << 10;
/// How much of each end of an oversized line is kept, in the hope of finding its id.
const END_BYTES: usize = 4 << 10;

#[derive(Debug, PartialEq)]
pub(crate) enum Line<'a> {
    Whole(&'a [u8]),
    Oversized { head: &'a [u8], tail: &'a [u8] },
}

#[derive(Default)]
pub(crate) struct Lines {
    bytes: Vec<u8>,
    /// Where the current line starts.
    start: usize,
    /// How far it has been searched for its end.
    searched: usize,
    /// Whether its middle has been thrown away.
    oversized: bool,
}

impl Lines {
    /// The buffer to append to, with room to spare. Call it when `next` has given `None`.
    pub(crate) fn buffer(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.oversized |= self.bytes.len() > MAX_MESSAGE_BYTES;
        if self.oversized && self.bytes.len() > 2 * END_BYTES {
            self.bytes.drain(END_BYTES..self.bytes.len() - END_BYTES);
        }
        self.searched = self.bytes.len();
        if self.bytes.len() < READ_BYTES {
            self.bytes.shrink_to(4 * READ_BYTES);
        }
        self.bytes.reserve(READ_BYTES);
        &mut self.bytes
    }

    /// The next line that is not blank. Once the stream has `ended`, it needs no newline.
    pub(crate) fn next(&mut self, ended: bool) -> Option<Line<'_>> {
        loop {
            let end = match memchr::memchr(b'\n', &self.bytes[self.searched..]) {
                Some(offset) => self.searched + offset,
                None if ended && self.start < self.bytes.len() => self.bytes.len(),
                None => return None,
            };
            let line = &self.bytes[self.start..end];
            self.start = self.bytes.len().min(end + 1);
            self.searched = self.start;

            if std::mem::take(&mut self.oversized) || line.len() > MAX_MESSAGE_BYTES {
                let (head, tail) = (&line[..END_BYTES], &line[line.len() - END_BYTES..]);
                return Some(Line::Oversized { head, tail });
            }
            let unmarked = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if !unmarked.trim_ascii().is_empty() {
                return Some(Line::Whole(line));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length of each line, or `None` for an oversized one.
    fn lengths(stream: &[u8], chunk: usize) -> Vec<Option<usize>> {
        let mut lines = Lines::default();
        let mut found = Vec::new();
        for chunk in stream.chunks(chunk).chain([&[][..]]) {
            lines.buffer().extend(chunk);
            while let Some(line) = lines.next(chunk.is_empty()) {
                found.push(match line {
                    Line::Whole(line) => Some(line.len()),
                    Line::Oversized { .. } => None,
                });
            }
        }
        found
    }

    #[test]
    fn where_reads_end_makes_no_difference() {
        for chunk in 1..20 {
            assert_eq!(
                lengths(b"a\n\n \r\nbcd\r\nef", chunk),
                [Some(1), Some(4), Some(2)]
            );
        }
    }

    #[test]
    fn the_limit_is_exact() {
        let at_limit = vec![b'x'; MAX_MESSAGE_BYTES];
        let stream = [&at_limit, &b"\n"[..], &at_limit, b"x\nok"].concat();
        for chunk in [READ_BYTES, MAX_MESSAGE_BYTES + 1, stream.len()] {
            assert_eq!(
                lengths(&stream, chunk),
                [Some(MAX_MESSAGE_BYTES), None, Some(2)]
            );
        }
    }
}
