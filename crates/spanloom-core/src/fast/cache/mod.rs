//! Remembers the tokens of snippets of source text, and answers for a block of snippets at a time.
//!
//! ```text
//! slot (32 bytes)   key: 15 bytes of text, filled up with 0xFF, and a tag for the kind of request
//!                   cell: up to four tokens with their spans and word ids
//! ```
//!
//! The *front* is a table of the latest slots, of which the common ones stay in the processor's own cache. It answers most
//! snippets with no branch. The rest go to the *store* in stages, so that their waits for memory overlap. What is new even
//! there is handed to the caller all at once, so that the model can overlap its waits too.
//!
//! A block goes through four calls, in this order:
//!
//! 1. [`Cache::look_up`] finds what is known, and lists the new snippets.
//! 2. [`Cache::learn`] gives a new snippet its tokens. One that is given none stays *unknown*.
//! 3. [`Cache::settle`] completes the block's cells.
//! 4. [`Cache::copy`] appends their tokens to the columns, up to an unknown snippet, which the caller must encode itself.
//!
//! A result of several cells is *spilled* to an arena. A *long* snippet has a hash for its key, and its text is kept and
//! compared. When the store or the arena is full, both start afresh, and the front carries the common words across.
//!
//! Under `cfg(test)` all the limits are tiny, so that short texts reach them.

mod cell;
mod key;
mod store;
mod unpack;

use std::hash::BuildHasher;
use std::ops::Range;

use cell::Cell;
pub(crate) use cell::{Base, Packer};
use foldhash::quality::RandomState;
use key::KindMasks;
pub(crate) use key::{Kind, SHORT_SNIPPET};
use store::{Slot, Store};

use crate::Columns;
use crate::arch::{Cpu, Instructions, Quad, prefetch};

/// The most bytes in a snippet that is remembered.
pub(crate) const MAX_SNIPPET: usize = if cfg!(test) { 60 } else { 255 };
/// The most snippets in a block.
pub(crate) const BLOCK: usize = if cfg!(test) { 32 } else { 1024 };
/// The slots in the front, which make 1 MiB.
const FRONT_SLOTS: usize = if cfg!(test) { 1 << 5 } else { 1 << 15 };
/// If spilled cells and long texts take more bytes than this before a block, the cache starts afresh.
const MAX_ARENA_BYTES: usize = if cfg!(test) { 1 << 13 } else { 12 << 20 };
/// A flag in the end of a snippet, which says that its first word goes on from the snippet before.
pub(crate) const CONTINUES: u32 = 1 << 31;

/// A block of consecutive snippets of a text. Positions are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Snippets<'a> {
    pub text: &'a str,
    /// Where the first snippet starts.
    pub start: usize,
    /// Where each snippet ends. There are at most [`BLOCK`], and each may have [`CONTINUES`] set.
    pub ends: &'a [u32],
    /// Whether any of the ends may have [`CONTINUES`] set.
    pub has_continuing: bool,
}

impl Snippets<'_> {
    /// Where a snippet lies in the text.
    #[inline(always)]
    pub fn range(&self, index: usize) -> Range<usize> {
        let start = if index == 0 { self.start } else { self.end(index - 1) };
        start..self.end(index)
    }

    /// Whether a snippet's first word goes on from the snippet before.
    #[inline(always)]
    pub fn continues(&self, index: usize) -> bool {
        self.ends[index] & CONTINUES != 0
    }

    #[inline(always)]
    fn end(&self, index: usize) -> usize {
        (self.ends[index] & !CONTINUES) as usize
    }

    #[inline(always)]
    fn bytes(&self, index: usize) -> &[u8] {
        &self.text.as_bytes()[self.range(index)]
    }
}

/// A snippet that the front does not have.
#[derive(Clone, Copy)]
struct Miss {
    hash: u32,
    /// Its index in the block.
    index: u32,
    /// The number of its entry in the store, once [`Cache::ask_store`] has found or made one.
    entry: u32,
    is_long: bool,
}

impl Miss {
    /// Whether this slot is the snippet's own. The key of a long snippet is only a hash, so its text is compared too.
    #[inline(always)]
    fn is_in(&self, slot: &Slot, cpu: Cpu, key: Quad, snippets: &Snippets, long_texts: &[u8]) -> bool {
        cpu.same(slot.key, key)
            && (!self.is_long || long_texts[slot.cell.text_start()..].starts_with(snippets.bytes(self.index as usize)))
    }
}

/// A snippet that is met for the first time.
#[derive(Clone, Copy)]
pub(crate) struct New {
    /// Its index in the block.
    pub index: u32,
    /// The number of the entry that awaits its tokens.
    entry: u32,
}

