//! What was measured of one case on one engine.

use super::{
    Memory, Phases, Profile, RUN_METHOD, Role, Side, TWIN_ENGINE, WarningDetail, is_false,
};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Variant {
    pub engine: String,
    /// For a script's twin, the engine that it shares with the script.
    pub twin_of: Option<String>,
    pub side: Option<Side>,
    /// In `tune`, the build that it is of.
    pub build: Option<String>,
    pub sha256: Option<String>,
    pub status: Status,
    /// Why it has that status, where that decides more than the status does.
    pub reason: Option<Reason>,
    /// Whether the results were held against an expectation.
    pub checked: bool,
    /// What the first call returned, if that is one integer.
    pub result: Option<i64>,
    /// Without an expectation, its result in words, if every fresh instance gives that.
    pub steady_result: Option<String>,
    pub message: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warning_details: Vec<WarningDetail>,
    /// The compiler, and its flags where the file states them.
    pub built_by: Option<String>,
    /// The flags of a wasmtime configuration, or another runtime's command.
    pub engine_flags: Option<String>,
    /// Of an engine other than the wasmtime that `tool` names.
    pub engine_version: Option<String>,
    pub time: Option<Time>,
    pub memory: Option<Memory>,
    pub counts: Option<Counts>,
    pub size: Option<Size>,
    pub phases: Option<Phases>,
    pub profile: Option<Profile>,
}

impl Variant {
    /// Such a failure says nothing against figures that were measured earlier.
    pub fn lacks_only_an_expectation(&self) -> bool {
        self.reason == Some(Reason::NoExpectation)
    }

    /// Its figures stay.
    pub fn fail(&mut self, reason: Reason, message: String) {
        (self.status, self.reason, self.message) = (Status::Error, Some(reason), Some(message));
    }

    /// A failure on the base side does not count.
    pub fn fails_its_case(&self) -> bool {
        self.status.is_failure() && self.side != Some(Side::Base)
    }

    pub fn leak_bytes_per_op(&self) -> Option<f64> {
        self.memory.as_ref()?.leak?.bytes_per_op
    }

    pub fn is_twin(&self) -> bool {
        self.engine == TWIN_ENGINE || self.twin_of.is_some()
    }

    pub fn warn(&mut self, warning: &(impl std::fmt::Display + Serialize)) {
        self.warnings.push(warning.to_string());
        self.warning_details.push(WarningDetail::of(warning));
    }

    pub fn drop_warnings(&mut self, kinds: &[&str]) {
        let dropped = self.warning_details.extract_if(.., |detail| kinds.contains(&&*detail.kind));
        dropped.for_each(|detail| self.warnings.retain(|warning| *warning != detail.message));
    }

    pub fn role(&self) -> Role {
        Role { engine: self.engine.clone(), side: self.side, build: self.build.clone() }
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    #[default]
    Ok,
    Wrong,
    Trapped,
    Crashed,
    TimedOut,
    Error,
    Skipped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The manifest skips it.
    LeftOut,
    /// It is a project's benchmark that wasm cannot run.
    NotForWasm,
    /// `list` runs nothing.
    Listed,
    NotBuilt,
    NoExpectation,
    OverBudget,
    /// Every engine skipped it.
    NoEngine,
    /// Base and head disagree, and no expectation says which is right.
    ResultChanged,
    /// From a later wasmbench.
    #[serde(other)]
    Other,
}

impl Status {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Time {
    /// Times from different methods cannot be compared. The first method has no name.
    pub method: Option<String>,
    /// The mean, without the time spent waiting for a core.
    pub ns_per_op: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub wall_ns_per_op: f64,
    pub cpu_ns_per_op: f64,
    pub ops_per_second: f64,
    pub bytes_per_second: Option<f64>,
    pub items_per_second: Option<f64>,
    pub ops: u64,
    /// How many instances were measured. A slow one that is rarer goes unseen.
    pub instances: Option<u64>,
    /// The operations of the longest-lived instance. Work that is rarer goes unseen.
    pub longest_life_ops: Option<u64>,
    /// The measured operations of each instance, where what one costs depends on their number.
    pub span_ops: Option<u64>,
    /// The time of an instance's late calls over that of its early ones, if they clearly differ.
    pub growth: Option<f64>,
    /// The median first call of a fresh worker.
    pub cold_ns: f64,
    /// The mean time per operation during warm-up.
    pub warmup_ns: Option<f64>,
    /// Warm-up operations over all rounds.
    pub warmup_ops: u64,
    /// Unmeasured operations before the batches, which refill the caches.
    pub lead_in_ops: u64,
    /// Unmeasured operations of the long-lived instances that the rounds were planned from.
    pub pilot_ops: u64,
    /// What starting and ending the process cost an executable twin; not part of `ns_per_op`.
    pub startup_ns: Option<f64>,
    pub spread_of: SpreadOf,
    pub spread_samples: usize,
    pub mean_ns: f64,
    pub min_ns: f64,
    pub max_ns: f64,
    pub stddev_ns: Option<f64>,
    pub p50_ns: f64,
    pub p90_ns: f64,
    /// Timed by the wall clock, unpinned, because the case uses several threads.
    #[serde(default, skip_serializing_if = "is_false")]
    pub threaded: bool,
    /// Every function started at a set place in a cache line, unlike in the code that users get.
    #[serde(default, skip_serializing_if = "is_false")]
    pub aligned: bool,
    /// Both sides ran at once on one core, which gives their ratio but slows each.
    #[serde(default, skip_serializing_if = "is_false")]
    pub shared_core: bool,
    /// How many placements of the compiled code the rounds went through.
    pub layouts: usize,
    /// The time with the code moved by half a cache line over the time as it is, if they clearly
    /// differ. A rebuild may get either.
    pub flipped_ratio: Option<f64>,
    /// Over the first long life: the operations so far, and the latest time of one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warmup_curve: Vec<(u64, f64)>,
    /// Neighbouring batches are merged, and so are neighbouring rounds where there are many.
    pub rounds: Vec<Vec<Batch>>,
}

impl Time {
    /// Whether it is of the code that users get, running undisturbed. `compare`'s times are not.
    pub fn is_as_users_get(&self) -> bool {
        self.method
            .as_deref()
            .is_none_or(|method| method.split('-').next() == RUN_METHOD.split('-').next())
    }

