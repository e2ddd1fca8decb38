//! The rank of each pair of tokens, in a perfect hash table: a look-up is two loads and no branch.
//!
//! Keys fall into small buckets, and each bucket has a *displacement* that sends its keys to free slots. A slot holds one
//! entry, which is a key together with its rank:
//!
//! ```text
//! left id (21 bits) | right id (21) | rank (22)
//! ```

use std::cmp::Reverse;
use std::hash::BuildHasher;

use super::ranks::Ranks;
use crate::arch::prefetch;
use crate::runtime::memory;
use crate::{Result, bad_tokenizer};

const ID_BITS: u32 = 21;
const RANK_BITS: u32 = 22;
/// The rank of a pair that does not merge. It is above all others.
pub(super) const NO_MERGE: u32 = (1 << RANK_BITS) - 1;
/// An id that no token has.
pub(super) const NO_TOKEN: u32 = (1 << ID_BITS) - 1;
/// It reads as the entry for two [`NO_TOKEN`]s with the rank [`NO_MERGE`], so a look-up needs no test for it.
const EMPTY_SLOT: u64 = u64::MAX;
/// The average number of keys in a bucket.
const KEYS_PER_BUCKET: usize = 3;
/// 2^64 divided by the golden ratio. A product with it has well mixed high bits.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

pub(super) struct Pairs {
    slots: Vec<u64>,
    /// There is one for each bucket.
    displacements: Vec<u16>,
    /// A random odd number. A key times this is its hash.
    multiplier: u64,
    pub ranks: Ranks,
}

/// An entry of the table.
pub(super) struct Merge {
    pub left: u32,
    pub right: u32,
    pub rank: u32,
}

/// The key of two ids. It is their entry with the rank 0.
#[inline(always)]
pub(super) fn key(left: u32, right: u32) -> u64 {
    debug_assert!(left <= NO_TOKEN && right <= NO_TOKEN);
    ((u64::from(left) << ID_BITS) | u64::from(right)) << RANK_BITS
}

fn key_of_entry(entry: u64) -> u64 {
    entry & !u64::from(NO_MERGE)
}

/// Maps a hash evenly onto `0..len`, keeping its order.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> u64::BITS) as usize
}

impl Pairs {
    /// Builds the table for merges, each of a left id, a right id and their product. `id_bound` is above all ids.
    ///
    /// A pair that is listed twice has its last rank.
    pub fn new(merges: &[[u32; 3]], id_bound: usize) -> Result<Self> {
        if id_bound > NO_TOKEN as usize || merges.len() >= NO_MERGE as usize {
            return Err(bad_tokenizer!("BPE: ids must be below {NO_TOKEN}, and merges fewer than {NO_MERGE}"));
        }
        let ranks = Ranks::new(merges, NO_MERGE);
        let entry = |(index, &[left, right, product]): (u32, &[u32; 3])| {
            key(left, right) | u64::from(ranks.of_merge(index, product))
        };
        let mut entries: Vec<u64> = (0..).zip(merges).map(entry).collect();
        // In falling order the last rank of each key comes first, and so is kept.
        entries.sort_unstable_by_key(|&entry| Reverse(entry));
        entries.dedup_by_key(|entry| key_of_entry(*entry));

        // Spare slots let the last buckets find room, in a tiny table too.
        let slots = entries.len() * 5 / 4 + 16;
        let mut table = Self {
            slots: memory::filled(EMPTY_SLOT, slots),
            displacements: vec![0; entries.len() / KEYS_PER_BUCKET + 1],
            multiplier: 0,
            ranks,
        };
        // An attempt fails only if a bucket cannot be placed, which a fresh random multiplier makes unlikely again.
        loop {
            table.multiplier = foldhash::quality::RandomState::default().hash_one(table.multiplier) | 1;
            if table.try_fill(&mut entries) {
                return Ok(table);
            }
        }
    }

