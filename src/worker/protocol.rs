//! What the parent and a worker say to each other: one line of JSON each way, over a socket that
//! is the worker's standard input. `node/worker.js` speaks it too.
//!
//! A worker's standard output and error are files that the parent reads, so nothing that a guest
//! prints can pass for a message. The parent judges each worker's first call in full. After that
//! the worker holds every call to [`Job::rules`] and to the first call's output.

pub use super::tally::{SpanTally, Tally};
use crate::inspect::Import;
use crate::os::{Footprint, Usage};
use crate::record::{Collections, Frame, Pass, Phase};
use crate::suite::{Drive, Stub};
use crate::value::{Rule, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The hidden command that makes this program a worker.
pub const COMMAND: &str = "__worker";
/// The hidden command that has a twin print the cases that it names at run time.
pub const LIST_COMMAND: &str = "__list";
/// An environment variable of random length, which shifts the worker's stack and heap.
pub const PADDING_VARIABLE: &str = "WASMBENCH_PADDING";
/// Where a worker under massif has it write snapshots.
pub const VALGRIND_FOLDER_VARIABLE: &str = "WASMBENCH_VALGRIND_FOLDER";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Compile each module to its [`compiled_path`].
    Compile { flags: String, purpose: Purpose, modules: Vec<WirePath> },
    /// Get the engine ready, up to the point where the memory baseline is taken.
    Start(Box<Job>),
    /// Drop any instance, make a new one and run its one-time set-up.
    Load { recompile: bool },
    /// One operation, with its output left in the files.
    Call,
    /// `ops` operations. With `singly`, each call's time is kept.
    Batch { ops: u64, singly: bool },
    /// Sample the stack during the calls that follow, or with 0, stop that. Node is not asked.
    SampleEvery { interval_ns: u64 },
    // Only wasmtime is asked what follows.
    /// Keep the instance alive, whatever is loaded or called next.
    Keep,
    /// Say where the instance's parts lie.
    Survey,
    /// One run of a phase that needs no instance.
    Phase { phase: Phase },
    /// Drop any instance, and time the making of a new one, with its constructors.
    Instantiate,
    /// Compile, and time each of Cranelift's passes.
    TimePasses,
    /// Say where the functions lie, and what is called at these offsets in the compiled code.
    Layout { calls: Vec<u64> },
    /// Hand over what an instrumented module has counted since the last time.
    Executions,
}

pub fn compiled_path(module: &Path, purpose: Purpose) -> PathBuf {
    module.with_extension(if purpose == Purpose::Fuel { "fuel.cwasm" } else { "cwasm" })
}

pub type Reply = Result<Answer, Fault>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub ending: Option<Ending>,
    pub timing: Timing,
    pub linear_bytes: Option<u64>,
    pub code_bytes: Option<u64>,
    /// Where the code runs in a child of the worker, that child's memory beyond its baseline.
    pub footprint: Option<Footprint>,
    pub survey: Option<Survey>,
    pub passes: Vec<Pass>,
    pub layout: Option<Layout>,
    /// Runs of instructions, and how often each was executed.
    pub executions: Vec<(usize, u64)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// In the order of their offsets.
    pub functions: Vec<(Range<u64>, String)>,
    pub callees: Vec<Option<Frame>>,
}

