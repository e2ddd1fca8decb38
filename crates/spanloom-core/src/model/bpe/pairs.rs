//! The rank of each pair of tokens, in a perfect hash table: a look-up is two loads and no branch.
//!
//! Keys fall into small buckets, and each bucket has a displacement that sends its keys to free slots.

use std::hash::BuildHasher;

use crate::runtime::memory;
use crate::{Result, bad_tokenizer};

const ID_BITS: u32 = 21;
const RANK_BITS: u32 = 22;
/// The rank of a pair that does not merge. It is above all others.
pub(super) const NO_MERGE: u32 = (1 << RANK_BITS) - 1;
/// An id that no token has.
pub(super) const NO_TOKEN: u32 = (1 << ID_BITS) - 1;
const EMPTY: u64 = u64::MAX;

pub(super) struct Pairs {
    /// The key above the rank.
    slots: Vec<u64>,
    displacements: Vec<u16>,
    multiplier: u64,
    /// By rank. Empty if they count up from `first_product`, as they mostly do.
    products: Vec<u32>,
    first_product: u32,
}

/// Two ids above the bits of a rank.
#[inline(always)]
pub(super) fn key(left: u32, right: u32) -> u64 {
    (u64::from(left) << ID_BITS | u64::from(right)) << RANK_BITS
}

/// Maps a hash evenly onto `0..len`.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> 64) as usize
}

impl Pairs {
    /// A pair that is listed twice has its last rank.
    pub fn new(merges: &[[u32; 3]], id_bound: usize) -> Result<Self> {
        if id_bound >= 1 << ID_BITS || merges.len() >= NO_MERGE as usize {
            return Err(bad_tokenizer!(
                "BPE: ids must be below {}, and merges fewer than {NO_MERGE}",
                (1 << ID_BITS) - 1
            ));
        }
        let entry = |(&[left, right, _], rank): (&[u32; 3], u64)| key(left, right) | rank;
        let mut entries: Vec<u64> = merges.iter().zip(0..).map(entry).collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        entries.dedup_by_key(|entry| *entry >> RANK_BITS);
        let first_product = merges.first().map_or(0, |merge| merge[2]);
        let count_up = merges.iter().zip(first_product..).all(|(merge, id)| merge[2] == id);
        let mut table = Self {
            slots: memory::filled(EMPTY, entries.len() * 5 / 4 + 16),
            displacements: vec![0; entries.len() / 3 + 1],
            multiplier: 0,
            products: merges.iter().filter(|_| !count_up).map(|merge| merge[2]).collect(),
            first_product,
        };
        // An attempt fails only if a bucket cannot be placed, which a fresh random multiplier makes unlikely again.
        while table.fill(&mut entries).is_none() {}
        Ok(table)
    }

    fn fill(&mut self, entries: &mut [u64]) -> Option<()> {
        self.multiplier = foldhash::quality::RandomState::default().hash_one(self.multiplier) | 1;
        self.slots.fill(EMPTY);
        let hash = |entry: &u64| (entry >> RANK_BITS << RANK_BITS).wrapping_mul(self.multiplier);
        let len = self.displacements.len();
        entries.sort_unstable_by_key(hash);
        let mut buckets: Vec<_> = entries.chunk_by(|a, b| scale(hash(a), len) == scale(hash(b), len)).collect();
        buckets.sort_by_key(|bucket| usize::MAX - bucket.len());
        let mut taken = Vec::new();
        for bucket in buckets {
            self.displacements[scale(hash(&bucket[0]), len)] = (0..=u16::MAX).find(|&displacement| {
                taken.clear();
                bucket.iter().all(|entry| {
                    let slot = self.slot(hash(entry), displacement);
                    (self.slots[slot] == EMPTY && !taken.contains(&slot), taken.push(slot)).0
                })
            })?;
            taken.iter().zip(bucket).for_each(|(&slot, &entry)| self.slots[slot] = entry);
        }
        Some(())
    }

    #[inline(always)]
    fn slot(&self, hash: u64, displacement: u16) -> usize {
        scale((hash.swap_bytes() ^ u64::from(displacement)).wrapping_mul(0x9E37_79B9_7F4A_7C15), self.slots.len())
    }

    #[inline(always)]
    pub fn rank(&self, left: u32, right: u32) -> u32 {
        self.rank_at(self.find(key(left, right)), key(left, right))
    }

    /// The only slot that can have this key.
    #[inline(always)]
    pub fn find(&self, key: u64) -> usize {
        let hash = key.wrapping_mul(self.multiplier);
        self.slot(hash, self.displacements[scale(hash, self.displacements.len())])
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: usize) {
        memory::prefetch(self.slots.as_ptr().wrapping_add(slot));
    }

    #[inline(always)]
    pub fn rank_at(&self, slot: usize, key: u64) -> u32 {
        (self.slots[slot] ^ key).min(NO_MERGE.into()) as u32
    }

    #[inline(always)]
    pub fn product(&self, rank: u32) -> u32 {
        self.products.get(rank as usize).copied().unwrap_or(self.first_product + rank)
    }
}
