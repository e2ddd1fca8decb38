//! The rank of each pair of tokens, in a perfect hash table: a look-up is two loads and no branch.
//!
//! Keys fall into small buckets, and each bucket has a displacement that sends its keys to free slots.

use std::hash::BuildHasher;

use crate::{Result, bad_tokenizer};

const ID_BITS: u32 = 21;
const RANK_BITS: u32 = 22;
/// The rank of a pair that does not merge. It is above all others.
pub(super) const NO_MERGE: u32 = (1 << RANK_BITS) - 1;
const EMPTY: u64 = u64::MAX;

pub(super) struct Pairs {
    /// The key above the rank.
    slots: Vec<u64>,
    displacements: Vec<u16>,
    multiplier: u64,
    /// By rank.
    products: Vec<u32>,
}

#[inline(always)]
fn key(left: u32, right: u32) -> u64 {
    u64::from(left) << ID_BITS | u64::from(right)
}

/// Maps a hash evenly onto `0..len`.
#[inline(always)]
fn scale(hash: u32, len: usize) -> usize {
    ((u64::from(hash) * len as u64) >> 32) as usize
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
        let entry = |(&[left, right, _], rank): (&[u32; 3], u64)| key(left, right) << RANK_BITS | rank;
        let mut entries: Vec<u64> = merges.iter().zip(0..).map(entry).collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        entries.dedup_by_key(|entry| *entry >> RANK_BITS);
        let mut table = Self {
            slots: vec![EMPTY; entries.len() * 5 / 4 + 16],
            displacements: vec![0; entries.len() / 3 + 1],
            multiplier: 0,
            products: merges.iter().map(|merge| merge[2]).collect(),
        };
        // An attempt fails only if a bucket cannot be placed, which a fresh random multiplier makes unlikely again.
        while table.fill(&mut entries).is_none() {}
        Ok(table)
    }

    fn fill(&mut self, entries: &mut [u64]) -> Option<()> {
        self.multiplier = foldhash::quality::RandomState::default().hash_one(self.multiplier) | 1;
        self.slots.fill(EMPTY);
        entries.sort_by_cached_key(|entry| self.hash(entry >> RANK_BITS).0 as u32);
        let mut buckets: Vec<_> =
            entries.chunk_by(|a, b| self.hash(a >> RANK_BITS).0 == self.hash(b >> RANK_BITS).0).collect();
        buckets.sort_by_key(|bucket| usize::MAX - bucket.len());
        let mut taken = Vec::new();
        for bucket in buckets {
            let displacement = (0..=u16::MAX).find(|&displacement| {
                taken.clear();
                bucket.iter().all(|entry| {
                    let slot = self.slot(self.hash(entry >> RANK_BITS).1, displacement);
                    (self.slots[slot] == EMPTY && !taken.contains(&slot), taken.push(slot)).0
                })
            })?;
            let index = self.hash(bucket[0] >> RANK_BITS).0;
            self.displacements[index] = displacement;
            taken.iter().zip(bucket).for_each(|(&slot, &entry)| self.slots[slot] = entry);
        }
        Some(())
    }

    /// A key's bucket, and the hash that chooses its slot.
    #[inline(always)]
    fn hash(&self, key: u64) -> (usize, u32) {
        let product = u128::from(key ^ 0x9E37_79B9_7F4A_7C15) * u128::from(self.multiplier);
        let hash = product as u64 ^ (product >> 64) as u64;
        (scale((hash >> 32) as u32, self.displacements.len()), hash as u32)
    }

    #[inline(always)]
    fn slot(&self, hash: u32, displacement: u16) -> usize {
        scale((hash ^ u32::from(displacement)).wrapping_mul(0x85EB_CA6B), self.slots.len())
    }

    #[inline(always)]
    pub fn rank(&self, left: u32, right: u32) -> u32 {
        let key = key(left, right);
        let (bucket, hash) = self.hash(key);
        let entry = self.slots[self.slot(hash, self.displacements[bucket])];
        std::hint::select_unpredictable(entry >> RANK_BITS == key, entry as u32 & NO_MERGE, NO_MERGE)
    }

    #[inline(always)]
    pub fn product(&self, rank: u32) -> u32 {
        self.products[rank as usize]
    }
}
