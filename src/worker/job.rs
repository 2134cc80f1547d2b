//! All that a worker is told of its variant.

use super::fault::Fault;
use crate::inspect::ownership::Ownership;
use crate::inspect::{Drive, Stub};
use crate::value::Rule;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub setup: Setup,
    pub drive: Drive,
    /// One rule per result. Without rules, every call must end exactly like the first.
    pub rules: Option<Vec<Rule>>,
    /// Whether standard output, standard error and the returned bytes must be the same on every call.
    pub watched: [bool; 3],
    /// The file that takes a call's returned bytes.
    pub returned: WirePath,
    pub guest: Guest,
    /// The arguments that are bytes, in their order.
    pub payloads: Vec<WirePath>,
    pub ownership: Ownership,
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
    /// Only the results matter.
    Check,
    Memory,
    /// Count fuel, with clocks, random numbers and floats made deterministic.
    Fuel,
    /// Note the modules that a script compiles.
    Modules,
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

/// What one kind of engine needs besides.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Setup {
    Wasmtime {
        flags: String,
        is_compiled: bool,
        wasm: Wasm,
    },
    JavaScript {
        launch: Launch,
        code: JavaScriptCode,
    },
    CommandLine(OnRuntime),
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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JavaScriptCode {
    Wasm(Wasm),
    Script(Script),
}

/// A module or component for another runtime's command line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OnRuntime {
    pub command_line: CommandLine,
    pub module: WirePath,
    /// One of the same kind that does nothing, to see the runtime on its own.
    pub empty_module: WirePath,
    /// Of the signals of a core module, which times itself.
    pub mark: Option<[u8; 8]>,
    /// As in [`Driven`].
    pub texts: Vec<String>,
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
    /// Each module that it is known to compile, and the copy to compile in its place.
    pub copies: Vec<[WirePath; 2]>,
}

/// Where the counting copy of a script's module lies.
pub fn copy_path(module: &Path) -> PathBuf {
    module.with_extension("counting.wasm")
}

impl Setup {
    /// The modules besides the guest that are compiled with it.
    pub fn helpers(&self) -> Vec<PathBuf> {
        let Self::Wasmtime { wasm: Wasm { kind: WasmKind::Core(driven), .. }, .. } = self else {
            return Vec::new();
        };
        let all = driven.supplier.iter().chain(&driven.preloads).chain([&driven.driver]);
        all.map(WirePath::path).collect()
    }

    pub fn use_copies(&mut self, modules: &[PathBuf]) {
        if let Self::JavaScript { code: JavaScriptCode::Script(script), .. } = self {
            let both =
                |module: &PathBuf| [module, &copy_path(module)].map(|file| WirePath::new(file));
            script.copies = modules.iter().map(both).collect();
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
    pub fn read_payloads(&self) -> std::io::Result<Vec<Vec<u8>>> {
        self.payloads.iter().map(|file| std::fs::read(file.path())).collect()
    }

    pub fn open_stdin(&self) -> std::io::Result<std::fs::File> {
        std::fs::File::open(self.guest.stdin.as_ref().map_or("/dev/null".into(), WirePath::path))
    }

    /// Has `program` start the job's executable, if it has one.
    pub fn run_under(&mut self, program: &Path, args: &[OsString]) {
        if let Setup::Executable { path } = &mut self.setup {
            let words = args.iter().cloned().chain([path.path().into()]);
            self.guest.args.splice(1..1, words.map(|word| word.to_string_lossy().into_owned()));
            *path = WirePath::new(program);
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wasm {
    pub module: WirePath,
    pub kind: WasmKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WasmKind {
    Core(Driven),
    Component { stub: Option<Stub> },
}

/// What a core module runs with. See [`crate::inspect::driver`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Driven {
    pub supplier: Option<WirePath>,
    pub preloads: Vec<WirePath>,
    pub driver: WirePath,
    pub texts: Vec<String>,
    /// One export name for each of the guest's memories.
    pub memories: Vec<String>,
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
