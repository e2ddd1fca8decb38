//! Arrow in and out through the PyCapsule interface. Neither texts nor results are copied.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{
    Array, ArrayReader, ArrayRef, BinaryArray, FixedSizeListArray, Int32Array, LargeBinaryArray, ListArray, NullArray,
    RecordBatch, RecordBatchIterator, StructArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use pyo3::exceptions::{PyImportError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use spanloom::Batch;

use crate::arguments::{Any, Text, is_interruption};
use crate::arrays::Integers;
use crate::forks::WithoutGil;

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

fn failed(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("the Arrow data cannot be used: {error}"))
}

/// A string in the memory of an Arrow array.
pub(crate) struct Borrowed {
    text: NonNull<str>,
    _owner: ArrayRef,
}

// SAFETY: it is a shared reference into an array, which is immutable, `Send` and `Sync`.
unsafe impl Send for Borrowed {}
// SAFETY: as above.
unsafe impl Sync for Borrowed {}

impl AsRef<str> for Borrowed {
    fn as_ref(&self) -> &str {
        // SAFETY: the owner keeps the memory alive and unchanged.
        unsafe { self.text.as_ref() }
    }
}

/// The chunks of a column of texts, one at a time.
pub(crate) struct Column {
    name: String,
    chunks: Chunks,
    rows: usize,
}

enum Chunks {
    One(Option<ArrayRef>),
    Stream(ArrayStreamReader),
}

fn pointer<T>(capsule: &Any, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.cast().as_ptr())
}

fn holds_text(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null)
}

/// Refuses a type that cannot be a column of texts.
fn check_kind(name: &str, kind: &DataType) -> PyResult<()> {
    match kind {
        DataType::Dictionary(_, values) if holds_text(values) => Ok(()),
        // pandas gives this type to a column in which all are missing.
        DataType::Float64 => Ok(()),
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
            Err(PyTypeError::new_err(format!("{name} is a table; pass one of its columns {names:?}")))
        }
        kind if holds_text(kind) => Ok(()),
        other => Err(PyTypeError::new_err(format!("{name} must hold strings, not {other}; cast the column"))),
    }
}

fn import_array(name: &str, capsules: &Any) -> PyResult<Chunks> {
    let (schema, array): (Any, Any) = capsules.extract()?;
    // SAFETY: a capsule of this name holds a schema.
    let kind = DataType::try_from(unsafe { &*pointer::<FFI_ArrowSchema>(&schema, SCHEMA)? }).map_err(failed)?;
    check_kind(name, &kind)?;
    // SAFETY: a capsule of this name holds an array, which is moved out as the interface asks.
    let array = unsafe { FFI_ArrowArray::from_raw(pointer(&array, ARRAY)?) };
    if array.is_released() {
        return Err(PyValueError::new_err("the Arrow array was read already; make a new one"));
    }
    if kind == DataType::Null {
        return Ok(Chunks::nulls(array.len()));
    }
    // SAFETY: the producer vouches that its array has the layout of its type. UTF-8 is checked when it is read.
    let data = unsafe { from_ffi_and_data_type(array, kind) }.map_err(failed)?;
    Ok(Chunks::One(Some(make_array(data))))
}

fn import_stream(name: &str, column: &Any, capsule: &Any) -> PyResult<Chunks> {
    // SAFETY: a capsule of this name holds a stream, which is moved out as the interface asks.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer(capsule, STREAM)?) };
    if stream.release().is_none() {
        return Err(PyValueError::new_err("the Arrow stream was read already; make a new one"));
    }
    let reader = ArrayStreamReader::try_new(stream).map_err(failed)?;
    let kind = reader.field().data_type();
    check_kind(name, kind)?;
    // Polars exports an array of the null type with a buffer, which the format does not allow and the reader refuses.
    if *kind == DataType::Null && column.hasattr("__len__")? {
        return Ok(Chunks::nulls(column.len()?));
    }
    Ok(Chunks::Stream(reader))
}

impl Chunks {
    fn nulls(len: usize) -> Self {
        Self::One(Some(Arc::new(NullArray::new(len))))
    }
}

impl Column {
    /// `None` if the value is not Arrow data.
    pub fn open(name: &str, value: &Any) -> PyResult<Option<Self>> {
        let py = value.py();
        if value.is_instance_of::<PyList>() {
            return Ok(None);
        }
        let chunks = if let Some(export) = value.getattr_opt("__arrow_c_array__")? {
            import_array(name, &export.call0()?)?
        } else if let Some(export) = value.getattr_opt("__arrow_c_stream__")? {
            match export.call0() {
                Err(error) if is_interruption(py, &error) => return Err(error),
                // pandas needs pyarrow, and strings that it can encode. Without them, its values are read one by one.
                Err(error) if error.is_instance_of::<PyImportError>(py) || value.hasattr("iloc")? => return Ok(None),
                capsule => import_stream(name, value, &capsule?)?,
            }
        } else {
            return Ok(None);
        };
        Ok(Some(Self { name: name.into(), chunks, rows: 0 }))
    }

