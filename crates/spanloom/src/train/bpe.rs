//! Learns merges: again and again, the commonest pair of neighbours becomes a new symbol.
//!
//! Counts are updated only where a merge happens. Each place knows its pair, so taking a pair away needs no search;
//! and each new pair holds the new symbol, so it is found in a plain array by its other half.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use spanloom_core::{prefer_huge, prefetch};

use crate::{Result, bad_input, cancel, check_memory};

const NONE: u32 = u32::MAX;
/// The most symbols in all sequences together. Each takes about 30 bytes.
const MAX_SYMBOLS: usize = 1 << 30;

/// One symbol of a sequence.
#[derive(Clone, Copy)]
struct Place {
    symbol: u32,
    /// The pair that starts here.
    pair: u32,
    previous: u32,
    next: u32,
}

struct Pair {
    symbols: [u32; 2],
    count: u64,
    /// In order. Some may no longer hold it.
    places: Vec<u32>,
}

pub(crate) struct Merger {
    places: Vec<Place>,
    /// How often each place's sequence occurs. Empty for as long as all occur once.
    weights: Vec<u64>,
    pairs: Vec<Pair>,
    first_pairs: HashMap<[u32; 2], u32, foldhash::fast::RandomState>,
    /// How many first symbols each symbol stands for.
    lens: Vec<usize>,
    max_len: usize,
    queue: BinaryHeap<(u64, Reverse<[u32; 2]>, u32)>,
    /// The pairs before this are in the queue.
    queued: usize,
    /// By symbol: the latest pair of it and a new symbol after it, and of a new symbol before it.
    latest: Vec<[u32; 2]>,
}

impl Merger {
    /// New symbols are numbered from `alphabet` on, and stand for at most `max_len` first ones.
    pub fn new(alphabet: usize, max_len: usize, symbols: usize) -> Result<Self> {
        if symbols > MAX_SYMBOLS {
            return Err(bad_input!(
                "there are {symbols} symbols to learn from, over the limit of {MAX_SYMBOLS}; use a sample"
            ));
        }
        check_memory(symbols * (size_of::<Place>() + 8), "learn from a sample")?;
        let (mut places, (weights, pairs, first_pairs, queue)) = (Vec::with_capacity(symbols), Default::default());
        prefer_huge(&mut places);
        Ok(Self {
            places,
            weights,
            pairs,
            first_pairs,
            lens: vec![1; alphabet],
            max_len,
            queue,
            queued: 0,
            latest: vec![[NONE; 2]; alphabet],
        })
    }

    /// Adds a sequence that occurs `weight` times.
    pub fn push(&mut self, symbols: impl IntoIterator<Item = u32>, weight: u64) {
        let (first, mut previous) = (self.places.len(), NONE);
        for symbol in symbols {
            if previous.is_multiple_of(1024) {
                cancel::tick(4096);
            }
            let at = self.places.len() as u32;
            if let Some(before) = self.places.get_mut(previous as usize) {
                let symbols = [before.symbol, symbol];
                let new =
                    || (self.pairs.len() as u32, self.pairs.push(Pair { symbols, count: 0, places: Vec::new() })).0;
                (before.pair, before.next) = (*self.first_pairs.entry(symbols).or_insert_with(new), at);
                let pair = &mut self.pairs[before.pair as usize];
                pair.count += weight;
                pair.places.push(previous);
            }
            self.places.push(Place { symbol, pair: NONE, previous, next: NONE });
            previous = at;
        }
        if weight != 1 || !self.weights.is_empty() {
            self.weights.resize(first, 1);
            self.weights.resize(self.places.len(), weight);
        }
    }

