//! Remembers the tokens of chunks of source text, and answers for a block of chunks at a time.
//!
//! ```text
//! slot (32 bytes)   key: 15 bytes of text, filled up with 0xFF, and a tag for the kind of request
//!                   cell: up to four tokens with their spans and word ids
//! ```
//!
//! The *front* is a table of the latest slots, small enough to stay in the processor's own cache. It answers most chunks
//! with no branch. The rest go to the *store* in stages, so that their waits for memory overlap. What is new even there is
//! handed to the caller all at once, so that the model can overlap its waits too.
//!
//! A result of several cells is *spilled* to an arena. A longer chunk has a hash for its key, and its text is kept and
//! compared. When the store or the arena is full, both start afresh, and the front carries the common words across.

mod cell;
mod store;
mod unpack;

use std::hash::BuildHasher;
use std::ops::Range;

pub(crate) use cell::{Base, Cell, Packer};
use foldhash::quality::RandomState;
use store::Store;

use crate::Columns;
use crate::arch::{Cpu, Quad};
use crate::runtime::memory;

/// The longest chunk that is remembered.
pub(crate) const MAX_CHUNK: usize = if cfg!(test) { 60 } else { 255 };
/// The longest chunk whose text fits in a key.
pub(crate) const SHORT_CHUNK: usize = 15;
/// The most chunks in a block.
pub(crate) const BLOCK: usize = if cfg!(test) { 32 } else { 1024 };
/// 256 KiB.
const FRONT: usize = if cfg!(test) { 1 << 5 } else { 1 << 13 };
/// The most bytes of spilled cells and long texts before a block.
const MAX_ARENA: usize = if cfg!(test) { 1 << 13 } else { 12 << 20 };
/// In the end of a chunk: its first word goes on from the chunk before.
pub(crate) const CONTINUES: u32 = 1 << 31;

/// Keeps apart the results of different requests and plans. It is from 1 to 15.
#[derive(Clone, Copy)]
pub(crate) struct Kind(pub u8);

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Slot {
    key: Quad,
    cell: Cell,
}

/// For each length, the bits of a key that are text and the bits that are set. The length 16 stands for all longer ones,
/// and gives a key that no slot has.
type Masks = [[Quad; 2]; 17];

/// For each kind, without and with [`CONTINUES`].
static MASKS: [[Masks; 2]; 16] = {
    const fn quad(bits: u128) -> Quad {
        [bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32]
    }
    let (mut all, mut at) = ([[[[[0; 4], [!0; 4]]; 17]; 2]; 16], 0);
    while at < 16 * 2 * 16 {
        let (kind, continues, len) = (at / 32, at / 16 % 2, at % 16);
        // No text has the byte 0xFF, so the filling tells the length.
        let (text, tag) = ((1u128 << (8 * len)) - 1, (kind << 1 | continues) as u128);
        all[kind][continues][len] = [quad(text), quad(!text << 8 >> 8 | tag << 120)];
        at += 1;
    }
    all
};

/// Consecutive chunks of a text.
#[derive(Clone, Copy)]
pub(crate) struct Chunks<'a> {
    pub text: &'a str,
    pub start: usize,
    /// At most [`BLOCK`]. Each may have [`CONTINUES`] set.
    pub ends: &'a [u32],
    /// Whether any has.
    pub has_continuing: bool,
}

impl Chunks<'_> {
    #[inline(always)]
    pub fn range(&self, index: usize) -> Range<usize> {
        let end = |index: usize| (self.ends[index] & !CONTINUES) as usize;
        index.checked_sub(1).map_or(self.start, end)..end(index)
    }

    #[inline(always)]
    pub fn continues(&self, index: usize) -> bool {
        self.ends[index] & CONTINUES != 0
    }
}

/// A chunk that the front does not have.
#[derive(Clone, Copy, Default)]
struct Missed {
    key: Quad,
    hash: u32,
    /// In the block.
    index: u32,
    /// In the store.
    entry: u32,
    is_long: bool,
}

/// A chunk that is met for the first time.
#[derive(Clone, Copy)]
pub(crate) struct New {
    /// In the block.
    pub index: u32,
    entry: u32,
}

