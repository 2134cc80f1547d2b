//! wasmbench times WebAssembly beside its native twin. `ARCHITECTURE.md` maps the code.

#![cfg_attr(
    not(feature = "history"),
    allow(dead_code, unused_imports, reason = "only history uses some")
)]

mod analysis;
mod build;
mod cli;
mod engine;
mod files;
#[cfg(feature = "history")]
mod history;
mod inspect;
mod judge;
mod limits;
mod measure;
mod os;
mod prepare;
mod record;
mod report;
mod runner;
mod session;
mod stats;
mod stop;
mod suite;
mod text;
mod units;
mod value;
mod worker;

use engine::wasmtime_command;
use std::process::ExitCode;
use worker::protocol::{COMMAND, LIST_COMMAND};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let result = match args.as_slice() {
        [command] if command == COMMAND => engine::be_worker(),
        [command, code] if command == LIST_COMMAND => engine::list_cases(code.as_ref()),
        [command] if command == os::groups::HELPER_COMMAND => {
            os::groups::be_helper();
            Ok(())
        }
        [command, _] if command == wasmtime_command::COMMAND => {
            match wasmtime_command::be_command() {
                Ok(code) => return code.into(),
                Err(error) => Err(error),
            }
        }
        _ => return cli::main(),
    };
    cli::exit_code(result.map(|()| cli::Outcome::Fine))
}

/// Property tests see the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
