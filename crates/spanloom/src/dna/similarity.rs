//! The similarity of two names as Python's `difflib` scores it, and two cheap upper bounds on it.
//!
//! The longest block that both names share is matched first, and then the same is done to its left and to its right.
//! The score is the share of all characters that are matched: "abcd" and "bcde" share "bcd", and score 6 / 8.
//!
//! The code is our own because suggestions must rank exactly as `difflib` ranks them, ties included, and because the
//! bounds, which rule out nearly all candidates, share their tables with the score.

use std::collections::HashMap;
use std::ops::Range;

/// In a name of this many characters or more, `difflib` starts no block at one that makes up over 1% of it.
const MIN_LEN_FOR_POPULAR: usize = 200;
const BITS: usize = u128::BITS as usize;

/// How often each of 32 classes of characters occurs, up to 255.
pub(super) type Histogram = [u8; 32];

/// The 26 letters have a class each, and all other characters share 6. Sharing a class can only raise a bound.
fn class(c: char) -> usize {
    if c.is_ascii_lowercase() { c as usize - 'a' as usize } else { 26 + c as usize % 6 }
}

pub(super) fn histogram(text: &str) -> Histogram {
    let mut counts = [0u8; 32];
    for c in text.chars() {
        counts[class(c)] = counts[class(c)].saturating_add(1);
    }
    counts
}

/// Characters that are the same in a candidate and in the wanted name.
struct Block {
    candidate_start: usize,
    wanted_start: usize,
    len: usize,
}

/// A part of a candidate and a part of the wanted name, in which blocks are still to be sought.
struct Region {
    candidate: Range<usize>,
    wanted: Range<usize>,
}

/// The latest block that ended at some position of the wanted name.
#[derive(Clone, Copy, Default)]
struct Ending {
    candidate_end: usize,
    len: usize,
}

/// A name that many candidates are compared with. All positions count characters.
pub(super) struct Wanted {
    chars: Vec<char>,
    /// Where each character occurs, apart from those too popular to start a block.
    positions: HashMap<char, Vec<usize>>,
    histogram: Histogram,
    /// For each character modulo 128, a bit for each of its positions among the first [`BITS`].
    position_bits: [u128; 128],
}

impl Wanted {
    pub fn new(text: &str) -> Self {
        let chars: Vec<char> = text.chars().collect();
        let mut positions: HashMap<char, Vec<usize>> = HashMap::new();
        let mut position_bits = [0; 128];
        for (at, &c) in chars.iter().enumerate() {
            positions.entry(c).or_default().push(at);
            if at < BITS {
                position_bits[c as usize % 128] |= 1 << at;
            }
        }
        if chars.len() >= MIN_LEN_FOR_POPULAR {
            positions.retain(|_, own| own.len() <= chars.len() / 100 + 1);
        }
        Self { histogram: histogram(text), chars, positions, position_bits }
    }

    /// The score of a candidate of `len` characters of which `matched` match.
    pub fn score(&self, matched: usize, len: usize) -> f64 {
        let total = len + self.chars.len();
        if total == 0 { 1.0 } else { 2.0 * matched as f64 / total as f64 }
    }

    /// An upper bound on [`Self::matched`] for a candidate of `len` characters: those it shares, in whatever order.
    #[inline]
    pub fn bound_by_counts(&self, candidate: &Histogram, len: usize) -> usize {
        let shared = self.histogram.iter().zip(candidate).map(|(a, b)| u16::from(*a.min(b))).sum::<u16>();
        // The histogram of a longer candidate may have saturated.
        if len < usize::from(u8::MAX) { usize::from(shared) } else { len.min(self.chars.len()) }
    }

    /// A tighter upper bound on [`Self::matched`]: the longest common subsequence, by the bit-vector method of Allison,
    /// Dix and Hyyrö. Characters of the wanted name beyond the first [`BITS`] are assumed to match.
    pub fn bound_by_order(&self, candidate: &str) -> usize {
        // A zero marks each position of the wanted name at which the common subsequence grows by one.
        let mut row = u128::MAX;
        for c in candidate.chars() {
            let hits = row & self.position_bits[c as usize % 128];
            row = row.wrapping_add(hits) | (row - hits);
        }
        row.count_zeros() as usize + self.chars.len().saturating_sub(BITS)
    }

    /// How many characters are in the longest common block, and in those found likewise to its left and to its right.
    pub fn matched(&self, candidate: &str) -> usize {
        let candidate: Vec<char> = candidate.chars().collect();
        let mut pending = vec![Region { candidate: 0..candidate.len(), wanted: 0..self.chars.len() }];
        let mut total = 0;
        while let Some(region) = pending.pop() {
            let Block { candidate_start, wanted_start, len } = self.longest_block(&candidate, &region);
            if len == 0 {
                continue;
            }
            total += len;
            pending.push(Region {
                candidate: region.candidate.start..candidate_start,
                wanted: region.wanted.start..wanted_start,
            });
            pending.push(Region {
                candidate: candidate_start + len..region.candidate.end,
                wanted: wanted_start + len..region.wanted.end,
            });
        }
        total
    }

    /// Among equally long blocks, the earliest in the candidate wins, and then the earliest in the wanted name.
    fn longest_block(&self, candidate: &[char], region: &Region) -> Block {
        let mut best = Block { candidate_start: region.candidate.start, wanted_start: region.wanted.start, len: 0 };
        let mut endings = vec![Ending::default(); region.wanted.len() + 1];
        for at in region.candidate.clone() {
            let Some(positions) = self.positions.get(&candidate[at]) else { continue };
            // Going backwards, each ending is read before this character overwrites it.
            for &position in positions.iter().rev().filter(|position| region.wanted.contains(position)) {
                let offset = position - region.wanted.start;
                let before = endings[offset];
                let len = if before.candidate_end == at { before.len + 1 } else { 1 };
                endings[offset + 1] = Ending { candidate_end: at + 1, len };
                let candidate_start = at + 1 - len;
                if len > best.len || (len == best.len && candidate_start == best.candidate_start) {
                    best = Block { candidate_start, wanted_start: position + 1 - len, len };
                }
            }
        }
        self.widen(best, candidate, region)
    }

    /// Extends a block on both sides over popular characters, which the search leaves out.
    fn widen(&self, block: Block, candidate: &[char], region: &Region) -> Block {
        let Block { mut candidate_start, mut wanted_start, mut len } = block;
        while candidate_start > region.candidate.start
            && wanted_start > region.wanted.start
            && candidate[candidate_start - 1] == self.chars[wanted_start - 1]
        {
            candidate_start -= 1;
            wanted_start -= 1;
            len += 1;
        }
        while candidate_start + len < region.candidate.end
            && wanted_start + len < region.wanted.end
            && candidate[candidate_start + len] == self.chars[wanted_start + len]
        {
            len += 1;
        }
        Block { candidate_start, wanted_start, len }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(500))]

        #[test]
        fn the_bounds_never_rule_out_a_match(
            wanted in "[abé 1]{0,20}|[ab]{120,600}",
            candidate in "[abci 7]{0,20}|[ab]{120,600}",
        ) {
            let wanted = Wanted::new(&wanted);
            let matched = wanted.matched(&candidate);
            prop_assert!(matched <= wanted.bound_by_order(&candidate));
            prop_assert!(matched <= wanted.bound_by_counts(&histogram(&candidate), candidate.chars().count()));
        }
    }
}
