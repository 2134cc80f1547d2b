//! What it costs to get a module running.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Validate,
    Compile,
    Serialise,
    Deserialise,
    DeserialiseFile,
    Instantiate,
    FirstCall,
    /// From starting another runtime's process to the end of the first call.
    FirstResult,
}

impl Phase {
    pub fn name(self) -> &'static str {
        super::Metric::from(self).name()
    }

    pub fn needs_a_call(self) -> bool {
        self >= Self::FirstCall
    }

    /// Whether it is the same for every case of a module.
    pub fn is_of_module(self) -> bool {
        self < Self::Instantiate
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Phases {
    pub times: BTreeMap<Phase, PhaseTime>,
    /// Of the module, on one thread unless the engine's flags say otherwise.
    pub compile_bytes_per_second: Option<f64>,
    pub compile_peak_bytes: Option<u64>,
    /// Cranelift's own time in each pass of one compilation, the longest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<Pass>,
    pub gc: Option<Collections>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PhaseTime {
    /// The first run in a fresh process.
    pub cold_ns: f64,
    pub warmup_ns: Option<f64>,
    pub warmup_runs: usize,
    pub mean_ns: f64,
    pub min_ns: f64,
    pub max_ns: f64,
    pub stddev_ns: Option<f64>,
    pub p50_ns: f64,
    pub p90_ns: f64,
    /// The measured runs; in `compare`, each round's mean.
    pub runs: Vec<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pass {
    pub name: String,
    pub ns: u64,
}

/// The garbage collections during some operations.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Collections {
    pub ops: u64,
    pub count: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}
