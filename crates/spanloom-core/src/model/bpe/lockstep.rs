//! Merges many short words at once.
//!
//! Within a word, each merge waits for the ranks that the one before looked up. So a round makes one merge in every
//! word, and only then looks up all the new pairs. Those loads do not depend on each other, and no branch depends on them.
//!
//! Each word has a *sentinel* at both ends, a token that never merges. So every real token has two neighbours, and the
//! ends need no test. Where an index is taken modulo the length of its array, that changes nothing and spares a bounds
//! check.

use std::ops::Range;

use super::anchored::Remembered;
use super::merge::{MAX_SHORT, MAX_TINY, NO_CANDIDATE, after, before, candidate, position_of, rank_of};
use super::pairs::{NO_MERGE, NO_TOKEN, Pairs, key};
use super::symbols::ShortSymbols;
use super::{Affixes, Bpe, NO_SYMBOL};
use crate::arch::{Cpu, Instructions};
use crate::model::{Piece, Scratch, Words};
use crate::spec;

/// The most words in a group.
pub(super) const GROUP_WORDS: usize = 64;
const SENTINELS: usize = 2;

/// Working memory. Tiny words are kept apart, since each merge searches all the positions of its word.
#[derive(Default)]
pub(crate) struct Lockstep {
    tiny: TinyGroup,
    pub(super) long: LongGroup,
    pub(super) anchored: Remembered,
    /// The symbols of the word that is being added to a group.
    symbols: ShortSymbols,
}

type TinyGroup = Group<MAX_TINY>;
pub(super) type LongGroup = Group<MAX_SHORT>;

/// A word of `N` positions. The first sentinel is at 0, and the symbols follow from 1 on.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Word<const N: usize> {
    /// For each living position, the [`candidate`] that merges its token with the next.
    candidates: [u32; N],
    ids: [u32; N],
    /// Where each token starts, in bytes of the word. The last sentinel starts where the word ends.
    starts: [u8; N],
    /// A bit for each position that was not merged into the one before, sentinels included.
    alive: u64,
    /// The word's index among the [`Words`], or for a window of a long word, the index of its first symbol.
    origin: usize,
}

impl<const N: usize> Word<N> {
    /// The tokens between the sentinels.
    #[inline(always)]
    fn pieces(&self) -> impl ExactSizeIterator<Item = Piece> {
        // Each token ends where the next position starts, so the last sentinel is needed and the first is not.
        let mut rest = after(self.alive, 0);
        (1..rest.count_ones()).map(move |_| {
            let at = rest.trailing_zeros() as usize % N;
            rest &= rest - 1;
            let next = rest.trailing_zeros() as usize % N;
            Piece { id: self.ids[at], start: self.starts[at].into(), end: self.starts[next].into() }
        })
    }
}

/// A pair whose rank is wanted, and the word and position that get it.
#[derive(Clone, Copy, Default)]
struct Query {
    key: u64,
    /// The key's bucket in [`Pairs`].
    bucket: u32,
    word: u16,
    at: u16,
}

impl Query {
    /// Makes a query, and starts loading its answer.
    #[inline(always)]
    fn start(pairs: &Pairs, left: u32, right: u32, word: usize, at: usize) -> Self {
        let key = key(left, right);
        let bucket = pairs.find(key);
        pairs.prefetch(bucket);
        Self { key, bucket: bucket as u32, word: word as u16, at: at as u16 }
    }
}

/// A word that may still have a merge to make, and its best candidate.
#[derive(Clone, Copy)]
struct Busy {
    word: u32,
    best: u32,
}

/// Words of `N` positions that are merged together.
#[derive(Default)]
pub(super) struct Group<const N: usize> {
    words: Vec<Word<N>>,
    /// The look-ups that were started and not yet answered.
    queries: Vec<Query>,
    /// The words that may still have a merge to make.
    busy: Vec<Busy>,
}

impl<const N: usize> Group<N> {
    /// The most symbols in a word.
    pub const MAX_SYMBOLS: usize = N - SENTINELS;

