//! One worker process: requests with a deadline, and an end that leaves nothing behind.

use crate::judge::Captured;
use crate::limits::{self, Limit};
use crate::os::{self, groups, interrupt};
use crate::worker::protocol::{self, Reply, Request};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// How soon a deadline, Ctrl-C or a silent death is noticed.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    pub captured: Captured,
    _guard: groups::Guard,
}

/// valgrind, to run a worker or an executable twin under.
pub struct Wrapper {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Where it writes.
    pub folder: PathBuf,
}

/// Why a worker gave no reply.
pub enum Silence {
    TimedOut,
    Died(ExitStatus),
    Interrupted,
    /// At a limit.
    Stopped(io::Error),
    Io(io::Error),
}

impl From<io::Error> for Silence {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Worker {
    pub fn spawn(
        scratch: &Path,
        folder: &Path,
        env: &BTreeMap<String, String>,
        wrapper: Option<&Wrapper>,
        stack_bytes: Option<u64>,
    ) -> io::Result<Self> {
        os::adopt_orphans();
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let outputs = [tempfile::tempfile_in(scratch)?, tempfile::tempfile_in(scratch)?];
        for file in &outputs {
            // Emptying the file then also rewinds every writer.
            fcntl_setfl(file, OFlags::APPEND)?;
        }
        let own_program = os::own_program()?;
        let mut command = Command::new(wrapper.map_or(&own_program, |wrapper| &wrapper.program));
        command.env_clear();
        if let Some(bytes) = stack_bytes {
            os::give_stack(&mut command, bytes);
        }
        if let Some(wrapper) = wrapper {
            command.args(&wrapper.args).arg(own_program);
            command.env(protocol::VALGRIND_FOLDER_VARIABLE, &wrapper.folder);
        }
        let child = command
            .arg(protocol::COMMAND)
            .envs(os::inherited_variables())
            // Our own may be relative, or of no use; and this one is removed afterwards.
            .env("TMPDIR", scratch)
            .envs(env)
            .env(protocol::PADDING_VARIABLE, "x".repeat(rand::random_range(0..4096)))
            .env(limits::VARIABLE, limits::for_worker())
            .current_dir(folder)
            .stdin(OwnedFd::from(theirs))
            .stdout(outputs[0].try_clone()?)
            .stderr(outputs[1].try_clone()?)
            // A group of its own keeps Ctrl-C from it, and lets us kill whatever it forks.
            .process_group(0)
            .spawn()?;
        let (socket, _guard) = (BufReader::new(ours), groups::Guard::of(&child));
        Ok(Self { child, socket, captured: Captured(outputs), _guard })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// `watch` is called every second of the wait, and can end it.
    pub fn ask(
        &mut self,
        request: &Request,
        timeout: Option<Duration>,
        watch: impl Fn() -> io::Result<()>,
    ) -> Result<Reply, Silence> {
        let mut line = serde_json::to_vec(request).map_err(io::Error::from)?;
        line.push(b'\n');
        let (asked, mut watched) = (Instant::now(), 0);
        // A worker that is gone shows as the end of the stream, below.
        let _ = self.socket.get_ref().write_all(&line);
        line.clear();
        while !interrupt::requested() {
            match self.socket.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    self.check_outputs()?;
                    return Ok(serde_json::from_slice(&line).map_err(io::Error::from)?);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // The socket closes a moment before the exit status is there.
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
            if let Some(status) = self.child.try_wait()? {
                return Err(Silence::Died(status));
            }
            if timeout.is_some_and(|timeout| asked.elapsed() > timeout) {
                return Err(Silence::TimedOut);
            }
            self.check_outputs()?;
            if asked.elapsed().as_secs() > watched {
                watch().map_err(Silence::Stopped)?;
                watched = asked.elapsed().as_secs();
            }
        }
        Err(Silence::Interrupted)
    }

    /// The kernel's limit is only a backstop: it is higher, and Node ignores its signal.
    fn check_outputs(&self) -> Result<(), Silence> {
        self.captured.0.iter().try_for_each(|file| {
            Limit::Output.check(file.metadata()?.len(), "its output").map_err(Silence::Stopped)
        })
    }

    /// Ends the worker from another thread, which may be waiting for its reply.
    pub fn killer(&self) -> impl Fn() + Send + Sync + use<> {
        let group = Pid::from_child(&self.child);
        // It fails only if the worker is gone already.
        move || _ = kill_process_group(group, Signal::KILL)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.killer()();
        let _ = self.child.wait();
        // What it had forked is ours now.
        while let Ok(Some(_)) = waitpgid(Pid::from_child(&self.child), WaitOptions::empty()) {}
        for file in &self.captured.0 {
            // On closing a file that was once emptied, ext4 would write what it holds to the disk.
            let _ = file.set_len(0);
        }
    }
}
