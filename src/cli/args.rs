//! The flags that several commands share.

use super::labels::{Labels, Saving};
use super::record_file;
use crate::build::Options;
use crate::inspect::Stub;
use crate::record::{self, Metric, Shard};
use crate::report::{Format, Output};
use crate::suite::{Bytes, Grant, Selection, Settings};
use crate::units;
use anyhow::{Result, anyhow};
use clap::{Args, FromArgMatches};
use regex::Regex;
use std::path::{Path, PathBuf};

#[derive(Args, Clone)]
pub struct Reporting {
    /// The format on standard output
    #[arg(long, value_name = "NAME", default_value = "table", help_heading = "Output")]
    pub format: Format,
    /// Also write a file, in the format of its extension or NAME (repeatable)
    #[arg(long, value_name = "[NAME=]FILE", help_heading = "Output")]
    pub output: Vec<Output>,
    /// Show every figure
    #[arg(long, short, help_heading = "Output")]
    pub verbose: bool,
}

impl Reporting {
    /// Fails now, and not after measuring, if an output cannot be written.
    pub fn check_outputs(&self) -> Result<()> {
        for (index, output) in self.output.iter().enumerate() {
            output.check()?;
            let clashes = self.output[..index].iter().any(|other| other.clashes_with(output));
            anyhow::ensure!(
                !clashes,
                "two formats would be written to {}; name another file for one",
                output.path().display()
            );
        }
        Ok(())
    }
}

#[derive(Args, Default)]
pub struct Compiling {
    #[command(flatten)]
    pub options: Options,
    /// Where built files go [default: ./.wasmbench/build]
    #[arg(long, value_name = "DIR", help_heading = "Building sources")]
    pub build_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Shared {
    /// Folders, .wasm or .wat modules, C or C++ files, Cargo manifests, .zip or .jar bundles,
    /// .suite lists [default: ./wasmbench.toml]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Arguments for the guest
    #[arg(last = true, value_name = "ARGS")]
    args: Option<Vec<String>>,

    /// Only cases whose name holds a match
    #[arg(long, value_name = "REGEX", help_heading = "Which cases")]
    filter: Option<Regex>,
    /// Only this case (repeatable)
    #[arg(long = "case", value_name = "NAME", help_heading = "Which cases")]
    cases: Vec<String>,
    /// Only part K of N
    #[arg(long, value_name = "K/N", value_parser = parse_shard, help_heading = "Which cases")]
    pub shard: Option<Shard>,
    /// Balance the shards by how long each case took in this record
    #[arg(long, value_name = "RECORD", requires = "shard", help_heading = "Which cases")]
    durations: Option<PathBuf>,
    /// Call this export, as in 'fib(25)'
    #[arg(long, value_name = "CALL", help_heading = "Which cases")]
    invoke: Option<String>,
    /// Use the built-in suite
    #[arg(long, conflicts_with = "paths", help_heading = "Which cases")]
    pub builtin: bool,
    /// Run this shell command first
    #[arg(long, value_name = "COMMAND", help_heading = "Which cases")]
    pub build: Option<String>,
    /// Let native code and scripts from a bundle run; they have no sandbox
    #[arg(long, help_heading = "Which cases")]
    pub trust: bool,

    /// Any of wasmtime, winch, pulley, pooling, no-cow, native, node, or a defined engine
    /// [default: wasmtime, and native where there is a twin]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Engines")]
    engine: Option<Vec<String>>,
    /// Name a wasmtime configuration, as in 'noopt=-O opt-level=0' (repeatable)
    #[arg(
        long,
        value_name = "NAME=FLAGS",
        value_parser = parse_assignment,
        help_heading = "Engines"
    )]
    pub define_engine: Vec<(String, String)>,
    /// The module's twin: a shared library or an executable
    #[arg(long, value_name = "PATH", help_heading = "Engines")]
    pub native: Option<PathBuf>,

    /// Set a variable for the guest; NAME alone passes ours on (repeatable)
    #[arg(
        long,
        value_name = "NAME[=VALUE]",
        value_parser = parse_variable,
        help_heading = "What the guest gets"
    )]
    env: Vec<(String, String)>,
    /// Standard input for every call
    #[arg(long, value_name = "FILE", help_heading = "What the guest gets")]
    stdin: Option<PathBuf>,
    /// A private, writable copy of a folder (repeatable)
    #[arg(long, value_name = "HOST[::GUEST]", help_heading = "What the guest gets")]
    dir: Option<Vec<Grant>>,
    /// Stand in for imports that nothing supplies
    #[arg(long, value_name = "HOW", help_heading = "What the guest gets")]
    stub_imports: Option<Stub>,

    /// Measured time per case, over all its variants [default: what a second of wall time holds;
    /// in compare, more where there is doubt]
    #[arg(long, value_name = "S", conflicts_with = "iterations", help_heading = "How long")]
    seconds: Option<f64>,
    /// Measure exactly N operations per variant
    #[arg(long, value_name = "N", help_heading = "How long")]
    iterations: Option<u64>,
    /// Stop as soon as the interval is within ± PERCENT
    #[arg(
        long,
        value_name = "PERCENT",
        value_parser = parse_percent,
        conflicts_with = "iterations",
        help_heading = "How long"
    )]
    precision: Option<f64>,
    /// Warm-up operations per instance [default: until steady; in memory, 10; in phases, 100]
    #[arg(long, value_name = "N", help_heading = "How long")]
    warmup_iterations: Option<u64>,
    /// Seconds per call; 0 for no limit [default: 60]
    #[arg(long, value_name = "S", help_heading = "How long")]
    timeout: Option<f64>,

    /// What compare judges; in run, fuel asks for that count [default: time]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Verdicts")]
    pub metric: Option<Vec<Metric>>,
    /// The change in percent that matters, for all cases or one (repeatable) [default: 2]
    #[arg(
        long,
        value_name = "[CASE=]PERCENT",
        value_parser = parse_threshold,
        help_heading = "Verdicts"
    )]
    threshold: Vec<(Option<String>, f64)>,

    /// Fail a case whose peak memory is higher
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes, help_heading = "Verdicts")]
    max_memory: Option<u64>,

    #[command(flatten)]
    pub reporting: Reporting,

    #[command(flatten)]
    pub labels: Labels,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub compiling: Compiling,
}

