//! Rows of whole-number weights, and the adder that makes them.

use crate::flags::set_bits;
use crate::train::huge::huge_vec;

/// Some consecutive rows of a sparse table. A cell is a column and the weight at the same index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Rows {
    /// Where the cells of each row end.
    pub ends: Vec<usize>,
    /// They rise within a row.
    pub columns: Vec<u32>,
    pub weights: Vec<u64>,
}

impl Rows {
    /// Room that is not used is never touched, so a generous `cells` costs nothing.
    pub fn with_capacity(cells: usize) -> Self {
        Self { ends: Vec::new(), columns: huge_vec(cells), weights: huge_vec(cells) }
    }

    /// The columns and weights of a row. A row beyond the last is empty.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, u64)> {
        let cells = match self.ends.get(row) {
            None => 0..0,
            Some(&end) if row == 0 => 0..end,
            Some(&end) => self.ends[row - 1]..end,
        };
        self.columns[cells.clone()].iter().copied().zip(self.weights[cells].iter().copied())
    }
}

/// Sums one row in a dense array.
///
/// Two levels of bits mark the columns in use. Reading them gives those columns in order, with no sorting and no pass
/// over the whole array.
pub(super) struct Adder {
    sums: Vec<u64>,
    /// A bit for each column that has been added to.
    used_columns: Vec<u64>,
    /// A bit for each group of 64 columns, set if that item of `used_columns` is not 0.
    used_groups: Vec<u64>,
}

impl Adder {
    pub fn new(columns: usize) -> Self {
        let groups = columns.div_ceil(64);
        Self { sums: vec![0; columns], used_columns: vec![0; groups], used_groups: vec![0; groups.div_ceil(64)] }
    }

    #[inline(always)]
    pub fn add(&mut self, column: u32, weight: u64) {
        let column = column as usize;
        let group = column / 64;
        self.sums[column] = self.sums[column].saturating_add(weight);
        self.used_columns[group] |= 1 << (column % 64);
        self.used_groups[group / 64] |= 1 << (group % 64);
    }

    /// Appends the row to `rows`, and leaves the adder empty for the next.
    #[inline(always)]
    pub fn finish(&mut self, rows: &mut Rows) {
        for (index, group_bits) in self.used_groups.iter_mut().enumerate() {
            let groups = std::mem::take(group_bits);
            for group in set_bits(groups, index * 64) {
                let columns = std::mem::take(&mut self.used_columns[group]);
                debug_assert_ne!(columns, 0, "a group is marked only with one of its columns");
                for column in set_bits(columns, group * 64) {
                    let sum = std::mem::take(&mut self.sums[column]);
                    rows.columns.push(column as u32);
                    rows.weights.push(sum);
                }
            }
        }
        rows.ends.push(rows.columns.len());
    }
}
