//! From cells to columns. A cell's four lanes are all stored, and only the real ones counted, so there is no branch.
#![allow(unsafe_code)]

use super::cell::{Base, Cell, ID_BITS, LANES};
use crate::arch::Cpu;
use crate::{Columns, Span};

/// For each set of lanes that begin a word, how many words have begun at each lane.
const WORD_STEPS: [[i32; LANES]; 16] = {
    let (mut steps, mut at) = ([[0; LANES]; 16], 0);
    while at < 16 * LANES {
        steps[at / LANES][at % LANES] = ((at / LANES) & ((2 << (at % LANES)) - 1)).count_ones() as i32;
        at += 1;
    }
    steps
};

/// Appends the tokens of cells up to the first that is unknown, and returns how many cells that were.
#[inline(always)]
pub(super) fn unpack<const SPANS: bool, const WORDS: bool>(
    cpu: Cpu,
    cells: &[Cell],
    arena: &[Cell],
    base: &mut Base,
    out: &mut Columns,
) -> usize {
    let mut writer = Writer::<SPANS, WORDS>::new(out, *base, cells.len());
    let mut rest = cells.iter();
    let mut left = 0;
    while let Some(cell) = rest.next() {
        if cell.has_lanes() {
            // SAFETY: there is room for this cell and all the rest.
            unsafe { writer.lanes(cpu, cell) };
            continue;
        }
        let Some(own) = cell.spilled_cells().map(|own| &arena[own]) else {
            left = rest.len() + 1;
            break;
        };
        writer.make_room(own.len() + rest.len());
        for cell in own {
            // SAFETY: room was just made for these and all the rest.
            unsafe { if cell.has_lanes() { writer.lanes(cpu, cell) } else { writer.wide(cell) } }
        }
    }
    writer.commit();
    let end = writer.unpacker.base();
    *base = Base { position: if SPANS { end.position } else { 0 }, word: if WORDS { end.word } else { 0 } };
    cells.len() - left
}

/// Writes behind the ends of the wanted columns.
struct Writer<'a, const SPANS: bool, const WORDS: bool> {
    out: &'a mut Columns,
    starts: (*mut u32, *mut Span, *mut i32),
    /// The tokens written, and how many fit.
    len: usize,
    capacity: usize,
    unpacker: Unpacker,
}

impl<'a, const SPANS: bool, const WORDS: bool> Writer<'a, SPANS, WORDS> {
    #[inline(always)]
    fn new(out: &'a mut Columns, base: Base, cells: usize) -> Self {
        let (len, starts) = (out.ids.len(), Default::default());
        assert!((!SPANS || out.spans.len() == len) && (!WORDS || out.words.len() == len));
        let mut writer = Self { out, starts, len, capacity: 0, unpacker: Unpacker::new(base) };
        writer.make_room(cells);
        writer
    }

    #[inline(always)]
    fn make_room(&mut self, cells: usize) {
        if self.len + cells * LANES > self.capacity {
            self.commit();
            self.out.reserve(cells * LANES, SPANS, WORDS);
            let Columns { ids, spans, words } = self.out;
            let capacity = |is_wanted: bool, own: usize| if is_wanted { own } else { usize::MAX };
            self.capacity =
                ids.capacity().min(capacity(SPANS, spans.capacity())).min(capacity(WORDS, words.capacity()));
            self.starts = (ids.as_mut_ptr(), spans.as_mut_ptr(), words.as_mut_ptr());
        }
    }

    /// # Safety
    /// There must be room for a cell, and `count` may be at most `LANES`.
    #[inline(always)]
    unsafe fn write(&mut self, (ids, spans, words): Lanes, count: usize) {
        // SAFETY: the caller made room.
        unsafe {
            self.starts.0.add(self.len).cast::<[u32; LANES]>().write(ids);
            if SPANS {
                self.starts.1.add(self.len).cast::<[Span; LANES]>().write(spans);
            }
            if WORDS {
                self.starts.2.add(self.len).cast::<[i32; LANES]>().write(words);
            }
        }
        self.len += count;
    }

