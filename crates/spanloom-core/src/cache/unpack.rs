//! From cells to columns. A cell's four lanes are all stored, and only the real ones counted, so there is no branch.
#![allow(unsafe_code)]

use super::cell::{Base, Cell, Form, ID_BITS, LANES};
use crate::cpu::Cpu;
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
    // The cells being read, and those to come back to after a spilled result.
    let (mut rest, mut later) = (cells, None);
    loop {
        rest = &rest[lanes::<SPANS, WORDS>(cpu, rest, base, out)..];
        let Some(cell) = rest.split_off_first() else {
            let Some(after) = later.take() else { return cells.len() };
            rest = after;
            continue;
        };
        match cell.form() {
            Form::Unknown => return cells.len() - rest.len() - 1,
            Form::Spilled(own) => later = Some(std::mem::replace(&mut rest, &arena[own])),
            Form::Wide(by, token) => {
                base.advance(by);
                if let Some((id, len)) = token {
                    out.ids.push(id);
                    out.spans.extend(SPANS.then(|| Span::new(base.position, base.position.wrapping_add(len))));
                    out.words.extend(WORDS.then_some(base.word));
                }
            }
        }
    }
}

/// The hot loop. It stops at the first cell that is not lanes, and returns how many it read.
#[inline(always)]
fn lanes<const SPANS: bool, const WORDS: bool>(cpu: Cpu, cells: &[Cell], base: &mut Base, out: &mut Columns) -> usize {
    let (mut len, mut read, mut unpacker) = (out.ids.len(), 0, Unpacker::new(*base));
    assert!((!SPANS || out.spans.len() == len) && (!WORDS || out.words.len() == len));
    out.reserve(cells.len() * LANES, SPANS, WORDS);
    let starts = (out.ids.as_mut_ptr(), out.spans.as_mut_ptr(), out.words.as_mut_ptr());
    while let Some(cell) = cells.get(read).filter(|cell| cell.has_lanes()) {
        let (ids, spans, words) = unpacker.next(cpu, cell);
        // SAFETY: each wanted column has room for `LANES` tokens for each cell, and no cell has counted more.
        unsafe {
            starts.0.add(len).cast::<[u32; LANES]>().write(ids);
            if SPANS {
                starts.1.add(len).cast::<[Span; LANES]>().write(spans);
            }
            if WORDS {
                starts.2.add(len).cast::<[i32; LANES]>().write(words);
            }
        }
        (len, read) = (len + cell.extra(0) as usize, read + 1);
    }
    // SAFETY: `len` only ever moved over lanes that had just been written in each wanted column.
    unsafe {
        out.ids.set_len(len);
        if SPANS {
            out.spans.set_len(len);
        }
        if WORDS {
            out.words.set_len(len);
        }
    }
    if SPANS {
        base.position = unpacker.position[0];
    }
    if WORDS {
        base.word = unpacker.word[0];
    }
    read
}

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
    fn next(&mut self, cpu: Cpu, cell: &Cell) -> ([u32; LANES], [Span; LANES], [i32; LANES]) {
        let steps = WORD_STEPS[cell.extra(3) as usize];
        #[cfg(target_arch = "x86_64")]
        if cpu.has_avx2() {
            use std::arch::x86_64::*;
            use std::mem::transmute;
            // SAFETY: the processor has AVX2. Each cast is between plain integers and a vector of the same size, and a
            // span is `repr(C)` with two `u32`.
            #[expect(clippy::missing_transmute_annotations, reason = "the fields and the result say the types")]
            return unsafe {
                let lanes = crate::cpu::narrow(cell.0);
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