    /// The texts of the next chunk.
    pub fn next(&mut self, py: Python) -> PyResult<Option<Vec<Text>>> {
        let chunk = match &mut self.chunks {
            Chunks::One(array) => array.take().map(Ok),
            // The producer may run Python on other threads, so this one lets go of the interpreter.
            Chunks::Stream(reader) => py.detach(|| reader.next()),
        };
        // Ctrl-C comes first, since it may be why the producer failed.
        py.check_signals()?;
        let Some(array) = chunk.transpose().map_err(failed)? else { return Ok(None) };
        let first = self.rows;
        self.rows += array.len();
        if *array.data_type() == DataType::Float64 && array.null_count() != array.len() {
            return Err(PyTypeError::new_err(format!("{} must hold strings, not Float64; cast the column", self.name)));
        }
        let texts = py.detach(|| match array.as_any_dictionary_opt() {
            Some(pairs) if pairs.values().is_empty() => texts(pairs.values(), (0..array.len()).map(|_| None)),
            Some(pairs) => {
                let keys = pairs.normalized_keys().into_iter().enumerate();
                texts(pairs.values(), keys.map(|(row, key)| array.is_valid(row).then_some(key)))
            }
            None => texts(&array, (0..array.len()).map(Some)),
        });
        texts.map(Some).map_err(|row| {
            PyValueError::new_err(format!("{}[{}] is not UTF-8; repair the column", self.name, first + row))
        })
    }
}

/// The strings at some indexes, or which of them is the first that is not UTF-8.
fn texts(array: &ArrayRef, indexes: impl Iterator<Item = Option<usize>>) -> Result<Vec<Text>, usize> {
    let bytes: ArrayRef = match array.data_type() {
        DataType::Utf8 => Arc::new(BinaryArray::from(array.as_string::<i32>().clone())),
        DataType::LargeUtf8 => Arc::new(LargeBinaryArray::from(array.as_string::<i64>().clone())),
        DataType::Utf8View => Arc::new(array.as_string_view().clone().to_binary_view()),
        _ => return Ok(indexes.map(|_| Text::Null).collect()),
    };
    let text = |(row, index): (usize, Option<usize>)| {
        let Some(index) = index.filter(|&index| bytes.is_valid(index)) else { return Ok(Text::Null) };
        let own = match bytes.data_type() {
            DataType::Binary => bytes.as_binary::<i32>().value(index),
            DataType::LargeBinary => bytes.as_binary::<i64>().value(index),
            _ => bytes.as_binary_view().value(index),
        };
        let text = simdutf8::basic::from_utf8(own).map_err(|_| row)?;
        Ok(Text::Arrow(Borrowed { text: text.into(), _owner: bytes.clone() }))
    };
    indexes.enumerate().map(text).collect()
}

/// Keeps a batch alive for a consumer, who may let go of it on any thread, with or without the GIL.
struct Owner(Option<Batch<Text>>);

// Nothing is ever done with it but dropping it.
impl RefUnwindSafe for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        let _without_gil = WithoutGil::begin();
        self.0 = None;
    }
}

/// A column of a batch, which it keeps alive. `None` if the column was left out.
///
/// The column is picked from the very batch that is kept, so by its lifetime it lasts as long as that batch does.
fn shared<T: Integers>(batch: &Batch<Text>, column: fn(&Batch<Text>) -> Option<&[T]>) -> Option<ScalarBuffer<i32>> {
    let owner = Arc::new(Owner(Some(batch.clone())));
    let items = column(owner.0.as_ref()?)?;
    let start = NonNull::from(items).cast();
    let bytes = size_of_val(items);
    // SAFETY: the items are borrowed from the owner, which is neither moved nor changed until the buffer drops it.
    // `Integers` vouches for their layout.
    Some(unsafe { Buffer::from_custom_allocation(start, bytes, owner) }.into())
}

/// A list of each row's tokens, for each column that the batch has.
fn table(batch: &Batch<Text>) -> RecordBatch {
    let item = |kind: &DataType| Arc::new(Field::new_list_field(kind.clone(), true));
    let offsets = OffsetBuffer::new(shared(batch, |batch| Some(batch.row_splits())).expect("always there"));
    let nulls = Some((0..batch.len()).map(|row| !batch.is_null(row)).collect::<NullBuffer>())
        .filter(|nulls| nulls.null_count() > 0);
    let numbers = |values| Arc::new(Int32Array::new(values, None)) as ArrayRef;
    let pairs =
        |values| Arc::new(FixedSizeListArray::new(item(&DataType::Int32), 2, numbers(values), None)) as ArrayRef;
    let columns = [
        ("ids", shared(batch, |batch| Some(batch.ids())).map(numbers)),
        ("spans", shared(batch, |batch| batch.spans().ok()).map(pairs)),
        ("word_ids", shared(batch, |batch| batch.word_ids().ok()).map(numbers)),
    ];
    let lists = |items: ArrayRef| {
        Arc::new(ListArray::new(item(items.data_type()), offsets.clone(), items, nulls.clone())) as ArrayRef
    };
    let columns = columns.into_iter().filter_map(|(name, items)| Some((name, lists(items?), true)));
    RecordBatch::try_from_iter_with_nullable(columns).expect("columns of one length")
}

/// A capsule frees its structure unless the consumer has moved it out.
pub(crate) fn export_stream<'py>(py: Python<'py>, batch: &Batch<Text>) -> PyResult<Bound<'py, PyCapsule>> {
    let table = table(batch);
    let schema = table.schema();
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(table)], schema))),
        STREAM,
    )
}

/// The schema and the array.
pub(crate) fn export_array<'py>(py: Python<'py>, batch: &Batch<Text>) -> PyResult<[Bound<'py, PyCapsule>; 2]> {
    let (array, schema) = arrow_array::ffi::to_ffi(&StructArray::from(table(batch)).into_data()).map_err(failed)?;
    Ok([PyCapsule::new_with_value(py, schema, SCHEMA)?, PyCapsule::new_with_value(py, array, ARRAY)?])
}
