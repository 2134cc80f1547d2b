//! Scheduler and memory probes on Linux.

use super::{Usage, cpu_clocks, wall_ns};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::Signal;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub const LIBRARY_EXTENSION: &str = "so";

/// Reads the counters of the thread that made it.
pub struct ThreadProbe {
    schedstat: Option<File>,
}

impl ThreadProbe {
    pub fn new() -> Self {
        Self { schedstat: File::open("/proc/thread-self/schedstat").ok() }
    }

    pub fn read(&self) -> Usage {
        let mut buffer = [0; 96];
        let waited_ns = self.schedstat.as_ref().and_then(|file| {
            let length = file.read_at(&mut buffer, 0).ok()?;
            Some(parse_schedstat(str::from_utf8(&buffer[..length]).ok()?)?.1)
        });
        // SAFETY: all zeroes are a valid `rusage`, and `getrusage` writes only into it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage
        };
        let (process_cpu_ns, cpu_ns) = cpu_clocks();
        Usage {
            waited_ns: waited_ns.unwrap_or(0),
            sleeps: usage.ru_nvcsw as u64,
            process_cpu_ns,
            cpu_ns,
            wall_ns: wall_ns(),
        }
    }
}

/// Nanoseconds spent running, and waiting for a core. A kernel that does not count writes zeroes.
pub(super) fn parse_schedstat(text: &str) -> Option<(u64, u64)> {
    let mut fields = text.split_ascii_whitespace().map(str::parse);
    Some((fields.next()?.ok()?, fields.next()?.ok()?)).filter(|counts| *counts != (0, 0))
}

/// Holds this thread, and the processes that it starts, on the core that it is on.
pub struct Pin {
    allowed: CpuSet,
}

impl Pin {
    pub fn to_current_core() -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core).ok()?;
        Some(Self { allowed })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.allowed);
    }
}

/// Has the kernel kill this process when its parent dies, however that happens.
pub fn die_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// This very program, even if a build has replaced its file since it started.
pub fn own_program() -> std::io::Result<PathBuf> {
    match std::env::current_exe() {
        Ok(path) => Ok(if path.exists() { path } else { "/proc/self/exe".into() }),
        // Without /proc, there is still the path that it was started by.
        Err(_) => std::path::absolute(OsStr::from_bytes(rustix::param::linux_execfn().to_bytes())),
    }
}

pub fn forbids_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|own| own.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
