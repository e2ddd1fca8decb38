//! `spanloom.Tokenizer` and its stream decoder.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PySlice, PyString};
use spanloom::align::Budget;
use spanloom::{AddedToken, Column, Hub, Options, Role, Unit, UnitCursor};

use crate::align::{self, Chunk};
use crate::arguments::{self, Any, Text};
use crate::batch::Batch;
use crate::encoding::Encoding;
use crate::pickles::{self, Reduced};
use crate::{OrRaise, arrays, detached, detached_if_long};

type Files = BTreeMap<String, String>;

/// A pickle holds this number, and the model's files by name.
const PICKLE_VERSION: u32 = 1;

/// A tokenizer. It never changes, so threads, forks and pickling are safe.
#[pyclass(frozen, module = "spanloom")]
pub(crate) struct Tokenizer(pub spanloom::Tokenizer);

/// An access token, or whether to send the saved one.
#[derive(FromPyObject)]
pub(crate) enum Token {
    #[pyo3(annotation = "str")]
    Given(String),
    #[pyo3(annotation = "bool")]
    Saved(bool),
}

pub(crate) fn hub(
    revision: Option<String>,
    token: Option<Token>,
    cache_dir: Option<PathBuf>,
    local_files_only: bool,
) -> Hub {
    let hub = revision.into_iter().fold(Hub::from_env(), Hub::revision);
    let token = token.and_then(|token| match token {
        Token::Given(token) => Some(token),
        Token::Saved(wanted) => (!wanted).then(String::new),
    });
    let hub = cache_dir.into_iter().fold(token.into_iter().fold(hub, Hub::token), Hub::cache_dir);
    if local_files_only { hub.offline(true) } else { hub }
}

/// A string, a mapping of flags, or an object with those attributes.
pub(crate) fn added_token(index: usize, token: &Any, special: bool) -> PyResult<AddedToken> {
    const FIELDS: [&str; 6] = ["content", "special", "normalized", "single_word", "lstrip", "rstrip"];
    let flags = token.cast::<PyDict>().ok();
    if let Some(key) =
        flags.iter().flat_map(|flags| flags.keys()).find(|key| !FIELDS.contains(&key.to_string().as_str()))
    {
        return Err(PyValueError::new_err(format!("tokens[{index}] has the key {key:?}; the keys are {FIELDS:?}")));
    }
    let field = |name: &str| flags.map_or_else(|| token.getattr_opt(name), |flags| flags.get_item(name));
    let content = if token.is_instance_of::<PyString>() { Some(token.clone()) } else { field("content")? };
    let content = content.ok_or_else(|| {
        arguments::wrong_type(format_args!("tokens[{index}]"), "a str, or a dict with \"content\"", token)
    })?;
    let flag = |name: &str, default: bool| match token.is_instance_of::<PyString>() {
        true => Ok(default),
        false => field(name)?.map_or(Ok(default), |value| value.is_truthy()),
    };
    let mut added = AddedToken::new(arguments::text(format_args!("tokens[{index}]"), &content)?.as_ref());
    added.special = special || flag("special", false)?;
    (added.normalized, added.single_word) = (flag("normalized", !added.special)?, flag("single_word", false)?);
    (added.lstrip, added.rstrip) = (flag("lstrip", false)?, flag("rstrip", false)?);
    Ok(added)
}

#[pymethods]
impl Tokenizer {
    /// Loads a model by its name on the Hugging Face Hub, or from a folder or a file.
    #[staticmethod]
    #[pyo3(signature = (model, *, revision=None, token=None, cache_dir=None, local_files_only=false))]
    fn from_pretrained(
        py: Python,
        model: PathBuf,
        revision: Option<String>,
        token: Option<Token>,
        cache_dir: Option<PathBuf>,
        local_files_only: bool,
    ) -> PyResult<Self> {
        let hub = hub(revision, token, cache_dir, local_files_only);
        detached(py, || hub.load(model)).map(Self)
    }

