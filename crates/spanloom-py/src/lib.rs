//! The private extension of the Python package. It converts arguments and results, and computes nothing.

mod adapter;
mod align;
mod arguments;
mod arrays;
mod arrow;
mod batch;
mod corpus;
mod dna;
mod encoding;
mod stream;
mod template;
mod tokenizer;
mod words;

use std::ffi::OsString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use spanloom::ErrorKind;

pyo3::import_exception!(spanloom._errors, LegacyError);
pyo3::import_exception!(spanloom._errors, OutOfRangeError);
pyo3::import_exception!(spanloom._errors, UnknownKeyError);

/// Turns the library's errors into exceptions.
trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for spanloom::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error.kind() {
            ErrorKind::Io(kind) => std::io::Error::new(kind, error.to_string()).into(),
            ErrorKind::UnknownKey => UnknownKeyError::new_err(error.to_string()),
            ErrorKind::OutOfRange => OutOfRangeError::new_err(error.to_string()),
            ErrorKind::Legacy => LegacyError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

fn warn(py: Python, warnings: impl IntoIterator<Item = String>) -> PyResult<()> {
    static WARN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    warnings.into_iter().try_for_each(|warning| WARN.import(py, "warnings", "warn")?.call1((warning,)).map(|_| ()))
}

/// Runs library code while other Python threads run too.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    py.detach(work).or_raise()
}

/// Like [`detached`], unless the text is so short that letting go of the interpreter would cost more than the work.
fn detached_if_long<T: Send>(py: Python, len: usize, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    if len < 1024 { work().or_raise() } else { detached(py, work) }
}

#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| spanloom_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        adapter::{
            decode_known, encode_presplit, files_of, join_tokens, with_components_of, without_added_tokens, write_file,
        },
        align::{Chunk, Labels, align},
        batch::Batch,
        corpus::{
            Counts, RawVectors, build_cooccurrence, build_vocabulary, corpus_tokenize, count_words, train,
            vocabulary_from_counts,
        },
        dna::{Dna, GenomeBatch},
        encoding::{Encoding, to_html},
        run_command,
        template::{Templates, clean_text, extract_variables, pad_or_trunc},
        tokenizer::{DecodeStream, Tokenizer, restore_tokenizer},
        words::{
            Sentences, Subtokenized, calculate_spans, detokenize, pool, query_windows, subtokenize, subtokenize_batch,
            tokenize_and_map, wordize_and_map,
        },
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
