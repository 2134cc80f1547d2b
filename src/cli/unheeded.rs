//! The commands share their flags, so that one line serves them all. This says which do nothing.

use super::args::Shared;
use super::commands::{Cli, SuiteCommand};
use super::history::is_run_set;
use crate::analysis::warning::Warning;
use crate::files::has_extension;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};

const TIMING: &[&str] = &["seconds", "precision", "warmup-iterations"];
const VERDICTS: &[&str] = &["metric", "threshold"];
const CALLING: &[&str] = &["iterations", "timeout", "max-memory"];
const GUEST: &[&str] =
    &["env", "stdin", "dir", "invoke", "stub-imports", "define-engine", "trust", "ARGS"];
const BUILDING: &[&str] = &[
    "build",
    "build-dir",
    "flags",
    "wasm-flags",
    "native-flags",
    "compiler",
    "source",
    "target",
    "features",
];

/// `matches` are those of the whole command line.
pub fn flags(command: &SuiteCommand, matches: &ArgMatches) -> Option<Warning> {
    let (task, unheeded) = of_task(command)?;
    let (name, matches) = matches.subcommand()?;
    let definition = Cli::command();
    let given = (definition.find_subcommand(name)?.get_arguments()).filter(|own| {
        matches.value_source(own.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    let flags: Vec<String> = given
        .filter_map(|own| match own.get_long() {
            Some(long) => unheeded.contains(&long).then(|| format!("--{long}")),
            None => (own.is_last_set() && unheeded.contains(&"ARGS")).then(|| "-- ARGS".into()),
        })
        .collect();
    (!flags.is_empty()).then_some(Warning::UnheededFlags { flags, task })
}

fn of_task(command: &SuiteCommand) -> Option<(&'static str, Vec<&'static str>)> {
    let has_phase =
        |shared: &Shared| shared.metric.iter().flatten().any(|own| own.phase().is_some());
    let is_stored = |shared: &Shared| {
        shared.paths.len() == 2
            && shared.paths.iter().all(|path| has_extension(path, &["json"]) || is_run_set(path))
    };
    let (task, groups): (_, &[&[&str]]) = match command {
        SuiteCommand::Run(shared) if has_phase(shared) => {
            ("`run`, which times no phase,", &[&["metric"]])
        }
        SuiteCommand::Check { .. } => ("`check`", &[TIMING, VERDICTS]),
        SuiteCommand::Memory { .. } => ("`memory`", &[&["precision"], VERDICTS]),
        SuiteCommand::Phases(_) => ("`phases`", &[&["precision"], VERDICTS]),
        SuiteCommand::List(_) => ("`list`", &[TIMING, VERDICTS, CALLING]),
        SuiteCommand::Profile { profiling, .. } if profiling.is_static => {
            ("`profile --static`", &[TIMING, VERDICTS, CALLING])
        }
        SuiteCommand::Profile { shared, .. } if shared.paths.len() < 2 => {
            ("`profile` of one suite", &[&["metric"]])
        }
        SuiteCommand::Compare { git: None, baseline: None, shared, .. } if is_stored(shared) => {
            ("a comparison of records", &[TIMING, CALLING, GUEST, BUILDING, &["always-measure"]])
        }
        _ => return None,
    };
    Some((task, groups.concat()))
}
