//! The library's file readers, for the parts of the package that are written in Python.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::detached;

/// Adds this module's functions to the extension.
pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_text, module)?)
}

/// The text of a file of at most `limit` bytes.
#[pyfunction]
fn read_text(py: Python, path: PathBuf, limit: usize) -> PyResult<String> {
    detached(py, || spanloom::internal::files::read_text(&path, limit))
}
