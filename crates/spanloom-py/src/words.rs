//! What `spanloom.words` is built on.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::path::PathBuf;

use numpy::{AllowTypeChange, IntoPyArray, PyArrayLike2, PyUntypedArrayMethods};
use once_cell::race::OnceBox;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use spanloom::align::LabelOptions;
use spanloom::internal::files::Input;
use spanloom::words::{self, CharMap, ConllFormat, ConllReader, Query, Spacing, legacy};
use spanloom::{Options, Span};

use crate::align;
use crate::arguments::{self, Any, Text, choice};
use crate::batch::Batch;
use crate::forks::Exclusive;
use crate::labels::{Labels, PICKLE_VERSION, check_pickle_version};
use crate::tokenizer::Tokenizer;
use crate::{OrRaise, arrays, detached, detached_if_long};

type Pairs = Vec<(u32, u32)>;
type Lists = (Vec<String>, Vec<Option<u32>>, Pairs);
type Window = (Vec<u32>, usize, String, Lists);

fn pairs(spans: &[Span]) -> Pairs {
    spans.iter().map(|span| (span.start, span.end)).collect()
}

fn lists(map: CharMap) -> Lists {
    (map.items, map.char_to_item, pairs(&map.spans))
}

fn spacing(compact_dashes: bool, lang: Option<&str>, legacy: bool) -> PyResult<Spacing> {
    if legacy && lang.is_some() {
        return Err(PyValueError::new_err("the legacy code knows no languages; leave out lang or legacy"));
    }
    Ok(Spacing::new().compact_dashes(compact_dashes).language(lang.map(choice).transpose()?))
}

/// Joins tokens into natural text. Returns the text and each token's (start, end) in it, shape (n, 2).
///
/// `lang` is "ar", "de", "en", "fa", "fr", "hi", "ja", "no", "ru", "th", "ur" or "zh". Without it, a language's rules
/// apply only if the tokens show that language.
#[pyfunction]
#[pyo3(signature = (tokens, compact_dashes=false, *, lang=None, legacy=false))]
pub(crate) fn detokenize<'py>(
    py: Python<'py>,
    tokens: &Any,
    compact_dashes: bool,
    lang: Option<&str>,
    legacy: bool,
) -> PyResult<(String, Any<'py>)> {
    // Borrowing from a list is cheaper than sharing each string, which matters for work this small.
    let listed: Option<Vec<_>> = tokens.cast::<PyList>().ok().map(|list| list.iter().collect());
    let borrowed = listed.as_ref().and_then(|items| {
        items.iter().map(|item| item.cast::<PyString>().ok()?.to_str().ok()).collect::<Option<Vec<_>>>()
    });
    let shared = if borrowed.is_none() { arguments::texts("tokens", tokens)? } else { Vec::new() };
    let (tokens, spacing) = (
        borrowed.unwrap_or_else(|| shared.iter().map(AsRef::as_ref).collect()),
        spacing(compact_dashes, lang, legacy)?,
    );
    let work =
        || if legacy { legacy::detokenize(&tokens, compact_dashes) } else { Ok(words::detokenize(&tokens, &spacing)) };
    let sentence = detached_if_long(py, tokens.len(), work)?;
    Ok((sentence.text, tuples(py, &sentence.spans)?))
}

/// Spans as a list of tuples. Those of short words in short sentences are made once, and shared.
fn tuples<'py>(py: Python<'py>, spans: &[Span]) -> PyResult<Any<'py>> {
    const LENS: u32 = 16;
    static COMMON: OnceBox<Vec<Py<PyTuple>>> = OnceBox::new();
    let tuple = |start: u32, end: u32| (start, end).into_pyobject(py);
    let common = COMMON.get_or_try_init(|| {
        let all = (0..256 * LENS).map(|at| tuple(at / LENS, at / LENS + at % LENS).map(Bound::unbind));
        all.collect::<PyResult<Vec<_>>>().map(Box::new)
    })?;
    let one = |span: &Span| match common.get(span.start as usize * LENS as usize + span.len()) {
        Some(made) if span.len() < LENS as usize => Ok(made.bind(py).clone()),
        _ => tuple(span.start, span.end),
    };
    Ok(PyList::new(py, spans.iter().map(one).collect::<PyResult<Vec<_>>>()?)?.into_any())
}

