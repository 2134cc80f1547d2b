//! Ratios between variants.

use super::Phase;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Base,
    Head,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Base => "base",
            Self::Head => "head",
        })
    }
}

/// Names a variant within its case.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Role {
    pub engine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.side {
            Some(side) => write!(f, "{} {side}", self.engine),
            None => f.write_str(&self.engine),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// Time per operation
    Time,
    /// Wasm instructions per operation; identical from run to run
    Fuel,
    /// Resident memory
    Memory,
    /// The size of linear memory
    LinearMemory,
    /// The size of the module
    Size,
    /// The size of the compiled code
    CodeSize,
    /// The time to validate the module
    Validate,
    /// The time to compile it
    Compile,
    /// The time to turn its compiled code into bytes
    #[value(alias = "serialize")]
    Serialise,
    /// The time to load those bytes
    #[value(alias = "deserialize")]
    Deserialise,
    /// The time to map them from a file
    #[value(alias = "deserialize-file")]
    DeserialiseFile,
    /// The time to make an instance
    Instantiate,
    /// The time of a new instance's first call
    FirstCall,
}

const PHASES: [(Phase, Metric); 7] = [
    (Phase::Validate, Metric::Validate),
    (Phase::Compile, Metric::Compile),
    (Phase::Serialise, Metric::Serialise),
    (Phase::Deserialise, Metric::Deserialise),
    (Phase::DeserialiseFile, Metric::DeserialiseFile),
    (Phase::Instantiate, Metric::Instantiate),
    (Phase::FirstCall, Metric::FirstCall),
];

impl From<Phase> for Metric {
    fn from(phase: Phase) -> Self {
        PHASES[phase as usize].1
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Fuel,
}

impl Metric {
    pub fn phase(self) -> Option<Phase> {
        PHASES.into_iter().find(|(_, metric)| *metric == self).map(|(phase, _)| phase)
    }

    /// Whether it differs from run to run, and from machine to machine.
    pub fn is_noisy(self) -> bool {
        self.unit() == Unit::Nanoseconds || self == Self::Memory
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Fuel => Unit::Fuel,
            Self::Memory | Self::LinearMemory | Self::Size | Self::CodeSize => Unit::Bytes,
            _ => Unit::Nanoseconds,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Fuel => "fuel",
            Self::Memory => "memory",
            Self::LinearMemory => "linear-memory",
            Self::Size => "size",
            Self::CodeSize => "code-size",
            Self::Validate => "validate",
            Self::Compile => "compile",
            Self::Serialise => "serialise",
            Self::Deserialise => "deserialise",
            Self::DeserialiseFile => "deserialise-file",
            Self::Instantiate => "instantiate",
            Self::FirstCall => "first-call",
        }
    }

    /// This metric's figure for a variant, where it was measured.
    pub fn of(self, variant: &super::Variant) -> Option<f64> {
        let bytes = match self {
            Self::Time => return Some(variant.time.as_ref()?.ns_per_op),
            Self::Fuel => return variant.counts.as_ref()?.fuel_per_op,
            Self::Memory => variant.memory.as_ref()?.resident_bytes?,
            Self::LinearMemory => variant.memory.as_ref()?.linear_bytes?,
            Self::Size => variant.size.as_ref()?.bytes,
            Self::CodeSize => variant.size.as_ref()?.code_bytes?,
            _ => return Some(variant.phases.as_ref()?.times.get(&self.phase()?)?.mean_ns),
        };
        Some(bytes as f64)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Worse,
    Better,
    Same,
    Inconclusive,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Same => "same",
            Self::Inconclusive => "inconclusive",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    pub metric: Metric,
    pub subject: Role,
    pub baseline: Role,
    /// Subject cost ÷ baseline cost: above 1 is worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    /// The two costs, baseline first, where they are not the variants' usual figures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub costs: Option<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
    /// A fraction, such as 0.95; 1 for an exact count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// A fraction: 0.02 is 2%.
    pub threshold: f64,
    /// Absent when the two figures cannot be compared; `message` says why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The geometric mean of a ratio over the cases that both roles ran.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Geomean {
    pub metric: Metric,
    pub subject: Role,
    pub baseline: Role,
    pub ratio: f64,
    pub cases: usize,
}
