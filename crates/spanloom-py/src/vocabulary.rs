//! The arguments of the calls that load a vocabulary, and the warning of those that save one.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyMapping, PyMemoryView};

use crate::errors::{warn, wrong_type};
use crate::{Any, arguments};

/// The argument `content`: bytes, or any other buffer, which is then copied.
pub(crate) fn bytes_of(content: &Any) -> PyResult<PyBackedBytes> {
    if let Ok(bytes) = content.extract() {
        return Ok(bytes);
    }
    let view = PyMemoryView::from(content).map_err(|_| wrong_type("content", "bytes", content))?;
    Ok(view.call_method0("tobytes")?.extract()?)
}

/// The argument `special_tokens`, which maps texts to ids.
pub(crate) fn special_tokens(tokens: &Any) -> PyResult<Vec<(String, u32)>> {
    let mapping =
        tokens.cast::<PyMapping>().map_err(|_| wrong_type("special_tokens", "a dict of texts and ids", tokens))?;
    let mut all = Vec::new();
    for item in mapping.items()? {
        let text = arguments::text("a key of special_tokens", &item.get_item(0)?)?.as_str().to_owned();
        let id = arguments::integer(format_args!("special_tokens[{text:?}]"), &item.get_item(1)?)?;
        all.push((text, id));
    }
    Ok(all)
}

/// Warns if a tokenizer.json cannot hold all of this tokenizer.
pub(crate) fn warn_of_losses(py: Python, tokenizer: &spanloom::Tokenizer) -> PyResult<()> {
    warn(py, py.detach(|| tokenizer.json_warning()))
}
