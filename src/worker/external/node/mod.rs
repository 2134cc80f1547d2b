//! V8, from Node.js.

use super::External;
use crate::inspect::Drive;
use crate::os;
use crate::value::Type;
use crate::worker::protocol::Wasm;
use std::path::PathBuf;

pub const ENGINE: External = External {
    name: "node",
    needs: "Node.js 20 or later",
    find,
    flags: &[
        "--no-wasm-lazy-compilation",
        // A WASI call that takes the fast path and sets off a collection crashes Node 20 and 22.
        "--no-turbo-fast-api-calls",
        "--no-warnings",
        "--expose-gc",
    ],
    files: &[
        ("worker.cjs", include_str!("worker.cjs")),
        ("files.cjs", include_str!("files.cjs")),
        ("protocol.cjs", include_str!("protocol.cjs")),
        ("timer.cjs", include_str!("timer.cjs")),
    ],
    warmup_ns: 8e6,
    runs_scripts: true,
    lacks,
};

fn find() -> Result<PathBuf, String> {
    match std::env::var_os("NODE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        Some(folder) => {
            os::program_in([folder.clone(), folder.join("bin")], "node").ok_or_else(|| {
                format!(
                    "NODE_DIR is {}, which holds no `node`; correct or unset it",
                    folder.display()
                )
            })
        }
        None => os::on_path("node").ok_or("put `node` on PATH, or its folder in NODE_DIR".into()),
    }
}

fn lacks(wasm: &Wasm, drive: &Drive) -> Option<&'static str> {
    let returns_other = drive.export().is_some_and(|export| export.results.contains(&Type::Other));
    match wasm.is_component {
        true => Some("Node cannot run components"),
        false => returns_other.then_some("Node cannot return a vector or reference to us"),
    }
}
