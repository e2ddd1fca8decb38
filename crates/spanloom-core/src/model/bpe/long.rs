//! Long words, merged in overlapping windows that go in lockstep.
//!
//! A list of tokens is what merging gives exactly if each two neighbours are what merging their own text gives, as the
//! authors of GitHub's `bpe` crate observed. So where two such lists have a token in common, the first up to that token
//! and the second after it are also one. Windows nearly always have one. Where they have none, the seam is merged again.

use super::Bpe;
use super::lockstep::Group;
use crate::model::Piece;
use crate::runtime::cancel;

/// Symbols in a window, and from one window to the next.
const WINDOW: usize = 62;
const STRIDE: usize = 46;
/// Windows that are merged together.
const GROUP: usize = 32;
/// Once the seams have taken this many times the word's length, the whole word goes to the heap.
const SEAM_BUDGET: usize = 8;

/// Adds a list of tokens that overlaps the end of `tokens`, if they have one in common.
#[inline(always)]
fn splice(tokens: &mut Vec<Piece>, next: &[Piece]) -> bool {
    let mut own = tokens.len();
    while own > 0 && tokens[own - 1].start >= next[0].start {
        own -= 1;
    }
    let mut other = 0;
    while let (Some(a), Some(b)) = (tokens.get(own), next.get(other)) {
        if a == b {
            tokens.truncate(own);
            tokens.extend_from_slice(&next[other..]);
            return true;
        }
        (own, other) = (own + usize::from(a.end <= b.end), other + usize::from(b.end <= a.end));
    }
    false
}

impl Bpe {
    /// Merges `len` symbols into `tokens`, whose places count symbols. `first_rank` is that of a symbol with the next.
    #[inline(always)]
    pub(super) fn merge_long(
        &self,
        len: usize,
        symbol: impl Fn(usize) -> u32,
        first_rank: impl Fn(usize) -> u32,
        group: &mut Group<64>,
        tokens: &mut Vec<Piece>,
    ) {
        let merged = |range: std::ops::Range<usize>| {
            let mut pieces = range.map(|at| Piece::new(symbol(at), at, at + 1)).collect();
            self.merge(&mut pieces, |pieces, at| first_rank(pieces[at].start as usize));
            pieces
        };
        let (mut next, mut budget) = (Vec::with_capacity(2 * WINDOW), SEAM_BUDGET * len);
        let last_start = len.saturating_sub(WINDOW - STRIDE).max(1);
        for first in (0..last_start).step_by(STRIDE * GROUP) {
            cancel::tick(8 * STRIDE * GROUP);
            let starts = (first..last_start).step_by(STRIDE).take(GROUP);
            group.merge_windows(self, starts.map(|start| start..len.min(start + WINDOW)), &symbol, &first_rank);
            for window in group.windows() {
                next.clear();
                next.extend(window);
                let (end, mut back) = (next[next.len() - 1].end as usize, 5);
                while next[0].start > 0 && !splice(tokens, &next) {
                    let start = tokens[tokens.len().saturating_sub(back)].start as usize;
                    let Some(left) = budget.checked_sub(end - start) else {
                        *tokens = merged(0..len);
                        return;
                    };
                    (budget, back) = (left, 2 * back);
                    // The window's later tokens are most likely right.
                    let seam_end = tokens[tokens.len() - 1].end + 6;
                    let near = next.iter().find(|token| token.end >= seam_end).map_or(end, |token| token.end as usize);
                    let mut mended = merged(start..near);
                    next = if splice(&mut mended, &next) { mended } else { merged(start..end) };
                }
                if next[0].start == 0 {
                    tokens.clone_from(&next);
                }
            }
        }
    }
}
