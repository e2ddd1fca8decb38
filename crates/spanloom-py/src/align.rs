//! Chunks and `spanloom.align`, and the arguments that only they take.

use numpy::{AllowTypeChange, PyArrayLikeDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use spanloom::align::Budget;
use spanloom::{Side, Span};

use crate::arguments::{self, Any, Text};
use crate::encoding::Encoding;
use crate::pickles::{self, Reduced};
use crate::{OrRaise, arrays, detached};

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
    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        Ok(self.span == other.span && self.n_tokens == other.n_tokens && self.text.bind(py).eq(&other.text)?)
    }

    fn __hash__(&self, py: Python) -> PyResult<isize> {
        (&self.text, self.span, self.n_tokens).into_pyobject(py)?.hash()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickles::reduce_chunk(py, self)
    }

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
    let shape = array.shape();
    arrays::check_room(array.len() * size_of::<T>())?;
    let values = || array.as_array().iter().copied().collect::<Vec<T>>();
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
