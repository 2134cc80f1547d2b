//! What the parent and a worker say to each other: one line of JSON each way, over a socket that
//! is the worker's standard input. The worker in `engine/javascript/worker/` speaks it too.
//!
//! A worker's standard output and error are files that the parent reads, so nothing that a guest
//! prints can pass for a message. The parent judges each worker's first call in full. After that
//! the worker holds every call to [`Job::rules`] and to the first call's output.

pub use super::fault::{Ending, Fault};
pub use super::job::*;
pub use super::tally::Tally;
pub use super::timing::{Counts, Place, Span, Timing};

use crate::os::Footprint;
use crate::record::{Collections, Frame, Pass, Phase};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The hidden command that makes this program a worker.
pub const COMMAND: &str = "__worker";
/// The most that fits the `n` of any `bench_*(n)`, and the driver's counter.
pub const MOST_OPS: u64 = 1 << 30;
/// The hidden command that has a twin print the cases that it names at run time.
pub const LIST_COMMAND: &str = "__list";
/// A listed case that fails with a message that starts with this is skipped instead.
pub const SKIP_MARK: &str = "wasmbench-skip: ";

/// An environment variable of random length, which shifts the worker's stack and heap.
pub const PADDING_VARIABLE: &str = "WASMBENCH_PADDING";
/// Where a worker under massif has it write snapshots.
pub const VALGRIND_FOLDER_VARIABLE: &str = "WASMBENCH_VALGRIND_FOLDER";

/// A request, which has its own type of reply.
pub trait Ask: Into<Request> {
    type Reply: Serialize + DeserializeOwned;

    fn reply(&self, reply: Result<Self::Reply, Fault>) -> Encoded {
        Encoded::of(reply)
    }
}

pub struct Encoded {
    pub is_fault: bool,
    pub line: Vec<u8>,
}

impl Encoded {
    fn of(reply: Result<impl Serialize, Fault>) -> Self {
        Self { is_fault: reply.is_err(), line: serde_json::to_vec(&reply).unwrap_or_default() }
    }

    pub fn fault(fault: Fault) -> Self {
        Self::of(Err::<(), _>(fault))
    }
}

macro_rules! requests {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $reply:ty;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(tag = "request", rename_all = "snake_case")]
        pub enum Request { $($name($name)),* }

        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl Ask for $name { type Reply = $reply; }

            impl From<$name> for Request {
                fn from(request: $name) -> Self { Self::$name(request) }
            }
        )*
    };
}

requests! {
    /// Compile each module to its [`compiled_path`]. The reply is about the first.
    Compile { flags: String, purpose: Purpose, modules: Vec<WirePath> } -> CodeSizes;
    /// Get the engine ready, up to the point where the memory baseline is taken.
    Start { job: Box<Job> } -> ();
    /// Drop any instance, make a new one and run its one-time set-up.
    Load { recompile: bool } -> Held;
    /// One operation, with its output left in the files.
    Call {} -> Called;
    /// `calls` calls, each with the `n` of a `bench_*(n)`. With `keeps_each`, each one's time is kept.
    Batch { calls: u64, n: u64, pace: Pace, keeps_each: bool } -> Timing;
    /// Sample the stack during the calls that follow, or with 0, stop that.
    SampleEvery { interval_ns: u64 } -> ();

    // An engine is asked what follows only if its abilities say so.
    /// Drop the instance, and from now on load this compiled copy of the module, at other addresses.
    Replace { module: WirePath } -> ();
    /// Seed the random numbers of later instances with this, while fuel is counted.
    Seed { seed: u64 } -> ();
    /// Count the JavaScript too, of a script that is yet to be loaded.
    CountJavaScript {} -> ();
    /// Keep the instance alive, whatever is loaded or called next.
    KeepInstance {} -> ();
    /// Say where the instance's parts lie.
    SurveyInstance {} -> Survey;
    /// One run of a phase that needs no instance.
    TimePhase { phase: Phase } -> Timing;
    /// Drop any instance, and time the making of a new one, with its constructors.
    Instantiate {} -> Timing;
    /// Compile, and time each of Cranelift's passes.
    TimePasses {} -> Vec<Pass>;
    /// Say where the functions lie, and what is called at these offsets in the compiled code.
    LayOut { calls: Vec<u64> } -> Layout;
}

impl Request {
    pub fn unsupported(&self) -> Encoded {
        Encoded::fault(Fault::Unsupported(format!("it has no {self:?}")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// Many calls share a span.
    Together,
    /// A span for each call, with its hooks outside.
    Singly,
    /// The same, and what each call prints is cleared or checked.
    Alone,
}

pub fn compiled_path(module: &Path, purpose: Purpose) -> PathBuf {
    module.with_extension(if purpose == Purpose::Fuel { "fuel.cwasm" } else { "cwasm" })
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CodeSizes {
    pub code_bytes: Option<u64>,
    /// Of each of a core module's functions, in their order.
    pub function_bytes: Vec<u32>,
}

/// What an instance holds.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Held {
    pub linear_bytes: Option<u64>,
    /// Of each linear memory, on a JavaScript runtime.
    pub memory_bytes: Vec<u64>,
    /// What JavaScript's objects take after a collection.
    pub heap_bytes: Option<u64>,
    /// Where the code runs in a child of the worker, that child's memory beyond its baseline.
    pub footprint: Option<Footprint>,
    /// That baseline, where the child is another runtime.
    pub runtime_bytes: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Called {
    pub ending: Ending,
    pub timing: Timing,
    pub held: Held,
    /// What a script or another runtime has spent on each phase so far.
    #[serde(default)]
    pub phase_ns: BTreeMap<Phase, u64>,
}

impl Called {
    pub fn new(ending: Ending, timing: Timing) -> Self {
        Self { ending, timing, held: Held::default(), phase_ns: BTreeMap::new() }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// In the order of their offsets.
    pub functions: Vec<(Range<u64>, String)>,
    pub callees: Vec<Option<Frame>>,
    /// The address that the module's DWARF has for each call.
    pub addresses: Vec<Option<u64>>,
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
