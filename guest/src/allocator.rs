//! Allocation counting.

use crate::counts::{when_wanted, ALLOCATIONS};
use crate::host;
use core::alloc::{GlobalAlloc, Layout};

/// Wraps an allocator, so that wasmbench reports bytes and calls per operation and the peak of the
/// live heap. [`count_allocations!`](crate::count_allocations) installs it over the system's.
#[derive(Debug)]
pub struct CountingAllocator<A>(pub A);

/// Counts the allocations of this crate's cases. Write it once, outside any function.
#[macro_export]
macro_rules! count_allocations {
    () => {
        #[global_allocator]
        static WASMBENCH_ALLOCATOR: $crate::CountingAllocator<::std::alloc::System> =
            $crate::CountingAllocator(::std::alloc::System);
    };
}

#[inline(always)]
fn note(freed: Option<*mut u8>, block: *mut u8, size: usize) -> *mut u8 {
    when_wanted(ALLOCATIONS, move || {
        if !block.is_null() {
            // SAFETY: wasmbench only compares these addresses.
            unsafe {
                freed.into_iter().for_each(|old| host::freed(old));
                host::allocated(block, size);
            }
        }
    });
    block
}

// SAFETY: every call goes to the inner allocator unchanged, under the promises made to us.
unsafe impl<A: GlobalAlloc> GlobalAlloc for CountingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(None, self.0.alloc(layout), layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(None, self.0.alloc_zeroed(layout), layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(Some(block), self.0.realloc(block, layout, size), size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        when_wanted(ALLOCATIONS, move || host::freed(block));
        self.0.dealloc(block, layout);
    }
}
