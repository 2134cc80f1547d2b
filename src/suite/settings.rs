//! What flags and `wasmbench.toml` can both say.

use crate::inspect::Stub;
use crate::inspect::invocation::{Invocation, Returns};
use crate::record::{Metric, Scope, USUAL_THRESHOLD};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

/// A year. Longer budgets and timeouts are mistakes, and would overflow the clocks.
const MOST_SECONDS: f64 = 3.2e7;

/// One layer of settings. What it leaves open falls to the next layer, and at last to the defaults
/// in the methods below.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub engine: Option<Vec<String>>,
    pub seconds: Option<f64>,
    pub iterations: Option<u64>,
    pub precision: Option<f64>,
    pub warmup_iterations: Option<u64>,
    pub result_iterations: Option<u64>,
    pub timeout: Option<f64>,
    /// Of memory alone.
    pub scope: Option<Scope>,
    pub time_scope: Option<TimeScope>,
    pub instances: Option<u64>,
    pub max_memory: Option<Bytes>,
    pub max_size: Option<SizeBudget>,
    pub metric: Option<Vec<Metric>>,
    pub threshold: Option<f64>,
    pub strict: Option<bool>,
    pub invoke: Option<Invoke>,
    pub returns: Option<Returns>,
    /// The export that allocates, and perhaps the one that frees.
    pub allocator: Option<Vec<String>>,
    /// The file that supplies each module of imports.
    #[serde(default)]
    pub preload: BTreeMap<String, PathBuf>,
    pub stub_imports: Option<Stub>,
    pub args: Option<Vec<String>>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
    pub dirs: Option<Vec<Grant>>,
    pub twin: Option<PathBuf>,
    pub ignore_stdout: Option<bool>,
    pub skip_machines: Option<Vec<String>>,
    pub skip_engines: Option<Vec<String>>,
    /// Only flags can ask for this.
    #[serde(skip)]
    pub profiling: Option<Profiling>,
    /// Sides with the same module and inputs are measured like any others. Only a flag asks for it.
    #[serde(skip)]
    pub always_measure: bool,
    /// In `compare`, the base runs on this engine, and not on the head's.
    #[serde(skip)]
    pub base_engine: Option<String>,
    /// So that no advice is to do just that.
    #[serde(skip)]
    pub is_blessing: bool,
    /// A case's `benchmarkIterationsCount` is its default count. A gate needs more than that.
    #[serde(skip)]
    pub takes_own_iterations: bool,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Profile")]
pub struct Profiling {
    /// Only functions whose name holds a match
    #[arg(long, value_name = "REGEX")]
    pub function: Option<regex::Regex>,
    /// Only count the instructions in the code, and run nothing
    #[arg(long = "static", conflicts_with_all = ["why", "tool"])]
    pub is_static: bool,
    /// Also measure what a few engine settings change
    #[arg(long, conflicts_with = "tool")]
    pub why: bool,
    /// Run under valgrind instead
    #[arg(long, value_name = "NAME")]
    pub tool: Option<Tool>,
    #[arg(skip)]
    pub only_regressions: bool,
}

impl Profiling {
    pub fn wants(&self, function: &str) -> bool {
        self.function.as_ref().is_none_or(|wanted| wanted.is_match(function))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// Instructions, cache misses and mispredicted branches
    Cachegrind,
    /// Peak memory, and its integral over instructions
    Massif,
}

/// What the time of an operation covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum TimeScope {
    /// A call of an instance that lives on
    Call,
    /// Making an instance, one call, and dropping it
    Instance,
}

/// One call, or a list of them.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Invoke {
    pub calls: Vec<String>,
    /// What the paths of payloads start from.
    pub folder: PathBuf,
}

impl Invoke {
    pub fn patterns(&self) -> Vec<PathBuf> {
        let calls = self.calls.iter().filter_map(|text| text.parse::<Invocation>().ok());
        calls.flat_map(|call| call.files().cloned().collect::<Vec<_>>()).collect()
    }
}

