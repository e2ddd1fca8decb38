//! `spanloom.align`.

use pyo3::prelude::*;

use crate::encoding::Encoding;
use crate::gil::detached;
use crate::{Any, arrays};

/// Matches up two encodings of one text, such as those of two models.
///
/// Returns:
///     The smallest groups of tokens that cover the same bytes in both, as an int32 array of shape (groups, 4). The
///     row (a_start, a_end, b_start, b_end) matches the tokens a_start:a_end of `enc_a` with b_start:b_end of `enc_b`.
#[pyfunction]
pub(crate) fn align<'py>(py: Python<'py>, enc_a: &Encoding, enc_b: &Encoding) -> PyResult<Any<'py>> {
    let groups = detached(py, || spanloom::align(&enc_a.0, &enc_b.0))?;
    let edges = arrays::edges(groups.iter().flatten().cloned());
    Ok(arrays::matrix(py, groups.len(), 4, edges))
}
