//! Makes `encoding.tokens[i]` and `batch.type_ids[i]` cheap in a loop.
//!
//! These attributes give a new list or array on every read, which the caller may change without harm to later reads.
//! Building it each time would make such a loop quadratic, and sharing it would let a change show elsewhere. So once a
//! long column has been read several times, it is handed out in a way that costs the same whatever its length:
//!
//! - An array is a private mapping of one copy in memory. The system copies a page only when it is written to.
//! - A list is handed out again if nobody holds it any more and nobody changed it.
//!
//! Only the few columns that were read last are known here, so a program that reads each column once pays nothing.
#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod mapped;

use std::any::Any as Erased;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use numpy::{Element, IntoPyArray};
use once_cell::race::OnceBox;
use pyo3::prelude::*;

use crate::arguments::{Any, Text};
use crate::arrays;

/// How many columns are known at a time.
const COLUMNS: usize = 16;
/// A column that is read more often than this is taken to be read in a loop.
const PLAIN_READS: usize = 8;
/// Below these sizes, building the column again costs no more than the alternative.
const LEAST_BYTES: usize = 4096;
const LEAST_ITEMS: usize = 64;
/// A loop may still hold a list from its last round when it reads the next.
const SPARE_LISTS: usize = 4;

/// Names a column of a batch, or of one of its rows.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub batch: &'a spanloom::Batch<Text>,
    pub row: Option<usize>,
    pub name: &'static str,
}

struct Column {
    batch: Weak<dyn Send + Sync>,
    row: Option<usize>,
    name: &'static str,
    reads: AtomicUsize,
    /// What is kept. Each of the functions below has its own type for it.
    kept: OnceBox<Box<dyn Erased + Send + Sync>>,
}

/// The columns that were read last, the latest at the end. It is used only with the GIL, and never waited for.
static RECENT: Mutex<Vec<Arc<Column>>> = Mutex::new(Vec::new());

impl Column {
    fn find(key: Key) -> Option<Arc<Self>> {
        let batch = key.batch.identity();
        let mut recent = RECENT.try_lock().ok()?;
        recent.retain(|column| column.batch.strong_count() > 0);
        let is_wanted =
            |column: &Arc<Self>| column.batch.ptr_eq(&batch) && column.row == key.row && column.name == key.name;
        let column = match recent.iter().rposition(is_wanted) {
            Some(index) => recent.remove(index),
            None => {
                Arc::new(Self { batch, row: key.row, name: key.name, reads: AtomicUsize::new(0), kept: OnceBox::new() })
            }
        };
        if recent.len() == COLUMNS {
            recent.remove(0);
        }
        recent.push(column.clone());
        Some(column)
    }

    /// Counts a read, and gives the column if it is being read in a loop.
    fn in_loop(key: Key) -> Option<Arc<Self>> {
        Self::find(key).filter(|column| column.reads.fetch_add(1, Relaxed) >= PLAIN_READS)
    }

    fn kept<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> PyResult<T>) -> PyResult<&T> {
        let kept = self.kept.get_or_try_init(|| PyResult::Ok(Box::new(Box::new(make()?) as Box<_>)))?;
        Ok(kept.downcast_ref().expect("one type for each name"))
    }
}

/// Frees what was kept of batches that are gone.
pub(crate) fn forget_dropped(_: Python) {
    if let Ok(mut recent) = RECENT.try_lock() {
        recent.retain(|column| column.batch.strong_count() > 0);
    }
}

/// An array of the caller's own, with `len` items of `WIDTH` values each. With a `WIDTH` of 1 it has one axis.
pub(crate) fn array<'py, T: Element + Copy + 'static, const WIDTH: usize>(
    py: Python<'py>,
    key: Key,
    len: usize,
    compute: impl Fn() -> PyResult<Vec<T>>,
) -> PyResult<Any<'py>> {
    let bytes = len * WIDTH * size_of::<T>();
    let plain = || {
        arrays::check_room(bytes)?;
        let values = compute()?;
        Ok(if WIDTH == 1 {
            values.into_pyarray(py).into_any()
        } else {
            arrays::matrix(py, values.len() / WIDTH, WIDTH, values)
        })
    };
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    if bytes >= LEAST_BYTES
        && let Some(column) = Column::in_loop(key)
        && let Some(original) = column.kept(|| mapped::Original::<T>::new(&plain()?))?
        && let Some(copy) = original.copy(py)?
    {
        return Ok(copy);
    }
    let _ = (key, LEAST_BYTES);
    plain()
}

/// A list of the caller's own, with `len` items that cannot be changed.
pub(crate) fn list<'py>(
    py: Python<'py>,
    key: Key,
    len: usize,
    compute: impl FnOnce() -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    let Some(column) = (len >= LEAST_ITEMS).then(|| Column::in_loop(key)).flatten() else { return compute() };
    let spares = column.kept(|| Ok(Mutex::new(Vec::<Py<PyAny>>::new())))?;
    // The lists are taken out meanwhile, since looking at them may let another thread run.
    let mut lists = spares.try_lock().map(|mut lists| std::mem::take(&mut *lists)).unwrap_or_default();
    // SAFETY: the object is alive, and this thread holds the GIL.
    let is_free = |list: &Py<PyAny>| unsafe { pyo3::ffi::Py_REFCNT(list.as_ptr()) } == 1;
    let free = lists.iter().position(is_free).map(|index| lists.remove(index).into_bound(py));
    let list = match free {
        Some(list) if list.len()? == len && !list.getattr("was_changed")?.is_truthy()? => list,
        _ => py.import("spanloom._lists")?.getattr("WatchedList")?.call1((compute()?,))?,
    };
    if lists.len() == SPARE_LISTS {
        lists.remove(0);
    }
    lists.push(list.clone().unbind());
    if let Ok(mut spares) = spares.try_lock() {
        *spares = lists;
    }
    Ok(list)
}

/// A value that cannot be changed, and that is the same object for as long as it is read often.
pub(crate) fn constant<'py>(
    py: Python<'py>,
    key: Key,
    make: impl FnOnce() -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    match Column::find(key) {
        Some(column) => Ok(column.kept(|| Ok(make()?.unbind()))?.bind(py).clone()),
        None => make(),
    }
}
