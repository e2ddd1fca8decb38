//! The operations for little-endian aarch64 processors, all of which have NEON.
//!
//! This module is compiled only if the target has those instructions, so any code here may use them. Every `transmute`
//! is between plain integers and vectors of the same size, in which any bit pattern is valid.
#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::mem::transmute;

use super::lanes::{
    self, END_SHIFT, FIELD_MAX, ID_MASK, LANES, LaneBase, LaneTokens, POSITION_LANE, START_SHIFT, WORD_LANE,
    words_begun,
};
use super::portable::Portable;
use super::{Instructions, Quad};
use crate::Span;

#[derive(Clone, Copy)]
pub(super) struct Neon;

impl Instructions for Neon {
    #[inline(always)]
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        // SAFETY: the target has NEON, and the casts are between plain values of one size.
        unsafe {
            let kept = vandq_u32(transmute::<[u8; 16], uint32x4_t>(*bytes), vector_of_four(keep));
            transmute::<uint32x4_t, Quad>(vorrq_u32(kept, vector_of_four(set)))
        }
    }

    #[inline(always)]
    fn same(self, a: Quad, b: Quad) -> bool {
        // SAFETY: the target has NEON.
        unsafe { vmaxvq_u32(veorq_u32(vector_of_four(a), vector_of_four(b))) == 0 }
    }

    /// Not every such processor has AES.
    #[inline(always)]
    fn hash(self, key: Quad, seed: Quad) -> u32 {
        Portable.hash(key, seed)
    }

    #[inline(always)]
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32 {
        const BIT_OF_LANE: [Quad; 2] = [[1, 2, 4, 8], [16, 32, 64, 128]];

        let (fours, _) = values.as_chunks();
        // SAFETY: the target has NEON.
        unsafe {
            let mut bits = vdupq_n_u32(0);
            for (&four, bit_of_lane) in fours.iter().zip(BIT_OF_LANE) {
                let four = vector_of_four(four);
                let difference = veorq_u32(four, vdupq_n_u32(wanted));
                let high_difference = vandq_u32(difference, vdupq_n_u32(u32::MAX << ignored_bits));
                // The lesser of two numbers is 0 if either is.
                let is_either = vceqzq_u32(vminq_u32(high_difference, four));
                bits = vorrq_u32(bits, vandq_u32(is_either, vector_of_four(bit_of_lane)));
            }
            vaddvq_u32(bits)
        }
    }

    #[inline(always)]
    fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        let (fours, _) = values.as_chunks();
        // SAFETY: the target has NEON.
        unsafe {
            let mut least = vdupq_n_u32(u32::MAX);
            for &next in fours {
                least = vminq_u32(least, vector_of_four(next));
            }
            vminvq_u32(least)
        }
    }

    #[inline(always)]
    fn bits(self, flags: &[bool; 32]) -> u32 {
        // SAFETY: the target has NEON, and 32 flags are 32 initialized bytes.
        unsafe {
            let [first, second] = transmute::<[bool; 32], [uint8x16_t; 2]>(*flags).map(|half| vtstq_u8(half, half));
            mask_of([first, second, first, second]) as u32
        }
    }

    #[inline(always)]
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64 {
        // SAFETY: the target has NEON.
        let is_within = |quarter| unsafe { vcleq_u8(vsubq_u8(quarter, vdupq_n_u8(low)), vdupq_n_u8(high - low)) };
        mask_of(quarters(bytes).map(is_within))
    }

    #[inline(always)]
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        // SAFETY: the target has NEON.
        let is_equal = |quarter| unsafe { vceqq_u8(quarter, vdupq_n_u8(wanted)) };
        mask_of(quarters(bytes).map(is_equal))
    }

    #[inline(always)]
    fn unpack_lanes(self, cell: &Quad, base: &mut LaneBase) -> LaneTokens {
        let position = base.position();
        let word = base.word();
        base.positions[0] = position.wrapping_add(lanes::extra(cell, POSITION_LANE));
        base.words[0] = word.wrapping_add(lanes::extra(cell, WORD_LANE) as i32);

        let lanes = vector_of_four(*cell);
        // SAFETY: the target has NEON. The casts are between plain values of one size, since a span is `repr(C)` with
        // two `u32`.
        unsafe {
            let edges = |shifted| vaddq_u32(vdupq_n_u32(position), vandq_u32(shifted, vdupq_n_u32(FIELD_MAX)));
            let starts = edges(vshrq_n_u32::<{ START_SHIFT as i32 }>(lanes));
            let ends = edges(vshrq_n_u32::<{ END_SHIFT as i32 }>(lanes));
            let begun = transmute::<[i32; LANES], int32x4_t>(words_begun(cell));
            LaneTokens {
                ids: transmute::<uint32x4_t, [u32; LANES]>(vandq_u32(lanes, vdupq_n_u32(ID_MASK))),
                spans: transmute::<uint32x4x2_t, [Span; LANES]>(vzipq_u32(starts, ends)),
                words: transmute::<int32x4_t, [i32; LANES]>(vaddq_s32(vdupq_n_s32(word), begun)),
            }
        }
    }
}

#[inline(always)]
fn vector_of_four(numbers: Quad) -> uint32x4_t {
    // SAFETY: both types are 16 bytes in which every pattern is valid.
    unsafe { transmute(numbers) }
}

#[inline(always)]
fn quarters(bytes: &[u8; 64]) -> [uint8x16_t; 4] {
    // SAFETY: both types are 64 bytes in which every pattern is valid.
    unsafe { transmute(*bytes) }
}

/// Turns 64 bytes, each of which has all its bits set or none, into a bit each.
///
/// NEON has no instruction for that. So each byte keeps only the bit that it will have in its byte of the result, and
/// three rounds of adding neighbours bring each eight together.
#[inline(always)]
fn mask_of(quarters: [uint8x16_t; 4]) -> u64 {
    const OWN_BITS: u64 = 0x8040_2010_0804_0201;
    // SAFETY: the target has NEON.
    unsafe {
        let own_bits = vreinterpretq_u8_u64(vdupq_n_u64(OWN_BITS));
        let [first, second, third, fourth] = quarters.map(|quarter| vandq_u8(quarter, own_bits));
        let fours = vpaddq_u8(vpaddq_u8(first, second), vpaddq_u8(third, fourth));
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
    }
}
