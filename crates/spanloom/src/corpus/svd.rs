//! A truncated singular value decomposition by randomized subspace iteration (Halko, Martinsson and Tropp, 2011).
//!
//! A basis is held with a column for each word, so a sparse product adds whole contiguous vectors.

use nalgebra::DMatrix;
use spanloom_core::{prefer_huge, prefetch, vectorized};

use super::Sparse;
use crate::Result;
use crate::cancel;
use crate::check_memory;
use crate::threads;

/// Directions beyond those wanted. The last wanted ones converge faster for them.
const SPARE: usize = 24;
const ROUNDS: usize = 6;

type Basis = DMatrix<f32>;

fn zeros(dim: usize, words: usize) -> Basis {
    let mut cells = Vec::with_capacity(dim * words);
    prefer_huge(&mut cells);
    cells.resize(dim * words, 0.0);
    Basis::from_vec(dim, words, cells)
}

/// Each word's new vector is the sum of the old vectors in its row. Rows are independent, so threads change nothing.
fn multiply(matrix: &Sparse<f32>, basis: &Basis, product: &mut Basis, threads: usize) {
    const ROWS: usize = 256;
    let (dim, old) = (basis.nrows(), basis.as_slice());
    threads::map(product.as_mut_slice().chunks_mut(ROWS * dim).enumerate().collect(), threads, |(index, vectors)| {
        vectorized(
            #[inline(always)]
            || {
                for (row, sum) in (index * ROWS..).zip(vectors.chunks_mut(dim)) {
                    cancel::tick((matrix.row_splits[row + 1] - matrix.row_splits[row]) * dim / 8);
                    sum.fill(0.0);
                    for cell in matrix.row_splits[row]..matrix.row_splits[row + 1] {
                        if let Some(&ahead) = matrix.columns.get(cell + 4) {
                            (0..dim)
                                .step_by(16)
                                .for_each(|at| prefetch(old.as_ptr().wrapping_add(ahead as usize * dim + at)));
                        }
                        let (value, vector) = (matrix.values[cell], &old[matrix.columns[cell] as usize * dim..][..dim]);
                        sum.iter_mut().zip(vector).for_each(|(sum, part)| *sum += value * part);
                    }
                }
            },
        )
    });
}

/// The directions within a basis, longest first, each scaled by its length to this power.
fn axes(basis: &Basis, count: usize, power: f64) -> Result<Basis> {
    let mut gram = DMatrix::<f64>::zeros(basis.nrows(), basis.nrows());
    for start in (0..basis.ncols()).step_by(2048) {
        let part = basis.columns(start, (basis.ncols() - start).min(2048));
        cancel::tick(part.len());
        gram += (part * part.transpose()).cast::<f64>();
    }
    let eigen = threads::stoppable(|| gram.symmetric_eigen())?;
    let mut order: Vec<usize> = (0..basis.nrows()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let noise = eigen.eigenvalues.max() * 1e-7;
    Ok(Basis::from_fn(count, basis.nrows(), |axis, part| match eigen.eigenvalues[order[axis]] {
        square if square > noise => (eigen.eigenvectors[(part, order[axis])] * square.powf(power / 2.0)) as f32,
        _ => 0.0,
    }))
}

fn project(axes: &Basis, basis: &Basis, product: &mut Basis) {
    for start in (0..basis.ncols()).step_by(2048) {
        let len = (basis.ncols() - start).min(2048);
        cancel::tick(len * axes.nrows());
        axes.mul_to(&basis.columns(start, len), &mut product.columns_mut(start, len));
    }
}

/// The left singular vectors, scaled by the square roots of the singular values, a word after another.
pub(super) fn embed(
    matrix: &Sparse<f32>,
    transposed: &Sparse<f32>,
    dim: usize,
    mut seed: u64,
    threads: usize,
) -> Result<Vec<f32>> {
    let words = matrix.row_splits.len() - 1;
    let width = words.min(dim + SPARE);
    check_memory(2 * width * words * size_of::<f32>(), "lower dim, or raise min_frequency")?;
    let (mut basis, mut product) = (zeros(width, words), zeros(width, words));
    // SplitMix64, written out so that a seed gives the same vectors in every release.
    basis.iter_mut().for_each(|cell| {
        seed = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB)]
            .iter()
            .fold(seed, |z, &(shift, factor)| (z ^ z >> shift).wrapping_mul(factor));
        *cell = (mixed >> 32) as i32 as f32 / i32::MAX as f32;
    });
    for side in [matrix, transposed].into_iter().cycle().skip(1).take(2 * ROUNDS - 1) {
        multiply(side, &basis, &mut product, threads);
        project(&axes(&product, width, -1.0)?, &product, &mut basis);
    }
    multiply(matrix, &basis, &mut product, threads);
    drop(basis);
    basis = zeros(dim, words);
    project(&axes(&product, dim, -0.5)?, &product, &mut basis);
    Ok(basis.data.into())
}
