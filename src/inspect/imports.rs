//! Which imports we supply, and what to tell the user about the rest.

use super::host_calls::HostCall;
use super::{Import, Shape};
use crate::text;
use serde::{Deserialize, Serialize};

/// What stands in for the imports that nothing supplies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stub {
    /// Unknown imports trap when they are called
    Trap,
    /// Unknown imports do nothing and return zero
    Zero,
}

pub const WASI_MODULES: [&str; 2] = ["wasi_snapshot_preview1", "wasi_unstable"];

/// What code needs of its surroundings.
#[derive(Debug, Clone, Default)]
pub struct Uses {
    pub host: bool,
    pub files: bool,
    pub clock: bool,
    pub random_numbers: bool,
    /// Go finds a folder only by an absolute name, and takes the first for its working folder.
    pub absolute_folders: bool,
    /// Its imports that report to a counting pass.
    pub reports: Vec<HostCall>,
}

pub const RANDOM_NUMBERS: [&str; 2] = ["random_get", "seed"];

impl Uses {
    pub fn of(shape: &Shape) -> Self {
        let imports = |names: &[&str], interface: &str| {
            let is_named = |import: &Import| names.iter().any(|name| import.name.starts_with(name));
            shape
                .imports
                .iter()
                .any(|import| is_named(import) || import.module.starts_with(interface))
        };
        let calls = shape.imported_functions().filter_map(|(import, _)| import.host_call());
        Self {
            host: !shape.imports.is_empty(),
            files: imports(&["path_", "fd_readdir"], "wasi:filesystem"),
            clock: imports(&["clock_time_get", "Date.now", "performance.now"], "wasi:clocks"),
            random_numbers: imports(&RANDOM_NUMBERS, "wasi:random"),
            absolute_folders: shape.is_go,
            reports: calls.filter(|call| call.pass().is_some()).collect(),
        }
    }
}

impl Import {
    pub fn host_call(&self) -> Option<HostCall> {
        Some(HostCall::imported_as(&self.module, &self.name)?.0)
    }

    pub fn is_wasi(&self) -> bool {
        WASI_MODULES.contains(&self.module.as_str())
    }

    /// Some runtimes have more functions under WASI's name.
    pub fn is_standard_wasi(&self) -> bool {
        const NAMES: &str = "args_get args_sizes_get clock_res_get clock_time_get environ_get \
            environ_sizes_get fd_advise fd_allocate fd_close fd_datasync fd_fdstat_get \
            fd_fdstat_set_flags fd_fdstat_set_rights fd_filestat_get fd_filestat_set_size \
            fd_filestat_set_times fd_pread fd_prestat_dir_name fd_prestat_get fd_pwrite fd_read \
            fd_readdir fd_renumber fd_seek fd_sync fd_tell fd_write path_create_directory \
            path_filestat_get path_filestat_set_times path_link path_open path_readlink \
            path_remove_directory path_rename path_symlink path_unlink_file poll_oneoff proc_exit \
            proc_raise random_get sched_yield sock_accept sock_recv sock_send sock_shutdown";
        self.is_wasi() && NAMES.split(' ').any(|name| name == self.name)
    }
}

/// Says which function imports of a core module nobody supplies, if there are any.
pub fn unsupplied(shape: &Shape, is_preloaded: impl Fn(&str) -> bool) -> Option<String> {
    let missing = from_the_user(shape).filter(|import| !is_preloaded(&import.module));
    let names: Vec<String> =
        missing.map(|import| format!("{}.{}", import.module, import.name)).collect();
    (!names.is_empty()).then(|| missing_message(&names))
}

/// The functions that need a preload or a stub.
pub fn from_the_user(shape: &Shape) -> impl Iterator<Item = &Import> {
    let imports = shape.imported_functions().map(|(import, _)| import);
    imports.filter(|import| !import.is_wasi() && import.host_call().is_none())
}

pub fn missing_message(names: &[String]) -> String {
    let any =
        |marks: &[&str]| names.iter().any(|name| marks.iter().any(|mark| name.contains(mark)));
    let minified = names.iter().all(|name| name.starts_with("a."));
    let advice = if any(&["gojs.", "go.runtime."]) {
        "It was built by Go for JavaScript; rebuild it with GOOS=wasip1 GOARCH=wasm"
    } else if any(&["__wbindgen", "__wbg_"]) {
        "It was built with wasm-bindgen, and runs only through its JavaScript. `wasmbench init . \
         --lang js` writes a script that calls it; run that"
    } else if minified || any(&["emscripten", "env.__syscall", "env.invoke_", "env._abort_js"]) {
        "It was built by Emscripten for JavaScript. `wasmbench init . --lang js` writes a script \
         that calls it; run that, or rebuild it with -sSTANDALONE_WASM"
    } else if any(&["wasi.thread-spawn"]) {
        "wasi-threads is not supported; rebuild it for a single thread"
    } else if names.iter().all(|name| name.contains('#') || !name.contains('.')) {
        "Compose it with a component that exports them"
    } else {
        "Supply them with --preload; `wasmbench imports MODULE` prints a file to start from"
    };
    format!(
        "missing imports: {}. {advice}, or pass --stub-imports trap or --stub-imports zero",
        text::some_of(names)
    )
}