/// For each word, the numbers of its subwords, counted from 1.
#[pyfunction]
#[pyo3(signature = (original_spans, encoding_offsets, *, legacy=false))]
pub(crate) fn calculate_spans(original_spans: &Any, encoding_offsets: &Any, legacy: bool) -> PyResult<Vec<Vec<u32>>> {
    let (own, subwords) =
        (arguments::spans("original_spans", original_spans)?, arguments::spans("encoding_offsets", encoding_offsets)?);
    let calculate = if legacy { legacy::calculate_spans } else { words::calculate_spans };
    detached_if_long(original_spans.py(), subwords.len(), || calculate(&own, &subwords))
}

#[pyfunction]
pub(crate) fn subtokenize<'py>(
    tokens: &Any<'py>,
    tokenizer: &Tokenizer,
    compact_dashes: bool,
    lang: Option<&str>,
    legacy: bool,
) -> PyResult<(Any<'py>, Any<'py>)> {
    let (py, tokens, spacing) =
        (tokens.py(), arguments::texts("tokens", tokens)?, spacing(compact_dashes, lang, legacy)?);
    let mask = detached_if_long(py, tokens.len(), || match legacy {
        true => legacy::subtokenize(&tokens, &tokenizer.0, compact_dashes),
        false => words::mask(&words::detokenize(&tokens, &spacing), &tokenizer.0),
    })?;
    let (rows, ids) = (mask.ids.len(), mask.ids.into_iter().map(i64::from).collect::<Vec<_>>());
    Ok((ids.into_pyarray(py).into_any(), arrays::matrix(py, rows, mask.words, mask.cells)))
}

/// Encoded sentences with the tokens of each word.
// What Python reads is built once, so that reading it in a loop copies nothing.
#[pyclass(frozen, module = "spanloom.words")]
pub(crate) struct Subtokenized {
    found: words::Subtokenized<Text>,
    /// A row for each sentence.
    #[pyo3(get)]
    batch: Py<Batch>,
    /// The text of each sentence.
    #[pyo3(get)]
    texts: Py<PyList>,
    /// For the words of all sentences: (start, end) in the text.
    #[pyo3(get)]
    word_spans: Py<PyAny>,
    /// For the words of all sentences: (first, last + 1) among the tokens of the row.
    #[pyo3(get)]
    ranges: Py<PyAny>,
    /// Sentence `i` has the words `word_splits[i]:word_splits[i + 1]`.
    #[pyo3(get)]
    word_splits: Py<PyAny>,
}

fn read_only(array: Any) -> PyResult<Py<PyAny>> {
    array.getattr("flags")?.setattr("writeable", false)?;
    Ok(array.unbind())
}

impl Subtokenized {
    fn new(
        found: words::Subtokenized<Text>,
        texts: Bound<PyList>,
        word_spans: impl IntoIterator<Item = Span>,
    ) -> PyResult<Self> {
        let py = texts.py();
        Ok(Self {
            batch: Py::new(py, Batch(found.batch.clone()))?,
            texts: texts.unbind(),
            word_spans: read_only(arrays::pairs(py, word_spans))?,
            ranges: read_only(arrays::pairs(py, found.ranges.iter().cloned()))?,
            word_splits: read_only(arrays::int32(py, found.word_splits.iter().copied()))?,
            found,
        })
    }
}

