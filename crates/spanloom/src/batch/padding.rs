//! Between flat columns and the rectangles that models take and give.

use std::ops::Range;

use crate::{Batch, Result, Role, Side, bad_input, check_memory};

/// The most cells in one padded array: 16 GiB of ids.
const MAX_CELLS: usize = 1 << 31;

/// How to pad. By default: to the longest row, on the model's side, with its padding token.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Padding {
    pad_id: Option<u32>,
    length: Option<usize>,
    multiple_of: Option<usize>,
    side: Option<Side>,
}

impl Padding {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id that fills short rows.
    pub fn pad_id(self, pad_id: Option<u32>) -> Self {
        Self { pad_id, ..self }
    }

    /// A fixed width. Padding never shortens, so a longer row is an error.
    pub fn length(self, length: Option<usize>) -> Self {
        Self { length, ..self }
    }

    /// Rounds the width up.
    pub fn multiple_of(self, multiple_of: Option<usize>) -> Self {
        Self { multiple_of, ..self }
    }

    /// Which end of a row is filled.
    pub fn side(self, side: Option<Side>) -> Self {
        Self { side, ..self }
    }
}

/// A model's inputs, each row after row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Padded {
    /// The length of each row.
    pub width: usize,
    /// The ids.
    pub input_ids: Vec<i64>,
    /// 1 for tokens, 0 for padding.
    pub attention_mask: Vec<i64>,
    /// The type ids, if the model takes them.
    pub token_type_ids: Option<Vec<i64>>,
}

impl<S> Batch<S> {
    /// The width of padded rows.
    pub fn padded_width(&self, padding: &Padding) -> Result<usize> {
        let (longest, row) = (0..self.len()).map(|row| (self.tokens_of(row).len(), row)).max().unwrap_or_default();
        if padding.multiple_of == Some(0) {
            return Err(bad_input!("a width cannot be a multiple of 0"));
        }
        let width = padding
            .length
            .unwrap_or(longest)
            .checked_next_multiple_of(padding.multiple_of.unwrap_or(1))
            .unwrap_or(usize::MAX);
        if width < longest {
            return Err(bad_input!(
                "its {longest} tokens do not fit the length {width}; encode with max_length, or use windows"
            )
            .in_row(row));
        }
        if width.saturating_mul(self.len().max(1)) > MAX_CELLS {
            return Err(bad_input!(
                "{} rows of width {width} are over the limit of {MAX_CELLS} cells; pad fewer or shorter rows",
                self.len()
            ));
        }
        Ok(width)
    }

    /// Where a row's tokens lie in the padded rectangle.
    fn cells(&self, row: usize, width: usize, side: Option<Side>) -> Range<usize> {
        let len = self.tokens_of(row).len();
        let start = row * width
            + if side.unwrap_or(self.0.tokenizer.0.roles.padding_side) == Side::Left { width - len } else { 0 };
        start..start + len
    }

    fn spread<T: Copy>(&self, padding: &Padding, fill: T, write: impl Fn(&mut [T], Range<usize>)) -> Result<Vec<T>> {
        let width = self.padded_width(padding)?;
        check_memory(self.len() * width * size_of::<T>(), "pad fewer or shorter rows")?;
        let mut cells = vec![fill; self.len() * width];
        (0..self.len()).for_each(|row| write(&mut cells[self.cells(row, width, padding.side)], self.tokens_of(row)));
        Ok(cells)
    }

    /// Pads any column that has a value for each token, such as labels.
    pub fn pad<T: Copy, U: Copy + From<T>>(&self, column: &[T], fill: U, padding: &Padding) -> Result<Vec<U>> {
        self.check_per_token("values", column.len())?;
        self.spread(padding, fill, |cells, tokens| {
            cells.iter_mut().zip(&column[tokens]).for_each(|(cell, &value)| *cell = value.into())
        })
    }

    /// The inputs of the model.
    pub fn padded(&self, padding: &Padding) -> Result<Padded> {
        let tokenizer = &self.0.tokenizer;
        let none = || bad_input!("this model has no padding token; pass pad_id, for instance its eos_id");
        let pad_id = padding.pad_id.or(tokenizer.role_id(Role::Pad)).ok_or_else(none)?;
        let width = self.padded_width(padding)?;
        let input_ids = self.pad(self.ids(), pad_id.into(), padding)?;
        let attention_mask = self.spread(padding, 0, |cells, _| cells.fill(1))?;
        let mut token_type_ids = None;
        if tokenizer.0.roles.takes_type_ids {
            check_memory(size_of_val(self.ids()), "pad fewer or shorter rows")?;
            token_type_ids = Some(self.pad(&self.type_ids(), 0, padding)?);
        }
        Ok(Padded { width, input_ids, attention_mask, token_type_ids })
    }

    /// Makes a model's output flat again. It has `depth` values for each of `width` cells in each row.
    pub fn unpad<T: Copy>(&self, cells: &[T], width: usize, depth: usize, side: Option<Side>) -> Result<Vec<T>> {
        self.padded_width(&Padding::new().length(Some(width)))?;
        if Some(cells.len()) != (self.len() * width).checked_mul(depth) {
            return Err(bad_input!(
                "there are {} values, not {depth} for each cell of {} rows of {width}",
                cells.len(),
                self.len()
            ));
        }
        let len = self.ids().len() * depth;
        check_memory(len * size_of::<T>(), "pass fewer rows at a time")?;
        let mut values = Vec::with_capacity(len);
        for row in 0..self.len() {
            let own = self.cells(row, width, side);
            values.extend_from_slice(&cells[own.start * depth..own.end * depth]);
        }
        Ok(values)
    }

    pub(crate) fn check_per_token(&self, name: &str, len: usize) -> Result<()> {
        if len != self.ids().len() {
            let row = self.row_splits().partition_point(|&end| end as usize <= len).min(self.len()).saturating_sub(1);
            return Err(
                bad_input!("there are {len} {name} but {} tokens; give one for each", self.ids().len()).in_row(row)
            );
        }
        Ok(())
    }
}
