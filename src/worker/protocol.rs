//! What the parent and a worker say to each other: one line of JSON each way, over a socket that
//! is the worker's standard input. The worker in `javascript/` speaks it too.
//!
//! A worker's standard output and error are files that the parent reads, so nothing that a guest
//! prints can pass for a message. The parent judges each worker's first call in full. After that
//! the worker holds every call to [`Job::rules`] and to the first call's output.

pub use super::tally::{SpanTally, Tally};
pub use super::timing::{Place, Span, Timing};
use crate::inspect::self_timing::Mark;
use crate::inspect::{Drive, Import, Stub};
use crate::os::Footprint;
use crate::record::{Collections, Frame, Pass, Phase};
use crate::value::{Rule, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The hidden command that makes this program a worker.
pub const COMMAND: &str = "__worker";
/// The most that fits the `n` of any `bench_*(n)`, and the driver's counter.
pub const MOST_OPS: u64 = 1 << 30;
/// The hidden command that has a twin print the cases that it names at run time.
pub const LIST_COMMAND: &str = "__list";
/// A listed case that fails with a message that starts with this is skipped instead.
pub const SKIP_MARK: &str = "wasmbench-skip: ";
/// The name of a span ends in this if it is the call of a stub.
pub const STUB_SUFFIX: &str = " (stub)";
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
    /// Sample the stack during the calls that follow, or with 0, stop that.
    SampleEvery { interval_ns: u64 },
    // An engine is asked what follows only if its abilities say so.
    /// Drop the instance, and from now on load this compiled copy of the module, at other addresses.
    Replace { module: WirePath },
    /// Seed the random numbers of later instances with this, while fuel is counted.
    Seed { seed: u64 },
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
    /// Of each linear memory, on a JavaScript runtime.
    pub memory_bytes: Vec<u64>,
    /// What JavaScript's objects take after a collection.
    pub heap_bytes: Option<u64>,
    /// What a script or another runtime has spent on each phase so far.
    pub phase_ns: BTreeMap<Phase, u64>,
    pub code_bytes: Option<u64>,
    pub function_bytes: Vec<u32>,
    /// Where the code runs in a child of the worker, that child's memory beyond its baseline.
    pub footprint: Option<Footprint>,
    /// That baseline, where the child is another runtime.
    pub runtime_bytes: Option<u64>,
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

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The addresses of the linear memories. A component's cannot be reached.
    pub memories: Option<Vec<Range<u64>>>,
    pub code: Option<Range<u64>>,
    pub table_bytes: u64,
    pub gc_heap_bytes: u64,
    pub collections: Collections,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    /// A call returned something that cannot be right, whatever is expected.
    Malformed {
        cause: String,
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
    /// The arguments that are bytes, in their order.
    pub payloads: Vec<WirePath>,
    /// Each operation includes making and dropping an instance.
    pub times_instances: bool,
    pub purpose: Purpose,
    /// The only one that the worker may write to.
    pub folder: WirePath,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Time,
    Memory,
    /// Count fuel, with clocks, random numbers and floats made deterministic.
    Fuel,
    /// Let an hour pass between any two readings of the guest's clock.
    FastClock,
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
    /// It has one of the last two.
    JavaScript {
        launch: Launch,
        wasm: Option<Wasm>,
        script: Option<Script>,
    },
    Runtime(OnRuntime),
    /// `shim` supplies the timer functions that the library may import.
    Library {
        path: WirePath,
        shim: WirePath,
        /// Whether what `native_entry` returns means anything.
        returns_exit_code: bool,
    },
    Executable {
        path: WirePath,
    },
    /// A command that takes a count of iterations and prints a line for each.
    Harness {
        command: Vec<WirePath>,
    },
}

/// A module or component for another runtime's command line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OnRuntime {
    pub command_line: CommandLine,
    pub module: WirePath,
    /// One of the same kind that does nothing, to see the runtime on its own.
    pub empty_module: WirePath,
    /// Of the signals of a core module, which times itself.
    pub mark: Option<Mark>,
    /// The names of the functions that it imported.
    pub imports: Vec<String>,
    pub opens_files: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandLine {
    pub program: WirePath,
    pub words: Vec<String>,
    /// The words for each folder, with `{host}` and `{guest}`.
    pub dir: Vec<String>,
    /// The words for each variable, with `{name}` and `{value}`.
    pub env: Vec<String>,
    /// The runtime's own environment, which is the user's.
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Launch {
    Program {
        command: Vec<WirePath>,
        steadying_variables: BTreeMap<String, String>,
    },
    /// A request for `path` has the server start a Web Worker from the address `entry`.
    Browser {
        server: SocketAddr,
        path: String,
        entry: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Script {
    pub path: WirePath,
    /// The cases that its text shows.
    pub exports: Vec<String>,
    /// What is at fault if it cannot be imported.
    pub obstacle: Option<Fault>,
}

impl Code {
    pub fn wasm(&self) -> Option<&Wasm> {
        match self {
            Self::Wasmtime { wasm, .. } => Some(wasm),
            Self::JavaScript { wasm, .. } => wasm.as_ref(),
            _ => None,
        }
    }

    /// Has the worker load what was compiled from `module`, if it is one that can.
    pub fn use_compiled(&mut self, module: &Path) {
        if let Self::Wasmtime { is_compiled, wasm, .. } = self {
            (*is_compiled, wasm.module) = (true, WirePath::new(module));
        }
    }
}

impl Job {
    /// Has `program` start the job's executable, if it has one.
    pub fn run_under(&mut self, program: &Path, args: &[OsString]) {
        if let Code::Executable { path } = &mut self.code {
            let words = args.iter().cloned().chain([path.path().into()]);
            self.guest.args.splice(1..1, words.map(|word| word.to_string_lossy().into_owned()));
            *path = WirePath::new(program);
        }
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
    /// Each with the name of the imports that it supplies.
    pub preloads: Vec<(String, WirePath)>,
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
