//! The private functions on which `spanloom._hf`, the transformers back end, is built.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::batch::Batch;
use crate::errors::OrRaise;
use crate::gil::{detached, detached_if_long};
use crate::text::Text;
use crate::tokenizer::Tokenizer;
use crate::{Any, arguments, vocabulary};

/// Like `Tokenizer.encode_batch` with `offsets="hf"`, for rows that are lists of words.
#[pyfunction]
pub(crate) fn encode_presplit(
    py: Python,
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
    let options = arguments::options(add_special_tokens, "char", "hf", special)?;
    let options = arguments::with_truncation(options, max_length, truncation, truncation_side)?;
    // The user of transformers passed the overlap as `stride`, so an error calls it that.
    let options = options.overlap(arguments::optional_size("stride", overlap)?);
    let texts = word_lists(texts)?;
    let pairs = pairs.map(word_lists).transpose()?;
    detached(py, || tokenizer.0.encode_presplit(texts, pairs, &options)).map(Batch)
}

fn word_lists(rows: &Any) -> PyResult<Vec<Vec<Text>>> {
    arguments::each("text", rows, |row, words| arguments::texts(&format!("row {row}: words"), words))
}

/// A tokenizer with the model of `tokenizer`, and the other components of `json`, the text of a tokenizer.json.
#[pyfunction]
pub(crate) fn with_components_of(py: Python, tokenizer: &Tokenizer, json: &str) -> PyResult<Tokenizer> {
    detached(py, || tokenizer.0.with_components_of(json)).map(Tokenizer)
}

/// A tokenizer like `tokenizer` that has no added tokens.
#[pyfunction]
pub(crate) fn without_added_tokens(py: Python, tokenizer: &Tokenizer) -> PyResult<Tokenizer> {
    detached(py, || tokenizer.0.without_added_tokens()).map(Tokenizer)
}

/// Like `Tokenizer.decode`, but it passes over unknown ids, as transformers does.
#[pyfunction]
pub(crate) fn decode_known(
    py: Python,
    tokenizer: &Tokenizer,
    ids: &Any,
    skip_special_tokens: bool,
) -> PyResult<String> {
    let ids = arguments::integers("ids", ids)?;
    detached_if_long(py, ids.len(), || tokenizer.0.decode_known(ids, skip_special_tokens))
}

/// The text of each file that describes the tokenizer, by the file's name.
#[pyfunction]
pub(crate) fn files_of(py: Python, tokenizer: &Tokenizer) -> BTreeMap<String, String> {
    py.detach(|| tokenizer.0.to_files())
}

/// The text that the tokenizer's decoder makes of `tokens`, which are spelled as in the vocabulary.
#[pyfunction]
pub(crate) fn join_tokens(tokenizer: &Tokenizer, tokens: Vec<String>) -> PyResult<String> {
    tokenizer.0.join_tokens(tokens).or_raise()
}

/// Writes tokenizer.json and further files into a folder, and removes what an earlier save left there.
///
/// Args:
///     prefix: What the files' names start with, as transformers' `filename_prefix`.
///     others: The text of each further file, by its name.
///     further_stale: Names of files to remove besides the usual ones, unless they are written now.
#[pyfunction]
pub(crate) fn save_with_files(
    py: Python,
    tokenizer: &Tokenizer,
    folder: PathBuf,
    prefix: Option<&str>,
    others: BTreeMap<String, String>,
    further_stale: Vec<String>,
) -> PyResult<()> {
    vocabulary::warn_of_losses(py, &tokenizer.0)?;
    let further_stale: Vec<_> = further_stale.iter().map(String::as_str).collect();
    detached(py, || tokenizer.0.save_with_files(&folder, prefix, others, &further_stale))
}
