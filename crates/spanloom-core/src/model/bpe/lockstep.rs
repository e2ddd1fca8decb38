//! Merges many short words at once.
//!
//! Within a word, each merge waits for the ranks that the one before looked up. So a round makes one merge in every
//! word, and only then looks up all the new pairs. Those loads do not depend on each other, and no branch depends on them.

use std::ops::Range;

use super::pairs::{NO_MERGE, NO_TOKEN, Pairs, key};
use super::{Bpe, NONE, affixes, two};
use crate::arch::Cpu;
use crate::model::{Piece, Scratch, Words};
use crate::spec;

/// How many words are in a round at most.
const GROUP: usize = 64;

/// Up to `N - 2` symbols, with a token that never merges at each end.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Word<const N: usize> {
    /// The rank of each symbol with the next, above its position, so that the leftmost of equal ranks is the least.
    keys: [u32; N],
    ids: [u32; N],
    /// In bytes of the word.
    starts: [u8; N],
    /// The positions that were not merged into the one before.
    alive: u64,
    /// Among the words, or where a window starts.
    index: usize,
}

/// A pair whose rank is wanted, and the word and position that get it.
#[derive(Clone, Copy, Default)]
struct Query {
    key: u64,
    slot: u32,
    word: u16,
    at: u16,
}

impl Query {
    #[inline(always)]
    fn new(pairs: &Pairs, left: u32, right: u32, word: usize, at: usize) -> Self {
        let key = key(left, right);
        let slot = pairs.find(key);
        pairs.prefetch(slot);
        Self { key, slot: slot as u32, word: word as u16, at: at as u16 }
    }
}

#[derive(Default)]
pub(super) struct Group<const N: usize> {
    words: Vec<Word<N>>,
    queries: Vec<Query>,
}

/// Working memory. Short words are apart, since a merge searches all of its word's keys.
#[derive(Default)]
pub(crate) struct Lockstep {
    short: Group<16>,
    pub(super) long: Group<64>,
}

impl<const N: usize> Word<N> {
    #[inline(always)]
    fn pieces(&self) -> impl ExactSizeIterator<Item = Piece> {
        let mut alive = self.alive & !1;
        (1..alive.count_ones()).map(move |_| {
            let at = alive.trailing_zeros() as usize % N;
            alive &= alive - 1;
            let [start, end] = [at, alive.trailing_zeros() as usize % N].map(|at| self.starts[at].into());
            Piece { id: self.ids[at], start, end }
        })
    }
}

impl<const N: usize> Group<N> {
    /// Merges ranges of one word's symbols, each by itself.
    #[inline(always)]
    pub fn merge_windows(
        &mut self,
        model: &Bpe,
        ranges: impl Iterator<Item = Range<usize>>,
        symbol: impl Fn(usize) -> u32,
        first_rank: impl Fn(usize) -> u32,
    ) {
        self.clear();
        model.cpu.run(
            #[inline(always)]
            |cpu| {
                for range in ranges {
                    let word = self.open(range.start, range.len(), range.len());
                    for (at, index) in (1..N).zip(range.clone()) {
                        (word.ids[at], word.starts[at]) = (symbol(index), at as u8 - 1);
                    }
                    for (at, index) in (1..N).zip(range.start..range.end - 1) {
                        word.keys[at] = first_rank(index) << 6 | at as u32;
                    }
                }
                self.merge(cpu, &model.pairs);
            },
        );
    }

    /// The tokens of each of those ranges.
    #[inline(always)]
    pub fn windows(&self) -> impl Iterator<Item = impl Iterator<Item = Piece>> {
        self.words.iter().map(|word| {
            let first = word.index as u32;
            word.pieces().map(move |piece| Piece { start: first + piece.start, end: first + piece.end, ..piece })
        })
    }

    fn clear(&mut self) {
        self.words.clear();
        self.queries.clear();
    }

    #[inline(always)]
    fn open(&mut self, index: usize, symbols: usize, len: usize) -> &mut Word<N> {
        let alive = u64::MAX >> (62 - symbols);
        let word = self.words.push_mut(Word { keys: [!0; N], ids: [NO_TOKEN; N], starts: [0; N], alive, index });
        word.starts[(symbols + 1) % N] = len as u8;
        word
    }

    /// Adds a word whose symbols are bytes, unless one of them has no token.
    #[inline(always)]
    fn push_bytes(&mut self, index: usize, text: &[u8], symbols: &[u32; 256], ranks: &[u32; 1 << 16]) {
        let (word, mut next, mut all) = (self.open(index, text.len(), text.len()), None, 0);
        for (at, &byte) in text.iter().enumerate().rev() {
            let (at, id) = ((at + 1) % N, symbols[usize::from(byte)]);
            let rank = next.replace(byte).map_or(NO_MERGE, |next| ranks[two(byte, next)]);
            (word.ids[at], word.keys[at], word.starts[at], all) = (id, rank << 6 | at as u32, at as u8 - 1, all | id);
        }
        if all == NONE {
            self.words.pop();
        }
    }

