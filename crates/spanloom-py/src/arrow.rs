//! Arrow in and out through the PyCapsule interface. Neither texts nor results are copied.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    Array, ArrayRef, BinaryArray, FixedSizeListArray, Int32Array, LargeBinaryArray, ListArray, RecordBatch,
    RecordBatchIterator, StructArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use pyo3::exceptions::{PyImportError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use spanloom::Batch;

use crate::arguments::{Any, Text};
use crate::arrays::Integers;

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
    kind: DataType,
    chunks: Chunks,
    rows: usize,
}

enum Chunks {
    One(Option<FFI_ArrowArray>),
    Stream(FFI_ArrowArrayStream),
}

fn pointer<T>(capsule: &Any, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.cast().as_ptr())
}

/// Turns the result of one of a stream's callbacks, `None` if it has none, into an exception.
fn check(stream: &mut FFI_ArrowArrayStream, code: Option<i32>) -> PyResult<()> {
    let Some(code) = code else {
        return Err(PyValueError::new_err("the Arrow stream was read already; make a new one"));
    };
    let message = stream.get_last_error().filter(|_| code != 0).and_then(|last_error| {
        // SAFETY: the stream is live and its last call failed. It gives null, or a string that lasts until its next call.
        unsafe { last_error(stream).as_ref().map(|start| CStr::from_ptr(start).to_string_lossy().into_owned()) }
    });
    if code == 0 {
        Ok(())
    } else {
        Err(failed(ArrowError::CDataInterface(message.unwrap_or_else(|| format!("error {code}")))))
    }
}

fn holds_text(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null)
}

impl Column {
    /// `None` if the value is not Arrow data.
    pub fn open(name: &str, value: &Any) -> PyResult<Option<Self>> {
        let py = value.py();
        let (kind, chunks) = if value.is_instance_of::<PyList>() {
            return Ok(None);
        } else if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_array__"))? {
            let (schema, array): (Any, Any) = export.call0()?.extract()?;
            // SAFETY: capsules of these names hold these structures, and the array is moved out as the interface asks.
            unsafe {
                let kind = DataType::try_from(&*pointer::<FFI_ArrowSchema>(&schema, SCHEMA)?);
                (kind, Chunks::One(Some(FFI_ArrowArray::from_raw(pointer(&array, ARRAY)?))))
            }
        } else if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_stream__"))? {
            let capsule = match export.call0() {
                // pandas needs pyarrow, and strings that it can encode. Without them, its values are read one by one.
                Err(error) if error.is_instance_of::<PyImportError>(py) || value.hasattr("iloc")? => return Ok(None),
                capsule => capsule?,
            };
            // SAFETY: a capsule of this name holds a stream, which is moved out as the interface asks.
            let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer(&capsule, STREAM)?) };
            let mut schema = FFI_ArrowSchema::empty();
            // SAFETY: a stream that has not been released may be asked, and writes to the empty schema.
            let code = stream.release().and(stream.get_schema()).map(|get| unsafe { get(&mut stream, &mut schema) });
            check(&mut stream, code)?;
            (DataType::try_from(&schema), Chunks::Stream(stream))
        } else {
            return Ok(None);
        };
        let kind = kind.map_err(failed)?;
        match &kind {
            DataType::Dictionary(_, values) if holds_text(values) => {}
            // pandas gives this type to a column in which all are missing.
            DataType::Float64 => {}
            DataType::Struct(fields) => {
                let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
                return Err(PyTypeError::new_err(format!("{name} is a table; pass one of its columns {names:?}")));
            }
            other if !holds_text(other) => {
                return Err(PyTypeError::new_err(format!("{name} must hold strings, not {other}; cast the column")));
            }
            _ => {}
        }
        Ok(Some(Self { name: name.into(), kind, chunks, rows: 0 }))
    }

    /// The texts of the next chunk.
    pub fn next(&mut self, py: Python) -> PyResult<Option<Vec<Text>>> {
        let chunk = match &mut self.chunks {
            Chunks::One(array) => array.take(),
            Chunks::Stream(stream) => {
                let mut array = FFI_ArrowArray::empty();
                // The producer may run Python on other threads, so this one lets go of the interpreter.
                // SAFETY: the stream is live, and writes to the empty array.
                let code = py.detach(|| stream.get_next().map(|get| unsafe { get(stream, &mut array) }));
                check(stream, code).map(|()| Some(array))?
            }
        };
        let Some(chunk) = chunk.filter(|array| !array.is_released()) else { return Ok(None) };
        let first = self.rows;
        self.rows += chunk.len();
        if self.kind == DataType::Float64 && chunk.null_count() != chunk.len() {
            return Err(PyTypeError::new_err(format!("{} must hold strings, not Float64; cast the column", self.name)));
        }
        if matches!(self.kind, DataType::Null | DataType::Float64) {
            return Ok(Some((first..self.rows).map(|_| Text::Null).collect()));
        }
        // SAFETY: the producer vouches that its array has the layout of its type. UTF-8 is checked below.
        let array = make_array(unsafe { from_ffi_and_data_type(chunk, self.kind.clone()) }.map_err(failed)?);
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

/// A column of a batch, which it keeps alive. `column` must lie in the batch.
fn shared<T: Integers>(batch: &Batch<Text>, column: &[T]) -> ScalarBuffer<i32> {
    let (start, owner) = (NonNull::from(column).cast(), Arc::new(AssertUnwindSafe(batch.clone())));
    // SAFETY: a batch never changes or frees its columns while a clone of it lives, and `Integers` vouches for the layout.
    unsafe { Buffer::from_custom_allocation(start, size_of_val(column), owner) }.into()
}

/// A list of each row's tokens, for each column that the batch has.
fn table(batch: &Batch<Text>) -> RecordBatch {
    let item = |kind: &DataType| Arc::new(Field::new_list_field(kind.clone(), true));
    let offsets = OffsetBuffer::new(shared(batch, batch.row_splits()));
    let nulls = Some((0..batch.len()).map(|row| !batch.is_null(row)).collect::<NullBuffer>())
        .filter(|nulls| nulls.null_count() > 0);
    let numbers = |values| Arc::new(Int32Array::new(values, None)) as ArrayRef;
    let pairs =
        |values| Arc::new(FixedSizeListArray::new(item(&DataType::Int32), 2, numbers(values), None)) as ArrayRef;
    let columns = [
        ("ids", Some(numbers(shared(batch, batch.ids())))),
        ("spans", batch.spans().ok().map(|spans| pairs(shared(batch, spans)))),
        ("word_ids", batch.word_ids().ok().map(|words| numbers(shared(batch, words)))),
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
