//! How the cache packs four tokens into one register. Each instruction set unpacks this layout in its own way.
//!
//! A *cell* is four *lanes* of 32 bits. A lane holds one token and four *extra* bits. From the lowest bit:
//!
//! ```text
//! id (20 bits) | start (4) | end (4) | extra (4)
//! ```
//!
//! The start and end count from the *base*, which is where the row stood before the cell. The extras describe the cell
//! as a whole, and each lane's has its own meaning: see [`COUNT_LANE`] and the three constants after it.

use super::Quad;
use crate::Span;

/// The lanes in a cell.
pub(crate) const LANES: usize = 4;

pub(crate) const ID_BITS: u32 = 20;
pub(super) const ID_MASK: u32 = (1 << ID_BITS) - 1;
/// The width of a start, an end and an extra.
pub(crate) const FIELD_BITS: u32 = 4;
/// The largest value of a start, an end or an extra.
pub(crate) const FIELD_MAX: u32 = (1 << FIELD_BITS) - 1;
pub(crate) const START_SHIFT: u32 = ID_BITS;
pub(crate) const END_SHIFT: u32 = START_SHIFT + FIELD_BITS;
pub(crate) const EXTRA_SHIFT: u32 = END_SHIFT + FIELD_BITS;

/// This lane's extra says how many lanes hold a token.
pub(crate) const COUNT_LANE: usize = 0;
/// This lane's extra says how far the cell advances the base's position.
pub(crate) const POSITION_LANE: usize = 1;
/// This lane's extra says how far the cell advances the base's word id.
pub(crate) const WORD_LANE: usize = 2;
/// This lane's extra has a bit for each lane whose token begins a word.
pub(crate) const WORD_STARTS_LANE: usize = 3;

/// The extra bits of one lane.
#[inline(always)]
pub(crate) fn extra(cell: &Quad, lane: usize) -> u32 {
    cell[lane] >> EXTRA_SHIFT
}

/// For each lane, how many words have begun in the cell so far. If lanes 0 and 2 begin words, that is `[1, 1, 2, 2]`.
#[inline(always)]
pub(super) fn words_begun(cell: &Quad) -> [i32; LANES] {
    const BY_WORD_STARTS: [[i32; LANES]; 1 << LANES] = {
        let mut table = [[0; LANES]; 1 << LANES];
        let mut word_starts = 0;
        while word_starts < table.len() {
            let mut lane = 0;
            while lane < LANES {
                let up_to_lane = (2 << lane) - 1;
                table[word_starts][lane] = (word_starts & up_to_lane).count_ones() as i32;
                lane += 1;
            }
            word_starts += 1;
        }
        table
    };
    BY_WORD_STARTS[extra(cell, WORD_STARTS_LANE) as usize]
}

/// The base, repeated so that it can stay in vector registers from one cell to the next.
///
/// The portable code reads and updates only the first copy, so a value must stay with one instruction set.
pub(crate) struct LaneBase {
    /// One copy for each start and each end.
    pub(super) positions: [u32; 2 * LANES],
    pub(super) words: [i32; LANES],
}

impl LaneBase {
    #[inline(always)]
    pub fn new(position: u32, word: i32) -> Self {
        Self { positions: [position; 2 * LANES], words: [word; LANES] }
    }

    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.positions[0]
    }

    #[inline(always)]
    pub fn word(&self) -> i32 {
        self.words[0]
    }
}

/// The lanes of a cell as the columns hold them. Lanes beyond the cell's count have no meaning.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LaneTokens {
    pub ids: [u32; LANES],
    pub spans: [Span; LANES],
    pub words: [i32; LANES],
}
