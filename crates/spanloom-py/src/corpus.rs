//! What `spanloom.corpus` is built on, and `spanloom.train`.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use spanloom::corpus::{self, Cooccurrence, Counter, Sparse, VectorOptions, Vectors, WordCounter};
use spanloom::train::Trainer;

use crate::arguments::{self, Any, choice, optional_size, size};
use crate::tokenizer::Tokenizer;
use crate::{OrRaise, arrays, detached, stream, warn};

/// The three arrays of SciPy's CSR: values, columns and row boundaries.
fn csr(py: Python<'_>, matrix: Sparse) -> PyResult<Any<'_>> {
    let splits = match i32::try_from(matrix.columns.len()) {
        Ok(_) => arrays::int32(py, matrix.row_splits),
        Err(_) => matrix.row_splits.into_iter().map(|at| at as i64).collect::<Vec<_>>().into_pyarray(py).into_any(),
    };
    Ok((matrix.values.into_pyarray(py), matrix.columns.into_pyarray(py).call_method1("view", ("int32",))?, splits)
        .into_pyobject(py)?
        .into_any())
}

#[pyfunction]
pub(crate) fn corpus_tokenize<'py>(text: &Any<'py>, legacy: bool) -> PyResult<(Vec<String>, Any<'py>)> {
    let tokenize = if legacy { corpus::legacy_tokenize } else { corpus::tokenize };
    let (words, spans): (_, Vec<_>) = arguments::with_text(text, |text| Ok(tokenize(text).into_iter().unzip()))?;
    Ok((words, arrays::pairs(text.py(), spans)))
}

#[pyfunction]
pub(crate) fn build_vocabulary(tokens: &Any, min_frequency: f64, max_vocab: Option<i64>) -> PyResult<Vec<String>> {
    let (all, max_vocab) = (arguments::texts("tokens", tokens)?, optional_size("max_vocab", max_vocab)?);
    detached(tokens.py(), || Ok(corpus::build_vocabulary(all, min_frequency, max_vocab)))
}

#[pyfunction]
pub(crate) fn vocabulary_from_counts(
    counts: &Any,
    min_frequency: f64,
    max_vocab: Option<i64>,
) -> PyResult<Vec<String>> {
    let counts = arguments::each("counts", counts, |_, entry| entry.extract::<(String, f64)>())?;
    Ok(corpus::build_vocabulary_from_counts(counts, min_frequency, optional_size("max_vocab", max_vocab)?))
}

#[pyfunction]
pub(crate) fn build_cooccurrence<'py>(ids: &Any<'py>, size: usize, window: usize, sparse: bool) -> PyResult<Any<'py>> {
    let (py, ids) = (ids.py(), arguments::wholes("ids", ids)?);
    match sparse {
        true => csr(py, detached(py, || corpus::sparse_matrix(&ids, size, window))?),
        false => Ok(arrays::matrix(py, size, size, detached(py, || corpus::dense_matrix(&ids, size, window))?)),
    }
}

#[pyfunction]
pub(crate) fn count_words<'py>(
    texts: &Any<'py>,
    tokenizer: Option<&Tokenizer>,
    threads: Option<i64>,
) -> PyResult<Any<'py>> {
    let mut counter = WordCounter::new()
        .tokenizer(tokenizer.map(|tokenizer| tokenizer.0.clone()))
        .threads(arguments::threads(threads)?);
    stream::feed("texts", texts, |block| counter.feed(&block))?;
    counter.vocabulary(1, None).into_pyobject(texts.py())
}

#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Counts(Cooccurrence);

#[pymethods]
impl Counts {
    #[new]
    fn new(py: Python, stored: &[u8]) -> PyResult<Self> {
        detached(py, || Cooccurrence::read_from(stored)).map(Self)
    }

