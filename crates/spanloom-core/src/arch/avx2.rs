//! The operations for x86-64 processors with AVX2, and with the AES and bit instructions that come with it.
//!
//! Only [`Avx2::detect`] makes an [`Avx2`], so a method that has `self` may use any of those instructions. Everything here
//! works on registers, and every `transmute` is between plain integers and vectors of the same size, in which any bit
//! pattern is valid.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{
    END_SHIFT, EXTRA_SHIFT, FIELD_MAX, ID_MASK, LANES, LaneBase, LaneTokens, POSITION_LANE, START_SHIFT, WORD_LANE,
    words_begun,
};
use super::{Cpu, Instructions, Quad};
use crate::Span;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        use std::is_x86_feature_detected as has;
        let has_all = has!("avx2") && has!("aes") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        has_all.then_some(Self(()))
    }

    /// Runs `work` in a function that is compiled with the instructions enabled.
    #[inline(always)]
    pub(super) fn run<T>(self, work: impl FnOnce(Cpu) -> T) -> T {
        #[target_feature(enable = "avx2,aes,bmi1,bmi2,lzcnt,popcnt")]
        fn run_enabled<T>(avx2: Avx2, work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu::Avx2(avx2))
        }
        // SAFETY: these are the features that `detect` found.
        unsafe { run_enabled(self, work) }
    }
}

impl Instructions for Avx2 {
    #[inline(always)]
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        // SAFETY: `self` proves that the instructions exist, and the casts are between plain values of one size.
        unsafe {
            let kept = _mm_and_si128(transmute::<[u8; 16], __m128i>(*bytes), vector_of_four(keep));
            transmute::<__m128i, Quad>(_mm_or_si128(kept, vector_of_four(set)))
        }
    }

    #[inline(always)]
    fn same(self, a: Quad, b: Quad) -> bool {
        // SAFETY: `self` proves that the instructions exist.
        let equal_bytes = unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(vector_of_four(a), vector_of_four(b))) };
        equal_bytes == 0xFFFF
    }

    /// Three rounds of AES, after which every bit of the result depends on every bit of the key.
    #[inline(always)]
    fn hash(self, key: Quad, seed: Quad) -> u32 {
        let seed = vector_of_four(seed);
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            let once = _mm_aesenc_si128(vector_of_four(key), seed);
            let twice = _mm_aesenc_si128(once, seed);
            _mm_cvtsi128_si32(_mm_aesenc_si128(twice, seed)) as u32
        }
    }

    #[inline(always)]
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32 {
        let values = vector_of_eight(values);
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            let difference = _mm256_xor_si256(values, _mm256_set1_epi32(wanted as i32));
            let high_difference = _mm256_and_si256(difference, _mm256_set1_epi32(-1 << ignored_bits));
            // The lesser of two numbers is 0 if either is.
            let is_either = _mm256_cmpeq_epi32(_mm256_min_epu32(high_difference, values), _mm256_setzero_si256());
            _mm256_movemask_ps(_mm256_castsi256_ps(is_either)) as u32
        }
    }

    #[inline(always)]
    fn value_of_key<const BITS: u32>(self, entries: &[u64; 8], key: u64) -> u32 {
        // SAFETY: `self` proves that the instructions exist, and the cast is between plain values of one size.
        unsafe {
            let [first, second] = transmute::<[u64; 8], [__m256i; 2]>(*entries);
            let key = _mm256_set1_epi64x(key as i64);
            let key_bits = _mm256_set1_epi64x(-1 << BITS);
            // An entry with the key becomes its complement and any other 0, so the OR of all is the complement of the AND.
            let first = _mm256_andnot_si256(first, _mm256_cmpeq_epi64(_mm256_and_si256(first, key_bits), key));
            let second = _mm256_andnot_si256(second, _mm256_cmpeq_epi64(_mm256_and_si256(second, key_bits), key));
            let four = _mm256_or_si256(first, second);
            let two = _mm_or_si128(_mm256_castsi256_si128(four), _mm256_extracti128_si256::<1>(four));
            let one = _mm_or_si128(two, _mm_shuffle_epi32::<0b11_10>(two));
            !(_mm_cvtsi128_si32(one) as u32) & ((1 << BITS) - 1)
        }
    }

    #[inline(always)]
    fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        let (eights, _) = values.as_chunks();
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            let mut eight = _mm256_set1_epi32(-1);
            for &next in eights {
                eight = _mm256_min_epu32(eight, vector_of_eight(next));
            }
            // Each step compares the upper half of the candidates with the lower half.
            let four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
            let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b11_10>(four));
            let one = _mm_min_epu32(two, _mm_shuffle_epi32::<0b01>(two));
            _mm_cvtsi128_si32(one) as u32
        }
    }

    #[inline(always)]
    fn bits(self, flags: &[bool; 32]) -> u32 {
        // SAFETY: `self` proves that the instructions exist, and 32 flags are 32 initialized bytes.
        unsafe {
            // `movemask` collects the top bit of each byte, so the flags are moved there.
            let top_bits = _mm256_slli_epi32::<7>(transmute::<[bool; 32], __m256i>(*flags));
            _mm256_movemask_epi8(top_bits) as u32
        }
    }

    #[inline(always)]
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64 {
        let [first, second] = halves(bytes);
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            // With `low` moved to the smallest signed byte, one comparison tests both ends.
            let shift = _mm256_set1_epi8(0x80u8.wrapping_sub(low) as i8);
            let limit = _mm256_set1_epi8((high - low).wrapping_add(0x81) as i8);
            let first_bits = _mm256_movemask_epi8(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(first, shift)));
            let second_bits = _mm256_movemask_epi8(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(second, shift)));
            join_masks(first_bits, second_bits)
        }
    }

    #[inline(always)]
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        let [first, second] = halves(bytes);
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            let wanted = _mm256_set1_epi8(wanted as i8);
            let first_bits = _mm256_movemask_epi8(_mm256_cmpeq_epi8(first, wanted));
            let second_bits = _mm256_movemask_epi8(_mm256_cmpeq_epi8(second, wanted));
            join_masks(first_bits, second_bits)
        }
    }

    #[inline(always)]
    fn unpack_lanes(self, cell: &Quad, base: &mut LaneBase) -> LaneTokens {
        const START: i32 = START_SHIFT as i32;
        const END: i32 = END_SHIFT as i32;
        const EXTRA: i32 = EXTRA_SHIFT as i32;
        /// A shuffle names a source lane in each two bits, so a lane's number times this copies it to all four.
        const TO_ALL_LANES: i32 = 0b01_01_01_01;
        const SPREAD_POSITION: i32 = POSITION_LANE as i32 * TO_ALL_LANES;
        const SPREAD_WORD: i32 = WORD_LANE as i32 * TO_ALL_LANES;

        // SAFETY: `self` proves that the instructions exist. The casts are between plain values of one size, since a span
        // is `repr(C)` with two `u32`.
        unsafe {
            let in_both_halves = load_twice(cell);
            let lanes = _mm256_castsi256_si128(in_both_halves);
            let positions = vector_of_eight(base.positions);
            let words = transmute::<[i32; LANES], __m128i>(base.words);
            let begun = transmute::<[i32; LANES], __m128i>(words_begun(cell));

            // The lanes a b c d become a a b b c c d d. Of each two, one gives the start and the other the end.
            let each_twice = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
            let doubled = _mm256_castps_si256(_mm256_permutevar_ps(_mm256_castsi256_ps(in_both_halves), each_twice));
            let shifted = _mm256_srlv_epi32(doubled, _mm256_setr_epi32(START, END, START, END, START, END, START, END));
            let edges = _mm256_and_si256(shifted, _mm256_set1_epi32(FIELD_MAX as i32));

            let extras = _mm256_srli_epi32::<EXTRA>(in_both_halves);
            let position_advance = _mm256_shuffle_epi32::<SPREAD_POSITION>(extras);
            let word_advance = _mm_shuffle_epi32::<SPREAD_WORD>(_mm256_castsi256_si128(extras));
            base.positions = transmute::<__m256i, [u32; 2 * LANES]>(_mm256_add_epi32(positions, position_advance));
            base.words = transmute::<__m128i, [i32; LANES]>(_mm_add_epi32(words, word_advance));

            LaneTokens {
                ids: transmute::<__m128i, [u32; LANES]>(_mm_and_si128(lanes, _mm_set1_epi32(ID_MASK as i32))),
                spans: transmute::<__m256i, [Span; LANES]>(_mm256_add_epi32(positions, edges)),
                words: transmute::<__m128i, [i32; LANES]>(_mm_add_epi32(words, begun)),
            }
        }
    }
}

