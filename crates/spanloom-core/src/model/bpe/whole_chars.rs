//! Lets a model that reads bytes start from whole characters, which saves two merges of three in Chinese.
//!
//! The bytes of "中" merge into one token sooner or later, unless a neighbour takes one of them first. Say that the
//! highest rank among the merges inside the character is `m`. It may be made one symbol from the start if:
//!
//! 1. Every merge that could take a part of it across one of its ends has a rank above `m`.
//! 2. Every merge of the finished character with a neighbour has a rank above `m` too.
//!
//! By the first, the character is finished before any merge of a rank above `m` is made. By the second, it would take part
//! in no merge until then even if it were finished early. So the other merges are the same, and come in the same order.
//!
//! The second condition is checked when the model is loaded. The first depends on the bytes next to the character.

use super::NO_SYMBOL;
use super::pairs::{NO_MERGE, Pairs};
use super::tables::{BytePairTable, TABLED_CHARS};
use crate::Vocab;
use crate::text::byte_level;

pub(super) struct WholeChars {
    /// There is one for each character below U+10000.
    chars: Vec<WholeChar>,
    /// For the two bytes at a boundary between characters, the lowest rank of a merge across it that has only a part of
    /// a character on one side. The later byte is given first: a script has only a few, so its entries lie together.
    earliest_partial: BytePairTable<u32>,
}

#[derive(Clone, Copy)]
struct WholeChar {
    id: u32,
    /// The highest rank of the merges that make it. It is [`NO_MERGE`] if the character must always start as bytes.
    highest_rank: u32,
}

impl WholeChar {
    const NEVER: Self = Self { id: NO_SYMBOL, highest_rank: NO_MERGE };

    /// What the bytes of a character of two or three bytes merge into, if that is one token.
    fn of(c: char, pairs: &Pairs, byte_symbols: &[u32; 256]) -> Option<Self> {
        let symbol = |byte: u8| Self { id: byte_symbols[usize::from(byte)], highest_rank: 0 };
        let join = |left: Self, right: Self| {
            let are_tokens = left.id != NO_SYMBOL && right.id != NO_SYMBOL;
            let rank = are_tokens.then(|| pairs.rank(left.id, right.id)).filter(|&rank| rank != NO_MERGE)?;
            Some(Self { id: pairs.product(rank), highest_rank: rank.max(left.highest_rank).max(right.highest_rank) })
        };
        let rank = |joined: Option<Self>| joined.map_or(NO_MERGE, |joined| joined.highest_rank);
        match *c.encode_utf8(&mut [0; 4]).as_bytes() {
            [first, second] => join(symbol(first), symbol(second)),
            [first, second, third] => {
                let front = join(symbol(first), symbol(second));
                let back = join(symbol(second), symbol(third));
                if rank(front) <= rank(back) { join(front?, symbol(third)) } else { join(symbol(first), back?) }
            }
            _ => None,
        }
    }
}

/// What the first condition needs to know about a token's text.
#[derive(Clone, Copy, Default)]
struct Outline {
    first_byte: u8,
    last_byte: u8,
    /// Whether it is only the first bytes of a character.
    is_head: bool,
    /// Whether it is only the last bytes of a character.
    is_tail: bool,
}

impl Outline {
    fn of(bytes: &[u8]) -> Option<Self> {
        let first_byte = *bytes.first()?;
        Some(Self {
            first_byte,
            last_byte: *bytes.last()?,
            is_head: first_byte >= 0xC0 && bytes.len() < first_byte.leading_ones() as usize,
            is_tail: bytes.iter().all(|byte| (0x80..0xC0).contains(byte)),
        })
    }
}

impl WholeChars {
    /// The model must read bytes, and no two of its tokens may share an id.
    pub fn new(vocab: &Vocab, pairs: &Pairs, byte_symbols: &[u32; 256]) -> Self {
        let mut outlines = vec![Outline::default(); vocab.id_bound()];
        let mut bytes = Vec::new();
        for (token, id) in vocab.entries() {
            bytes.clear();
            // A token that spells no bytes is never made, so any outline will do for it.
            byte_level::unspell(token, &mut bytes);
            outlines[id as usize] = Outline::of(&bytes).unwrap_or_default();
        }

        let mut earliest_partial = BytePairTable::from_fn(|_, _| NO_MERGE);
        let mut earliest_use = vec![NO_MERGE; vocab.id_bound()];
        for merge in pairs.merges() {
            let left = outlines[merge.left as usize];
            let right = outlines[merge.right as usize];
            if left.is_tail || right.is_head {
                let earliest = earliest_partial.get(right.first_byte, left.last_byte);
                earliest_partial.set(right.first_byte, left.last_byte, earliest.min(merge.rank));
            }
            for id in [merge.left, merge.right] {
                earliest_use[id as usize] = earliest_use[id as usize].min(merge.rank);
            }
        }

        let whole_char = |code: u32| {
            let whole = WholeChar::of(char::from_u32(code)?, pairs, byte_symbols)?;
            (earliest_use[whole.id as usize] > whole.highest_rank).then_some(whole)
        };
        let chars = (0..TABLED_CHARS as u32).map(|code| whole_char(code).unwrap_or(WholeChar::NEVER)).collect();
        Self { chars, earliest_partial }
    }

    /// The token of the character `c`, which stands at `start` in `word`, if merging may start from that.
    #[inline(always)]
    pub fn symbol(&self, word: &[u8], start: usize, c: char) -> Option<u32> {
        let whole = self.chars.get(c as usize)?;
        let earliest_before = |at: usize| match word.get(at.wrapping_sub(1)..at + 1) {
            Some(&[before, after]) => self.earliest_partial.get(after, before),
            _ => NO_MERGE,
        };
        let earliest = earliest_before(start).min(earliest_before(start + c.len_utf8()));
        (whole.highest_rank < earliest).then_some(whole.id)
    }
}
