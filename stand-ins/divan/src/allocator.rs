//! Divan's allocation profiler, which reports to wasmbench.

use std::alloc::{GlobalAlloc, Layout, System};
use wasmbench_harness::CountingAllocator;

#[derive(Debug)]
pub struct AllocProfiler<A = System>(CountingAllocator<A>);

impl AllocProfiler {
    pub const fn system() -> Self {
        Self::new(System)
    }
}

impl<A> AllocProfiler<A> {
    pub const fn new(allocator: A) -> Self {
        Self(CountingAllocator(allocator))
    }
}

// SAFETY: every call goes to the inner allocator unchanged, under the promises made to us.
unsafe impl<A: GlobalAlloc> GlobalAlloc for AllocProfiler<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.alloc(layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.0.alloc_zeroed(layout)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.0.realloc(block, layout, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.dealloc(block, layout);
    }
}