/// Loads four numbers into both halves of a vector.
///
/// It is in assembly so that it stays one instruction. LLVM would otherwise put the vector together from the single
/// numbers that its caller reads, with three times the work.
#[inline]
#[target_feature(enable = "avx2")]
fn load_twice(numbers: &Quad) -> __m256i {
    let both;
    // SAFETY: the instruction reads the sixteen bytes behind a reference, which need no alignment.
    unsafe {
        std::arch::asm!(
            "vbroadcasti128 {both}, [{numbers}]",
            both = out(ymm_reg) both,
            numbers = in(reg) numbers,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    both
}

#[inline(always)]
fn vector_of_four(numbers: Quad) -> __m128i {
    // SAFETY: both types are 16 bytes in which every pattern is valid.
    unsafe { transmute(numbers) }
}

#[inline(always)]
fn vector_of_eight(numbers: [u32; 8]) -> __m256i {
    // SAFETY: both types are 32 bytes in which every pattern is valid.
    unsafe { transmute(numbers) }
}

#[inline(always)]
fn halves(bytes: &[u8; 64]) -> [__m256i; 2] {
    // SAFETY: both types are 64 bytes in which every pattern is valid.
    unsafe { transmute(*bytes) }
}

/// Joins the masks of two halves into one.
#[inline(always)]
fn join_masks(first: i32, second: i32) -> u64 {
    opaque(u64::from(first as u32) | (u64::from(second as u32) << 32))
}

/// Returns a mask as it is.
///
/// The empty assembly hides where the bits came from. LLVM would otherwise treat them as 64 flags, one by one.
#[inline(always)]
pub(super) fn opaque(mut bits: u64) -> u64 {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags)) };
    bits
}
