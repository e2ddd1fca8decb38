//! What keeps the child of a fork from waiting for a thread that only its parent has.
//!
//! Python forks while it holds the GIL. So the danger is any lock that another thread holds without the GIL.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyIterator, PyList, PyMapping, PySequence};
use spanloom::internal::{bad_input, cancel};

/// Has PyO3 and rust-numpy build, at import, what they would otherwise build on first use.
///
/// They build each such value under a lock, and let go of the GIL in between. They also panic if an import fails
/// there, as it does on Ctrl-C. Here that is an ordinary exception.
pub(crate) fn build_lazy_values(py: Python) -> PyResult<()> {
    numpy::get_array_module(py)?;
    numpy::npyffi::is_numpy_2(py);
    drop(vec![0i32].into_pyarray(py).try_readonly()?);

    py.import("collections.abc")?;
    let types = [
        py.get_type::<PanicException>(),
        py.get_type::<PyIterator>(),
        py.get_type::<PyMapping>(),
        py.get_type::<PySequence>(),
    ];
    types[0].name()?;
    types[0].fully_qualified_name()?;
    py.import("operator")?;
    PyList::empty(py).try_iter()?.size_hint();
    py.import("numpy")?.getattr("True_")?.extract::<bool>()?;

    // An argument of the wrong type gets a note, whose method's name is such a value too.
    match wrap_pyfunction!(take_number, py)?.call1(("",)) {
        Err(error) if !error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => Err(error),
        _ => Ok(()),
    }
}

#[pyfunction]
fn take_number(_number: i64) {}

thread_local!(static MAY_LACK_GIL: Cell<bool> = const { Cell::new(false) });

/// Marks a stretch in which this thread may not hold the GIL, until it is dropped.
pub(crate) struct WithoutGil {
    before: bool,
}

impl WithoutGil {
    pub fn begin() -> Self {
        Self { before: MAY_LACK_GIL.replace(true) }
    }
}

impl Drop for WithoutGil {
    fn drop(&mut self) {
        MAY_LACK_GIL.set(self.before);
    }
}

/// A Python string that may be dropped on any thread.
///
/// PyO3 puts a reference that is dropped without the GIL into a pool behind a lock, which every later call takes.
/// This one waits in a list that has no lock, until [`release_dropped`].
pub(crate) struct SharedStr(ManuallyDrop<PyBackedStr>);

struct Dropped {
    _text: PyBackedStr,
    next: *mut Dropped,
}

static DROPPED: AtomicPtr<Dropped> = AtomicPtr::new(ptr::null_mut());

impl From<PyBackedStr> for SharedStr {
    fn from(text: PyBackedStr) -> Self {
        Self(ManuallyDrop::new(text))
    }
}

impl Deref for SharedStr {
    type Target = PyBackedStr;

    fn deref(&self) -> &PyBackedStr {
        &self.0
    }
}

impl Drop for SharedStr {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let text = unsafe { ManuallyDrop::take(&mut self.0) };
        // SAFETY: this may be called on any thread and without the GIL. It gives null on a thread that is not Python's.
        if !MAY_LACK_GIL.get() && !unsafe { pyo3::ffi::PyGILState_GetThisThreadState() }.is_null() {
            return drop(text);
        }
        let node = Box::into_raw(Box::new(Dropped { _text: text, next: ptr::null_mut() }));
        let _ = DROPPED.fetch_update(Ordering::Release, Ordering::Relaxed, |first| {
            // SAFETY: no other thread can see the node before the update succeeds.
            unsafe { (*node).next = first };
            Some(node)
        });
    }
}

/// Lets go of the strings that were dropped without the GIL.
pub(crate) fn release_dropped(_: Python) {
    if DROPPED.load(Ordering::Relaxed).is_null() {
        return;
    }
    let mut next = DROPPED.swap(ptr::null_mut(), Ordering::Acquire);
    while !next.is_null() {
        // SAFETY: each node came from a box, and the swap made the whole list ours alone.
        let node = unsafe { Box::from_raw(next) };
        next = node.next;
    }
}

/// A file reader that one thread uses at a time.
pub(crate) struct Exclusive<T> {
    /// The id of the process whose thread is using the reader, or 0. This is the lock that is waited for.
    user: AtomicU32,
    /// It is poisoned if the reader was stopped in the middle of a read.
    reader: Mutex<T>,
}

impl<T> From<T> for Exclusive<T> {
    fn from(reader: T) -> Self {
        Self { user: AtomicU32::new(0), reader: Mutex::new(reader) }
    }
}

impl<T> Exclusive<T> {
    /// Waits for other threads. It is an error if the reader has lost its place, through Ctrl-C or a fork.
    pub fn lock(&self) -> spanloom::Result<Turn<'_, T>> {
        let process = std::process::id();
        while let Err(user) = self.user.compare_exchange(0, process, Ordering::Acquire, Ordering::Relaxed) {
            if user != process {
                return Err(bad_input!("another thread was reading this file when the process forked; open it again"));
            }
            cancel::tick(1 << 12);
            std::thread::sleep(Duration::from_micros(200));
        }
        let claim = Claim(&self.user);
        let reader = self.reader.lock().map_err(|_| bad_input!("reading this file was interrupted; open it again"))?;
        Ok(Turn { reader, _claim: claim })
    }
}

/// The use of an [`Exclusive`] reader. Its fields are dropped in this order.
pub(crate) struct Turn<'a, T> {
    reader: MutexGuard<'a, T>,
    _claim: Claim<'a>,
}

struct Claim<'a>(&'a AtomicU32);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Release);
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.reader
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.reader
    }
}
