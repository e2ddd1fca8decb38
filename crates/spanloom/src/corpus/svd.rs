//! A truncated singular value decomposition by randomized subspace iteration (Halko, Martinsson and Tropp, 2011).
//!
//! A random basis is multiplied by the table and by its transpose in turn, and made orthonormal after each product. It
//! so turns towards the directions with the largest singular values.
//!
//! A basis is held with a column for each word, so a sparse product adds whole contiguous vectors.
//!
//! The code is our own because it must heed Ctrl-C, give the same vectors on any number of threads, and need no LAPACK.

use nalgebra::DMatrix;
use spanloom_core::{prefetch, vectorized};

use super::Sparse;
use crate::train::huge::huge_vec;
use crate::{Result, cancel, check_memory, threads};

/// Directions beyond those wanted. The last wanted ones converge faster for them.
const SPARE: usize = 24;
/// How often the basis is multiplied by the transpose and then by the table.
const ROUNDS: usize = 6;
/// The rows of a sparse product that a thread takes at a time.
const ROWS_PER_TASK: usize = 256;
/// The words that a dense product takes at a time, between checks for Ctrl-C.
const WORDS_PER_STEP: usize = 2048;
/// The rows of its result that it computes at a time. Without this limit a step would grow with the square of `dim`.
const AXES_PER_STEP: usize = 384;
/// How many cells ahead a sparse product fetches a vector from memory.
const PREFETCH_DISTANCE: usize = 4;
const FLOATS_PER_CACHE_LINE: usize = 16;
/// A squared length below this share of the greatest is only the rounding of `f32`.
const NOISE: f64 = 1e-7;

type Basis = DMatrix<f32>;

fn zeros(dim: usize, words: usize) -> Basis {
    let mut cells = huge_vec(dim * words);
    cells.resize(dim * words, 0.0);
    Basis::from_vec(dim, words, cells)
}

/// Fills the cells with numbers from -1 to 1. This is SplitMix64, written out so that a seed gives the same numbers in
/// every release.
fn randomize(cells: &mut [f32], seed: u64) {
    let mut state = seed;
    for cell in cells {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        *cell = (mixed >> 32) as i32 as f32 / i32::MAX as f32;
    }
}

/// Sets `sum` to the sum of the `vectors` that a row of the table names, each times its cell.
#[inline(always)]
fn multiply_row(matrix: &Sparse<f32>, row: usize, vectors: &[f32], sum: &mut [f32]) {
    let dim = sum.len();
    let cells = matrix.row_splits[row]..matrix.row_splits[row + 1];
    cancel::tick(cells.len() * dim / 8);
    sum.fill(0.0);
    for cell in cells {
        if let Some(&ahead) = matrix.columns.get(cell + PREFETCH_DISTANCE) {
            for at in (0..dim).step_by(FLOATS_PER_CACHE_LINE) {
                prefetch(vectors.as_ptr().wrapping_add(ahead as usize * dim + at));
            }
        }
        let value = matrix.values[cell];
        let vector = &vectors[matrix.columns[cell] as usize * dim..][..dim];
        for (total, component) in sum.iter_mut().zip(vector) {
            *total += value * component;
        }
    }
}

/// Multiplies a basis by a sparse table. Rows are independent, so the number of threads changes nothing.
fn multiply(matrix: &Sparse<f32>, basis: &Basis, product: &mut Basis, threads: usize) {
    let dim = basis.nrows();
    let vectors = basis.as_slice();
    let tasks = product.as_mut_slice().chunks_mut(ROWS_PER_TASK * dim).enumerate().collect();
    threads::map(tasks, threads, |(task, sums)| {
        vectorized(
            #[inline(always)]
            || {
                for (row, sum) in (task * ROWS_PER_TASK..).zip(sums.chunks_mut(dim)) {
                    multiply_row(matrix, row, vectors, sum);
                }
            },
        )
    });
}

/// The `count` principal axes of a basis as rows, longest first, each scaled by its length to this `power`.
///
/// They are the eigenvectors of the small matrix of the basis's inner products, whose eigenvalues are the squared
/// lengths.
fn principal_axes(basis: &Basis, count: usize, power: f64) -> Result<Basis> {
    let dim = basis.nrows();
    let mut gram = DMatrix::<f64>::zeros(dim, dim);
    for start in (0..basis.ncols()).step_by(WORDS_PER_STEP) {
        let part = basis.columns(start, (basis.ncols() - start).min(WORDS_PER_STEP));
        let transposed = part.transpose();
        for first in (0..dim).step_by(AXES_PER_STEP) {
            let rows = (dim - first).min(AXES_PER_STEP);
            cancel::tick(part.len());
            let mut sums = gram.rows_mut(first, rows);
            sums += (part.rows(first, rows) * &transposed).cast::<f64>();
        }
    }
    let eigen = threads::stoppable(|| gram.symmetric_eigen())?;
    let mut longest_first: Vec<usize> = (0..dim).collect();
    longest_first.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let noise = eigen.eigenvalues.max() * NOISE;
    Ok(Basis::from_fn(count, dim, |axis, component| {
        let index = longest_first[axis];
        let square = eigen.eigenvalues[index];
        if square > noise { (eigen.eigenvectors[(component, index)] * square.powf(power / 2.0)) as f32 } else { 0.0 }
    }))
}

/// Expresses each word's vector in terms of the `axes`.
fn project(axes: &Basis, basis: &Basis, projected: &mut Basis) {
    for start in (0..basis.ncols()).step_by(WORDS_PER_STEP) {
        let len = (basis.ncols() - start).min(WORDS_PER_STEP);
        let part = basis.columns(start, len);
        for first in (0..axes.nrows()).step_by(AXES_PER_STEP) {
            let rows = (axes.nrows() - first).min(AXES_PER_STEP);
            cancel::tick(part.len());
            axes.rows(first, rows).mul_to(&part, &mut projected.view_mut((first, start), (rows, len)));
        }
    }
}

/// The left singular vectors, scaled by the square roots of the singular values: `dim` values for one word after
/// another.
pub(super) fn embed(
    matrix: &Sparse<f32>,
    transposed: &Sparse<f32>,
    dim: usize,
    seed: u64,
    threads: usize,
) -> Result<Vec<f32>> {
    let words = matrix.row_splits.len() - 1;
    let width = words.min(dim + SPARE);
    check_memory(2 * width * words * size_of::<f32>(), "lower dim, or raise min_frequency")?;
    let mut basis = zeros(width, words);
    let mut product = zeros(width, words);
    randomize(basis.as_mut_slice(), seed);
    for side in [transposed, matrix].into_iter().cycle().take(2 * ROUNDS - 1) {
        multiply(side, &basis, &mut product, threads);
        // Dividing each axis by its length makes the basis orthonormal.
        project(&principal_axes(&product, width, -1.0)?, &product, &mut basis);
    }
    // The lengths of the last product's axes are the singular values. Dividing by their roots leaves their roots.
    multiply(matrix, &basis, &mut product, threads);
    drop(basis);
    let mut vectors = zeros(dim, words);
    project(&principal_axes(&product, dim, -0.5)?, &product, &mut vectors);
    Ok(vectors.data.into())
}