    /// Loads a tokenizer.json, with the files beside it that name its special tokens.
    #[staticmethod]
    fn from_file(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || spanloom::Tokenizer::from_file(path)).map(Self)
    }

    /// Loads the text of a tokenizer.json.
    #[staticmethod]
    fn from_str(py: Python, json: &str) -> PyResult<Self> {
        detached(py, || json.parse()).map(Self)
    }

    /// Encodes a text, or a pair as one row.
    ///
    /// `unit` is "char", "utf8" or "utf16". `offsets="hf"` gives the offsets of `tokenizers` and not true spans.
    /// `special="text"` reads a typed special token as plain text.
    #[pyo3(signature = (text, pair=None, add_special_tokens=true, unit="char", offsets="source", max_length=None, *,
                        special="token", truncation="longest_first", truncation_side="right", threads=None))]
    fn encode(
        &self,
        text: &Any,
        pair: Option<&Any>,
        add_special_tokens: bool,
        unit: &str,
        offsets: &str,
        max_length: Option<i64>,
        special: &str,
        truncation: &str,
        truncation_side: &str,
        threads: Option<i64>,
    ) -> PyResult<Encoding> {
        let options =
            arguments::options(add_special_tokens, unit, offsets, special)?.threads(arguments::threads(threads)?);
        let (py, options) = (text.py(), arguments::limited(options, max_length, truncation, truncation_side)?);
        let (text, pair) =
            (arguments::text("text", text)?, pair.map(|pair| arguments::text("pair", pair)).transpose()?);
        let len = text.as_ref().len() + pair.as_ref().map_or(0, |pair| pair.as_ref().len());
        let encode = || match pair {
            Some(pair) => self.0.encode_pair(text, pair, &options),
            None => self.0.encode(text, &options),
        };
        detached_if_long(py, len, encode).map(Encoding)
    }

    /// Encodes many texts into flat columns, in parallel. `pairs` has a second text for each. See `encode`.
    ///
    /// `texts` may be a column of pyarrow, Polars or pandas, in which a null gives a null row.
    /// With an `overlap`, the tokens that `max_length` cuts off go to further rows.
    #[pyo3(signature = (texts, columns=None, threads=None, *, pairs=None, add_special_tokens=true, unit="char",
                        offsets="source", max_length=None, special="token", truncation="longest_first",
                        truncation_side="right", overlap=None))]
    fn encode_batch(
        &self,
        texts: &Any,
        columns: Option<&Any>,
        threads: Option<i64>,
        pairs: Option<&Any>,
        add_special_tokens: bool,
        unit: &str,
        offsets: &str,
        max_length: Option<i64>,
        special: &str,
        truncation: &str,
        truncation_side: &str,
        overlap: Option<i64>,
    ) -> PyResult<Batch> {
        let mut options =
            arguments::options(add_special_tokens, unit, offsets, special)?.threads(arguments::threads(threads)?);
        options = options.overlap(arguments::optional_size("overlap", overlap)?);
        if let Some(columns) = columns {
            options = options
                .columns(&arguments::each("columns", columns, |_, name| arguments::choice::<Column>(name.extract()?))?);
        }
        let (py, options) = (texts.py(), arguments::limited(options, max_length, truncation, truncation_side)?);
        let (texts, pairs) = (
            arguments::nullable_texts("texts", texts)?,
            pairs.map(|pairs| arguments::nullable_texts("pairs", pairs)).transpose()?,
        );
        let encode = || match pairs {
            Some(pairs) => self.0.encode_pairs(texts, pairs, &options),
            None => self.0.encode_batch(texts, &options),
        };
        detached(py, || Ok(encode()?.with_nulls(Text::is_null))).map(Batch)
    }

    /// Cuts each text into overlapping windows that keep its spans. `prefix` has a question for each text.
    ///
    /// By default windows overlap by 128 tokens. Those with room for no more than that overlap by a third.
    #[pyo3(signature = (texts, max_tokens=384, overlap=None, prefix=None, *, add_special_tokens=true, unit="char",
                        offsets="source", special="token", threads=None))]
    fn windows(
        &self,
        texts: &Any,
        max_tokens: i64,
        overlap: Option<i64>,
        prefix: Option<&Any>,
        add_special_tokens: bool,
        unit: &str,
        offsets: &str,
        special: &str,
        threads: Option<i64>,
    ) -> PyResult<Batch> {
        let options =
            arguments::options(add_special_tokens, unit, offsets, special)?.threads(arguments::threads(threads)?);
        let py = texts.py();
        let max_tokens = arguments::size("max_tokens", max_tokens)?;
        let overlap = arguments::optional_size("overlap", overlap)?;
        let texts = arguments::nullable_texts("texts", texts)?;
        let prefixes = prefix.map(|prefix| arguments::nullable_texts("prefix", prefix)).transpose()?;
        let cut = || match overlap {
            Some(overlap) => self.0.windows(texts, prefixes, Budget::new(max_tokens).overlap(overlap), &options),
            None => self.0.windows_with_default_overlap(texts, prefixes, max_tokens, &options),
        };
        detached(py, || Ok(cut()?.with_nulls(Text::is_null))).map(Batch)
    }

    /// Cuts a text into slices that each fit `max_tokens` when encoded alone, at the best boundaries in reach.
    #[pyo3(signature = (text, max_tokens=256, overlap=0, add_special_tokens=true, *, unit="char", special="token", threads=None))]
    fn chunks(
        &self,
        text: &Any,
        max_tokens: i64,
        overlap: i64,
        add_special_tokens: bool,
        unit: &str,
        special: &str,
        threads: Option<i64>,
    ) -> PyResult<Vec<Chunk>> {
        let options =
            arguments::options(add_special_tokens, unit, "source", special)?.threads(arguments::threads(threads)?);
        let (py, budget, source) = (text.py(), align::budget(max_tokens, overlap)?, arguments::text("text", text)?);
        let chunks = detached(py, || self.0.chunks(source.as_ref(), budget, &options))?;
        // Slicing the caller's string keeps any lone surrogates.
        let mut cursor = UnitCursor::new(source.as_ref(), Unit::Char);
        let convert = |chunk: spanloom::align::Chunk| {
            let start = chunk.text.as_ptr().addr() - source.as_ref().as_ptr().addr();
            let [start, end] = [start, start + chunk.text.len()].map(|byte| cursor.position(byte) as isize);
            let text = text.get_item(PySlice::new(py, start, end, 1))?.unbind();
            Ok(Chunk { text, span: (chunk.span.start, chunk.span.end), n_tokens: chunk.n_tokens })
        };
        chunks.into_iter().map(convert).collect()
    }

    /// A transformers tokenizer that runs on spanloom. `settings` overrule those of tokenizer_config.json.
    #[pyo3(signature = (**settings))]
    fn for_transformers<'py>(this: &Bound<'py, Self>, settings: Option<&Bound<'py, PyDict>>) -> PyResult<Any<'py>> {
        this.py().import("spanloom._transformers")?.call_method("wrap", (this,), settings)
    }

    /// The number of tokens in each text, without framing tokens.
    #[pyo3(signature = (texts, *, special="token", threads=None))]
    fn count<'py>(&self, texts: &Any<'py>, special: &str, threads: Option<i64>) -> PyResult<Any<'py>> {
        let options =
            Options::new().unit(Unit::Char).special(arguments::choice(special)?).threads(arguments::threads(threads)?);
        let (py, texts) = (texts.py(), arguments::nullable_texts("texts", texts)?);
        Ok(arrays::int32(py, detached(py, || self.0.count(&texts, &options))?))
    }

    /// The text of some ids. An unknown id is a ValueError.
    #[pyo3(signature = (ids, skip_special_tokens=false))]
    fn decode(&self, py: Python, ids: &Any, skip_special_tokens: bool) -> PyResult<String> {
        let ids = arguments::wholes("ids", ids)?;
        detached_if_long(py, ids.len(), || self.0.decode(&ids, skip_special_tokens))
    }

    /// The text of each row of ids, or of each row of a Batch.
    #[pyo3(signature = (rows, skip_special_tokens=false))]
    fn decode_batch(&self, py: Python, rows: &Any, skip_special_tokens: bool) -> PyResult<Vec<String>> {
        let rows = arguments::each("rows", rows, |index, row| match row.cast::<Encoding>() {
            Ok(encoding) => Ok(encoding.get().0.ids().to_vec()),
            Err(_) => arguments::wholes(&format!("rows[{index}]"), row),
        })?;
        detached(py, || self.0.decode_batch(&rows, skip_special_tokens))
    }

    /// A decoder for ids that arrive one by one.
    #[pyo3(signature = (skip_special_tokens=false))]
    fn decode_stream(&self, skip_special_tokens: bool) -> DecodeStream {
        DecodeStream::new(&self.0, skip_special_tokens)
    }

    /// The id of the padding token, or None.
    #[getter]
    fn pad_id(&self) -> Option<u32> {
        self.0.role_id(Role::Pad)
    }

    /// The id of the token that begins a text, or None.
    #[getter]
    fn bos_id(&self) -> Option<u32> {
        self.0.role_id(Role::Bos)
    }

    /// The id of the token that ends a text, or None.
    #[getter]
    fn eos_id(&self) -> Option<u32> {
        self.0.role_id(Role::Eos)
    }

    /// The id of the unknown token, or None.
    #[getter]
    fn unk_id(&self) -> Option<u32> {
        self.0.role_id(Role::Unk)
    }

    /// The id of the classification token, or None.
    #[getter]
    fn cls_id(&self) -> Option<u32> {
        self.0.role_id(Role::Cls)
    }

    /// The id of the separator, or None.
    #[getter]
    fn sep_id(&self) -> Option<u32> {
        self.0.role_id(Role::Sep)
    }

    /// The id of the mask token, or None.
    #[getter]
    fn mask_id(&self) -> Option<u32> {
        self.0.role_id(Role::Mask)
    }

    /// The number of distinct tokens, added tokens included.
    #[getter]
    fn vocab_size(&self) -> usize {
        self.0.vocab_size()
    }

    /// The truncation and padding stored in the model's files. They are never applied unasked.
    #[getter]
    fn stored_limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (limits, found) = (self.0.stored_limits(), PyDict::new(py));
        let sizes = [
            ("max_length", limits.max_length),
            ("stride", limits.stride),
            ("pad_to", limits.pad_to),
            ("pad_to_multiple_of", limits.pad_to_multiple_of),
            ("model_max_length", limits.model_max_length),
        ];
        sizes.into_iter().try_for_each(|(name, size)| found.set_item(name, size))?;
        found.set_item("truncation", limits.truncation.map(|choice| choice.to_string()))?;
        found.set_item("truncation_side", limits.truncation_side.map(|choice| choice.to_string()))?;
        found.set_item("padding_side", limits.padding_side.map(|choice| choice.to_string()))?;
        Ok(found)
    }

    /// How many framing tokens a row with one text, or with a pair, gets.
    #[pyo3(signature = (pair=false))]
    fn num_special_tokens(&self, pair: bool) -> PyResult<usize> {
        self.0.num_special_tokens(pair).or_raise()
    }

    /// Every token with its id.
    fn get_vocab<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.vocab().into_py_dict(py)
    }

    /// The id of a token, or None.
    fn token_to_id(&self, token: &Any) -> PyResult<Option<u32>> {
        Ok(self.0.token_to_id(arguments::text("token", token)?.as_ref()))
    }

    /// The token with an id, or None.
    fn id_to_token(&self, id: i64) -> Option<&str> {
        self.0.id_to_token(id.try_into().ok()?)
    }

    /// A new tokenizer with more added tokens. Each is a str, or a dict of "content" and any of the flags "special",
    /// "normalized", "single_word", "lstrip" and "rstrip".
    #[pyo3(signature = (tokens, *, special=false))]
    fn with_added_tokens(&self, py: Python, tokens: &Any, special: bool) -> PyResult<Self> {
        let tokens = arguments::each("tokens", tokens, |index, token| added_token(index, token, special))?;
        detached(py, || self.0.with_added_tokens(tokens)).map(Self)
    }

    /// The text of a tokenizer.json that `tokenizers` 0.23 loads to the same ids.
    fn to_str(&self, py: Python) -> String {
        py.detach(|| self.0.to_json())
    }

    /// Writes a tokenizer.json. Given a folder, it does as `save_pretrained` does.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    /// Writes tokenizer.json into a folder, with the files that name the special tokens and hold the chat template.
    fn save_pretrained(&self, py: Python, folder: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save_pretrained(folder))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (u32, Files))> {
        Ok((
            py.import("spanloom._native")?.getattr("restore_tokenizer")?,
            (PICKLE_VERSION, py.detach(|| self.0.to_files())),
        ))
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Any) -> Py<Self> {
        this
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

pub(crate) fn check_pickle_version(version: u32, newest: u32) -> PyResult<()> {
    if !(1..=newest).contains(&version) {
        return Err(PyValueError::new_err(format!(
            "this pickle has version {version}, and only up to {newest} is known; upgrade spanloom"
        )));
    }
    Ok(())
}

/// Stored pickles call this by its name and module.
#[pyfunction]
pub(crate) fn restore_tokenizer(py: Python, version: u32, files: &Any) -> PyResult<Tokenizer> {
    check_pickle_version(version, PICKLE_VERSION)?;
    let files = files.extract()?;
    detached(py, || spanloom::Tokenizer::from_file_texts(files)).map(Tokenizer)
}

/// Decodes ids one by one.
#[pyclass(module = "spanloom")]
#[derive(Clone)]
pub(crate) struct DecodeStream {
    stream: spanloom::DecodeStream,
    pub tokenizer: spanloom::Tokenizer,
    pub skip_special_tokens: bool,
    /// Every id so far, and `FINISH` for each call of `finish`. A pickle repeats these calls, so that its format does
    /// not depend on what the decoder holds back.
    calls: Vec<u32>,
}

/// No token has this id.
const FINISH: u32 = u32::MAX;

impl DecodeStream {
    pub fn new(tokenizer: &spanloom::Tokenizer, skip_special_tokens: bool) -> Self {
        let stream = tokenizer.decode_stream(skip_special_tokens);
        Self { stream, tokenizer: tokenizer.clone(), skip_special_tokens, calls: Vec::new() }
    }

    /// Takes a step with an id, or finishes without one.
    pub fn call(&mut self, id: Option<u32>) -> spanloom::Result<String> {
        let text = match id {
            Some(id) => self.stream.step(id)?,
            None => self.stream.finish()?,
        };
        self.calls.push(id.unwrap_or(FINISH));
        Ok(text)
    }

    /// The argument of each [`DecodeStream::call`] so far.
    pub fn calls(&self) -> impl ExactSizeIterator<Item = Option<u32>> {
        self.calls.iter().map(|&id| (id != FINISH).then_some(id))
    }
}

#[pymethods]
impl DecodeStream {
    /// The text that this id adds. It is empty while a character is unfinished.
    fn step(&mut self, id: &Any) -> PyResult<String> {
        self.call(Some(arguments::whole("id", id)?)).or_raise()
    }

    /// What is still held back, with U+FFFD for an unfinished character. Call it after the last id.
    fn finish(&mut self) -> PyResult<String> {
        self.call(None).or_raise()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickles::reduce_decode_stream(py, self)
    }

    fn __copy__(&self) -> Self {
        self.clone()
    }

    fn __deepcopy__(&self, _memo: &Any) -> Self {
        self.clone()
    }
}
