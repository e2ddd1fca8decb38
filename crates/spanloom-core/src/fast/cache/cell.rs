//! The tokens of a chunk in 16-byte cells, with spans and word ids relative to where the row has got to.
//!
//! ```text
//! lane (4 of them)   id (20 bits) | start (4) | end (4) | extra (4)
//! the four extras    token count | advance of the position | advance of the word | which lanes begin a word
//! ```
//!
//! Nearly every chunk fits one such cell. Counts above four mark the other forms:
//!
//! - *Spilled*: several cells, which lie in the arena.
//! - *Wide*, only in the arena: an advance of any size, and then a token with its length. A *jump* has no token.
//! - *Unknown*: nothing. The chunk must be encoded where it stands.

use std::ops::Range;

use crate::Span;
use crate::arch::Quad;

pub(crate) const LANES: usize = 4;
pub(super) const ID_BITS: u32 = 20;
const MOST: u32 = 15;
const WIDE: u32 = 12 << 28;
const JUMP: u32 = 13 << 28;
const SPILLED: u32 = 14 << 28;
const UNKNOWN: u32 = 15 << 28;

/// Where a row has got to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Base {
    pub position: u32,
    /// The id of the latest word.
    pub word: i32,
}

impl Base {
    /// Both may step back, since the offsets of `tokenizers` are not always in order.
    #[inline(always)]
    pub fn advance(&mut self, by: Self) {
        *self = Self { position: self.position.wrapping_add(by.position), word: self.word.wrapping_add(by.word) };
    }

    #[inline(always)]
    fn since(self, earlier: Self) -> Self {
        Self { position: self.position.wrapping_sub(earlier.position), word: self.word.wrapping_sub(earlier.word) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(crate) struct Cell(pub(super) Quad);

impl Cell {
    pub const UNKNOWN: Self = Self([UNKNOWN, 0, 0, 0]);

    #[inline(always)]
    pub(super) fn extra(&self, lane: usize) -> u32 {
        self.0[lane] >> 28
    }

    #[inline(always)]
    pub(super) fn has_lanes(&self) -> bool {
        self.extra(0) as usize <= LANES
    }

    #[inline(always)]
    pub(super) fn spilled_cells(&self) -> Option<Range<usize>> {
        (self.0[0] == SPILLED).then_some(self.0[1] as usize..self.0[2] as usize)
    }

    /// The advance, and perhaps a token with its length.
    #[inline(always)]
    pub(super) fn wide(&self) -> (Base, Option<(u32, u32)>) {
        let [first, position, len, word] = self.0;
        (Base { position, word: word as i32 }, (first != JUMP).then_some((first ^ WIDE, len)))
    }

    /// Where the text of a long chunk lies. Such a chunk is always spilled or unknown, which leaves a lane free.
    pub(super) fn text_start(&mut self) -> &mut u32 {
        &mut self.0[3]
    }

    pub(super) fn spilled(cells: Range<usize>) -> Self {
        Self([SPILLED, cells.start as u32, cells.end as u32, 0])
    }
}

/// Turns tokens into cells. All but the last go to the arena as they fill.
pub(crate) struct Packer<'a> {
    arena: &'a mut Vec<Cell>,
    /// The open cell, its lanes from the low end.
    lanes: u128,
    count: u32,
    /// Where the open cell starts.
    base: Base,
    /// The word of the latest token.
    word: i32,
}

impl<'a> Packer<'a> {
    #[inline(always)]
    pub(super) fn new(arena: &'a mut Vec<Cell>) -> Self {
        Self { arena, lanes: 0, count: 0, base: Base::default(), word: 0 }
    }

    /// Adds a token. Words count from 1, and 0 is one that goes on from the chunk before.
    #[inline(always)]
    pub fn push(&mut self, id: u32, span: Span, word: i32) {
        loop {
            let [start, end] = [span.start, span.end].map(|edge| edge.wrapping_sub(self.base.position));
            let step = word.wrapping_sub(self.word) as u32;
            if (start | end) >> 4 | step >> 1 | id >> ID_BITS | self.count >> 2 == 0 {
                self.lanes |= u128::from(id | start << 20 | end << 24) << (32 * self.count)
                    | u128::from(step << self.count) << 124;
                (self.count, self.word) = (self.count + 1, word);
                return;
            }
            if self.count == 0 {
                return self.wide(WIDE | id, Base { position: span.start, word }, span.end.wrapping_sub(span.start));
            }
            self.spill(start.min(MOST));
        }
    }

    #[inline(always)]
    fn close(&mut self, advance: Base) -> Cell {
        let lanes = std::mem::take(&mut self.lanes);
        let extras = [std::mem::take(&mut self.count), advance.position, advance.word as u32, 0];
        self.base.advance(advance);
        Cell(std::array::from_fn(|lane| (lanes >> (32 * lane)) as u32 | extras[lane] << 28))
    }

    #[inline(always)]
    fn spill(&mut self, position: u32) {
        let cell = self.close(Base { position, word: self.word - self.base.word });
        self.arena.push(cell);
    }

    #[inline(always)]
    fn wide(&mut self, first: u32, to: Base, len: u32) {
        let by = to.since(std::mem::replace(&mut self.base, to));
        self.word = to.word;
        self.arena.push(Cell([first, by.position, len, by.word as u32]));
    }

    /// The last cell, after which the row stands at `end`.
    #[inline(always)]
    pub(super) fn finish(mut self, end: Base) -> Cell {
        let by = end.since(self.base);
        if by.position | by.word as u32 > MOST {
            self.spill(0);
            self.wide(JUMP, end, 0);
        }
        self.close(end.since(self.base))
    }
}
