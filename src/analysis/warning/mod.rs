//! Every reason for doubt that a record can hold, as a kind, its figures and its words: the cause,
//! and then what to do.
//!
//! The names of the kinds and of their fields are part of the record, so they never change. Shares
//! are fractions.

pub mod relevance;

use crate::stats::MIN_ROUNDS;
use crate::text;
use crate::units::{self, duration};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

const OPTIMISE: &str = "Build it with -O2, or with --release for Rust";
const KEEP: &str = "Make the result depend on the work, and hide its input with WASMBENCH_KEEP, \
                    black_box or volatile";
const NARROW: &str = "Build it with -march=x86-64-v2, or -Ctarget-cpu=x86-64-v2 for Rust, and \
                      without run-time dispatch";
const SHARED: &str =
    "so a change in a file that they share cannot show; --git REV compares whole checkouts";

#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Warning {
    // How a time was taken.
    #[error(
        "too few operations for an interval: {}; use --iterations {MIN_ROUNDS} or more",
        text::count(*rounds, "round")
    )]
    TooFewRounds { rounds: usize },
    #[error(
        "one call outlasts the time budget, so there was no warm-up; raise --seconds or pass \
         --warmup-iterations 1"
    )]
    NoWarmUp,
    #[error(
        "it uses several threads, so it was timed by the wall clock, unpinned; keep other work \
         off the machine"
    )]
    Threaded,
    #[error(
        "taking turns on one core empties its caches, so it reads slower than it would alone; for \
         its time alone, name a single --engine"
    )]
    ColdCaches,
    #[error(
        "the machine is busy: {} of the time went on waiting for a core. That is taken out, but \
         shared caches still widen the interval; stop other work or raise --seconds",
        percent(*waiting_share)
    )]
    BusyMachine { waiting_share: f64 },
    #[error("the machine was throttled by a CPU quota or by heat; raise the quota, or let it cool")]
    Throttled,
    #[error(
        "it is timed as a whole process, with its start-up. For a twin, allow ptrace or build a \
         library; on another runtime, use a core module instead of a component"
    )]
    IncludesStartup,
    #[error(
        "an operation is too close to the harness floor of about {}, which is part of its time \
         and pulls ratios towards 1; do more work per call, or loop in a bench_*(n). For a \
         component, the floor includes converting its arguments and results",
        duration(*floor_ns)
    )]
    NearFloor { floor_ns: f64 },
    #[error(
        "about {} of each call does not grow with n, and makes up {} of the time; if that is \
         set-up, call wasmbench.restart after it",
        duration(*fixed_ns), percent(*share)
    )]
    FixedCost { fixed_ns: f64, share: f64 },
    #[error(
        "reached ±{:.2}%, not the ±{}% asked for; try --seconds {seconds}",
        reached * 100.0, units::significant(wanted * 100.0)
    )]
    Imprecise { reached: f64, wanted: f64, seconds: f64 },

    // What a case does over time.
    #[error(
        "it pauses about every {period_ops} operations, and the time includes that; --verbose \
         shows the longest call"
    )]
    Pauses { period_ops: u64 },
    /// Late calls take `ratio` times as long as early ones.
    #[error("no steady state: {}", drift(*ratio, *ops))]
    NoSteadyState { ratio: f64, ops: u64 },
    #[error(
        "its ratio changes as an instance goes on, so each instance made {ops} operations, and \
         few instances ran; raise --seconds for more of both"
    )]
    DependsOnCallCount { ops: u64 },
    #[error(
        "times fall into two modes, near {} and {}, and the figure is their mix. Make every call \
         do the same work; if they do, the machine changed speed",
        duration(*fast_ns), duration(*slow_ns)
    )]
    TwoModes { fast_ns: f64, slow_ns: f64 },
    #[error(
        "it took only {} at its best, so the time is probably inflated by others using the \
         caches; trust the ratio more, or use a quieter machine",
        duration(*best_ns)
    )]
    InflatedTime { best_ns: f64 },
    /// With its code moved by half a cache line, it takes `ratio` times as long.
    #[error(
        "with its code moved by half a cache line it takes {ratio:.2}× as long, and any rebuild \
         may move it; `compare` and --metric fuel do not depend on that"
    )]
    DependsOnPlacement { ratio: f64 },

    // Results.
    #[error(
        "its result differs from run to run, so the engines cannot be held to agree; put `any` in \
         its .result file, or pass --ignore-stdout if its result is on standard error"
    )]
    ResultVaries,
    #[error("its harness prints no result, so it is not checked")]
    NoResultPrinted,
    #[error(
        "this is a {framework} harness, so the harness is what is timed, not your code; export \
         bench_* functions instead"
    )]
    TimesHarness { framework: &'static str },
    #[error("both sides were built from the one {file}, {SHARED}")]
    SharedSource { file: String },
    #[error("both sides built to the same bytes, {SHARED}")]
    SameBuild,
    #[error(
        "its expectation checks nothing but that it ends; have it print or return a checksum of \
         its work, the same on every call, and bless that"
    )]
    ChecksNothing,
    #[error(
        "each operation calls stubs, which do nothing: {}. It may take another path than with its \
         real host; supply them with --preload",
        calls(calls_per_op)
    )]
    StubsCalled { calls_per_op: BTreeMap<String, f64> },

    // Whether two sides differ only in their code.
    #[error("the base makes the call `{base}` and the head `{head}`, so they get no verdict")]
    OtherCall { base: String, head: String },
    #[error(
        "the base was built by `{base}` and the head by `{head}`, so the verdict is on that \
         difference too"
    )]
    BuiltDifferently { base: String, head: String },
    /// `unit` is `bytes` or `items`, per operation.
    #[error(
        "its work changed: an operation handles {head} {unit}, and {base} on the base. The \
         verdict is per operation, so give another size another name"
    )]
    WorkChanged { unit: &'static str, base: u64, head: u64 },

    // Fuel and counts.
    #[error("fuel was not counted: with fixed clocks and random numbers, {cause}")]
    FuelFailed { cause: String },
    #[error(
        "its calls are so long that fuel was counted over only {ops}; if they differ from each \
         other, use `compare --metric fuel --iterations {usual_ops}`"
    )]
    FewFuelCalls { ops: u64, usual_ops: u64 },
    #[error(
        "its calls take so long for their fuel that there is no long-run figure, and rare work \
         would go unseen; for a longer count, use `compare --metric fuel --iterations N`"
    )]
    NoLongRunFuel,
    #[error("its counting pass failed: {cause}")]
    CountingFailed { cause: String },
    #[error(
        "it allocates so often that being able to count allocations may make up {} of its time, \
         and less of a twin's; build it without that for its time",
        percent(*share)
    )]
    AllocationCounting { share: f64 },
    #[error(
        "its spans are so short that their times are mostly the {cost_ns} ns or so of recording \
         each; put them around more work. The time per operation is not affected"
    )]
    ShortSpans { cost_ns: f64 },

    // Memory, phases and profiles.
    #[error(
        "it may be over budget: the kernel's peak can miss some 256 KiB that a twin frees again; \
         `profile --tool massif` is exact"
    )]
    NearMemoryBudget,
    #[error("it starts afresh for every call, so its scope is `instance`")]
    InstanceScope,
    #[error("some of its memory is not measured: {cause}")]
    MemoryUnknown { cause: &'static str },
    #[error(
        "{} of it is in transparent huge pages, where one touched byte takes megabytes; where the \
         kernel has them off, it may take less",
        units::bytes(*bytes as f64)
    )]
    HugePages { bytes: u64 },
    #[error("it cannot be run, so its last phases are missing: {cause}")]
    PhasesMissing { cause: String },
    #[error("its instructions were not counted: {cause}")]
    InstructionsNotCounted { cause: String },
    #[error("it was not sampled: {cause}")]
    NotSampled { cause: String },
    #[error("none of its functions matches --function")]
    NoFunctionMatches,

    // Whether a ratio is fair.
    #[error("it is unoptimised: it was built with {flag}. {OPTIMISE}")]
    UnoptimisedBuild { flag: String },
    #[error("it looks unoptimised: {function} keeps all its variables in memory. {OPTIMISE}")]
    UnoptimisedModule { function: String },
    #[error("it looks unoptimised: {function} keeps all its variables on the stack. {OPTIMISE}")]
    UnoptimisedTwin { function: String },
    #[error(
        "{} of its time is in host calls, mostly {import}, so it measures WASI more than wasm. \
         Make fewer and larger calls, or put them between wasmbench.stop and start",
        percent(*share)
    )]
    HostCalls { share: f64, import: String },
    #[error(
        "an operation executes only {} instructions, so its work may have been optimised away. \
         {KEEP}",
        units::exact(*fuel)
    )]
    NoWork { fuel: f64 },
    #[error(
        "its work seems to have been optimised away: it takes {} where the module executes {} \
         instructions. {KEEP}",
        duration(*twin_ns), units::amount(*fuel)
    )]
    VanishedWork { twin_ns: f64, fuel: f64 },
    /// The module takes `ratio` times as long.
    #[error(
        "its work seems to have been optimised away: it takes {}, and the module {} times as \
         long. {KEEP}",
        duration(*twin_ns), units::amount(*ratio)
    )]
    IdleTwin { twin_ns: f64, ratio: f64 },
    #[error(
        "at {} it is too short for a ratio, which mostly compares the start-up of two C \
         libraries; give it more input, or export a bench_* function",
        duration(*module_ns)
    )]
    TinyCommand { module_ns: f64 },
    #[error(
        "it ends much sooner when its clock runs fast, so it seems to work until a deadline, and \
         its time says nothing of its speed; give it a fixed amount of work"
    )]
    WorksUntilDeadline,
    #[error(
        "the linker has wrapped its exports, so every call also runs its constructors and \
         destructors. Link with -mexec-model=reactor, or for Rust with \
         -Clink-arg=--export=__wasm_call_ctors"
    )]
    WrappedExports,
    #[error(
        "the twin uses several threads ({} of CPU time in {}), and the module only one. Hold it \
         to one, as with --env OMP_NUM_THREADS=1, RAYON_NUM_THREADS=1 or GOMAXPROCS=1",
        duration(*cpu_ns), duration(*wall_ns)
    )]
    TwinThreads { cpu_ns: f64, wall_ns: f64 },
    #[error("{0}, and wasm has only 128 bits. {NARROW}")]
    WideVectors(VectorCode),
    #[error(
        "{0}, and the module has no SIMD. Build that with -msimd128, or -Ctarget-feature=+simd128 \
         for Rust. If it has that flag already, the compiler gave up, and the loop needs \
         intrinsics"
    )]
    MissingSimd(VectorCode),
    #[error("it was built with {flag}, so it may use wider vectors than wasm's 128 bits. {NARROW}")]
    WideVectorFlag { flag: String },
    #[error(
        "{file} is {} older than its module, so it may be from other source. Rebuild it, or pass \
         --build COMMAND",
        humantime::format_duration(Duration::from_secs(age_seconds / 60 * 60))
    )]
    StaleTwin { file: String, age_seconds: u64 },

    // The whole record.
    #[error("stopped after {finished} of {}", text::count(*cases, "case"))]
    Stopped { finished: usize, cases: usize },
    #[error("this shard has no cases")]
    EmptyShard,
    #[error("nothing was compared, because the base fails or lacks the cases")]
    NothingCompared,
    #[error("--strict fails, because these were not judged: {}", text::some_of(cases))]
    Unjudged { cases: Vec<String> },
    #[error("{task} has no use for {}, so that changes nothing", flags.join(", "))]
    UnheededFlags { flags: Vec<String>, task: String },
    #[error("on the base side, {cause}. The cases are only checked")]
    BaseFailed { cause: String },
    #[error(
        "these records were measured apart, so a machine that changed speed in between looks like \
         a change in the code; compare the two suites themselves, or use --metric fuel"
    )]
    MeasuredApart,
    #[error(
        "the base has the configuration `{base}` and the head `{head}`, so the verdicts are on \
         that difference too; to judge the code, compare two of one configuration"
    )]
    OtherConfiguration { base: String, head: String },
    #[error(
        "the snapshot was made with `{base}`, and this with `{head}`, which may explain every \
         change; use one toolchain everywhere"
    )]
    OtherToolchain { base: String, head: String },
    #[error(
        "{}. To accept that, run this and commit the file:\n    {command}",
        if *has_only_gains { "costs have fallen, and a gain that is not recorded would hide the next loss" } else { "the snapshot does not hold" }
    )]
    SnapshotDiffers { has_only_gains: bool, command: String },
    #[error(
        "{record} is from a run that was stopped, was filtered or lacks a shard, so cases are missing from it"
    )]
    IncompleteRecord { record: String },
    #[error("these shards are missing: {}", text::some_of(shards))]
    MissingShards { shards: Vec<String> },
    #[error("the parts ran on different kinds of machine, so compare times only within a case")]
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

impl fmt::Display for VectorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { share, bits, mnemonic, function } = self;
        let place = function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        write!(
            f,
            "{} of its time is in {bits}-bit vector code ({mnemonic}{place})",
            percent(*share)
        )
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn calls(per_op: &BTreeMap<String, f64>) -> String {
    let each = |(name, calls): (&String, &f64)| format!("{name} {}×", units::exact(*calls));
    text::some_of(&per_op.iter().map(each).collect::<Vec<_>>())
}

fn drift(ratio: f64, ops: u64) -> String {
    let change = percent((ratio - 1.0).abs());
    match ratio > 1.0 {
        true => format!(
            "calls get {change} slower as an instance goes on, so the time is the mean of its \
             first {ops}. Look for state that grows from call to call"
        ),
        false => format!(
            "calls still get {change} faster as an instance goes on, so the time is the mean of \
             {ops} of them. Raise --warmup-iterations or --seconds"
        ),
    }
}
