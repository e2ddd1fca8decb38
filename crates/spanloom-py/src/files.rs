//! The library's reading and writing of files, for the parts of the package that are written in Python.

use std::path::PathBuf;

use pyo3::prelude::*;
use spanloom::internal::files;

use crate::errors::OrRaise;
use crate::gil::detached;

/// The text of a file of at most `limit` bytes.
#[pyfunction]
pub(crate) fn read_text(py: Python, path: PathBuf, limit: usize) -> PyResult<String> {
    detached(py, || files::read_text(&path, limit))
}

/// Writes `text` to a file that appears only when it is whole.
#[pyfunction]
pub(crate) fn write_file(path: PathBuf, text: &str) -> PyResult<()> {
    files::write(&path, text.as_bytes()).or_raise()
}
