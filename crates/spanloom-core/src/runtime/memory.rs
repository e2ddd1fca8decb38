//! Hints to the processor and the kernel about memory. None changes a result.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;

use crate::{Error, ErrorKind, Result};

const HUGE: usize = 2 << 20;
const HEADER: usize = 256;

/// Asking costs a few microseconds, so smaller amounts are taken on trust.
const LEAST_CHECKED: usize = 1 << 20;

/// Fails if the system has no room for this many bytes, since an allocation that fails would end the process.
pub fn check_memory(bytes: usize, advice: &str) -> Result<()> {
    if bytes >= LEAST_CHECKED && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_err() {
        return Err(refused(bytes, advice));
    }
    Ok(())
}

fn refused(bytes: usize, advice: &str) -> Error {
    let amount = match bytes {
        ..1_000_000_000 => format!("{} MB", bytes.div_ceil(1_000_000)),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    };
    let message = format!("this needs {amount} of memory, which the system refuses; {advice}");
    Error::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), message)
}

/// Asks for huge pages behind a large buffer. Faulting in 4 KiB pages can cost more than the tokenizing that fills them.
pub fn prefer_huge<T>(buffer: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        let (start, len) = (buffer.as_mut_ptr() as usize, buffer.capacity() * size_of::<T>());
        if len >= HUGE - 2 * HEADER {
            // Whole pages are named, since advice for part of a mapping would split it and stop it growing in place.
            let first = start / PAGE * PAGE;
            // SAFETY: the pages are mapped, since each holds part of `buffer`, and this advice leaves their content alone.
            unsafe { libc::madvise(first as *mut _, start + len - first, libc::MADV_HUGEPAGE) };
        }
    }
    let _ = buffer;
}

/// Starts loading `item` into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(item.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) item, options(nostack, readonly, preserves_flags));
    }
    let _ = item;
}

/// The capacity that a buffer grows to when it needs room for `more` items.
fn grown_capacity<T>(buffer: &Vec<T>, more: usize) -> usize {
    let wanted = (buffer.len() + more).max(2 * buffer.capacity());
    // Linux starts a mapping at a huge page if it is a whole number of them. The allocator adds a header.
    let whole = ((wanted * size_of::<T>() + HEADER).next_multiple_of(HUGE) - HEADER) / size_of::<T>();
    if 3 * whole <= 4 * wanted || whole * size_of::<T>() > HUGE { whole } else { wanted }
}

/// Makes room for `more` items, on huge pages if the buffer is large.
#[cold]
pub(crate) fn reserve<T>(buffer: &mut Vec<T>, more: usize) {
    buffer.reserve_exact(grown_capacity(buffer, more) - buffer.len());
    prefer_huge(buffer);
}

/// The same, with an error if the system refuses.
#[cold]
pub(crate) fn try_reserve<T>(buffer: &mut Vec<T>, more: usize, advice: &str) -> Result<()> {
    let capacity = grown_capacity(buffer, more);
    buffer.try_reserve_exact(capacity - buffer.len()).map_err(|_| refused(capacity * size_of::<T>(), advice))?;
    prefer_huge(buffer);
    Ok(())
}

pub(crate) fn filled<T: Clone>(item: T, len: usize) -> Vec<T> {
    let mut table = Vec::new();
    reserve(&mut table, len);
    table.resize(len, item);
    table
}

pub(crate) fn copied<T: Clone>(items: &[T]) -> Vec<T> {
    let mut table = Vec::new();
    reserve(&mut table, items.len());
    table.extend_from_slice(items);
    table
}

/// Where a large buffer lies, so that threads other than its writer can take its page faults.
#[derive(Clone, Copy)]
pub struct Pages {
    start: usize,
    len: usize,
    item: usize,
}

impl Pages {
    /// The room that a buffer has now.
    pub fn of<T>(buffer: &Vec<T>) -> Self {
        Self { start: buffer.as_ptr() as usize, len: buffer.capacity() * size_of::<T>(), item: size_of::<T>() }
    }

    /// If these items reach into a new huge page, has the one after it faulted in.
    pub fn prepare_after(self, items: std::ops::Range<usize>) {
        let [from, to] = [items.start, items.end].map(|at| (self.start + at * self.item).next_multiple_of(HUGE));
        if from < to && self.len > 4 * HUGE && to + HUGE <= self.start + self.len {
            #[cfg(target_os = "linux")]
            // SAFETY: this advice changes no content. If the buffer has moved since, it fails, or it faults in pages of
            // whatever lies there now, which costs memory and nothing else.
            unsafe {
                libc::madvise(to as *mut _, HUGE, libc::MADV_POPULATE_WRITE);
            }
        }
    }
}

/// The system's allocator, except that a buffer of whole huge pages starts at one. Otherwise its first part is faulted
/// in as small pages whenever the allocator takes it from its heap.
pub struct HugeAligned;

// SAFETY: every call goes to the system's allocator. On Linux that is `posix_memalign`, `realloc` and `free`, which do
// not care what alignment a block was asked for with.
unsafe impl GlobalAlloc for HugeAligned {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let is_whole = cfg!(target_os = "linux") && (layout.size() + HEADER).is_multiple_of(HUGE);
        // SAFETY: the size is the caller's, and the alignment no weaker.
        unsafe { System.alloc(if is_whole { layout.align_to(HUGE).unwrap_or(layout) } else { layout }) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see the impl.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see the impl.
        unsafe { System.dealloc(block, layout) }
    }
}
