//! Entities as annotation tools export them.
//!
//! An entity is a list like `[9, 14, "LOC"]`, a record like `{"start": 9, "end": 14, "label": "LOC"}`, or a result of
//! Label Studio. One reader, generic over [`Annotation`], serves both JSON and Python's values, so they cannot drift.

use std::fmt::Display;

use serde_json::Value;

use super::Entity;
use crate::{Error, bad_input};

const START_KEYS: &[&str] = &["start", "start_offset"];
const END_KEYS: &[&str] = &["end", "end_offset"];
const NAME_KEYS: &[&str] = &["label", "name", "entity_group", "labels", "type"];

/// The types of Label Studio's results that mark no entity: links between entities, and answers about a text or a region.
const OTHER_RESULTS: &[&str] = &["relation", "choices", "textarea", "rating", "number", "datetime", "pairwise"];

/// A value in a tree of lists and records. `place` says where it is, for an error's message.
#[doc(hidden)]
pub trait Annotation: Sized {
    /// The error for a value of the wrong form.
    type Error;

    /// Whether it has named fields.
    fn is_record(&self) -> bool;
    /// Whether it is the boolean true.
    fn is_true(&self) -> bool;
    /// A record's field.
    fn field(&self, key: &str) -> Option<Self>;
    /// The start, the end and the name, if it is a list of them.
    fn triple(&self) -> Option<[Self; 3]>;
    /// The string, if it is one.
    fn text(&self) -> Option<String>;
    /// A list's items.
    fn items(&self, place: &dyn Display) -> Result<Vec<Self>, Self::Error>;
    /// A position in a text.
    fn position(&self, place: &dyn Display) -> Result<u32, Self::Error>;
    /// The error for this value where `wanted` should be.
    fn wrong(&self, place: &dyn Display, wanted: &str) -> Self::Error;
    /// Converts one of the library's errors.
    fn refuse(error: Error) -> Self::Error;
}

impl Entity {
    /// The entities of one text, from JSON. Null is none, and a string holds the list as a spreadsheet's cell does.
    #[doc(hidden)]
    pub fn list_from_json(value: &Value) -> crate::Result<Vec<Self>> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::String(cell) if cell.trim().is_empty() => Ok(Vec::new()),
            Value::String(cell) => match serde_json::from_str::<Value>(cell) {
                Ok(parsed) => Self::list_from(&parsed, &""),
                Err(_) => Self::list_from(value, &""),
            },
            _ => Self::list_from(value, &""),
        }
    }

    /// The entities of one text: a list of them, or a task or annotation of Label Studio. Messages begin with `row`.
    #[doc(hidden)]
    pub fn list_from<A: Annotation>(value: A, row: &dyn Display) -> Result<Vec<Self>, A::Error> {
        let mut entities = Vec::new();
        for (index, item) in entity_items(value, row)?.into_iter().enumerate() {
            read_entity(item, &format_args!("{row}entity {index}"), &mut entities)?;
        }
        Ok(entities)
    }
}

/// Finds the list of entities. Label Studio has it as the `result` of one of a task's `annotations`.
fn entity_items<A: Annotation>(value: A, row: &dyn Display) -> Result<Vec<A>, A::Error> {
    let place = format_args!("{row}its entities");
    let items = if let Some(annotations) = value.field("annotations") {
        annotations.items(&place)?
    } else if value.field("result").is_some() {
        vec![value]
    } else {
        value.items(&place)?
    };
    let is_annotation = |item: &A| item.field("result").is_some() && first_field(item, START_KEYS).is_none();
    if items.is_empty() || !items.iter().all(is_annotation) {
        return Ok(items);
    }
    let is_cancelled = |annotation: &A| annotation.field("was_cancelled").is_some_and(|flag| flag.is_true());
    let results: Vec<A> = items.iter().filter(|one| !is_cancelled(one)).filter_map(|one| one.field("result")).collect();
    match &results[..] {
        [] => Ok(Vec::new()),
        [result] => result.items(&place),
        _ => Err(A::refuse(bad_input!(
            "{row}the text has {} annotations, which may disagree; give the result of one of them",
            results.len()
        ))),
    }
}

/// The field under the first of `keys` that a record has.
fn first_field<A: Annotation>(record: &A, keys: &[&str]) -> Option<A> {
    keys.iter().find_map(|key| record.field(key))
}

