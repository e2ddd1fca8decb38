//! The type of a kept column in Parquet.
//!
//! A column from Parquet keeps its type. Any other gets the narrowest type that holds all its values without loss, and
//! text holds everything. So the type can only widen as rows arrive.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use serde_json::value::RawValue;
use spanloom::Result;
use spanloom::internal::bad_input;

use super::json_types::Kind;
use crate::{Cell, Value};

/// What all values so far have in common.
#[derive(Default)]
enum Typed {
    #[default]
    Nothing,
    Arrow(DataType),
    Json(Kind),
}

/// The values of a kept column since it was last taken.
#[derive(Default)]
pub(super) struct Kept {
    typed: Typed,
    values: Vec<Value>,
}

impl Kept {
    /// Adds a value, and returns about how many bytes it takes.
    pub fn push(&mut self, cell: Cell) -> usize {
        let value = if let Cell::Kept(value) = cell { value.clone() } else { RawValue::NULL.into() };
        let size = value.size();
        self.values.push(value);
        size
    }

    /// The array of the latest values, whose type may be wider than that of the last array.
    pub fn take(&mut self) -> Result<ArrayRef> {
        let values = std::mem::take(&mut self.values);
        self.convert(&values)
    }

    /// The array of any values, in a type that also holds all earlier ones if they are converted again.
    pub fn convert(&mut self, values: &[Value]) -> Result<ArrayRef> {
        if let (Typed::Nothing, Some(Value::Arrow { array, .. })) = (&self.typed, values.first()) {
            self.typed = Typed::Arrow(array.data_type().clone());
        }
        if let Typed::Arrow(kind) = &self.typed
            && let Some(array) = gather(values, kind)?
        {
            return Ok(array);
        }
        let texts = values.iter().map(Value::json).collect::<Result<Vec<_>>>()?;
        let texts: Vec<&str> = texts.iter().map(Cow::as_ref).collect();
        let earlier = if let Typed::Json(kind) = std::mem::take(&mut self.typed) { kind } else { Kind::Null };
        let kind = texts.iter().map(|json| Kind::of(json, 0)).fold(earlier, Kind::join);
        let array = kind.array(&texts);
        self.typed = Typed::Json(kind);
        array
    }
}

/// The values as one array, if all are rows of arrays of this type.
fn gather(values: &[Value], kind: &DataType) -> Result<Option<ArrayRef>> {
    let mut arrays = Vec::<&dyn Array>::new();
    // Each pick is the index of an array and a row of it, as Arrow's `interleave` takes them.
    let mut picks = Vec::new();
    for value in values {
        let Value::Arrow { array, row, .. } = value else { return Ok(None) };
        if arrays.last().is_none_or(|last| !std::ptr::addr_eq(*last, Arc::as_ptr(array))) {
            arrays.push(array.as_ref());
        }
        picks.push((arrays.len() - 1, *row));
    }
    match &arrays[..] {
        [] => Ok(Some(arrow_array::new_empty_array(kind))),
        _ if arrays.iter().any(|array| array.data_type() != kind) => Ok(None),
        _ => arrow_select::interleave::interleave(&arrays, &picks).map(Some).map_err(|error| {
            bad_input!("its values cannot be joined ({error}); write JSON Lines, or leave it out of --keep")
        }),
    }
}
