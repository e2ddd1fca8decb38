//! `spanloom.Labels`, and the entities and tags that labelling takes.

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyMapping;
use spanloom::Span;
use spanloom::align::Entity;

use crate::arguments::{self, Any};

type Reported = Vec<(usize, u32, u32, String)>;

/// The tags of a batch, and the entities that they do not give back exactly, as (text, start, end, name).
#[pyclass(frozen, get_all, module = "spanloom")]
pub(crate) struct Labels {
    /// int64, flat like the batch's ids: an index into `names`, or -100 where the loss should ignore the token.
    pub ids: Py<PyAny>,
    /// The tags.
    names: Vec<String>,
    /// Entities with an edge that is not the edge of a token. They are tagged on every token that they touch.
    misaligned: Reported,
    /// Entities that gave way to a longer one.
    overlapping: Reported,
    /// Entities in text that `max_length` cut off.
    truncated: Reported,
}

impl Labels {
    pub fn new(py: Python, labels: spanloom::align::Labels) -> Self {
        let report = |all: Vec<(usize, Entity)>| {
            all.into_iter().map(|(row, one)| (row, one.span.start, one.span.end, one.name)).collect()
        };
        Self {
            ids: labels.ids.into_pyarray(py).into_any().unbind(),
            names: labels.names,
            misaligned: report(labels.misaligned),
            overlapping: report(labels.overlapping),
            truncated: report(labels.truncated),
        }
    }
}

#[pymethods]
impl Labels {
    fn __repr__(&self) -> String {
        let counts = [&self.misaligned, &self.overlapping, &self.truncated].map(Vec::len);
        format!(
            "Labels({:?}; {} misaligned, {} overlapping, {} truncated)",
            self.names, counts[0], counts[1], counts[2]
        )
    }
}

/// For each text, its entities as (start, end, name) or as mappings.
pub(crate) fn entities(all: &Any) -> PyResult<Vec<Vec<Entity>>> {
    arguments::each("entities", all, |row, own| {
        arguments::each(&format!("row {row}: its entities"), own, |index, entity| {
            let name = format_args!("row {row}: entity {index}");
            let parts = match entity.cast::<PyMapping>() {
                Ok(fields) => Entity::KEYS.map(|keys| keys.iter().find_map(|key| fields.get_item(key).ok())),
                Err(_) => [0, 1, 2].map(|at| entity.get_item(at).ok().filter(|_| entity.len().ok() == Some(3))),
            };
            let [Some(start), Some(end), Some(label)] = parts else {
                return Err(arguments::wrong_type(
                    name,
                    "(start, end, name), or a dict with start, end and label",
                    entity,
                ));
            };
            let span = Span::new(
                arguments::whole(format_args!("{name}'s start"), &start)?,
                arguments::whole(format_args!("{name}'s end"), &end)?,
            );
            Ok(Entity::new(span, arguments::text(format_args!("{name}'s name"), &label)?.as_ref()))
        })
    })
}

/// Tags by label id, from a list or from a model's `id2label`.
pub(crate) fn names(names: &Any) -> PyResult<Vec<String>> {
    let name = |id: usize, name: &Any| Ok(arguments::text(format_args!("names[{id}]"), name)?.as_ref().to_owned());
    let Ok(by_id) = names.cast::<PyMapping>() else { return arguments::each("names", names, name) };
    let get = |id: usize| by_id.get_item(id).or_else(|_| by_id.get_item(id.to_string()));
    let gap = |id| PyValueError::new_err(format!("names has no label id {id}; pass a list, or a model's id2label"));
    (0..by_id.len()?).map(|id| name(id, &get(id).map_err(|_| gap(id))?)).collect()
}