    #[staticmethod]
    fn count(
        texts: &Any,
        window: i64,
        min_frequency: i64,
        threads: Option<i64>,
        tokenizer: Option<&Tokenizer>,
        vocabulary: Option<&Any>,
    ) -> PyResult<Self> {
        let counter = Counter::new(size("window", window)?)
            .or_raise()?
            .min_frequency(size("min_frequency", min_frequency)? as u64);
        let counter =
            counter.tokenizer(tokenizer.map(|tokenizer| tokenizer.0.clone())).threads(arguments::threads(threads)?);
        let mut counter =
            counter.vocabulary(vocabulary.map(|words| arguments::strings("vocabulary", words)).transpose()?);
        stream::feed("texts", texts, |block| counter.feed(&block))?;
        detached(texts.py(), || counter.finish()).map(Self)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || Cooccurrence::load(path)).map(Self)
    }

    #[staticmethod]
    fn merge(py: Python, shards: Vec<Py<Self>>) -> PyResult<Self> {
        detached(py, || Cooccurrence::merge(&shards.iter().map(|shard| &shard.get().0).collect::<Vec<_>>())).map(Self)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn stored(&self, py: Python) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        detached(py, || self.0.write_to(&mut bytes)).map(|()| bytes)
    }

    fn tokens(&self) -> &[String] {
        self.0.tokens()
    }

    fn counts<'py>(&self, py: Python<'py>) -> Any<'py> {
        self.0.counts().to_vec().into_pyarray(py).into_any()
    }

    fn window(&self) -> usize {
        self.0.window()
    }

    fn matrix<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        csr(py, detached(py, || Ok(self.0.matrix()))?)
    }

    fn vectors(&self, py: Python, dim: i64, seed: i64, threads: Option<i64>) -> PyResult<RawVectors> {
        let options =
            VectorOptions::new().dim(size("dim", dim)?).seed(seed as u64).threads(arguments::threads(threads)?);
        detached(py, || self.0.vectors(&options)).map(RawVectors)
    }
}

#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct RawVectors(Vectors);

#[pymethods]
impl RawVectors {
    #[new]
    fn new(tokens: Vec<String>, dim: usize, values: PyReadonlyArray1<f32>) -> PyResult<Self> {
        Vectors::new(tokens, dim, values.as_array().to_vec()).map(Self).or_raise()
    }

    fn tokens(&self) -> &[String] {
        self.0.tokens()
    }

    fn matrix<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::matrix(py, self.0.tokens().len(), self.0.dim(), self.0.values().to_vec())
    }

    fn nearest(&self, py: Python, word: &str, n: i64) -> PyResult<Vec<(&str, f32)>> {
        let n = size("n", n)?;
        detached(py, || self.0.nearest(word, n))
    }

    fn save(&self, py: Python, path: PathBuf, binary: Option<bool>) -> PyResult<()> {
        detached(py, || self.0.save(path, binary))
    }
}

/// Trains a tokenizer on texts, which may come from a one-shot iterator or from files given as `pathlib.Path`.
///
/// `preset` is "byte-bpe", "wordpiece" or "dna". `lowercase` is for WordPiece.
#[pyfunction]
#[pyo3(signature = (texts, vocab_size=32000, preset="byte-bpe", threads=None, *, special_tokens=None, min_frequency=1, lowercase=true))]
pub(crate) fn train(
    texts: &Any,
    vocab_size: i64,
    preset: &str,
    threads: Option<i64>,
    special_tokens: Option<&Any>,
    min_frequency: i64,
    lowercase: bool,
) -> PyResult<Tokenizer> {
    let (py, wanted) = (texts.py(), size("vocab_size", vocab_size)?);
    let trainer =
        Trainer::new(choice(preset)?, wanted)
            .threads(arguments::threads(threads)?)
            .min_frequency(size("min_frequency", min_frequency)? as u64);
    let mut trainer = trainer
        .lowercase(lowercase)
        .special_tokens(special_tokens.map(|tokens| arguments::strings("special_tokens", tokens)).transpose()?);
    stream::feed("texts", texts, |block| trainer.feed(&block))?;
    let tokenizer = detached(py, || trainer.finish())?;
    let size = tokenizer.vocab_size();
    warn(
        py,
        (size < wanted).then(|| format!("the texts have pairs for only {size} of the {wanted} tokens asked for")),
    )?;
    Ok(Tokenizer(tokenizer))
}
