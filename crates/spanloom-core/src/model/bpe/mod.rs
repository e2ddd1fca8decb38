//! Byte-pair encoding: a word becomes symbols, and neighbours merge in the order of their ranks.

mod lockstep;
mod long;
mod merge;
mod pairs;

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
pub(super) use lockstep::Lockstep;
use pairs::{NO_MERGE, Pairs};

use super::{Piece, Scratch, fallback_ids, unknown_id};
use crate::arch::Cpu;
use crate::text::byte_level;
use crate::{Result, spec};

const NONE: u32 = u32::MAX;

pub(crate) struct Bpe {
    pairs: Pairs,
    /// The id of each byte if the model reads bytes, and otherwise of each character below U+10000.
    symbols: Vec<u32>,
    reads_bytes: bool,
    /// Whether any merge joins each two bytes. Empty if a word cannot be merged in parts.
    joinable: Vec<bool>,
    fallback: Vec<Option<u32>>,
    /// With `ignore_merges`: a bit for the hash of each token's text, so that most words need no look-up.
    whole_words: Vec<u64>,
    hasher: RandomState,
    has_shared_ids: bool,
    /// For each byte, the symbol that it always is by itself, or `NONE`.
    lone_bytes: [u32; 256],
    /// The rank of each two such bytes, the first in the high half of the index.
    byte_ranks: Box<[u32; 1 << 16]>,
    cpu: Cpu,
}

fn two(first: u8, second: u8) -> usize {
    usize::from(first) << 8 | usize::from(second)
}

fn byte_ranks(pairs: &Pairs, symbols: &[u32; 256]) -> Box<[u32; 1 << 16]> {
    let ids = |at: usize| Some([symbols[at >> 8], symbols[at & 255]]).filter(|ids| !ids.contains(&NONE));
    let ranks: Vec<_> = (0..1 << 16).map(|at| ids(at).map_or(NO_MERGE, |[a, b]| pairs.rank(a, b))).collect();
    ranks.try_into().expect("a rank for each two bytes")
}

fn affixes(spec: &spec::Bpe) -> (&str, &str) {
    (spec.continuing_subword_prefix.as_deref().unwrap_or(""), spec.end_of_word_suffix.as_deref().unwrap_or(""))
}

impl Bpe {
    pub fn new(spec: &spec::Bpe, spelled: bool) -> Result<Self> {
        let pairs = Pairs::new(&spec.merges, spec.vocab.id_bound())?;
        let id_of = |byte| spec.vocab.id(byte_level::char_of(byte).encode_utf8(&mut [0; 4])).unwrap_or(NONE);
        let mut symbols: Vec<u32> = (0..=255).map(id_of).collect();
        let is_complete = !symbols.contains(&NONE);
        let only_skips = spec.unk_token.is_none() && !spec.byte_fallback;
        let reads_bytes = spelled && affixes(spec) == ("", "") && (is_complete || only_skips);
        let joinable = if reads_bytes && !spec.ignore_merges { joinable(spec, &symbols) } else { Vec::new() };
        if !reads_bytes {
            symbols = vec![NONE; 1 << 16];
            for (c, id) in spec.vocab.iter().filter_map(|(token, id)| Some((token.parse::<char>().ok()?, id))) {
                symbols.get_mut(c as usize).into_iter().for_each(|symbol| *symbol = id);
            }
        }
        let fallback = fallback_ids(&spec.vocab, spec.byte_fallback);
        let unknown = spec.unk_token.as_deref().filter(|_| !spec.byte_fallback && !spec.fuse_unk);
        let unknown = unknown.and_then(|token| spec.vocab.id(token)).unwrap_or(NONE);
        let lone_bytes: [u32; 256] = std::array::from_fn(|byte| match symbols[byte] {
            id if reads_bytes => id,
            _ if byte >= 0x80 || affixes(spec) != ("", "") => NONE,
            NONE => unknown,
            id => id,
        });
        let byte_ranks = byte_ranks(&pairs, &lone_bytes);
        let mut model = Self {
            pairs,
            symbols,
            reads_bytes,
            joinable,
            fallback,
            whole_words: Vec::new(),
            hasher: RandomState::default(),
            has_shared_ids: spec.vocab.has_shared_ids(),
            lone_bytes,
            byte_ranks,
            cpu: Cpu::detect(),
        };
        if spec.ignore_merges {
            model.whole_words = vec![0; (spec.vocab.distinct() / 4).next_power_of_two()];
            let mut bytes = Vec::new();
            for (token, _) in spec.vocab.entries() {
                bytes.clear();
                let is_spelled = model.reads_bytes() && byte_level::unspell(token, &mut bytes);
                let (at, bit) = model.whole_word_bit(if is_spelled { &bytes } else { token.as_bytes() });
                model.whole_words[at] |= bit;
            }
        }
        if model.reads_bytes && !model.has_shared_ids && spec.merges.len() > spec.vocab.distinct() {
            model.drop_idle_merges(spec)?;
        }
        Ok(model)
    }

