//! Reading what a model gave for the tokens of a batch: label ids, scores or vectors.
//!
//! Such an array is either *flat*, with an entry for each of the batch's tokens, or *padded*, with a row for each of
//! its rows. The library takes only flat ones.

use numpy::{AllowTypeChange, Element, PyArrayLikeDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use spanloom::{Batch, Side};

use crate::errors::OrRaise;
use crate::text::Text;
use crate::{Any, arrays};

/// A NumPy array from an array, a list, or a PyTorch tensor on any device.
pub(crate) fn as_array<'py>(values: &Any<'py>) -> PyResult<Any<'py>> {
    let is_tensor = values.hasattr("detach")?;
    let values = if is_tensor { tensor_to_numpy(values)? } else { values.clone() };
    values.py().import("numpy")?.call_method1("asarray", (values,))
}

fn tensor_to_numpy<'py>(tensor: &Any<'py>) -> PyResult<Any<'py>> {
    let mut tensor = tensor.call_method0("detach")?.call_method0("cpu")?;
    // NumPy lacks some of PyTorch's floats, such as bfloat16, so all become float32.
    if tensor.call_method0("is_floating_point")?.is_truthy()? {
        tensor = tensor.call_method0("float")?;
    }
    tensor.call_method0("numpy")
}

/// Whether an array of predictions has a score for each label, and not a label id, for each token.
pub(crate) fn holds_scores(array: &Any) -> PyResult<bool> {
    match array.getattr("ndim")?.extract::<usize>()? {
        3 => Ok(true),
        // Two axes are either flat scores or padded ids.
        2 => Ok(array.getattr("dtype")?.getattr("kind")?.cast::<PyString>()? == "f"),
        _ => Ok(false),
    }
}

/// The values of a flat or padded array in flat order, without the padding.
///
/// With a `depth`, each token has that many values, along a last axis. `side` is where the padding is.
pub(crate) fn flatten<T>(
    batch: &Batch<Text>,
    name: &str,
    array: &Any,
    depth: Option<usize>,
    side: Option<Side>,
) -> PyResult<Vec<T>>
where
    T: Element + Copy + for<'a, 'py> FromPyObject<'a, 'py>,
{
    let array: PyArrayLikeDyn<T, AllowTypeChange> = array.extract()?;
    arrays::check_room(array.len() * size_of::<T>())?;
    let values = || array.as_array().iter().copied().collect::<Vec<T>>();
    let token_axes = array.shape().strip_suffix(depth.as_slice());
    match token_axes {
        Some([_tokens]) => Ok(values()),
        Some(&[rows, width]) if rows == batch.len() => {
            batch.unpad(&values(), width, depth.unwrap_or(1), side).or_raise()
        }
        _ => Err(wrong_shape(batch, name, array.shape(), depth)),
    }
}

fn wrong_shape(batch: &Batch<Text>, name: &str, shape: &[usize], depth: Option<usize>) -> PyErr {
    let rows = batch.len();
    let tokens = batch.ids().len();
    let last_axis = depth.map(|depth| format!(", {depth}")).unwrap_or_default();
    PyValueError::new_err(format!(
        "{name} has the shape {shape:?}; it must be [{tokens}{last_axis}], or padded [{rows}, width{last_axis}]"
    ))
}
