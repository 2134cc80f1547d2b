//! The entries of this program as a worker.

use super::{command_line, harness, javascript, native, wasmtime};
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job, Setup};
use crate::worker::{self, Engines, Program};
use crate::{files, os};
use anyhow::{Result, anyhow};
use std::path::Path;

pub fn be_worker() -> Result<()> {
    worker::main(Engines { program, compile: wasmtime::compile })
}

fn program(job: &Job, outputs: &Outputs) -> Result<Box<dyn Program>, Fault> {
    match &job.setup {
        Setup::Wasmtime { flags, is_compiled, wasm } => {
            wasmtime::program(job, flags, *is_compiled, wasm, outputs)
        }
        Setup::JavaScript { launch, .. } => {
            Err(javascript::worker::hand_over(launch, job, outputs))
        }
        Setup::CommandLine(code) => command_line::program(job, code, outputs),
        Setup::Library { path, shim, returns_exit_code } => {
            native::program(job, path.path(), &shim.path(), *returns_exit_code, outputs)
        }
        Setup::Executable { path } => Ok(Box::new(native::Executable::new(job, path.path()))),
        Setup::Harness { command } => Ok(Box::new(harness::Harness::new(job, command, outputs))),
    }
}

/// The hidden command [`worker::protocol::LIST_COMMAND`].
pub fn list_cases(code: &Path) -> Result<()> {
    os::die_with_parent();
    os::confine_writes(&std::env::temp_dir());
    if files::is_module(code) {
        let more: Vec<_> = std::env::args_os().skip(3).collect();
        let project = more.first().map(Path::new).zip(more.get(1).and_then(|name| name.to_str()));
        return Ok(wasmtime::list_cases(code, project)?);
    } else if files::is_javascript(code) {
        return javascript::list_cases(code);
    }
    native::list_cases(code).map_err(|fault| match fault {
        Fault::Error(cause) => anyhow!(cause),
        other => anyhow!("{other:?}"),
    })
}
