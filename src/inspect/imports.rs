//! Which imports we supply, and what to tell the user about the rest.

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

/// The imports from `wasmbench` that call for a counting pass.
const REPORTS: [&str; 5] = ["count", "enter", "bytes", "items", "allocated"];

/// AssemblyScript's ways of printing a line, each with whether it goes to standard error.
pub const CONSOLE: [(&str, bool); 5] = [
    ("console.log", false),
    ("console.info", false),
    ("console.debug", false),
    ("console.warn", true),
    ("console.error", true),
];

pub fn reports(shape: &Shape) -> Vec<&'static str> {
    let is_imported = |name: &&str| {
        shape.imported_functions().any(|own| own.module == "wasmbench" && own.name == *name)
    };
    REPORTS.into_iter().filter(is_imported).collect()
}

pub(super) fn is_supplied(module: &str, name: &str) -> bool {
    match module {
        "wasi_snapshot_preview1" | "wasi_unstable" => true,
        "wasmbench" => {
            matches!(
                name,
                "start"
                    | "stop"
                    | "restart"
                    | "elapsed"
                    | "suspend"
                    | "fail"
                    | "counting"
                    | "leave"
                    | "freed"
            ) || REPORTS.contains(&name)
        }
        "bench" => matches!(name, "start" | "end"),
        "env" => {
            matches!(name, "abort" | "seed" | "trace" | "Date.now" | "performance.now")
                || name == "emscripten_notify_memory_growth"
                || CONSOLE.iter().any(|(own, _)| *own == name)
        }
        _ => false,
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
    shape.imported_functions().filter(|import| !is_supplied(&import.module, &import.name))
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
