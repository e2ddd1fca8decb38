//! Added tokens as Python has them: what `Tokenizer.with_added_tokens` takes and `Tokenizer.added_tokens` gives.

use std::collections::BTreeMap;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use spanloom::AddedToken;

use crate::errors::wrong_type;
use crate::{Any, arguments};

const FIELDS: [&str; 6] = ["content", "special", "normalized", "single_word", "lstrip", "rstrip"];

/// Reads `tokens[index]`: a string, a dict of [`FIELDS`], or an object with such attributes, like transformers'
/// `AddedToken`. With `is_special`, the token is special whatever its own flag says.
pub(crate) fn read(index: usize, token: &Any, is_special: bool) -> PyResult<AddedToken> {
    let name = format!("tokens[{index}]");
    if let Ok(dict) = token.cast::<PyDict>() {
        check_keys(&name, dict)?;
    }
    let Some(content) = field(token, "content")? else {
        return Err(wrong_type(&name, "a str, or a dict with \"content\"", token));
    };
    let mut added = AddedToken::new(arguments::text(&name, &content)?.as_str());
    added.special = is_special || flag(token, "special", false)?;
    added.normalized = flag(token, "normalized", !added.special)?;
    added.single_word = flag(token, "single_word", false)?;
    added.lstrip = flag(token, "lstrip", false)?;
    added.rstrip = flag(token, "rstrip", false)?;
    Ok(added)
}

/// A dict with a dict of [`FIELDS`] for each id.
pub(crate) fn write_all(py: Python<'_>, tokens: BTreeMap<u32, AddedToken>) -> PyResult<Bound<'_, PyDict>> {
    let all = PyDict::new(py);
    for (id, token) in tokens {
        let fields = PyDict::new(py);
        fields.set_item("content", token.content)?;
        fields.set_item("special", token.special)?;
        fields.set_item("normalized", token.normalized)?;
        fields.set_item("single_word", token.single_word)?;
        fields.set_item("lstrip", token.lstrip)?;
        fields.set_item("rstrip", token.rstrip)?;
        all.set_item(id, fields)?;
    }
    Ok(all)
}

fn check_keys(name: &str, token: &Bound<PyDict>) -> PyResult<()> {
    for key in token.keys() {
        if !FIELDS.contains(&key.to_string().as_str()) {
            return Err(PyValueError::new_err(format!("{name} has the key {key:?}; the keys are {FIELDS:?}")));
        }
    }
    Ok(())
}

fn field<'py>(token: &Any<'py>, name: &str) -> PyResult<Option<Any<'py>>> {
    // A string has only its content. Its methods `lstrip` and `rstrip` must not be taken for the flags.
    if token.is_instance_of::<PyString>() {
        return Ok((name == "content").then(|| token.clone()));
    }
    match token.cast::<PyDict>() {
        Ok(dict) => dict.get_item(name),
        Err(_) => token.getattr_opt(name),
    }
}

fn flag(token: &Any, name: &str, default: bool) -> PyResult<bool> {
    match field(token, name)? {
        Some(value) => value.is_truthy(),
        None => Ok(default),
    }
}