    /// Places the entries with the present multiplier. Returns whether all of them found a slot.
    fn try_fill(&mut self, entries: &mut [u64]) -> bool {
        self.slots.fill(EMPTY_SLOT);
        // Sorting by hash brings the entries of each bucket together.
        entries.sort_unstable_by_key(|&entry| self.hash(key_of_entry(entry)));
        let mut buckets: Vec<_> = entries.chunk_by(|&a, &b| self.bucket_of(a) == self.bucket_of(b)).collect();
        // Large buckets are the hardest to place, so they go first, while most slots are free.
        buckets.sort_by_key(|bucket| Reverse(bucket.len()));

        let mut slots = Vec::new();
        for bucket in buckets {
            let Some(displacement) = self.find_displacement(bucket, &mut slots) else { return false };
            let index = self.bucket_of(bucket[0]);
            self.displacements[index] = displacement;
            for (&slot, &entry) in slots.iter().zip(bucket) {
                self.slots[slot] = entry;
            }
        }
        true
    }

    /// The first displacement that gives each entry of a bucket a free slot of its own. It leaves those in `slots`.
    fn find_displacement(&self, bucket: &[u64], slots: &mut Vec<usize>) -> Option<u16> {
        'displacements: for displacement in 0..=u16::MAX {
            slots.clear();
            for &entry in bucket {
                let slot = self.slot(self.hash(key_of_entry(entry)), displacement);
                if self.slots[slot] != EMPTY_SLOT || slots.contains(&slot) {
                    continue 'displacements;
                }
                slots.push(slot);
            }
            return Some(displacement);
        }
        None
    }

    fn bucket_of(&self, entry: u64) -> usize {
        scale(self.hash(key_of_entry(entry)), self.displacements.len())
    }

    #[inline(always)]
    fn hash(&self, key: u64) -> u64 {
        key.wrapping_mul(self.multiplier)
    }

    /// The hashes of a bucket share their high bits, so the bytes are swapped and mixed again to spread them.
    #[inline(always)]
    fn slot(&self, hash: u64, displacement: u16) -> usize {
        let displaced = hash.swap_bytes() ^ u64::from(displacement);
        scale(displaced.wrapping_mul(GOLDEN_RATIO), self.slots.len())
    }

    /// All the merges, in no particular order.
    pub fn merges(&self) -> impl Iterator<Item = Merge> {
        self.slots.iter().filter(|&&entry| entry != EMPTY_SLOT).map(|&entry| Merge {
            left: (entry >> (ID_BITS + RANK_BITS)) as u32,
            right: (entry >> RANK_BITS) as u32 & NO_TOKEN,
            rank: entry as u32 & NO_MERGE,
        })
    }

    /// The rank of a pair, or [`NO_MERGE`].
    #[inline(always)]
    pub fn rank(&self, left: u32, right: u32) -> u32 {
        let key = key(left, right);
        self.rank_at(self.find(key), key)
    }

    /// The only slot that can have this key. It is the first half of [`Pairs::rank`], for callers that prefetch.
    #[inline(always)]
    pub fn find(&self, key: u64) -> usize {
        let hash = self.hash(key);
        let bucket = scale(hash, self.displacements.len());
        self.slot(hash, self.displacements[bucket])
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: usize) {
        prefetch(self.slots.as_ptr().wrapping_add(slot));
    }

    /// The second half of [`Pairs::rank`].
    #[inline(always)]
    pub fn rank_at(&self, slot: usize, key: u64) -> u32 {
        // If the slot has this key, the XOR leaves only the rank. Otherwise it leaves something larger than any rank.
        (self.slots[slot] ^ key).min(NO_MERGE.into()) as u32
    }

    /// The token that the merge of this rank makes.
    #[inline(always)]
    pub fn product(&self, rank: u32) -> u32 {
        debug_assert!(rank < NO_MERGE);
        self.ranks.product(rank)
    }
}
