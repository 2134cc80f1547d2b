//! Where a variant's time goes, and why two variants differ.

use super::{Role, Verdict};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// The name of a function that has none.
pub const UNNAMED: &str = "(unnamed)";

/// Kinds of instruction. They overlap: a shift is also a binary operation.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Every instruction but `block`, `loop`, `else`, `end` and `nop`.
    All,
    Calls,
    IndirectCalls,
    Shifts,
    Multiplications,
    Subtractions,
    /// With remainders.
    Divisions,
    /// With comparisons.
    Binary,
    Loads,
    Stores,
    Branches,
    Simd,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Profile {
    /// Functions whose names differ only in their parameters or hashes count as one.
    pub functions: Vec<Function>,
    /// Direct calls of each import, per operation.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub host_calls: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<Stack>,
    /// The dearest first, and then their neighbours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    /// What may explain a module's time, each with the share of the time or instructions that shows it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub signs: BTreeMap<Sign, f64>,
    /// How much longer a sampled batch took than the plain one beside it, as a fraction.
    pub sampling_slowdown: Option<f64>,
    pub cachegrind: Option<Cachegrind>,
    pub massif: Option<Massif>,
}

impl Profile {
    pub fn samples(&self) -> f64 {
        self.stacks.iter().map(|stack| stack.samples as f64).sum()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Function {
    pub name: String,
    pub kind: Kind,
    pub size_bytes: Option<u64>,
    pub code_bytes: Option<u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub instructions: BTreeMap<Class, u64>,
    pub calls_per_op: Option<f64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub executed_per_op: BTreeMap<Class, f64>,
    /// Its share of the samples, times the time per operation.
    pub self_ns: Option<f64>,
    /// With what it calls.
    pub total_ns: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Own,
    /// The C library, the compiler's helpers, and wasm's bulk memory instructions.
    Libc,
    /// An import, or the engine's own work.
    Host,
    /// A script, the JavaScript that it imports, and the wrappers between that and wasm.
    Glue,
    /// JavaScript's garbage collection.
    Gc,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Frame {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stack {
    /// The outermost first.
    pub frames: Vec<Frame>,
    pub samples: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    Allocator,
    WideIntegers,
    LongDouble,
    CopyLoops,
    FloatConversions,
    VectorisedTwin,
    SmallCalls,
    Checks,
    /// From a later wasmbench.
    #[serde(other)]
    Other,
}

impl Sign {
    pub fn describe(self, share: f64) -> String {
        let place = match self {
            Self::SmallCalls => return format!("one instruction in {:.0} is a call", 1.0 / share),
            Self::VectorisedTwin => {
                return format!("{:.0}% of the twin's time is in vector code", share * 100.0);
            }
            Self::Allocator => "the allocator",
            Self::WideIntegers => "helpers for 128-bit integers",
            Self::LongDouble => "helpers for `long double`",
            Self::CopyLoops => "loops that copy or fill memory",
            Self::FloatConversions => "functions with trapping float conversions",
            Self::Checks => "the hottest line, which has a bounds check or can panic",
            Self::Other => "something else",
        };
        format!("{:.0}% of the time is in {place}", share * 100.0)
    }
}

/// A line of source, with the time of the standard library below it.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub function: String,
    pub text: Option<String>,
    pub ns: f64,
    pub baseline_ns: Option<f64>,
    /// Of the difference of those two, from the number of samples alone.
    pub margin_ns: Option<f64>,
    /// Of the whole difference. Only a line that is to blame has one.
    pub share: Option<f64>,
    /// It has a bounds check, or another that can panic.
    #[serde(skip_serializing_if = "super::is_false")]
    pub may_panic: bool,
}

/// Simulated, per operation.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cachegrind {
    pub instructions: f64,
    pub instruction_misses: f64,
    pub data_accesses: f64,
    pub data_misses: f64,
    pub last_level_misses: f64,
    pub branches: f64,
    pub mispredicts: f64,
}

/// Of one operation.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Massif {
    pub peak_bytes: u64,
    pub instructions: u64,
    /// Memory integrated over instructions.
    pub byte_instructions: f64,
}

/// The difference in time between two variants, function by function.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    pub subject: Role,
    pub baseline: Role,
    /// The largest part of the difference first.
    pub parts: Vec<Part>,
    /// The subject's. Those to blame come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Part {
    pub name: String,
    pub kind: Kind,
    pub subject_ns: f64,
    pub baseline_ns: f64,
    /// Of the difference of those two, at 95%, from the number of samples alone.
    pub margin_ns: f64,
    /// Of the whole difference. Absent where that may be nothing.
    pub share: Option<f64>,
    /// What is counted here because only one side has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<String>,
}

/// What one engine setting does to the time.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WhatIf {
    pub setting: String,
    pub flags: String,
    #[serde(flatten)]
    pub effect: Option<Effect>,
    pub message: Option<String>,
}

/// The time with a setting over the time without it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Effect {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
}
