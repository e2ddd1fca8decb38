//! What keeps the child of a fork from waiting for a thread that only its parent has.
//!
//! Python forks while it holds the GIL, and the child has only the thread that forked. So the danger is any lock that
//! another thread holds without the GIL: in the child, nobody will release it. There are three such locks.
//!
//! | Lock | Remedy |
//! |---|---|
//! | Around values that PyO3 and rust-numpy build on first use | [`build_lazy_values`] |
//! | Around PyO3's pool of references that were dropped without the GIL | [`SharedStr`] |
//! | Around a file reader that threads share | [`Exclusive`] |
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyIterator, PyList, PyMapping, PySequence};
use spanloom::internal::{bad_input, cancel};

/// Makes PyO3 and rust-numpy build, at import, what they would otherwise build on first use.
///
/// They build each such value under a lock, and release the GIL in between. They also panic if an import fails there,
/// as it does on Ctrl-C. Here that is an ordinary exception. Each call below is made only for that side effect.
pub(crate) fn build_lazy_values(py: Python) -> PyResult<()> {
    // NumPy's C interface, its version, and rust-numpy's record of borrowed arrays.
    numpy::get_array_module(py)?;
    numpy::npyffi::is_numpy_2(py);
    drop(vec![0i32].into_pyarray(py).try_readonly()?);

    // The classes that PyO3 looks up, and the attributes by which it finds a class's name.
    py.import("collections.abc")?;
    py.get_type::<PyIterator>();
    py.get_type::<PyMapping>();
    py.get_type::<PySequence>();
    let panic_class = py.get_type::<PanicException>();
    panic_class.name()?;
    panic_class.fully_qualified_name()?;

    // What it needs to guess an iterator's length, and to read NumPy's booleans.
    py.import("operator")?;
    PyList::empty(py).try_iter()?.size_hint();
    py.import("numpy")?.getattr("True_")?.extract::<bool>()?;

    // PyO3 adds a note to the error for an argument of the wrong type, and the name of the method for that is lazy too.
    match wrap_pyfunction!(take_number, py)?.call1(("not a number",)) {
        Err(error) if !error.is_instance_of::<PyTypeError>(py) => Err(error),
        _ => Ok(()),
    }
}

/// Exists only to be called with an argument of the wrong type.
#[pyfunction]
fn take_number(_number: i64) {}

thread_local!(static MAY_LACK_GIL: Cell<bool> = const { Cell::new(false) });

/// Marks a stretch in which this thread may not hold the GIL. The stretch ends when this is dropped.
pub(crate) struct WithoutGil {
    /// Whether the thread was in such a stretch already, since they may nest.
    was_marked: bool,
}

impl WithoutGil {
    pub fn begin() -> Self {
        let was_marked = MAY_LACK_GIL.replace(true);
        Self { was_marked }
    }
}

impl Drop for WithoutGil {
    fn drop(&mut self) {
        MAY_LACK_GIL.set(self.was_marked);
    }
}

/// Whether this thread is one of Python's, and is outside every [`WithoutGil`].
fn holds_gil() -> bool {
    if MAY_LACK_GIL.get() {
        return false;
    }
    // SAFETY: this may be called on any thread and without the GIL. It gives null on a thread that is not Python's.
    let thread_state = unsafe { pyo3::ffi::PyGILState_GetThisThreadState() };
    !thread_state.is_null()
}

/// A Python string that may be dropped on any thread.
///
/// PyO3 puts a reference that is dropped without the GIL into a pool behind a lock, which every later call takes. This
/// string waits in a list that has no lock instead, until [`release_dropped`] is called.
pub(crate) struct SharedStr(ManuallyDrop<PyBackedStr>);

/// A node in the linked list of strings that were dropped without the GIL.
struct Dropped {
    _text: PyBackedStr,
    next: *mut Dropped,
}

/// The first node of that list, or null. Every node comes from `Box::into_raw`.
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
        if holds_gil() {
            drop(text);
        } else {
            drop_later(text);
        }
    }
}

/// Puts a string at the front of the list of dropped ones.
fn drop_later(text: PyBackedStr) {
    let node = Box::into_raw(Box::new(Dropped { _text: text, next: ptr::null_mut() }));
    let mut first = DROPPED.load(Ordering::Relaxed);
    loop {
        // SAFETY: no other thread can see the node before the exchange succeeds.
        unsafe { (*node).next = first };
        match DROPPED.compare_exchange_weak(first, node, Ordering::Release, Ordering::Relaxed) {
            Ok(_) => return,
            Err(new_first) => first = new_first,
        }
    }
}

/// Releases the strings that were dropped without the GIL. The argument proves that this thread now holds it.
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

/// No process has this id.
const NOBODY: u32 = 0;
/// How long a thread sleeps before it tries again to get a reader.
const RETRY_AFTER: Duration = Duration::from_micros(200);
/// How much work one such sleep counts for, towards the next check for Ctrl-C.
const WORK_PER_RETRY: usize = 1 << 12;

/// A file reader that one thread uses at a time.
pub(crate) struct Exclusive<T> {
    /// The id of the process whose thread is using the reader, or [`NOBODY`]. Threads wait for this and not for the
    /// mutex, because the child of a fork can tell from the id that it would wait for ever.
    user: AtomicU32,
    /// The mutex is poisoned if the reader was stopped in the middle of a read.
    reader: Mutex<T>,
}

impl<T> Exclusive<T> {
    pub fn new(reader: T) -> Self {
        Self { user: AtomicU32::new(NOBODY), reader: Mutex::new(reader) }
    }

    /// Waits until no other thread uses the reader. It fails if Ctrl-C or a fork has made the reader lose its position.
    pub fn lock(&self) -> spanloom::Result<ExclusiveGuard<'_, T>> {
        let process = std::process::id();
        while let Err(user) = self.user.compare_exchange(NOBODY, process, Ordering::Acquire, Ordering::Relaxed) {
            if user != process {
                return Err(bad_input!("another thread was reading this file when the process forked; open it again"));
            }
            cancel::tick(WORK_PER_RETRY);
            std::thread::sleep(RETRY_AFTER);
        }
        let claim = Claim { user: &self.user };
        let reader = self.reader.lock().map_err(|_| bad_input!("reading this file was interrupted; open it again"))?;
        Ok(ExclusiveGuard { reader, _claim: claim })
    }
}

/// Access to an [`Exclusive`] reader. Fields are dropped in order, so the mutex is free before the next thread comes.
pub(crate) struct ExclusiveGuard<'a, T> {
    reader: MutexGuard<'a, T>,
    _claim: Claim<'a>,
}

/// Marks the reader as unused when it is dropped.
struct Claim<'a> {
    user: &'a AtomicU32,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.user.store(NOBODY, Ordering::Release);
    }
}

impl<T> Deref for ExclusiveGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.reader
    }
}

impl<T> DerefMut for ExclusiveGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.reader
    }
}
