//! What the stand-ins for criterion and divan share. It may change in any release.

mod dispatch;
mod timer;

pub use dispatch::{find, list, offer, run, within_target, Filter};
pub use timer::Timer;
pub use wasmbench_guest::{bytes, items, CountingAllocator};

/// Defines the exports through which wasmbench runs a bench's `main`.
#[macro_export]
macro_rules! export_main {
    ($main:path) => {
        const _: () = {
            extern "C" fn run_main() {
                let code = ::std::process::Termination::report($main());
                assert!(code == ::std::process::ExitCode::SUCCESS, "its `main` failed");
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
