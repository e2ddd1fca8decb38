//! Copies of an array that cost nothing until they are written to.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use numpy::ndarray::ArrayViewD;
use numpy::{Element, PyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::arguments::Any;

/// Linux lets a process have 65,530 mappings by default, and the allocator needs some of them.
const MAX_MAPPINGS: usize = 1 << 15;
static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE: c_int = 2;

// Python's `mmap` module would hold a file descriptor for every mapping.
unsafe extern "C" {
    fn mmap(start: *mut c_void, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> *mut c_void;
    fn munmap(start: *mut c_void, len: usize) -> c_int;
}

/// The values of an array, in a file that lives in memory and is never changed.
pub(super) struct Original<T> {
    file: OwnedFd,
    shape: Vec<usize>,
    bytes: usize,
    item: PhantomData<fn() -> T>,
}

impl<T: Element + Copy> Original<T> {
    /// `None` if the system gives no such file.
    pub fn new(array: &Any) -> PyResult<Option<Self>> {
        let py = array.py();
        match Self::write(array.cast()?) {
            Err(error) if error.is_instance_of::<PyException>(py) => Ok(None),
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
        Ok((written == bytes).then(|| Self { file, shape: array.shape().into(), bytes, item: PhantomData }))
    }

    /// A writable array of the values. `None` if no further mapping can be had.
    pub fn copy<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        if MAPPINGS.load(Relaxed) >= MAX_MAPPINGS {
            return Ok(None);
        }
        // SAFETY: a new mapping at a place that the system chooses touches no memory that is in use.
        let start =
            unsafe { mmap(std::ptr::null_mut(), self.bytes, PROT_READ_WRITE, MAP_PRIVATE, self.file.as_raw_fd(), 0) };
        if start as isize == -1 {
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
