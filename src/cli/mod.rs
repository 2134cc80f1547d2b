//! Arguments in, exit code out.

mod args;
mod autosave;
mod cases;
mod commands;
mod compare;
mod console;
mod engines;
mod git;
#[cfg_attr(not(feature = "history"), path = "history/left_out.rs")]
mod history;
mod imports;
mod labels;
mod project;
mod publish;
mod record_file;
mod recorder;
mod report;
mod scratch;
mod snapshot;
mod sources;
mod tune;
mod usage;

use crate::analysis::outcome;
use crate::limits;
use crate::measure::profile::{Profiling, valgrind};
use crate::os::{self, interrupt};
use crate::record::{self, Record};
use crate::runner::Asked;
use anyhow::{Context, Result, ensure};
use args::Shared;
use cases::Task;
use clap::FromArgMatches;
use commands::{Cli, Command, SuiteCommand};
use scratch::Scratch;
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
    /// Exit 0 means that the job was done.
    fn of(record: &Record, has_regressed: bool) -> Result<Self> {
        match outcome::lack(record) {
            _ if outcome::has_failed(record) => Ok(Self::CaseFailed),
            _ if has_regressed => Ok(Self::Regression),
            Some(lack) => Err(anyhow::anyhow!(lack)),
            None => Ok(Self::Fine),
        }
    }
}

pub fn main() -> ExitCode {
    let mut definition = usage::definition();
    let matches = definition.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Command::OnSuite(command) = &cli.command
        && let Some(warning) = usage::unheeded(command, &definition, &matches)
    {
        console::warning(&warning.to_string());
    }
    limits::set(cli.limits());
    exit_code(dispatch(cli.command))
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
    match command {
        Command::Init { folder, lang } => sources::init(&folder, lang),
        Command::Engines { define_engine } => engines::list(&define_engine),
        Command::Imports { module, name, c } => imports::print(&module, name.as_deref(), c),
        Command::Report { records, strict, reporting } => {
            report::report(&records, strict, &reporting)
        }
        #[cfg(feature = "history")]
        Command::OnHistory(command) => history::dispatch(command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut usage::definition(), "wasmbench", &mut script);
            console::print(&String::from_utf8(script)?).map(|()| Outcome::Fine)
        }
        Command::Man { folder } => {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(usage::definition(), &folder));
            written
                .with_context(|| format!("cannot write to {}", folder.display()))
                .map(|()| Outcome::Fine)
        }
        Command::OnSuite(command) => {
            let scratch = Scratch::new()?;
            os::groups::start_helper();
            let outcome = on_suite(command, scratch.path());
            os::groups::end_helper();
            os::end_orphans();
            outcome
        }
    }
}

fn on_suite(command: SuiteCommand, scratch: &Path) -> Result<Outcome> {
    let each = |task, shared: Shared| cases::each(task, &shared.start(scratch)?);
    match command {
        SuiteCommand::Run(shared) => each(Task::Run, shared),
        SuiteCommand::Check { bless, shared } => {
            each(Task::Check, Shared { asked: Asked { bless, ..Asked::default() }, ..shared })
        }
        SuiteCommand::Memory { list, shared } => each(Task::Memory { only_names: list }, shared),
        SuiteCommand::Phases(shared) => each(Task::Phases, shared),
        SuiteCommand::List(shared) => each(Task::List, shared),
        SuiteCommand::Build { paths, compiling } => {
            sources::build(&Shared::only(paths, None, compiling)?.start(scratch)?)
        }
        SuiteCommand::Bundle { paths, output, name, filter, compiling } => {
            sources::bundle(&Shared::only(paths, filter, compiling)?.start(scratch)?, &output, name)
        }
        SuiteCommand::Compare {
            git,
            keep,
            baseline,
            base_engine,
            head_engine,
            explain,
            always_measure,
            mut shared,
        } => {
            let profiling =
                explain.then(|| Profiling { only_regressions: true, ..Profiling::default() });
            shared.asked = Asked { profiling, always_measure, base_engine, ..Asked::default() };
            shared.settings.engine = head_engine.map(|name| vec![name]).or(shared.settings.engine);
            let shared = Shared { kept: keep, ..shared }.start(scratch)?;
            match baseline {
                Some(branch) => compare::with_baseline(&branch, &shared),
                None => compare::compare(record::Command::Compare, git.as_deref(), &shared),
            }
        }
        SuiteCommand::Bisect { good, bad, keep, shared } => {
            compare::bisect([&good, &bad], Shared { kept: keep, ..shared }.start(scratch)?)
        }
        SuiteCommand::Snapshot { check, shared } => {
            snapshot::snapshot(check, &shared.start(scratch)?)
        }
        SuiteCommand::Tune { search, shared } => tune::tune(&search, &shared.start(scratch)?),
        SuiteCommand::Profile { shared, profiling } => profile(shared.start(scratch)?, profiling),
    }
}

fn profile(mut shared: Shared, profiling: Profiling) -> Result<Outcome> {
    let Profiling { is_static, why, tool, .. } = profiling;
    tool.map(|_| valgrind::program()).transpose()?;
    shared.asked = Asked { profiling: Some(profiling), always_measure: true, ..Asked::default() };
    if shared.paths.len() < 2 {
        return cases::each(Task::Profile { is_static }, &shared);
    }
    ensure!(
        !is_static && !why && tool.is_none() && shared.paths.len() == 2,
        "profile takes one PATH, or BASE and HEAD without --static, --why or --tool"
    );
    // It explains a change, and does not judge it.
    let outcome = compare::compare(record::Command::Profile, None, &shared)?;
    Ok(if outcome == Outcome::Regression { Outcome::Fine } else { outcome })
}
