//! Runs a program and stops it twice with `ptrace`: at its entry point and at its exit.
//!
//! What lies between is what a WASI command's `_start` covers. Creating the process, dynamic
//! linking and tearing down the address space stay outside, and memory can be read while the
//! process still has it.

use super::linux::{die_with_parent, parse_schedstat};
use super::probes::{footprint, proc_field};
use super::{Footprint, Observed, Sampler, Usage, sampling, wall_ns};
use libc::c_long;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub fn run_observed(
    command: &mut Command,
    sample_memory: bool,
    mut sampler: Option<Sampler>,
) -> io::Result<Observed> {
    let alarms = sampler.as_ref().map(|(interval_ns, _)| *interval_ns);
    // SAFETY: between fork and exec the closure makes only system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            die_with_parent();
            // Where tracing is forbidden the child just never stops, and `program` stays empty.
            let is_traced = libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) == 0;
            if let Some(interval_ns) = alarms.filter(|_| is_traced) {
                sampling::start_alarms(interval_ns);
            }
            Ok(())
        });
    }
    let started = wall_ns();
    let mut tracee = Tracee { pid: command.spawn()?.id(), sample_memory, ..Tracee::default() };
    loop {
        let status = tracee.wait()?;
        let now = wall_ns();
        if !libc::WIFSTOPPED(status) {
            return Ok(Observed {
                status: ExitStatus::from_raw(status),
                whole_ns: now - started,
                program: tracee.program,
                footprint: tracee.footprint,
            });
        }
        if alarms.is_some() && !tracee.attached {
            sampling::allow_alarms(tracee.pid);
        }
        let mut signal = tracee.handle_stop(status, now);
        if let Some((interval_ns, sample)) = sampler.as_mut().filter(|_| signal == libc::SIGALRM) {
            // The program never sees the signal, so not even a sleep is cut short.
            signal = 0;
            // An alarm that went off while we held it says only where we held it.
            let registers =
                sampling::registers_of(tracee.pid).filter(|_| tracee.at_entry.is_some());
            if let Some(registers) = registers.filter(|own| tracee.held_at.take() != Some(own.pc)) {
                sample(tracee.pid, registers);
                tracee.held_at = (wall_ns() - now > *interval_ns / 2).then_some(registers.pc);
            }
        }
        tracee.request(libc::PTRACE_CONT as _, 0, signal as usize);
    }
}

#[derive(Default)]
struct Tracee {
    pid: u32,
    sample_memory: bool,
    attached: bool,
    /// The entry point, and the word that the breakpoint replaced there.
    breakpoint: Option<(usize, usize)>,
    /// Where it was last stopped, if that was for long.
    held_at: Option<u64>,
    at_entry: Option<Usage>,
    private_bytes_at_entry: Option<u64>,
    program: Option<Usage>,
    footprint: Option<Footprint>,
}

impl Tracee {
    fn wait(&self) -> io::Result<i32> {
        let mut status = 0;
        // SAFETY: `waitpid` writes only to `status`.
        while unsafe { libc::waitpid(self.pid as i32, &mut status, 0) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(status)
    }

    /// Returns the signal to pass on, or 0.
    fn handle_stop(&mut self, status: i32, now: u64) -> i32 {
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        if signal != libc::SIGTRAP {
            return signal;
        }
        if !self.attached {
            let options =
                libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT | libc::PTRACE_O_EXITKILL;
            self.request(libc::PTRACE_SETOPTIONS as _, 0, options as usize);
            self.attached = true;
            self.break_at_entry();
        } else if event == libc::PTRACE_EVENT_EXEC {
            // A wrapper script has handed over to the real program.
            self.break_at_entry();
        } else if event == libc::PTRACE_EVENT_EXIT {
            self.mark_exit(now);
        } else if let Some((entry, word)) = self.breakpoint.take() {
            self.request(libc::PTRACE_POKETEXT as _, entry, word);
            #[cfg(target_arch = "x86_64")]
            self.request(libc::PTRACE_POKEUSER as _, libc::RIP as usize * 8, entry);
            self.held_at = Some(entry as u64);
            self.mark_entry();
        } else {
            return signal;
        }
        0
    }

    fn break_at_entry(&mut self) {
        self.at_entry = None;
        self.breakpoint = self.entry_point().and_then(|entry| {
            let word = self.request(libc::PTRACE_PEEKTEXT as _, entry, 0) as usize;
            let patched = with_breakpoint(word)?;
            (self.request(libc::PTRACE_POKETEXT as _, entry, patched) == 0).then_some((entry, word))
        });
    }

    fn entry_point(&self) -> Option<usize> {
        let vector = std::fs::read(format!("/proc/{}/auxv", self.pid)).ok()?;
        let words: Vec<usize> =
            vector.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect();
        let pairs = words.as_chunks::<2>().0;
        pairs.iter().find(|[key, _]| *key == libc::AT_ENTRY as usize).map(|[_, entry]| *entry)
    }

    fn mark_entry(&mut self) {
        self.private_bytes_at_entry = self.private_bytes();
        // The stop at the exit will count as one sleep.
        self.at_entry = self.usage().map(|usage| Usage {
            sleeps: usage.sleeps + 1,
            wall_ns: wall_ns(),
            ..usage
        });
    }

    fn mark_exit(&mut self, wall_ns: u64) {
        let at_exit = self.usage().map(|usage| Usage { wall_ns, ..usage });
        self.program = at_exit.zip(self.at_entry).map(|(exit, entry)| exit.since(entry));
        self.footprint = self.footprint_since_entry();
    }

    /// Counts private pages only: pages of libc come and go with the kernel's read-ahead.
    fn footprint_since_entry(&self) -> Option<Footprint> {
        let resident_bytes = self.private_bytes()?.saturating_sub(self.private_bytes_at_entry?);
        let whole = footprint(self.pid)?;
        let freed_bytes = whole.peak_bytes - whole.resident_bytes;
        Some(Footprint { resident_bytes, peak_bytes: resident_bytes + freed_bytes })
    }

    fn private_bytes(&self) -> Option<u64> {
        let read = || proc_field(self.pid, "smaps_rollup", "Anonymous:");
        Some(self.sample_memory.then(read)?? * 1024)
    }

    fn usage(&self) -> Option<Usage> {
        let schedstat = std::fs::read_to_string(format!("/proc/{}/schedstat", self.pid)).ok()?;
        let (cpu_ns, waited_ns) = parse_schedstat(&schedstat)?;
        let sleeps = proc_field(self.pid, "status", "voluntary_ctxt_switches:")?;
        // SAFETY: all zeroes are a valid `timespec`, and both calls write only to their locals.
        let time = unsafe {
            let (mut clock, mut time) = (0, std::mem::zeroed::<libc::timespec>());
            if libc::clock_getcpuclockid(self.pid as i32, &mut clock) == 0 {
                libc::clock_gettime(clock, &mut time);
            }
            time
        };
        let process_cpu_ns = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
        Some(Usage { wall_ns: 0, cpu_ns, process_cpu_ns, waited_ns, sleeps })
    }

    fn request(&self, request: i32, address: usize, data: usize) -> c_long {
        // SAFETY: the requests made here act on our stopped child; none touches our own memory.
        unsafe { libc::ptrace(request as _, self.pid, address, data) }
    }
}

fn with_breakpoint(word: usize) -> Option<usize> {
    match std::env::consts::ARCH {
        "x86_64" => Some(word & !0xff | 0xcc),
        "aarch64" => Some(word & !0xffff_ffff | 0xd420_0000),
        _ => None,
    }
}
