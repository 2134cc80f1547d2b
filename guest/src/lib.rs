//! Write a wasmbench case once, for WebAssembly and its native twin.
//!
//! ```
//! use wasmbench_guest::{black_box, case, Bencher};
//!
//! /// One call is one operation, and what it returns is the checked result.
//! #[case]
//! fn sum() -> u64 {
//!     (0..black_box(1000u64)).map(black_box).sum()
//! }
//!
//! /// Two cases. Only what is inside `iter` is timed.
//! #[case(sizes = [1000, 100_000], bytes = size)]
//! fn count_zeroes(b: &mut Bencher, size: usize) -> usize {
//!     let input = vec![0u8; size];
//!     b.iter(|| input.iter().filter(|byte| **byte == 0).count())
//! }
//! ```
//!
//! A case takes a [`Bencher`], a size, both or neither, and returns something [`Checked`]. The
//! options are `sizes = [LITERAL, …]`, `bytes = EXPRESSION` and `items = EXPRESSION`.
//!
//! Without the default feature `std` this crate is `no_std`; see [`panic_handler!`].

#![no_std]
#![warn(missing_docs)]

#[cfg(feature = "std")]
extern crate std;

mod allocator;
mod bencher;
mod checked;
mod counts;
mod export;
mod host;
mod panic;

pub use allocator::CountingAllocator;
pub use bencher::Bencher;
pub use checked::{digest, Checked};
pub use core::hint::black_box;
pub use counts::{bytes, count, items, span, Span};
pub use wasmbench_guest_macros::case;

/// For this crate's macros and the stand-ins. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::bencher::{bencher, report_elapsed};
    pub use crate::host::{run_until_suspended, suspend_for_good};
    pub use crate::panic::report_panic;
}
