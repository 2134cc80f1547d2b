//! Which flags each command uses, and which of those most people need.
//!
//! Every command on a suite accepts every shared flag, so that one line of flags serves them all.
//! One that a command has no use for is left out of its help, and gets a warning.

use super::args::Shared;
use super::commands::{Cli, SuiteCommand};
use super::history::is_run_set;
use crate::analysis::warning::Warning;
use crate::files::has_extension;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};

/// Flags by their long names.
type Group = &'static [&'static str];

// Only some commands use these groups. All of them use the other shared flags.
const DURATION: Group = &["seconds", "warmup-iterations"];
const PRECISION: Group = &["precision"];
const CALLS: Group = &["iterations", "timeout"];
const METRIC: Group = &["metric"];
const THRESHOLD: Group = &["threshold"];
const MEMORY_BUDGET: Group = &["max-memory"];
const SIZE_BUDGET: Group = &["max-size"];
const TWIN: Group = &["native", "native-flags"];
const SAVING: Group = &["save", "run-set", "db"];
const OPTIONAL: &[Group] =
    &[DURATION, PRECISION, CALLS, METRIC, THRESHOLD, MEMORY_BUDGET, SIZE_BUDGET, TWIN, SAVING];

/// What only matters where code is built and run.
const RUNNING: Group = &[
    "ARGS",
    "all-features",
    "allocator",
    "always-measure",
    "build",
    "build-dir",
    "cargo-profile",
    "compiler",
    "define-engine",
    "dir",
    "env",
    "features",
    "flags",
    "ignore-stdout",
    "invoke",
    "native-flags",
    "no-default-features",
    "preload",
    "returns",
    "scope",
    "source",
    "span",
    "stdin",
    "stub-imports",
    "target",
    "trust",
    "wasm-flags",
];

struct Usage {
    command: &'static str,
    uses: &'static [Group],
    /// These lead `--help`, and are all that `-h` shows.
    common: Group,
}

const USAGES: [Usage; 8] = [
    Usage {
        command: "run",
        uses: OPTIONAL,
        common: &["filter", "engine", "invoke", "native", "seconds", "output", "save", "verbose"],
    },
    Usage {
        command: "check",
        uses: &[CALLS, MEMORY_BUDGET, SIZE_BUDGET, TWIN, SAVING],
        common: &["bless", "filter", "engine", "invoke", "timeout", "output"],
    },
    Usage {
        command: "memory",
        uses: &[DURATION, CALLS, MEMORY_BUDGET, SIZE_BUDGET, TWIN, SAVING],
        common: &["filter", "engine", "scope", "instances", "max-memory", "seconds", "output"],
    },
    Usage {
        command: "phases",
        uses: &[DURATION, CALLS, MEMORY_BUDGET, SIZE_BUDGET, TWIN, SAVING],
        common: &["filter", "engine", "seconds", "output", "verbose"],
    },
    Usage {
        command: "compare",
        uses: OPTIONAL,
        common: &["git", "metric", "threshold", "strict", "explain", "filter", "output"],
    },
    Usage {
        command: "profile",
        uses: OPTIONAL,
        common: &["filter", "function", "why", "static", "tool", "output", "verbose"],
    },
    Usage {
        command: "tune",
        uses: &[DURATION, CALLS, THRESHOLD],
        common: &["variant", "only-variants", "budget", "ship", "filter", "output"],
    },
    Usage {
        command: "list",
        uses: &[SIZE_BUDGET, TWIN],
        common: &["filter", "invoke", "builtin", "format"],
    },
];

impl Usage {
    fn of(command: &str) -> Option<&'static Self> {
        USAGES.iter().find(|own| own.command == command)
    }

    fn unused(&self) -> Vec<&'static str> {
        let groups = OPTIONAL.iter().filter(|group| !self.uses.contains(group));
        groups.flat_map(|group| group.iter().copied()).collect()
    }

    fn present(&self, flag: Arg) -> Arg {
        let Some(long) = flag.get_long() else { return flag };
        match self.common.iter().position(|own| *own == long) {
            Some(place) => flag.help_heading(None).display_order(place),
            None if self.unused().contains(&long) => flag.hide(true),
            None => flag.hide_short_help(true),
        }
    }
}

/// The command line, with each command's help fitted to it.
pub fn definition() -> clap::Command {
    Cli::command().mut_subcommands(|command| match Usage::of(command.get_name()) {
        Some(usage) => command.mut_args(|flag| usage.present(flag)),
        None => command,
    })
}

/// Names the given flags that change nothing. `matches` are those of the whole command line.
pub fn unheeded(
    command: &SuiteCommand,
    definition: &clap::Command,
    matches: &ArgMatches,
) -> Option<Warning> {
    let (name, matches) = matches.subcommand()?;
    let (task, unused) = match narrower_task(command) {
        Some((task, groups)) => (task.to_owned(), groups.concat()),
        None => (format!("`{name}`"), Usage::of(name)?.unused()),
    };
    let given = (definition.find_subcommand(name)?.get_arguments()).filter(|own| {
        matches.value_source(own.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    let flags: Vec<String> = given
        .filter_map(|own| match own.get_long() {
            Some(long) => unused.contains(&long).then(|| format!("--{long}")),
            None => (own.is_last_set() && unused.contains(&"ARGS")).then(|| "-- ARGS".into()),
        })
        .collect();
    (!flags.is_empty()).then_some(Warning::UnheededFlags { flags, task })
}

/// A way of using a command that leaves it no use for some of its own flags, with those flags.
fn narrower_task(command: &SuiteCommand) -> Option<(&'static str, &'static [Group])> {
    let has_phase =
        |shared: &Shared| shared.verdicts.metric.iter().flatten().any(|own| own.phase().is_some());
    let is_stored = |shared: &Shared| {
        shared.paths.len() == 2
            && shared.paths.iter().all(|path| has_extension(path, &["json"]) || is_run_set(path))
    };
    Some(match command {
        SuiteCommand::Run { shared, .. } if has_phase(shared) => {
            ("`run`, which times no phase,", &[METRIC])
        }
        SuiteCommand::Profile { profiling, .. } if profiling.is_static => {
            ("`profile --static`", &[DURATION, PRECISION, CALLS, METRIC, THRESHOLD, MEMORY_BUDGET])
        }
        SuiteCommand::Profile { shared, .. } if shared.paths.len() < 2 => {
            ("`profile` of one suite", &[METRIC])
        }
        SuiteCommand::Compare { git: None, baseline: None, shared, .. } if is_stored(shared) => {
            ("a comparison of records", &[DURATION, PRECISION, CALLS, MEMORY_BUDGET, RUNNING])
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_that_is_named_here_exists() {
        let definition = definition();
        for Usage { command, common, .. } in USAGES {
            let flags = definition.find_subcommand(command).unwrap().get_arguments();
            let known: Vec<&str> = flags.filter_map(Arg::get_long).chain(["ARGS"]).collect();
            let running = if command == "compare" { RUNNING } else { &[] };
            for flag in [common, running, &OPTIONAL.concat()].concat() {
                assert!(known.contains(&flag), "{command} has no --{flag}");
            }
        }
    }
}
