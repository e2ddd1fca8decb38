//! Pickles of results. Stored pickles call the `restore_` functions by their names, so these never change.
//!
//! A result holds its tokenizer as one `bytes` object. All results of a tokenizer give the very same object, which
//! `pickle` then writes once. Equal bytes give back the same tokenizer, so it is compiled once.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};

use crate::align::Chunk;
use crate::arguments::{self, Any, Text};
use crate::batch::Batch;
use crate::dna::{GenomeBatch, Place};
use crate::encoding::Encoding;
use crate::kept::{self, Key};
use crate::tokenizer::{DecodeStream, check_pickle_version};
use crate::{OrRaise, detached, detached_if_long};

const VERSION: u32 = 1;
/// How many tokenizers are remembered with their stored form.
const REMEMBERED: usize = 4;
/// A text of this many bytes is worth sharing between the windows that are cut from it.
const LONG_TEXT: usize = 1024;

/// What `__reduce__` returns: a function and its arguments.
pub(crate) type Reduced<'py> = (Any<'py>, Bound<'py, PyTuple>);

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(restore_batch, module)?)?;
    module.add_function(wrap_pyfunction!(restore_chunk, module)?)?;
    module.add_function(wrap_pyfunction!(restore_decode_stream, module)?)?;
    module.add_function(wrap_pyfunction!(restore_encoding, module)?)?;
    module.add_function(wrap_pyfunction!(restore_genome_batch, module)?)
}

/// A call of the function `name` with the version and a tuple of fields, whose number may depend on the version.
fn reduced<'py>(py: Python<'py>, name: &str, fields: impl IntoPyObject<'py>) -> PyResult<Reduced<'py>> {
    Ok((py.import("spanloom._native")?.getattr(name)?, (VERSION, fields).into_pyobject(py)?))
}

fn damaged() -> PyErr {
    PyValueError::new_err("this pickle is damaged; make it again")
}

/// The fields of a pickle, unless it is from a later release.
fn fields_of<'py, T: FromPyObjectOwned<'py>>(version: u32, fields: &Any<'py>) -> PyResult<T> {
    check_pickle_version(version, VERSION)?;
    fields.extract().map_err(|_| damaged())
}

struct Remembered {
    tokenizer: spanloom::Tokenizer,
    stored: Py<PyBytes>,
}

/// The tokenizers that were stored or restored last, the latest at the end. The lock is held only with the GIL.
static TOKENIZERS: Mutex<Vec<Remembered>> = Mutex::new(Vec::new());

fn recall<'py>(
    py: Python<'py>,
    is_wanted: impl Fn(&Remembered) -> bool,
) -> Option<(spanloom::Tokenizer, Bound<'py, PyBytes>)> {
    let mut all = TOKENIZERS.try_lock().ok()?;
    let index = all.iter().rposition(is_wanted)?;
    all[index..].rotate_left(1);
    all.last().map(|found| (found.tokenizer.clone(), found.stored.bind(py).clone()))
}

fn remember(tokenizer: &spanloom::Tokenizer, stored: &Bound<PyBytes>) {
    if let Ok(mut all) = TOKENIZERS.try_lock() {
        if all.len() == REMEMBERED {
            all.remove(0);
        }
        all.push(Remembered { tokenizer: tokenizer.clone(), stored: stored.clone().unbind() });
    }
}

fn store_tokenizer<'py>(py: Python<'py>, tokenizer: &spanloom::Tokenizer) -> PyResult<Bound<'py, PyBytes>> {
    if let Some((_, stored)) = recall(py, |known| known.tokenizer.is_clone_of(tokenizer)) {
        return Ok(stored);
    }
    let stored = bytes(py, &detached(py, || tokenizer.store())?)?;
    remember(tokenizer, &stored);
    Ok(stored)
}

fn restore_tokenizer(stored: &Bound<PyBytes>) -> PyResult<spanloom::Tokenizer> {
    let py = stored.py();
    let content = stored.as_bytes();
    // The next result in the same pickle has the same object, which is then known without comparing its content.
    if let Some((tokenizer, _)) = recall(py, |known| known.stored.is(stored) || known.stored.as_bytes(py) == content) {
        if let Ok(mut all) = TOKENIZERS.try_lock()
            && let Some(latest) = all.last_mut()
        {
            latest.stored = stored.clone().unbind();
        }
        return Ok(tokenizer);
    }
    let tokenizer = detached(py, || spanloom::Tokenizer::restore(content))?;
    remember(&tokenizer, stored);
    Ok(tokenizer)
}

/// Unlike `PyBytes::new`, this raises `MemoryError` if there is no room.
fn bytes<'py>(py: Python<'py>, content: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, content.len(), |buffer| {
        buffer.copy_from_slice(content);
        Ok(())
    })
}

/// The caller's own string where there is one, since `pickle` writes an object that it meets again only once.
fn store_text<'py>(py: Python<'py>, text: Option<&Text>) -> PyResult<Any<'py>> {
    let text = match text {
        None | Some(Text::Null) => return Ok(py.None().into_bound(py)),
        Some(text) => text,
    };
    if let Text::Shared(shared) = text {
        let Ok(string) = (&**shared).into_pyobject(py);
        if string.is_exact_instance_of::<PyString>() {
            return Ok(string.into_any());
        }
    }
    Ok(PyString::from_bytes(py, text.as_ref().as_bytes())?.into_any())
}

