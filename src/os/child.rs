//! A child process in a group of its own, which has a deadline and leaves nothing behind.

use super::{groups, interrupt};
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpgid,
};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// make, for one, removes the file that it was writing.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);

/// Dropping it kills its whole group.
pub struct Child {
    process: std::process::Child,
    spares_group: bool,
    _guard: groups::Guard,
}

/// Why a wait ended without what it was for.
pub enum Silence {
    TimedOut,
    Died(ExitStatus),
    Interrupted,
    Failed(io::Error),
}

impl From<io::Error> for Silence {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

impl Child {
    /// A group of its own keeps Ctrl-C from it, and lets us kill whatever it starts.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let process = command.process_group(0).spawn()?;
        Ok(Self { _guard: groups::Guard::of(&process), process, spares_group: false })
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Asks `poll` until it gives something. That hears how long the wait has been, and should
    /// block for a moment.
    pub fn wait_for<T>(
        &mut self,
        timeout: Option<Duration>,
        mut poll: impl FnMut(Duration) -> io::Result<Option<T>>,
    ) -> Result<T, Silence> {
        let started = Instant::now();
        while !interrupt::requested() {
            if let Some(found) = poll(started.elapsed())? {
                return Ok(found);
            } else if let Some(status) = self.process.try_wait()? {
                return Err(Silence::Died(status));
            } else if timeout.is_some_and(|timeout| started.elapsed() > timeout) {
                return Err(Silence::TimedOut);
            }
        }
        Err(Silence::Interrupted)
    }

    /// Waits for its end. `None` if it had to be stopped. One that ends by itself may leave
    /// daemons, as build tools do.
    pub fn finish(
        mut self,
        timeout: Option<Duration>,
        mut waiting: impl FnMut(Duration),
    ) -> Option<ExitStatus> {
        let ended = self.wait_for::<()>(timeout, |elapsed| {
            waiting(elapsed);
            std::thread::sleep((elapsed / 20).clamp(Duration::from_micros(500), LONGEST_PAUSE));
            Ok(None)
        });
        if let Err(Silence::Died(status)) = ended {
            self.spares_group = true;
            return Some(status);
        }
        let (group, asked) = (Pid::from_child(&self.process), Instant::now());
        // It fails only if they are gone already.
        let _ = kill_process_group(group, Signal::TERM);
        // A shell ends at once, before what it started has cleaned up.
        while asked.elapsed() < TIME_TO_CLEAN_UP && test_kill_process_group(group).is_ok() {
            let _ = self.process.try_wait();
            std::thread::sleep(LONGEST_PAUSE);
        }
        None
    }

    /// Ends it from another thread, which may be waiting for it.
    pub fn killer(&self) -> impl Fn() + Send + Sync + use<> {
        let group = Pid::from_child(&self.process);
        // It fails only if they are gone already.
        move || _ = kill_process_group(group, Signal::KILL)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.spares_group {
            self.killer()();
            let _ = self.process.wait();
            // What it had started is ours now.
            while let Ok(Some(_)) = waitpgid(Pid::from_child(&self.process), WaitOptions::empty()) {
            }
        }
    }
}
