//! Word vectors from counts: positive pointwise mutual information with smoothed contexts, reduced by a truncated SVD
//! (Levy, Goldberg and Dagan, 2015).

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use super::{Cooccurrence, Sparse, svd};
use crate::files::AtomicFile;
use crate::{Error, ErrorKind, Result, bad_input, parallel, stop};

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
                stop::tick(8);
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
        Ok(Vectors {
            tokens: self.tokens.clone(),
            dim,
            values: svd::embed(&matrix, &transposed, dim, seed, parallel::thread_count(threads))?,
        })
    }
}

impl Vectors {
    /// Vectors of `dim` values each, one token after another.
    pub fn new(tokens: Vec<String>, dim: usize, values: Vec<f32>) -> Result<Self> {
        if dim == 0 || Some(values.len()) != tokens.len().checked_mul(dim) {
            return Err(bad_input!("{} values are not {dim} for each of {} tokens", values.len(), tokens.len()));
        }
        Ok(Self { tokens, dim, values })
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

    /// The `n` other tokens with the greatest cosine to this one, or if it is not there to its lower case.
    pub fn nearest(&self, word: &str, n: usize) -> Result<Vec<(&str, f32)>> {
        let find = |word: &str| self.tokens.iter().position(|token| token == word);
        let unknown = || {
            Error::new(
                ErrorKind::UnknownKey,
                format!("{word:?} has no vector; it was not in the corpus, or rarer than min_frequency"),
            )
        };
        let row = find(word).or_else(|| find(&word.to_lowercase())).ok_or_else(unknown)?;
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let own = &self.values[row * self.dim..][..self.dim];
        let own_length = dot(own, own).sqrt();
        let cosine = |other: &[f32]| dot(own, other) / (own_length * dot(other, other).sqrt()).max(f32::MIN_POSITIVE);
        let mut all: Vec<_> =
            self.tokens.iter().map(String::as_str).zip(self.values.chunks(self.dim).map(cosine)).collect();
        all.remove(row);
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all.truncate(n);
        Ok(all)
    }

    /// Writes word2vec's text or binary format, which gensim loads.
    pub fn write_to(&self, mut output: impl Write, binary: bool) -> Result<()> {
        if let Some(token) = self.tokens.iter().find(|token| token.is_empty() || token.contains([' ', '\n', '\r'])) {
            return Err(bad_input!(
                "word2vec's formats cannot hold the token {token:?}; save the matrix and the tokens another way"
            ));
        }
        writeln!(output, "{} {}", self.tokens.len(), self.dim)?;
        for (token, vector) in self.tokens.iter().zip(self.values.chunks(self.dim)) {
            stop::tick(16 * self.dim);
            output.write_all(token.as_bytes())?;
            if binary {
                output.write_all(
                    &[b' '].into_iter().chain(vector.iter().flat_map(|value| value.to_le_bytes())).collect::<Vec<_>>(),
                )?;
            } else {
                vector.iter().try_for_each(|value| write!(output, " {value}"))?;
            }
            writeln!(output)?;
        }
        Ok(())
    }

    /// Writes a file, which appears only when it is whole. Unless it is said, a name that ends in `.bin` means binary.
    pub fn save(&self, path: impl AsRef<Path>, binary: Option<bool>) -> Result<()> {
        let (path, mut file) = (path.as_ref(), AtomicFile::create(path.as_ref())?);
        let binary =
            binary.unwrap_or_else(|| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin")));
        self.write_to(&mut file, binary)?;
        file.finish()
    }
}
