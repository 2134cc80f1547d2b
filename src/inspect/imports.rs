//! Which imports we supply, and what to tell the user about the rest.

use super::Shape;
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

pub fn reports(shape: &Shape) -> Vec<&'static str> {
    let is_imported = |name: &&str| {
        shape.imported_functions().any(|own| own.module == "wasmbench" && own.name == *name)
    };
    REPORTS.into_iter().filter(is_imported).collect()
}

fn is_supplied(module: &str, name: &str) -> bool {
    match module {
        "wasi_snapshot_preview1" | "wasi_unstable" => true,
        "wasmbench" => {
            matches!(name, "start" | "stop" | "restart" | "fail" | "counting" | "leave" | "freed")
                || REPORTS.contains(&name)
        }
        "bench" => matches!(name, "start" | "end"),
        "env" => matches!(name, "abort" | "seed" | "trace" | "emscripten_notify_memory_growth"),
        _ => false,
    }
}

/// Says which function imports of a core module nobody supplies, if there are any.
pub fn unsupplied(shape: &Shape) -> Option<String> {
    let missing =
        shape.imported_functions().filter(|import| !is_supplied(&import.module, &import.name));
    let names: Vec<String> =
        missing.map(|import| format!("{}.{}", import.module, import.name)).collect();
    (!names.is_empty()).then(|| missing_message(&names))
}

pub fn missing_message(names: &[String]) -> String {
    let any =
        |marks: &[&str]| names.iter().any(|name| marks.iter().any(|mark| name.contains(mark)));
    let minified = names.iter().all(|name| name.starts_with("a."));
    let advice = if any(&["gojs.", "go.runtime."]) {
        "It was built by Go for JavaScript; rebuild it with GOOS=wasip1 GOARCH=wasm"
    } else if any(&["__wbindgen", "__wbg_"]) {
        "It was built with wasm-bindgen, which needs JavaScript; rebuild it for wasm32-wasip1 \
         without wasm-bindgen"
    } else if minified || any(&["emscripten", "env.__syscall", "env.invoke_", "env._abort_js"]) {
        "It was built by Emscripten for JavaScript; rebuild it with -sSTANDALONE_WASM"
    } else if any(&["wasi.thread-spawn"]) {
        "wasi-threads is not supported; rebuild it for a single thread"
    } else {
        "Define them in the module"
    };
    format!(
        "missing imports: {}. {advice}, or pass --stub-imports trap or --stub-imports zero",
        text::some_of(names)
    )
}
