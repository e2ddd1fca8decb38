//! Byte-pair encoding: a word becomes symbols, and neighbours merge in the order of their ranks.

mod backtrack;
mod merge;
mod pairs;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use backtrack::Backtracker;
use once_cell::race::OnceBox;
use pairs::{NO_MERGE, Pairs};

use super::{Piece, Scratch, fallback_ids, unknown_id};
use crate::scan::Cpu;
use crate::{Result, alphabet, spec};

const NONE: u32 = u32::MAX;

pub(crate) struct Bpe {
    pairs: Pairs,
    /// The id of each byte if the model reads bytes, and otherwise of each character below U+10000.
    symbols: Vec<u32>,
    bytes: Option<Bytes>,
    fallback: Vec<Option<u32>>,
    /// The token of an unknown character, if it takes part in no merge and there is no other fallback.
    inert_unknown: Option<u32>,
    /// Built once long words have cost about as much as building it does. Nobody waits for it, so forks are safe.
    backtracker: OnceBox<Option<Backtracker>>,
    long_bytes: AtomicUsize,
    cpu: Cpu,
}

/// Tables over each two bytes, the first in the high half of the index.
struct Bytes {
    ranks: Vec<u32>,
    /// Whether any merge joins them. Empty if a word cannot be merged in parts.
    joinable: Vec<bool>,
}

fn two(first: u8, second: u8) -> usize {
    usize::from(first) << 8 | usize::from(second)
}

fn affixes(spec: &spec::Bpe) -> (&str, &str) {
    (spec.continuing_subword_prefix.as_deref().unwrap_or(""), spec.end_of_word_suffix.as_deref().unwrap_or(""))
}

impl Bpe {
    pub fn new(spec: &spec::Bpe, spelled: bool) -> Result<Self> {
        let pairs = Pairs::new(&spec.merges, spec.vocab.id_bound())?;
        let id_of = |byte| spec.vocab.id(alphabet::char_of(byte).encode_utf8(&mut [0; 4])).unwrap_or(NONE);
        let mut symbols: Vec<u32> = (0..=255).map(id_of).collect();
        let is_complete = !symbols.contains(&NONE);
        let only_skips = spec.unk_token.is_none() && !spec.byte_fallback;
        let bytes = (spelled && affixes(spec) == ("", "") && (is_complete || only_skips)).then(|| {
            let rank = |at: usize| Some([symbols[at >> 8], symbols[at & 255]]).filter(|ids| !ids.contains(&NONE));
            let ranks = (0..1 << 16).map(|at| rank(at).map_or(NO_MERGE, |[a, b]| pairs.rank(a, b))).collect();
            Bytes { ranks, joinable: if spec.ignore_merges { Vec::new() } else { joinable(spec, &symbols) } }
        });
        if bytes.is_none() {
            symbols = vec![NONE; 1 << 16];
            for (c, id) in spec.vocab.iter().filter_map(|(token, id)| Some((token.parse::<char>().ok()?, id))) {
                symbols.get_mut(c as usize).into_iter().for_each(|symbol| *symbol = id);
            }
        }
        let fallback = fallback_ids(&spec.vocab, spec.byte_fallback);
        let unknown = spec
            .unk_token
            .as_deref()
            .and_then(|token| spec.vocab.id(token))
            .filter(|_| bytes.is_none() && !spec.byte_fallback);
        let inert_unknown = unknown.filter(|id| spec.merges.iter().all(|merge| !merge[..2].contains(id)));
        Ok(Self {
            pairs,
            symbols,
            bytes,
            fallback,
            inert_unknown,
            backtracker: OnceBox::new(),
            long_bytes: 0.into(),
            cpu: Cpu::detect(),
        })
    }

    pub fn reads_bytes(&self) -> bool {
        self.bytes.is_some()
    }

