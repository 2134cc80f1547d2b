//! Node.js as an engine: the worker turns into `worker.cjs`, keeping its socket, files and limits.

use super::protocol::{Fault, Job};
use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};
use std::convert::Infallible;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// They go into one folder. Node runs the last.
pub const SCRIPTS: [(&str, &str); 4] = [
    ("files.cjs", include_str!("files.cjs")),
    ("protocol.cjs", include_str!("protocol.cjs")),
    ("timer.cjs", include_str!("timer.cjs")),
    ("worker.cjs", include_str!("worker.cjs")),
];

/// Returns only if Node could not be started.
pub fn replace_this_process(node: &Path, script: &Path, job: &Job) -> Fault {
    let Err(error) =
        execute(node, script, job).with_context(|| format!("cannot run {}", node.display()));
    error.into()
}

fn execute(node: &Path, script: &Path, job: &Job) -> Result<Infallible> {
    // An argument holds only 128 KiB, and would show the guest's environment to every user.
    let mut file = tempfile::tempfile_in(script.with_file_name(""))?;
    file.write_all(&serde_json::to_vec(job)?)?;
    file.rewind()?;
    fcntl_setfd(&file, FdFlags::empty())?;
    let mut command = Command::new(node);
    // V8 would tier up on another thread at a time of its own choosing; this starts at the top.
    command.args(["--no-liftoff", "--no-wasm-lazy-compilation", "--no-warnings", "--expose-gc"]);
    // A WASI call that takes the fast path and sets off a collection crashes Node 20 and 22.
    command.arg("--no-turbo-fast-api-calls");
    Err(command.arg(script).arg(file.as_raw_fd().to_string()).exec().into())
}
