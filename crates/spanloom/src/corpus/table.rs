//! Co-occurrence within one stream of ids, for a vocabulary that the caller has.

use std::collections::HashMap;

use super::Sparse;
use super::counter::MAX_WINDOW;
use crate::{Error, ErrorKind, Result, bad_input, cancel, check_memory};

/// 2 GiB of cells.
const MAX_DENSE: usize = 16_384;

/// Adds `1 / d` for each two ids that stand `d` apart, up to `window`, in both orders. The table is `size` by `size`.
pub fn sparse_matrix(ids: &[i64], size: usize, window: usize) -> Result<Sparse> {
    let reach = window.min(ids.len().saturating_sub(1));
    if reach > MAX_WINDOW {
        return Err(bad_input!("window is {window}, over the limit of {MAX_WINDOW}"));
    }
    check_memory(size.saturating_mul(8), "number the tokens from 0 without gaps")?;
    if let Some(id) = ids.iter().find(|&&id| reach > 0 && usize::try_from(id).map_or(true, |id| id >= size)) {
        return Err(Error::new(
            ErrorKind::OutOfRange,
            format!("the id {id} is outside a vocabulary of {size}; number the tokens from 0 without gaps"),
        ));
    }
    type Cells<T> = HashMap<[u32; 2], T, foldhash::fast::RandomState>;
    let (mut cells, mut counts) = (Cells::<f64>::default(), Cells::<u64>::default());
    // Counting in integers and dividing once for each distance keeps rounding from adding up.
    for distance in 1..=reach {
        for (&a, &b) in ids.iter().zip(&ids[distance..]) {
            cancel::tick(8);
            *counts.entry([a.min(b) as u32, a.max(b) as u32]).or_default() += 1;
        }
        counts.drain().for_each(|(pair, count)| *cells.entry(pair).or_default() += count as f64 / distance as f64);
    }
    let both = |([a, b], value): ([u32; 2], f64)| {
        if a == b { [Some(([a, a], 2.0 * value)), None] } else { [Some(([a, b], value)), Some(([b, a], value))] }
    };
    let mut cells: Vec<_> = cells.into_iter().flat_map(both).flatten().collect();
    cells.sort_unstable_by_key(|cell| cell.0);
    let row_splits = (0..=size).map(|row| cells.partition_point(|cell| (cell.0[0] as usize) < row)).collect();
    let (columns, values) = cells.into_iter().map(|([_, column], value)| (column, value)).unzip();
    Ok(Sparse { row_splits, columns, values })
}

/// [`sparse_matrix`] with every cell, row after row.
pub fn dense_matrix(ids: &[i64], size: usize, window: usize) -> Result<Vec<f64>> {
    if size > MAX_DENSE {
        let gigabytes = (size as f64).powi(2) * 8e-9;
        return Err(bad_input!(
            "a dense table for {size} tokens would take {gigabytes:.1} GB, and the limit is {MAX_DENSE} tokens; pass sparse=True"
        ));
    }
    check_memory(size * size * 8, "pass sparse=True")?;
    let (sparse, mut cells) = (sparse_matrix(ids, size, window)?, vec![0.0; size * size]);
    (0..size).for_each(|row| sparse.row(row).for_each(|(column, value)| cells[row * size + column] = value));
    Ok(cells)
}
