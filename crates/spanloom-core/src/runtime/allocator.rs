//! The global allocator of the command and of the Python extension.
//!
//! A buffer that is sized to whole huge pages should also start at one. Otherwise its first part is faulted in as small
//! pages whenever the allocator takes it from its heap.
//!
//! Rust's `System` cannot do that well. It must be given a block back with the alignment that the block was asked for
//! with, and it copies a strongly aligned block in order to grow it. C's `realloc` and `free` take a block of any
//! alignment, so on Linux every call goes straight to the C library. Elsewhere every call goes to `System` unchanged.
#![allow(unsafe_code)]

pub(super) const HUGE_PAGE: usize = 2 << 20;
/// The room that a large buffer leaves for the C library's own header, so that the two together are whole huge pages.
pub(super) const ALLOCATOR_HEADER: usize = 256;

/// The system's allocator, except that on Linux a buffer of whole huge pages starts at one.
pub struct HugeAligned;

#[cfg(target_os = "linux")]
mod linux {
    use std::alloc::{GlobalAlloc, Layout};
    use std::ptr;

    use super::{ALLOCATOR_HEADER, HUGE_PAGE, HugeAligned};

    /// `malloc` aligns to two pointers, though it may align a block that is smaller than that less strictly.
    #[inline]
    fn malloc_suffices(size: usize, align: usize) -> bool {
        align <= 2 * size_of::<usize>() && align <= size
    }

    /// Allocates a block with any alignment that is a power of two, or returns null.
    #[inline]
    fn allocate(size: usize, align: usize) -> *mut u8 {
        if malloc_suffices(size, align) {
            // SAFETY: `malloc` takes any size.
            return unsafe { libc::malloc(size) }.cast();
        }
        let mut block = ptr::null_mut();
        // SAFETY: `block` can be written. The alignment is a power of two and no less than a pointer's size, as required.
        let status = unsafe { libc::posix_memalign(&mut block, align.max(size_of::<usize>()), size) };
        if status == 0 { block.cast() } else { ptr::null_mut() }
    }

    // SAFETY: every block comes from the C library, with at least the size and alignment that were asked for, and goes
    // back through `realloc` or `free`, which take any such block. Nothing here unwinds.
    unsafe impl GlobalAlloc for HugeAligned {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let is_whole_pages = (layout.size() + ALLOCATOR_HEADER).is_multiple_of(HUGE_PAGE);
            let align = if is_whole_pages { layout.align().max(HUGE_PAGE) } else { layout.align() };
            allocate(layout.size(), align)
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            if malloc_suffices(layout.size(), layout.align()) {
                // SAFETY: `calloc` takes any size.
                return unsafe { libc::calloc(layout.size(), 1) }.cast();
            }
            let block = allocate(layout.size(), layout.align());
            if !block.is_null() {
                // SAFETY: the block was just allocated with this size.
                unsafe { block.write_bytes(0, layout.size()) };
            }
            block
        }

        #[inline]
        unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
            if malloc_suffices(new_size, layout.align()) {
                // SAFETY: the caller got the block from this allocator, and so from the C library.
                return unsafe { libc::realloc(block.cast(), new_size) }.cast();
            }
            // C's `realloc` could lose the alignment.
            let new_block = allocate(new_size, layout.align());
            if !new_block.is_null() {
                // SAFETY: the two blocks are distinct and both hold that many bytes. The caller gives up the old one.
                unsafe {
                    ptr::copy_nonoverlapping(block, new_block, layout.size().min(new_size));
                    libc::free(block.cast());
                }
            }
            new_block
        }

        #[inline]
        unsafe fn dealloc(&self, block: *mut u8, _layout: Layout) {
            // SAFETY: the caller got the block from this allocator, and so from the C library.
            unsafe { libc::free(block.cast()) }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::alloc::{GlobalAlloc, Layout, System};

    use super::HugeAligned;

    // SAFETY: every call goes to `System` with its arguments unchanged.
    unsafe impl GlobalAlloc for HugeAligned {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promises are those that `System` needs.
            unsafe { System.alloc(layout) }
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promises are those that `System` needs.
            unsafe { System.alloc_zeroed(layout) }
        }

        unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
            // SAFETY: the caller's promises are those that `System` needs.
            unsafe { System.realloc(block, layout, new_size) }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            // SAFETY: the caller's promises are those that `System` needs.
            unsafe { System.dealloc(block, layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::alloc::{GlobalAlloc, Layout};

    use super::*;

    const WHOLE_PAGE: usize = HUGE_PAGE - ALLOCATOR_HEADER;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_buffer_of_whole_huge_pages_starts_at_one() {
        let layout = Layout::from_size_align(WHOLE_PAGE, 4).unwrap();
        // SAFETY: the size is not 0, and the block is freed with its own layout.
        unsafe {
            let block = HugeAligned.alloc(layout);
            assert!(!block.is_null() && block.addr().is_multiple_of(HUGE_PAGE));
            HugeAligned.dealloc(block, layout);
        }
    }

    #[test]
    fn a_block_keeps_its_alignment_and_content_when_it_is_resized() {
        for align in [1, 16, 32, 4096] {
            let mut layout = Layout::from_size_align(8, align).unwrap();
            // SAFETY: no size is below 8, a block is used only if it is not null, and `layout` is always the block's own.
            unsafe {
                let mut block = HugeAligned.alloc_zeroed(layout);
                assert!(!block.is_null());
                block.write(7);
                for size in [100, WHOLE_PAGE, 3 * HUGE_PAGE, 8] {
                    block = HugeAligned.realloc(block, layout, size);
                    layout = Layout::from_size_align(size, align).unwrap();
                    assert!(!block.is_null() && block.addr().is_multiple_of(align));
                    assert_eq!(block.cast::<[u8; 8]>().read(), [7, 0, 0, 0, 0, 0, 0, 0]);
                }
                HugeAligned.dealloc(block, layout);
            }
        }
    }
}
