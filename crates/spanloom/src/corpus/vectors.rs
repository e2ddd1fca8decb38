//! Word vectors from counts: positive pointwise mutual information with smoothed contexts, reduced by a truncated SVD
//! (Levy, Goldberg and Dagan, 2015).

use std::num::NonZeroUsize;

use super::words::spelling;
use super::{Cooccurrence, Sparse, svd};
use crate::{Error, ErrorKind, Result, bad_input, cancel, threads};

/// Raising context counts to this power keeps rare contexts from looking informative.
const SMOOTHING: f64 = 0.75;
const MAX_DIM: usize = 4096;

/// How to make vectors. By default: 200 dimensions, the seed 0, and all cores.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct VectorOptions {
    dim: usize,
    seed: u64,
    threads: Option<NonZeroUsize>,
}

impl Default for VectorOptions {
    fn default() -> Self {
        Self { dim: 200, seed: 0, threads: None }
    }
}

impl VectorOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The length of a vector.
    pub fn dim(self, dim: usize) -> Self {
        Self { dim, ..self }
    }

    /// Where the decomposition starts from.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most threads to use. `None` means one for each core. Results never depend on it.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }
}

/// A vector for each token.
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    tokens: Vec<String>,
    dim: usize,
    values: Vec<f32>,
    /// Each vector's Euclidean length.
    lengths: Vec<f32>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Cooccurrence {
    /// The smoothed PPMI table, and its transpose. The counts are symmetric, so both come row by row.
    fn ppmi(&self) -> [Sparse<f32>; 2] {
        let sums: Vec<f64> = self.rows().map(|(part, row)| part.row(row).map(|cell| cell.1 as f64).sum()).collect();
        let total: f64 = sums.iter().map(|sum| sum.powf(SMOOTHING)).sum();
        let logs: Vec<(f64, f64)> = sums.iter().map(|sum| (sum.ln(), (sum.powf(SMOOTHING) / total).ln())).collect();
        let mut tables = [0, 1].map(|_| Sparse { row_splits: vec![0], columns: Vec::new(), values: Vec::new() });
        for ((part, row), own) in self.rows().zip(&logs) {
            for (column, weight) in part.row(row) {
                cancel::tick(8);
                let (joint, other) = ((weight as f64).ln(), logs[column as usize]);
                for (table, value) in tables
                    .iter_mut()
                    .zip([joint - own.0 - other.1, joint - other.0 - own.1])
                    .filter(|cell| cell.1 > 0.0)
                {
                    table.columns.push(column);
                    table.values.push(value as f32);
                }
            }
            tables.iter_mut().for_each(|table| table.row_splits.push(table.columns.len()));
        }
        tables
    }

    /// Vectors in which tokens of similar contexts lie close.
    pub fn vectors(&self, options: &VectorOptions) -> Result<Vectors> {
        let (VectorOptions { dim, seed, threads }, words) = (*options, self.tokens.len());
        if !(1..=words.min(MAX_DIM)).contains(&dim) {
            return Err(bad_input!(
                "dim is {dim}, but must be from 1 to the number of words, {words}, and at most {MAX_DIM}; lower it or min_frequency"
            ));
        }
        let [matrix, transposed] = self.ppmi();
        if matrix.values.is_empty() {
            return Err(bad_input!(
                "no two words stand together more often than by chance; give more, or longer, texts"
            ));
        }
        let values = svd::embed(&matrix, &transposed, dim, seed, threads::thread_count(threads))?;
        Vectors::new(self.tokens.clone(), dim, values)
    }
}

impl Vectors {
    /// Vectors of `dim` values each, one token after another.
    pub fn new(tokens: Vec<String>, dim: usize, values: Vec<f32>) -> Result<Self> {
        if dim == 0 || Some(values.len()) != tokens.len().checked_mul(dim) {
            return Err(bad_input!("{} values are not {dim} for each of {} tokens", values.len(), tokens.len()));
        }
        let lengths = values.chunks(dim).map(|vector| dot(vector, vector).sqrt()).collect();
        Ok(Self { tokens, dim, values, lengths })
    }

    /// The tokens, commonest first.
    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// All vectors, one token after another.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The row of a token as it is given, or else as counting would spell that word.
    fn row_of(&self, word: &str) -> Result<usize> {
        let find = |word: &str| self.tokens.iter().position(|token| token == word);
        let lower = word.to_lowercase();
        find(word).or_else(|| find(&lower)).or_else(|| find(&spelling(&lower))).ok_or_else(|| {
            let message = format!("{word:?} has no vector; it was not in the corpus, or rarer than min_frequency");
            Error::new(ErrorKind::UnknownKey, message)
        })
    }

    /// The `n` other tokens with the greatest cosine to this one, or if it is not there to its lower case in NFC.
    ///
    /// Each call is one pass over all vectors.
    pub fn nearest(&self, word: &str, n: usize) -> Result<Vec<(&str, f32)>> {
        let row = self.row_of(word)?;
        let own = &self.values[row * self.dim..][..self.dim];
        let cosine =
            |(other, length): (&[f32], &f32)| dot(own, other) / (self.lengths[row] * length).max(f32::MIN_POSITIVE);
        let cosines: Vec<f32> = self.values.chunks(self.dim).zip(&self.lengths).map(cosine).collect();
        let nearer_first = |a: &usize, b: &usize| cosines[*b].total_cmp(&cosines[*a]).then(a.cmp(b));
        let mut others: Vec<usize> = (0..cosines.len()).filter(|&other| other != row).collect();
        if n < others.len() {
            others.select_nth_unstable_by(n, nearer_first);
            others.truncate(n);
        }
        others.sort_unstable_by(nearer_first);
        Ok(others.into_iter().map(|other| (self.tokens[other].as_str(), cosines[other])).collect())
    }
}
