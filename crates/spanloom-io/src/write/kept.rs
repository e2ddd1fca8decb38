//! The type of a kept column in Parquet.
//!
//! A column from Parquet keeps its type. Any other gets the narrowest type that holds all its values without loss, and
//! text holds everything. So the type can only widen as rows arrive.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, NullArray, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use serde_json::value::RawValue;
use spanloom::Result;
use spanloom::internal::bad_input;

use crate::read::json;
use crate::{Cell, Value};

/// Lists and objects that lie deeper are written as text.
const MAX_DEPTH: usize = 4;
/// An object with more names than this is more of a map than a record, and is written as text.
const MAX_NAMES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    Null,
    Bool,
    /// A whole number that a float holds exactly.
    SmallInt,
    Int,
    Float,
    Text,
    List(Box<Kind>),
    Object(BTreeMap<String, Kind>),
}

fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

fn members(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

impl Kind {
    fn of(json: &str, depth: usize) -> Self {
        let inner = |json: &str| Self::of(json, depth + 1);
        match json.as_bytes()[0] {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool,
            b'[' if depth < MAX_DEPTH
                && let Some(items) = items(json) =>
            {
                Self::List(items.into_iter().map(inner).fold(Self::Null, Self::join).into())
            }
            b'{' if depth < MAX_DEPTH
                && let Some(all) = members(json).filter(|all| (1..=MAX_NAMES).contains(&all.len())) =>
            {
                Self::Object(all.into_iter().map(|(name, value)| (name, inner(value.get()))).collect())
            }
            b'"' | b'[' | b'{' => Self::Text,
            _ => match json.parse::<i64>() {
                Ok(number) if number.unsigned_abs() <= 1 << 53 => Self::SmallInt,
                Ok(_) => Self::Int,
                Err(_) if json.contains(['.', 'e', 'E']) && json.parse().is_ok_and(f64::is_finite) => Self::Float,
                Err(_) => Self::Text,
            },
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, kind) | (kind, Self::Null) => kind,
            (Self::SmallInt, kind @ (Self::Int | Self::Float)) | (kind @ (Self::Int | Self::Float), Self::SmallInt) => {
                kind
            }
            (Self::List(a), Self::List(b)) => Self::List(a.join(*b).into()),
            (Self::Object(mut all), Self::Object(more)) => {
                for (name, kind) in more {
                    let own = all.entry(name).or_default();
                    *own = std::mem::take(own).join(kind);
                }
                if all.len() <= MAX_NAMES { Self::Object(all) } else { Self::Text }
            }
            (a, b) if a == b => a,
            _ => Self::Text,
        }
    }

    /// The array of values that all have this kind, or a narrower one.
    fn array(&self, values: &[&str]) -> Result<ArrayRef> {
        let present = || values.iter().map(|&json| Some(json).filter(|&json| json != "null"));
        let nulls = || Some(present().map(|json| json.is_some()).collect::<NullBuffer>());
        Ok(match self {
            Self::Null => Arc::new(NullArray::new(values.len())),
            Self::Bool => Arc::new(present().map(|json| json?.parse().ok()).collect::<BooleanArray>()),
            Self::SmallInt | Self::Int => {
                Arc::new(present().map(|json| json?.parse::<i64>().ok()).collect::<Int64Array>())
            }
            Self::Float => Arc::new(present().map(|json| json?.parse::<f64>().ok()).collect::<Float64Array>()),
            Self::Text => {
                let text = |json: &str| if json.starts_with('"') { json::string(json) } else { Ok(json.into()) };
                Arc::new(present().map(|json| json.map(text).transpose()).collect::<Result<StringArray>>()?)
            }
            Self::List(kind) => {
                let lists: Vec<_> = values.iter().map(|json| items(json).unwrap_or_default()).collect();
                let (offsets, all) =
                    (OffsetBuffer::from_lengths(lists.iter().map(Vec::len)), kind.array(&lists.concat())?);
                Arc::new(ListArray::new(
                    Field::new_list_field(all.data_type().clone(), true).into(),
                    offsets,
                    all,
                    nulls(),
                ))
            }
            Self::Object(kinds) => {
                let objects: Vec<_> = values.iter().map(|json| members(json).unwrap_or_default()).collect();
                let (mut fields, mut arrays) = (Vec::new(), Vec::new());
                for (name, kind) in kinds {
                    let own: Vec<_> =
                        objects.iter().map(|all| all.get(name).map_or("null", |value| value.get())).collect();
                    let array = kind.array(&own)?;
                    fields.push(Field::new(name, array.data_type().clone(), true));
                    arrays.push(array);
                }
                Arc::new(StructArray::new(fields.into(), arrays, nulls()))
            }
        })
    }
}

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
    let (mut arrays, mut picks) = (Vec::<&dyn Array>::new(), Vec::new());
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
