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
mod files;
mod labels;
mod stream;
mod template;
mod tokenizer;
mod words;

use std::cell::Cell;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard};

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use spanloom::ErrorKind;

pyo3::import_exception!(spanloom._errors, LegacyError);
pyo3::import_exception!(spanloom._errors, OutOfRangeError);
pyo3::import_exception!(spanloom._errors, UnknownKeyError);

#[global_allocator]
static ALLOCATOR: spanloom::HugeAligned = spanloom::HugeAligned;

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

/// Runs library code while other Python threads run too. A signal's handler that raises, as Ctrl-C's does, stops it.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    thread_local!(static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) });
    let is_raised =
        || Python::try_attach(|py| py.check_signals().map_err(|error| RAISED.set(Some(error))).is_err()) == Some(true);
    let result = py.detach(|| spanloom::stop::watch(is_raised, work));
    result.ok_or_else(|| RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())))?.or_raise()
}

/// A reader that was stopped has lost its place.
fn lock<T>(reader: &Mutex<T>) -> spanloom::Result<MutexGuard<'_, T>> {
    reader.lock().map_err(|_| spanloom::bad_input!("reading this file was interrupted; open it again"))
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
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        align::{Chunk, align},
        batch::Batch,
        corpus::{
            Counts, RawVectors, build_cooccurrence, build_vocabulary, corpus_tokenize, count_words, train,
            vocabulary_from_counts,
        },
        dna::{Dna, GenomeBatch},
        encoding::{Encoding, to_html},
        labels::Labels,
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

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::adapter::register(module)?;
        super::files::register(module)
    }
}
