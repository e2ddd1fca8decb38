//! The few operations that need vector instructions, each with AVX2 and portably. The choice is made at run time.
//!
//! Inside [`Cpu::run`] the choice is a constant, so an operation compiles to its instructions alone.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::*, mem::transmute};

/// Sixteen bytes, as they lie in one register.
pub(crate) type Quad = [u32; 4];

/// The instructions in use. Only [`Cpu::detect`] can claim AVX2.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu {
    avx2: bool,
}

/// Returns the first expression if the processor has AVX2. It may use any of the features that `detect` looks for.
macro_rules! with_avx2 {
    ($cpu:expr, $wide:expr) => {
        #[cfg(target_arch = "x86_64")]
        if $cpu.has_avx2() {
            // SAFETY: `detect` found the features. The rest are register operations, and casts between plain
            // integers and vectors of the same size.
            return unsafe { $wide };
        }
    };
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn narrow(quad: Quad) -> __m128i {
    // SAFETY: both are 16 bytes in which every pattern is valid.
    unsafe { transmute(quad) }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn wide(eight: [u32; 8]) -> __m256i {
    // SAFETY: both are 32 bytes in which every pattern is valid.
    unsafe { transmute(eight) }
}

impl Cpu {
    pub const PORTABLE: Self = Self { avx2: false };

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            if has!("avx2") && has!("aes") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
                return Self { avx2: true };
            }
        }
        Self::PORTABLE
    }

    /// Whether all the features that `detect` looks for are there.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    #[inline(always)]
    pub fn has_avx2(self) -> bool {
        self.avx2
    }

    /// Runs `work`. What is inlined into it may use the wider instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,aes,bmi1,bmi2,lzcnt,popcnt")]
        fn run_avx2<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu { avx2: true })
        }
        with_avx2!(self, run_avx2(work));
        work(Self::PORTABLE)
    }

    /// `bytes & keep | set`
    #[inline(always)]
    pub fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        with_avx2!(self, {
            let kept = _mm_and_si128(transmute::<[u8; 16], __m128i>(*bytes), narrow(keep));
            transmute::<__m128i, Quad>(_mm_or_si128(kept, narrow(set)))
        });
        std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]) & keep[at] | set[at])
    }

    #[inline(always)]
    pub fn same(self, a: Quad, b: Quad) -> bool {
        with_avx2!(self, _mm_movemask_epi8(_mm_cmpeq_epi8(narrow(a), narrow(b))) == 0xFFFF);
        (0..4).fold(0, |difference, at| difference | (a[at] ^ b[at])) == 0
    }

    /// A hash, which differs between the two sets of instructions.
    #[inline(always)]
    pub fn hash(self, key: Quad, seed: Quad) -> u32 {
        with_avx2!(self, {
            let mixed = _mm_aesenc_si128(_mm_aesenc_si128(narrow(key), narrow(seed)), narrow(seed));
            _mm_cvtsi128_si32(_mm_aesenc_si128(mixed, narrow(seed))) as u32
        });
        let half = |at: usize| u128::from(u64::from(key[at] ^ seed[at]) | u64::from(key[at + 1] ^ seed[at + 1]) << 32);
        let product = half(0) * half(2);
        ((product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }

    /// A bit for each value that is 0, or that agrees with `wanted` above its lowest `ignored` bits.
    #[inline(always)]
    pub fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored: u32) -> u32 {
        with_avx2!(self, {
            let high = _mm256_and_si256(
                _mm256_xor_si256(wide(values), _mm256_set1_epi32(wanted as i32)),
                _mm256_set1_epi32(-1 << ignored),
            );
            let either = _mm256_cmpeq_epi32(_mm256_min_epu32(high, wide(values)), _mm256_setzero_si256());
            _mm256_movemask_ps(_mm256_castsi256_ps(either)) as u32
        });
        values
            .iter()
            .rev()
            .fold(0, |bits, &value| bits << 1 | u32::from((value == 0) | ((value ^ wanted) >> ignored == 0)))
    }

    /// The least of a multiple of eight values.
    #[inline(always)]
    pub fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        with_avx2!(self, {
            let mut least = _mm256_set1_epi32(-1);
            for &eight in values.as_chunks().0 {
                least = _mm256_min_epu32(least, wide(eight));
            }
            let four = _mm_min_epu32(_mm256_castsi256_si128(least), _mm256_extracti128_si256::<1>(least));
            let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
            _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
        });
        values.iter().fold(u32::MAX, |least, &value| least.min(value))
    }

    /// A bit for each of 32 flags.
    #[inline(always)]
    pub fn bits(self, flags: &[bool; 32]) -> u32 {
        with_avx2!(self, _mm256_movemask_epi8(_mm256_slli_epi32::<7>(transmute::<[bool; 32], __m256i>(*flags))) as u32);
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather_bits(eight.map(u8::from)) as u32)
    }
}

/// The low bit of each of eight bytes that are 0 or 1. The product gathers them in its top byte.
#[inline(always)]
pub(crate) fn gather_bits(eight: [u8; 8]) -> u64 {
    u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// Runs `work`. What is inlined into it may use the widest instructions that the processor has.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Cpu::detect().run(
        #[inline(always)]
        |_| work(),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Cpu;

    proptest! {
        #![proptest_config(crate::seeded!(500))]

        #[test]
        fn both_sets_of_instructions_agree(
            (bytes, keep, set, flags) in any::<([u8; 16], [u32; 4], [u32; 4], [bool; 32])>(),
            values in prop::array::uniform16(prop_oneof![Just(0), 0..3u32 << 20, any::<u32>()]),
        ) {
            let all = |cpu: Cpu| {
                let same = [keep, [keep[0], keep[1], keep[2], set[3]]].map(|other| cpu.same(keep, other));
                let matching = cpu.matching_or_zero(*values.first_chunk().unwrap(), values[15], 20);
                (cpu.masked(&bytes, keep, set), same, matching, cpu.least(&values), cpu.bits(&flags))
            };
            prop_assert_eq!(all(Cpu::detect()), all(Cpu::PORTABLE));
        }
    }
}
