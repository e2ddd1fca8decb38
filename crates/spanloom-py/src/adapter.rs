//! The private functions that `spanloom._transformers` is built on.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::arguments::{self, Any};
use crate::batch::Batch;
use crate::tokenizer::Tokenizer;
use crate::{OrRaise, detached, detached_if_long};

/// Adds this module's functions to the extension.
pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decode_known, module)?)?;
    module.add_function(wrap_pyfunction!(encode_presplit, module)?)?;
    module.add_function(wrap_pyfunction!(files_of, module)?)?;
    module.add_function(wrap_pyfunction!(join_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(save_with_files, module)?)?;
    module.add_function(wrap_pyfunction!(with_components_of, module)?)?;
    module.add_function(wrap_pyfunction!(without_added_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(write_file, module)?)?;
    Ok(())
}

/// Like `encode_batch` with `offsets="hf"`, for rows that are lists of words.
#[pyfunction]
pub(crate) fn encode_presplit(
    tokenizer: &Tokenizer,
    texts: &Any,
    pairs: Option<&Any>,
    add_special_tokens: bool,
    special: &str,
    max_length: Option<i64>,
    truncation: &str,
    truncation_side: &str,
    overlap: Option<i64>,
) -> PyResult<Batch> {
    let options = arguments::limited(
        arguments::options(add_special_tokens, "char", "hf", special)?,
        max_length,
        truncation,
        truncation_side,
    )?;
    let (py, options) = (texts.py(), options.overlap(arguments::optional_size("stride", overlap)?));
    let rows = |rows| arguments::each("text", rows, |row, words| arguments::texts(&format!("row {row}: words"), words));
    let (texts, pairs) = (rows(texts)?, pairs.map(rows).transpose()?);
    detached(py, || tokenizer.0.encode_presplit(texts, pairs, &options)).map(Batch)
}

#[pyfunction]
pub(crate) fn with_components_of(py: Python, tokenizer: &Tokenizer, json: &str) -> PyResult<Tokenizer> {
    detached(py, || tokenizer.0.with_components_of(json)).map(Tokenizer)
}

#[pyfunction]
pub(crate) fn without_added_tokens(py: Python, tokenizer: &Tokenizer) -> PyResult<Tokenizer> {
    detached(py, || tokenizer.0.without_added_tokens()).map(Tokenizer)
}

#[pyfunction]
pub(crate) fn decode_known(
    py: Python,
    tokenizer: &Tokenizer,
    ids: &Any,
    skip_special_tokens: bool,
) -> PyResult<String> {
    let ids = arguments::wholes("ids", ids)?;
    detached_if_long(py, ids.len(), || tokenizer.0.decode_known(ids, skip_special_tokens))
}

#[pyfunction]
pub(crate) fn files_of(py: Python, tokenizer: &Tokenizer) -> BTreeMap<String, String> {
    py.detach(|| tokenizer.0.to_files())
}

#[pyfunction]
pub(crate) fn join_tokens(tokenizer: &Tokenizer, tokens: Vec<String>) -> PyResult<String> {
    tokenizer.0.join_tokens(tokens).or_raise()
}

/// Writes tokenizer.json and the `others` into a folder, and removes what an earlier save left there.
#[pyfunction]
pub(crate) fn save_with_files(
    py: Python,
    tokenizer: &Tokenizer,
    folder: PathBuf,
    prefix: Option<&str>,
    others: BTreeMap<String, String>,
    further_stale: Vec<String>,
) -> PyResult<()> {
    let further_stale: Vec<_> = further_stale.iter().map(String::as_str).collect();
    detached(py, || tokenizer.0.save_with_files(&folder, prefix, others, &further_stale))
}

/// Writes a file that appears only when it is whole.
#[pyfunction]
pub(crate) fn write_file(path: PathBuf, text: &str) -> PyResult<()> {
    spanloom::internal::files::write(&path, text.as_bytes()).or_raise()
}
