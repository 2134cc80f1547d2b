//! Node.js as an engine: the worker turns into `worker.js`, keeping its socket, files and limits.

use super::protocol::{Fault, Job};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Returns only if Node could not be started.
pub fn replace_this_process(node: &Path, job: &Job) -> Fault {
    let job = serde_json::to_string(job).unwrap_or_default();
    let mut command = Command::new(node);
    // V8 would tier up on another thread at a time of its own choosing; this starts at the top.
    command.args(["--no-liftoff", "--no-wasm-lazy-compilation", "--no-warnings", "--expose-gc"]);
    // A WASI call that takes the fast path and sets off a collection crashes Node 20 and 22.
    command.arg("--no-turbo-fast-api-calls");
    let error = command.args(["-e", include_str!("worker.js"), &job]).exec();
    Fault::Error(format!("cannot run {}: {error}", node.display()))
}