    /// The first character boundary after `at` that no token can cross, or else the end of the word.
    /// The parts of a word between such places can be merged, and cached, one by one.
    #[inline]
    pub fn fragment_end(&self, word: &[u8], at: usize) -> usize {
        let Some(Bytes { joinable, .. }) = self.bytes.as_ref().filter(|bytes| !bytes.joinable.is_empty()) else {
            return word.len();
        };
        word[at..].windows(2).position(|pair| !joinable[two(pair[0], pair[1])]).map_or(word.len(), |len| at + len + 1)
    }

    pub(super) fn encode(&self, spec: &spec::Bpe, word: &str, hf: bool, scratch: &mut Scratch) -> Result<()> {
        let Scratch { pieces, bytes: buffer, .. } = scratch;
        if spec.ignore_merges
            && let Some(id) = self.whole(spec, word, buffer)
        {
            pieces.push(Piece::new(id, 0, word.len()));
            return Ok(());
        }
        if word.len() > merge::SHORT
            && let Some(backtracker) = self.backtracker(spec, word.len())
        {
            if self.backtrack(backtracker, spec, word, pieces) {
                return Ok(());
            }
            pieces.clear();
        }
        if let Some(Bytes { ranks, .. }) = &self.bytes {
            let bytes = word.as_bytes();
            self.byte_symbols(bytes, pieces);
            self.merge(pieces, |pieces, at| {
                ranks[two(bytes[pieces[at].start as usize], bytes[pieces[at + 1].start as usize])]
            });
        } else {
            self.char_symbols(spec, word, hf, pieces)?;
            self.merge(pieces, |pieces, at| self.pairs.rank(pieces[at].id, pieces[at + 1].id));
        }
        Ok(())
    }

    /// Goes from one unknown character to the next, if their token never merges. Returns `false` if it cannot.
    fn backtrack(&self, backtracker: &Backtracker, spec: &spec::Bpe, word: &str, pieces: &mut Vec<Piece>) -> bool {
        let run = |from: usize, to: usize, pieces: &mut Vec<Piece>| {
            from == to
                || self.cpu.run(
                    #[inline(always)]
                    || backtracker.encode(&self.pairs, &word.as_bytes()[..to], from, pieces),
                )
        };
        let mut done = 0;
        if let Some(id) = self.inert_unknown {
            for (at, c) in word.char_indices().filter(|&(_, c)| self.symbols.get(c as usize) == Some(&NONE)) {
                let (follows_unknown, end) = (done == at, at + c.len_utf8());
                if !run(done, at, pieces) {
                    return false;
                }
                match pieces.last_mut().filter(|_| follows_unknown && spec.fuse_unk) {
                    Some(last) => last.end = end as u32,
                    None => pieces.push(Piece::new(id, at, end)),
                }
                done = end;
            }
        }
        run(done, word.len(), pieces)
    }

    fn whole(&self, spec: &spec::Bpe, word: &str, buffer: &mut Vec<u8>) -> Option<u32> {
        if !self.reads_bytes() {
            return spec.vocab.id(word);
        }
        buffer.clear();
        word.bytes().for_each(|byte| buffer.extend(alphabet::char_of(byte).encode_utf8(&mut [0; 4]).bytes()));
        spec.vocab.id_of_bytes(buffer)
    }

    #[inline(always)]
    fn merge(&self, pieces: &mut Vec<Piece>, first_rank: impl Fn(&[Piece], usize) -> u32) -> u32 {
        match pieces.len() {
            0..=16 => self.cpu.run(
                #[inline(always)]
                || merge::short::<16>(&self.pairs, pieces, first_rank),
            ),
            17..=merge::SHORT => self.cpu.run(
                #[inline(always)]
                || merge::short::<64>(&self.pairs, pieces, first_rank),
            ),
            _ => merge::any_length(&self.pairs, pieces),
        }
    }

