//! The tokens of a snippet in 16-byte cells, with spans and word ids relative to where the row has got to.
//!
//! Nearly every snippet fits one cell of up to four lanes, whose layout is in [`crate::arch::lanes`]. A token count above
//! four marks one of the other forms:
//!
//! | Form | Its four numbers | Meaning |
//! |---|---|---|
//! | *Wide* | mark and id, position advance, length, word advance | An advance of any size, and then one token |
//! | *Jump* | mark, position advance, 0, word advance | An advance of any size, and no token |
//! | *Spilled* | mark, first cell, end of the cells, text start | Several cells, which lie in the arena |
//! | *Unknown* | mark, 0, 0, text start | Nothing. The snippet must be encoded where it stands |
//!
//! Wide cells and jumps are only ever in the arena, and spilled and unknown cells never are.

use std::ops::Range;

use crate::Span;
use crate::arch::Quad;
use crate::arch::lanes::{
    self, COUNT_LANE, END_SHIFT, EXTRA_SHIFT, FIELD_BITS, FIELD_MAX, ID_BITS, LANES, POSITION_LANE, START_SHIFT,
    WORD_LANE, WORD_STARTS_LANE,
};

// The marks of the other forms.
const WIDE: u32 = 12 << EXTRA_SHIFT;
const JUMP: u32 = 13 << EXTRA_SHIFT;
const SPILLED: u32 = 14 << EXTRA_SHIFT;
const UNKNOWN: u32 = 15 << EXTRA_SHIFT;

/// Which number of a spilled or unknown cell says where the text of a long snippet starts.
const TEXT_START: usize = 3;

/// Where a row has got to, or the difference between two such places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Base {
    /// It is in the unit of the spans.
    pub position: u32,
    /// The id of the latest word.
    pub word: i32,
}

impl Base {
    /// Moves on by a difference. Both parts may step back, since the offsets of `tokenizers` are not always in order.
    #[inline(always)]
    pub fn advance(&mut self, by: Self) {
        self.position = self.position.wrapping_add(by.position);
        self.word = self.word.wrapping_add(by.word);
    }

    /// The difference that advances `earlier` to this.
    #[inline(always)]
    fn since(self, earlier: Self) -> Self {
        Self { position: self.position.wrapping_sub(earlier.position), word: self.word.wrapping_sub(earlier.word) }
    }
}

/// A cell in any form. The default has lanes, none of which holds a token.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(super) struct Cell(pub Quad);

/// What a wide cell or a jump says.
pub(super) struct Wide {
    /// How far the base moves. The token starts at the new position, and is in the new word.
    pub advance: Base,
    /// The token's id. A jump has none.
    pub id: Option<u32>,
    /// The length of the token's span.
    pub len: u32,
}

impl Cell {
    pub const UNKNOWN: Self = Self([UNKNOWN, 0, 0, 0]);

    /// A cell that stands for these cells of the arena.
    pub fn spilled(cells: Range<usize>) -> Self {
        Self([SPILLED, cells.start as u32, cells.end as u32, 0])
    }

    /// How many tokens a cell with lanes holds.
    #[inline(always)]
    pub fn count(&self) -> usize {
        lanes::extra(&self.0, COUNT_LANE) as usize
    }

    /// Whether it has the usual form.
    #[inline(always)]
    pub fn has_lanes(&self) -> bool {
        self.count() <= LANES
    }

    /// Where its cells lie in the arena, if it is spilled.
    #[inline(always)]
    pub fn spilled_cells(&self) -> Option<Range<usize>> {
        let [mark, start, end, _] = self.0;
        (mark == SPILLED).then_some(start as usize..end as usize)
    }

    /// Reads a wide cell or a jump.
    #[inline(always)]
    pub fn wide(&self) -> Wide {
        let [mark_and_id, position, len, word] = self.0;
        debug_assert!((WIDE..=JUMP).contains(&mark_and_id));
        let id = (mark_and_id != JUMP).then_some(mark_and_id ^ WIDE);
        Wide { advance: Base { position, word: word as i32 }, id, len }
    }

    /// Where the text of a long snippet lies. Such a snippet is always spilled or unknown, which leaves a number free.
    #[inline(always)]
    pub fn text_start(&self) -> usize {
        debug_assert!(!self.has_lanes());
        self.0[TEXT_START] as usize
    }

