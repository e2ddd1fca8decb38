//! The similarity of two names as Python's `difflib` scores it, and two cheap upper bounds on it.

use std::collections::HashMap;
use std::ops::Range;

/// How often each of 32 classes of characters occurs, up to 255.
pub(super) type Histogram = [u8; 32];

/// Letters have a class each. Merging the others can only raise a bound.
fn class(c: char) -> usize {
    if c.is_ascii_lowercase() { c as usize - 'a' as usize } else { 26 + c as usize % 6 }
}

pub(super) fn histogram(text: &str) -> Histogram {
    let mut counts = [0u8; 32];
    text.chars().for_each(|c| counts[class(c)] = counts[class(c)].saturating_add(1));
    counts
}

/// A name that many candidates are compared with.
pub(super) struct Wanted {
    chars: Vec<char>,
    /// Where each character occurs, apart from those too popular to start a block.
    places: HashMap<char, Vec<usize>>,
    histogram: Histogram,
    /// For each character modulo 128, a bit for each of its places among the first 128.
    bits: [u128; 128],
}

impl Wanted {
    pub fn new(text: &str) -> Self {
        let (chars, mut places, mut bits): (Vec<char>, _, _) =
            (text.chars().collect(), HashMap::<_, Vec<_>>::new(), [0; 128]);
        for (at, &c) in chars.iter().enumerate() {
            places.entry(c).or_default().push(at);
            bits[c as usize % 128] |= 1u128.checked_shl(at as u32).unwrap_or(0);
        }
        places.retain(|_, own| chars.len() < 200 || own.len() <= chars.len() / 100 + 1);
        Self { histogram: histogram(text), chars, places, bits }
    }

    /// The score of a candidate of `len` characters of which `matched` match.
    pub fn score(&self, matched: usize, len: usize) -> f64 {
        if len + self.chars.len() == 0 { 1.0 } else { 2.0 * matched as f64 / (len + self.chars.len()) as f64 }
    }

    /// At least as many characters as can match, whatever their order.
    #[inline]
    pub fn shared(&self, other: &Histogram, len: usize) -> usize {
        let shared = self.histogram.iter().zip(other).map(|(a, b)| u16::from(*a.min(b))).sum::<u16>();
        if len < 255 { usize::from(shared) } else { len.min(self.chars.len()) }
    }

    /// At least the longest common subsequence, by the bit-vector method of Allison, Dix and Hyyrö.
    pub fn in_order(&self, candidate: &str) -> usize {
        let step = |row: u128, c: char| {
            let hits = row & self.bits[c as usize % 128];
            row.wrapping_add(hits) | (row - hits)
        };
        candidate.chars().fold(u128::MAX, step).count_zeros() as usize + self.chars.len().saturating_sub(128)
    }

    /// The characters in the longest common block, and then in those to its left and to its right.
    pub fn matched(&self, candidate: &str) -> usize {
        let own: Vec<char> = candidate.chars().collect();
        let (mut pending, mut total) = (vec![(0..own.len(), 0..self.chars.len())], 0);
        while let Some((a, b)) = pending.pop() {
            let (i, j, len) = self.longest_block(&own, a.clone(), b.clone());
            if len > 0 {
                total += len;
                pending.extend([(a.start..i, b.start..j), (i + len..a.end, j + len..b.end)]);
            }
        }
        total
    }

    fn longest_block(&self, own: &[char], a: Range<usize>, b: Range<usize>) -> (usize, usize, usize) {
        let (mut i, mut j, mut len) = (a.start, b.start, 0);
        // For each place in `b`: one more than the place in `a` where a block last ended there, and its length.
        let mut ending = vec![(0, 0); b.len() + 1];
        for at in a.clone() {
            for &place in self.places.get(&own[at]).into_iter().flatten().rev().filter(|place| b.contains(place)) {
                let before = ending[place - b.start];
                let here = if before.0 == at { before.1 + 1 } else { 1 };
                ending[place - b.start + 1] = (at + 1, here);
                if here > len || (here == len && at + 1 - here == i) {
                    (i, j, len) = (at + 1 - here, place + 1 - here, here);
                }
            }
        }
        while i > a.start && j > b.start && own[i - 1] == self.chars[j - 1] {
            (i, j, len) = (i - 1, j - 1, len + 1);
        }
        while i + len < a.end && j + len < b.end && own[i + len] == self.chars[j + len] {
            len += 1;
        }
        (i, j, len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(500))]

        #[test]
        fn the_bounds_never_rule_out_a_match(wanted in "[abé 1]{0,20}|[ab]{120,600}", candidate in "[abci 7]{0,20}|[ab]{120,600}") {
            let wanted = Wanted::new(&wanted);
            let matched = wanted.matched(&candidate);
            prop_assert!(matched <= wanted.in_order(&candidate));
            prop_assert!(matched <= wanted.shared(&histogram(&candidate), candidate.chars().count()));
        }
    }
}