    /// Merges ranges of one word's symbols, each by itself. [`Group::windows`] then has the tokens.
    ///
    /// `symbol` gives the symbol at an index, and `first_rank` its rank with the next.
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
                    let word = self.push_blank(range.start, range.len(), range.len());
                    for (at, index) in (1..N).zip(range.clone()) {
                        word.ids[at] = symbol(index);
                        word.starts[at] = at as u8 - 1;
                    }
                    for (at, index) in (1..N).zip(range.start..range.end - 1) {
                        word.candidates[at] = candidate(first_rank(index), at);
                    }
                }
                while self.round(cpu, &model.pairs) {}
            },
        );
    }

    /// The tokens of each range that was merged. Their positions count the symbols of the whole word.
    #[inline(always)]
    pub fn windows(&self) -> impl Iterator<Item = impl Iterator<Item = Piece>> {
        self.words.iter().map(|word| {
            let first = word.origin as u32;
            word.pieces().map(move |piece| Piece { start: first + piece.start, end: first + piece.end, ..piece })
        })
    }

    fn clear(&mut self) {
        self.words.clear();
        self.queries.clear();
        self.busy.clear();
    }

    /// Adds a word that has its sentinels, and room between them for `symbols` symbols that cover `len` bytes.
    #[inline(always)]
    fn push_blank(&mut self, origin: usize, symbols: usize, len: usize) -> &mut Word<N> {
        debug_assert!(self.words.len() < GROUP_WORDS && symbols <= Self::MAX_SYMBOLS && len <= usize::from(u8::MAX));
        let alive = u64::MAX >> (MAX_SHORT - SENTINELS - symbols);
        let blank = Word { candidates: [NO_CANDIDATE; N], ids: [NO_TOKEN; N], starts: [0; N], alive, origin };
        self.busy.push(Busy { word: self.words.len() as u32, best: NO_CANDIDATE });
        let word = self.words.push_mut(blank);
        word.starts[(symbols + 1) % N] = len as u8;
        word
    }

    /// Adds a word whose symbols are bytes, unless one of them has no token.
    #[inline(always)]
    fn push_bytes(&mut self, model: &Bpe, index: usize, text: &[u8]) {
        let word = self.push_blank(index, text.len(), text.len());
        let mut next_byte = None;
        // `NO_SYMBOL` has all bits set, so the union of the ids shows whether it is among them.
        let mut union_of_ids = 0;
        for (start, &byte) in text.iter().enumerate().rev() {
            let at = (start + 1) % N;
            let id = model.byte_symbols[usize::from(byte)];
            let rank = next_byte.map_or(NO_MERGE, |next| model.byte_ranks.get(byte, next));
            word.ids[at] = id;
            word.candidates[at] = candidate(rank, at);
            word.starts[at] = at as u8 - 1;
            union_of_ids |= id;
            next_byte = Some(byte);
        }
        if union_of_ids == NO_SYMBOL {
            self.words.pop();
            self.busy.pop();
        }
    }

    /// Adds a word with these symbols.
    #[inline(always)]
    fn push_symbols(&mut self, model: &Bpe, index: usize, text: &[u8], symbols: &ShortSymbols) {
        let number = self.words.len();
        self.push_blank(index, symbols.len, text.len());
        let word = &mut self.words[number];
        // The whole arrays are copied, which is quicker than a copy of the right length. The last sentinel is put back.
        word.ids[1..].copy_from_slice(&symbols.ids[..N - 1]);
        word.starts[1..].copy_from_slice(&symbols.starts[..N - 1]);
        word.ids[(symbols.len + 1) % N] = NO_TOKEN;
        for at in 1..symbols.len {
            let start = usize::from(symbols.starts[at - 1]);
            if let [first, second] = text[start..usize::from(symbols.starts[at + 1])] {
                word.candidates[at % N] = candidate(model.byte_ranks.get(first, second), at);
            } else {
                self.queries.push(Query::start(&model.pairs, symbols.ids[at - 1], symbols.ids[at], number, at));
            }
        }
    }

    /// Answers the queries, and makes one merge in each word that has one left. Returns whether any had.
    #[inline(always)]
    fn round(&mut self, cpu: Cpu, pairs: &Pairs) -> bool {
        let words = &mut self.words[..];
        for &Query { key, bucket, word, at } in &self.queries {
            let at = usize::from(at);
            let rank = pairs.rank_at(cpu, bucket as usize, key);
            words[usize::from(word)].candidates[at % N] = candidate(rank, at);
        }

        // Finished words are dropped without a branch: each word is written back, and counted only if it can merge.
        let busy = &mut self.busy[..];
        let mut kept = 0;
        for index in 0..busy.len() {
            let word = busy[index].word;
            let best = cpu.least(&words[word as usize].candidates);
            busy[kept] = Busy { word, best };
            kept += usize::from(rank_of(best) < NO_MERGE);
        }
        self.busy.truncate(kept);

        // A merge makes two new pairs, one with each neighbour.
        self.queries.resize(2 * kept, Query::default());
        let (query_pairs, _) = self.queries.as_chunks_mut();
        for (&Busy { word, best }, queries) in self.busy.iter().zip(query_pairs) {
            *queries = Self::merge_once(&mut words[word as usize], word as usize, best, pairs);
        }
        kept > 0
    }

    /// Makes the merge `best` in the group's word `number`. Returns the queries for the new token with its neighbours.
    #[inline(always)]
    fn merge_once(word: &mut Word<N>, number: usize, best: u32, pairs: &Pairs) -> [Query; 2] {
        let id = pairs.product(rank_of(best));
        let at = position_of::<N>(best);
        let later = after(word.alive, at);
        debug_assert!(at > 0 && later.count_ones() >= 2, "a sentinel never merges");
        let right = later.trailing_zeros() as usize % N;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % N;
        // The first sentinel's bit is always set. Setting it again tells the compiler that the logarithm exists.
        let previous = (before(word.alive, at) | 1).ilog2() as usize % N;

        word.alive &= !(1 << right);
        word.ids[at] = id;
        word.candidates[right] = NO_CANDIDATE;
        let with_previous = Query::start(pairs, word.ids[previous], id, number, previous);
        let with_next = Query::start(pairs, id, word.ids[next], number, at);
        [with_previous, with_next]
    }

    /// Gives the merged words their tokens in `all`, and empties the group.
    #[inline(always)]
    fn hand_over(&mut self, model: &Bpe, spec: &spec::Bpe, all: &mut Words, spelling: &mut Vec<u8>) {
        for word in &self.words {
            let index = word.origin;
            // Bytes that merged into one token need no look-up, since that token is the whole word's. Characters may have
            // been replaced by the unknown token or by the tokens of bytes.
            if spec.ignore_merges
                && (word.pieces().len() > 1 || !model.reads_bytes)
                && let Some(id) = model.whole_word_id(spec, all.text(index), spelling)
            {
                let whole = Piece::new(id, 0, all.range(index).len());
                all.set(index, std::iter::once(whole));
            } else {
                all.set(index, word.pieces());
            }
        }
        self.clear();
    }
}

