//! Finding bytes by a test that the compiler can run on many at once.

/// A bit for each of the first 64 flags, which are 0 or 1.
#[inline(always)]
pub(crate) fn mask(flags: impl Iterator<Item = bool>) -> u64 {
    let mut bytes = [0u8; 64];
    bytes.iter_mut().zip(flags).for_each(|(byte, flag)| *byte = flag.into());
    // The product gathers the low bit of each of eight bytes in its top byte.
    let pack = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    bytes.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | pack(eight))
}

/// `base` plus the index of each set bit.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64, base: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || (bits != 0).then(|| (base + bits.trailing_zeros() as usize, bits &= bits - 1).0))
}

/// Each index at which `test` holds for the byte there and the next.
#[inline(always)]
pub(crate) fn pairs_where(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = usize> {
    let blocks = bytes.chunks(64).zip(bytes.get(1..).unwrap_or_default().chunks(64)).enumerate();
    blocks.flat_map(move |(index, (own, next))| {
        set_bits(mask(own.iter().zip(next).map(|(&a, &b)| test(a, b))), index * 64)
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
