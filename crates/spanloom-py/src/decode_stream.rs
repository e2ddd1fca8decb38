//! `spanloom.DecodeStream`.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use crate::errors::OrRaise;
use crate::pickles::{self, Reduced};
use crate::{Any, arguments};

/// Stands for a call of `finish` among the ids. No token has this id.
const FINISH: u32 = u32::MAX;

/// Decodes ids one by one, as a model generates them. `Tokenizer.decode_stream` gives one.
#[pyclass(module = "spanloom")]
#[derive(Clone)]
pub(crate) struct DecodeStream {
    stream: spanloom::DecodeStream,
    tokenizer: spanloom::Tokenizer,
    skip_special_tokens: bool,
    /// Every id so far, and [`FINISH`] for each call of `finish`. A pickle repeats these calls, so that its format does
    /// not depend on what the decoder holds back.
    calls: Vec<u32>,
}

impl DecodeStream {
    pub fn new(tokenizer: &spanloom::Tokenizer, skip_special_tokens: bool) -> Self {
        let stream = tokenizer.decode_stream(skip_special_tokens);
        Self { stream, tokenizer: tokenizer.clone(), skip_special_tokens, calls: Vec::new() }
    }

    /// Takes a step with an id, or finishes if there is none, and records the call.
    fn call(&mut self, id: Option<u32>) -> PyResult<String> {
        let text = match id {
            Some(id) => self.stream.step(id).or_raise()?,
            None => self.stream.finish().or_raise()?,
        };
        self.calls.push(id.unwrap_or(FINISH));
        Ok(text)
    }
}

#[pymethods]
impl DecodeStream {
    /// Takes the next `id`, and returns the text that it adds. That is empty while a character is unfinished.
    fn step(&mut self, id: &Any) -> PyResult<String> {
        let id = arguments::integer("id", id)?;
        self.call(Some(id))
    }

    /// Returns what is still held back, with U+FFFD for an unfinished character. Call it after the last id.
    fn finish(&mut self) -> PyResult<String> {
        self.call(None)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        let tokenizer = pickles::store_tokenizer(py, &self.tokenizer)?;
        let calls = PyList::new(py, self.calls.iter().map(|&id| (id != FINISH).then_some(id)))?;
        pickles::reduce(py, "restore_decode_stream", (tokenizer, self.skip_special_tokens, calls))
    }

    fn __copy__(&self) -> Self {
        self.clone()
    }

    fn __deepcopy__(&self, _memo: &Any) -> Self {
        self.clone()
    }
}

/// Restores a pickled `DecodeStream`. Stored pickles call this by its name.
#[pyfunction]
pub(crate) fn restore_decode_stream(version: u32, fields: &Any) -> PyResult<DecodeStream> {
    let (tokenizer, skip_special_tokens, calls): (Bound<PyBytes>, bool, Vec<Option<u32>>) =
        pickles::read_fields(version, fields)?;
    let mut stream = DecodeStream::new(&pickles::load_tokenizer(&tokenizer)?, skip_special_tokens);
    for id in calls {
        stream.call(id)?;
    }
    Ok(stream)
}