impl Bpe {
    /// Gives tokens to the words that are short and have only known symbols.
    pub(in crate::model) fn encode_all(&self, spec: &spec::Bpe, words: &mut Words, scratch: &mut Scratch) {
        // With shared ids, the one token that a word merges into may not be the one that spells the whole word.
        let must_look_up_every_word = spec.ignore_merges && spec.vocab.has_shared_ids();
        if must_look_up_every_word || !Affixes::of(spec).are_empty() {
            return;
        }
        let Scratch { bpe_lockstep: Lockstep { tiny, long, symbols, .. }, spelling, .. } = scratch;
        // It may still hold the windows of a long word.
        long.clear();

        for index in 0..words.len() {
            let text = words.text(index);
            let bytes = text.as_bytes();
            if text.is_ascii() {
                if bytes.len() <= TinyGroup::MAX_SYMBOLS {
                    tiny.push_bytes(self, index, bytes);
                } else if bytes.len() <= LongGroup::MAX_SYMBOLS {
                    long.push_bytes(self, index, bytes);
                }
            } else if self.short_symbols(text, symbols) {
                if symbols.len <= TinyGroup::MAX_SYMBOLS {
                    tiny.push_symbols(self, index, bytes, symbols);
                } else if symbols.len <= LongGroup::MAX_SYMBOLS {
                    long.push_symbols(self, index, bytes, symbols);
                }
            }
            if tiny.words.len().max(long.words.len()) == GROUP_WORDS || index + 1 == words.len() {
                self.cpu.run(
                    #[inline(always)]
                    |cpu| {
                        // The groups take turns, so that each works while the other waits for memory.
                        while tiny.round(cpu, &self.pairs) | long.round(cpu, &self.pairs) {}
                        tiny.hand_over(self, spec, words, spelling);
                        long.hand_over(self, spec, words, spelling);
                    },
                );
            }
        }
    }
}
