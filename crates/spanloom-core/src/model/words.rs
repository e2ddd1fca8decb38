//! Several words that go to the model together, and their tokens.
//!
//! The texts share one buffer and the tokens another, so that a word needs no allocation. Words may get their tokens in
//! any order.

use std::ops::Range;

use super::Piece;
use crate::Span;

/// A range that ends before it starts, so that no slice has it.
const NO_PIECES_YET: Span = Span::new(1, 0);

#[derive(Default)]
pub(crate) struct Words {
    /// Each word with a NUL after it, so that a model may read one byte past the end of any word.
    pub(super) joined: String,
    entries: Vec<Entry>,
    pieces: Vec<Piece>,
}

/// Where one word lies in the two buffers.
struct Entry {
    bytes: Span,
    pieces: Span,
}

impl Words {
    pub fn clear(&mut self) {
        self.joined.clear();
        self.entries.clear();
        self.pieces.clear();
    }

    /// Adds the word that is made of a prefix, such as "▁" or nothing, and a body. It must not be empty.
    #[inline]
    pub fn push(&mut self, [prefix, body]: [&str; 2]) {
        debug_assert!(!prefix.is_empty() || !body.is_empty());
        let start = self.joined.len() as u32;
        // Most models have no prefix, and the test is cheaper than an empty copy.
        if !prefix.is_empty() {
            self.joined.push_str(prefix);
        }
        self.joined.push_str(body);
        self.entries.push(Entry { bytes: Span::new(start, self.joined.len() as u32), pieces: NO_PIECES_YET });
        self.joined.push('\0');
    }

    /// Puts the ASCII letters of all the words in lower case.
    pub fn lowercase_ascii(&mut self) {
        self.joined.make_ascii_lowercase();
    }

    /// The number of words.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Where a word lies in `joined`.
    #[inline]
    pub(super) fn range(&self, index: usize) -> Range<usize> {
        self.entries[index].bytes.range()
    }

    #[inline]
    pub fn text(&self, index: usize) -> &str {
        &self.joined[self.range(index)]
    }

    /// The tokens of a word, or `None` until they are set.
    #[inline]
    pub fn pieces(&self, index: usize) -> Option<&[Piece]> {
        self.pieces.get(self.entries[index].pieces.range())
    }

    /// Gives a word its tokens.
    #[inline]
    pub(super) fn set(&mut self, index: usize, pieces: impl Iterator<Item = Piece>) {
        let first = self.pieces.len() as u32;
        self.pieces.extend(pieces);
        self.entries[index].pieces = Span::new(first, self.pieces.len() as u32);
    }
}
