//! Drives a library's `native_entry` as the twin of a WASI command.
//!
//! Each call loads the library in a fresh fork of the worker. That is the native counterpart of a
//! fresh instance, and it lets the twin call `exit`.

use crate::os::{self, Footprint};
use crate::worker::protocol::{Answer, Ending, Fault, Job, Purpose, Reply};
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{Program, events, open_stdin, sampler};
use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::OnceLock;

/// A `native_entry(void)` just ignores the registers that hold `main`'s arguments.
type Entry = extern "C" fn(c_int, *mut *mut c_char) -> c_int;

pub struct CommandTwin {
    job: Job,
    path: PathBuf,
    returns_exit_code: bool,
}

/// What the forked child needs when the twin exits.
struct Child {
    report: File,
    meter: Meter,
    baseline: Option<Footprint>,
}

static CHILD: OnceLock<Child> = OnceLock::new();

impl CommandTwin {
    pub fn new(job: &Job, path: PathBuf, returns_exit_code: bool) -> Self {
        Self { job: job.clone(), path, returns_exit_code }
    }

    fn run_in_fork(&self) -> Reply {
        let mut report = tempfile::tempfile_in(self.job.folder.path())?;
        let started = os::wall_ns();
        // SAFETY: this worker has one thread and holds no lock, so the child can do anything.
        let pid = match unsafe { libc::fork() } {
            ..0 => return Err(io::Error::last_os_error().into()),
            0 => self.be_the_child(report),
            pid => rustix::process::Pid::from_raw(pid),
        };
        let status = rustix::process::waitpid(pid, rustix::process::WaitOptions::empty())?;
        let ending =
            Ending::from(ExitStatus::from_raw(status.map_or(0, |(_, status)| status.as_raw())));
        let mut text = String::new();
        report.rewind()?;
        report.read_to_string(&mut text)?;
        let mut answer = match (serde_json::from_str::<Reply>(&text), &ending) {
            (Ok(Ok(answer)), _) => answer,
            (Ok(fault), Ending::Exited(0)) => return fault,
            (Err(_), Ending::Exited(0)) => {
                return Err(Fault::Error("it ended with `_exit`; call `exit` or return".into()));
            }
            _ => Answer::default(),
        };
        answer.timing.total_ns = os::wall_ns() - started;
        Ok(Answer { ending: Some(ending), ..answer })
    }

    fn be_the_child(&self, report: File) -> ! {
        os::die_with_parent();
        let baseline = (self.job.purpose == Purpose::Memory).then(|| {
            os::settle_memory();
            os::reset_peak(std::process::id());
            os::footprint(std::process::id())
        });
        let entry = match self.entry() {
            Ok(entry) => entry,
            Err(fault) => {
                send(&report, &Err(fault));
                std::process::exit(0);
            }
        };
        events::forget_heap();
        // If it cannot be started, the parent finds no samples.
        let _ticker = sampler::start_in_child();
        let mut meter = Meter::new();
        meter.start(0);
        CHILD.get_or_init(|| Child { report, meter, baseline: baseline.flatten() });
        // SAFETY: the handler is a plain function that stays valid until the process ends.
        unsafe { libc::atexit(report_at_exit) };
        let args = self.job.guest.args.iter().map(|arg| CString::new(&**arg).unwrap_or_default());
        let mut args: Vec<*mut c_char> = args.map(CString::into_raw).collect();
        let count = args.len() as c_int;
        args.push(std::ptr::null_mut());
        let code = entry.map_or(0, |entry| {
            timer::begin(Bracket::of(&self.job.drive), 0);
            entry(count, args.as_mut_ptr())
        });
        std::process::exit(if self.returns_exit_code { code } else { 0 })
    }

    /// `None` where the library is only to be loaded.
    fn entry(&self) -> Result<Option<Entry>, Fault> {
        rustix::stdio::dup2_stdin(open_stdin(&self.job)?)?;
        let library = super::library::open(&self.path)?;
        if !self.job.drive.is_command() {
            return Ok(None);
        }
        let missing = "it does not export `int native_entry(void)`; add that, or build the twin \
                       as an executable";
        let address =
            super::library::symbol(library, "native_entry").ok_or(Fault::Error(missing.into()))?;
        // SAFETY: that is the signature of `native_entry` by convention, and the library stays
        // loaded.
        Ok(Some(unsafe { std::mem::transmute::<*const (), Entry>(address) }))
    }
}

extern "C" fn report_at_exit() {
    // A WASI command's `_start` also ends by flushing.
    os::flush_c_streams();
    timer::end(0);
    let Some(child) = CHILD.get() else { return };
    let reply = child.meter.finish(1).map(|timing| {
        let footprint = child
            .baseline
            .and_then(|baseline| Some(os::footprint(std::process::id())?.beyond(baseline)));
        Answer { timing, footprint, ..Answer::default() }
    });
    send(&child.report, &reply);
}

/// A report that cannot be written shows as a missing one.
fn send(mut report: &File, reply: &Reply) {
    let _ = report.write_all(&serde_json::to_vec(reply).unwrap_or_default());
}

impl Program for CommandTwin {
    fn load(&mut self, _recompile: bool) -> Reply {
        if self.job.drive.is_command() {
            return Ok(Answer::default());
        }
        match self.run_in_fork()? {
            Answer { ending: Some(ending), .. } if ending != Ending::Exited(0) => {
                Err(Fault::Deviated { ending, call: 0 })
            }
            answer => Ok(answer),
        }
    }

    fn call(&mut self, _ops: u64) -> Reply {
        self.run_in_fork()
    }
}
