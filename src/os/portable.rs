//! What remains of the probes on systems other than Linux.

use super::{Observed, Registers, Sampler, Usage, cpu_clocks, wall_ns};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LIBRARY_EXTENSION: &str = std::env::consts::DLL_EXTENSION;

pub struct ThreadProbe;

impl ThreadProbe {
    pub fn new() -> Self {
        Self
    }

    /// With no evidence of waiting, all time off the core has to count as the case's own.
    pub fn read(&self) -> Usage {
        let (process_cpu_ns, cpu_ns) = cpu_clocks();
        let wall_ns = wall_ns();
        Usage { wall_ns, cpu_ns, process_cpu_ns, waited_ns: 0, sleeps: wall_ns }
    }
}

pub struct Ticker;

impl Ticker {
    pub fn start(_interval_ns: u64, _handler: fn(Registers)) -> std::io::Result<Self> {
        Err(std::io::Error::other("sampling needs Linux"))
    }
}

pub struct Pin;

impl Pin {
    pub fn to_current_core() -> Option<Self> {
        None
    }
}

pub fn die_with_parent() {
    let parent = rustix::process::getppid();
    std::thread::spawn(move || {
        while rustix::process::getppid() == parent {
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::KILL);
    });
}

pub fn can_confine_writes() -> bool {
    false
}

pub fn confine_writes(_folder: &Path) {}

pub fn adopt_orphans() {}

pub fn end_orphans() {}

pub fn own_program() -> std::io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn forbids_programs(_folder: &Path) -> bool {
    false
}

pub fn run_observed(
    command: &mut Command,
    _sample_memory: bool,
    _sampler: Option<Sampler>,
) -> std::io::Result<Observed> {
    let started = wall_ns();
    let status = command.status()?;
    Ok(Observed { status, whole_ns: wall_ns() - started, program: None, footprint: None })
}