    /// Each round's time per operation.
    pub fn round_figures(&self) -> Vec<f64> {
        self.rounds.iter().map(|round| Batch::ns_per_op(round)).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum SpreadOf {
    Calls,
    Batches,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Batch {
    pub ops: u64,
    pub ns: u64,
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

impl Batch {
    pub fn sum<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Self {
        batches.into_iter().fold(Self::default(), |sum, more| Self {
            ops: sum.ops + more.ops,
            ns: sum.ns + more.ns,
            wall_ns: sum.wall_ns + more.wall_ns,
            cpu_ns: sum.cpu_ns + more.cpu_ns,
        })
    }

    /// The same operations in at most three batches.
    pub fn merged(batches: &[Self]) -> Vec<Self> {
        batches.chunks(batches.len().div_ceil(3).max(1)).map(Self::sum).collect()
    }

    /// Total time over total operations, so that a pause in one batch still counts.
    pub fn ns_per_op(batches: &[Self]) -> f64 {
        let total = |field: fn(&Self) -> u64| batches.iter().map(|b| field(b) as f64).sum::<f64>();
        // A span below the clock's step reads as zero, which has no logarithm.
        total(|batch| batch.ns).max(1.0) / total(|batch| batch.ops).max(1.0)
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Counts {
    pub fuel_per_op: Option<f64>,
    /// The part of it for the bytes and elements of `memory.copy` and its like.
    pub bulk_fuel_per_op: Option<f64>,
    /// The nodes of a script's syntax trees that are executed, on Node.
    pub javascript_per_op: Option<f64>,
    /// As `fuel_by_ops` is for fuel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub javascript_by_ops: Vec<(u64, f64)>,
    /// Of a script and the JavaScript that it loads, without comments and embedded modules.
    pub glue_sha256: Option<String>,
    /// From a script into its modules.
    pub export_calls_per_op: Option<f64>,
    /// From the modules into each import that they call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub import_calls_per_op: BTreeMap<String, f64>,
    /// The operations that `fuel_per_op` is the mean of.
    pub fuel_ops: Option<u64>,
    /// The mean over many more operations of one instance, which shows rare work.
    pub long_run_fuel_per_op: Option<f64>,
    /// How many those were. That follows from their fuel, and is the same on every machine.
    pub long_run_fuel_ops: Option<u64>,
    /// On the way there, at each power of two: the operations so far, and their mean fuel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fuel_by_ops: Vec<(u64, f64)>,
    /// For a module that draws random numbers, the same over instances that draw different ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fuel_by_instances: Vec<(u64, f64)>,
    pub alloc_bytes_per_op: Option<f64>,
    pub alloc_calls_per_op: Option<f64>,
    /// The most that was allocated at once while the timer ran, set-up included.
    pub peak_heap_bytes: Option<u64>,
    /// What the guest says that an operation handles.
    pub bytes_per_op: Option<u64>,
    pub items_per_op: Option<u64>,
    /// The guest's own, per operation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, f64>,
    /// Each after its parent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
}

/// One of the guest's named spans, per operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Span {
    /// The names of the spans around it, and then its own.
    pub path: Vec<String>,
    pub calls_per_op: f64,
    pub inclusive_ns: f64,
    pub exclusive_ns: f64,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Size {
    /// The module in binary form, or the twin's file.
    pub bytes: u64,
    /// The code that the engine compiled.
    pub code_bytes: Option<u64>,
    /// Compressed. A module that wasmbench built goes without its names here.
    pub gzip_bytes: Option<u64>,
    pub brotli_bytes: Option<u64>,
    /// What was compressed, where that is less than `bytes`.
    pub stripped_bytes: Option<u64>,
    /// The JavaScript that a script loads, without the modules that are embedded in it.
    pub glue_bytes: Option<u64>,
    /// These are the modules that a script was seen to compile, and not those that its text names.
    #[serde(default, skip_serializing_if = "is_false")]
    pub found_by_running: bool,
}

/// A function, a data segment or a section whose size differs between base and head.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SizeChange {
    pub name: String,
    /// It is 0 on a side that lacks the part.
    pub base_bytes: u64,
    pub head_bytes: u64,
}
