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
mod errors;
mod files;
mod forks;
mod kept;
mod labels;
mod pickles;
mod stream;
mod template;
mod tokenizer;
mod words;

use std::cell::Cell;
use std::ffi::OsString;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::errors::{OrRaise, UnknownKeyError};

#[global_allocator]
static ALLOCATOR: spanloom::internal::HugeAligned = spanloom::internal::HugeAligned;

fn warn(py: Python, warnings: impl IntoIterator<Item = String>) -> PyResult<()> {
    for warning in warnings {
        py.import("warnings")?.call_method1("warn", (warning,))?;
    }
    Ok(())
}

/// Runs library code while other Python threads run too. A signal's handler that raises, as Ctrl-C's does, stops it.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    thread_local!(static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) });
    fn has_handler_raised() -> bool {
        let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) else { return false };
        RAISED.set(Some(error));
        true
    }
    let result = py.detach(|| {
        let _without_gil = forks::WithoutGil::begin();
        spanloom::internal::cancel::watch(has_handler_raised, work)
    });
    forks::release_dropped(py);
    kept::forget_dropped(py);
    match result {
        Some(result) => result.or_raise(),
        None => Err(RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))),
    }
}

/// Like [`detached`], unless the text is so short that letting go of the interpreter would cost more than the work.
fn detached_if_long<T: Send>(py: Python, len: usize, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    if len >= 1024 {
        return detached(py, work);
    }
    forks::release_dropped(py);
    work().or_raise()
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
        super::errors::import_classes(module.py())?;
        super::forks::build_lazy_values(module.py())?;
        super::adapter::register(module)?;
        super::pickles::register(module)?;
        super::files::register(module)
    }
}
