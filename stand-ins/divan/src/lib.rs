//! A stand-in for divan, which turns its benchmarks into wasmbench cases.
//!
//! wasmbench puts it in divan's place in its own builds. Divan's settings for sampling are accepted
//! and ignored.

mod allocator;
mod bencher;
pub mod counter;
mod entry;
mod runner;

pub use allocator::AllocProfiler;
pub use bencher::Bencher;
pub use runner::Divan;
pub use std::hint::black_box;
pub use wasmbench_divan_macros::{bench, bench_group};

pub mod prelude {
    pub use crate::{bench, bench_group, black_box, black_box_drop, AllocProfiler, Bencher, Divan};
}

/// For this crate's macros. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::entry::*;
    pub use crate::runner::Offer;
    pub use wasmbench_harness::{on_load, Executor};
}

pub fn main() {
    Divan::default().main();
}

#[inline]
pub fn black_box_drop<T>(value: T) {
    drop(black_box(value));
}
