//! Hints to the processor and the kernel about memory. None changes a result.
#![allow(unsafe_code)]

/// Asks for huge pages behind a large buffer. Faulting in 4 KiB pages can cost more than the tokenizing that fills them.
pub fn prefer_huge<T>(buffer: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        let (start, len) = (buffer.as_mut_ptr() as usize, buffer.capacity() * size_of::<T>());
        if len >= 2 << 20 {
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

/// An empty table with room for `len` items, on huge pages if it is large.
fn table<T>(len: usize) -> Vec<T> {
    let mut table = Vec::with_capacity(len);
    prefer_huge(&mut table);
    table
}

pub(crate) fn filled<T: Clone>(item: T, len: usize) -> Vec<T> {
    let mut table = table(len);
    table.resize(len, item);
    table
}

pub(crate) fn copied<T: Clone>(items: &[T]) -> Vec<T> {
    let mut table = table(items.len());
    table.extend_from_slice(items);
    table
}