/// Where one frame of a sampled stack is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Place {
    /// An offset in the module's compiled code.
    Wasm(u64),
    /// A native file, and an address counted from its start.
    File(String, u64),
    /// The worker itself, or whatever it calls for a module.
    Host,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The addresses of the linear memories. A component's cannot be reached.
    pub memories: Option<Vec<Range<u64>>>,
    pub code: Option<Range<u64>>,
    pub table_bytes: u64,
    pub gc_heap_bytes: u64,
    pub collections: Collections,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The module is not valid.
    Invalid(String),
    /// This engine lacks something that the case needs.
    Unsupported(String),
    /// A call did not end as the rules and the first call say. It was call number `call` of its
    /// request, or 0 for instantiation and one-time set-up.
    Deviated {
        ending: Ending,
        call: u64,
    },
    Error(String),
}

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Error(format!("{:#}", error.into()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Returned(Vec<Value>),
    Exited(i32),
    /// The cause, and a backtrace on the following lines.
    Trapped(String),
    Killed {
        signal: i32,
    },
}

impl From<std::process::ExitStatus> for Ending {
    fn from(status: std::process::ExitStatus) -> Self {
        use std::os::unix::process::ExitStatusExt;
        status.code().map_or(Self::Killed { signal: status.signal().unwrap_or(0) }, Self::Exited)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub code: Code,
    pub drive: Drive,
    /// One rule per result. Without rules, every call must end exactly like the first.
    pub rules: Option<Vec<Rule>>,
    /// Whether standard output, and standard error, must be the same on every call.
    pub watched: [bool; 2],
    pub guest: Guest,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Time,
    Memory,
    /// Count fuel, with clocks, random numbers and floats made deterministic.
    Fuel,
    /// Collect the guest's counters, spans and throughput.
    Events,
    Allocations,
    /// Hold so many instances at once.
    Instances(u64),
    Phases,
    /// Time the garbage collector.
    Collections,
    Samples,
    Cachegrind,
    Massif,
}

impl Purpose {
    pub fn samples_memory(self) -> bool {
        matches!(self, Self::Memory | Self::Instances(_))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Code {
    Wasmtime {
        flags: String,
        is_compiled: bool,
        wasm: Wasm,
    },
    Node {
        node: WirePath,
        wasm: Wasm,
    },
    /// `shim` supplies the timer functions that the library may import.
    Library {
        path: WirePath,
        shim: WirePath,
    },
    Executable {
        path: WirePath,
    },
    /// A command that takes a count of iterations and prints a line for each.
    Harness {
        command: Vec<WirePath>,
    },
}

impl Code {
    /// Whether it runs with no sandbox, and sees the real file system and environment.
    pub fn is_native(&self) -> bool {
        !matches!(self, Self::Wasmtime { .. } | Self::Node { .. })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wasm {
    pub module: WirePath,
    pub driver: Option<WirePath>,
    pub is_component: bool,
    /// One export name for each of a core module's memories.
    pub memories: Vec<String>,
    pub imported: Vec<Import>,
    pub stub: Option<Stub>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guest {
    /// The program's name comes first.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<WirePath>,
    pub dirs: Vec<Preopen>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Preopen {
    pub host: WirePath,
    pub guest: String,
    pub writable: bool,
}

/// What some calls cost. Only `total_ns` includes what lies outside the timed spans.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    pub ops: u64,
    /// Wall time, less the time spent waiting for a core.
    pub ns: u64,
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// Like `ns`, but with set-up, tear-down and instantiation.
    pub total_ns: u64,
    /// About how much of `ns` is the harness's own doing.
    pub floor_ns: u64,
    /// What it cost to start and end processes.
    pub startup_ns: u64,
    /// Start-up could not be told from the program, and is part of `ns`.
    pub includes_startup: bool,
    pub fuel: u64,
    /// Other threads did some of the work.
    pub threaded: bool,
    pub singles: Vec<u64>,
    /// Only in a counting pass.
    pub tally: Option<Tally>,
    /// The samples, each from its innermost frame on.
    pub stacks: Vec<Vec<Place>>,
}

/// A timed stretch.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    pub wall_ns: u64,
    /// The part of it that the thread was on a core.
    pub running_ns: u64,
}

impl Timing {
    /// Takes the waiting for a core out of some spans, by the evidence of the `usage` around them.
    pub fn of(ops: u64, spans: Span, singles: &[Span], usage: Usage) -> Self {
        let other_threads_ns = usage.process_cpu_ns.saturating_sub(usage.cpu_ns);
        let threaded = other_threads_ns > (usage.cpu_ns / 20).max(20_000);
        let off_core_ns = usage.wall_ns.saturating_sub(usage.cpu_ns);
        // A thread that never slept was off its core only because others were on it.
        let own_share = match usage.sleeps {
            _ if threaded => 1.0,
            0 => 0.0,
            _ => off_core_ns.saturating_sub(usage.waited_ns) as f64 / off_core_ns.max(1) as f64,
        };
        let own_ns = |span: &Span| {
            span.running_ns + ((span.wall_ns - span.running_ns) as f64 * own_share) as u64
        };
        Self {
            ops,
            ns: own_ns(&spans),
            wall_ns: spans.wall_ns,
            cpu_ns: spans.running_ns + if threaded { other_threads_ns } else { 0 },
            total_ns: own_ns(&Span::new(usage.wall_ns, usage.cpu_ns)),
            threaded,
            singles: singles.iter().map(own_ns).collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.ops += other.ops;
        self.ns += other.ns;
        self.wall_ns += other.wall_ns;
        self.cpu_ns += other.cpu_ns;
        self.total_ns += other.total_ns;
        self.floor_ns += other.floor_ns;
        self.startup_ns += other.startup_ns;
        self.includes_startup |= other.includes_startup;
        self.fuel += other.fuel;
        self.threaded |= other.threaded;
        self.singles.extend(other.singles);
        self.stacks.extend(other.stacks);
        other.tally.into_iter().for_each(|tally| self.tally.get_or_insert_default().add(tally));
    }

    pub fn ns_per_op(&self) -> f64 {
        self.ns.max(1) as f64 / self.ops.max(1) as f64
    }
}

impl Span {
    /// The CPU clock is read outside the wall clock, so it is the smaller only after a pause.
    pub fn new(wall_ns: u64, cpu_ns: u64) -> Self {
        Self { wall_ns, running_ns: wall_ns.min(cpu_ns) }
    }

    pub fn add(&mut self, other: Self) {
        self.wall_ns += other.wall_ns;
        self.running_ns += other.running_ns;
    }
}

/// A path that survives JSON even if it is not UTF-8.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WirePath {
    Text(String),
    Bytes(Vec<u8>),
}

impl WirePath {
    pub fn new(path: &Path) -> Self {
        let bytes = || Self::Bytes(path.as_os_str().as_encoded_bytes().to_vec());
        path.to_str().map_or_else(bytes, |text| Self::Text(text.to_owned()))
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms_of_a_ten_ms_span(cpu: u64, waited: u64, sleeps: u64, other_threads: u64) -> u64 {
        const MS: u64 = 1_000_000;
        let (wall_ns, cpu_ns) = (10 * MS, cpu * MS);
        let process_cpu_ns = cpu_ns + other_threads * MS;
        let usage = Usage { wall_ns, cpu_ns, process_cpu_ns, waited_ns: waited * MS, sleeps };
        Timing::of(1, Span::new(wall_ns, cpu_ns), &[], usage).ns / MS
    }

    #[test]
    fn waiting_for_a_core_is_taken_out_and_sleeping_is_not() {
        assert_eq!(ms_of_a_ten_ms_span(4, 6, 0, 0), 4, "preempted");
        assert_eq!(ms_of_a_ten_ms_span(4, 0, 0, 0), 4, "stolen by the hypervisor");
        assert_eq!(ms_of_a_ten_ms_span(2, 0, 1, 0), 10, "asleep");
        assert_eq!(ms_of_a_ten_ms_span(2, 4, 1, 0), 6, "asleep and preempted");
        assert_eq!(ms_of_a_ten_ms_span(2, 4, 1, 9), 10, "threaded");
    }
}
