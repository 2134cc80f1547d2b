//! The record: all that one invocation measured. Every report is made from one.
//!
//! Fields are only ever added; a new meaning needs a new [`FORMAT`]. What was not measured is
//! absent, never zero.

mod command;
mod comparison;
pub mod json;
mod memory;
mod phases;
mod profile;
mod tuning;
mod variant;
mod warning;

pub use command::Command;
pub use comparison::{
    Basis, ChangedFunction, Comparison, Geomean, Metric, Role, Side, Unit, Verdict,
};
pub use memory::{Breakdown, Instances, Leak, Memory, MemorySample, Scope};
pub use phases::{Collections, Pass, Phase, PhaseTime, Phases};
pub use profile::{
    Cachegrind, Class, Difference, Effect, Frame, Function, Kind, Line, Massif, Part, Profile,
    Sign, Stack, UNNAMED, WhatIf,
};
pub use tuning::{Build, Tuning};
pub use variant::{Batch, Counts, Reason, Size, SizeChange, Span, SpreadOf, Status, Time, Variant};
pub use warning::WarningDetail;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub const FORMAT: u32 = 1;
/// The change that matters unless somebody says otherwise, as a fraction.
pub const USUAL_THRESHOLD: f64 = 0.02;
/// The [`Variant::engine`] of a native twin.
pub const TWIN_ENGINE: &str = "native";
/// After a JavaScript engine's name, it names the variant that runs a script's twin there.
pub const SCRIPT_TWIN_SUFFIX: &str = "-twin";
/// The [`Time::method`] of `run`.
pub const RUN_METHOD: &str = "run-3";
/// The [`Comparison::message`] of a `same` that took no measuring.
pub const IDENTICAL_SIDES: &str = "both sides have the same module, inputs and engine";
/// How a [`Case::drive`] ends whose time covers an instance's life.
pub const ON_FRESH_INSTANCE: &str = ", on a fresh instance";
/// The [`Case::drive`] of a case that can have no expectation.
pub const NO_RESULT_DRIVE: &str = "benchmark, with no result to check";

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Record {
    pub format: u32,
    pub id: String,
    pub started: String,
    pub finished: String,
    pub tool: Tool,
    pub machine: Machine,
    pub config: String,
    pub commits: Vec<Commit>,
    /// Other commits that the result depends on, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub products: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub links: Links,
    pub shard: Option<Shard>,
    /// Some selected cases are missing, because the command was stopped or is still running.
    #[serde(default, skip_serializing_if = "is_false")]
    pub incomplete: bool,
    /// `--filter` or `--case` chose its cases, so the suite may have others.
    #[serde(default, skip_serializing_if = "is_false")]
    pub filtered: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warning_details: Vec<WarningDetail>,
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub geomeans: Vec<Geomean>,
    pub tuning: Option<Tuning>,
    pub bisection: Option<Bisection>,
}

