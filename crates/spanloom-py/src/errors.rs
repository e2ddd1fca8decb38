//! From the library's errors to exceptions.

use std::io;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use spanloom::{Error, ErrorKind};

pyo3::import_exception!(spanloom._errors, LegacyError);
pyo3::import_exception!(spanloom._errors, OutOfRangeError);
pyo3::import_exception!(spanloom._errors, UnknownKeyError);

/// Looks the classes up now. On first use, Ctrl-C during their import would be a panic, and a fork could find it locked.
pub(crate) fn import_classes(py: Python) -> PyResult<()> {
    py.import("spanloom._errors")?;
    py.get_type::<LegacyError>();
    py.get_type::<OutOfRangeError>();
    py.get_type::<UnknownKeyError>();
    Ok(())
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for spanloom::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error.kind() {
            ErrorKind::Io(kind) => os_error(kind, &error),
            ErrorKind::UnknownKey => UnknownKeyError::new_err(error.to_string()),
            ErrorKind::OutOfRange => OutOfRangeError::new_err(error.to_string()),
            ErrorKind::Legacy => LegacyError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

/// An `OSError` of the subclass for its cause, with the `errno` and `filename` that Python's own have.
fn os_error(kind: io::ErrorKind, error: &Error) -> PyErr {
    let Some(code) = error.os_code().filter(|_| kind != io::ErrorKind::OutOfMemory) else {
        return io::Error::new(kind, error.to_string()).into();
    };
    // Python shows the number and the file by itself.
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
