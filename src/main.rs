//! wasmbench times WebAssembly beside its native twin. `docs/architecture.md` maps the code.

mod cli;
mod inspect;
mod os;
mod record;
mod report;
mod runner;
mod stats;
mod suite;
mod text;
mod units;
mod value;
mod worker;

use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|command| command == worker::protocol::COMMAND) {
        return cli::exit_code(worker::main().map(|()| cli::Outcome::Fine));
    }
    cli::main()
}

/// Property tests see the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
