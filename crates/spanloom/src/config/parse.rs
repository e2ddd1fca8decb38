//! Configuration files. They are JSON as Python writes it, which may hold `NaN` and `Infinity`.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Source;
use crate::{Result, bad_tokenizer};

/// The deepest nesting that is read, as in `serde_json`. `json5` has no limit of its own, and would overflow the stack.
const MAX_DEPTH: usize = 128;
/// Stands for `Infinity`, which JSON cannot hold.
const HUGE: f64 = 1e308;

/// The entries of a configuration file, or none if the model has no such file.
pub(crate) fn fetch_object(source: &mut dyn Source, name: &str) -> Result<Map<String, Value>> {
    let Some(text) = source.text(name)? else { return Ok(Map::new()) };
    // The strict parser is the faster one, and reads nearly every file.
    if let Ok(object) = serde_json::from_str(&text) {
        return Ok(object);
    }
    let fault = match json5::from_str(&text) {
        Ok(Lenient(Value::Object(object))) => return Ok(object),
        Ok(_) => "it holds another kind of value".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(bad_tokenizer!("{name} is not a valid JSON object ({fault}); repair it or download it again"))
}

/// A value in which `NaN` became null, and `Infinity` a huge number.
struct Lenient(Value);

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Nested { depth: 0 }.deserialize(deserializer).map(Self)
    }
}

/// Reads a value that lies inside `depth` lists and objects.
#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(de::Error::custom(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Nested {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.clamp(-HUGE, HUGE).into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(Self { depth: self.depth + 1 })? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key()? {
            object.insert(key, entries.next_value_seed(Self { depth: self.depth + 1 })?);
        }
        Ok(object.into())
    }
}
