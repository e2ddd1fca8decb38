//! Labels, chunks and `spanloom.align`, and the arguments that only they take.

use numpy::{AllowTypeChange, IntoPyArray, PyArrayLikeDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use spanloom::align::{Budget, Entity};
use spanloom::{Side, Span};

use crate::arguments::{self, Any, Text};
use crate::encoding::Encoding;
use crate::{OrRaise, arrays, detached};

type Reported = Vec<(usize, u32, u32, String)>;

/// The tags of a batch, and the entities that they do not give back exactly, as (text, start, end, name).
#[pyclass(frozen, get_all, module = "spanloom")]
pub(crate) struct Labels {
    /// int64, flat like the batch's ids: an index into `names`, or -100 where the loss should ignore the token.
    pub ids: Py<PyAny>,
    /// The tags.
    names: Vec<String>,
    /// Entities with an edge that is not the edge of a token. They are tagged on every token that they touch.
    misaligned: Reported,
    /// Entities that gave way to a longer one.
    overlapping: Reported,
    /// Entities in text that `max_length` cut off.
    truncated: Reported,
}

impl Labels {
    pub fn new(py: Python, labels: spanloom::align::Labels) -> Self {
        let report = |all: Vec<(usize, Entity)>| {
            all.into_iter().map(|(row, one)| (row, one.span.start, one.span.end, one.name)).collect()
        };
        Self {
            ids: labels.ids.into_pyarray(py).into_any().unbind(),
            names: labels.names,
            misaligned: report(labels.misaligned),
            overlapping: report(labels.overlapping),
            truncated: report(labels.truncated),
        }
    }
}

#[pymethods]
impl Labels {
    fn __repr__(&self) -> String {
        let counts = [&self.misaligned, &self.overlapping, &self.truncated].map(Vec::len);
        format!(
            "Labels({:?}; {} misaligned, {} overlapping, {} truncated)",
            self.names, counts[0], counts[1], counts[2]
        )
    }
}

/// A slice of a document that fits a budget of tokens.
#[pyclass(frozen, get_all, module = "spanloom")]
pub(crate) struct Chunk {
    /// The slice.
    pub text: Py<PyAny>,
    /// Its (start, end) in the document.
    pub span: (u32, u32),
    /// Its tokens when encoded alone.
    pub n_tokens: usize,
}

#[pymethods]
impl Chunk {
    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("Chunk(text={}, span={:?}, n_tokens={})", self.text.bind(py).repr()?, self.span, self.n_tokens))
    }
}

/// The smallest groups of tokens that cover the same bytes in two encodings of one text.
/// Each row is a_start, a_end, b_start, b_end.
#[pyfunction]
pub(crate) fn align<'py>(py: Python<'py>, enc_a: &Encoding, enc_b: &Encoding) -> PyResult<Any<'py>> {
    let groups = detached(py, || spanloom::align(&enc_a.0, &enc_b.0))?;
    let edges = groups.iter().flatten().flat_map(|range| [range.start as i32, range.end as i32]);
    Ok(arrays::matrix(py, groups.len(), 4, edges.collect()))
}

pub(crate) fn budget(max_tokens: i64, overlap: i64) -> PyResult<Budget> {
    Ok(Budget::new(arguments::size("max_tokens", max_tokens)?).overlap(arguments::size("overlap", overlap)?))
}

/// For each text, its entities as (start, end, name) or as mappings.
pub(crate) fn entities(all: &Any) -> PyResult<Vec<Vec<Entity>>> {
    arguments::each("entities", all, |row, own| {
        arguments::each(&format!("row {row}: its entities"), own, |index, entity| {
            let name = format_args!("row {row}: entity {index}");
            let parts = match entity.cast::<PyMapping>() {
                Ok(fields) => Entity::KEYS.map(|keys| keys.iter().find_map(|key| fields.get_item(key).ok())),
                Err(_) => [0, 1, 2].map(|at| entity.get_item(at).ok().filter(|_| entity.len().ok() == Some(3))),
            };
            let [Some(start), Some(end), Some(label)] = parts else {
                return Err(arguments::wrong_type(
                    name,
                    "(start, end, name), or a dict with start, end and label",
                    entity,
                ));
            };
            let span = Span::new(
                arguments::whole(format_args!("{name}'s start"), &start)?,
                arguments::whole(format_args!("{name}'s end"), &end)?,
            );
            Ok(Entity::new(span, arguments::text(format_args!("{name}'s name"), &label)?.as_ref()))
        })
    })
}

/// Tags by label id, from a list or from a model's `id2label`.
pub(crate) fn names(names: &Any) -> PyResult<Vec<String>> {
    let name = |id: usize, name: &Any| Ok(arguments::text(format_args!("names[{id}]"), name)?.as_ref().to_owned());
    let Ok(by_id) = names.cast::<PyMapping>() else { return arguments::each("names", names, name) };
    let get = |id: usize| by_id.get_item(id).or_else(|_| by_id.get_item(id.to_string()));
    let gap = |id| PyValueError::new_err(format!("names has no label id {id}; pass a list, or a model's id2label"));
    (0..by_id.len()?).map(|id| name(id, &get(id).map_err(|_| gap(id))?)).collect()
}

/// For each text, (start, end), or None or (-1, -1) if it has no answer.
pub(crate) fn answer_spans(spans: &Any) -> PyResult<Vec<Option<Span>>> {
    arguments::each("answer_spans", &arguments::as_list(spans)?, |row, span| match span.extract::<[i64; 2]>() {
        Ok([-1, -1]) => Ok(None),
        _ => (!span.is_none()).then(|| arguments::span(format_args!("row {row}: the answer"), span)).transpose(),
    })
}

/// A NumPy array from an array, a list or a tensor on any device.
pub(crate) fn as_array<'py>(values: &Any<'py>) -> PyResult<Any<'py>> {
    let mut values = values.clone();
    if values.hasattr("detach")? {
        values = values.call_method0("detach")?.call_method0("cpu")?;
        if values.call_method0("is_floating_point")?.is_truthy()? {
            values = values.call_method0("float")?;
        }
        values = values.call_method0("numpy")?;
    }
    values.py().import("numpy")?.call_method1("asarray", (values,))
}

pub(crate) fn is_floating(array: &Any) -> PyResult<bool> {
    Ok(array.getattr("dtype")?.getattr("kind")?.cast::<PyString>()? == "f")
}

/// A model's output for each token, from an array that is flat or padded. With a `depth`, it has that last axis.
pub(crate) fn per_token<T>(
    batch: &spanloom::Batch<Text>,
    name: &str,
    array: &Any,
    depth: Option<usize>,
    side: Option<Side>,
) -> PyResult<Vec<T>>
where
    T: numpy::Element + Copy + for<'a, 'py> FromPyObject<'a, 'py>,
{
    let array: PyArrayLikeDyn<T, AllowTypeChange> = array.extract()?;
    let (shape, values) = (array.shape(), || array.as_array().iter().copied().collect::<Vec<T>>());
    match shape.strip_suffix(depth.as_slice()) {
        Some([_]) => Ok(values()),
        Some(&[rows, width]) if rows == batch.len() => {
            batch.unpad(&values(), width, depth.unwrap_or(1), side).or_raise()
        }
        _ => {
            let (last, rows, tokens) =
                (depth.map(|depth| format!(", {depth}")).unwrap_or_default(), batch.len(), batch.ids().len());
            Err(PyValueError::new_err(format!(
                "{name} has the shape {shape:?}; it must be [{tokens}{last}], or padded [{rows}, width{last}]"
            )))
        }
    }
}