#[pymethods]
impl Subtokenized {
    /// A float32 vector for each word, from one for each token, flat or padded. `mode` is "mean", "first" or "last".
    #[pyo3(signature = (vectors, mode="mean", *, side=None))]
    fn pool<'py>(&self, vectors: &Any<'py>, mode: &str, side: Option<&str>) -> PyResult<Any<'py>> {
        let py = vectors.py();
        let found = &self.found;
        let array = align::as_array(vectors)?;
        let mode = choice(mode)?;
        let dim = array.getattr("shape")?.extract::<Vec<usize>>()?.pop().unwrap_or(0);
        let flat = align::per_token::<f32>(&found.batch, "vectors", &array, Some(dim), side.map(choice).transpose()?)?;
        let tokens = found.batch.ids().len();
        if flat.len() != dim * tokens {
            return Err(PyValueError::new_err(format!("there must be one vector for each of the {tokens} tokens")));
        }
        let pooled = detached(py, || words::pool(&flat, dim, found.flat_ranges(), mode))?;
        Ok(arrays::matrix(py, found.ranges.len(), dim, pooled))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (u32, Bound<'py, PyTuple>))> {
        let listed = |array: &Py<PyAny>| array.bind(py).call_method0("tolist");
        let state =
            (&self.batch, &self.texts, listed(&self.word_spans)?, listed(&self.ranges)?, &self.found.word_splits);
        Ok((py.get_type::<Self>().getattr("_restore")?, (PICKLE_VERSION, state.into_pyobject(py)?)))
    }

    /// Stored pickles call this by its name.
    #[staticmethod]
    fn _restore(version: u32, state: &Any) -> PyResult<Self> {
        check_pickle_version(version)?;
        let (batch, texts, word_spans, ranges, word_splits): (Bound<Batch>, Bound<PyList>, Any, Any, Vec<usize>) =
            state.extract()?;
        let ranges = arguments::spans("ranges", &ranges)?.into_iter().map(Span::range).collect();
        let found = words::Subtokenized::from_parts(batch.get().0.clone(), ranges, word_splits).or_raise()?;
        Self::new(found, texts, arguments::spans("word_spans", &word_spans)?)
    }
}

#[pyfunction]
pub(crate) fn subtokenize_batch(
    sentences: &Any,
    tokenizer: &Tokenizer,
    compact_dashes: bool,
    lang: Option<&str>,
    max_length: Option<i64>,
    threads: Option<i64>,
) -> PyResult<Subtokenized> {
    let (py, spacing) = (sentences.py(), spacing(compact_dashes, lang, false)?);
    let options = Options::new()
        .max_length(arguments::optional_size("max_length", max_length)?)
        .threads(arguments::threads(threads)?);
    let sentences =
        arguments::each("sentences", sentences, |row, sentence| match sentence.getattr_opt("word_spans")? {
            Some(spans) => Ok(words::Detokenized::new(
                sentence.getattr("text")?.extract::<String>()?,
                arguments::spans("word_spans", &spans)?,
            )),
            None => Ok(words::detokenize(&arguments::texts(&format!("sentences[{row}]"), sentence)?, &spacing)),
        })?;
    let found = detached(py, || words::subtokenize(&sentences, &tokenizer.0, &options))?;
    let texts = PyList::new(py, sentences.iter().map(|sentence| &sentence.text))?;
    Subtokenized::new(found, texts, sentences.iter().flat_map(|sentence| sentence.spans.iter().copied()))
}

#[pyfunction]
pub(crate) fn pool<'py>(vectors: &Any<'py>, ranges: &Any, mode: &str) -> PyResult<Any<'py>> {
    let (array, ranges) = (align::as_array(vectors)?, arguments::spans("ranges", ranges)?);
    let array: PyArrayLike2<f32, AllowTypeChange> =
        array.extract().map_err(|_| PyValueError::new_err("vectors must have the shape (tokens, dim)"))?;
    let (dim, flat) = (array.shape()[1], array.as_array().iter().copied().collect::<Vec<_>>());
    let pooled = words::pool(&flat, dim, ranges.iter().map(|range| range.range()), choice(mode)?).or_raise()?;
    Ok(arrays::matrix(vectors.py(), ranges.len(), dim, pooled))
}

