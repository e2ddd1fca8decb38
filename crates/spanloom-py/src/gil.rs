//! Running the library without the GIL, Python's global interpreter lock, so that other threads run meanwhile.

use std::cell::Cell;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use spanloom::internal::cancel;

use crate::errors::OrRaise;
use crate::{forks, kept};

/// Work on fewer bytes of text than this takes less time than releasing the GIL and taking it back.
const LONG_WORK: usize = 1024;

thread_local! {
    /// What a signal's handler raised. It waits here while the stopped work unwinds.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs library code without the GIL. If a signal's handler raises an exception, as that of Ctrl-C does, the work stops
/// and the exception is returned.
pub(crate) fn detached<T: Send>(py: Python, work: impl FnOnce() -> spanloom::Result<T> + Send) -> PyResult<T> {
    // The work is passed on as a trait object, so that the code for stopping it is compiled only once.
    let mut work = Some(work);
    let mut result = None;
    run_until_signal(py, &mut || result = work.take().map(|work| work()))?;
    result.expect("work that was not stopped has a result").or_raise()
}

/// Like [`detached`], but short work keeps the GIL. `size` measures the work, roughly in bytes of text.
pub(crate) fn detached_if_long<T: Send>(
    py: Python,
    size: usize,
    work: impl FnOnce() -> spanloom::Result<T> + Send,
) -> PyResult<T> {
    if size >= LONG_WORK {
        return detached(py, work);
    }
    forks::release_dropped(py);
    work().or_raise()
}

fn run_until_signal(py: Python, work: &mut (dyn FnMut() + Send)) -> PyResult<()> {
    let finished = py.detach(|| {
        let _without_gil = forks::WithoutGil::begin();
        cancel::watch(has_handler_raised, work)
    });
    forks::release_dropped(py);
    kept::forget_dropped(py);
    finished.ok_or_else(|| RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())))
}

/// Takes the GIL for a moment, and runs the handlers of the signals that have arrived.
fn has_handler_raised() -> bool {
    let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) else { return false };
    RAISED.set(Some(error));
    true
}