    /// Merges the commonest pair, or of equals the one of the lowest symbols, if it occurs `min_count` times or more.
    pub fn merge(&mut self, min_count: u64) -> Option<[u32; 2]> {
        let min_count = min_count.max(1);
        for (index, pair) in self.pairs.iter_mut().enumerate().skip(self.queued) {
            if pair.count >= min_count
                && self.lens[pair.symbols[0] as usize] + self.lens[pair.symbols[1] as usize] <= self.max_len
            {
                self.queue.push((pair.count, Reverse(pair.symbols), index as u32));
            } else {
                pair.places = Vec::new();
            }
        }
        self.queued = self.pairs.len();
        loop {
            let (count, Reverse(symbols), index) = self.queue.pop()?;
            match self.pairs[index as usize].count {
                now if now == count => {
                    self.apply(index, symbols);
                    return Some(symbols);
                }
                now if now >= min_count => self.queue.push((now, Reverse(symbols), index)),
                _ => self.pairs[index as usize].places = Vec::new(),
            }
        }
    }

    fn apply(&mut self, index: u32, [left, right]: [u32; 2]) {
        let (symbol, places) = (self.lens.len() as u32, std::mem::take(&mut self.pairs[index as usize].places));
        self.lens.push(self.lens[left as usize] + self.lens[right as usize]);
        self.latest.push([NONE; 2]);
        for (nth, &at) in places.iter().enumerate() {
            if nth.is_multiple_of(256) {
                cancel::tick(2048);
            }
            if let Some(&ahead) = places.get(nth + 12) {
                prefetch(self.places.as_ptr().wrapping_add(ahead as usize).wrapping_sub(1));
                prefetch(self.places.as_ptr().wrapping_add(ahead as usize + 3));
                prefetch(self.weights.as_ptr().wrapping_add(ahead as usize));
            }
            let Place { pair, previous, next: gone, .. } = self.places[at as usize];
            if pair != index {
                continue;
            }
            let (weight, next) = (self.weights.get(at as usize).copied().unwrap_or(1), self.places[gone as usize].next);
            self.places[at as usize] = Place { symbol, pair: NONE, previous, next };
            if previous != NONE {
                self.unpair(previous, weight);
                self.pair(previous, [self.places[previous as usize].symbol, symbol], 0, weight);
            }
            if next != NONE {
                self.unpair(gone, weight);
                self.places[next as usize].previous = at;
                self.pair(at, [symbol, self.places[next as usize].symbol], 1, weight);
            }
        }
    }

    #[inline(always)]
    fn unpair(&mut self, at: u32, weight: u64) {
        self.pairs[std::mem::replace(&mut self.places[at as usize].pair, NONE) as usize].count -= weight;
    }

    /// `other` is the half that is not the new symbol.
    #[inline(always)]
    fn pair(&mut self, at: u32, symbols: [u32; 2], other: usize, weight: u64) {
        let index = &mut self.latest[symbols[other] as usize][other];
        if *index == NONE || (*index as usize) < self.queued {
            *index = self.pairs.len() as u32;
            self.pairs.push(Pair { symbols, count: 0, places: Vec::new() });
        }
        let pair = &mut self.pairs[*index as usize];
        pair.count += weight;
        pair.places.push(at);
        self.places[at as usize].pair = *index;
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(300))]

        #[test]
        fn learns_what_counting_afresh_learns(mut words in vec((vec(0..3u32, 0..30), 1..4u64), 0..8), min_count in 1..4u64) {
            let mut merger = Merger::new(3, usize::MAX, 0).unwrap();
            words.iter().for_each(|(word, weight)| merger.push(word.iter().copied(), *weight));
            for symbol in 3.. {
                let mut counts = HashMap::new();
                for (word, weight) in &words {
                    word.windows(2).for_each(|pair| *counts.entry([pair[0], pair[1]]).or_insert(0) += weight);
                }
                let best = counts.into_iter().filter(|pair| pair.1 >= min_count).max_by_key(|&(pair, count)| (count, Reverse(pair)));
                prop_assert_eq!(merger.merge(min_count), best.map(|best| best.0));
                let Some((pair, _)) = best else { break };
                for (word, _) in &mut words {
                    while let Some(at) = word.windows(2).position(|found| found == pair) {
                        word.splice(at..at + 2, [symbol]);
                    }
                }
            }
        }
    }
}
