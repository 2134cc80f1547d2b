//! Which flags each command uses, and which of those most people need.
//!
//! Every command on a suite accepts every shared flag, so that one line of flags serves them all.
//! One that a command has no use for is left out of its help, and gets a warning.

use super::args::Shared;
use super::commands::{Cli, SuiteCommand};
use super::history::is_run_set;
use crate::analysis::warning::Warning;
use crate::files::has_extension;
use crate::suite::Need::{self, *};
use crate::suite::Settings;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};

struct Usage {
    command: &'static str,
    /// Besides `Nothing` and `Running`.
    meets: &'static [Need],
    /// These lead `--help`, and are all that `-h` shows.
    common: &'static str,
}

const USAGES: [Usage; 10] = [
    Usage {
        command: "run",
        meets: &[Calls, Duration, Precision, Timing, Metric, Threshold, Budget, Twin, Saving],
        common: "filter engine invoke native seconds output save verbose",
    },
    Usage {
        command: "check",
        meets: &[Calls, Timing, Budget, Twin, Saving],
        common: "bless filter engine invoke timeout output",
    },
    Usage {
        command: "memory",
        meets: &[Calls, Duration, Sampling, Budget, Twin, Saving],
        common: "filter engine scope instances max-memory seconds output",
    },
    Usage {
        command: "phases",
        meets: &[Calls, Duration, Budget, Twin, Saving],
        common: "filter engine seconds output verbose",
    },
    Usage {
        command: "compare",
        meets: &[Calls, Duration, Precision, Timing, Metric, Threshold, Gate, Budget, Twin, Saving],
        common: "git metric threshold strict explain filter output",
    },
    Usage {
        command: "profile",
        meets: &[Calls, Duration, Precision, Timing, Metric, Threshold, Budget, Twin, Saving],
        common: "filter function why static tool output verbose",
    },
    Usage {
        command: "tune",
        meets: &[Calls, Duration, Timing, Threshold],
        common: "variant only-variants budget ship filter output",
    },
    Usage {
        command: "snapshot",
        meets: &[Calls, Threshold, Budget, Saving],
        common: "check filter threshold max-fuel output",
    },
    Usage {
        command: "bisect",
        meets: &[Calls, Duration, Timing, Metric, Threshold, Saving],
        common: "metric filter threshold keep build",
    },
    Usage { command: "list", meets: &[Twin], common: "filter invoke builtin format" },
];

/// Its heading in the help and its need, if it is a setting.
fn declaration(flag: &Arg) -> Option<(&'static str, Need)> {
    Settings::FLAGS
        .iter()
        .find(|(name, ..)| flag.get_id() == name)
        .map(|(_, heading, need)| (*heading, *need))
}

fn need(flag: &Arg) -> Need {
    match (flag.get_id().as_str(), flag.get_help_heading()) {
        _ if let Some((_, need)) = declaration(flag) => need,
        ("native_flags", _) => Twin,
        ("always_measure" | "build" | "define_engine" | "trust", _)
        | (_, Some("Building sources")) => Running,
        (_, Some("History")) => Saving,
        _ => Nothing,
    }
}

impl Usage {
    fn of(command: &str) -> Option<&'static Self> {
        USAGES.iter().find(|usage| usage.command == command)
    }

    fn uses(&self, flag: &Arg) -> bool {
        self.meets.iter().chain(&[Nothing, Running]).any(|met| *met == need(flag))
    }

    fn present(&self, mut flag: Arg) -> Arg {
        // `--scope` is about what the command measures.
        match flag.get_id().as_str() {
            _ if self.meets.contains(&Sampling) => {}
            "scope" => flag = flag.long("memory-scope"),
            "time_scope" => flag = flag.long("scope"),
            _ => {}
        }
        let Some(long) = flag.get_long() else { return flag };
        match (self.common.split(' ').position(|name| name == long), declaration(&flag)) {
            (Some(place), _) => flag.help_heading(None).display_order(place),
            _ if !self.uses(&flag) => flag.hide(true),
            (_, Some((heading, _))) => flag.help_heading(heading).hide_short_help(true),
            _ => flag.hide_short_help(true),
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
    let (usage, task) = (Usage::of(name)?, format!("`{name}`"));
    let (task, unmet) = narrower_task(command).unwrap_or((&task, &[]));
    let is_given = |flag: &&Arg| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let given = definition.find_subcommand(name)?.get_arguments().filter(is_given);
    let unused = given.filter(|flag| !usage.uses(flag) || unmet.contains(&need(flag)));
    let flags: Vec<String> =
        unused.map(|flag| format!("--{}", flag.get_long().unwrap_or(" ARGS"))).collect();
    (!flags.is_empty()).then(|| Warning::UnheededFlags { flags, task: task.into() })
}

/// A way of using a command that leaves some needs unmet, with those.
fn narrower_task(command: &SuiteCommand) -> Option<(&'static str, &'static [Need])> {
    let has_phase =
        |shared: &Shared| shared.settings.metrics().iter().any(|metric| metric.phase().is_some());
    let is_stored = |shared: &Shared| {
        shared.paths.len() == 2
            && shared.paths.iter().all(|path| has_extension(path, &["json"]) || is_run_set(path))
    };
    Some(match command {
        SuiteCommand::Run(shared) if has_phase(shared) => {
            ("`run`, which times no phase,", &[Metric])
        }
        SuiteCommand::Profile { profiling, .. } if profiling.is_static => {
            ("`profile --static`", &[Calls, Duration, Precision, Timing, Metric, Threshold, Budget])
        }
        SuiteCommand::Profile { shared, .. } if shared.paths.len() < 2 => {
            ("`profile` of one suite", &[Metric])
        }
        SuiteCommand::Compare { git: None, baseline: None, shared, .. } if is_stored(shared) => {
            ("a comparison of records", &[Running, Calls, Duration, Precision, Timing, Budget])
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
            let known: Vec<&str> = flags.filter_map(Arg::get_long).collect();
            common
                .split(' ')
                .for_each(|flag| assert!(known.contains(&flag), "{command} has no --{flag}"));
        }
    }
}
