//! The standard library, but for an `Instant` that works on `wasm32-unknown-unknown`. There, it
//! stands in for `std` in a bench that calls `iter_custom`.

pub use std::*;

#[cfg(target_family = "wasm")]
pub mod time {
    use std::ops::{Add, Sub};
    pub use std::time::*;

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn clock_time_get(clock: u32, precision: u64, nanoseconds: &mut u64) -> i32;
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Instant(Duration);

    impl Instant {
        pub fn now() -> Self {
            const MONOTONIC: u32 = 1;
            let mut nanoseconds = 0;
            // SAFETY: that is WASI's signature, and it writes only through the reference.
            unsafe { clock_time_get(MONOTONIC, 1, &mut nanoseconds) };
            Self(Duration::from_nanos(nanoseconds))
        }

        pub fn elapsed(&self) -> Duration {
            Self::now() - *self
        }

        pub fn duration_since(&self, earlier: Self) -> Duration {
            self.0.saturating_sub(earlier.0)
        }

        pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
            self.duration_since(earlier)
        }
    }

    impl Sub for Instant {
        type Output = Duration;

        fn sub(self, earlier: Self) -> Duration {
            self.duration_since(earlier)
        }
    }

    impl Add<Duration> for Instant {
        type Output = Self;

        fn add(self, later: Duration) -> Self {
            Self(self.0 + later)
        }
    }
}
