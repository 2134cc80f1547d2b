//! A stand-in for the crate `test`. Under `#[macro_use]`, its `#[bench]` hides the built-in one.

use std::sync::{Mutex, PoisonError};

pub use bench::{black_box, Bencher};
pub use wasmbench_divan_macros::libtest_bench as bench;
#[doc(hidden)]
pub use wasmbench_harness::{on_load, require_success};

/// Some benches import from here.
pub mod test {
    pub use crate::Bencher;
}

pub mod bench {
    pub use std::hint::black_box;
    use wasmbench_harness::Timer;

    pub struct Bencher {
        /// What one operation handles.
        pub bytes: u64,
        pub(crate) timer: Timer,
    }

    impl Bencher {
        pub fn iter<T, F: FnMut() -> T>(&mut self, routine: F) {
            self.timer.repeat(routine);
        }
    }
}

type Benchmark = (&'static str, fn(&mut Bencher));

static BENCHMARKS: Mutex<Vec<Benchmark>> = Mutex::new(Vec::new());

/// `path` starts with the crate's name.
#[doc(hidden)]
pub fn register(path: &'static str, function: fn(&mut Bencher)) {
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    BENCHMARKS.lock().unwrap_or_else(PoisonError::into_inner).push((name, function));
}

#[doc(hidden)]
pub fn main() {
    let all = BENCHMARKS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for (name, function) in all {
        wasmbench_harness::offer(name, &[], |timer| {
            let mut bencher = Bencher { bytes: 0, timer: timer.take() };
            function(&mut bencher);
            if bencher.bytes > 0 {
                wasmbench_harness::bytes(bencher.bytes);
            }
            *timer = bencher.timer;
            timer.skip_unless_run();
        });
    }
}
