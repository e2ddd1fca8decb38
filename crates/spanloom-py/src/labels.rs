//! `spanloom.Labels`, and the entities and tags that labelling takes.

use std::fmt::Display;

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyMapping, PyString, PyTuple};
use spanloom::align::{Annotation, Entity};

use crate::arguments::{self, Any};

/// The version of pickled `Labels` and `Subtokenized`.
pub(crate) const PICKLE_VERSION: u32 = 1;

pub(crate) fn check_pickle_version(version: u32) -> PyResult<()> {
    if version != PICKLE_VERSION {
        return Err(PyValueError::new_err(format!(
            "this pickle has version {version}, which is unknown; upgrade spanloom"
        )));
    }
    Ok(())
}

/// The tags of a batch, and the entities that they do not give back exactly, as (text, start, end, name).
// The fields are Python's own objects, so that reading one in a loop copies nothing.
#[pyclass(frozen, get_all, module = "spanloom")]
pub(crate) struct Labels {
    /// int64, flat like the batch's ids: an index into `names`, or -100 where the loss should ignore the token.
    pub ids: Py<PyAny>,
    /// The tags.
    names: Py<PyList>,
    /// Entities with an edge that tags cannot mark: inside a token, inside a word with `subwords="first"`, or next to an
    /// entity of the same type in IO. They are tagged on every token or word that they touch.
    misaligned: Py<PyList>,
    /// Entities that gave way to a longer one.
    overlapping: Py<PyList>,
    /// Entities in text that `max_length` cut off.
    truncated: Py<PyList>,
}

impl Labels {
    pub fn new(py: Python, labels: spanloom::align::Labels) -> Self {
        const CONVERTS: &str = "numbers and strings always convert";
        let report = |all: Vec<(usize, Entity)>| {
            let rows = all.into_iter().map(|(row, entity)| (row, entity.span.start, entity.span.end, entity.name));
            PyList::new(py, rows).expect(CONVERTS).unbind()
        };
        Self {
            ids: labels.ids.into_pyarray(py).into_any().unbind(),
            names: PyList::new(py, labels.names).expect(CONVERTS).unbind(),
            misaligned: report(labels.misaligned),
            overlapping: report(labels.overlapping),
            truncated: report(labels.truncated),
        }
    }

    /// All fields as plain lists, which no version of NumPy is needed to read.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let ids = self.ids.bind(py).call_method0("tolist")?;
        (ids, &self.names, &self.misaligned, &self.overlapping, &self.truncated).into_pyobject(py)
    }
}

#[pymethods]
impl Labels {
    fn __repr__(&self, py: Python) -> PyResult<String> {
        let names: Vec<String> = self.names.extract(py)?;
        Ok(format!(
            "Labels({names:?}; {} misaligned, {} overlapping, {} truncated)",
            self.misaligned.bind(py).len(),
            self.overlapping.bind(py).len(),
            self.truncated.bind(py).len()
        ))
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        self.state(py)?.eq(other.state(py)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (u32, Bound<'py, PyTuple>))> {
        Ok((py.get_type::<Self>().getattr("_restore")?, (PICKLE_VERSION, self.state(py)?)))
    }

    /// Stored pickles call this by its name.
    #[staticmethod]
    fn _restore(version: u32, state: &Any) -> PyResult<Self> {
        check_pickle_version(version)?;
        let (ids, names, misaligned, overlapping, truncated): (Vec<i64>, _, _, _, _) = state.extract()?;
        Ok(Self { ids: ids.into_pyarray(state.py()).into_any().unbind(), names, misaligned, overlapping, truncated })
    }
}

/// One of Python's values, as the library reads entities from it.
struct Annotated<'py>(Any<'py>);

impl Annotation for Annotated<'_> {
    type Error = PyErr;

    fn is_record(&self) -> bool {
        // The test for a mapping is slow, and most entities are tuples.
        let is_sequence = self.0.is_instance_of::<PyTuple>() || self.0.is_instance_of::<PyList>();
        !is_sequence && self.0.cast::<PyMapping>().is_ok()
    }

    fn is_true(&self) -> bool {
        self.0.cast::<PyBool>().is_ok_and(|flag| flag.is_true())
    }

    fn field(&self, key: &str) -> Option<Self> {
        if !self.is_record() || !self.0.contains(key).ok()? {
            return None;
        }
        self.0.get_item(key).ok().map(Self)
    }

    fn triple(&self) -> Option<[Self; 3]> {
        if self.0.len().ok()? != 3 {
            return None;
        }
        let item = |index: usize| self.0.get_item(index).ok().map(Self);
        Some([item(0)?, item(1)?, item(2)?])
    }

    fn text(&self) -> Option<String> {
        let text = arguments::text("a name", self.0.cast::<PyString>().ok()?).ok()?;
        Some(text.as_ref().to_owned())
    }

    fn items(&self, place: &dyn Display) -> PyResult<Vec<Self>> {
        arguments::each(&place.to_string(), &self.0, |_, item| Ok(Self(item.clone())))
    }

    fn position(&self, place: &dyn Display) -> PyResult<u32> {
        arguments::whole(place, &self.0)
    }

    fn wrong(&self, place: &dyn Display, wanted: &str) -> PyErr {
        arguments::wrong_type(place, wanted, &self.0)
    }

    fn refuse(error: spanloom::Error) -> PyErr {
        PyValueError::new_err(error.to_string())
    }
}

/// For each text, its entities as (start, end, name), as mappings, or as Label Studio exports them.
pub(crate) fn entities(all: &Any) -> PyResult<Vec<Vec<Entity>>> {
    arguments::each("entities", all, |row, own| Entity::list_from(Annotated(own.clone()), &format_args!("row {row}: ")))
}

/// Tags by label id, from a list or from a model's `id2label`.
pub(crate) fn names(names: &Any) -> PyResult<Vec<String>> {
    let name = |id: usize, name: &Any| Ok(arguments::text(format_args!("names[{id}]"), name)?.as_ref().to_owned());
    let Ok(by_id) = names.cast::<PyMapping>() else { return arguments::each("names", names, name) };
    let get = |id: usize| by_id.get_item(id).or_else(|_| by_id.get_item(id.to_string()));
    let gap = |id| PyValueError::new_err(format!("names has no label id {id}; pass a list, or a model's id2label"));
    (0..by_id.len()?).map(|id| name(id, &get(id).map_err(|_| gap(id))?)).collect()
}
