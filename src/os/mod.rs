//! Everything that depends on the operating system. A probe that a system lacks gives `None`.

mod cgroup;
mod child;
#[cfg(target_os = "linux")]
mod confine;
pub mod groups;
pub mod interrupt;
#[cfg(target_os = "linux")]
mod linux;
mod maps;
#[cfg(target_os = "linux")]
mod orphans;
#[cfg(not(target_os = "linux"))]
mod portable;
mod probes;
#[cfg(target_os = "linux")]
mod sampling;
#[cfg(target_os = "linux")]
mod trace;

pub use child::{Child, Silence};
#[cfg(not(target_os = "linux"))]
pub use portable::*;
#[cfg(target_os = "linux")]
pub use {confine::*, linux::*, orphans::*, sampling::Ticker, trace::run_observed};
pub use {maps::*, probes::*};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

/// What a thread has used, as a reading of its counters or the difference of two.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// CPU time of the whole process, this thread included.
    pub process_cpu_ns: u64,
    /// Time spent ready to run, waiting for a core.
    pub waited_ns: u64,
    /// Times that the thread gave up its core to sleep or block.
    pub sleeps: u64,
}

impl Usage {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            wall_ns: self.wall_ns.saturating_sub(earlier.wall_ns),
            cpu_ns: self.cpu_ns.saturating_sub(earlier.cpu_ns),
            process_cpu_ns: self.process_cpu_ns.saturating_sub(earlier.process_cpu_ns),
            waited_ns: self.waited_ns.saturating_sub(earlier.waited_ns),
            sleeps: self.sleeps.saturating_sub(earlier.sleeps),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Footprint {
    pub resident_bytes: u64,
    pub peak_bytes: u64,
}

impl Footprint {
    pub fn beyond(self, baseline: Self) -> Self {
        Self {
            resident_bytes: self.resident_bytes.saturating_sub(baseline.resident_bytes),
            peak_bytes: self.peak_bytes.saturating_sub(baseline.resident_bytes),
        }
    }
}

/// A stretch of a process's address space.
#[derive(Debug, Clone)]
pub struct Mapping {
    pub range: std::ops::Range<u64>,
    pub is_accessible: bool,
    pub is_writable: bool,
    pub is_executable: bool,
    /// Empty for anonymous memory.
    pub file: String,
    pub resident_bytes: u64,
}

/// What a process takes of the things that can run out.
#[derive(Debug, Clone, Copy)]
pub struct Holdings {
    pub private_bytes: u64,
    pub page_table_bytes: u64,
    pub address_bytes: u64,
    pub mappings: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Room {
    pub memory_bytes: u64,
    pub address_bytes: u64,
    pub mappings: u64,
}

/// What it takes to walk the stack of an interrupted thread.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    #[cfg_attr(not(target_arch = "aarch64"), expect(dead_code, reason = "only arm64 has one"))]
    pub lr: u64,
}

/// How often to stop a child, and who then gets its process id and registers.
pub type Sampler<'a> = (u64, &'a mut dyn FnMut(u32, Registers));

/// What native code and interpreters need of our environment to start at all.
pub fn inherited_variables() -> impl Iterator<Item = (&'static str, std::ffi::OsString)> {
    let names = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];
    names.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    program_in(std::env::split_paths(&std::env::var_os("PATH")?), name)
}

pub fn program_in(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    let can_run = |file: &PathBuf| {
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    std::path::absolute(folders.into_iter().map(|folder| folder.join(name)).find(can_run)?).ok()
}

/// A child process that ran to its end.
pub struct Observed {
    pub status: ExitStatus,
    /// From before the process was created until it was gone.
    pub whole_ns: u64,
    /// From the program's entry point to its exit, where the system lets us see them.
    pub program: Option<Usage>,
    pub footprint: Option<Footprint>,
}

#[inline]
pub fn wall_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC)
}

pub fn thread_cpu_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The process's and the thread's, at one moment. An interrupt between the two readings would pass
/// for the work of another thread.
fn cpu_clocks() -> (u64, u64) {
    const LONGEST_GAP_NS: u64 = 5_000;
    let read = || (thread_cpu_ns(), clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), thread_cpu_ns());
    let undisturbed =
        (0..4).map(|_| read()).find(|(before, _, after)| after - before < LONGEST_GAP_NS);
    let (_, process_ns, thread_ns) = undisturbed.unwrap_or_else(read);
    (process_ns, thread_ns)
}

/// Through libc, because under valgrind rustix finds a vDSO that is not there, and crashes.
#[inline]
fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn lower_limit(resource: Resource, most: u64) {
    let limit = getrlimit(resource);
    let current = Some(limit.current.map_or(most, |current| current.min(most)));
    // Lowering a soft limit cannot be refused.
    let _ = setrlimit(resource, Rlimit { current, ..limit });
}

/// A crash leaves no core file, and when memory runs out, Linux kills this process before others.
pub fn be_expendable() {
    lower_limit(Resource::Core, 0);
    // Without that file, it picks the largest, which is probably the same.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Keeps endless output from filling the disk.
pub fn limit_files(largest_bytes: u64) {
    lower_limit(Resource::Fsize, largest_bytes);
}

pub fn largest_stack() -> u64 {
    getrlimit(Resource::Stack).maximum.unwrap_or(u64::MAX)
}

/// The room for a main thread's stack is set aside when its program starts.
pub fn give_stack(command: &mut Command, bytes: u64) {
    let limit = getrlimit(Resource::Stack);
    if limit.current.is_some_and(|current| current < bytes) {
        let raised = Rlimit { current: Some(bytes), ..limit };
        // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Stack, raised)?)) };
    }
}

/// Each instance keeps its folders open.
pub fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    // If this is refused, running out says so later.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Writes out what native code has left in C's stream buffers.
pub fn flush_c_streams() {
    // SAFETY: a null stream asks `fflush` for all open streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned)
}