pub(crate) struct Cache {
    front: Box<[Slot; FRONT]>,
    store: Store,
    arena: Vec<Cell>,
    long_texts: Vec<u8>,
    seed: Quad,
    hasher: RandomState,
    /// For each chunk of the latest block.
    cells: Box<[Cell; BLOCK]>,
    hashes: Box<[u32; BLOCK]>,
    is_missed: Box<[bool; BLOCK]>,
    missed: Vec<Missed>,
}

fn boxed<T: Clone + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().ok().expect("N items")
}

impl Default for Cache {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self {
            front: boxed(),
            store: Store::default(),
            arena: Vec::new(),
            long_texts: Vec::new(),
            seed: [0, 1, 2, 3].map(|lane| hasher.hash_one(lane) as u32),
            hasher,
            cells: boxed(),
            hashes: boxed(),
            is_missed: boxed(),
            missed: Vec::new(),
        }
    }
}

#[inline(always)]
fn short_key(cpu: Cpu, text: &[u8], start: usize, len: usize, masks: &Masks) -> Quad {
    #[cold]
    fn padded(rest: &[u8]) -> [u8; 16] {
        let mut bytes = [0; 16];
        bytes[..rest.len()].copy_from_slice(rest);
        bytes
    }
    let [keep, set] = masks[len.min(16)];
    match text.get(start..start + 16).and_then(<[u8]>::first_chunk) {
        Some(bytes) => cpu.masked(bytes, keep, set),
        None => cpu.masked(&padded(&text[start..]), keep, set),
    }
}

impl Cache {
    /// Looks up a block, and lists the chunks that are `new`. Give those their tokens with [`Cache::learn`] or leave them
    /// unknown, and then call [`Cache::settle`]. `cpu` must be the same every time.
    pub fn look_up(&mut self, cpu: Cpu, chunks: Chunks, kind: Kind, new: &mut Vec<New>) {
        if !self.store.has_room(chunks.ends.len()) || size_of_val(&self.arena[..]) + self.long_texts.len() > MAX_ARENA {
            self.start_afresh();
        } else if self.store.is_crowded() {
            self.store.grow(cpu, self.seed);
        }
        let masks = &MASKS[usize::from(kind.0)];
        new.clear();
        cpu.run(
            #[inline(always)]
            |cpu| match chunks.has_continuing {
                true => self.ask_front::<true>(cpu, chunks, masks),
                false => self.ask_front::<false>(cpu, chunks, masks),
            },
        );
        cpu.run(
            #[inline(always)]
            |cpu| {
                self.list_missed(cpu, chunks, masks);
                self.ask_store(cpu, chunks, new);
            },
        );
    }

    #[inline(always)]
    fn ask_front<const MARKED: bool>(&mut self, cpu: Cpu, chunks: Chunks, masks: &[Masks; 2]) {
        let (text, front, seed, mut start) = (chunks.text.as_bytes(), &*self.front, self.seed, chunks.start as u32);
        // Two short loops keep more loads in flight than one long one. The cells hold the keys in between.
        for ((&end, cell), hash) in chunks.ends.iter().zip(&mut *self.cells).zip(&mut *self.hashes) {
            let (end, masks) = if MARKED { (end & !CONTINUES, &masks[(end >> 31) as usize]) } else { (end, &masks[0]) };
            let key = short_key(cpu, text, start as usize, end.wrapping_sub(start) as usize, masks);
            (*cell, *hash, start) = (Cell(key), cpu.hash(key, seed), end);
        }
        for ((&hash, cell), is_missed) in
            self.hashes.iter().zip(&mut self.cells[..chunks.ends.len()]).zip(&mut *self.is_missed)
        {
            let slot = &front[hash as usize % FRONT];
            (*is_missed, *cell) = (!cpu.same(cell.0, slot.key), slot.cell);
        }
    }

