//! Ratios between variants.

use super::Phase;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Side {
    Base,
    Head,
}

/// Names a variant within its case.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Role {
    pub engine: String,
    pub side: Option<Side>,
    pub build: Option<String>,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.side, &self.build) {
            (Some(side), _) => write!(f, "{} {side}", self.engine),
            (None, Some(build)) => write!(f, "{}: {build}", self.engine),
            (None, None) => f.write_str(&self.engine),
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Metric {
    /// Time per operation
    Time,
    /// Wasm instructions per operation; identical from run to run
    Fuel,
    /// Calls of imports per operation
    HostCalls,
    /// Allocations per operation, of code that counts them
    Allocations,
    /// Resident memory
    Memory,
    /// The size of linear memory
    LinearMemory,
    /// The size of the module
    Size,
    /// The size of the module under gzip -9
    GzipSize,
    /// The size of the module under brotli at quality 11
    BrotliSize,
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
    /// The time from starting another runtime to its first result
    FirstResult,
}

const PHASES: [(Phase, Metric); 8] = [
    (Phase::Validate, Metric::Validate),
    (Phase::Compile, Metric::Compile),
    (Phase::Serialise, Metric::Serialise),
    (Phase::Deserialise, Metric::Deserialise),
    (Phase::DeserialiseFile, Metric::DeserialiseFile),
    (Phase::Instantiate, Metric::Instantiate),
    (Phase::FirstCall, Metric::FirstCall),
    (Phase::FirstResult, Metric::FirstResult),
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
    Count,
}

impl Metric {
    pub fn phase(self) -> Option<Phase> {
        PHASES.into_iter().find(|(_, metric)| *metric == self).map(|(phase, _)| phase)
    }

    /// Whether it is a size of the module's file, which no engine has a part in.
    pub fn is_file_size(self) -> bool {
        matches!(self, Self::Size | Self::GzipSize | Self::BrotliSize)
    }

    /// Whether all cases of a module have the same figure.
    pub fn is_of_module(self) -> bool {
        self.is_file_size() || self == Self::CodeSize
    }

    pub fn needs_a_call(self) -> bool {
        !self.is_of_module() && self.phase().is_none_or(Phase::needs_a_call)
    }

    /// Whether it differs from run to run, and from machine to machine.
    pub fn is_noisy(self) -> bool {
        self.unit() == Unit::Nanoseconds || self == Self::Memory
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Fuel | Self::HostCalls | Self::Allocations => Unit::Count,
            Self::Memory
            | Self::LinearMemory
            | Self::Size
            | Self::GzipSize
            | Self::BrotliSize
            | Self::CodeSize => Unit::Bytes,
            _ => Unit::Nanoseconds,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The unit of a count, for other tools.
    pub fn per_op(self) -> &'static str {
        if self == Self::Fuel {
            "fuel/op"
        } else if self == Self::HostCalls {
            "calls/op"
        } else {
            "allocs/op"
        }
    }

    /// This metric's figure for a variant, where it was measured.
    pub fn of(self, variant: &super::Variant) -> Option<f64> {
        let bytes = match self {
            Self::Time => return Some(variant.time.as_ref()?.ns_per_op),
            Self::Fuel => return variant.counts.as_ref()?.fuel_per_op,
            Self::HostCalls => {
                let counts =
                    variant.counts.as_ref().filter(|counts| counts.bulk_fuel_per_op.is_some())?;
                return Some(
                    counts.import_calls_per_op.values().fold(0.0, |sum, calls| sum + calls),
                );
            }
            Self::Allocations => return variant.counts.as_ref()?.alloc_calls_per_op,
            Self::Memory => variant.memory.as_ref()?.resident_bytes?,
            Self::LinearMemory => variant.memory.as_ref()?.linear_bytes?,
            Self::Size => variant.size.as_ref()?.bytes,
            Self::GzipSize => variant.size.as_ref()?.gzip_bytes?,
            Self::BrotliSize => variant.size.as_ref()?.brotli_bytes?,
            Self::CodeSize => variant.size.as_ref()?.code_bytes?,
            _ => return Some(variant.phases.as_ref()?.times.get(&self.phase()?)?.mean_ns),
        };
        Some(bytes as f64)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Worse,
    Better,
    Same,
    Inconclusive,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    pub metric: Metric,
    pub subject: Role,
    pub baseline: Role,
    /// Subject cost ÷ baseline cost: above 1 is worse.
    pub ratio: Option<f64>,
    /// The two costs, baseline first, where they are not the variants' usual figures.
    pub costs: Option<(f64, f64)>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// A fraction, such as 0.95; 1 for an exact count.
    pub confidence: Option<f64>,
    /// A fraction: 0.02 is 2%.
    pub threshold: f64,
    /// Absent when the two figures cannot be compared; `message` says why.
    pub verdict: Option<Verdict>,
    pub basis: Option<Basis>,
    pub message: Option<String>,
}

impl Comparison {
    pub fn is_change(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Worse | Verdict::Better))
    }
}

/// What a verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// Where the interval lies against the threshold.
    Interval,
    /// Figures that have no noise.
    Count,
    /// Both sides have the same module, inputs and engine.
    Identical,
    /// Both sides execute the same code, the interval excludes a change of 5%, and the ratio lies
    /// within the threshold.
    Untouched,
    /// Both sides execute the same code, and the interval is over many placements of it.
    Placements,
    /// By how many bytes each side grows in an operation. `costs` has those.
    Growth,
    /// From a later wasmbench.
    #[serde(other)]
    Other,
}

/// A function that a case executes, whose code or counts differ between base and head.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedFunction {
    pub name: String,
    /// Without that of its callees. The base's comes first.
    pub fuel_per_op: [f64; 2],
    pub calls_per_op: [f64; 2],
    /// Otherwise only its counts differ.
    pub has_other_code: bool,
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