    /// Adds a word whose symbols are characters, unless one of them has no token.
    #[inline(always)]
    fn push_chars(&mut self, index: usize, text: &str, count: usize, model: &Bpe) {
        let (number, queries) = (self.words.len(), self.queries.len());
        self.open(index, count, text.len());
        let (word, mut before) = (&mut self.words[number], NO_TOKEN);
        for (at, (start, c)) in (1..).zip(text.char_indices()) {
            let id = model.symbols.get(c as usize).copied().unwrap_or(NONE);
            if id == NONE {
                self.words.pop();
                return self.queries.truncate(queries);
            }
            (word.ids[at % N], word.starts[at % N]) = (id, start as u8);
            self.queries.push(Query::new(&model.pairs, std::mem::replace(&mut before, id), id, number, at - 1));
        }
    }

    #[inline(always)]
    fn answer(words: &mut [Word<N>], queries: &[Query], pairs: &Pairs) {
        for &Query { key, slot, word, at } in queries {
            words[usize::from(word)].keys[usize::from(at) % N] = pairs.rank_at(slot as usize, key) << 6 | u32::from(at);
        }
    }

    #[inline(always)]
    fn merge(&mut self, cpu: Cpu, pairs: &Pairs) {
        let words = &mut self.words[..];
        Self::answer(words, &self.queries, pairs);
        let (mut busy, mut len): ([(u32, u32); GROUP], _) = (std::array::from_fn(|word| (word as u32, 0)), words.len());
        self.queries.resize(2 * len, Query::default());
        while len > 0 {
            for at in 0..std::mem::take(&mut len) {
                let word = busy[at % GROUP].0;
                let best = cpu.least(&words[word as usize].keys);
                busy[len % GROUP] = (word, best);
                len += usize::from(best >> 6 < NO_MERGE);
            }
            for (&(number, best), queries) in busy[..len].iter().zip(self.queries.as_chunks_mut().0) {
                let (word, id, at) = (&mut words[number as usize], pairs.product(best >> 6), best as usize % N);
                let after = word.alive & !1 << at;
                let [right, next] =
                    [after, after & after.wrapping_sub(1)].map(|bits| bits.trailing_zeros() as usize % N);
                let before = (word.alive & !(u64::MAX << at) | 1).ilog2() as usize % N;
                (word.ids[at], word.keys[right], word.alive) = (id, !0, word.alive & !(1 << right));
                *queries = [
                    Query::new(pairs, word.ids[before], id, number as usize, before),
                    Query::new(pairs, id, word.ids[next], number as usize, at),
                ];
            }
            Self::answer(words, &self.queries[..2 * len], pairs);
        }
    }

    /// Merges the words of the group, and hands over their tokens.
    fn flush(&mut self, model: &Bpe, spec: &spec::Bpe, all: &mut Words, buffer: &mut Vec<u8>) {
        model.cpu.run(
            #[inline(always)]
            |cpu| {
                self.merge(cpu, &model.pairs);
                for word in &self.words {
                    // One token is the whole word's anyway.
                    if spec.ignore_merges
                        && word.pieces().len() > 1
                        && let Some(id) = model.whole(spec, all.text(word.index), buffer)
                    {
                        all.set(word.index, [Piece::new(id, 0, all.range(word.index).len())].into_iter());
                    } else {
                        all.set(word.index, word.pieces());
                    }
                }
            },
        );
        self.clear();
    }
}

impl Bpe {
    /// Gives tokens to the words that are short and have only known symbols.
    pub(in crate::model) fn encode_all(&self, spec: &spec::Bpe, words: &mut Words, scratch: &mut Scratch) {
        if affixes(spec) != ("", "") || (spec.ignore_merges && self.has_shared_ids) {
            return;
        }
        let Scratch { lockstep: Lockstep { short, long }, bytes: buffer, .. } = scratch;
        long.clear();
        let tables = self.reads_bytes.then_some((&self.lone_bytes, &*self.byte_ranks));
        for index in 0..words.len() {
            let text = words.text(index);
            match (tables, if tables.is_some() { text.len() } else { text.chars().count() }) {
                (Some((symbols, ranks)), ..=14) => short.push_bytes(index, text.as_bytes(), symbols, ranks),
                (Some((symbols, ranks)), ..=62) => long.push_bytes(index, text.as_bytes(), symbols, ranks),
                (None, count @ ..=14) => short.push_chars(index, text, count, self),
                (None, count @ ..=62) => long.push_chars(index, text, count, self),
                _ => {}
            }
            let is_due = |len: usize| len == GROUP || (len > 0 && index + 1 == words.len());
            let (short_is_due, long_is_due) = (is_due(short.words.len()), is_due(long.words.len()));
            if short_is_due {
                short.flush(self, spec, words, buffer);
            }
            if long_is_due {
                long.flush(self, spec, words, buffer);
            }
        }
    }
}
