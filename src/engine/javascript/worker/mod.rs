//! The worker for JavaScript runtimes, whose files lie beside this one.
//!
//! On Node and Bun, our own worker turns into the runtime, which keeps its socket, files and limits.
//! For a browser it stays, and relays.

mod relay;

use crate::inspect::host_calls::HostCall;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job, Launch, Purpose, WirePath};
use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};
use std::convert::Infallible;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use strum::IntoEnumIterator;

macro_rules! files {
    ($($name:literal),*) => { &[$((concat!($name, ".mjs"), include_str!(concat!($name, ".mjs")))),*] };
}

/// Their names and texts.
pub const FILES: &[(&str, &str)] = files!(
    "browser",
    "bun",
    "context",
    "calls",
    "counting",
    "events",
    "host",
    "module",
    "node",
    "node-coverage",
    "node-files",
    "node-profiler",
    "page",
    "process",
    "protocol",
    "results",
    "returned",
    "script",
    "steady",
    "timer",
    "unfinished",
    "wasi",
    "watch",
    "worker"
);
/// It takes a descriptor to read the job from, and that of the socket.
pub const PROCESS_ENTRY: &str = "process.mjs";

/// Returns only if the runtime could not be started, or has ended.
pub fn hand_over(launch: &Launch, job: &Job, outputs: &Outputs) -> Fault {
    // Start-up is measured as users get it.
    let is_steadied = job.purpose != Purpose::Phases;
    let Err(error) = match launch {
        Launch::Program { command, steadying_variables } => {
            let mut program = Command::new(command[0].path());
            program.args(command[1..].iter().map(WirePath::path));
            program.envs(steadying_variables.iter().filter(|_| is_steadied));
            execute(program, job, &message(job))
                .with_context(|| format!("cannot run {}", command[0].path().display()))
        }
        Launch::Browser { server, path, entry } => relay::run(
            &relay::Order { server: *server, path, entry, is_steadied },
            message(job),
            outputs,
        ),
    };
    error.into()
}

/// The job, with the names of the host calls in the order of their numbers.
fn message(job: &Job) -> String {
    let calls: Vec<String> = HostCall::iter().map(|call| format!("{call:?}")).collect();
    let mut message = serde_json::json!(job);
    message["host_calls"] = calls.into();
    message.to_string()
}

fn execute(mut program: Command, job: &Job, message: &str) -> Result<Infallible> {
    // An argument holds only 128 KiB, and would show the guest's environment to every user.
    let mut file = tempfile::tempfile_in(job.folder.path())?;
    file.write_all(message.as_bytes())?;
    file.rewind()?;
    fcntl_setfd(&file, FdFlags::empty())?;
    // Standard input is the script's, and Node makes it non-blocking as soon as that is looked at.
    let socket = rustix::io::dup(std::io::stdin())?;
    let descriptors = [file.as_raw_fd(), socket.as_raw_fd()].map(|own| own.to_string());
    Err(program.args(descriptors).stdin(job.open_stdin()?).exec().into())
}