/// Splits a text into ASCII runs and single characters. Returns the words, each character's word, and each word's span.
#[pyfunction]
#[pyo3(signature = (text, *, legacy=false))]
pub(crate) fn wordize_and_map(text: &Any, legacy: bool) -> PyResult<Lists> {
    arguments::with_text(text, |text| {
        Ok(if legacy { legacy::wordize_and_map(text) } else { words::wordize_and_map(text) })
    })
    .map(lists)
}

#[pyfunction]
pub(crate) fn tokenize_and_map(py: Python, tokenizer: &Tokenizer, text: &Any, legacy: bool) -> PyResult<Lists> {
    let (text, map) =
        (arguments::text("text", text)?, if legacy { legacy::tokenize_and_map } else { words::tokenize_and_map });
    detached_if_long(py, text.as_ref().len(), || map(&tokenizer.0, text.as_ref())).map(lists)
}

#[pyfunction]
pub(crate) fn query_windows(
    tokenizer: &Tokenizer,
    text: &Any,
    query_ids: &Any,
    window_size: Option<i64>,
    max_len: i64,
    legacy: bool,
) -> PyResult<Vec<Window>> {
    let query = Query::new()
        .window_size(arguments::optional_size("window_size", window_size)?)
        .max_len(arguments::size("max_len", max_len)?);
    let (py, text, positions) = (text.py(), arguments::text("text", text)?, arguments::wholes("query_ids", query_ids)?);
    let windows = if legacy { legacy::query_windows } else { words::query_windows };
    let found = detached_if_long(py, text.as_ref().len(), || windows(&tokenizer.0, text.as_ref(), &positions, &query))?;
    Ok(found.into_iter().map(|window| (window.input_ids, window.position_id, window.text, lists(window.map))).collect())
}

/// The sentences of a file, as tuples.
#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Sentences(Exclusive<ConllReader>);

#[pymethods]
impl Sentences {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        is_conllu: bool,
        lang: Option<&str>,
        encoding: Option<&str>,
        word_column: Option<isize>,
        tag_column: Option<isize>,
    ) -> PyResult<Self> {
        let format = if is_conllu { ConllFormat::Conllu } else { ConllFormat::Tagged(spacing(false, lang, false)?) };
        let charset = encoding.map(choice).transpose()?;
        // Opening a named pipe waits for its writer, which may be another thread of this program.
        let input = detached(py, || Input::open(&path, charset))?;
        let reader = ConllReader::new(input, format).word_column(word_column).tag_column(tag_column);
        Ok(Self(reader.into()))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        let Some(one) = detached(py, || self.0.lock()?.next().transpose())? else {
            return Ok(None);
        };
        let entities: Vec<_> =
            one.entities().into_iter().map(|entity| (entity.span.start, entity.span.end, entity.name)).collect();
        let fields =
            (one.text, one.words, pairs(&one.word_spans), one.tags, entities, one.columns, one.line, one.metadata);
        Ok(Some(fields.into_pyobject(py)?.into_any()))
    }

    /// Windows and labels for all that remain.
    fn label(
        &self,
        py: Python,
        tokenizer: &Tokenizer,
        max_tokens: i64,
        overlap: i64,
        scheme: &str,
        subwords: &str,
        names: Option<&Any>,
    ) -> PyResult<(Batch, Labels)> {
        let options = LabelOptions::new()
            .scheme(choice(scheme)?)
            .subwords(choice(subwords)?)
            .names(names.map(crate::labels::names).transpose()?);
        let budget = align::budget(max_tokens, overlap)?;
        let (windows, labels) = detached(py, || {
            let sentences = self.0.lock()?.by_ref().collect::<spanloom::Result<Vec<_>>>()?;
            words::label_sentences(&sentences, &tokenizer.0, budget, &options)
        })?;
        Ok((Batch(windows), Labels::new(py, labels)))
    }
}