impl From<Vec<String>> for Invoke {
    fn from(calls: Vec<String>) -> Self {
        Self { calls, folder: PathBuf::new() }
    }
}

impl TryFrom<toml::Value> for Invoke {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let list = if value.is_str() { vec![value].into() } else { value };
        let calls = list.try_into::<Vec<String>>().ok().filter(|calls| !calls.is_empty());
        calls.map(Self::from).ok_or("invoke must be a call, or a list of calls")
    }
}

/// A size such as `64MiB`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub u64);

impl TryFrom<String> for Bytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        crate::units::parse_bytes(&text).map(Self)
    }
}

/// Such as `100KiB`, or `gzip=40KiB,brotli=30KiB`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct SizeBudget(pub Vec<(Metric, u64)>);

impl FromStr for SizeBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = |text: &str| {
            let (kind, size) = text.split_once('=').unwrap_or(("raw", text));
            let metric = match kind.trim().to_lowercase().as_str() {
                "raw" => Metric::Size,
                "gzip" => Metric::GzipSize,
                "brotli" => Metric::BrotliSize,
                _ => return Err("write SIZE, gzip=SIZE or brotli=SIZE".to_owned()),
            };
            Ok((metric, crate::units::parse_bytes(size)?))
        };
        text.split(',').map(limit).collect::<Result<_, _>>().map(Self)
    }
}

impl TryFrom<String> for SizeBudget {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A host folder that the guest sees under another name: `HOST[::GUEST]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Grant {
    pub host: PathBuf,
    pub guest: String,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        if host.is_empty() || guest.is_empty() {
            return Err("write HOST or HOST::GUEST".into());
        }
        if Path::new(guest).components().any(|part| part == Component::ParentDir) {
            return Err(format!("a guest's path cannot hold `..`; name it, as in {host}::data"));
        }
        Ok(Self { host: host.into(), guest: guest.into() })
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Settings {
    /// This layer over a weaker one.
    pub fn over(mut self, weaker: &Self) -> Self {
        macro_rules! inherit {
            ($($field:ident),*) => { $(self.$field = self.$field.or_else(|| weaker.$field.clone());)* };
        }
        // A count excludes a time and a precision, so the stronger layer's choice stands whole.
        if self.seconds.is_none() && self.precision.is_none() {
            inherit!(iterations);
        }
        if self.iterations.is_none() {
            inherit!(seconds, precision);
        }
        inherit!(engine, warmup_iterations, result_iterations, timeout, scope, metric, threshold);
        inherit!(
            instances,
            max_memory,
            max_size,
            strict,
            invoke,
            returns,
            allocator,
            time_scope,
            stub_imports,
            args,
            stdin,
            dirs,
            twin,
            ignore_stdout,
            skip_machines,
            skip_engines
        );
        self.preload = weaker.preload.clone().into_iter().chain(self.preload).collect();
        self.env = weaker.env.clone().into_iter().chain(self.env).collect();
        self
    }

    /// Makes relative paths mean what they did where they were written.
    pub fn anchor(&mut self, folder: &Path) {
        self.paths().for_each(|path| *path = folder.join(&*path));
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let grants = self.dirs.iter_mut().flatten().map(|grant| &mut grant.host);
        let payloads = self
            .invoke
            .iter_mut()
            .filter(|own| !own.patterns().is_empty())
            .map(|own| &mut own.folder);
        self.stdin
            .iter_mut()
            .chain(&mut self.twin)
            .chain(grants)
            .chain(self.preload.values_mut())
            .chain(payloads)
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
        } else if !within(self.threshold, 0.0) {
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
        self.threshold.map_or(USUAL_THRESHOLD, |percent| percent / 100.0)
    }

    pub fn metrics(&self) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for &metric in self.metric.as_deref().unwrap_or(&[Metric::Time]) {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        metrics
    }
}