/// What `bisect` has found. The cases compare the commit before the suspects with the last of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Bisection {
    /// The latest first, each as its hash and its subject. A single one is the first that is worse.
    pub suspects: Vec<String>,
    /// The hashes of the commits that could not be judged.
    pub skipped: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tool {
    pub version: String,
    pub wasmtime: String,
    #[cfg_attr(test, schemars(with = "String"))]
    pub command: Command,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Machine {
    pub name: String,
    /// A hash of what decides speed: the processor, the core count, the OS and the architecture.
    pub fingerprint: String,
    pub os: String,
    pub kernel: String,
    pub arch: String,
    pub cpu: Option<String>,
    pub cores: usize,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Commit {
    pub hash: String,
    pub side: Option<Side>,
    pub branch: Option<String>,
    pub dirty: Option<bool>,
    /// When it was committed, in seconds since 1970.
    pub time: Option<i64>,
    /// How many of its ancestors are no older. It orders commits that a rebase gave one date.
    pub rank: Option<u32>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Links {
    pub build: Option<String>,
    pub log: Option<String>,
    pub pull_request: Option<String>,
}

impl Links {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Part `index` (from 1) of `count`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Case {
    pub name: String,
    /// How the module is driven, in words.
    pub drive: Option<String>,
    pub twin: Option<String>,
    /// The benchmark of its group that runs as its twin.
    pub baseline: Option<String>,
    pub expectation: Option<String>,
    /// In `compare`, the only side that has this case.
    pub only_in: Option<Side>,
    /// The expectations that `--bless` wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blessed: Vec<String>,
    /// In `run`, those that were asked for beside time and memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// The wall time that the command spent on it.
    pub seconds: Option<f64>,
    pub variants: Vec<Variant>,
    #[serde(default)]
    pub comparisons: Vec<Comparison>,
    /// In `compare`, where that was looked at: those whose fuel changed most. It is empty for a case
    /// that is untouched.
    pub changed_functions: Option<Vec<ChangedFunction>>,
    /// What is worth knowing, and no reason for doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub what_if: Vec<WhatIf>,
    /// From `profile --why`: the build as it is, and then the others, the fastest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Build>,
    /// From `compare --explain`, where a size got worse: the parts that changed, by their growth.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub size_changes: Vec<SizeChange>,
}

impl Case {
    /// Those of any of its modules.
    pub fn signs(&self) -> BTreeSet<Sign> {
        self.variants
            .iter()
            .flat_map(|variant| &variant.profile)
            .flat_map(|profile| profile.signs.keys().copied())
            .collect()
    }

    pub fn has_failed(&self) -> bool {
        self.variants.iter().any(Variant::fails_its_case)
    }

    pub fn variant(&self, role: &Role) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.role() == *role)
    }
}

pub fn is_twin(engine: &str) -> bool {
    engine == TWIN_ENGINE || engine.ends_with(SCRIPT_TWIN_SUFFIX)
}

/// A case's name without its export.
pub fn module_of(case_name: &str) -> &str {
    case_name.split_once(':').map_or(case_name, |(module, _)| module)
}

/// Every comparison with its case, and the name to give it. One that is of a module comes only once,
/// under the module's name.
pub fn distinct_comparisons(cases: &[Case]) -> impl Iterator<Item = (&str, &Case, &Comparison)> {
    let mut seen = HashSet::new();
    let all = cases.iter().flat_map(|case| case.comparisons.iter().map(move |own| (case, own)));
    all.filter_map(move |(case, own)| {
        if !own.metric.is_of_module() {
            return Some((case.name.as_str(), case, own));
        }
        let module = module_of(&case.name);
        let files =
            [&own.baseline, &own.subject].map(|role| case.variant(role).map(|own| &own.sha256));
        let engine = (!own.metric.is_file_size()).then_some(&own.subject.engine);
        seen.insert((module, files, engine, own.metric.name(), own.verdict.map(Verdict::name)))
            .then_some((module, case, own))
    })
}

impl Record {
    pub fn warn(&mut self, warning: &(impl std::fmt::Display + Serialize)) {
        self.warnings.push(warning.to_string());
        self.warning_details.push(WarningDetail::of(warning));
    }

    /// One of these that its suite may have had, though it lacks it.
    pub fn filtered_out<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        let own: HashSet<&str> = self.cases.iter().map(|case| &*case.name).collect();
        names.iter().copied().find(|name| self.filtered && !own.contains(name))
    }

    /// Whether it holds a base and a head.
    pub fn has_sides(&self) -> bool {
        self.tool.command == Command::Compare
            || self.variants().next().is_some_and(|own| own.side.is_some())
    }

    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.cases.iter().flat_map(|case| &case.variants)
    }

    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.cases.iter().flat_map(|case| &case.comparisons)
    }
}

fn is_false(value: &bool) -> bool {
    !value
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_is_that_of_these_types() {
        let mut schema = schemars::schema_for!(super::Record).to_value();
        schema.sort_all_objects();
        let schema = format!("{schema:#}\n");
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/record.schema.json");
        if std::env::var_os("WASMBENCH_UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == schema;
        assert!(is_current, "if the change only adds, run this with WASMBENCH_UPDATE_SCHEMA=1");
    }
}
