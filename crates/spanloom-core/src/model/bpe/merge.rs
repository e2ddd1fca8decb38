//! Merging as defined: always the pair of the lowest rank, and of those the leftmost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pairs::{NO_MERGE, Pairs};
use crate::model::Piece;
use crate::runtime::cancel;

/// The most symbols for [`short`].
pub(super) const SHORT: usize = 64;

pub(super) fn join(left: Piece, right: Piece, id: u32) -> Piece {
    Piece { id, start: left.start.min(right.start), end: left.end.max(right.end) }
}

/// Searches a small array for each merge. `first_rank` gives the rank of the symbol at an index with the next.
/// Returns the rank of the last merge made.
#[inline(always)]
pub(super) fn short<const N: usize>(
    pairs: &Pairs,
    pieces: &mut Vec<Piece>,
    first_rank: impl Fn(&[Piece], usize) -> u32,
) -> u32 {
    let len = pieces.len();
    // The position in the low bits makes the leftmost of equal ranks the smallest.
    let keyed = |rank: u32, at: usize| rank << 6 | at as u32;
    let (mut keys, mut alive) = ([u32::MAX; N], u64::MAX >> (64 - len.max(1)));
    for (at, key) in keys[..len.saturating_sub(1)].iter_mut().enumerate() {
        *key = keyed(first_rank(pieces, at), at);
    }
    let mut last = NO_MERGE;
    loop {
        let best = keys.iter().fold(u32::MAX, |best, &key| best.min(key));
        let (rank, at) = (best >> 6, best as usize % N);
        if rank >= NO_MERGE {
            break;
        }
        let right = (alive & !1 << at).trailing_zeros() as usize % N;
        let id = pairs.product(rank);
        pieces[at] = join(pieces[at], pieces[right], id);
        alive &= !(1 << right);
        (keys[at], keys[right], last) = (u32::MAX, u32::MAX, rank);
        if let Some(next) = pieces.get((alive & !1 << at).trailing_zeros() as usize) {
            keys[at] = keyed(pairs.rank(id, next.id), at);
        }
        if let Some(before) = (alive & !(u64::MAX << at)).checked_ilog2().map(|before| before as usize % N) {
            keys[before] = keyed(pairs.rank(pieces[before].id, id), before);
        }
    }
    let count = (alive.count_ones() as usize).min(len);
    for kept in 0..count {
        pieces[kept] = pieces[alive.trailing_zeros() as usize];
        alive &= alive - 1;
    }
    pieces.truncate(count);
    last
}

/// Keeps the candidate merges in a heap. Returns the rank of the last merge made.
pub(super) fn any_length(pairs: &Pairs, pieces: &mut Vec<Piece>) -> u32 {
    const GONE: u32 = u32::MAX;
    let candidate = |pieces: &[Piece], left: u32, right: u32| {
        let rank = pairs.rank(pieces.get(left as usize)?.id, pieces.get(right as usize)?.id);
        (rank != NO_MERGE).then_some(Reverse(u64::from(rank) << 32 | u64::from(left)))
    };
    let len = pieces.len() as u32;
    let mut links: Vec<_> = (0..len).map(|at| (at.wrapping_sub(1), at + 1)).collect();
    // Sorting the first candidates once is cheaper than heaping them; only later ones need the heap.
    let mut first: Vec<_> = (1..len).filter_map(|at| candidate(pieces, at - 1, at)).collect();
    first.sort_unstable();
    let (mut later, mut last) = (BinaryHeap::new(), NO_MERGE);
    while let Some(Reverse(best)) = if first.last() > later.peek() { first.pop() } else { later.pop() } {
        cancel::tick(16);
        let (rank, at) = ((best >> 32) as u32, best as u32);
        let (before, right) = links[at as usize];
        if pieces[at as usize].id == GONE || candidate(pieces, at, right) != Some(Reverse(best)) {
            continue;
        }
        pieces[at as usize] = join(pieces[at as usize], pieces[right as usize], pairs.product(rank));
        pieces[right as usize].id = GONE;
        let next = links[right as usize].1;
        links[at as usize].1 = next;
        if let Some(link) = links.get_mut(next as usize) {
            link.0 = at;
        }
        later.extend([candidate(pieces, before, at), candidate(pieces, at, next)].into_iter().flatten());
        last = rank;
    }
    pieces.retain(|piece| piece.id != GONE);
    last
}
