//! Co-occurrence within one stream of ids, for a vocabulary that the caller has.

use std::collections::HashMap;

use super::Sparse;
use super::cooccurrence::MAX_WINDOW;
use crate::{Error, ErrorKind, Result, bad_input, cancel, check_memory};

/// The most tokens in a dense table, which then takes 2 GiB.
const MAX_DENSE: usize = 16_384;
const SPARSE_ADVICE: &str = "ask for a sparse table (sparse=True in Python, sparse_matrix in Rust)";

/// A value for each unordered pair of ids. The key has the lower id first.
type ByPair<T> = HashMap<[u32; 2], T, foldhash::fast::RandomState>;

struct Cell {
    row: u32,
    column: u32,
    value: f64,
}

/// The sum of `1 / d` for each pair of ids that stand `d` apart, up to `reach`.
fn weigh_pairs(ids: &[i64], reach: usize) -> ByPair<f64> {
    let mut weights = ByPair::<f64>::default();
    let mut counts = ByPair::<u64>::default();
    // Counting in integers and dividing once for each distance keeps rounding from adding up.
    for distance in 1..=reach {
        for (&a, &b) in ids.iter().zip(&ids[distance..]) {
            cancel::tick(8);
            *counts.entry([a.min(b) as u32, a.max(b) as u32]).or_default() += 1;
        }
        for (pair, count) in counts.drain() {
            *weights.entry(pair).or_default() += count as f64 / distance as f64;
        }
    }
    weights
}

/// Adds `1 / d` for each two ids that stand `d` apart, up to `window`, in both orders. The table is `size` by `size`.
///
/// ```
/// let table = spanloom::corpus::sparse_matrix(&[0, 1, 2], 3, 2)?;
/// assert_eq!(table.row(0).collect::<Vec<_>>(), [(1, 1.0), (2, 0.5)]);
/// # Ok::<(), spanloom::Error>(())
/// ```
pub fn sparse_matrix(ids: &[i64], size: usize, window: usize) -> Result<Sparse> {
    let reach = window.min(ids.len().saturating_sub(1));
    if reach > MAX_WINDOW {
        return Err(bad_input!("window is {window}, over the limit of {MAX_WINDOW}"));
    }
    check_memory(size.saturating_mul(8), "number the tokens from 0 without gaps")?;
    let is_outside = |id: i64| !usize::try_from(id).is_ok_and(|id| id < size);
    // Without any pair, no id is used as an index.
    if reach > 0
        && let Some(id) = ids.iter().find(|&&id| is_outside(id))
    {
        let message = format!("the id {id} is outside a vocabulary of {size}; number the tokens from 0 without gaps");
        return Err(Error::new(ErrorKind::OutOfRange, message));
    }

    let mut cells = Vec::new();
    for ([low, high], value) in weigh_pairs(ids, reach) {
        if low == high {
            // Both orders fall on the same cell.
            cells.push(Cell { row: low, column: low, value: 2.0 * value });
        } else {
            cells.push(Cell { row: low, column: high, value });
            cells.push(Cell { row: high, column: low, value });
        }
    }
    cells.sort_unstable_by_key(|cell| (cell.row, cell.column));
    let row_splits = (0..=size).map(|row| cells.partition_point(|cell| (cell.row as usize) < row)).collect();
    let (columns, values) = cells.into_iter().map(|cell| (cell.column, cell.value)).unzip();
    Ok(Sparse { row_splits, columns, values })
}

/// [`sparse_matrix`] with every cell, row after row.
pub fn dense_matrix(ids: &[i64], size: usize, window: usize) -> Result<Vec<f64>> {
    if size > MAX_DENSE {
        let gigabytes = (size as f64).powi(2) * 8e-9;
        return Err(bad_input!(
            "a dense table for {size} tokens would take {gigabytes:.1} GB, and the limit is {MAX_DENSE} tokens; \
             {SPARSE_ADVICE}"
        ));
    }
    check_memory(size * size * size_of::<f64>(), SPARSE_ADVICE)?;
    let sparse = sparse_matrix(ids, size, window)?;
    let mut cells = vec![0.0; size * size];
    for row in 0..size {
        for (column, value) in sparse.row(row) {
            cells[row * size + column] = value;
        }
    }
    Ok(cells)
}
