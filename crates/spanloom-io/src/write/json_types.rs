//! Arrow types for JSON values, which do not declare any.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, NullArray, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use serde_json::value::RawValue;
use spanloom::Result;

use crate::read::json;

/// Lists and objects that lie deeper are written as text.
const MAX_DEPTH: usize = 4;
/// An object with more names than this is more of a map than a record, and is written as text.
const MAX_NAMES: usize = 64;

/// The type of a JSON value, or the narrowest that holds several.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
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

/// The items of a list, each still as JSON.
fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

/// The members of an object, each still as JSON.
fn members(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

impl Kind {
    /// The kind of a value that lies inside `depth` lists or objects.
    pub fn of(json: &str, depth: usize) -> Self {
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
                Ok(number) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Self::SmallInt,
                Ok(_) => Self::Int,
                Err(_) if json.contains(['.', 'e', 'E']) && json.parse().is_ok_and(f64::is_finite) => Self::Float,
                // A whole number beyond 64 bits would lose digits as a float.
                Err(_) => Self::Text,
            },
        }
    }

    /// The narrowest kind that holds both without loss. Text holds everything.
    pub fn join(self, other: Self) -> Self {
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
    pub fn array(&self, values: &[&str]) -> Result<ArrayRef> {
        let present = || values.iter().map(|&json| Some(json).filter(|&json| json != "null"));
        let nulls = || present().map(|json| json.is_some()).collect::<NullBuffer>();
        Ok(match self {
            Self::Null => Arc::new(NullArray::new(values.len())),
            Self::Bool => Arc::new(present().map(|json| json?.parse().ok()).collect::<BooleanArray>()),
            Self::SmallInt | Self::Int => {
                Arc::new(present().map(|json| json?.parse::<i64>().ok()).collect::<Int64Array>())
            }
            Self::Float => Arc::new(present().map(|json| json?.parse::<f64>().ok()).collect::<Float64Array>()),
            Self::Text => Arc::new(present().map(|json| json.map(text).transpose()).collect::<Result<StringArray>>()?),
            Self::List(item) => Arc::new(list_array(item, values, nulls())?),
            Self::Object(members) => Arc::new(struct_array(members, values, nulls())?),
        })
    }
}

/// A string's own text. Any other value is written as its JSON.
fn text(json: &str) -> Result<String> {
    if json.starts_with('"') { json::string(json) } else { Ok(json.into()) }
}

fn list_array(item: &Kind, values: &[&str], nulls: NullBuffer) -> Result<ListArray> {
    let lists: Vec<_> = values.iter().map(|json| items(json).unwrap_or_default()).collect();
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
    let all_items = item.array(&lists.concat())?;
    let field = Field::new_list_field(all_items.data_type().clone(), true);
    Ok(ListArray::new(field.into(), offsets, all_items, Some(nulls)))
}

/// An object that lacks one of the names has a null there.
fn struct_array(kinds: &BTreeMap<String, Kind>, values: &[&str], nulls: NullBuffer) -> Result<StructArray> {
    let objects: Vec<_> = values.iter().map(|json| members(json).unwrap_or_default()).collect();
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    for (name, kind) in kinds {
        let column: Vec<_> =
            objects.iter().map(|object| object.get(name).map_or("null", |value| value.get())).collect();
        let array = kind.array(&column)?;
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    Ok(StructArray::new(fields.into(), arrays, Some(nulls)))
}
