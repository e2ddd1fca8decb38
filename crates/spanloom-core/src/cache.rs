//! Remembers the tokens of chunks of source text, with spans and word ids relative to the chunk.
//!
//! ```text
//! slot (32 bytes)   key: 15 bytes of text, and a tag with their length and the kind of request
//!                   4 lanes: id (20 bits) | start (4) | end (4) | extra (4)
//! extras            token count | length in the unit | words begun | which lanes begin a word
//! ```
//!
//! So a hit costs one cache line. A result that does not fit is *spilled* to an arena, and so is a longer key, for which
//! the slot holds a hash. The table grows to a bound and then starts afresh.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::columns::{LANES, LaneWriter};
use crate::{Columns, Span, pages};

/// The longest chunk that is remembered.
pub(crate) const MAX_CHUNK: usize = 96;
/// The longest chunk whose text fits in a slot.
pub(crate) const SHORT_CHUNK: usize = 15;
const MIN_BITS: u32 = 10;
/// 32 MiB.
const MAX_BITS: u32 = if cfg!(test) { 12 } else { 20 };
/// 32 MiB.
const MAX_ARENA: usize = if cfg!(test) { 1 << 15 } else { 32 << 20 };
const ID_BITS: u32 = 20;
const SPILLED: usize = 15;

/// Keeps apart the results of different requests. It fills the high half of the tag, and is never 0.
#[derive(Clone, Copy)]
pub(crate) struct Kind(pub u8);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Key([u64; 2]);

impl Key {
    /// The key of `text[start..start + len]`. A long chunk gets one that no slot has.
    #[inline(always)]
    pub fn short(text: &[u8], start: usize, len: usize, kind: Kind) -> Self {
        const MASKS: [[u64; 2]; 17] = {
            let (mut masks, mut len) = ([[0; 2]; 17], 0);
            while len < 16 {
                let mask = (1u128 << (8 * len)) - 1;
                masks[len] = [mask as u64, (mask >> 64) as u64];
                len += 1;
            }
            masks
        };
        let len = len.min(16);
        let bytes = u128::from_le_bytes(
            text.get(start..start + 16)
                .map_or_else(|| padded(&text[start..]), |bytes| bytes.try_into().expect("16 bytes")),
        );
        let tag = u64::from(kind.0) << 4 | (len as u64 & 15);
        Self([bytes as u64 & MASKS[len][0], (bytes >> 64) as u64 & MASKS[len][1] | tag << 56])
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes[..rest.len()].copy_from_slice(rest);
    bytes
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Slot {
    key: Key,
    lanes: [u32; LANES],
}

/// Where a row has got to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Base {
    pub position: u32,
    pub word: i32,
}

impl Slot {
    #[inline(always)]
    fn extra(&self, lane: usize) -> usize {
        (self.lanes[lane] >> 28) as usize
    }

    #[inline(always)]
    fn copy<const SPANS: bool, const WORDS: bool>(&self, base: &mut Base, out: &mut LaneWriter<SPANS, WORDS>) {
        /// For each set of lanes that begin a word, the word of each lane.
        const WORD_STEPS: [[i32; LANES]; 16] = {
            let (mut steps, mut at) = ([[0; LANES]; 16], 0);
            while at < 16 * LANES {
                steps[at / LANES][at % LANES] = ((at / LANES) & ((2 << (at % LANES)) - 1)).count_ones() as i32;
                at += 1;
            }
            steps
        };
        let starts = self.lanes.map(|lane| base.position + (lane >> 20 & 15));
        let ends = self.lanes.map(|lane| base.position + (lane >> 24 & 15));
        let spans = std::array::from_fn(|lane| Span::new(starts[lane], ends[lane]));
        let words = WORD_STEPS[self.extra(3)].map(|step| base.word.wrapping_add(step));
        out.push(self.extra(0), self.lanes.map(|lane| lane & ((1 << ID_BITS) - 1)), spans, words);
        base.position += self.extra(1) as u32;
        base.word += self.extra(2) as i32;
    }
}

/// A key with its hash.
#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    key: Key,
    hash: u64,
}

pub(crate) struct Cache {
    slots: Vec<Slot>,
    /// A hash shifted by this is an index.
    shift: u32,
    len: usize,
    /// For each spilled result: the text of a long chunk, then 7 bytes for each token.
    arena: Vec<u8>,
    seeds: [u64; 2],
    hasher: RandomState,
}

impl Default for Cache {
    fn default() -> Self {
        let hasher = RandomState::default();
        let seeds = [0, 1].map(|index| foldhash::quality::RandomState::default().hash_one(index));
        Self {
            slots: vec![Slot::default(); 1 << MIN_BITS],
            shift: 64 - MIN_BITS,
            len: 0,
            arena: Vec::new(),
            seeds,
            hasher,
        }
    }
}

impl Cache {
    /// Hashes a key and starts to load its slot.
    #[inline(always)]
    pub fn probe(&self, key: Key) -> Probe {
        let product = u128::from(key.0[0] ^ self.seeds[0]) * u128::from(key.0[1] ^ self.seeds[1]);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        pages::prefetch(self.slots.as_ptr().wrapping_add((hash >> self.shift) as usize));
        Probe { key, hash }
    }

    /// The probe for a chunk of any length up to [`MAX_CHUNK`].
    #[inline]
    pub fn probe_any(&self, text: &[u8], start: usize, len: usize, kind: Kind) -> Probe {
        if len <= SHORT_CHUNK {
            return self.probe(Key::short(text, start, len, kind));
        }
        self.probe(Key([self.hasher.hash_one(&text[start..start + len]), u64::from(kind.0) << 60 | len as u64]))
    }

