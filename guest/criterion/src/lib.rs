//! A stand-in for criterion, which turns its benchmarks into wasmbench cases.
//!
//! wasmbench puts it in criterion's place in its own builds. Criterion's settings are accepted and
//! ignored, because wasmbench does the sampling.

mod asynchronous;
mod bencher;
mod group;
mod legacy;
pub mod measurement;
mod settings;

pub use asynchronous::{async_executor, AsyncBencher};
pub use bencher::{BatchSize, Bencher};
pub use group::{BenchmarkGroup, BenchmarkId, Criterion, Throughput};
pub use legacy::{Benchmark, BenchmarkDefinition, Fun, ParameterizedBenchmark};
pub use settings::{
    profiler, AxisScale, Baseline, BenchmarkFilter, PlotConfiguration, PlottingBackend,
    SamplingMode,
};
pub use std::hint::black_box;

/// For this crate's macros. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use wasmbench_harness::within_target;
}

/// Defines a function that offers the benchmarks of some targets.
#[macro_export]
macro_rules! criterion_group {
    (name = $name:ident; config = $config:expr; targets = $($target:path),+ $(,)* $(;)?) => {
        pub fn $name() {
            let mut criterion: $crate::Criterion<_> = $config;
            $($crate::__private::within_target(
                concat!(module_path!(), stringify!($name), stringify!($target)),
                || {
                    $target(&mut criterion);
                },
            );)+
        }
    };
    ($name:ident, $($target:path),+ $(,)*) => {
        $crate::criterion_group! {
            name = $name; config = $crate::Criterion::default(); targets = $($target),+
        }
    };
}

/// Defines a `main` that offers the benchmarks of some groups.
#[macro_export]
macro_rules! criterion_main {
    ($($group:path),+ $(,)*) => {
        fn main() {
            $($group();)+
        }
    };
}
