//! Engines that are other programs. The worker turns into one, which keeps its socket, files and
//! limits, and speaks the protocol from then on.

mod node;

use super::protocol::{Fault, Job, Wasm, WirePath};
use crate::inspect::Drive;
use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};
use std::convert::Infallible;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

pub const ALL: [&External; 1] = [&node::ENGINE];

/// All that the rest of wasmbench knows of such an engine.
#[derive(Debug)]
pub struct External {
    pub name: &'static str,
    /// What has to be installed, such as `Node.js 20 or later`.
    pub needs: &'static str,
    /// Its program, or what to do about the lack of it.
    pub find: fn() -> Result<PathBuf, String>,
    pub flags: &'static [&'static str],
    /// The names and contents of its worker's files. After the flags, the program gets the first of
    /// them, and then a descriptor to read the job from.
    pub files: &'static [(&'static str, &'static str)],
    /// How long a new worker runs before it is timed, which lets a JIT compile the calling code.
    pub warmup_ns: f64,
    /// Whether the program runs a `<stem>.js` beside the module.
    pub runs_scripts: bool,
    /// Why it cannot drive a module that way, if it cannot.
    pub lacks: fn(&Wasm, &Drive) -> Option<&'static str>,
}

/// Returns only if the program could not be started.
pub fn replace_this_process(command: &[WirePath], job: &Job) -> Fault {
    let failed = || format!("cannot run {}", command[0].path().display());
    let Err(error) = execute(command, job).with_context(failed);
    error.into()
}

fn execute(command: &[WirePath], job: &Job) -> Result<Infallible> {
    // An argument holds only 128 KiB, and would show the guest's environment to every user.
    let mut file = tempfile::tempfile_in(job.folder.path())?;
    file.write_all(&serde_json::to_vec(job)?)?;
    file.rewind()?;
    fcntl_setfd(&file, FdFlags::empty())?;
    let mut program = Command::new(command[0].path());
    program.args(command[1..].iter().map(WirePath::path)).arg(file.as_raw_fd().to_string());
    Err(program.exec().into())
}
