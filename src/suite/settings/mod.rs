//! What flags and `wasmbench.toml` can say. Each setting is declared here, and nowhere else.
//!
//! Its declaration makes its flag and its key, and decides how it is layered, anchored and bundled.

mod values;

pub use values::{Bytes, Grant, Invoke, SizeBudget, TimeScope, parse_percent};

use crate::inspect::Stub;
use crate::inspect::invocation::Returns;
use crate::record::{Metric, Scope, USUAL_THRESHOLD};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{As, Map, Same};
use std::path::{Path, PathBuf};
use std::time::Duration;
use values::{Layered, Threshold, Value, parse_preload, parse_variable};

/// A year. Longer budgets and timeouts are mistakes, and would overflow the clocks.
const MOST_SECONDS: f64 = 3.2e7;

/// What a command must do to have a use for a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Running,
    Calls,
    Duration,
    Precision,
    Timing,
    Sampling,
    Metric,
    Threshold,
    Gate,
    Budget,
    Twin,
    Saving,
}

macro_rules! settings {
    ($($heading:literal { $($(#[$attribute:meta])* $name:ident: $type:ty => $need:ident,)* })*) => {
        /// One layer. What it leaves open falls to the next, and at last to the methods' defaults.
        #[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
        #[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
        #[command(about = None, long_about = None)]
        pub struct Settings {
            $($($(#[$attribute])* pub $name: $type,)*)*
        }

        impl Settings {
            /// Each one's name, its heading in the help, and what it needs.
            pub const FLAGS: &[(&str, &str, Need)] = &[$($((stringify!($name), $heading, Need::$need),)*)*];

            fn add_layer(&mut self, weaker: &Self) {
                $($(self.$name.add_layer(&weaker.$name);)*)*
            }

            /// Each with its name.
            pub(super) fn values(&mut self) -> Vec<(&'static str, &mut dyn Value)> {
                vec![$($((stringify!($name), &mut self.$name),)*)*]
            }

            pub(super) fn remove(&mut self, name: &str) {
                $($(if name == stringify!($name) { self.$name = Default::default(); })*)*
            }
        }
    };
}

settings! {
    "Which cases" {
        /// Call this export, as in 'fib(25)' or 'transform(@payloads/*.json)' (repeatable)
        #[arg(long, value_name = "CALL")]
        #[serde(deserialize_with = "Invoke::one_or_more")]
        invoke: Option<Vec<Invoke>> => Running,
        #[arg(skip)]
        skip_machines: Option<Vec<String>> => Running,
        #[arg(skip)]
        skip_engines: Option<Vec<String>> => Running,
    }
    "Engines" {
        /// Any that `wasmbench engines` lists [default: wasmtime, or node for a script; and any twin]
        #[arg(long, value_name = "NAMES", value_delimiter = ',')]
        engine: Option<Vec<String>> => Nothing,
        /// The module's twin: a shared library or an executable
        #[arg(long = "native", value_name = "PATH")]
        twin: Option<PathBuf> => Twin,
    }
    "What the guest gets" {
        /// Arguments for the guest
        #[arg(last = true, value_name = "ARGS")]
        args: Option<Vec<String>> => Running,
        /// Set a variable for the guest; NAME alone passes ours on (repeatable)
        #[arg(long, value_name = "NAME[=VALUE]", value_parser = parse_variable)]
        #[serde(with = "As::<Map<Same, Same>>", skip_serializing_if = "Vec::is_empty")]
        env: Vec<(String, String)> => Running,
        /// Standard input for every call
        #[arg(long, value_name = "FILE")]
        stdin: Option<PathBuf> => Running,
        /// A private, writable copy of a folder (repeatable)
        #[arg(long = "dir", value_name = "HOST[::GUEST]")]
        dirs: Option<Vec<Grant>> => Running,
        /// A folder above the module that it may read.
        #[arg(skip)]
        project: Option<Grant> => Running,
        /// How the export returns bytes: packed, packed-low, pair, c-string, buffer[:SIZE], in-place or none
        #[arg(long, value_name = "HOW")]
        returns: Option<Returns> => Running,
        /// The exports that place and free bytes [default: malloc and free, or the like]
        #[arg(long, value_name = "ALLOCATE[,FREE]", value_delimiter = ',')]
        allocator: Option<Vec<String>> => Running,
        /// Supply the imports from NAME with a module or a C file (repeatable)
        #[arg(long, value_name = "NAME=FILE", value_parser = parse_preload)]
        #[serde(with = "As::<Map<Same, Same>>", skip_serializing_if = "Vec::is_empty")]
        preload: Vec<(String, PathBuf)> => Running,
        /// Stand in for imports that nothing supplies
        #[arg(long, value_name = "HOW")]
        stub_imports: Option<Stub> => Running,
    }
    "How long" {
        /// Measured time per case [default: about a second; in compare, more where there is doubt]
        #[arg(long, value_name = "S", conflicts_with = "iterations")]
        seconds: Option<f64> => Duration,
        /// Measure exactly N operations per variant
        #[arg(long, value_name = "N")]
        iterations: Option<u64> => Calls,
        /// Stop as soon as the interval is within ± PERCENT
        #[arg(long, value_name = "PERCENT", value_parser = parse_percent, conflicts_with = "iterations")]
        precision: Option<f64> => Precision,
        /// Warm-up operations per instance [default: until steady; in memory, 10; in phases, 100]
        #[arg(long, value_name = "N")]
        warmup_iterations: Option<u64> => Duration,
        /// Iterations to average, after 10 of warm-up [default: 6]
        #[arg(long, value_name = "N")]
        result_iterations: Option<u64> => Sampling,
        /// Seconds per call; 0 for no limit [default: 60]
        #[arg(long, value_name = "S")]
        timeout: Option<f64> => Calls,
    }
    "What is measured" {
        /// What the time of an operation covers [default: call]
        #[arg(long, value_name = "SCOPE")]
        time_scope: Option<TimeScope> => Timing,
        /// What an iteration of memory covers [default: call for exports, instance for commands]
        #[arg(long, value_name = "SCOPE")]
        scope: Option<Scope> => Sampling,
        /// Also hold N live instances, and give the cost of one more
        #[arg(long, value_name = "N")]
        instances: Option<u64> => Sampling,
    }
    "Verdicts" {
        /// What compare judges; in run, fuel adds that count [default: time]
        #[arg(long, value_name = "NAMES", value_delimiter = ',')]
        metric: Option<Vec<Metric>> => Metric,
        /// The change in percent that matters, for all cases or one (repeatable) [default: 2]
        #[arg(long, value_name = "[CASE=]PERCENT")]
        #[serde(with = "Threshold", skip_serializing_if = "Vec::is_empty")]
        threshold: Vec<Threshold> => Threshold,
        /// Exit with 3 on an inconclusive verdict too
        #[arg(long, num_args = 0, default_missing_value = "true")]
        strict: Option<bool> => Gate,
        /// Check a command by its standard error, since its output varies
        #[arg(long, num_args = 0, default_missing_value = "true")]
        ignore_stdout: Option<bool> => Running,
        /// Fail a case whose peak memory is higher
        #[arg(long, value_name = "SIZE")]
        max_memory: Option<Bytes> => Budget,
        /// Fail a case of which one call burns more fuel
        #[arg(long, value_name = "N")]
        max_fuel: Option<u64> => Budget,
        /// Fail a module that is larger, as in 100KiB or gzip=40KiB,brotli=30KiB
        #[arg(long, value_name = "[KIND=]SIZE")]
        max_size: Option<SizeBudget> => Running,
    }
}

impl Settings {
    /// This layer over a weaker one.
    pub fn over(mut self, weaker: &Self) -> Self {
        let (has_count, has_time) =
            (self.iterations.is_some(), self.seconds.or(self.precision).is_some());
        self.add_layer(weaker);
        // A count excludes a time and a precision, so the stronger layer's choice stands whole.
        if has_count {
            (self.seconds, self.precision) = (None, None);
        } else if has_time {
            self.iterations = None;
        }
        self
    }

    /// Drops the thresholds of other cases. `names` are a case's and its module's.
    pub(super) fn narrow_to(&mut self, names: &[&str]) {
        let is_for =
            |name: Option<&str>| self.threshold.iter().rfind(|one| one.case.as_deref() == name);
        let chosen = names.iter().copied().map(Some).chain([None]).find_map(is_for);
        self.threshold = chosen.cloned().into_iter().collect();
    }

    /// Makes relative paths mean what they did where they were written.
    pub fn anchor(&mut self, folder: &Path) {
        self.paths().for_each(|(_, path)| *path = folder.join(&*path));
    }

    /// Each with the name of its setting.
    pub fn paths(&mut self) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
        let values = self.values().into_iter();
        values.flat_map(|(name, value)| value.paths().into_iter().map(move |path| (name, path)))
    }

    pub fn is_preloaded(&self, module: &str) -> bool {
        self.preload.iter().any(|(name, _)| name == module)
    }

    pub fn validate(&self) -> Result<(), String> {
        let within =
            |value: Option<f64>, least| value.is_none_or(|v| (least..=MOST_SECONDS).contains(&v));
        let problem = if self.iterations.is_some() && self.seconds.or(self.precision).is_some() {
            "iterations cannot be combined with seconds or precision; keep one"
        } else if !within(self.seconds, f64::MIN_POSITIVE) {
            "seconds must be above 0 and below a year"
        } else if !within(self.timeout, 0.0) {
            "timeout must be a number of seconds, or 0 for none"
        } else if !within(self.precision, f64::MIN_POSITIVE) {
            "precision must be a percentage above 0"
        } else if !self.threshold.iter().all(|threshold| within(Some(threshold.percent), 0.0)) {
            "threshold must be a percentage of 0 or more"
        } else if self.iterations == Some(0) || self.result_iterations == Some(0) {
            "iterations and result-iterations must be at least 1"
        } else if self.instances.is_some_and(|count| !(2..=1 << 30).contains(&count)) {
            "instances must be from 2, which shows the cost of one more, to a billion"
        } else if self.allocator.as_ref().is_some_and(|names| !(1..=2).contains(&names.len())) {
            "allocator must name the export that allocates, and perhaps the one that frees"
        } else if self.engine.as_ref().is_some_and(Vec::is_empty) {
            "engine must name at least one engine"
        } else if self.metric.as_ref().is_some_and(Vec::is_empty) {
            "metric must name at least one metric"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }

    pub fn times_instances(&self) -> bool {
        self.time_scope == Some(TimeScope::Instance)
    }

    pub fn ignores_stdout(&self) -> bool {
        self.ignore_stdout == Some(true)
    }

    pub fn budget_ns(&self) -> f64 {
        self.seconds.unwrap_or(1.0) * 1e9
    }

    pub fn call_timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs_f64(self.timeout.unwrap_or(60.0))).filter(|limit| !limit.is_zero())
    }

    pub fn threshold_fraction(&self) -> f64 {
        self.threshold.last().map_or(USUAL_THRESHOLD, |threshold| threshold.percent / 100.0)
    }

    pub fn metrics(&self) -> Vec<Metric> {
        let named = self.metric.as_deref().unwrap_or(&[Metric::Time]);
        named.iter().copied().unique_by(|metric| metric.name()).collect()
    }
}
