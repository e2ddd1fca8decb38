//! Copies of an array that cost nothing until they are written to.
//!
//! The values are written once to a file that lives in memory, and each copy is a private mapping of that file. The
//! system shares a page between all copies until one of them writes to it.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use numpy::ndarray::ArrayViewD;
use numpy::{Element, PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::Any;
use crate::errors::is_interruption;

/// Building a smaller array again costs no more than mapping it.
pub(super) const MIN_BYTES: usize = 4096;

/// Linux lets a process have 65,530 mappings by default, and the allocator needs some of them.
const MAX_MAPPINGS: usize = 1 << 15;
/// How many of our mappings exist now.
static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE: c_int = 2;
const MAP_FAILED: isize = -1;

// These are called directly, because Python's `mmap` module would hold a file descriptor for every mapping.
unsafe extern "C" {
    fn mmap(start: *mut c_void, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> *mut c_void;
    fn munmap(start: *mut c_void, len: usize) -> c_int;
}

/// The values of an array, in a file that lives in memory and is never changed.
pub(super) struct Original<T> {
    file: OwnedFd,
    shape: Vec<usize>,
    bytes: usize,
    /// The type of the values. As a function's result, it leaves this struct `Send` and `Sync`.
    item: PhantomData<fn() -> T>,
}

impl<T: Element + Copy> Original<T> {
    /// Stores the values of `array`. Returns `None` if the system gives no such file.
    pub fn new(array: &Any) -> PyResult<Option<Self>> {
        match Self::write(array.cast()?) {
            Err(error) if !is_interruption(array.py(), &error) => Ok(None),
            result => result,
        }
    }

    fn write(array: &Bound<PyArrayDyn<T>>) -> PyResult<Option<Self>> {
        let os = array.py().import("os")?;
        let descriptor: c_int = os.call_method1("memfd_create", ("spanloom",))?.extract()?;
        // SAFETY: the descriptor was just opened, and nothing else knows it.
        let file = unsafe { OwnedFd::from_raw_fd(descriptor) };
        let bytes = array.len() * size_of::<T>();
        let written: usize = os.call_method1("write", (descriptor, array))?.extract()?;
        if written != bytes {
            return Ok(None);
        }
        Ok(Some(Self { file, shape: array.shape().into(), bytes, item: PhantomData }))
    }

    /// A writable array of the values. Returns `None` if no further mapping can be had.
    pub fn copy<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        if MAPPINGS.load(Relaxed) >= MAX_MAPPINGS {
            return Ok(None);
        }
        let anywhere = std::ptr::null_mut();
        // SAFETY: a new mapping at an address that the system chooses touches no memory that is in use.
        let start = unsafe { mmap(anywhere, self.bytes, PROT_READ_WRITE, MAP_PRIVATE, self.file.as_raw_fd(), 0) };
        if start as isize == MAP_FAILED {
            return Ok(None);
        }
        MAPPINGS.fetch_add(1, Relaxed);
        let owner = Bound::new(py, Mapping { start: start as usize, bytes: self.bytes })?;
        // SAFETY: the mapping starts at a page and holds values of this type and shape. It lasts as long as its owner,
        // which the array keeps alive, and only the array refers to it.
        let array = unsafe {
            let values = ArrayViewD::from_shape_ptr(&self.shape[..], start.cast::<T>());
            PyArrayDyn::borrow_from_array(&values, owner.into_any())
        };
        Ok(Some(array.into_any()))
    }
}

/// The memory behind one array. It is unmapped when the array and all views of it are gone.
#[pyclass(frozen, module = "spanloom._native")]
struct Mapping {
    start: usize,
    bytes: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping of our own, and the last array over it is gone.
        unsafe { munmap(self.start as *mut c_void, self.bytes) };
        MAPPINGS.fetch_sub(1, Relaxed);
    }
}
