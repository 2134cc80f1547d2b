//! What a variant holds in memory.

use super::is_false;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    /// One instance serves every iteration
    #[default]
    Call,
    /// A new instance per iteration, sampled before it is dropped
    Instance,
    /// Compile and instantiate per iteration, and call nothing
    Load,
}

impl Scope {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Memory {
    pub scope: Scope,
    pub resident_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub linear_bytes: Option<u64>,
    pub growth_bytes_per_op: Option<f64>,
    /// Of each linear memory after the last iteration, on a JavaScript runtime.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub each_linear_bytes: Vec<u64>,
    /// What a script's objects take after a collection, beyond the runtime's own.
    pub js_heap_bytes: Option<u64>,
    /// What the worker and its engine hold privately before anything is loaded. It is not part of
    /// `resident_bytes`. For another runtime, it is all that is resident with an empty module.
    pub runtime_bytes: Option<u64>,
    pub breakdown: Option<Breakdown>,
    pub leak: Option<Leak>,
    /// Of a leak: counts of operations, each with the bytes gained since the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub growth_curve: Vec<(f64, f64)>,
    pub instances: Option<Instances>,
    pub iterations: Vec<MemorySample>,
    /// In `compare`, the `resident_bytes` of each fresh worker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<u64>,
}

impl Memory {
    /// The two are sampled apart, and the kernel's own peak lags behind.
    pub fn peak(&self) -> Option<u64> {
        self.peak_bytes.and(self.peak_bytes.max(self.resident_bytes))
    }
    pub fn linear(bytes: u64) -> Self {
        Self { linear_bytes: Some(bytes), ..Self::default() }
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MemorySample {
    pub warmup: bool,
    pub resident_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub linear_bytes: Option<u64>,
    pub js_heap_bytes: Option<u64>,
}

/// Where `resident_bytes` lies: the four parts add up to it.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Breakdown {
    pub linear_bytes: u64,
    /// With its metadata and constant data.
    pub code_bytes: u64,
    /// A table counts with its whole size, as far as there is memory that nothing else explains.
    pub tables_and_gc_bytes: u64,
    pub other_bytes: u64,
}

/// What a pass of many calls showed. It has either a rate or a bound.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Leak {
    pub ops: u64,
    /// Memory grew steadily, by this much.
    pub bytes_per_op: Option<f64>,
    /// It did not, and in the second half of the pass it grew by less than this.
    pub bound_bytes_per_op: Option<f64>,
    /// It grows with each call of a `bench_*(n)`, whatever `n` is, so the rate is that of `n` = 1.
    #[serde(default, skip_serializing_if = "is_false")]
    pub per_call: bool,
}

/// What many live instances cost.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Instances {
    pub count: u64,
    /// The operations that an instance had made when it was measured.
    pub calls: Option<u64>,
    /// With the pages that all instances share.
    pub first_bytes: u64,
    /// One more: the sum of the next two.
    pub marginal_bytes: u64,
    pub private_bytes: u64,
    pub page_table_bytes: u64,
    pub per_gib: u64,
    /// How many a process has the address space and mappings for, if that is fewer.
    pub most_per_process: Option<u64>,
}
