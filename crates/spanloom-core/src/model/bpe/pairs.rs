//! The rank of each pair of tokens, in a hash table in which a look-up nearly always waits for memory just once.
//!
//! A *bucket* of eight entries fills one line of the processor's cache, and is searched whole, without a branch. Buckets
//! are half full on average. What finds no room in its own goes to the next. An entry is a key together with its rank:
//!
//! ```text
//! left id (21 bits) | right id (21) | rank (22)
//! ```

use std::hash::BuildHasher;

use super::ranks::Ranks;
use crate::arch::{Cpu, Instructions, prefetch};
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
const BUCKET_SLOTS: usize = 8;
/// The average number of keys in a bucket. Tests fill them further, so that many overflow.
const KEYS_PER_BUCKET: usize = if cfg!(test) { BUCKET_SLOTS - 1 } else { BUCKET_SLOTS / 2 };
/// While the table is built, buckets are prefetched this many merges ahead.
const PREFETCH_DISTANCE: usize = 16;
/// 2^64 divided by the golden ratio. A product with it has well mixed high bits.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// The slots that are in use come first.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Bucket {
    slots: [u64; BUCKET_SLOTS],
}

pub(super) struct Pairs {
    /// At least one is not full, so every search ends.
    buckets: Vec<Bucket>,
    /// A random odd number. No file can be made so that its keys crowd into a few buckets.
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
        let mut table = Self {
            buckets: memory::filled(Bucket { slots: [EMPTY_SLOT; _] }, merges.len() / KEYS_PER_BUCKET + 1),
            multiplier: foldhash::quality::RandomState::default().hash_one(0) | 1,
            ranks: Ranks::new(merges, NO_MERGE),
        };
        // The first merges are the most common, and so they get their own buckets.
        for (index, &[left, right, product]) in merges.iter().enumerate() {
            if let Some(&[left, right, _]) = merges.get(index + PREFETCH_DISTANCE) {
                table.prefetch(table.find(key(left, right)));
            }
            table.insert(key(left, right), table.ranks.of_merge(index as u32, product));
        }
        Ok(table)
    }

    /// Gives a key its rank, in place of any that it had.
    fn insert(&mut self, key: u64, rank: u32) {
        let mut bucket = self.find(key);
        loop {
            let mut slots = self.buckets[bucket].slots.iter_mut();
            if let Some(slot) = slots.find(|slot| **slot == EMPTY_SLOT || key_of_entry(**slot) == key) {
                *slot = key | u64::from(rank);
                return;
            }
            bucket = (bucket + 1) % self.buckets.len();
        }
    }

    /// All the merges, in no particular order.
    pub fn merges(&self) -> impl Iterator<Item = Merge> {
        self.buckets.iter().flat_map(|bucket| bucket.slots).filter(|&entry| entry != EMPTY_SLOT).map(|entry| Merge {
            left: (entry >> (ID_BITS + RANK_BITS)) as u32,
            right: (entry >> RANK_BITS) as u32 & NO_TOKEN,
            rank: entry as u32 & NO_MERGE,
        })
    }

    /// The rank of a pair, or [`NO_MERGE`].
    #[inline(always)]
    pub fn rank(&self, left: u32, right: u32) -> u32 {
        let key = key(left, right);
        self.rank_at(Cpu::PORTABLE, self.find(key), key)
    }

    /// The key's own bucket. It is the first half of [`Pairs::rank`], for callers that prefetch.
    #[inline(always)]
    pub fn find(&self, key: u64) -> usize {
        // One product would leave ids that count up in a pattern, so its bytes are swapped and mixed again.
        let hash = key.wrapping_mul(self.multiplier).swap_bytes().wrapping_mul(GOLDEN_RATIO);
        scale(hash, self.buckets.len())
    }

    #[inline(always)]
    pub fn prefetch(&self, bucket: usize) {
        prefetch(self.buckets.as_ptr().wrapping_add(bucket));
    }

    /// The second half of [`Pairs::rank`].
    #[inline(always)]
    pub fn rank_at(&self, cpu: Cpu, mut bucket: usize, key: u64) -> u32 {
        loop {
            let slots = &self.buckets[bucket].slots;
            let rank = cpu.value_of_key::<RANK_BITS>(slots, key);
            // Few buckets are full, so that is tested first. Whether a pair merges could not be predicted.
            if slots[BUCKET_SLOTS - 1] == EMPTY_SLOT {
                return rank;
            }
            std::hint::cold_path();
            if rank != NO_MERGE {
                return rank;
            }
            bucket = if bucket + 1 < self.buckets.len() { bucket + 1 } else { 0 };
        }
    }

    /// The token that the merge of this rank makes.
    #[inline(always)]
    pub fn product(&self, rank: u32) -> u32 {
        debug_assert!(rank < NO_MERGE);
        self.ranks.product(rank)
    }
}
