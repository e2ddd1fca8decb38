//! Every chunk that the cache knows, in the order they were met, and a small index to them.
//!
//! The entries lie close together, so they touch little memory and never move when the index grows. A bucket of the index
//! has eight places, each with twelve bits of a hash and an entry's number. A full bucket forgets an entry, so no input
//! can make a look-up slow.

use super::Slot;
use crate::arch::{Cpu, Quad};
use crate::runtime::memory;

const NUMBER_BITS: u32 = 20;
const MIN_BUCKETS: usize = if cfg!(test) { 4 } else { 1 << 9 };
/// Entries for each bucket, beyond which the index grows.
const LOAD: usize = 4;
/// 16 MiB of entries, and 4 MiB of index.
const MAX_ENTRIES: usize = if cfg!(test) { 1 << 10 } else { 1 << 19 };

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Bucket([u32; 8]);

pub(super) struct Store {
    /// The first is blank. Empty places point at it.
    pub entries: Vec<Slot>,
    buckets: Vec<Bucket>,
}

impl Default for Store {
    fn default() -> Self {
        Self { entries: vec![Slot::default()], buckets: vec![Bucket::default(); MIN_BUCKETS] }
    }
}

impl Store {
    #[inline(always)]
    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        memory::prefetch(self.buckets.as_ptr().wrapping_add(self.bucket(hash)));
    }

    /// The place that has this hash, or else should get it.
    #[inline(always)]
    fn place(&mut self, cpu: Cpu, hash: u32) -> &mut u32 {
        let bucket = self.bucket(hash);
        let places = &mut self.buckets[bucket].0;
        &mut places[(cpu.matching_or_zero(*places, hash, NUMBER_BITS) | 1 << 7).trailing_zeros() as usize]
    }

    /// The number of the only entry that can have a key with this hash.
    #[inline(always)]
    pub fn candidate(&mut self, cpu: Cpu, hash: u32) -> u32 {
        *self.place(cpu, hash) & ((1 << NUMBER_BITS) - 1)
    }

    #[inline(always)]
    fn index(&mut self, cpu: Cpu, hash: u32, number: u32) {
        *self.place(cpu, hash) = hash >> NUMBER_BITS << NUMBER_BITS | number;
    }

    #[inline(always)]
    pub fn insert(&mut self, cpu: Cpu, hash: u32, entry: Slot) -> u32 {
        let number = self.entries.len() as u32;
        self.entries.push(entry);
        self.index(cpu, hash, number);
        number
    }

    pub fn has_room(&self, more: usize) -> bool {
        self.entries.len() + more <= MAX_ENTRIES
    }

    pub fn is_crowded(&self) -> bool {
        self.entries.len() > self.buckets.len() * LOAD
    }

    pub fn clear(&mut self) {
        self.entries.truncate(1);
        self.buckets.fill(Bucket::default());
    }

    #[cold]
    pub fn grow(&mut self, cpu: Cpu, seed: Quad) {
        let len = self.buckets.len() * 4;
        self.buckets = memory::filled(Bucket::default(), len);
        // Memory that is only reserved costs nothing, and then the entries are never copied again.
        if len * LOAD * 16 >= MAX_ENTRIES && self.entries.capacity() < MAX_ENTRIES {
            let mut entries = Vec::new();
            memory::reserve(&mut entries, MAX_ENTRIES);
            entries.extend_from_slice(&self.entries);
            self.entries = entries;
        }
        cpu.run(
            #[inline(always)]
            |cpu| {
                for number in 1..self.entries.len() {
                    if let Some(ahead) = self.entries.get(number + 16) {
                        self.prefetch(cpu.hash(ahead.key, seed));
                    }
                    self.index(cpu, cpu.hash(self.entries[number].key, seed), number as u32);
                }
            },
        );
    }
}