    /// The index of the slot with this key, or of the empty one where it would go.
    #[inline(always)]
    fn find(&self, probe: Probe) -> Result<usize, usize> {
        let mut index = (probe.hash >> self.shift) as usize;
        loop {
            let key = self.slots[index].key;
            if (key.0[0] ^ probe.key.0[0]) | (key.0[1] ^ probe.key.0[1]) == 0 {
                return Ok(index);
            }
            if key.0[1] == 0 {
                return Err(index);
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    /// The hot loop. Copies results until one is missing or spilled, and returns how many it copied.
    #[inline(always)]
    pub fn copy_hits<const SPANS: bool, const WORDS: bool>(
        &self,
        probes: &[Probe],
        base: &mut Base,
        out: &mut Columns,
    ) -> usize {
        let (mut writer, mut at, mut copied) = (LaneWriter::<SPANS, WORDS>::new(out, probes.len()), *base, 0);
        for &probe in probes {
            match self.find(probe).map(|index| &self.slots[index]) {
                Ok(slot) if slot.extra(0) <= LANES => slot.copy(&mut at, &mut writer),
                _ => break,
            }
            copied += 1;
        }
        *base = at;
        copied
    }

    /// Copies the result for `chunk`, of whatever size, if there is one.
    #[inline(always)]
    pub fn copy<const SPANS: bool, const WORDS: bool>(
        &self,
        probe: Probe,
        chunk: &[u8],
        base: &mut Base,
        out: &mut Columns,
    ) -> bool {
        let Ok(slot) = self.find(probe).map(|index| &self.slots[index]) else { return false };
        if slot.extra(0) != SPILLED {
            slot.copy(base, &mut LaneWriter::<SPANS, WORDS>::new(out, 1));
            return true;
        }
        let (count, [_, offset, len, words]) = (slot.lanes[0] as u16 as usize, slot.lanes);
        let (text, tokens) =
            self.arena[offset as usize..].split_at(if chunk.len() > SHORT_CHUNK { chunk.len() } else { 0 });
        if !chunk.starts_with(text) {
            return false;
        }
        let tokens = &tokens.as_chunks::<7>().0[..count];
        out.reserve(count, SPANS, WORDS);
        out.ids.extend(tokens.iter().map(|token| u32::from_le_bytes([token[0], token[1], token[2], token[3]])));
        if SPANS {
            let place = |relative: u8| base.position + u32::from(relative);
            out.spans.extend(tokens.iter().map(|token| Span::new(place(token[4]), place(token[5]))));
        }
        if WORDS {
            out.words.extend(tokens.iter().map(|token| base.word + i32::from(token[6])));
        }
        *base = Base { position: base.position + len, word: base.word + words as i32 };
        true
    }

    /// Remembers all columns of `tokens`, counted from 0, and where they `end`. Returns `false` if they are too many.
    pub fn insert(&mut self, probe: Probe, chunk: &[u8], tokens: &Columns, end: Base) -> bool {
        if tokens.ids.len() > 255 || end.word > 255 {
            return false;
        }
        if self.len * 8 >= self.slots.len() * 5
            || self.arena.len() >= MAX_ARENA
            || (self.len * 4 >= self.slots.len() && 64 - self.shift < MAX_BITS)
        {
            self.make_room();
        }
        let lanes = pack(tokens, end).filter(|_| chunk.len() <= SHORT_CHUNK).unwrap_or_else(|| {
            let offset = self.arena.len() as u32;
            self.arena.extend_from_slice(if chunk.len() > SHORT_CHUNK { chunk } else { &[] });
            for ((id, span), word) in tokens.ids.iter().zip(&tokens.spans).zip(&tokens.words) {
                let [a, b, c, d] = id.to_le_bytes();
                self.arena.extend_from_slice(&[a, b, c, d, span.start as u8, span.end as u8, *word as u8]);
            }
            [(SPILLED as u32) << 28 | tokens.ids.len() as u32, offset, end.position, end.word as u32]
        });
        let (Ok(index) | Err(index)) = self.find(probe);
        self.slots[index] = Slot { key: probe.key, lanes };
        self.len += 1;
        true
    }

    #[cold]
    fn make_room(&mut self) {
        if 64 - self.shift == MAX_BITS || self.arena.len() >= MAX_ARENA {
            self.slots.fill(Slot::default());
            self.arena.clear();
            self.len = 0;
            return;
        }
        let mut larger = Vec::with_capacity(self.slots.len() * 4);
        pages::prefer_huge(&mut larger);
        larger.resize(self.slots.len() * 4, Slot::default());
        self.shift -= 2;
        for slot in std::mem::replace(&mut self.slots, larger).iter().filter(|slot| slot.key.0[1] != 0) {
            let (Ok(index) | Err(index)) = self.find(self.probe(slot.key));
            self.slots[index] = *slot;
        }
    }
}

fn pack(tokens: &Columns, end: Base) -> Option<[u32; LANES]> {
    if tokens.ids.len() > LANES || end.word > 15 {
        return None;
    }
    let (mut lanes, mut steps, mut word) = ([0; LANES], 0, 0);
    for (lane, ((&id, span), &own_word)) in tokens.ids.iter().zip(&tokens.spans).zip(&tokens.words).enumerate() {
        let step = own_word - std::mem::replace(&mut word, own_word);
        if id >> ID_BITS != 0 || step > 1 {
            return None;
        }
        steps |= (step as u32) << lane;
        lanes[lane] = id | span.start << 20 | span.end << 24;
    }
    let extras = [tokens.ids.len() as u32, end.position, end.word as u32, steps];
    Some(std::array::from_fn(|lane| lanes[lane] | extras[lane] << 28))
}
