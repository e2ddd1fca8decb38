//! Makes `encoding.tokens[i]` and `batch.type_ids[i]` cheap in a loop.
//!
//! Such attributes give a new list or array on every read, which the caller may change without harm to later reads.
//! Building it each time would make the loop quadratic, and sharing it would let a change show elsewhere. So once a
//! long column has been read several times, something of it is *kept*, and a read costs the same whatever its length:
//!
//! - An array is a private mapping of one copy in memory. The system copies a page only when it is written to.
//! - A list is handed out again if nobody holds it any more and nobody changed it.
//!
//! Only the few columns that were read last are known here, so a program that reads each column once pays nothing.
#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod mapped;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use numpy::Element;
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::text::Text;
use crate::{Any, arrays};

/// How many columns are known at a time.
const MAX_COLUMNS: usize = 16;
/// A column that is read more often than this is taken to be read in a loop.
const READS_BEFORE_KEEPING: usize = 8;
/// Building a shorter list again costs no more than finding a kept one.
const MIN_LIST_ITEMS: usize = 64;
/// How many lists are kept of one column. A loop may still hold a list from its last round when it reads the next.
const MAX_SPARE_LISTS: usize = 4;

/// Something that has columns, which never change.
pub(crate) trait Owner {
    /// A handle that tells this owner from all others, and shows when it is gone.
    fn handle(&self) -> Weak<dyn Send + Sync>;
}

impl Owner for spanloom::Batch<Text> {
    fn handle(&self) -> Weak<dyn Send + Sync> {
        self.identity()
    }
}

/// A field that stands for its struct as an [`Owner`], for columns that belong to no batch.
#[derive(Default)]
pub(crate) struct Identity(Arc<()>);

impl Identity {
    pub fn key(&self, name: &'static str) -> Key<'_> {
        Key { owner: self, row: None, name }
    }
}

impl Owner for Identity {
    fn handle(&self) -> Weak<dyn Send + Sync> {
        Arc::<()>::downgrade(&self.0)
    }
}

/// Names a column. One key must always be used with the same function of this module, and the same type of values.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub owner: &'a dyn Owner,
    /// The row of a batch, if the column is of that row alone.
    pub row: Option<usize>,
    pub name: &'static str,
}

/// What is known of a column that was read lately.
struct Column {
    owner: Weak<dyn Send + Sync>,
    row: Option<usize>,
    name: &'static str,
    reads: AtomicUsize,
    /// What is kept. [`array`], [`list`] and [`constant`] each store a type of their own here.
    kept: OnceBox<Box<dyn std::any::Any + Send + Sync>>,
}

/// The columns that were read last, the latest at the end. The lock is taken only with the GIL, and never waited for.
static RECENT: Mutex<Vec<Arc<Column>>> = Mutex::new(Vec::new());

impl Column {
    /// Finds or adds a column, and makes it the latest. Returns `None` if the lock is held.
    fn touch(key: Key) -> Option<Arc<Self>> {
        let owner = key.owner.handle();
        let mut recent = RECENT.try_lock().ok()?;
        recent.retain(|column| column.has_owner());
        let is_wanted =
            |column: &Arc<Self>| column.owner.ptr_eq(&owner) && column.row == key.row && column.name == key.name;
        let column = match recent.iter().rposition(is_wanted) {
            Some(index) => recent.remove(index),
            None => {
                Arc::new(Self { owner, row: key.row, name: key.name, reads: AtomicUsize::new(0), kept: OnceBox::new() })
            }
        };
        if recent.len() == MAX_COLUMNS {
            recent.remove(0);
        }
        recent.push(column.clone());
        Some(column)
    }

    /// Counts a read, and returns the column if it is being read in a loop.
    fn count_read(key: Key) -> Option<Arc<Self>> {
        let column = Self::touch(key)?;
        let earlier_reads = column.reads.fetch_add(1, Relaxed);
        (earlier_reads >= READS_BEFORE_KEEPING).then_some(column)
    }

    fn has_owner(&self) -> bool {
        self.owner.strong_count() > 0
    }

