//! Converts the byte positions of one snippet to the unit of a request.
//!
//! A snippet is short and has a token every few bytes, so a table of all its positions is quicker than counting for each.

use super::cache::MAX_SNIPPET;
use crate::{Span, Unit};

/// The most bytes in a character.
const MAX_CHAR_LEN: usize = 4;

pub(super) struct Positions {
    /// For each byte, the position at which its character starts.
    starts: [u16; MAX_SNIPPET + MAX_CHAR_LEN],
    /// For each byte position, the position at which the character before it ends.
    ends: [u16; MAX_SNIPPET + MAX_CHAR_LEN],
    /// The snippet's length in bytes.
    len: usize,
    /// The byte after the last character that is whitespace, or 0 if none is.
    pub whitespace_end: usize,
}

impl Default for Positions {
    fn default() -> Self {
        Self { starts: [0; _], ends: [0; _], len: 0, whitespace_end: 0 }
    }
}

impl Positions {
    /// Takes a snippet of at most [`MAX_SNIPPET`] bytes in place of the one before.
    pub fn fill(&mut self, snippet: &str, unit: Unit) {
        self.len = snippet.len();
        self.whitespace_end = 0;
        let mut position = 0;
        for (at, c) in snippet.char_indices() {
            // As many entries are written as any character has. The next one overwrites those that are too many.
            self.starts[at..][..MAX_CHAR_LEN].fill(position);
            position += match unit {
                Unit::Utf8 => c.len_utf8() as u16,
                Unit::Char => 1,
                Unit::Utf16 => c.len_utf16() as u16,
            };
            self.ends[at + 1..][..MAX_CHAR_LEN].fill(position);
            if c.is_whitespace() {
                self.whitespace_end = at + c.len_utf8();
            }
        }
    }

    /// Widens a span of bytes that is not empty to whole characters, and converts it.
    #[inline(always)]
    pub fn widened(&self, bytes: Span) -> Span {
        debug_assert!(bytes.start < bytes.end && bytes.end as usize <= self.len);
        Span::new(self.starts[bytes.start as usize].into(), self.ends[bytes.end as usize].into())
    }

    /// The position of the snippet's end.
    pub fn end(&self) -> u32 {
        self.ends[self.len].into()
    }
}
