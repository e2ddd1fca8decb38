//! Finding bytes by a test that the compiler can run on many at once.
//!
//! The test is applied to 64 bytes without a branch, and its answers become the bits of one integer. Only the set bits
//! are then visited. A test should use `&` and `|`, since `&&` and `||` may branch.

/// Packs the first 64 flags into bits, with the first flag lowest: `[true, false, true]` gives `0b101`.
#[inline(always)]
pub(crate) fn mask(flags: impl Iterator<Item = bool>) -> u64 {
    /// Multiplying eight bytes that are 0 or 1 by this gathers them as the bits of the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let mut bytes = [0u8; 64];
    for (byte, flag) in bytes.iter_mut().zip(flags) {
        *byte = flag.into();
    }
    let (groups, _) = bytes.as_chunks::<8>();
    let pack = |group: &[u8; 8]| u64::from_le_bytes(*group).wrapping_mul(GATHER) >> 56;
    groups.iter().rev().fold(0, |bits, group| bits << 8 | pack(group))
}

/// The index of each set bit plus `base`, rising: `set_bits(0b101, 64)` gives 64 and 66.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64, base: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(base + lowest)
    })
}

/// Each index at which `test` holds for the byte there and the next. The last byte has no next, and is never given.
#[inline(always)]
pub(crate) fn pairs_where(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = usize> {
    let next_bytes = bytes.get(1..).unwrap_or_default();
    let blocks = bytes.chunks(64).zip(next_bytes.chunks(64));
    blocks.enumerate().flat_map(move |(index, (block, next_block))| {
        let answers = block.iter().zip(next_block).map(|(&byte, &next)| test(byte, next));
        set_bits(mask(answers), index * 64)
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    proptest! {
        #![proptest_config(spanloom_core::seeded!(200))]

        #[test]
        fn finds_what_a_plain_loop_finds(bytes in vec(0..4u8, 0..200)) {
            let plain = (1..bytes.len()).filter(|&at| bytes[at - 1] < bytes[at]).map(|at| at - 1);
            prop_assert!(super::pairs_where(&bytes, |a, b| a < b).eq(plain));
        }
    }
}
