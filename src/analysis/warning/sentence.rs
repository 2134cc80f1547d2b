//! The one place where a warning becomes words: its cause, and then what to do.

use super::{VectorCode, Warning};
use crate::stats::MIN_ROUNDS;
use crate::text;
use crate::units::{self, duration};
use std::fmt;
use std::time::Duration;

const OPTIMISE: &str = "Build it with -O2, or with --release for Rust";
const KEEP: &str = "Make the result depend on the work, and hide its input with WASMBENCH_KEEP, \
                    black_box or volatile";
const NARROW: &str = "Build it with -march=x86-64-v2, or -Ctarget-cpu=x86-64-v2 for Rust, and \
                      without run-time dispatch";
const SHARED: &str =
    "so a change in a file that they share cannot show; --git REV compares whole checkouts";

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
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

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        macro_rules! say {
            ($($words:tt)*) => { write!(f, $($words)*) };
        }
        match self {
            Self::StubsCalled { calls_per_op } => {
                let each =
                    |(name, calls): (&String, &f64)| format!("{name} {}×", units::exact(*calls));
                say!(
                    "each operation calls stubs, which do nothing: {}. It may take another path than \
                     with its real host; supply them with --preload",
                    text::some_of(&calls_per_op.iter().map(each).collect::<Vec<_>>())
                )
            }
            Self::TooFewRounds { rounds } => say!(
                "too few operations for an interval: {}; use --iterations {MIN_ROUNDS} or more",
                text::count(*rounds, "round")
            ),
            Self::NoWarmUp => say!(
                "one call outlasts the time budget, so there was no warm-up; raise --seconds or \
                 pass --warmup-iterations 1"
            ),
            Self::Threaded => say!(
                "it uses several threads, so it was timed by the wall clock, unpinned; keep other \
                 work off the machine"
            ),
            Self::ColdCaches => say!(
                "taking turns on one core empties its caches, so it reads slower than it would \
                 alone; for its time alone, name a single --engine"
            ),
            Self::BusyMachine { waiting_share } => say!(
                "the machine is busy: {} of the time went on waiting for a core. That is taken \
                 out, but shared caches still widen the interval; stop other work or raise \
                 --seconds",
                percent(*waiting_share)
            ),
            Self::Throttled => say!(
                "the machine was throttled by a CPU quota or by heat; raise the quota, or let it \
                 cool"
            ),
            Self::IncludesStartup => say!(
                "it is timed as a whole process, with its start-up. For a twin, allow ptrace or build \
                 a library; on another runtime, use a core module instead of a component"
            ),
            Self::NearFloor { floor_ns } => say!(
                "an operation is too close to the harness floor of about {}, which is part of its \
                 time and pulls ratios towards 1; do more work per call, or loop in a bench_*(n). \
                 For a component, the floor includes converting its arguments and results",
                duration(*floor_ns)
            ),
            Self::FixedCost { fixed_ns, share } => say!(
                "about {} of each call does not grow with n, and makes up {} of the time; if that \
                 is set-up, call wasmbench.restart after it",
                duration(*fixed_ns),
                percent(*share)
            ),
            Self::Imprecise { reached, wanted, seconds } => say!(
                "reached ±{:.2}%, not the ±{}% asked for; try --seconds {seconds}",
                reached * 100.0,
                units::significant(wanted * 100.0)
            ),

            Self::Pauses { period_ops } => say!(
                "it pauses about every {period_ops} operations, and the time includes that; \
                 --verbose shows the longest call"
            ),
            Self::NoSteadyState { ratio, ops } if *ratio > 1.0 => say!(
                "no steady state: calls get {} slower as an instance goes on, so the time is the \
                 mean of its first {ops}. Look for state that grows from call to call",
                percent(ratio - 1.0)
            ),
            Self::NoSteadyState { ratio, ops } => say!(
                "no steady state: calls still get {} faster as an instance goes on, so the time \
                 is the mean of {ops} of them. Raise --warmup-iterations or --seconds",
                percent(1.0 - ratio)
            ),
            Self::DependsOnCallCount { ops } => say!(
                "its ratio changes as an instance goes on, so each instance made {ops} \
                 operations, and few instances ran; raise --seconds for more of both"
            ),
            Self::TwoModes { fast_ns, slow_ns } => say!(
                "times fall into two modes, near {} and {}, and the figure is their mix. Make \
                 every call do the same work; if they do, the machine changed speed",
                duration(*fast_ns),
                duration(*slow_ns)
            ),
            Self::InflatedTime { best_ns } => say!(
                "it took only {} at its best, so the time is probably inflated by others using \
                 the caches; trust the ratio more, or use a quieter machine",
                duration(*best_ns)
            ),
            Self::DependsOnPlacement { ratio } => say!(
                "with its code moved by half a cache line it takes {ratio:.2}× as long, and any \
                 rebuild may move it; `compare` and --metric fuel do not depend on that"
            ),

            Self::ResultVaries => say!(
                "its result differs from run to run, so the engines cannot be held to agree; put \
                 `any` in its .result file, or pass --ignore-stdout if its result is on standard \
                 error"
            ),
            Self::NoResultPrinted => say!("its harness prints no result, so it is not checked"),
            Self::ResultChanged { before, after } => say!(
                "its result changed from {before} to {after}; write a .result file to say which \
                 is right"
            ),
            Self::TimesHarness { framework } => say!(
                "this is a {framework} harness, so the harness is what is timed, not your code; \
                 export bench_* functions instead"
            ),
            Self::SharedSource { file } => {
                say!("both sides were built from the one {file}, {SHARED}")
            }
            Self::SameBuild => say!("both sides built to the same bytes, {SHARED}"),
            Self::ChecksNothing => say!(
                "its expectation checks nothing but that it ends; have it print or return a \
                 checksum of its work, the same on every call, and bless that"
            ),

            Self::BuiltDifferently { base, head } => say!(
                "the base was built by `{base}` and the head by `{head}`, so the verdict is on \
                 that difference too"
            ),
            Self::WorkChanged { unit, base, head } => say!(
                "its work changed: an operation handles {head} {unit}, and {base} on the base. \
                 The verdict is per operation, so give another size another name"
            ),

            Self::FuelFailed { cause } => {
                say!("fuel was not counted: with fixed clocks and random numbers, {cause}")
            }
            Self::FewFuelCalls { ops, usual_ops } => say!(
                "its calls are so long that fuel was counted over only {ops}; if they differ from \
                 each other, use `compare --metric fuel --iterations {usual_ops}`"
            ),
            Self::NoLongRunFuel => say!(
                "its calls take so long for their fuel that there is no long-run figure, and rare \
                 work would go unseen; for a longer count, use `compare --metric fuel \
                 --iterations N`"
            ),
            Self::CountingFailed { cause } => say!("its counting pass failed: {cause}"),
            Self::AllocationCounting { share } => say!(
                "it allocates so often that being able to count allocations may make up {} of its \
                 time, and less of a twin's; build it without that for its time",
                percent(*share)
            ),
            Self::ShortSpans { cost_ns } => say!(
                "its spans are so short that their times are mostly the {cost_ns} ns or so of \
                 recording each; put them around more work. The time per operation is not affected"
            ),

            Self::NearMemoryBudget => say!(
                "it may be over budget: the kernel's peak can miss some 256 KiB that a twin frees \
                 again; `profile --tool massif` is exact"
            ),
            Self::MemoryUnknown { cause } => say!("some of its memory is not measured: {cause}"),
            Self::InstanceScope => {
                say!("it starts afresh for every call, so its scope is `instance`")
            }
            Self::HugePages { bytes } => say!(
                "{} of it is in transparent huge pages, where one touched byte takes megabytes; \
                 where the kernel has them off, it may take less",
                units::bytes(*bytes as f64)
            ),
            Self::PhasesMissing { cause } => {
                say!("it cannot be run, so its last phases are missing: {cause}")
            }
            Self::InstructionsNotCounted { cause } => {
                say!("its instructions were not counted: {cause}")
            }
            Self::NotSampled { cause } => say!("it was not sampled: {cause}"),
            Self::NoFunctionMatches => say!("none of its functions matches --function"),

            Self::UnoptimisedBuild { flag } => {
                say!("it is unoptimised: it was built with {flag}. {OPTIMISE}")
            }
            Self::UnoptimisedModule { function } => {
                say!(
                    "it looks unoptimised: {function} keeps all its variables in memory. {OPTIMISE}"
                )
            }
            Self::UnoptimisedTwin { function } => say!(
                "it looks unoptimised: {function} keeps all its variables on the stack. {OPTIMISE}"
            ),
            Self::HostCalls { share, import } => say!(
                "{} of its time is in host calls, mostly {import}, so it measures WASI more than \
                 wasm. Make fewer and larger calls, or put them between wasmbench.stop and start",
                percent(*share)
            ),
            Self::NoWork { fuel } => say!(
                "an operation executes only {} instructions, so its work may have been optimised \
                 away. {KEEP}",
                units::exact(*fuel)
            ),
            Self::VanishedWork { twin_ns, fuel } => say!(
                "its work seems to have been optimised away: it takes {} where the module \
                 executes {} instructions. {KEEP}",
                duration(*twin_ns),
                units::amount(*fuel)
            ),
            Self::IdleTwin { twin_ns, ratio } => say!(
                "its work seems to have been optimised away: it takes {}, and the module {} times \
                 as long. {KEEP}",
                duration(*twin_ns),
                units::amount(*ratio)
            ),
            Self::TinyCommand { module_ns } => say!(
                "at {} it is too short for a ratio, which mostly compares the start-up of two C \
                 libraries; give it more input, or export a bench_* function",
                duration(*module_ns)
            ),
            Self::WorksUntilDeadline => say!(
                "it ends much sooner when its clock runs fast, so it seems to work until a \
                 deadline, and its time says nothing of its speed; give it a fixed amount of work"
            ),
            Self::WrappedExports => say!(
                "the linker has wrapped its exports, so every call also runs its constructors and \
                 destructors. Link with -mexec-model=reactor, or for Rust with \
                 -Clink-arg=--export=__wasm_call_ctors"
            ),
            Self::TwinThreads { cpu_ns, wall_ns } => say!(
                "the twin uses several threads ({} of CPU time in {}), and the module only one. \
                 Hold it to one, as with --env OMP_NUM_THREADS=1, RAYON_NUM_THREADS=1 or \
                 GOMAXPROCS=1",
                duration(*cpu_ns),
                duration(*wall_ns)
            ),
            Self::WideVectors(code) => say!("{code}, and wasm has only 128 bits. {NARROW}"),
            Self::MissingSimd(code) => say!(
                "{code}, and the module has no SIMD. Build that with -msimd128, or \
                 -Ctarget-feature=+simd128 for Rust"
            ),
            Self::WideVectorFlag { flag } => say!(
                "it was built with {flag}, so it may use wider vectors than wasm's 128 bits. \
                 {NARROW}"
            ),
            Self::StaleTwin { file, age_seconds } => say!(
                "{file} is {} older than its module, so it may be from other source. Rebuild it, \
                 or pass --build COMMAND",
                humantime::format_duration(Duration::from_secs(age_seconds / 60 * 60))
            ),

            Self::Stopped { finished, cases } => {
                say!("stopped after {finished} of {}", text::count(*cases, "case"))
            }
            Self::EmptyShard => say!("this shard has no cases"),
            Self::NothingRan => say!("nothing ran, because every variant was skipped"),
            Self::NothingCompared => {
                say!("nothing was compared, because no case ran on the same engine on both sides")
            }
            Self::Unjudged { cases } => {
                say!("--strict fails, because these were not judged: {}", text::some_of(cases))
            }
            Self::UnheededFlags { flags, task } => {
                say!("{task} has no use for {}, so that changes nothing", flags.join(", "))
            }
            Self::UnreadableModules { modules } => say!(
                "these cannot be read or built, so their cases cannot be chosen: {}. To see why, \
                 pass --case with such a name",
                text::some_of(modules)
            ),
            Self::BaseFailed { cause } => {
                say!("on the base side, {cause}. The cases are only checked")
            }
            Self::MeasuredApart => say!(
                "these records were measured apart, so a machine that changed speed in between \
                 looks like a change in the code; compare the two suites themselves, or use \
                 --metric fuel"
            ),
            Self::OtherConfiguration { base, head } => say!(
                "the base has the configuration `{base}` and the head `{head}`, so the verdicts \
                 are on that difference too; to judge the code, compare two of one configuration"
            ),
            Self::IncompleteRecord { record } => say!(
                "{record} is from a run that was stopped or lacks a shard, so cases are missing \
                 from it"
            ),
            Self::MissingShards { shards } => {
                say!("these shards are missing: {}", text::some_of(shards))
            }
            Self::MixedMachines => {
                say!(
                    "the parts ran on different kinds of machine, so compare times only within a case"
                )
            }
        }
    }
}
