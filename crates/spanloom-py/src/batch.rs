//! `spanloom.Batch`.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::arguments::{Any, Text};
use crate::arrays;
use crate::encoding::Encoding;

/// Many rows of tokens as flat int32 columns. Row `i` is `row_splits[i]:row_splits[i + 1]`, or `batch[i]`.
#[pyclass(frozen, sequence, module = "spanloom")]
pub(crate) struct Batch(pub spanloom::Batch<Text>);

#[pymethods]
impl Batch {
    /// The ids of all rows.
    #[getter]
    fn ids<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| Ok(this.0.ids()))
    }

    /// The spans of all rows, each within its own text, shape (n, 2). None if the column was left out.
    #[getter]
    fn spans<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Any<'py>>> {
        this.get().0.spans().is_ok().then(|| arrays::view(this, |this| this.0.spans())).transpose()
    }

    /// The word ids of all rows. None if the column was left out.
    #[getter]
    fn word_ids<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Any<'py>>> {
        this.get().0.word_ids().is_ok().then(|| arrays::view(this, |this| this.0.word_ids())).transpose()
    }

    /// The rows' boundaries in the flat columns: one more than there are rows.
    #[getter]
    fn row_splits<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| Ok(this.0.row_splits()))
    }

    /// The index of the text that each row came from.
    #[getter]
    fn source_rows<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.source_rows())
    }

    /// The type ids of all rows.
    #[getter]
    fn type_ids<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.type_ids())
    }

    /// For all rows: 0 for tokens of the first text, 1 for those of its pair, -1 for framing tokens.
    #[getter]
    fn sequence_ids<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.sequence_ids())
    }

    /// For all rows: 1 for framing tokens.
    #[getter]
    fn special_tokens_mask<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.special_tokens_mask())
    }

    /// How many tokens of its texts each row leaves out.
    #[getter]
    fn truncated<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.iter().map(|row| row.truncated()))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__(&self, index: isize) -> PyResult<Encoding> {
        let row = if index < 0 { self.0.len().checked_add_signed(index) } else { Some(index as usize) };
        let missing = || PyIndexError::new_err(format!("there is no row {index} in a batch of {}", self.0.len()));
        row.and_then(|row| self.0.get(row)).map(Encoding).ok_or_else(missing)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        Ok(pyo3::types::PyList::new(py, self.0.iter().map(Encoding))?.try_iter()?.into_any())
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