impl Shared {
    /// For a command that takes few of these flags, with the rest at their defaults.
    pub fn only(paths: Vec<PathBuf>, filter: Option<Regex>, compiling: Compiling) -> Result<Self> {
        let matches = Self::augment_args(clap::Command::new("")).try_get_matches_from([""])?;
        Ok(Self { paths, filter, compiling, ..Self::from_arg_matches(&matches)? })
    }

    /// The flags as the strongest layer of settings, over those that only one command has.
    pub fn settings(&self, of_command: Settings) -> Result<Settings> {
        let mut settings = Settings {
            engine: self.engine.clone(),
            seconds: self.seconds,
            iterations: self.iterations,
            precision: self.precision,
            warmup_iterations: self.warmup_iterations,
            timeout: self.timeout,
            metric: self.metric.clone(),
            threshold: self
                .threshold
                .iter()
                .rfind(|(case, _)| case.is_none())
                .map(|(_, percent)| *percent),
            max_memory: self.max_memory.map(Bytes),
            invoke: self.invoke.clone(),
            stub_imports: self.stub_imports,
            args: self.args.clone(),
            env: self.env.iter().cloned().collect(),
            stdin: self.stdin.clone(),
            dirs: self.dir.clone(),
            twin: self.native.clone(),
            ..of_command
        };
        settings.validate().map_err(|cause| anyhow!("--{cause}"))?;
        settings.anchor(&std::env::current_dir()?);
        Ok(settings)
    }

    /// To be called after the build, which may make them.
    pub fn require_files(&self) -> Result<()> {
        let folders = self.dir.iter().flatten().map(|grant| ("--dir", grant.host.as_path()));
        let files = [("--stdin", &self.stdin), ("--native", &self.native)];
        for (flag, path) in files
            .into_iter()
            .filter_map(|(flag, path)| Some((flag, path.as_deref()?)))
            .chain(folders)
        {
            Path::metadata(path)
                .map_err(|error| anyhow!("cannot read {} for {flag}: {error}", path.display()))?;
        }
        Ok(())
    }

    pub fn case_thresholds(&self) -> impl Iterator<Item = (&str, f64)> {
        self.threshold.iter().filter_map(|(case, percent)| Some((case.as_deref()?, *percent)))
    }

    pub fn selection(&self) -> Result<Selection> {
        let earlier = self.durations.as_deref().map(record_file::read).transpose()?;
        let seconds = |case: record::Case| {
            let measured = case
                .variants
                .iter()
                .filter_map(|own| own.time.as_ref())
                .map(|time| time.ns_per_op * time.ops as f64 / 1e9);
            let seconds = case.seconds.unwrap_or(measured.sum());
            (case.name, seconds)
        };
        let durations = earlier.into_iter().flat_map(|record| record.cases).map(seconds).collect();
        Ok(Selection {
            filter: self.filter.clone(),
            names: self.cases.clone(),
            shard: self.shard,
            durations,
        })
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let shard = numbers.map(|(index, count)| Shard { index, count });
    shard
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or("write K/N with K from 1 to N, as in 2/4")
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write NAME=FLAGS, as in 'noopt=-O opt-level=0'")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn parse_variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("the name is missing".into()),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((
            text.to_owned(),
            std::env::var(text).map_err(|_| format!("{text} is not set; write {text}=VALUE"))?,
        )),
    }
}

pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .ok_or("write a percentage, such as 2 or 0.5")
}

fn parse_threshold(text: &str) -> Result<(Option<String>, f64), &'static str> {
    match text.rsplit_once('=') {
        Some((case, percent)) => Ok((Some(case.to_owned()), parse_percent(percent)?)),
        None => Ok((None, parse_percent(text)?)),
    }
}
