//! A stand-in for criterion, which turns its benchmarks into wasmbench cases.
//!
//! In `Cargo.toml`, replace criterion's line with
//! `criterion = { package = "wasmbench-criterion", path = "wasmbench-guest/criterion" }`, and run
//! `wasmbench run .`. Criterion's settings are accepted and ignored, because wasmbench does the
//! sampling. `iter_custom`, async benchmarks and other measurements are left out.

mod bencher;
mod dispatch;
mod group;

pub use bencher::{BatchSize, Bencher};
pub use group::{BenchmarkGroup, BenchmarkId, Criterion, Throughput};
pub use std::hint::black_box;

pub mod measurement {
    /// The only measurement.
    #[derive(Debug, Default)]
    pub struct WallTime;

    pub trait Measurement {}

    impl Measurement for WallTime {}
}

#[derive(Debug, Clone, Copy)]
pub enum SamplingMode {
    Auto,
    Linear,
    Flat,
}

#[derive(Debug, Clone, Copy)]
pub enum AxisScale {
    Linear,
    Logarithmic,
}

#[derive(Debug, Clone, Default)]
pub struct PlotConfiguration(());

impl PlotConfiguration {
    pub fn summary_scale(self, _: AxisScale) -> Self {
        self
    }
}

/// For this crate's macros. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::dispatch::{list, run, try_each, wants_next_target};
}

/// Defines a function that offers the benchmarks of some targets.
#[macro_export]
macro_rules! criterion_group {
    (name = $name:ident; config = $config:expr; targets = $($target:path),+ $(,)? $(;)?) => {
        pub fn $name() {
            let mut criterion: $crate::Criterion = $config;
            $(if $crate::__private::wants_next_target() {
                $target(&mut criterion);
            })+
        }
    };
    ($name:ident, $($target:path),+ $(,)?) => {
        $crate::criterion_group! {
            name = $name; config = $crate::Criterion::default(); targets = $($target),+
        }
    };
}

/// Defines the exports that wasmbench calls, and a `main` that tries each benchmark once.
#[macro_export]
macro_rules! criterion_main {
    ($($group:path),+ $(,)?) => {
        fn __criterion_groups() {
            $($group();)+
        }

        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn wasmbench_case(key: u64, n: u64) {
                $crate::__private::run(__criterion_groups, key, n);
            }

            #[cfg(not(target_family = "wasm"))]
            #[unsafe(no_mangle)]
            extern "C" fn wasmbench_list() {
                $crate::__private::list(__criterion_groups);
            }
        };

        #[allow(dead_code)]
        fn main() {
            $crate::__private::try_each(__criterion_groups);
        }
    };
}
