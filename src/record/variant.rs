//! What was measured of one case on one engine.

use super::{Memory, Phases, Profile, Role, Side, is_false};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Variant {
    pub engine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    pub status: Status,
    /// Whether the results were held against an expectation.
    pub checked: bool,
    /// What the first call returned, if that is one integer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The compiler, and its flags where the file states them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_by: Option<String>,
    /// The flags of a wasmtime configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_flags: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phases: Option<Phases>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

impl Variant {
    /// How the message starts with which `check` fails a case that has none.
    pub const NO_EXPECTATION: &str = "no expectation";

    /// Such a failure says nothing against figures that were measured earlier.
    pub fn lacks_only_an_expectation(&self) -> bool {
        self.status == Status::Error
            && self.message.as_ref().is_some_and(|text| text.starts_with(Self::NO_EXPECTATION))
    }

    pub fn role(&self) -> Role {
        Role { engine: self.engine.clone(), side: self.side }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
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

impl Status {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Wrong => "wrong",
            Self::Trapped => "trapped",
            Self::Crashed => "crashed",
            Self::TimedOut => "timed-out",
            Self::Error => "error",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Time {
    /// The geometric mean over rounds, without the time spent waiting for a core.
    pub ns_per_op: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
    pub wall_ns_per_op: f64,
    pub cpu_ns_per_op: f64,
    pub ops_per_second: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items_per_second: Option<f64>,
    pub ops: u64,
    /// The median first call of a fresh worker.
    pub cold_ns: f64,
    /// The mean time per operation during warm-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warmup_ns: Option<f64>,
    /// Warm-up operations over all rounds.
    pub warmup_ops: u64,
    /// Unmeasured operations before the batches, which refill the caches.
    pub lead_in_ops: u64,
    /// Unmeasured operations of the worker that planned the rounds. Something rarer may go unseen.
    pub pilot_ops: u64,
    /// What starting and ending the process cost an executable twin; not part of `ns_per_op`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup_ns: Option<f64>,
    pub spread_of: SpreadOf,
    pub spread_samples: usize,
    pub mean_ns: f64,
    pub min_ns: f64,
    pub max_ns: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stddev_ns: Option<f64>,
    pub p50_ns: f64,
    pub p90_ns: f64,
    /// Timed by the wall clock, unpinned, because the case uses several threads.
    #[serde(default, skip_serializing_if = "is_false")]
    pub threaded: bool,
    /// How many placements of the compiled code the rounds went through.
    pub layouts: usize,
    /// From the first worker's first call on: the operations so far, and the latest time of one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warmup_curve: Vec<(u64, f64)>,
    pub rounds: Vec<Vec<Batch>>,
}

impl Time {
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

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Batch {
    pub ops: u64,
    pub ns: u64,
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

impl Batch {
    /// Total time over total operations, so that a pause in one batch still counts.
    pub fn ns_per_op(batches: &[Self]) -> f64 {
        let total = |field: fn(&Self) -> u64| batches.iter().map(|b| field(b) as f64).sum::<f64>();
        // A span below the clock's step reads as zero, which has no logarithm.
        total(|batch| batch.ns).max(1.0) / total(|batch| batch.ops).max(1.0)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Counts {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fuel_per_op: Option<f64>,
    /// The operations that `fuel_per_op` is the mean of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fuel_ops: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alloc_bytes_per_op: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alloc_calls_per_op: Option<f64>,
    /// The most that was allocated at once while the timer ran, set-up included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_heap_bytes: Option<u64>,
    /// What the guest says that an operation handles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_op: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Size {
    /// The module in binary form, or the twin's file.
    pub bytes: u64,
    /// The code that the engine compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code_bytes: Option<u64>,
}