    /// What is kept of this column. `make` is called if there is nothing yet.
    fn kept<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> PyResult<T>) -> PyResult<&T> {
        let kept = self.kept.get_or_try_init(|| {
            let erased: Box<dyn std::any::Any + Send + Sync> = Box::new(make()?);
            PyResult::Ok(Box::new(erased))
        })?;
        Ok(kept.downcast_ref().expect("a key is always used with the same type"))
    }
}

/// Frees what was kept for owners that are gone. The argument proves that this thread holds the GIL.
pub(crate) fn forget_dropped(_: Python) {
    if let Ok(mut recent) = RECENT.try_lock() {
        recent.retain(|column| column.has_owner());
    }
}

/// An array of the caller's own, of shape (`len`, `WIDTH`). With a `WIDTH` of 1 it has only one axis.
pub(crate) fn array<'py, T: Element + Copy + 'static, const WIDTH: usize>(
    py: Python<'py>,
    key: Key,
    len: usize,
    compute: &dyn Fn() -> PyResult<Vec<T>>,
) -> PyResult<Any<'py>> {
    let bytes = len * WIDTH * size_of::<T>();
    let build = || {
        arrays::check_room(bytes)?;
        let values = compute()?;
        match WIDTH {
            1 => Ok(arrays::vector(py, values)),
            _ => Ok(arrays::matrix(py, values.len() / WIDTH, WIDTH, values)),
        }
    };
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    if bytes >= mapped::MIN_BYTES
        && let Some(column) = Column::count_read(key)
        && let Some(original) = column.kept(|| mapped::Original::<T>::new(&build()?))?
        && let Some(copy) = original.copy(py)?
    {
        return Ok(copy);
    }
    // Other systems build the array on every read, and so have no use for the key.
    let _ = key;
    build()
}

/// A list of the caller's own. `compute` must give `len` items that cannot be changed, such as strings.
pub(crate) fn list<'py>(
    py: Python<'py>,
    key: Key,
    len: usize,
    compute: &dyn Fn() -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    if len < MIN_LIST_ITEMS {
        return compute();
    }
    let Some(column) = Column::count_read(key) else { return compute() };
    let kept_spares = column.kept(|| Ok(Mutex::new(Vec::<Py<PyAny>>::new())))?;

    // Looking at a list may let another thread run, so the lists are taken out of the lock meanwhile.
    let mut spares = match kept_spares.try_lock() {
        Ok(mut spares) => std::mem::take(&mut *spares),
        Err(_) => Vec::new(),
    };
    let list = match take_unheld(py, &mut spares) {
        Some(list) if list.len()? == len && !list.getattr("was_changed")?.is_truthy()? => list,
        _ => py.import("spanloom._lists")?.getattr("WatchedList")?.call1((compute()?,))?,
    };
    if spares.len() == MAX_SPARE_LISTS {
        spares.remove(0);
    }
    spares.push(list.clone().unbind());
    if let Ok(mut kept_spares) = kept_spares.try_lock() {
        *kept_spares = spares;
    }
    Ok(list)
}

/// A list of the caller's own, with the items of a tuple.
pub(crate) fn list_from_tuple<'py>(key: Key, items: &Bound<'py, PyTuple>) -> PyResult<Any<'py>> {
    list(items.py(), key, items.len(), &|| Ok(items.to_list().into_any()))
}

/// Takes out a list to which `spares` has the only reference.
fn take_unheld<'py>(py: Python<'py>, spares: &mut Vec<Py<PyAny>>) -> Option<Any<'py>> {
    // SAFETY: the object is alive, and this thread holds the GIL.
    let references = |list: &Py<PyAny>| unsafe { pyo3::ffi::Py_REFCNT(list.as_ptr()) };
    let index = spares.iter().position(|list| references(list) == 1)?;
    Some(spares.remove(index).into_bound(py))
}

/// A value that cannot be changed, such as a string. It is the same object for as long as it is read often.
pub(crate) fn constant<'py>(
    py: Python<'py>,
    key: Key,
    make: impl FnOnce() -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    let Some(column) = Column::touch(key) else { return make() };
    let value = column.kept(|| make().map(Bound::unbind))?;
    Ok(value.bind(py).clone())
}
