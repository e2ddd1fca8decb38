//! The tables that are derived from a BPE model when it is loaded, so that encoding seldom needs the vocabulary.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::pairs::{NO_MERGE, Pairs};
use super::{Affixes, NO_SYMBOL};
use crate::model::unknown::ByteFallback;
use crate::text::byte_level;
use crate::{Vocab, spec};

const BYTE_PAIRS: usize = 1 << 16;
/// Characters below this have a table. The rare ones above are looked up in the vocabulary.
pub(super) const TABLED_CHARS: usize = 0x1_0000;

/// A value for each two bytes.
pub(super) struct BytePairTable<T> {
    values: Box<[T; BYTE_PAIRS]>,
}

impl<T: Copy> BytePairTable<T> {
    pub fn from_fn(value: impl Fn(u8, u8) -> T) -> Self {
        let values: Vec<T> = (0..BYTE_PAIRS).map(|index| value((index >> u8::BITS) as u8, index as u8)).collect();
        Self { values: values.try_into().ok().expect("a value for each two bytes") }
    }

    #[inline(always)]
    fn index(first: u8, second: u8) -> usize {
        (usize::from(first) << u8::BITS) | usize::from(second)
    }

    #[inline(always)]
    pub fn get(&self, first: u8, second: u8) -> T {
        self.values[Self::index(first, second)]
    }

    pub fn set(&mut self, first: u8, second: u8, value: T) {
        self.values[Self::index(first, second)] = value;
    }
}

/// For each byte, the token that spells it in the byte-level alphabet, or [`NO_SYMBOL`].
pub(super) fn byte_level_symbols(vocab: &Vocab) -> [u32; 256] {
    std::array::from_fn(|byte| vocab.id(byte_level::char_of(byte as u8).encode_utf8(&mut [0; 4])).unwrap_or(NO_SYMBOL))
}

/// For each character below U+10000, the token that is just that character, or [`NO_SYMBOL`].
pub(super) fn char_symbols(vocab: &Vocab) -> Vec<u32> {
    let mut symbols = vec![NO_SYMBOL; TABLED_CHARS];
    for (token, id) in vocab.iter() {
        if let Ok(c) = token.parse::<char>()
            && let Some(symbol) = symbols.get_mut(c as usize)
        {
            *symbol = id;
        }
    }
    symbols
}

/// For a model that reads characters, the symbol that each byte is wherever it stands, or [`NO_SYMBOL`].
pub(super) fn ascii_symbols(spec: &spec::Bpe, char_symbols: &[u32], fallback: &ByteFallback) -> [u32; 256] {
    let mut symbols = [NO_SYMBOL; 256];
    if !Affixes::of(spec).are_empty() {
        return symbols;
    }
    // A character without a token is its byte's token. If it has none either, it is one unknown token, unless it is fused
    // with its neighbours. With byte fallback an unknown token may also be overtaken.
    let unknown = match &spec.unk_token {
        Some(token) if !spec.byte_fallback && !spec.fuse_unk => spec.vocab.id(token).unwrap_or(NO_SYMBOL),
        _ => NO_SYMBOL,
    };
    for (byte, &id) in (0..0x80).zip(char_symbols) {
        let byte_token = || fallback.ids(&[byte])?.next();
        symbols[usize::from(byte)] = if id == NO_SYMBOL { byte_token().unwrap_or(unknown) } else { id };
    }
    symbols
}

/// The rank of the symbols of each two bytes, which spares the first look-ups of a word the larger table of all pairs.
pub(super) fn byte_ranks(pairs: &Pairs, byte_symbols: &[u32; 256]) -> BytePairTable<u32> {
    BytePairTable::from_fn(|first, second| {
        let left = byte_symbols[usize::from(first)];
        let right = byte_symbols[usize::from(second)];
        if left == NO_SYMBOL || right == NO_SYMBOL { NO_MERGE } else { pairs.rank(left, right) }
    })
}

/// A Bloom filter of some tokens' texts, so that most words that are none of them need no look-up in the vocabulary.
pub(super) struct WholeWordFilter {
    /// Their number is a power of two. Each text sets two bits in one of them.
    blocks: Vec<u64>,
    hasher: RandomState,
}

impl WholeWordFilter {
    const TOKENS_PER_BLOCK: usize = 2;

    /// If the model `reads_bytes`, a token's text is the bytes that it spells.
    pub fn new(tokens: &[&str], reads_bytes: bool) -> Self {
        let blocks = vec![0; (tokens.len() / Self::TOKENS_PER_BLOCK).next_power_of_two()];
        let mut filter = Self { blocks, hasher: RandomState::default() };
        let mut bytes = Vec::new();
        for token in tokens {
            bytes.clear();
            let is_spelled = reads_bytes && byte_level::unspell(token, &mut bytes);
            let (block, bits) = filter.block_and_bits(if is_spelled { &bytes } else { token.as_bytes() });
            filter.blocks[block] |= bits;
        }
        filter
    }

    /// It is true for the text of each of its tokens, and seldom for any other.
    #[inline]
    pub fn may_contain(&self, text: &[u8]) -> bool {
        let (block, bits) = self.block_and_bits(text);
        self.blocks[block] & bits == bits
    }

    /// The low bits of the hash choose the block, and its top two groups of six choose a bit each.
    #[inline]
    fn block_and_bits(&self, text: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one(text);
        let block = hash as usize & (self.blocks.len() - 1);
        let bits = (1 << (hash >> 58)) | (1 << ((hash >> 52) % 64));
        (block, bits)
    }
}