/// One thread's cache for one engine.
pub(crate) struct Cache {
    /// A short snippet can be only in the slot that its hash names. Long ones are never here.
    front: Box<[Slot; FRONT_SLOTS]>,
    store: Store,
    /// The cells of spilled results.
    arena: Vec<Cell>,
    /// The texts of long snippets, one after another.
    long_texts: Vec<u8>,
    /// The random seed for hashing keys.
    seed: Quad,
    /// Hashes the texts of long snippets.
    hasher: RandomState,

    /// The result for each snippet of the latest block.
    cells: Box<[Cell; BLOCK]>,
    /// The key of each snippet.
    keys: Box<[Quad; BLOCK]>,
    /// The hash of each snippet's short key.
    hashes: Box<[u32; BLOCK]>,
    /// Whether the front lacks each snippet.
    is_missed: Box<[bool; BLOCK]>,
    /// The snippets that the front lacks, except those that are too long to remember.
    misses: Vec<Miss>,
}

/// An array of default values, built on the heap because it may be too large for the stack.
fn boxed_array<T: Clone + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().ok().expect("N items")
}

impl Default for Cache {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self {
            front: boxed_array(),
            store: Store::default(),
            arena: Vec::new(),
            long_texts: Vec::new(),
            seed: [0, 1, 2, 3].map(|lane| hasher.hash_one(lane) as u32),
            hasher,
            cells: boxed_array(),
            keys: boxed_array(),
            hashes: boxed_array(),
            is_missed: boxed_array(),
            misses: Vec::new(),
        }
    }
}

impl Cache {
    /// Looks up a block, and lists the snippets that are `new`. Give those their tokens with [`Cache::learn`] or leave
    /// them unknown, and then call [`Cache::settle`]. `cpu` must be the same every time, since it decides the hashes.
    pub fn look_up(&mut self, cpu: Cpu, snippets: Snippets, kind: Kind, new: &mut Vec<New>) {
        debug_assert!(snippets.ends.len() <= BLOCK);
        debug_assert!(snippets.has_continuing || snippets.ends.iter().all(|end| end & CONTINUES == 0));
        self.make_room(cpu, snippets.ends.len());
        let masks = kind.masks();
        new.clear();
        cpu.run(
            #[inline(always)]
            |cpu| {
                if snippets.has_continuing {
                    self.ask_front::<true>(cpu, snippets, masks);
                } else {
                    self.ask_front::<false>(cpu, snippets, masks);
                }
            },
        );
        cpu.run(
            #[inline(always)]
            |cpu| {
                self.list_misses(cpu, snippets, masks);
                self.ask_store(cpu, snippets, new);
            },
        );
    }

    /// Prepares for a block in which all the snippets may be new.
    #[inline]
    fn make_room(&mut self, cpu: Cpu, snippets: usize) {
        let arena_bytes = size_of_val(self.arena.as_slice()) + self.long_texts.len();
        if !self.store.has_room(snippets) || arena_bytes > MAX_ARENA_BYTES {
            self.start_afresh();
        } else if self.store.is_crowded() {
            self.store.grow(cpu, self.seed);
        }
    }

    /// Gives each snippet the cell of its slot in the front, and notes whether that slot is another snippet's.
    #[inline(always)]
    fn ask_front<const HAS_CONTINUING: bool>(&mut self, cpu: Cpu, snippets: Snippets, masks: &KindMasks) {
        let text = snippets.text.as_bytes();
        let front = &*self.front;
        let seed = self.seed;

        // The first loop starts loading the slots, so that the second need not wait for them.
        let mut start = snippets.start as u32;
        for ((&flagged_end, key), hash) in snippets.ends.iter().zip(&mut *self.keys).zip(&mut *self.hashes) {
            let continues = HAS_CONTINUING && flagged_end & CONTINUES != 0;
            let end = if HAS_CONTINUING { flagged_end & !CONTINUES } else { flagged_end };
            *key = masks.get(continues).short_key(cpu, text, start as usize, end.wrapping_sub(start) as usize);
            *hash = cpu.hash(*key, seed);
            prefetch(&front[*hash as usize % FRONT_SLOTS]);
            start = end;
        }

        let keys = self.keys[..snippets.ends.len()].iter().zip(&*self.hashes);
        for (((&key, &hash), cell), is_missed) in keys.zip(&mut *self.cells).zip(&mut *self.is_missed) {
            let slot = &front[hash as usize % FRONT_SLOTS];
            let is_hit = cpu.same(key, slot.key);
            *cell = slot.cell;
            *is_missed = !is_hit;
        }
    }

