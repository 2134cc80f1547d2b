//! Arguments in, exit code out.

mod args;
mod cases;
mod compare;
mod console;
mod git;
mod project;
mod publish;
mod recorder;
mod report;
mod sources;

use crate::os::interrupt;
use crate::record::{Record, Side};
use crate::suite::{Profiling, Settings};
use anyhow::{Context, Result, ensure};
use args::{Cli, Command, Shared};
use cases::Task;
use clap::Parser;
use std::path::Path;
use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Fine = 0,
    CaseFailed = 1,
    BadUsage = 2,
    Regression = 3,
}

impl Outcome {
    /// A failure on the base side alone is only a warning.
    fn of(record: &Record) -> Self {
        let failed = record
            .variants()
            .any(|variant| variant.status.is_failure() && variant.side != Some(Side::Base));
        if failed { Self::CaseFailed } else { Self::Fine }
    }
}

pub fn main() -> ExitCode {
    exit_code(dispatch(Cli::parse().command))
}

pub fn exit_code(result: Result<Outcome>) -> ExitCode {
    if let Some(signal) = interrupt::signal() {
        return ExitCode::from(128 + signal);
    }
    let outcome = result.unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        Outcome::BadUsage
    });
    ExitCode::from(outcome as u8)
}

fn dispatch(command: Command) -> Result<Outcome> {
    interrupt::install()?;
    let scratch = private_folder()
        .context("cannot make a temporary folder; point TMPDIR at a writable one")?;
    let scratch = &scratch.path().canonicalize()?;
    let none = Settings::default();
    match command {
        Command::Run(shared) => cases::each(Task::Run, &shared, none, scratch),
        Command::Check { bless, shared } => {
            cases::each(Task::Check { bless }, &shared, none, scratch)
        }
        Command::Memory { result_iterations, scope, instances, list, shared } => {
            let settings = Settings { result_iterations, scope, instances, ..none };
            cases::each(Task::Memory { only_names: list }, &shared, settings, scratch)
        }
        Command::Phases(shared) => cases::each(Task::Phases, &shared, none, scratch),
        Command::List(shared) => cases::each(Task::List, &shared, none, scratch),
        Command::Report { records, strict, reporting } => {
            report::report(&records, strict, &reporting)
        }
        Command::Init { folder, lang } => sources::init(&folder, lang),
        Command::Build { paths, compiling } => sources::build(&paths, &compiling, scratch),
        Command::Bundle { paths, output, name, filter, compiling } => sources::bundle(
            &Shared::only(paths, filter, compiling)?,
            &output,
            name.as_deref(),
            scratch,
        ),
        Command::Compare { git, strict, explain, shared } => {
            let profiling =
                explain.then(|| Profiling { only_regressions: true, ..Profiling::default() });
            let settings = Settings { strict: strict.then_some(true), profiling, ..none };
            compare::compare("compare", git.as_deref(), &shared, settings, scratch)
        }
        Command::Profile { shared, profiling } => profile(&shared, profiling, scratch),
    }
}

fn profile(shared: &Shared, profiling: Profiling, scratch: &Path) -> Result<Outcome> {
    let (is_static, is_plain) =
        (profiling.is_static, !profiling.is_static && !profiling.why && profiling.tool.is_none());
    profiling.tool.map(|_| crate::runner::profile::valgrind::program()).transpose()?;
    let settings = Settings { profiling: Some(profiling), ..Settings::default() };
    if shared.paths.len() < 2 {
        return cases::each(Task::Profile { is_static }, shared, settings, scratch);
    }
    ensure!(
        is_plain && shared.paths.len() == 2,
        "profile takes one PATH, or BASE and HEAD without --static, --why or --tool"
    );
    // It explains a change, and does not judge it.
    let outcome = compare::compare("profile", None, shared, settings, scratch)?;
    Ok(if outcome == Outcome::Regression { Outcome::Fine } else { outcome })
}

/// Workers load compiled code from here, so nobody else may write to it.
fn private_folder() -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .prefix("wasmbench-")
        .permissions(std::fs::Permissions::from_mode(0o700))
        .tempdir()
}
