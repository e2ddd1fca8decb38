//! Turning the library's columns into NumPy arrays: read-only views of a batch's memory, or new arrays.
//!
//! Python gets ids, counts and positions as int32. The library's limits ensure that all of them fit.
#![allow(unsafe_code)]

use numpy::ndarray::{Array2, ArrayView, IntoDimension, aview2};
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{Element, IntoPyArray, PyArray, PyUntypedArrayMethods, ToPyArray};
use pyo3::PyClass;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use spanloom::Span;

use crate::Any;
use crate::errors::OrRaise;

/// Smaller allocations are taken to succeed.
const LARGE_ALLOCATION: usize = 1 << 20;
/// For fewer pairs than this, a copy is cheaper than a Python object that owns their memory.
const MANY_PAIRS: usize = 1024;

/// An item that can be read as `WIDTH` integers of 32 bits.
///
/// # Safety
/// It must have the size and alignment of `[i32; WIDTH]`, and no padding.
pub(crate) unsafe trait Integers {
    const WIDTH: usize;
}

// SAFETY: an `i32` has the layout of an array of one.
unsafe impl Integers for i32 {
    const WIDTH: usize = 1;
}

// SAFETY: `u32` has the layout of `i32`.
unsafe impl Integers for u32 {
    const WIDTH: usize = 1;
}

// SAFETY: a span is `repr(C)` with two `u32`.
unsafe impl Integers for Span {
    const WIDTH: usize = 2;
}

/// A read-only int32 array over a column of `owner`, which it keeps alive.
///
/// `column` must give memory that `owner` never changes or frees, as is so for everything behind a `Batch`.
pub(crate) fn view<'py, O: PyClass<Frozen = True> + Sync, T: Integers>(
    owner: &Bound<'py, O>,
    column: impl FnOnce(&O) -> spanloom::Result<&[T]>,
) -> PyResult<Any<'py>> {
    debug_assert_eq!(size_of::<T>(), T::WIDTH * size_of::<i32>());
    let items = column(owner.get()).or_raise()?;
    let start = items.as_ptr().cast();
    // SAFETY: `Integers` vouches for the layout, and the items are borrowed from a frozen object.
    let array = unsafe {
        match T::WIDTH {
            1 => read_only_view(items.len(), start, owner.as_any()),
            width => read_only_view((items.len(), width), start, owner.as_any()),
        }
    };
    Ok(array)
}

/// # Safety
/// `start` must point at integers of that shape, which stay unchanged for as long as `owner` lives.
unsafe fn read_only_view<'py>(shape: impl IntoDimension, start: *const i32, owner: &Any<'py>) -> Any<'py> {
    // SAFETY: the caller vouches for the memory. Nobody else has the new array yet, so its flags can be changed.
    unsafe {
        let values = ArrayView::from_shape_ptr(shape.into_dimension(), start);
        let array = PyArray::borrow_from_array(&values, owner.clone());
        (*array.as_array_ptr()).fields.flags &= !NPY_ARRAY_WRITEABLE;
        array.into_any()
    }
}

/// Raises `MemoryError` if the system has no room for this many bytes.
///
/// Call it before a large allocation, since in Rust one that fails ends the process.
pub(crate) fn check_room(bytes: usize) -> PyResult<()> {
    if bytes < LARGE_ALLOCATION {
        return Ok(());
    }
    // Without `black_box`, the compiler may remove an allocation that is never used.
    let mut trial = Vec::<u8>::new();
    if std::hint::black_box(&mut trial).try_reserve_exact(bytes).is_ok() {
        return Ok(());
    }
    let megabytes = bytes.div_ceil(1_000_000);
    Err(PyMemoryError::new_err(format!(
        "this needs {megabytes} MB of memory, which the system refuses; use fewer rows at a time"
    )))
}

/// The values as `i32`. One that does not fit becomes -1, which means "none".
pub(crate) fn to_i32(values: impl IntoIterator<Item = impl TryInto<i32>>) -> Vec<i32> {
    values.into_iter().map(|value| value.try_into().unwrap_or(-1)).collect()
}

fn to_pairs(spans: impl IntoIterator<Item = impl Into<Span>>) -> Vec<[i32; 2]> {
    spans.into_iter().map(Into::into).map(|span: Span| [span.start as i32, span.end as i32]).collect()
}

/// The start and the end of each span in turn: `[0, 2, 2, 5]` for 0..2 and 2..5.
pub(crate) fn edges(spans: impl IntoIterator<Item = impl Into<Span>>) -> Vec<i32> {
    to_pairs(spans).into_flattened()
}

/// A new array with one axis, which takes over the memory of `values`.
pub(crate) fn vector<T: Element>(py: Python<'_>, values: Vec<T>) -> Any<'_> {
    values.into_pyarray(py).into_any()
}

/// A new int32 array with one axis.
pub(crate) fn int32<'py>(py: Python<'py>, values: impl IntoIterator<Item = impl TryInto<i32>>) -> Any<'py> {
    vector(py, to_i32(values))
}

/// A new array of shape (rows, width), which takes over the memory of `values`.
pub(crate) fn matrix<T: Element>(py: Python<'_>, rows: usize, width: usize, values: Vec<T>) -> Any<'_> {
    let cells = Array2::from_shape_vec((rows, width), values).expect("there is a value for each cell");
    cells.into_pyarray(py).into_any()
}

/// A new int32 array of shape (n, 2), with the start and the end of each span.
pub(crate) fn pairs<'py>(py: Python<'py>, spans: impl IntoIterator<Item = impl Into<Span>>) -> Any<'py> {
    let pairs = to_pairs(spans);
    if pairs.len() < MANY_PAIRS {
        aview2(&pairs).to_pyarray(py).into_any()
    } else {
        matrix(py, pairs.len(), 2, pairs.into_flattened())
    }
}

/// Spans in the form that becomes a Python list of (start, end).
pub(crate) fn span_tuples(spans: &[Span]) -> Vec<(u32, u32)> {
    spans.iter().map(|span| (span.start, span.end)).collect()
}
