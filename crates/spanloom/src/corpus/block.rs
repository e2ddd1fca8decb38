//! Counting the pairs in a block of whole texts.
//!
//! The block's positions are sorted by their token. All occurrences of one token are then visited together, which makes
//! its row in one go, in a dense array and with no hash table.

use std::ops::Range;

use spanloom_core::prefetch;

use super::cooccurrence::UNIT_WEIGHT;
use super::rows::{Adder, Rows};
use crate::{Result, bad_input, cancel};

/// Follows each text in a stream of tokens. No pair reaches across it.
pub(super) const END_OF_TEXT: u32 = u32::MAX;
/// How many occurrences ahead the neighbours of a token are fetched from memory.
const PREFETCH_DISTANCE: usize = 8;
/// The window that prefetching and the first guess at a table's size are made for.
const USUAL_WINDOW: usize = 5;

/// Some whole texts, with an index of where each token occurs.
pub(super) struct Block<'a> {
    /// Each token is given as its row in the table.
    tokens: &'a [u32],
    /// The positions in `tokens`, sorted by the token there.
    positions: Vec<u32>,
    /// Token `t` has the positions from `starts[t]` up to `starts[t + 1]`.
    starts: Vec<u32>,
}

impl<'a> Block<'a> {
    /// Indexes tokens that are all below `vocab_size`, or are [`END_OF_TEXT`].
    pub fn new(tokens: &'a [u32], vocab_size: usize) -> Result<Self> {
        debug_assert!(tokens.last().is_none_or(|&last| last == END_OF_TEXT), "a block holds whole texts");
        if u32::try_from(tokens.len()).is_err() {
            return Err(bad_input!("one text has billions of tokens; split it"));
        }
        // This is a counting sort. Each entry of `starts` is first a count, then the end of its token's positions, and
        // moves back to their start as they are filled in from behind.
        let mut starts = vec![0; vocab_size + 1];
        for &token in tokens {
            if token != END_OF_TEXT {
                starts[token as usize] += 1;
            }
        }
        for token in 1..=vocab_size {
            starts[token] += starts[token - 1];
        }
        let mut positions = vec![0; starts[vocab_size] as usize];
        for (position, &token) in tokens.iter().enumerate().rev() {
            if token != END_OF_TEXT {
                starts[token as usize] -= 1;
                positions[starts[token as usize] as usize] = position as u32;
            }
        }
        Ok(Self { tokens, positions, starts })
    }

    /// These rows of the table with the pairs of this block added. `old` has the same rows, or none at first.
    #[inline(always)]
    pub fn count(&self, rows: Range<usize>, old: &Rows, window: usize) -> Rows {
        debug_assert!(old.ends.is_empty() || old.ends.len() == rows.len());
        let weights: Vec<u64> = (1..=window as u64).map(|distance| (UNIT_WEIGHT + distance / 2) / distance).collect();
        let vocab_size = self.starts.len() - 1;
        let occurrences = (self.starts[rows.end] - self.starts[rows.start]) as usize;
        let likely_new_cells = (occurrences * 2 * window.min(USUAL_WINDOW)).min(rows.len() * vocab_size);

        let mut adder = Adder::new(vocab_size);
        let mut new = Rows::with_capacity(old.columns.len() + likely_new_cells);
        for row in rows.clone() {
            for (column, weight) in old.row(row - rows.start) {
                adder.add(column, weight);
            }
            for nth in self.starts[row] as usize..self.starts[row + 1] as usize {
                if nth.is_multiple_of(256) {
                    cancel::tick(1024 * window);
                }
                if let Some(&ahead) = self.positions.get(nth + PREFETCH_DISTANCE) {
                    prefetch(self.tokens.as_ptr().wrapping_add(ahead as usize).wrapping_sub(USUAL_WINDOW));
                    prefetch(self.tokens.as_ptr().wrapping_add(ahead as usize + USUAL_WINDOW));
                }
                let (before, from_here) = self.tokens.split_at(self.positions[nth] as usize);
                debug_assert_eq!(from_here[0] as usize, row);
                add_neighbours(before.iter().rev(), &weights, &mut adder);
                add_neighbours(from_here[1..].iter(), &weights, &mut adder);
            }
            adder.finish(&mut new);
        }
        new.columns.shrink_to_fit();
        new.weights.shrink_to_fit();
        new
    }
}

/// Adds the tokens on one side of an occurrence, nearest first, until the weights or the text end.
#[inline(always)]
fn add_neighbours<'a>(neighbours: impl Iterator<Item = &'a u32>, weights: &[u64], adder: &mut Adder) {
    for (&token, &weight) in neighbours.zip(weights) {
        if token == END_OF_TEXT {
            break;
        }
        adder.add(token, weight);
    }
}
