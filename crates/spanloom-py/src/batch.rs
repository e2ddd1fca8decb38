//! `spanloom.Batch`.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use pyo3::types::{PyCapsule, PyDict};
use spanloom::Padding;
use spanloom::align::{AnswerOptions, IGNORED, LabelOptions, Predictions};

use crate::align;
use crate::arguments::{self, Any, Text, choice, optional_size};
use crate::encoding::Encoding;
use crate::kept::{self, Key};
use crate::labels::Labels;
use crate::pickles::{self, Reduced};
use crate::{OrRaise, arrays, arrow, detached};

/// Many rows of tokens as flat int32 columns. Row `i` is `row_splits[i]:row_splits[i + 1]`, or `batch[i]`.
#[pyclass(frozen, sequence, subclass, module = "spanloom")]
pub(crate) struct Batch(pub spanloom::Batch<Text>);

impl Batch {
    pub fn key(&self, name: &'static str) -> Key<'_> {
        Key { batch: &self.0, row: None, name }
    }

    /// An array with a value for each row.
    pub fn per_row<'py, T: numpy::Element + Copy + 'static>(
        &self,
        py: Python<'py>,
        name: &'static str,
        values: impl Fn() -> Vec<T>,
    ) -> PyResult<Any<'py>> {
        kept::array::<T, 1>(py, self.key(name), self.0.len(), || Ok(values()))
    }

    fn per_token<'py>(&self, py: Python<'py>, name: &'static str, values: impl Fn() -> Vec<i32>) -> PyResult<Any<'py>> {
        kept::array::<i32, 1>(py, self.key(name), self.0.ids().len(), || Ok(values()))
    }
}

