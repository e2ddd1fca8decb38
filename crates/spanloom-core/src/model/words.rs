//! Several words that go to the model together, and their tokens.

use std::ops::Range;

use super::Piece;
use crate::Span;

const UNSET: Span = Span::new(1, 0);

#[derive(Default)]
pub(crate) struct Words {
    /// Each word with a NUL after it.
    pub(super) joined: String,
    /// Of each word: its bytes, and its pieces.
    places: Vec<[Span; 2]>,
    pieces: Vec<Piece>,
}

impl Words {
    pub fn clear(&mut self) {
        self.joined.clear();
        self.places.clear();
        self.pieces.clear();
    }

    /// Adds a word, which must not be empty, from two parts.
    #[inline]
    pub fn push(&mut self, parts: [&str; 2]) {
        let start = self.joined.len() as u32;
        if !parts[0].is_empty() {
            self.joined.push_str(parts[0]);
        }
        self.joined.push_str(parts[1]);
        self.places.push([Span::new(start, self.joined.len() as u32), UNSET]);
        self.joined.push('\0');
    }

    pub fn lowercase_ascii(&mut self) {
        self.joined.make_ascii_lowercase();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.places.len()
    }

    #[inline]
    pub(super) fn range(&self, index: usize) -> Range<usize> {
        self.places[index][0].range()
    }

    #[inline]
    pub fn text(&self, index: usize) -> &str {
        &self.joined[self.range(index)]
    }

    /// `None` until they are set.
    #[inline]
    pub fn pieces(&self, index: usize) -> Option<&[Piece]> {
        self.pieces.get(self.places[index][1].range())
    }

    #[inline]
    pub(super) fn set(&mut self, index: usize, pieces: impl Iterator<Item = Piece>) {
        let first = self.pieces.len() as u32;
        self.pieces.extend(pieces);
        self.places[index][1] = Span::new(first, self.pieces.len() as u32);
    }
}