/// The tokenizer, the columns and the texts.
type StoredRows<'py> = (Bound<'py, PyBytes>, Bound<'py, PyBytes>, Bound<'py, PyList>);

/// The fields of a [`Place`], in their order.
type StoredPlace = (String, u32, u32, bool, Option<u32>);

fn store_rows<'py>(py: Python<'py>, batch: &spanloom::Batch<Text>) -> PyResult<StoredRows<'py>> {
    let stored = detached(py, || batch.store())?;
    let texts = stored.texts.iter().map(|&text| store_text(py, text)).collect::<PyResult<Vec<_>>>()?;
    Ok((store_tokenizer(py, batch.tokenizer())?, bytes(py, &stored.bytes)?, PyList::new(py, texts)?))
}

fn restore_rows((tokenizer, columns, texts): StoredRows) -> PyResult<spanloom::Batch<Text>> {
    let tokenizer = restore_tokenizer(&tokenizer)?;
    let restore_text = |text: Any| {
        if text.is_none() { Ok(Text::Null) } else { arguments::text("a text", &text).map_err(|_| damaged()) }
    };
    let own_texts = texts.iter().map(restore_text).collect::<PyResult<_>>()?;
    let columns = columns.as_bytes();
    detached_if_long(texts.py(), columns.len() / 64, || spanloom::Batch::restore(&tokenizer, columns, own_texts))
}

pub(crate) fn reduce_batch<'py>(py: Python<'py>, batch: &spanloom::Batch<Text>) -> PyResult<Reduced<'py>> {
    reduced(py, "restore_batch", store_rows(py, batch)?)
}

#[pyfunction]
fn restore_batch(version: u32, fields: &Any) -> PyResult<Batch> {
    restore_rows(fields_of(version, fields)?).map(Batch)
}

pub(crate) fn reduce_encoding<'py>(py: Python<'py>, encoding: &spanloom::Encoding<Text>) -> PyResult<Reduced<'py>> {
    let (batch, _) = encoding.place();
    let stored = detached_if_long(py, encoding.source_tokens() / 16, || encoding.store())?;
    let texts = PyList::empty(py);
    for (&text, name) in stored.texts.iter().zip(["text", "pair"]) {
        let key = Key { batch, row: Some(encoding.source_row()), name };
        let is_long = text.is_some_and(|text| text.as_ref().len() >= LONG_TEXT);
        texts.append(if is_long {
            kept::constant(py, key, || store_text(py, text))?
        } else {
            store_text(py, text)?
        })?;
    }
    reduced(py, "restore_encoding", (store_tokenizer(py, batch.tokenizer())?, bytes(py, &stored.bytes)?, texts))
}

#[pyfunction]
fn restore_encoding(version: u32, fields: &Any) -> PyResult<Encoding> {
    let batch = restore_rows(fields_of(version, fields)?)?;
    batch.get(0).filter(|_| batch.len() == 1).map(Encoding).ok_or_else(damaged)
}

pub(crate) fn reduce_genome_batch<'py>(
    py: Python<'py>,
    batch: &spanloom::Batch<Text>,
    places: &[Place],
) -> PyResult<Reduced<'py>> {
    let fields =
        places.iter().map(|place| (&*place.record, place.start, place.end, place.is_reverse, place.species_id));
    reduced(py, "restore_genome_batch", (store_rows(py, batch)?, PyList::new(py, fields)?))
}

#[pyfunction]
fn restore_genome_batch(version: u32, fields: &Any) -> PyResult<Py<GenomeBatch>> {
    let (rows, stored_places): (StoredRows, Vec<StoredPlace>) = fields_of(version, fields)?;
    let batch = restore_rows(rows)?;
    if stored_places.len() != batch.len() {
        return Err(damaged());
    }
    let mut places = Vec::with_capacity(batch.len());
    for (record, start, end, is_reverse, species_id) in stored_places {
        places.push(Place { record: record.into(), start, end, is_reverse, species_id });
    }
    GenomeBatch::create(fields.py(), batch, places)
}

pub(crate) fn reduce_chunk<'py>(py: Python<'py>, chunk: &Chunk) -> PyResult<Reduced<'py>> {
    reduced(py, "restore_chunk", (&chunk.text, chunk.span, chunk.n_tokens))
}

#[pyfunction]
fn restore_chunk(version: u32, fields: &Any) -> PyResult<Chunk> {
    let (text, span, n_tokens): (Bound<PyString>, _, _) = fields_of(version, fields)?;
    Ok(Chunk { text: text.into_any().unbind(), span, n_tokens })
}

pub(crate) fn reduce_decode_stream<'py>(py: Python<'py>, stream: &DecodeStream) -> PyResult<Reduced<'py>> {
    let calls = PyList::new(py, stream.calls())?;
    reduced(py, "restore_decode_stream", (store_tokenizer(py, &stream.tokenizer)?, stream.skip_special_tokens, calls))
}

#[pyfunction]
fn restore_decode_stream(version: u32, fields: &Any) -> PyResult<DecodeStream> {
    let (tokenizer, skip_special_tokens, calls): (Bound<PyBytes>, bool, Vec<Option<u32>>) = fields_of(version, fields)?;
    let mut stream = DecodeStream::new(&restore_tokenizer(&tokenizer)?, skip_special_tokens);
    for call in calls {
        stream.call(call).or_raise()?;
    }
    Ok(stream)
}
