//! Turning the library's errors and warnings into Python's.
//!
//! A failure of the system is an `OSError`. Every other error is a `ValueError`, or one of its subclasses in
//! `spanloom._errors`.

use std::fmt::Display;
use std::io;

use pyo3::exceptions::{PyException, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use spanloom::{Error, ErrorKind};

use crate::Any;

pyo3::import_exception!(spanloom._errors, LegacyError);
pyo3::import_exception!(spanloom._errors, OutOfRangeError);
pyo3::import_exception!(spanloom._errors, UnknownKeyError);

/// Imports our exception classes now. PyO3 would import each on first use, under a lock that a fork could leave held,
/// and would panic if Ctrl-C came during that import.
pub(crate) fn import_classes(py: Python) -> PyResult<()> {
    py.import("spanloom._errors")?;
    py.get_type::<LegacyError>();
    py.get_type::<OutOfRangeError>();
    py.get_type::<UnknownKeyError>();
    Ok(())
}

/// Converts a result of the library to one of Python.
pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for spanloom::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Io(kind) => os_error(kind, &error),
        ErrorKind::UnknownKey => UnknownKeyError::new_err(error.to_string()),
        ErrorKind::OutOfRange => OutOfRangeError::new_err(error.to_string()),
        ErrorKind::Legacy => LegacyError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// An `OSError` of the subclass for its cause, with the `errno` and `filename` that Python's own have.
fn os_error(kind: io::ErrorKind, error: &Error) -> PyErr {
    let code = match error.os_code() {
        Some(code) if kind != io::ErrorKind::OutOfMemory => code,
        // PyO3 chooses the class by the kind, and gives `MemoryError` for a lack of memory.
        _ => return io::Error::new(kind, error.to_string()).into(),
    };
    // Python shows the number and the file by itself, so the message leaves them out.
    let message = if error.path().is_some() { error.message().to_owned() } else { error.to_string() };
    let message = message.replace(&format!(" (os error {code})"), "");
    let filename = error.path().map(|path| path.as_os_str().to_owned());
    if cfg!(windows) {
        // There the number is a `winerror`, from which Python works out the `errno`.
        return PyOSError::new_err((code, message, filename, code));
    }
    match filename {
        Some(filename) => PyOSError::new_err((code, message, filename)),
        None => PyOSError::new_err((code, message)),
    }
}

/// A `TypeError` such as "texts[3] must be a str, not int".
pub(crate) fn wrong_type(name: impl Display, wanted: &str, value: &Any) -> PyErr {
    let found = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("{name} must be {wanted}, not {found}"))
}

/// Whether an exception, like that of Ctrl-C, says nothing about the value at hand and so must not be replaced.
pub(crate) fn is_interruption(py: Python, error: &PyErr) -> bool {
    !error.is_instance_of::<PyException>(py)
}

/// Issues each message as a `UserWarning`. This fails if the user has turned warnings into errors.
pub(crate) fn warn(py: Python, messages: impl IntoIterator<Item = String>) -> PyResult<()> {
    for message in messages {
        py.import("warnings")?.call_method1("warn", (message,))?;
    }
    Ok(())
}
