//! Large buffers: growing them onto huge pages, and turning a refusal of memory into an error.
//!
//! Faulting in 4 KiB pages can cost more than the tokenizing that fills them, so on Linux large buffers ask for pages of
//! 2 MiB. All such advice to the kernel is a hint. None changes a result, and other systems get none.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

pub use super::allocator::HugeAligned;
use super::allocator::{ALLOCATOR_HEADER, HUGE_PAGE};
use crate::{Error, ErrorKind, Result};

/// Asking for memory costs a few microseconds, so smaller amounts than this are taken on trust.
const LEAST_CHECKED_BYTES: usize = 1 << 20;

/// Fails if the system has no room for this many bytes, since an allocation that fails would end the process.
pub fn check_memory(bytes: usize, advice: &str) -> Result<()> {
    if bytes < LEAST_CHECKED_BYTES {
        return Ok(());
    }
    let mut trial = Vec::<u8>::new();
    // Without `black_box`, the compiler could drop an allocation that is never used, and assume that it succeeds.
    std::hint::black_box(&mut trial).try_reserve_exact(bytes).map_err(|_| refused(bytes, advice))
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
    let bytes = buffer.capacity() * size_of::<T>();
    // `grown_capacity` stops a little short of a whole huge page, and such a buffer counts as large.
    if bytes >= HUGE_PAGE - 2 * ALLOCATOR_HEADER {
        let start = buffer.as_mut_ptr() as usize;
        advise(start..start + bytes, Advice::UseHugePages);
    }
}

/// The capacity that a buffer grows to when it needs room for `more` items.
fn grown_capacity<T>(buffer: &Vec<T>, more: usize) -> usize {
    let item_bytes = size_of::<T>();
    let wanted = (buffer.len() + more).max(2 * buffer.capacity());
    // Linux starts a mapping at a huge page if it is a whole number of them, with the header that the allocator adds.
    let rounded_bytes = (wanted * item_bytes + ALLOCATOR_HEADER).next_multiple_of(HUGE_PAGE) - ALLOCATOR_HEADER;
    let rounded = rounded_bytes / item_bytes;
    let adds_at_most_a_third = 3 * rounded <= 4 * wanted;
    let is_several_pages = rounded * item_bytes > HUGE_PAGE;
    if adds_at_most_a_third || is_several_pages { rounded } else { wanted }
}

/// Makes room for `more` items, on huge pages if the buffer is large.
#[cold]
pub(crate) fn reserve<T>(buffer: &mut Vec<T>, more: usize) {
    buffer.reserve_exact(grown_capacity(buffer, more) - buffer.len());
    prefer_huge(buffer);
}

/// Makes room as [`reserve`] does, but returns an error that ends in `advice` if the system refuses.
#[cold]
pub(crate) fn try_reserve<T>(buffer: &mut Vec<T>, more: usize, advice: &str) -> Result<()> {
    let capacity = grown_capacity(buffer, more);
    buffer.try_reserve_exact(capacity - buffer.len()).map_err(|_| refused(capacity * size_of::<T>(), advice))?;
    prefer_huge(buffer);
    Ok(())
}

/// Does what `vec![item; len]` does, on huge pages if the table is large.
pub(crate) fn filled<T: Clone>(item: T, len: usize) -> Vec<T> {
    let mut table = Vec::new();
    reserve(&mut table, len);
    table.resize(len, item);
    table
}

/// Does what `items.to_vec()` does, on huge pages if the table is large.
pub(crate) fn copied<T: Clone>(items: &[T]) -> Vec<T> {
    let mut table = Vec::new();
    reserve(&mut table, items.len());
    table.extend_from_slice(items);
    table
}

/// Where a large buffer lay at one moment, so that threads other than its writer can take its page faults.
///
/// It borrows nothing, and the buffer may grow and move meanwhile. So its addresses are only numbers: they are never
/// read or written, and go only to the kernel, as advice that is harmless at any address.
#[derive(Clone, Copy)]
pub struct Pages {
    address: usize,
    bytes: usize,
    item_bytes: usize,
}

impl Pages {
    /// A buffer of at most this many bytes has too few faults to be worth sharing them out.
    const SMALL_BYTES: usize = 4 * HUGE_PAGE;

    /// The room that a buffer has now.
    pub fn of<T>(buffer: &Vec<T>) -> Self {
        let item_bytes = size_of::<T>();
        Self { address: buffer.as_ptr() as usize, bytes: buffer.capacity() * item_bytes, item_bytes }
    }

    /// If these items reach into a new huge page, has the one after it faulted in.
    pub fn prepare_after(self, items: Range<usize>) {
        let page_after = |item: usize| (self.address + item * self.item_bytes).next_multiple_of(HUGE_PAGE);
        let next_page = page_after(items.end);
        let reaches_new_page = page_after(items.start) < next_page;
        let is_inside = next_page + HUGE_PAGE <= self.address + self.bytes;
        if reaches_new_page && is_inside && self.bytes > Self::SMALL_BYTES {
            advise(next_page..next_page + HUGE_PAGE, Advice::FaultIn);
        }
    }
}

/// What the kernel may be told about memory. [`advise`] is sound only because none of these changes any content.
enum Advice {
    UseHugePages,
    FaultIn,
}

/// Advises the kernel about the pages that hold these addresses, which need not belong to the caller or be mapped.
#[cfg(target_os = "linux")]
fn advise(addresses: Range<usize>, advice: Advice) {
    const SMALL_PAGE: usize = 4096;

    let advice = match advice {
        Advice::UseHugePages => libc::MADV_HUGEPAGE,
        Advice::FaultIn => libc::MADV_POPULATE_WRITE,
    };
    // Whole pages are named, since advice for part of a mapping would split it and stop it growing in place.
    let first_page = addresses.start / SMALL_PAGE * SMALL_PAGE;
    // SAFETY: neither advice changes a byte, unmaps a page or alters its protection, so no value of any thread can be
    // affected, whoever owns the addresses. The kernel checks them, and answers with an error, not a signal, where
    // nothing writable is mapped. If a buffer has moved and something else lies there, that is faulted in as if for a
    // write: it takes memory, and a page of a shared file may be written back unchanged.
    unsafe { libc::madvise(first_page as *mut _, addresses.end - first_page, advice) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_addresses: Range<usize>, _advice: Advice) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_of_a_buffer_may_be_prepared_after_it_is_gone() {
        let len = 8 * HUGE_PAGE;
        let gone = Vec::<u8>::with_capacity(len);
        let pages = Pages::of(&gone);
        drop(gone);
        pages.prepare_after(0..HUGE_PAGE);

        // This buffer is likely to get the same addresses.
        let successor = vec![7u8; len];
        pages.prepare_after(0..HUGE_PAGE);
        assert!(successor.iter().all(|&byte| byte == 7));
    }
}
