//! `spanloom.Encoding`.

use pyo3::prelude::*;
use spanloom::{Span, view};

use crate::arguments::{self, Any, Text};
use crate::kept::{self, Key};
use crate::pickles::{self, Reduced};
use crate::{OrRaise, arrays, detached, detached_if_long};

/// How much text a notebook shows unasked.
const NOTEBOOK_BYTES: usize = 20_000;

/// About how much text a token stands for.
const BYTES_PER_TOKEN: usize = 4;

/// The tokens of one text, pair or window. Its columns are int32 arrays, with -1 for "none".
#[pyclass(frozen, module = "spanloom")]
pub(crate) struct Encoding(pub spanloom::Encoding<Text>);

impl Encoding {
    /// Runs something that may have to encode the text again.
    fn compute<T: Send>(&self, py: Python, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
        detached_if_long(py, BYTES_PER_TOKEN * self.0.source_tokens(), work)
    }

    fn key(&self, name: &'static str) -> Key<'_> {
        let (batch, row) = self.0.place();
        Key { batch, row: Some(row), name }
    }

    fn per_token<'py>(&self, py: Python<'py>, name: &'static str, values: impl Fn() -> Vec<i32>) -> PyResult<Any<'py>> {
        kept::array::<i32, 1>(py, self.key(name), self.0.len(), || Ok(values()))
    }

    /// The dropped ranges of a text. All its windows have the same.
    fn dropped_ranges<'py>(&self, py: Python<'py>, sequence: Option<usize>) -> PyResult<Any<'py>> {
        let name = match sequence {
            None => "dropped",
            Some(0) => "dropped in the text",
            Some(_) => "dropped in the pair",
        };
        let key = Key { row: Some(self.0.source_row()), ..self.key(name) };
        let ranges = self.compute(py, || self.0.dropped_ranges(sequence))?;
        kept::array::<i32, 2>(py, key, ranges.len(), || Ok(arrays::edges(ranges.to_vec())))
    }
}

#[pymethods]
impl Encoding {
    /// The token ids.
    #[getter]
    fn ids<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| Ok(this.0.ids()))
    }

    /// Each token's (start, end) in its text, shape (n, 2). Framing tokens have (0, 0).
    #[getter]
    fn spans<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| this.0.spans())
    }

    /// Each token's word, as the model's pre-tokenizer counts words.
    #[getter]
    fn word_ids<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| this.0.word_ids())
    }

    /// The tokens as the vocabulary spells them.
    #[getter]
    fn tokens<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        kept::list(py, self.key("tokens"), self.0.len(), || self.compute(py, || self.0.tokens())?.into_pyobject(py))
    }

    /// 0 for tokens of the first text, 1 for those of its pair.
    #[getter]
    fn sequence_ids<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_token(py, "sequence_ids", || self.0.sequence_ids())
    }

    /// The model's token type ids.
    #[getter]
    fn type_ids<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_token(py, "type_ids", || arrays::narrowed(self.0.type_ids()))
    }

    /// 1 for framing tokens. A special token typed in the text has 0.
    #[getter]
    fn special_tokens_mask<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_token(py, "special_tokens_mask", || arrays::narrowed(self.0.special_tokens_mask()))
    }

    /// Byte ranges that do not overlap and together cover the text, shape (n, 2).
    #[getter]
    fn extents<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let compute = || self.compute(py, || self.0.extents()).map(arrays::edges);
        kept::array::<i32, 2>(py, self.key("extents"), self.0.len(), compute)
    }

    /// The ranges of the text that produced no token, whitespace aside, shape (k, 2).
    #[getter]
    fn dropped<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.dropped_ranges(py, None)
    }

    /// `dropped` for the first text (0) or its pair (1).
    fn dropped_in<'py>(&self, py: Python<'py>, sequence: i64) -> PyResult<Any<'py>> {
        self.dropped_ranges(py, Some(arguments::size("sequence", sequence)?))
    }

    /// How many tokens of its texts this row leaves out.
    #[getter]
    fn truncated(&self) -> usize {
        self.0.truncated()
    }

    /// (first, last + 1) of the tokens that overlap a range of the text; an empty range if there is none.
    #[pyo3(signature = (start, end, *, sequence=None))]
    fn tokens_for(&self, start: &Any, end: &Any, sequence: Option<i64>) -> PyResult<(usize, usize)> {
        let range = Span::new(arguments::whole("start", start)?, arguments::whole("end", end)?);
        self.0.tokens_for(range, arguments::optional_size("sequence", sequence)?).map(arrays::tuple).or_raise()
    }

    /// The token range of each of your own words, given as (start, end); shape (words, 2).
    #[pyo3(signature = (word_spans, *, sequence=None))]
    fn word_tokens<'py>(&self, word_spans: &Any<'py>, sequence: Option<i64>) -> PyResult<Any<'py>> {
        let (words, sequence) =
            (arguments::spans("word_spans", word_spans)?, arguments::optional_size("sequence", sequence)?);
        Ok(arrays::pairs(word_spans.py(), self.0.word_tokens(&words, sequence).or_raise()?))
    }

    /// The start of the text, coloured by token. Without spans and word ids, a notebook shows the plain `repr`.
    fn _repr_html_(&self, py: Python) -> Option<String> {
        self.compute(py, || view::fragment(&[("", &self.0)], NOTEBOOK_BYTES)).ok()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickles::reduce_encoding(py, &self.0)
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

/// The whole page, or the part that a notebook shows.
#[pyfunction]
pub(crate) fn to_html(py: Python, columns: Vec<(String, Py<Encoding>)>, whole: bool) -> PyResult<String> {
    let columns: Vec<_> = columns.iter().map(|(name, encoding)| (name.as_str(), &encoding.get().0)).collect();
    detached(py, || if whole { view::page(&columns) } else { view::fragment(&columns, NOTEBOOK_BYTES) })
}
