//! Every reason for doubt that a record can hold, as a kind and its figures.
//!
//! The names of the kinds and of their fields are part of the record, so they never change. Shares
//! are fractions.

pub mod relevance;
mod sentence;

use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Warning {
    // How a time was taken.
    TooFewRounds {
        rounds: usize,
    },
    NoWarmUp,
    Threaded,
    ColdCaches,
    BusyMachine {
        waiting_share: f64,
    },
    Throttled,
    IncludesStartup,
    NearFloor {
        floor_ns: f64,
    },
    FixedCost {
        fixed_ns: f64,
        share: f64,
    },
    Imprecise {
        reached: f64,
        wanted: f64,
        seconds: f64,
    },

    // What a case does over time.
    Pauses {
        period_ops: u64,
    },
    /// Late calls take `ratio` times as long as early ones.
    NoSteadyState {
        ratio: f64,
        ops: u64,
    },
    DependsOnCallCount {
        ops: u64,
    },
    TwoModes {
        fast_ns: f64,
        slow_ns: f64,
    },
    InflatedTime {
        best_ns: f64,
    },
    /// With its code moved by half a cache line, it takes `ratio` times as long.
    DependsOnPlacement {
        ratio: f64,
    },

    // Results.
    ResultVaries,
    NoResultPrinted,
    ResultChanged {
        before: String,
        after: String,
    },
    TimesHarness {
        framework: &'static str,
    },
    SharedSource {
        file: String,
    },
    SameBuild,
    ChecksNothing,
    StubsCalled {
        calls_per_op: BTreeMap<String, f64>,
    },

    // Whether two sides differ only in their code.
    BuiltDifferently {
        base: String,
        head: String,
    },
    /// `unit` is `bytes` or `items`, per operation.
    WorkChanged {
        unit: &'static str,
        base: u64,
        head: u64,
    },

    // Fuel and counts.
    FuelFailed {
        cause: String,
    },
    FewFuelCalls {
        ops: u64,
        usual_ops: u64,
    },
    NoLongRunFuel,
    CountingFailed {
        cause: String,
    },
    AllocationCounting {
        share: f64,
    },
    ShortSpans {
        cost_ns: f64,
    },

    // Memory, phases and profiles.
    NearMemoryBudget,
    InstanceScope,
    MemoryUnknown {
        cause: &'static str,
    },
    HugePages {
        bytes: u64,
    },
    PhasesMissing {
        cause: String,
    },
    InstructionsNotCounted {
        cause: String,
    },
    NotSampled {
        cause: String,
    },
    NoFunctionMatches,

    // Whether a ratio is fair.
    UnoptimisedBuild {
        flag: String,
    },
    UnoptimisedModule {
        function: String,
    },
    UnoptimisedTwin {
        function: String,
    },
    HostCalls {
        share: f64,
        import: String,
    },
    NoWork {
        fuel: f64,
    },
    VanishedWork {
        twin_ns: f64,
        fuel: f64,
    },
    /// The module takes `ratio` times as long.
    IdleTwin {
        twin_ns: f64,
        ratio: f64,
    },
    TinyCommand {
        module_ns: f64,
    },
    WorksUntilDeadline,
    WrappedExports,
    TwinThreads {
        cpu_ns: f64,
        wall_ns: f64,
    },
    WideVectors(VectorCode),
    MissingSimd(VectorCode),
    WideVectorFlag {
        flag: String,
    },
    StaleTwin {
        file: String,
        age_seconds: u64,
    },

    // The whole record.
    Stopped {
        finished: usize,
        cases: usize,
    },
    EmptyShard,
    NothingRan,
    NothingCompared,
    Unjudged {
        cases: Vec<String>,
    },
    UnheededFlags {
        flags: Vec<String>,
        task: String,
    },
    UnreadableModules {
        modules: Vec<String>,
    },
    BaseFailed {
        cause: String,
    },
    MeasuredApart,
    OtherConfiguration {
        base: String,
        head: String,
    },
    IncompleteRecord {
        record: String,
    },
    MissingShards {
        shards: Vec<String>,
    },
    MixedMachines,
}

/// Where a twin spends its time in vector instructions.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct VectorCode {
    pub share: f64,
    pub bits: usize,
    pub mnemonic: String,
    pub function: Option<String>,
}
