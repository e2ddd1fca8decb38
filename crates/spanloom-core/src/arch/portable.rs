//! The operations in plain Rust. They run on any processor, and define what the other instruction sets must give.

use super::lanes::{
    self, END_SHIFT, FIELD_MAX, ID_MASK, LaneBase, LaneTokens, POSITION_LANE, START_SHIFT, WORD_LANE, words_begun,
};
use super::{Instructions, Quad};
use crate::Span;

/// 2^64 divided by the golden ratio. A product with it has well mixed high bits.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Instructions for Portable {
    #[inline(always)]
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        let (fours, _) = bytes.as_chunks();
        std::array::from_fn(|at| (u32::from_le_bytes(fours[at]) & keep[at]) | set[at])
    }

    #[inline(always)]
    fn same(self, a: Quad, b: Quad) -> bool {
        let difference = (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]);
        difference == 0
    }

    #[inline(always)]
    fn hash(self, key: Quad, seed: Quad) -> u32 {
        let seeded_half = |at: usize| u64::from(key[at] ^ seed[at]) | (u64::from(key[at + 1] ^ seed[at + 1]) << 32);
        let product = u128::from(seeded_half(0)) * u128::from(seeded_half(2));
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(GOLDEN_RATIO) >> 32) as u32
    }

    #[inline(always)]
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32 {
        let mut bits = 0;
        for &value in values.iter().rev() {
            let is_match = (value ^ wanted) >> ignored_bits == 0;
            bits = (bits << 1) | u32::from(is_match | (value == 0));
        }
        bits
    }

    #[inline(always)]
    fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        values.iter().fold(u32::MAX, |least, &value| least.min(value))
    }

    #[inline(always)]
    fn bits(self, flags: &[bool; 32]) -> u32 {
        gather_bits(&flags.map(u8::from)) as u32
    }

    #[inline(always)]
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64 {
        gather_bits(&bytes.map(|byte| u8::from(byte.wrapping_sub(low) <= high - low)))
    }

    #[inline(always)]
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        self.bytes_within(bytes, wanted, wanted)
    }

    #[inline(always)]
    fn unpack_lanes(self, cell: &Quad, base: &mut LaneBase) -> LaneTokens {
        let position = base.position();
        let word = base.word();
        base.positions[0] = position.wrapping_add(lanes::extra(cell, POSITION_LANE));
        base.words[0] = word.wrapping_add(lanes::extra(cell, WORD_LANE) as i32);

        let edge = |lane: u32, shift: u32| position.wrapping_add((lane >> shift) & FIELD_MAX);
        LaneTokens {
            ids: cell.map(|lane| lane & ID_MASK),
            spans: cell.map(|lane| Span::new(edge(lane, START_SHIFT), edge(lane, END_SHIFT))),
            words: words_begun(cell).map(|begun| word.wrapping_add(begun)),
        }
    }
}

/// See [`Instructions::value_of_key`].
#[inline(always)]
pub(super) fn value_of_key<const BITS: u32>(entries: &[u64; 8], key: u64) -> u32 {
    let mut value = (1 << BITS) - 1;
    for &entry in entries {
        let has_other_key = (entry ^ key) >> BITS != 0;
        value &= entry | u64::from(has_other_key).wrapping_neg();
    }
    value as u32
}

/// See [`Instructions::list_bits`].
///
/// A loop over the bits would end at a place that the processor cannot predict. So whole groups are stored, needed or
/// not. Two groups are enough for most windows of text.
#[inline(always)]
pub(super) fn list_bits(mut bits: u64, offset: u32, positions: &mut [u32; 64]) {
    let (groups, _) = positions.as_chunks_mut::<8>();
    for (index, group) in groups.iter_mut().enumerate() {
        if index >= 2 && bits == 0 {
            break;
        }
        for position in group {
            *position = offset + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
    }
}

/// Sets bit `i` to `flags[i]`, which must be 0 or 1. `N` is a multiple of eight, and at most 64.
#[inline(always)]
fn gather_bits<const N: usize>(flags: &[u8; N]) -> u64 {
    /// A product with this has the lowest bit of each of eight bytes side by side in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let (eights, _) = flags.as_chunks();
    let mut bits = 0;
    for &eight in eights.iter().rev() {
        bits = (bits << 8) | (u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56);
    }
    bits
}
