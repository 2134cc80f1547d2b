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
mod sources;
mod tune;
mod usage;

use crate::limits;
use crate::os::{self, interrupt};
use crate::record::{self, Record};
use crate::suite::{Profiling, Settings};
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
    /// A failure on the base side alone is only a warning.
    fn of(record: &Record) -> Self {
        if record.cases.iter().any(record::Case::has_failed) {
            Self::CaseFailed
        } else {
            Self::Fine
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
    let none = Settings::default();
    match command {
        SuiteCommand::Run { scope, shared } => cases::each(
            Task::Run,
            &shared,
            Settings { takes_own_iterations: true, time_scope: scope, ..none },
            scratch,
        ),
        SuiteCommand::Check { bless, shared } => cases::each(
            Task::Check { bless },
            &shared,
            Settings { is_blessing: bless, takes_own_iterations: true, ..none },
            scratch,
        ),
        SuiteCommand::Memory { result_iterations, scope, instances, list, shared } => {
            let settings = Settings { result_iterations, scope, instances, ..none };
            cases::each(Task::Memory { only_names: list }, &shared, settings, scratch)
        }
        SuiteCommand::Phases(shared) => cases::each(Task::Phases, &shared, none, scratch),
        SuiteCommand::List(shared) => cases::each(Task::List, &shared, none, scratch),
        SuiteCommand::Build { paths, compiling } => {
            sources::build(&Shared::only(paths, None, compiling)?, scratch)
        }
        SuiteCommand::Bundle { paths, output, name, filter, compiling } => sources::bundle(
            &Shared::only(paths, filter, compiling)?,
            &output,
            name.as_deref(),
            scratch,
        ),
        SuiteCommand::Compare {
            git,
            baseline,
            base_engine,
            head_engine,
            scope,
            strict,
            explain,
            always_measure,
            shared,
        } => {
            let profiling =
                explain.then(|| Profiling { only_regressions: true, ..Profiling::default() });
            let settings = Settings {
                strict: strict.then_some(true),
                profiling,
                always_measure,
                time_scope: scope,
                base_engine,
                engine: head_engine.map(|name| vec![name]),
                ..none
            };
            match baseline {
                Some(branch) => compare::with_baseline(&branch, &shared, settings, scratch),
                None => compare::compare(
                    record::Command::Compare,
                    git.as_deref(),
                    &shared,
                    settings,
                    scratch,
                ),
            }
        }
        SuiteCommand::Tune { asked, shared } => tune::tune(&asked, &shared, scratch),
        SuiteCommand::Profile { shared, profiling } => profile(&shared, profiling, scratch),
    }
}

fn profile(shared: &Shared, profiling: Profiling, scratch: &Path) -> Result<Outcome> {
    let (is_static, is_plain) =
        (profiling.is_static, !profiling.is_static && !profiling.why && profiling.tool.is_none());
    profiling.tool.map(|_| crate::measure::profile::valgrind::program()).transpose()?;
    let settings =
        Settings { profiling: Some(profiling), always_measure: true, ..Settings::default() };
    if shared.paths.len() < 2 {
        return cases::each(Task::Profile { is_static }, shared, settings, scratch);
    }
    ensure!(
        is_plain && shared.paths.len() == 2,
        "profile takes one PATH, or BASE and HEAD without --static, --why or --tool"
    );
    // It explains a change, and does not judge it.
    let outcome = compare::compare(record::Command::Profile, None, shared, settings, scratch)?;
    Ok(if outcome == Outcome::Regression { Outcome::Fine } else { outcome })
}
