//! Co-occurrence counts. They are whole numbers inside, so sums are exact in any order, on any threads and across shards.

use spanloom_core::prefer_huge;

use super::rows::{Adder, Rows};
use crate::tally::Tally;
use crate::{Result, bad_input, cancel};

/// The weight of distance 1. Every distance up to 22 divides it; further ones are rounded.
pub(super) const UNIT_WEIGHT: u64 = 232_792_560;

/// A square table in compressed sparse rows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sparse<T = f64> {
    /// Row `i` has the cells from `row_splits[i]` up to `row_splits[i + 1]`.
    pub row_splits: Vec<usize>,
    /// Each cell's column, rising within a row.
    pub columns: Vec<u32>,
    /// Each cell's value.
    pub values: Vec<T>,
}

impl<T: Copy> Sparse<T> {
    /// The columns and values of a row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let cells = self.row_splits[row]..self.row_splits[row + 1];
        self.columns[cells.clone()].iter().map(|&column| column as usize).zip(self.values[cells].iter().copied())
    }
}

/// How counts were made. Only counts that agree in it can be merged.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Method {
    pub window: usize,
    /// A digest of the tokenizer, if the tokens are not words.
    pub tokenizer: Option<String>,
    /// A digest of the vocabulary, if it was given.
    pub vocabulary: Option<String>,
    pub min_frequency: u64,
}

/// How often tokens stand near each other.
#[derive(Clone, Debug)]
pub struct Cooccurrence {
    pub(super) method: Method,
    pub(super) tokens: Vec<String>,
    pub(super) counts: Vec<u64>,
    /// Together they have a row for each token.
    pub(super) parts: Vec<Rows>,
}

impl Cooccurrence {
    /// The tokens by row: by falling count, and then by rising code points.
    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    /// How often each occurs.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// The greatest distance that counts.
    pub fn window(&self) -> usize {
        self.method.window
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (&Rows, usize)> {
        self.parts.iter().flat_map(|part| (0..part.ends.len()).map(move |row| (part, row)))
    }

    /// The table. Two tokens that stand `d` apart in one text add `1 / d` to both their cells.
    pub fn matrix(&self) -> Sparse {
        let cells = self.parts.iter().map(|part| part.columns.len()).sum();
        let mut matrix =
            Sparse { row_splits: vec![0], columns: Vec::with_capacity(cells), values: Vec::with_capacity(cells) };
        prefer_huge(&mut matrix.columns);
        prefer_huge(&mut matrix.values);
        for part in &self.parts {
            matrix.row_splits.extend(part.ends.iter().map(|end| matrix.columns.len() + end));
            matrix.columns.extend(&part.columns);
            matrix.values.extend(part.weights.iter().map(|&weight| weight as f64 / UNIT_WEIGHT as f64));
        }
        matrix
    }

    /// The counts that one run over the texts of all shards would give.
    pub fn merge(shards: &[&Self]) -> Result<Self> {
        let method = shards.first().ok_or_else(|| bad_input!("there are no counts to merge"))?.method.clone();
        if let Some(index) = shards.iter().position(|shard| shard.method != method) {
            return Err(bad_input!(
                "shard {index} has another window, tokenizer or vocabulary than the first; count all alike"
            ));
        }
        if method.min_frequency > 1 && shards.len() > 1 {
            return Err(bad_input!(
                "each shard left out its own rare words, so the sum would be wrong; give all one vocabulary in place of min_frequency"
            ));
        }
        let mut tally = Tally::default();
        let mut numbers: Vec<Vec<u32>> = shards
            .iter()
            .map(|shard| {
                shard.tokens.iter().zip(&shard.counts).map(|(token, &count)| tally.add(token, count)).collect()
            })
            .collect();
        let (ranked, mut rank) = (tally.ranked(), vec![0; tally.len()]);
        (0..).zip(&ranked).for_each(|(row, &id)| rank[id as usize] = row);
        numbers.iter_mut().flatten().for_each(|id| *id = rank[*id as usize]);

        let mut sources: Vec<_> = shards
            .iter()
            .zip(&numbers)
            .flat_map(|(shard, own)| own.iter().zip(shard.rows()).map(move |(&row, cells)| (row, cells, own)))
            .collect();
        sources.sort_by_key(|source| source.0);
        let (mut adder, mut rows) = (Adder::new(ranked.len()), Rows::default());
        for same_row in sources.chunk_by(|a, b| a.0 == b.0) {
            for &(_, (part, row), own) in same_row {
                part.row(row).for_each(|(column, weight)| adder.add(own[column as usize], weight));
            }
            cancel::tick(256);
            adder.finish(&mut rows);
        }
        let (tokens, counts) = ranked.iter().map(|&id| (tally.word(id).to_owned(), tally.counts[id as usize])).unzip();
        Ok(Self { method, tokens, counts, parts: vec![rows] })
    }
}
