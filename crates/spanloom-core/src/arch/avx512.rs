//! The operations for x86-64 processors with AVX-512 and its byte instructions, as from Ice Lake and Zen 4 on.
//!
//! Only what measures faster is written here. The rest is taken from [`Avx2`].
//!
//! Only [`Avx512::detect`] makes an [`Avx512`], so a method that has `self` may use any of those instructions. Every
//! `transmute` is between plain integers and vectors of the same size, in which any bit pattern is valid.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::avx2::{Avx2, opaque};
use super::lanes::{LaneBase, LaneTokens};
use super::{Cpu, Instructions, Quad};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512(Avx2);

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        use std::is_x86_feature_detected as has;
        let has_all = has!("avx512f") && has!("avx512bw") && has!("avx512vl") && has!("avx512vbmi2");
        Avx2::detect().filter(|_| has_all).map(Self)
    }

    /// Runs `work` in a function that is compiled with the instructions enabled.
    #[inline(always)]
    pub(super) fn run<T>(self, work: impl FnOnce(Cpu) -> T) -> T {
        #[target_feature(enable = "avx2,aes,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512vl,avx512vbmi2")]
        fn run_enabled<T>(avx512: Avx512, work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu::Avx512(avx512))
        }
        // SAFETY: these are the features that `detect` found.
        unsafe { run_enabled(self, work) }
    }
}

impl Instructions for Avx512 {
    #[inline(always)]
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        self.0.masked(bytes, keep, set)
    }

    #[inline(always)]
    fn same(self, a: Quad, b: Quad) -> bool {
        self.0.same(a, b)
    }

    #[inline(always)]
    fn hash(self, key: Quad, seed: Quad) -> u32 {
        self.0.hash(key, seed)
    }

    #[inline(always)]
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32 {
        self.0.matching_or_zero(values, wanted, ignored_bits)
    }

    #[inline(always)]
    fn value_of_key<const BITS: u32>(self, entries: &[u64; 8], key: u64) -> u32 {
        self.0.value_of_key::<BITS>(entries, key)
    }

    #[inline(always)]
    fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        self.0.least(values)
    }

    #[inline(always)]
    fn bits(self, flags: &[bool; 32]) -> u32 {
        self.0.bits(flags)
    }

    #[inline(always)]
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves that the instructions exist.
        opaque(unsafe {
            let above_low = _mm512_sub_epi8(vector_of_bytes(*bytes), _mm512_set1_epi8(low as i8));
            _mm512_cmple_epu8_mask(above_low, _mm512_set1_epi8((high - low) as i8))
        })
    }

    #[inline(always)]
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        // SAFETY: `self` proves that the instructions exist.
        opaque(unsafe { _mm512_cmpeq_epi8_mask(vector_of_bytes(*bytes), _mm512_set1_epi8(wanted as i8)) })
    }

    /// One instruction packs the indices of all the set bits together. They are then widened, sixteen at a time.
    #[inline(always)]
    fn list_bits(self, bits: u64, offset: u32, positions: &mut [u32; 64]) {
        const INDICES: [u8; 64] = {
            let mut indices = [0; 64];
            let mut index = 0;
            while index < indices.len() {
                indices[index] = index as u8;
                index += 1;
            }
            indices
        };
        let (sixteens, _) = positions.as_chunks_mut::<16>();
        // SAFETY: `self` proves that the instructions exist, and the casts are between plain values of one size.
        unsafe {
            let packed = _mm512_maskz_compress_epi8(bits, vector_of_bytes(INDICES));
            let quarters = transmute::<__m512i, [__m128i; 4]>(packed);
            let offset = _mm512_set1_epi32(offset as i32);
            for (index, (sixteen, quarter)) in sixteens.iter_mut().zip(quarters).enumerate() {
                // A window of text often has more than sixteen words, and seldom more than 32.
                if index == 2 && bits.count_ones() <= 32 {
                    break;
                }
                *sixteen = transmute::<__m512i, [u32; 16]>(_mm512_add_epi32(_mm512_cvtepu8_epi32(quarter), offset));
            }
        }
    }

    #[inline(always)]
    fn unpack_lanes(self, cell: &Quad, base: &mut LaneBase) -> LaneTokens {
        self.0.unpack_lanes(cell, base)
    }
}

#[inline(always)]
fn vector_of_bytes(bytes: [u8; 64]) -> __m512i {
    // SAFETY: both types are 64 bytes in which every pattern is valid.
    unsafe { transmute(bytes) }
}
