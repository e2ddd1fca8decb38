//! From the library's columns to NumPy arrays.
#![allow(unsafe_code)]

use std::ops::Range;

use numpy::ndarray::{Array2, ArrayView, IntoDimension, aview2};
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{Element, IntoPyArray, PyArray, PyUntypedArrayMethods, ToPyArray};
use pyo3::PyClass;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use spanloom::Span;

use crate::OrRaise;
use crate::arguments::Any;

/// An item that is `WIDTH` integers of 32 bits.
///
/// # Safety
/// It must have the size and alignment of `[i32; WIDTH]`, and no padding.
pub(crate) unsafe trait Integers {
    const WIDTH: usize;
}

// SAFETY: trivially.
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

/// A read-only int32 array over a column of `owner`, which it keeps alive. `column` must give memory that `owner` never
/// changes or frees, as is so for everything behind a `Batch`.
pub(crate) fn view<'py, O: PyClass<Frozen = True> + Sync, T: Integers>(
    owner: &Bound<'py, O>,
    column: impl FnOnce(&O) -> spanloom::Result<&[T]>,
) -> PyResult<Any<'py>> {
    /// # Safety
    /// `start` must point at that shape of integers, which stay unchanged for as long as `owner` lives.
    unsafe fn shaped<'py>(shape: impl IntoDimension, start: *const i32, owner: &Any<'py>) -> Any<'py> {
        // SAFETY: by this function's contract. Nobody else has the new array yet, so its flags can be changed.
        unsafe {
            let array =
                PyArray::borrow_from_array(&ArrayView::from_shape_ptr(shape.into_dimension(), start), owner.clone());
            (*array.as_array_ptr()).fields.flags &= !NPY_ARRAY_WRITEABLE;
            array.into_any()
        }
    }
    let items = column(owner.get()).or_raise()?;
    let (start, owner) = (items.as_ptr().cast(), owner.as_any());
    // SAFETY: `Integers` vouches for the layout, and the items are borrowed from a frozen object.
    Ok(unsafe {
        if T::WIDTH == 1 { shaped(items.len(), start, owner) } else { shaped((items.len(), T::WIDTH), start, owner) }
    })
}

/// Raises `MemoryError` if the system has no room for this many bytes. An allocation that fails would end the process.
pub(crate) fn check_room(bytes: usize) -> PyResult<()> {
    if bytes >= 1 << 20 && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_err() {
        let megabytes = bytes.div_ceil(1_000_000);
        let message =
            format!("this needs {megabytes} MB of memory, which the system refuses; use fewer rows at a time");
        return Err(PyMemoryError::new_err(message));
    }
    Ok(())
}

/// Ids, counts and positions all fit.
pub(crate) fn narrowed(values: impl IntoIterator<Item = impl TryInto<i32>>) -> Vec<i32> {
    values.into_iter().map(|value| value.try_into().unwrap_or(-1)).collect()
}

/// The start and the end of each span in turn.
pub(crate) fn edges(spans: Vec<Span>) -> Vec<i32> {
    let pairs: Vec<_> = spans.into_iter().map(|span| [span.start as i32, span.end as i32]).collect();
    pairs.into_flattened()
}

/// A new int32 array.
pub(crate) fn int32<'py>(py: Python<'py>, values: impl IntoIterator<Item = impl TryInto<i32>>) -> Any<'py> {
    narrowed(values).into_pyarray(py).into_any()
}

/// A new array of `rows` rows, which takes over the memory of `values`.
pub(crate) fn matrix<T: Element>(py: Python<'_>, rows: usize, width: usize, values: Vec<T>) -> Any<'_> {
    Array2::from_shape_vec((rows, width), values).expect("a value for each cell").into_pyarray(py).into_any()
}

/// A new int32 array of shape (n, 2).
pub(crate) fn pairs<'py>(py: Python<'py>, spans: impl IntoIterator<Item = impl Into<Span>>) -> Any<'py> {
    let values: Vec<[i32; 2]> =
        spans.into_iter().map(Into::into).map(|span: Span| [span.start as i32, span.end as i32]).collect();
    // For a few values, a copy is cheaper than an object that owns them.
    if values.len() < 1024 {
        aview2(&values).to_pyarray(py).into_any()
    } else {
        matrix(py, values.len(), 2, values.into_flattened())
    }
}

pub(crate) fn tuple(range: Range<usize>) -> (usize, usize) {
    (range.start, range.end)
}