    #[inline]
    fn byte_symbols(&self, bytes: &[u8], pieces: &mut Vec<Piece>) {
        let symbol = |(at, &byte): (usize, &u8)| Piece::new(self.symbols[usize::from(byte)], at, at + 1);
        pieces.extend(bytes.iter().enumerate().map(symbol));
        if pieces.iter().any(|piece| piece.id == NONE) {
            pieces.retain(|piece| piece.id != NONE);
        }
    }

    fn char_symbols(&self, spec: &spec::Bpe, word: &str, hf: bool, pieces: &mut Vec<Piece>) -> Result<()> {
        let (prefix, suffix) = affixes(spec);
        let (mut unknown, mut affixed) = (None::<Piece>, String::new());
        for (at, c) in word.char_indices() {
            let end = at + c.len_utf8();
            let (before, after) = (if at > 0 { prefix } else { "" }, if end == word.len() { suffix } else { "" });
            let mut symbol = &word[at..end];
            let id = if before.is_empty() && after.is_empty() {
                self.symbols.get(c as usize).map_or_else(|| spec.vocab.id(symbol), |&id| (id != NONE).then_some(id))
            } else {
                affixed.clear();
                affixed.extend([before, symbol, after]);
                symbol = &affixed;
                spec.vocab.id(symbol)
            };
            let fallback = || symbol.bytes().map(|byte| self.fallback[usize::from(byte)]);
            if let Some(id) = id {
                pieces.extend(unknown.take());
                pieces.push(Piece::new(id, at, end));
            } else if fallback().all(|id| id.is_some()) {
                // A waiting unknown token comes after these bytes. `tokenizers` then deals out the places in that order.
                let shift = unknown.filter(|_| hf).map_or(0, |unknown| unknown.range().len());
                let place = |index: usize| (at + index.saturating_sub(before.len())).min(end - 1) - shift;
                pieces.extend(
                    fallback().flatten().enumerate().map(|(index, id)| Piece::new(id, place(index), place(index) + 1)),
                );
                unknown = unknown.map(|unknown| if hf { Piece::new(unknown.id, end - shift, end) } else { unknown });
            } else if let Some(run) = unknown.as_mut().filter(|_| spec.fuse_unk) {
                run.end = end as u32;
            } else if let Some(token) = &spec.unk_token {
                pieces.extend(unknown.replace(Piece::new(unknown_id(&spec.vocab, token, symbol)?, at, end)));
            }
        }
        pieces.extend(unknown);
        Ok(())
    }

    fn backtracker(&self, spec: &spec::Bpe, word_len: usize) -> Option<&Backtracker> {
        if self.backtracker.get().is_none()
            && self.long_bytes.fetch_add(word_len, Relaxed) + word_len < 4 * spec.merges.len()
        {
            return None;
        }
        self.backtracker.get_or_init(|| Box::new(self.build_backtracker(spec))).as_ref()
    }

    fn build_backtracker(&self, spec: &spec::Bpe) -> Option<Backtracker> {
        if affixes(spec) != ("", "") {
            return None;
        }
        let (mut made, mut pieces) = (Vec::new(), Vec::new());
        for (token, id) in spec.vocab.iter() {
            let mut bytes = Vec::new();
            pieces.clear();
            if !self.reads_bytes() {
                bytes.extend(token.bytes());
                let symbol = |c: char| Piece::new(spec.vocab.id(c.encode_utf8(&mut [0; 4])).unwrap_or(NONE), 0, 0);
                pieces.extend(token.chars().map(symbol));
            } else if alphabet::unspell(token, &mut bytes) {
                pieces.extend(bytes.iter().map(|&byte| Piece::new(self.symbols[usize::from(byte)], 0, 0)));
            }
            if pieces.iter().all(|piece| piece.id != NONE) {
                let rank = self.merge(&mut pieces, |pieces, at| self.pairs.rank(pieces[at].id, pieces[at + 1].id));
                made.extend(matches!(pieces[..], [only] if only.id == id).then_some((bytes, id, rank)));
            }
        }
        Backtracker::new(&made, &spec.merges, spec.vocab.id_bound())
    }
}