#[pymethods]
impl Batch {
    /// The ids of all rows.
    #[getter]
    fn ids<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| Ok(this.0.ids()))
    }

    /// The spans of all rows, each within its own text, shape (n, 2). None if the column was left out.
    #[getter]
    fn spans<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Any<'py>>> {
        this.get().0.spans().is_ok().then(|| arrays::view(this, |this| this.0.spans())).transpose()
    }

    /// The word ids of all rows. None if the column was left out.
    #[getter]
    fn word_ids<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Any<'py>>> {
        this.get().0.word_ids().is_ok().then(|| arrays::view(this, |this| this.0.word_ids())).transpose()
    }

    /// The rows' boundaries in the flat columns: one more than there are rows.
    #[getter]
    fn row_splits<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        arrays::view(this, |this| Ok(this.0.row_splits()))
    }

    /// The index of the text that each row came from.
    #[getter]
    fn source_rows<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_row(py, "source_rows", || arrays::narrowed(self.0.source_rows()))
    }

    /// The type ids of all rows.
    #[getter]
    fn type_ids<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_token(py, "type_ids", || arrays::narrowed(self.0.type_ids()))
    }

    /// For all rows: 0 for tokens of the first text, 1 for those of its pair, -1 for framing tokens.
    #[getter]
    fn sequence_ids<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_token(py, "sequence_ids", || self.0.sequence_ids())
    }

    /// For all rows: 1 for framing tokens.
    #[getter]
    fn special_tokens_mask<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        // The flags are made first and then widened, so both take memory at once.
        kept::array::<i32, 1>(py, self.key("special_tokens_mask"), self.0.ids().len(), || {
            arrays::check_room(5 * self.0.ids().len())?;
            Ok(arrays::narrowed(self.0.special_tokens_mask()))
        })
    }

    /// How many tokens of its texts each row leaves out.
    #[getter]
    fn truncated<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_row(py, "truncated", || arrays::narrowed(self.0.iter().map(|row| row.truncated())))
    }

    /// Whether each row stands for a null text. Such a row has no tokens.
    #[getter]
    fn nulls<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.per_row(py, "nulls", || (0..self.0.len()).map(|row| self.0.is_null(row)).collect())
    }

    /// The table of `ids`, `spans` and `word_ids`, which shares the batch's memory. It comes in no other schema.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Any>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let _ = requested_schema;
        arrow::export_stream(py, &self.0)
    }

    /// The same as one array of structs.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Any>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let _ = requested_schema;
        arrow::export_array(py, &self.0).map(Into::into)
    }

    /// The model's inputs as int64 arrays of shape (rows, width), which PyTorch takes without a copy.
    ///
    /// The width is the longest row's, or `length`, rounded up to `multiple_of`. `labels` are padded along with -100.
    #[pyo3(signature = (pad_id=None, *, length=None, multiple_of=None, side=None, labels=None))]
    pub(crate) fn padded<'py>(
        &self,
        py: Python<'py>,
        pad_id: Option<&Any>,
        length: Option<i64>,
        multiple_of: Option<i64>,
        side: Option<&str>,
        labels: Option<&Any<'py>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let padding = Padding::new()
            .pad_id(pad_id.map(|id| arguments::whole("pad_id", id)).transpose()?)
            .side(side.map(choice).transpose()?);
        let padding =
            padding.length(optional_size("length", length)?).multiple_of(optional_size("multiple_of", multiple_of)?);
        let labels = labels.map(|labels| labels.cast::<Labels>().map_or(labels, |labels| labels.get().ids.bind(py)));
        let labels = labels
            .map(|ids| self.0.pad(&arguments::wholes::<i64>("labels", ids)?, IGNORED, &padding).or_raise())
            .transpose()?;
        let (padded, inputs) = (detached(py, || self.0.padded(&padding))?, PyDict::new(py));
        let columns = [Some(padded.input_ids), padded.token_type_ids, Some(padded.attention_mask), labels];
        for (name, values) in ["input_ids", "token_type_ids", "attention_mask", "labels"].into_iter().zip(columns) {
            values
                .map(|values| inputs.set_item(name, arrays::matrix(py, self.0.len(), padded.width, values)))
                .transpose()?;
        }
        Ok(inputs)
    }

    /// Tags the tokens with each text's entities, given as (start, end, name).
    ///
    /// `scheme` is "BIO", "BIOES" or "IO", and `subwords` "all" or "first". `names` fixes the label ids: all tags, or
    /// just the types. Entities that overlap are an error, unless `overlaps="longest"`.
    #[pyo3(signature = (entities, *, scheme="BIO", subwords="all", names=None, overlaps="raise"))]
    fn label(
        &self,
        entities: &Any,
        scheme: &str,
        subwords: &str,
        names: Option<&Any>,
        overlaps: &str,
    ) -> PyResult<Labels> {
        let options =
            LabelOptions::new().scheme(choice(scheme)?).subwords(choice(subwords)?).overlaps(choice(overlaps)?);
        let (py, options, entities) = (
            entities.py(),
            options.names(names.map(crate::labels::names).transpose()?),
            crate::labels::entities(entities)?,
        );
        arrays::check_room(self.0.ids().len() * size_of::<i64>())?;
        Ok(Labels::new(py, detached(py, || self.0.label(&entities, &options))?))
    }

    /// Each text's entities as (start, end, name), from label ids or scores, flat or padded. Windows are merged.
    ///
    /// `names` are the tags, or a model's `id2label`. With `subwords="first"` only each word's first token counts.
    #[pyo3(signature = (predictions, names, *, subwords="all", side=None))]
    fn entities(
        &self,
        predictions: &Any,
        names: &Any,
        subwords: &str,
        side: Option<&str>,
    ) -> PyResult<Vec<Vec<(u32, u32, String)>>> {
        let (py, names, subwords, side) =
            (names.py(), crate::labels::names(names)?, choice(subwords)?, side.map(choice).transpose()?);
        let (array, ids, scores);
        array = align::as_array(predictions)?;
        let axes: usize = array.getattr("ndim")?.extract()?;
        let predictions = if axes == 3 || (axes == 2 && align::is_floating(&array)?) {
            scores = align::per_token(&self.0, "predictions", &array, Some(names.len()), side)?;
            Predictions::Scores(&scores)
        } else {
            ids = align::per_token(&self.0, "predictions", &array, None, side)?;
            Predictions::Ids(&ids)
        };
        let found = detached(py, || self.0.entities(predictions, &names, subwords))?;
        Ok(found
            .into_iter()
            .map(|own| own.into_iter().map(|one| (one.span.start, one.span.end, one.name)).collect())
            .collect())
    }

    /// For each row, (first, last + 1) of its text's answer, or (-1, -1) unless the answer is wholly inside; int64.
    fn locate<'py>(&self, answer_spans: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, answers) = (answer_spans.py(), align::answer_spans(answer_spans)?);
        let ranges = detached(py, || self.0.locate(&answers))?;
        let edges =
            ranges.into_iter().flat_map(|range| range.map_or([-1, -1], |range| [range.start as i64, range.end as i64]));
        Ok(arrays::matrix(py, self.0.len(), 2, edges.collect()))
    }

    /// For each text, the best (start, end, score) in any of its windows, from scores that are flat or padded.
    ///
    /// It is None for a text with no tokens, and with `allow_none` if the first token of every window scores higher.
    #[pyo3(signature = (start_scores, end_scores, *, max_tokens=None, allow_none=false, side=None))]
    fn answers(
        &self,
        start_scores: &Any,
        end_scores: &Any,
        max_tokens: Option<i64>,
        allow_none: bool,
        side: Option<&str>,
    ) -> PyResult<Vec<Option<(u32, u32, f64)>>> {
        let (py, side) = (start_scores.py(), side.map(choice).transpose()?);
        let flat = |name, scores| align::per_token::<f32>(&self.0, name, &align::as_array(scores)?, None, side);
        let (starts, ends) = (flat("start_scores", start_scores)?, flat("end_scores", end_scores)?);
        let options = AnswerOptions::new().max_tokens(optional_size("max_tokens", max_tokens)?).allow_none(allow_none);
        let found = detached(py, || self.0.answers(&starts, &ends, &options))?;
        Ok(found.into_iter().map(|best| best.map(|best| (best.span.start, best.span.end, best.score))).collect())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__(&self, index: isize) -> PyResult<Encoding> {
        let row = if index < 0 { self.0.len().checked_add_signed(index) } else { Some(index as usize) };
        let missing = || PyIndexError::new_err(format!("there is no row {index} in a batch of {}", self.0.len()));
        row.and_then(|row| self.0.get(row)).map(Encoding).ok_or_else(missing)
    }

    fn __iter__(&self) -> Rows {
        Rows { batch: self.0.clone(), next: 0 }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickles::reduce_batch(py, &self.0)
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

/// The rows of a batch, each made when it is reached.
#[pyclass(module = "spanloom._native")]
pub(crate) struct Rows {
    batch: spanloom::Batch<Text>,
    next: usize,
}

#[pymethods]
impl Rows {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self) -> Option<Encoding> {
        let row = self.batch.get(self.next)?;
        self.next += 1;
        Some(Encoding(row))
    }

    fn __length_hint__(&self) -> usize {
        self.batch.len() - self.next
    }

    /// A copy is an iterator over a list of the rows that are left.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (Vec<Encoding>,))> {
        let rest = self.batch.iter().skip(self.next).map(Encoding).collect();
        Ok((py.import("builtins")?.getattr("iter")?, (rest,)))
    }
}
