//! From cells to columns. A cell's four lanes are all stored, and only the real ones counted, so there is no branch.
//!
//! That means writing beyond the length of each column, into its spare capacity. The invariant that makes it sound is
//! that every wanted column always has room for four tokens for each cell that is still to come.
#![allow(unsafe_code)]

use std::ptr;

use super::cell::{Base, Cell, Wide};
use crate::arch::lanes::{LANES, LaneBase, LaneTokens};
use crate::arch::{Cpu, Instructions};
use crate::{Columns, Span};

/// Appends the tokens of cells up to the first that is unknown, and returns how many cells that were.
///
/// `base` moves past them. Its position becomes 0 if spans are not wanted, and its word if word ids are not, which lets
/// the compiler drop the work of following them.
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
    let mut not_copied = 0;
    while let Some(cell) = rest.next() {
        if cell.has_lanes() {
            // SAFETY: the cell has lanes, and there is room for it and all the rest.
            unsafe { writer.write_lanes(cpu, cell) };
            continue;
        }
        let Some(range) = cell.spilled_cells() else {
            not_copied = rest.len() + 1;
            break;
        };
        let spilled = &arena[range];
        writer.make_room(spilled.len() + rest.len());
        for cell in spilled {
            if cell.has_lanes() {
                // SAFETY: the cell has lanes, and room was just made for the spilled cells and all the rest.
                unsafe { writer.write_lanes(cpu, cell) };
            } else {
                // SAFETY: room was just made for the spilled cells and all the rest.
                unsafe { writer.write_wide(cell) };
            }
        }
    }
    writer.commit();
    base.position = if SPANS { writer.base.position() } else { 0 };
    base.word = if WORDS { writer.base.word() } else { 0 };
    cells.len() - not_copied
}

/// Writes behind the ends of the wanted columns.
struct Writer<'a, const SPANS: bool, const WORDS: bool> {
    out: &'a mut Columns,
    // Where the three columns start. They are valid whenever `capacity` is not 0.
    ids: *mut u32,
    spans: *mut Span,
    words: *mut i32,
    /// The tokens in each wanted column, with those that are written but not yet committed.
    len: usize,
    /// How many tokens every wanted column has room for.
    capacity: usize,
    base: LaneBase,
}

impl<'a, const SPANS: bool, const WORDS: bool> Writer<'a, SPANS, WORDS> {
    /// A writer with room for this many cells.
    #[inline(always)]
    fn new(out: &'a mut Columns, base: Base, cells: usize) -> Self {
        let len = out.ids.len();
        assert!((!SPANS || out.spans.len() == len) && (!WORDS || out.words.len() == len));
        let mut writer = Self {
            out,
            ids: ptr::null_mut(),
            spans: ptr::null_mut(),
            words: ptr::null_mut(),
            len,
            capacity: 0,
            base: LaneBase::new(base.position, base.word),
        };
        writer.make_room(cells);
        writer
    }

    /// Makes sure that this many more cells can be written.
    #[inline(always)]
    fn make_room(&mut self, cells: usize) {
        let needed = self.len + cells * LANES;
        if needed <= self.capacity {
            return;
        }
        // A vector that grows keeps only what is within its length.
        self.commit();
        self.out.reserve(cells * LANES, SPANS, WORDS);

        let Columns { ids, spans, words } = self.out;
        self.capacity = ids.capacity();
        if SPANS {
            self.capacity = self.capacity.min(spans.capacity());
        }
        if WORDS {
            self.capacity = self.capacity.min(words.capacity());
        }
        // The writes are unchecked, so their soundness must not rest on how another module computes capacities.
        assert!(needed <= self.capacity, "the columns did not grow as asked");
        self.ids = ids.as_mut_ptr();
        self.spans = spans.as_mut_ptr();
        self.words = words.as_mut_ptr();
    }

    /// Writes the tokens of a cell in the usual form.
    ///
    /// # Safety
    ///
    /// There must be room for a cell, and it must have lanes.
    #[inline(always)]
    unsafe fn write_lanes(&mut self, cpu: Cpu, cell: &Cell) {
        let tokens = cpu.unpack_lanes(&cell.0, &mut self.base);
        // SAFETY: the caller made room, and a cell with lanes counts at most `LANES`.
        unsafe { self.write(tokens, cell.count()) }
    }

    /// Writes the token of a wide cell, or follows a jump.
    ///
    /// # Safety
    ///
    /// There must be room for a cell.
    #[inline(always)]
    unsafe fn write_wide(&mut self, cell: &Cell) {
        let Wide { advance, id, len } = cell.wide();
        let mut base = Base { position: self.base.position(), word: self.base.word() };
        base.advance(advance);
        self.base = LaneBase::new(base.position, base.word);

        let span = Span::new(base.position, base.position.wrapping_add(len));
        let tokens = LaneTokens { ids: [id.unwrap_or(0); LANES], spans: [span; LANES], words: [base.word; LANES] };
        // SAFETY: the caller made room, and the count is 0 or 1.
        unsafe { self.write(tokens, usize::from(id.is_some())) }
    }

    /// Stores all the lanes, and counts the first `count` of them as tokens.
    ///
    /// # Safety
    ///
    /// There must be room for a cell, and `count` may be at most `LANES`.
    #[inline(always)]
    unsafe fn write(&mut self, tokens: LaneTokens, count: usize) {
        debug_assert!(self.len + LANES <= self.capacity && count <= LANES);
        // SAFETY: the caller made room in each wanted column, and an array is aligned as its items are.
        unsafe {
            self.ids.add(self.len).cast::<[u32; LANES]>().write(tokens.ids);
            if SPANS {
                self.spans.add(self.len).cast::<[Span; LANES]>().write(tokens.spans);
            }
            if WORDS {
                self.words.add(self.len).cast::<[i32; LANES]>().write(tokens.words);
            }
        }
        self.len += count;
    }

    /// Extends the wanted columns over the tokens that were written.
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
