//! Drives a library's `native_entry` as the twin of a WASI command.
//!
//! Each call loads the library in a fresh fork of the worker. That is the native counterpart of a
//! fresh instance, and it lets the twin call `exit`.

use crate::os::{self, Footprint};
use crate::worker::protocol::{Called, Counts, Ending, Fault, Held, Job, Purpose, Timing};
use crate::worker::tally::Event;
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{Program, events, sampler};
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

/// What the forked child has to say.
type Report = Result<(Timing, Option<Footprint>), Fault>;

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

    fn run_in_fork(&self) -> Result<Called, Fault> {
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
        let (timing, footprint) = match (serde_json::from_str::<Report>(&text), &ending) {
            (Ok(Ok(measured)), _) => measured,
            (Ok(Err(fault)), Ending::Exited(0)) => return Err(fault),
            (Err(_), Ending::Exited(0)) => {
                return Err(Fault::Error("it ended with `_exit`; call `exit` or return".into()));
            }
            _ => Default::default(),
        };
        let timing = Timing { total_ns: os::wall_ns() - started, ..timing };
        Ok(Called { held: Held { footprint, ..Held::default() }, ..Called::new(ending, timing) })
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
        events::report(|| Some(Event::Initialized));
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
            timer::begin(Bracket::of(&self.job.drive), Counts::NONE);
            entry(count, args.as_mut_ptr())
        });
        std::process::exit(if self.returns_exit_code { code } else { 0 })
    }

    /// `None` where the library is only to be loaded.
    fn entry(&self) -> Result<Option<Entry>, Fault> {
        rustix::stdio::dup2_stdin(self.job.open_stdin()?)?;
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
    timer::end(Counts::NONE);
    let Some(child) = CHILD.get() else { return };
    let reply = child.meter.finish(1).map(|timing| {
        let footprint = child
            .baseline
            .and_then(|baseline| Some(os::footprint(std::process::id())?.beyond(baseline)));
        (timing, footprint)
    });
    send(&child.report, &reply);
}

/// A report that cannot be written shows as a missing one.
fn send(mut report: &File, reply: &Report) {
    let _ = report.write_all(&serde_json::to_vec(reply).unwrap_or_default());
}

impl Program for CommandTwin {
    fn load(&mut self, _recompile: bool) -> Result<Held, Fault> {
        if self.job.drive.is_command() {
            return Ok(Held::default());
        }
        match self.run_in_fork()? {
            Called { ending: Ending::Exited(0), held, .. } => Ok(held),
            Called { ending, .. } => Err(Fault::Deviated { ending, call: 0 }),
        }
    }

    fn call(&mut self, _n: u64) -> Result<Called, Fault> {
        self.run_in_fork()
    }
}