    /// Lists the snippets that the front lacks, and starts loading their buckets in the store.
    #[inline(always)]
    fn list_misses(&mut self, cpu: Cpu, snippets: Snippets, masks: &KindMasks) {
        const GROUP: usize = u32::BITS as usize;

        let len = snippets.ends.len();
        let (groups, _) = self.is_missed.as_chunks::<GROUP>();
        self.misses.clear();
        for (first, flags) in (0..len).step_by(GROUP).zip(groups) {
            // Flags beyond the end of the block are left over from earlier blocks.
            let stale_flags = (first + GROUP).saturating_sub(len);
            let mut missed = cpu.bits(flags) & (u32::MAX >> stale_flags);
            while missed != 0 {
                // The remainder changes nothing, and spares the bounds checks.
                let index = (first + missed.trailing_zeros() as usize) % BLOCK;
                missed &= missed - 1;

                let mut hash = self.hashes[index];
                let is_long = key::is_too_long(&self.keys[index]);
                if is_long {
                    let text = snippets.bytes(index);
                    if text.len() > MAX_SNIPPET {
                        self.cells[index] = Cell::UNKNOWN;
                        continue;
                    }
                    let key = masks.get(snippets.continues(index)).long_key(self.hasher.hash_one(text), text.len());
                    self.keys[index] = key;
                    hash = cpu.hash(key, self.seed);
                }
                self.store.prefetch_bucket(hash);
                self.misses.push(Miss { hash, index: index as u32, entry: 0, is_long });
            }
        }
    }

    /// Finds each miss's entry in the store. One that has none gets an unknown entry, and is listed as `new`.
    #[inline(always)]
    fn ask_store(&mut self, cpu: Cpu, snippets: Snippets, new: &mut Vec<New>) {
        let Self { store, long_texts, misses, keys, .. } = self;
        for miss in misses.iter_mut() {
            miss.entry = store.candidate(cpu, miss.hash);
            store.prefetch_entry(miss.entry);
        }
        for miss in misses {
            let key = keys[miss.index as usize % BLOCK];
            if miss.is_in(store.entry(miss.entry), cpu, key, &snippets, long_texts) {
                continue;
            }
            // The same snippet may have come earlier in this block, and been given an entry since the loop above.
            let candidate = store.candidate(cpu, miss.hash);
            if candidate != miss.entry && miss.is_in(store.entry(candidate), cpu, key, &snippets, long_texts) {
                miss.entry = candidate;
                continue;
            }
            let mut cell = Cell::UNKNOWN;
            if miss.is_long {
                cell.set_text_start(long_texts.len());
                long_texts.extend_from_slice(snippets.bytes(miss.index as usize));
            }
            miss.entry = store.insert(cpu, miss.hash, Slot { key, cell });
            new.push(New { index: miss.index, entry: miss.entry });
        }
    }

    /// Remembers the tokens of a new snippet of `len` bytes. `fill` pushes them, and returns where the snippet ends.
    #[inline(always)]
    pub fn learn(&mut self, new: New, len: usize, fill: impl FnOnce(&mut Packer) -> Base) {
        let first_spilled = self.arena.len();
        let mut packer = Packer::new(&mut self.arena);
        let end = fill(&mut packer);
        let mut cell = packer.finish(end);

        let stored = &mut self.store.entry_mut(new.entry).cell;
        // A long snippet is spilled even if one cell holds it, since its entry must also say where its text is.
        if self.arena.len() > first_spilled || len > SHORT_SNIPPET {
            self.arena.push(cell);
            cell = Cell::spilled(first_spilled..self.arena.len());
            cell.set_text_start(stored.text_start());
        }
        *stored = cell;
    }

    /// Completes the block's cells from the store, and moves the short snippets among them to the front.
    pub fn settle(&mut self) {
        for miss in &self.misses {
            let slot = *self.store.entry(miss.entry);
            // The remainder changes nothing, and spares a bounds check.
            debug_assert!((miss.index as usize) < BLOCK);
            self.cells[miss.index as usize % BLOCK] = slot.cell;
            if !miss.is_long {
                self.front[miss.hash as usize % FRONT_SLOTS] = slot;
            }
        }
    }

    /// Appends the tokens of some snippets of the block, and moves `base` past them.
    ///
    /// Returns the index of the first snippet that is unknown, where it stopped, or else the end of the range.
    pub fn copy<const SPANS: bool, const WORDS: bool>(
        &self,
        cpu: Cpu,
        snippets: Range<usize>,
        base: &mut Base,
        out: &mut Columns,
    ) -> usize {
        let cells = &self.cells[snippets.clone()];
        let copied = cpu.run(
            #[inline(always)]
            |cpu| unpack::unpack::<SPANS, WORDS>(cpu, cells, &self.arena, base, out),
        );
        snippets.start + copied
    }

    /// Forgets everything except the slots of the front that hold their own tokens, and so need no arena.
    #[cold]
    fn start_afresh(&mut self) {
        self.store.clear();
        self.arena.clear();
        self.long_texts.clear();
        for slot in self.front.iter_mut() {
            if !slot.cell.has_lanes() {
                *slot = Slot::default();
            }
        }
    }
}