    #[inline(always)]
    fn list_missed(&mut self, cpu: Cpu, chunks: Chunks, masks: &[Masks; 2]) {
        let (text, len) = (chunks.text.as_bytes(), chunks.ends.len());
        self.missed.clear();
        for (first, flags) in (0..len).step_by(32).zip(self.is_missed.as_chunks().0) {
            let mut bits = cpu.bits(flags) & u32::MAX >> (first + 32).saturating_sub(len);
            while bits != 0 {
                let index = first + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let (chunk, masks) = (chunks.range(index), &masks[usize::from(chunks.continues(index))]);
                let key = match chunk.len() {
                    ..=SHORT_CHUNK => short_key(cpu, text, chunk.start, chunk.len(), masks),
                    len if len <= MAX_CHUNK => {
                        let hash = self.hasher.hash_one(&text[chunk.clone()]);
                        // The filling with a text byte after it marks this as no short key.
                        [hash as u32, (hash >> 32) as u32, (chunk.len() as u32) << 16 | 0xFF, masks[0][1][3]]
                    }
                    _ => {
                        self.cells[index] = Cell::UNKNOWN;
                        continue;
                    }
                };
                let hash = cpu.hash(key, self.seed);
                self.store.prefetch(hash);
                self.missed.push(Missed {
                    key,
                    hash,
                    index: index as u32,
                    entry: 0,
                    is_long: chunk.len() > SHORT_CHUNK,
                });
            }
        }
    }

    #[inline(always)]
    fn ask_store(&mut self, cpu: Cpu, chunks: Chunks, new: &mut Vec<New>) {
        let Self { store, long_texts, missed, .. } = self;
        for missed in missed.iter_mut() {
            missed.entry = store.candidate(cpu, missed.hash);
            memory::prefetch(store.entries.as_ptr().wrapping_add(missed.entry as usize));
        }
        for missed in missed {
            let text = || &chunks.text.as_bytes()[chunks.range(missed.index as usize)];
            let is_at = |store: &Store, entry: u32| {
                let Slot { key, mut cell } = store.entries[entry as usize];
                cpu.same(key, missed.key)
                    && (!missed.is_long || long_texts[*cell.text_start() as usize..].starts_with(text()))
            };
            if is_at(store, missed.entry) {
                continue;
            }
            // It may have come earlier in this block.
            let mut entry = store.candidate(cpu, missed.hash);
            if entry == missed.entry || !is_at(store, entry) {
                let mut cell = Cell::UNKNOWN;
                if missed.is_long {
                    *cell.text_start() = long_texts.len() as u32;
                    long_texts.extend_from_slice(text());
                }
                entry = store.insert(cpu, missed.hash, Slot { key: missed.key, cell });
                new.push(New { index: missed.index, entry });
            }
            missed.entry = entry;
        }
    }

    /// Remembers the tokens of a new chunk. `fill` pushes them, and returns where the chunk ends.
    #[inline(always)]
    pub fn learn(&mut self, new: New, len: usize, fill: impl FnOnce(&mut Packer) -> Base) {
        let first = self.arena.len();
        let mut packer = Packer::new(&mut self.arena);
        let end = fill(&mut packer);
        let (mut cell, own) = (packer.finish(end), &mut self.store.entries[new.entry as usize].cell);
        if self.arena.len() > first || len > SHORT_CHUNK {
            self.arena.push(cell);
            cell = Cell::spilled(first..self.arena.len());
            *cell.text_start() = *own.text_start();
        }
        *own = cell;
    }

    /// Completes the block's cells from the store, and moves those chunks to the front.
    pub fn settle(&mut self) {
        for missed in &self.missed {
            let slot = self.store.entries[missed.entry as usize];
            self.cells[missed.index as usize % BLOCK] = slot.cell;
            if !missed.is_long {
                self.front[missed.hash as usize % FRONT] = slot;
            }
        }
    }

    /// Appends the tokens of some chunks of the block. Returns the index of the first that is unknown, or else the end.
    pub fn copy<const SPANS: bool, const WORDS: bool>(
        &self,
        cpu: Cpu,
        chunks: Range<usize>,
        base: &mut Base,
        out: &mut Columns,
    ) -> usize {
        let cells = &self.cells[chunks.clone()];
        chunks.start
            + cpu.run(
                #[inline(always)]
                |cpu| unpack::unpack::<SPANS, WORDS>(cpu, cells, &self.arena, base, out),
            )
    }

    #[cold]
    fn start_afresh(&mut self) {
        self.store.clear();
        self.arena.clear();
        self.long_texts.clear();
        self.front.iter_mut().filter(|slot| !slot.cell.has_lanes()).for_each(|slot| *slot = Slot::default());
    }
}
