//! What the stand-ins for criterion, divan and libtest share. It may change in any release.

mod dispatch;
mod executor;
mod timer;

pub use dispatch::{find, list, offer, run, within_target, Filter};
pub use executor::Executor;
pub use timer::Timer;
pub use wasmbench_guest::{bytes, items, CountingAllocator};

/// For what a `main` or a benchmark returns.
pub fn require_success(result: impl std::process::Termination) {
    assert!(result.report() == std::process::ExitCode::SUCCESS, "it returned an error");
}

/// Defines the exports through which wasmbench runs a bench's `main`.
#[macro_export]
macro_rules! export_main {
    ($main:path) => {
        const _: () = {
            extern "C" fn run_main() {
                $crate::require_success($main());
            }

            #[unsafe(no_mangle)]
            extern "C" fn wasmbench_find(key: u64) {
                $crate::find(run_main, key);
            }

            #[unsafe(no_mangle)]
            extern "C" fn wasmbench_case(_key: u64, n: u64) {
                $crate::run(n);
            }

            #[unsafe(no_mangle)]
            extern "C" fn wasmbench_list() {
                $crate::list(run_main);
            }
        };
    };
}

/// Evaluates an expression when the bench is loaded.
#[macro_export]
macro_rules! on_load {
    ($work:expr) => {
        const _: () = {
            extern "C" fn __wasmbench_work() {
                $work
            }

            #[used]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
            static __WASMBENCH_CONSTRUCTOR: extern "C" fn() = __wasmbench_work;
        };
    };
}