    /// # Safety
    /// There must be room for a cell, and it must have lanes.
    #[inline(always)]
    unsafe fn lanes(&mut self, cpu: Cpu, cell: &Cell) {
        let lanes = self.unpacker.next(cpu, cell);
        // SAFETY: the caller made room, and such a cell counts at most `LANES`.
        unsafe { self.write(lanes, cell.extra(0) as usize) }
    }

    /// # Safety
    /// There must be room for a cell.
    #[inline(always)]
    unsafe fn wide(&mut self, cell: &Cell) {
        let ((by, token), mut base) = (cell.wide(), self.unpacker.base());
        base.advance(by);
        self.unpacker = Unpacker::new(base);
        let (id, len) = token.unwrap_or_default();
        let span = Span::new(base.position, base.position.wrapping_add(len));
        // SAFETY: the caller made room.
        unsafe { self.write(([id; LANES], [span; LANES], [base.word; LANES]), token.is_some().into()) }
    }

    #[inline(always)]
    fn commit(&mut self) {
        // SAFETY: `len` only ever moved over lanes that had just been written in each wanted column.
        unsafe {
            self.out.ids.set_len(self.len);
            if SPANS {
                self.out.spans.set_len(self.len);
            }
            if WORDS {
                self.out.words.set_len(self.len);
            }
        }
    }
}

type Lanes = ([u32; LANES], [Span; LANES], [i32; LANES]);

/// A [`Base`] in every lane.
struct Unpacker {
    position: [u32; 2 * LANES],
    word: [i32; LANES],
}

impl Unpacker {
    #[inline(always)]
    fn new(base: Base) -> Self {
        Self { position: [base.position; 2 * LANES], word: [base.word; LANES] }
    }

    #[inline(always)]
    fn base(&self) -> Base {
        Base { position: self.position[0], word: self.word[0] }
    }

    #[inline(always)]
    fn next(&mut self, cpu: Cpu, cell: &Cell) -> Lanes {
        let steps = WORD_STEPS[cell.extra(3) as usize];
        #[cfg(target_arch = "x86_64")]
        if cpu.has_avx2() {
            use std::arch::x86_64::*;
            use std::mem::transmute;
            // SAFETY: the processor has AVX2. Each cast is between plain integers and a vector of the same size, and a
            // span is `repr(C)` with two `u32`.
            #[expect(clippy::missing_transmute_annotations, reason = "the fields and the result say the types")]
            return unsafe {
                let lanes = crate::arch::narrow(cell.0);
                let twice = _mm256_broadcastsi128_si256(lanes);
                let doubled =
                    _mm256_permutevar_ps(_mm256_castsi256_ps(twice), _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3));
                let edges =
                    _mm256_srlv_epi32(_mm256_castps_si256(doubled), _mm256_setr_epi32(20, 24, 20, 24, 20, 24, 20, 24));
                let (position, word, extras) =
                    (transmute(self.position), transmute(self.word), _mm256_srli_epi32::<28>(twice));
                self.position = transmute(_mm256_add_epi32(position, _mm256_shuffle_epi32::<0x55>(extras)));
                self.word = transmute(_mm_add_epi32(word, _mm_shuffle_epi32::<0xAA>(_mm256_castsi256_si128(extras))));
                (
                    transmute(_mm_and_si128(lanes, _mm_set1_epi32((1 << ID_BITS) - 1))),
                    transmute(_mm256_add_epi32(position, _mm256_and_si256(edges, _mm256_set1_epi32(15)))),
                    transmute(_mm_add_epi32(word, transmute(steps))),
                )
            };
        }
        let (_, position, word) = (cpu, self.position[0], self.word[0]);
        (self.position[0], self.word[0]) =
            (position.wrapping_add(cell.extra(1)), word.wrapping_add(cell.extra(2) as i32));
        let span =
            |lane: u32| Span::new(position.wrapping_add(lane >> 20 & 15), position.wrapping_add(lane >> 24 & 15));
        (cell.0.map(|lane| lane & ((1 << ID_BITS) - 1)), cell.0.map(span), steps.map(|step| word.wrapping_add(step)))
    }
}