/// Bytes inside a character count as joined, and so do skipped bytes, whose neighbours meet.
fn joinable(spec: &spec::Bpe, symbols: &[u32]) -> Vec<bool> {
    let always = |at: usize| at & 0xC0 == 0x80 || symbols[at >> 8] == NONE || symbols[at & 255] == NONE;
    let mut joinable: Vec<bool> = (0..1 << 16).map(always).collect();
    for &[left, right, _] in &spec.merges {
        let last = spec.vocab.token(left).and_then(|token| alphabet::byte_of(token.chars().next_back()?));
        let first = spec.vocab.token(right).and_then(|token| alphabet::byte_of(token.chars().next()?));
        if let (Some(last), Some(first)) = (last, first) {
            joinable[two(last, first)] = true;
        }
    }
    joinable
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    /// Merges of random earlier tokens, and then a few ranks swapped.
    fn model(picks: &[(Index, Index)], swaps: &[(Index, Index)]) -> spec::Bpe {
        let mut spec = spec::Bpe::default();
        let mut tokens: Vec<String> = ["a", "b", "é"].map(String::from).into();
        (0..).zip(&tokens).for_each(|(id, token)| spec.vocab.push(token, id).unwrap());
        for (left, right) in picks {
            let (left, right) = (left.get(&tokens).clone(), right.get(&tokens).clone());
            let product = format!("{left}{right}");
            if product.len() <= 8 {
                if !tokens.contains(&product) {
                    spec.vocab.push(&product, tokens.len() as u64).unwrap();
                    tokens.push(product);
                }
                spec.push_merge(&left, &right).unwrap();
            }
        }
        let len = spec.merges.len();
        swaps.iter().for_each(|(a, b)| spec.merges.swap(a.index(len), b.index(len)));
        spec
    }

    fn by_definition(spec: &spec::Bpe, word: &str) -> Vec<Piece> {
        let symbol = |(at, c): (usize, char)| Some(Piece::new(spec.vocab.id(&c.to_string())?, at, at + c.len_utf8()));
        let mut pieces: Vec<Piece> = word.char_indices().filter_map(symbol).collect();
        let rank = |pair: &[Piece]| spec.merges.iter().rposition(|merge| merge[..2] == [pair[0].id, pair[1].id]);
        while let Some((rank, at)) = pieces.windows(2).zip(0..).filter_map(|(pair, at)| Some((rank(pair)?, at))).min() {
            let end = pieces.remove(at + 1).end;
            pieces[at] = Piece { id: spec.merges[rank][2], end, ..pieces[at] };
        }
        pieces
    }

    proptest! {
        #![proptest_config(crate::seeded!(300))]

        #[test]
        fn every_method_merges_by_the_definition(
            picks in vec(any::<(Index, Index)>(), 1..40),
            swaps in vec(any::<(Index, Index)>(), 0..2),
            words in vec("[abé]{1,20}|[ab]{1,130}|[abé]{60,130}|[ab]{40}x[ab]{40}", 6),
        ) {
            let spec = model(&picks, &swaps);
            let bpe = Bpe::new(&spec, false).unwrap();
            for word in words {
                let mut scratch = Scratch::default();
                bpe.encode(&spec, &word, false, &mut scratch).unwrap();
                prop_assert_eq!(scratch.pieces, by_definition(&spec, &word));
            }
        }
    }

    #[test]
    fn long_words_of_an_orderly_model_are_backtracked() {
        let mut spec = spec::Bpe::default();
        (0..).zip(["a", "b", "ab", "aab"]).for_each(|(id, token)| spec.vocab.push(token, id).unwrap());
        ["a b", "a ab"].iter().for_each(|line| spec.push_merge_line(line).unwrap());
        assert!(Bpe::new(&spec, false).unwrap().backtracker(&spec, 100).is_some());
        spec.merges.reverse();
        assert!(Bpe::new(&spec, false).unwrap().backtracker(&spec, 100).is_none());
    }
}
