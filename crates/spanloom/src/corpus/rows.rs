//! Rows of whole-number weights, and the adder that makes them.

use spanloom_core::prefer_huge;

use crate::flags::set_bits;

/// Some consecutive rows of a sparse table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Rows {
    pub ends: Vec<usize>,
    /// Rising within a row.
    pub columns: Vec<u32>,
    pub weights: Vec<u64>,
}

impl Rows {
    /// Room that is not used is never touched, so a generous `cells` costs nothing.
    pub fn with_capacity(cells: usize) -> Self {
        let mut rows =
            Self { ends: Vec::new(), columns: Vec::with_capacity(cells), weights: Vec::with_capacity(cells) };
        prefer_huge(&mut rows.columns);
        prefer_huge(&mut rows.weights);
        rows
    }

    /// A row beyond the last is empty.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (u32, u64)> {
        let cells =
            self.ends.get(row).map_or(0..0, |&end| row.checked_sub(1).map_or(0, |before| self.ends[before])..end);
        self.columns[cells.clone()].iter().copied().zip(self.weights[cells].iter().copied())
    }
}

/// Sums one row in a dense array. Two levels of bits mark the columns in use, which so come out in order unsorted.
pub(super) struct Adder {
    sums: Vec<u64>,
    used: Vec<u64>,
    used_words: Vec<u64>,
}

impl Adder {
    pub fn new(columns: usize) -> Self {
        Self {
            sums: vec![0; columns],
            used: vec![0; columns.div_ceil(64)],
            used_words: vec![0; columns.div_ceil(4096)],
        }
    }

    #[inline(always)]
    pub fn add(&mut self, column: u32, weight: u64) {
        let column = column as usize;
        self.sums[column] = self.sums[column].saturating_add(weight);
        self.used[column / 64] |= 1 << (column % 64);
        self.used_words[column / 4096] |= 1 << (column / 64 % 64);
    }

    /// Appends the row, and is empty again.
    #[inline(always)]
    pub fn finish(&mut self, rows: &mut Rows) {
        let take_bits = |word: &mut u64, index: usize| set_bits(std::mem::take(word), index * 64);
        for (index, words) in self.used_words.iter_mut().enumerate() {
            for word in take_bits(words, index) {
                for column in take_bits(&mut self.used[word], word) {
                    rows.columns.push(column as u32);
                    rows.weights.push(std::mem::take(&mut self.sums[column]));
                }
            }
        }
        rows.ends.push(rows.columns.len());
    }
}