/// The fields of an entity, before they are checked.
struct Parts<A> {
    start: A,
    end: A,
    /// One name, or a list of them.
    names: A,
}

/// Adds what one item marks. A region with several labels is an entity for each.
fn read_entity<A: Annotation>(item: A, place: &dyn Display, entities: &mut Vec<Entity>) -> Result<(), A::Error> {
    let parts = if !item.is_record() {
        item.triple().map(|[start, end, names]| Parts { start, end, names })
    } else if first_field(&item, START_KEYS).is_some() {
        named_parts(&item)
    } else if is_other_result(&item) {
        return Ok(());
    } else {
        item.field("value").and_then(|value| named_parts(&value))
    };
    let Some(Parts { start, end, names }) = parts else {
        return Err(item.wrong(place, "(start, end, name), or a dict with start, end and label"));
    };
    let start = start.position(&format_args!("{place}'s start"))?;
    let end = end.position(&format_args!("{place}'s end"))?;
    if let Some(name) = names.text() {
        entities.push(Entity::new((start, end), name));
        return Ok(());
    }
    let wrong_name = |value: &A| value.wrong(&format_args!("{place}'s name"), "a string, or a list of them");
    let names = names.items(place).map_err(|_| wrong_name(&names))?;
    if names.is_empty() {
        return Err(A::refuse(bad_input!("{place} has an empty list of labels; give it a label, or remove it")));
    }
    for name in names {
        entities.push(Entity::new((start, end), name.text().ok_or_else(|| wrong_name(&name))?));
    }
    Ok(())
}

fn named_parts<A: Annotation>(record: &A) -> Option<Parts<A>> {
    Some(Parts {
        start: first_field(record, START_KEYS)?,
        end: first_field(record, END_KEYS)?,
        names: first_field(record, NAME_KEYS)?,
    })
}

/// Whether an item is a result of Label Studio that marks no entity.
fn is_other_result(item: &impl Annotation) -> bool {
    let kind = item.field("type").and_then(|kind| kind.text());
    kind.is_some_and(|kind| OTHER_RESULTS.contains(&kind.as_str()))
}

impl Annotation for &Value {
    type Error = Error;

    fn is_record(&self) -> bool {
        self.is_object()
    }

    fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    fn field(&self, key: &str) -> Option<Self> {
        self.get(key)
    }

    fn triple(&self) -> Option<[Self; 3]> {
        Some([self.get(0)?, self.get(1)?, self.get(2)?])
    }

    fn text(&self) -> Option<String> {
        self.as_str().map(String::from)
    }

    fn items(&self, _: &dyn Display) -> Result<Vec<Self>, Error> {
        match self.as_array() {
            Some(items) => Ok(items.iter().collect()),
            None => Err(bad_input!("{:.80} is not a list of entities like [[0, 4, \"PER\"]]", self.to_string())),
        }
    }

    fn position(&self, place: &dyn Display) -> Result<u32, Error> {
        let position = self.as_u64().and_then(|number| u32::try_from(number).ok());
        position.ok_or_else(|| self.wrong(place, "a whole number from 0"))
    }

    fn wrong(&self, place: &dyn Display, wanted: &str) -> Error {
        bad_input!("{place} must be {wanted}, not {:.80}", self.to_string())
    }

    fn refuse(error: Error) -> Error {
        error
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_read_in_every_form() {
        let region = json!({"start": 9, "end": 14, "text": "Kenya", "labels": ["LOC"]});
        let result = json!([{"type": "labels", "value": region}, {"type": "relation", "from_id": "a", "to_id": "b"}]);
        let annotations = json!([{"result": [], "was_cancelled": true}, {"result": result}]);
        let task = json!({"annotations": annotations});
        for form in [json!([[9, 14, "LOC"]]), json!("[[9, 14, \"LOC\"]]"), json!([region]), result, annotations, task] {
            assert_eq!(Entity::list_from_json(&form).unwrap(), [Entity::new((9, 14), "LOC")], "{form}");
        }
        let error = Entity::list_from_json(&json!([[9, -1, "LOC"]])).unwrap_err();
        assert_eq!(error.to_string(), "entity 0's end must be a whole number from 0, not -1");
    }
}
