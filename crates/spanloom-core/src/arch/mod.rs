//! Everything that depends on the processor. No other module uses an intrinsic.
//!
//! [`Instructions`] lists the few operations that gain from vector instructions, and each instruction set implements it
//! in a file of its own. [`Cpu`] is the set that was chosen at run time. To add a set, implement the trait, and give it a
//! variant of `Cpu`, an arm in `dispatch!` and a turn in [`Cpu::detect`].
//!
//! Every set gives the same results as the portable one, except for [`Instructions::hash`].
//!
//! Hot loops run inside [`Cpu::run`]. There the choice is a constant, so an operation compiles to its instructions
//! alone. That needs all the code between `run` and the operation to be inlined, which is why so much of the engine is
//! marked `#[inline(always)]`, closures included.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub(crate) mod lanes;
mod portable;
mod prefetch;

#[cfg(target_arch = "x86_64")]
use avx2::Avx2;
use lanes::{LaneBase, LaneTokens};
use portable::Portable;
pub use prefetch::prefetch;

/// Sixteen bytes, as they lie in one register.
pub(crate) type Quad = [u32; 4];

/// The operations that an instruction set provides. Having a value of the type proves that the processor has the set.
pub(crate) trait Instructions: Copy {
    /// Computes `bytes & keep | set`, reading the bytes as little-endian numbers.
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad;

    /// Whether `a == b`, found without a branch.
    fn same(self, a: Quad, b: Quad) -> bool;

    /// Hashes a key. The result differs between instruction sets, so a table must always be used with the same set.
    fn hash(self, key: Quad, seed: Quad) -> u32;

    /// Sets bit `i` if `values[i]` is 0, or agrees with `wanted` in all but the lowest `ignored_bits`.
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32;

    /// The least of the values. `N` must be a multiple of eight.
    fn least<const N: usize>(self, values: &[u32; N]) -> u32;

    /// Sets bit `i` if `flags[i]` is true.
    fn bits(self, flags: &[bool; 32]) -> u32;

    /// Sets bit `i` if `bytes[i]` is in `low..=high`. The range must leave out at least one byte value.
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64;

    /// Sets bit `i` if `bytes[i]` is `wanted`.
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64;

    /// Unpacks all four lanes of a cell, whether or not they hold tokens, and moves `base` past the cell.
    fn unpack_lanes(self, cell: Quad, base: &mut LaneBase) -> LaneTokens;
}

/// The instruction set in use.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cpu {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
}

impl Cpu {
    /// Plain Rust, which every other set is tested against.
    pub const PORTABLE: Self = Self::Portable;

    /// The best set that this processor has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = Avx2::detect() {
            return Self::Avx2(avx2);
        }
        Self::PORTABLE
    }

    /// Runs `work`, which is compiled once for each set. What is inlined into it may use that set's instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::Portable => work(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(work),
        }
    }
}

/// Calls a method of [`Instructions`] on the set that a [`Cpu`] stands for.
macro_rules! dispatch {
    ($cpu:ident.$method:ident($($argument:expr),*)) => {
        match $cpu {
            Cpu::Portable => Portable.$method($($argument),*),
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2(avx2) => avx2.$method($($argument),*),
        }
    };
}

impl Instructions for Cpu {
    #[inline(always)]
    fn masked(self, bytes: &[u8; 16], keep: Quad, set: Quad) -> Quad {
        dispatch!(self.masked(bytes, keep, set))
    }

    #[inline(always)]
    fn same(self, a: Quad, b: Quad) -> bool {
        dispatch!(self.same(a, b))
    }

    #[inline(always)]
    fn hash(self, key: Quad, seed: Quad) -> u32 {
        dispatch!(self.hash(key, seed))
    }

    #[inline(always)]
    fn matching_or_zero(self, values: [u32; 8], wanted: u32, ignored_bits: u32) -> u32 {
        dispatch!(self.matching_or_zero(values, wanted, ignored_bits))
    }

    #[inline(always)]
    fn least<const N: usize>(self, values: &[u32; N]) -> u32 {
        const { assert!(N.is_multiple_of(8)) };
        dispatch!(self.least(values))
    }

    #[inline(always)]
    fn bits(self, flags: &[bool; 32]) -> u32 {
        dispatch!(self.bits(flags))
    }

    #[inline(always)]
    fn bytes_within(self, bytes: &[u8; 64], low: u8, high: u8) -> u64 {
        debug_assert!(low <= high && high - low < u8::MAX);
        dispatch!(self.bytes_within(bytes, low, high))
    }

    #[inline(always)]
    fn bytes_equal(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        dispatch!(self.bytes_equal(bytes, wanted))
    }

    #[inline(always)]
    fn unpack_lanes(self, cell: Quad, base: &mut LaneBase) -> LaneTokens {
        dispatch!(self.unpack_lanes(cell, base))
    }
}

/// Runs `work`. What is inlined into it may use the widest instructions that the processor has.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Cpu::detect().run(
        #[inline(always)]
        |_| work(),
    )
}

/// Each test compares the best set of this processor with the portable one.
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::lanes::LaneBase;
    use super::{Cpu, Instructions, Quad};

    proptest! {
        #![proptest_config(crate::seeded!(500))]

        #[test]
        fn keys_are_made_and_compared_alike(bytes: [u8; 16], keep: Quad, set: Quad) {
            let best = Cpu::detect();
            prop_assert_eq!(best.masked(&bytes, keep, set), Cpu::PORTABLE.masked(&bytes, keep, set));
            for other in [keep, [keep[0], keep[1], keep[2], set[3]]] {
                prop_assert_eq!(best.same(keep, other), Cpu::PORTABLE.same(keep, other));
            }
        }

        #[test]
        fn numbers_are_searched_alike(
            values in prop::array::uniform16(prop_oneof![Just(0), 0..3u32 << 20, any::<u32>()]),
        ) {
            let best = Cpu::detect();
            let eight = *values.first_chunk().unwrap();
            let wanted = values[15];
            prop_assert_eq!(best.matching_or_zero(eight, wanted, 20), Cpu::PORTABLE.matching_or_zero(eight, wanted, 20));
            prop_assert_eq!(best.least(&values), Cpu::PORTABLE.least(&values));
        }

        #[test]
        fn masks_are_made_alike(flags: [bool; 32], bytes: [u8; 64], low in 1..=u8::MAX, width: u8) {
            let best = Cpu::detect();
            let high = low.saturating_add(width);
            prop_assert_eq!(best.bits(&flags), Cpu::PORTABLE.bits(&flags));
            prop_assert_eq!(best.bytes_within(&bytes, low, high), Cpu::PORTABLE.bytes_within(&bytes, low, high));
            prop_assert_eq!(best.bytes_equal(&bytes, bytes[7]), Cpu::PORTABLE.bytes_equal(&bytes, bytes[7]));
        }

        #[test]
        fn cells_are_unpacked_alike(cells: [Quad; 3], position: u32, word: i32) {
            let mut best_base = LaneBase::new(position, word);
            let mut portable_base = LaneBase::new(position, word);
            for cell in cells {
                let tokens = Cpu::detect().unpack_lanes(cell, &mut best_base);
                prop_assert_eq!(tokens, Cpu::PORTABLE.unpack_lanes(cell, &mut portable_base));
                prop_assert_eq!(best_base.position(), portable_base.position());
                prop_assert_eq!(best_base.word(), portable_base.word());
            }
        }
    }
}
