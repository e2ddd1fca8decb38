//! Sixty-four bytes compared at once, with AVX2 where the processor has it and portably elsewhere.
#![allow(unsafe_code)]

use super::{Ends, Rule, masks};
use crate::arch::{Cpu, gather_bits};

pub(super) trait Window: Copy {
    /// A bit for each byte from `low` to `high`.
    fn within(self, low: u8, high: u8) -> u64;

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        self.within(byte, byte)
    }
}

impl Window for [u8; 64] {
    #[inline(always)]
    fn within(self, low: u8, high: u8) -> u64 {
        let flags = self.map(|byte| u8::from(byte.wrapping_sub(low) <= high - low));
        flags.as_chunks().0.iter().rev().fold(0, |mask, &eight| mask << 8 | gather_bits(eight))
    }
}

/// Fills `ends` with at least one chunk end. `at` must be the start of a chunk.
pub(crate) fn scan(cpu: Cpu, rule: Rule, text: &str, at: usize, ends: &mut Ends) {
    #[cfg(target_arch = "x86_64")]
    if cpu.has_avx2() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::scan(rule, text, at, ends) };
    }
    let _ = cpu;
    masks::scan(|bytes| *bytes, rule, text, at, ends);
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Ends, Rule, Window, masks};

    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub(super) fn scan(rule: Rule, text: &str, at: usize, ends: &mut Ends) {
        // SAFETY: both types are 64 bytes in which every pattern is valid.
        masks::scan(
            |bytes| Halves(unsafe { std::mem::transmute::<[u8; 64], [__m256i; 2]>(*bytes) }),
            rule,
            text,
            at,
            ends,
        );
    }

    /// Made only in `scan`, so having one proves that AVX2 is there.
    #[derive(Clone, Copy)]
    struct Halves([__m256i; 2]);

    /// The empty assembly hides where the bits came from. LLVM would otherwise treat them as 64 flags, one by one.
    #[inline(always)]
    fn joined(first: i32, second: i32) -> u64 {
        let mut bits = u64::from(first as u32) | u64::from(second as u32) << 32;
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags)) };
        bits
    }

    impl Window for Halves {
        #[inline(always)]
        fn within(self, low: u8, high: u8) -> u64 {
            // SAFETY: see the type.
            unsafe {
                // With `low` moved to the smallest signed byte, one comparison tests both ends.
                let shift = _mm256_set1_epi8(0x80u8.wrapping_sub(low) as i8);
                let limit = _mm256_set1_epi8((high - low).wrapping_add(0x81) as i8);
                let first = _mm256_movemask_epi8(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(self.0[0], shift)));
                let second = _mm256_movemask_epi8(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(self.0[1], shift)));
                joined(first, second)
            }
        }

        #[inline(always)]
        fn equal(self, byte: u8) -> u64 {
            // SAFETY: see the type.
            unsafe {
                let byte = _mm256_set1_epi8(byte as i8);
                let first = _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.0[0], byte));
                let second = _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.0[1], byte));
                joined(first, second)
            }
        }
    }
}