    /// Files made from tiktoken's list every way to split each token. Only the way in which the token's own text merges
    /// can ever make it, and a table of those alone is half as large.
    fn drop_idle_merges(&mut self, spec: &spec::Bpe) -> Result<()> {
        let (mut is_used, mut bytes, mut pieces) = (vec![false; spec.merges.len()], Vec::new(), Vec::new());
        for (token, _) in spec.vocab.iter() {
            bytes.clear();
            pieces.clear();
            // Any other token cannot be made of bytes.
            if byte_level::unspell(token, &mut bytes) {
                self.byte_symbols(&bytes, &mut pieces);
                let last = self.merge(&mut pieces, |pieces, at| self.pairs.rank(pieces[at].id, pieces[at + 1].id));
                is_used.get_mut(last as usize).into_iter().for_each(|is_used| *is_used |= pieces.len() == 1);
            }
        }
        let used: Vec<_> = spec.merges.iter().zip(is_used).filter(|merge| merge.1).map(|merge| *merge.0).collect();
        self.pairs = Pairs::new(&used, spec.vocab.id_bound())?;
        self.byte_ranks = byte_ranks(&self.pairs, &self.lone_bytes);
        Ok(())
    }

    #[inline]
    fn whole_word_bit(&self, word: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one(word);
        (hash as usize & (self.whole_words.len() - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }

    pub fn reads_bytes(&self) -> bool {
        self.reads_bytes
    }

    /// Whether a token can cross from one byte to the next. The parts of a word between other places can be merged, and
    /// cached, one by one. `None` if this model never allows that.
    pub fn joinable(&self) -> Option<impl Fn(u8, u8) -> bool> {
        let table: &[bool; 1 << 16] = self.joinable.first_chunk()?;
        Some(|first, second| table[two(first, second)])
    }

    pub(super) fn encode(&self, spec: &spec::Bpe, word: &str, hf: bool, scratch: &mut Scratch) -> Result<()> {
        let Scratch { pieces, bytes: buffer, lockstep, .. } = scratch;
        if spec.ignore_merges
            && let Some(id) = self.whole(spec, word, buffer)
        {
            pieces.push(Piece::new(id, 0, word.len()));
            return Ok(());
        }
        let bytes = word.as_bytes();
        let lone = |byte: u8| self.lone_bytes[usize::from(byte)];
        if bytes.len() > merge::SHORT && bytes.iter().fold(0, |most, &byte| lone(byte).max(most)) != NONE {
            // A chromosome then needs no list of its symbols.
            self.merge_long(
                bytes.len(),
                |at| lone(bytes[at]),
                |at| self.byte_ranks[two(bytes[at], bytes[at + 1])],
                &mut lockstep.long,
                pieces,
            );
            return Ok(());
        }
        match self.reads_bytes {
            true => self.byte_symbols(bytes, pieces),
            false => self.char_symbols(spec, word, hf, pieces)?,
        }
        if pieces.len() > merge::SHORT {
            let symbols = std::mem::take(pieces);
            self.merge_long(
                symbols.len(),
                |at| symbols[at].id,
                |at| self.pairs.rank(symbols[at].id, symbols[at + 1].id),
                &mut lockstep.long,
                pieces,
            );
            for piece in pieces {
                *piece = symbols[piece.range()]
                    .iter()
                    .fold(symbols[piece.start as usize], |all, &next| merge::join(all, next, piece.id));
            }
        } else if self.reads_bytes {
            self.merge(pieces, |pieces, at| {
                self.byte_ranks[two(bytes[pieces[at].start as usize], bytes[pieces[at + 1].start as usize])]
            });
        } else {
            self.merge(pieces, |pieces, at| self.pairs.rank(pieces[at].id, pieces[at + 1].id));
        }
        Ok(())
    }

    fn whole(&self, spec: &spec::Bpe, word: &str, buffer: &mut Vec<u8>) -> Option<u32> {
        let (at, bit) = self.whole_word_bit(word.as_bytes());
        if self.whole_words[at] & bit != bit {
            return None;
        }
        if !self.reads_bytes() {
            return spec.vocab.id(word);
        }
        buffer.clear();
        word.bytes().for_each(|byte| buffer.extend(byte_level::char_of(byte).encode_utf8(&mut [0; 4]).bytes()));
        spec.vocab.id_of_bytes(buffer)
    }

    /// Returns the rank of the last merge made.
    #[inline(always)]
    fn merge(&self, pieces: &mut Vec<Piece>, first_rank: impl Fn(&[Piece], usize) -> u32) -> u32 {
        match pieces.len() {
            0..=16 => self.cpu.run(
                #[inline(always)]
                |_| merge::short::<16>(&self.pairs, pieces, first_rank),
            ),
            17..=merge::SHORT => self.cpu.run(
                #[inline(always)]
                |_| merge::short::<64>(&self.pairs, pieces, first_rank),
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
}

/// Bytes inside a character count as joined, and so do skipped bytes, whose neighbours meet.
fn joinable(spec: &spec::Bpe, symbols: &[u32]) -> Vec<bool> {
    let always = |at: usize| at & 0xC0 == 0x80 || symbols[at >> 8] == NONE || symbols[at & 255] == NONE;
    let mut joinable: Vec<bool> = (0..1 << 16).map(always).collect();
    for &[left, right, _] in &spec.merges {
        let last = spec.vocab.token(left).and_then(|token| byte_level::byte_of(token.chars().next_back()?));
        let first = spec.vocab.token(right).and_then(|token| byte_level::byte_of(token.chars().next()?));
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
            if product.len() <= 80 {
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
        fn idle_merges_change_nothing(
            picks in vec(any::<(Index, Index)>(), 1..40),
            swaps in vec(any::<(Index, Index)>(), 0..4),
            words in vec("[ab]{1,100}", 9),
        ) {
            let spec = model(&picks, &swaps);
            let (mut bpe, mut scratch) = (Bpe::new(&spec, true).unwrap(), Scratch::default());
            // With more merges, it has been done.
            if spec.merges.len() <= spec.vocab.distinct() {
                bpe.drop_idle_merges(&spec).unwrap();
            }
            for word in &words {
                scratch.pieces.clear();
                bpe.encode(&spec, word, false, &mut scratch).unwrap();
                prop_assert_eq!(&scratch.pieces, &by_definition(&spec, word));
            }
        }

        #[test]
        fn every_method_merges_by_the_definition(
            picks in vec(any::<(Index, Index)>(), 1..40),
            swaps in vec(any::<(Index, Index)>(), 0..2),
            words in vec("[abé]{1,20}|[ab]{1,130}|[abé]{60,130}|[ab]{40}x[ab]{40}|b?a{100,300}|(ab){50,99}", 6),
        ) {
            let spec = model(&picks, &swaps);
            let bpe = Bpe::new(&spec, false).unwrap();
            let (mut all, mut scratch) = (super::super::Words::default(), Scratch::default());
            words.iter().for_each(|word| all.push(["", word]));
            bpe.encode_all(&spec, &mut all, &mut scratch);
            for (index, word) in words.iter().enumerate() {
                scratch.pieces.clear();
                bpe.encode(&spec, word, false, &mut scratch).unwrap();
                prop_assert_eq!(&scratch.pieces, &by_definition(&spec, word));
                prop_assert!(all.pieces(index).map_or(word.len() > 62, |pieces| pieces == scratch.pieces));
            }
        }
    }
}