    #[inline(always)]
    pub fn set_text_start(&mut self, start: usize) {
        debug_assert!(!self.has_lanes());
        self.0[TEXT_START] = start as u32;
    }
}

/// Turns the tokens of one snippet into cells. All but the last go to the arena as they fill.
pub(crate) struct Packer<'a> {
    arena: &'a mut Vec<Cell>,
    /// The lanes of the open cell, from the low end.
    lanes: u128,
    /// How many of them hold a token.
    count: u32,
    /// Where the open cell starts, counted from the start of the snippet.
    base: Base,
    /// The word of the latest token.
    word: i32,
}

impl<'a> Packer<'a> {
    #[inline(always)]
    pub(super) fn new(arena: &'a mut Vec<Cell>) -> Self {
        Self { arena, lanes: 0, count: 0, base: Base::default(), word: 0 }
    }

    /// Adds a token, whose span counts from the start of the snippet. Words count from 1, and 0 is one that goes on from
    /// the snippet before.
    #[inline(always)]
    pub fn push(&mut self, id: u32, span: Span, word: i32) {
        const WORD_STARTS_SHIFT: u32 = WORD_STARTS_LANE as u32 * u32::BITS + EXTRA_SHIFT;

        // If the token does not fit the open cell, a second round tries an empty one.
        loop {
            let start = span.start.wrapping_sub(self.base.position);
            let end = span.end.wrapping_sub(self.base.position);
            let word_step = word.wrapping_sub(self.word) as u32;
            // A lane holds 4-bit offsets, a word step of 0 or 1, and a 20-bit id, and there must be a lane left. One OR
            // tests all, with one branch.
            let overflow =
                ((start | end) >> FIELD_BITS) | (word_step >> 1) | (id >> ID_BITS) | (self.count / LANES as u32);
            if overflow == 0 {
                let lane = id | (start << START_SHIFT) | (end << END_SHIFT);
                self.lanes |= u128::from(lane) << (u32::BITS * self.count);
                self.lanes |= u128::from(word_step << self.count) << WORD_STARTS_SHIFT;
                self.count += 1;
                self.word = word;
                return;
            }
            if self.count == 0 {
                self.spill_wide(WIDE | id, Base { position: span.start, word }, span.end.wrapping_sub(span.start));
                return;
            }
            // The next cell starts as close to this token as an advance can reach.
            self.spill_lanes(start.min(FIELD_MAX));
        }
    }

    /// Returns the last cell, after which the row stands at `end`.
    #[inline(always)]
    pub(super) fn finish(mut self, end: Base) -> Cell {
        let rest = end.since(self.base);
        let is_too_far = (rest.position | rest.word as u32) > FIELD_MAX;
        if is_too_far {
            self.spill_lanes(0);
            self.spill_wide(JUMP, end, 0);
        }
        self.close(end.since(self.base))
    }

    /// Returns the open cell with this advance, and opens an empty one.
    #[inline(always)]
    fn close(&mut self, advance: Base) -> Cell {
        debug_assert!(advance.position <= FIELD_MAX && advance.word as u32 <= FIELD_MAX);
        let mut cell: Quad = std::array::from_fn(|lane| (self.lanes >> (u32::BITS as usize * lane)) as u32);
        cell[COUNT_LANE] |= self.count << EXTRA_SHIFT;
        cell[POSITION_LANE] |= advance.position << EXTRA_SHIFT;
        cell[WORD_LANE] |= (advance.word as u32) << EXTRA_SHIFT;
        self.lanes = 0;
        self.count = 0;
        self.base.advance(advance);
        Cell(cell)
    }

    /// Moves the open cell to the arena. It advances the position by this much, and the word to that of its last token.
    #[inline(always)]
    fn spill_lanes(&mut self, position: u32) {
        let cell = self.close(Base { position, word: self.word - self.base.word });
        self.arena.push(cell);
    }

    /// Adds a wide cell or a jump to the arena, which moves the base to `to`. The open cell must be empty.
    #[inline(always)]
    fn spill_wide(&mut self, mark_and_id: u32, to: Base, len: u32) {
        debug_assert_eq!(self.count, 0);
        let advance = to.since(self.base);
        self.base = to;
        self.word = to.word;
        self.arena.push(Cell([mark_and_id, advance.position, len, advance.word as u32]));
    }
}
