//! Long words, merged in overlapping windows that go in lockstep.
//!
//! A list of tokens is what merging gives exactly if each two neighbours are what merging their own text gives, as the
//! authors of GitHub's `bpe` crate observed. So where two such lists have a token in common, the first up to that token
//! and the second after it are also one. Windows nearly always have one. Where they have none, the *seam* between them is
//! merged again.
//!
//! ```text
//! so far    the|re|fo
//! window      e|re|fore      "re" is in both, at the same place
//! result    the|re|fore
//! ```
//!
//! Positions count symbols, not bytes.

use std::ops::Range;

use super::lockstep::{GROUP_WORDS, LongGroup};
use super::{Bpe, merge};
use crate::model::Piece;
use crate::runtime::cancel;

/// The symbols in a window.
const WINDOW: usize = LongGroup::MAX_SYMBOLS;
/// The symbols that a window shares with the next.
const OVERLAP: usize = 16;
const STRIDE: usize = WINDOW - OVERLAP;
/// The windows that are merged together.
const GROUP_WINDOWS: usize = GROUP_WORDS / 2;
/// The work for one symbol, in the steps of [`cancel::tick`].
const STEPS_PER_SYMBOL: usize = 8;

/// A seam first reaches this many tokens back, and twice as many each time that it fails.
const SEAM_TOKENS_BACK: usize = 5;
/// A seam reaches at least this many symbols beyond the tokens so far.
const SEAM_SYMBOLS_AHEAD: u32 = 6;
/// Once the seams have taken this many times the word's length, the whole word goes to the heap.
const SEAM_BUDGET: usize = 8;

/// Continues `tokens` with a list that overlaps its end, if they have a token in common. Returns whether they have.
#[inline(always)]
fn splice(tokens: &mut Vec<Piece>, next: &[Piece]) -> bool {
    let mut in_tokens = tokens.len();
    while in_tokens > 0 && tokens[in_tokens - 1].start >= next[0].start {
        in_tokens -= 1;
    }
    let mut in_next = 0;
    while let Some(old) = tokens.get(in_tokens)
        && let Some(new) = next.get(in_next)
    {
        if old == new {
            tokens.truncate(in_tokens);
            tokens.extend_from_slice(&next[in_next..]);
            return true;
        }
        // The token that ends first is passed over, or both are.
        in_tokens += usize::from(old.end <= new.end);
        in_next += usize::from(new.end <= old.end);
    }
    false
}

/// Continues `tokens` with those of the next window, merging the seam again for as long as they have none in common.
///
/// `merged` merges any range of the word's symbols by itself. Seams are paid for from `budget`, in symbols. Returns false
/// if that runs out.
#[inline(always)]
fn append_window(
    tokens: &mut Vec<Piece>,
    window: &mut Vec<Piece>,
    budget: &mut usize,
    merged: impl Fn(Range<usize>) -> Vec<Piece>,
) -> bool {
    let end = window[window.len() - 1].end as usize;
    let mut tokens_back = SEAM_TOKENS_BACK;
    while window[0].start > 0 {
        if splice(tokens, window) {
            return true;
        }
        let start = tokens[tokens.len().saturating_sub(tokens_back)].start as usize;
        if *budget < end - start {
            return false;
        }
        *budget -= end - start;
        tokens_back *= 2;

        // The window is extended back to `start`. Its later tokens are most likely right, so it is usually enough to merge
        // the seam and splice them on.
        let least_end = tokens[tokens.len() - 1].end + SEAM_SYMBOLS_AHEAD;
        let seam_end = window.iter().find(|token| token.end >= least_end).map_or(end, |token| token.end as usize);
        let mut seam = merged(start..seam_end);
        let is_spliced = splice(&mut seam, window);
        *window = if is_spliced { seam } else { merged(start..end) };
    }
    // A window that reaches back to the start of the word is the whole result so far.
    tokens.clone_from(window);
    true
}

impl Bpe {
    /// Merges a word of `len` symbols into `tokens`.
    ///
    /// `symbol` gives the symbol at an index, and `first_rank` its rank with the next.
    #[inline(always)]
    pub(super) fn merge_long(
        &self,
        len: usize,
        symbol: impl Fn(usize) -> u32,
        first_rank: impl Fn(usize) -> u32,
        group: &mut LongGroup,
        tokens: &mut Vec<Piece>,
    ) {
        let merged = |range: Range<usize>| {
            let mut pieces = range.map(|at| Piece::new(symbol(at), at, at + 1)).collect();
            merge::merge(self.cpu, &self.pairs, &mut pieces, |left, _| first_rank(left.start as usize));
            pieces
        };
        let mut window = Vec::with_capacity(2 * WINDOW);
        let mut budget = SEAM_BUDGET * len;
        // A window that started within the last overlap would add nothing to the one before.
        let starts_end = len.saturating_sub(OVERLAP).max(1);
        for group_start in (0..starts_end).step_by(STRIDE * GROUP_WINDOWS) {
            cancel::tick(STEPS_PER_SYMBOL * STRIDE * GROUP_WINDOWS);
            let starts = (group_start..starts_end).step_by(STRIDE).take(GROUP_WINDOWS);
            group.merge_windows(self, starts.map(|start| start..len.min(start + WINDOW)), &symbol, &first_rank);
            for window_tokens in group.windows() {
                window.clear();
                window.extend(window_tokens);
                let is_within_budget = append_window(tokens, &mut window, &mut budget, merged);
                if !is_within_budget {
                    *tokens = merged(0..len);
                    return;
                }
            }
        }
    }
}
