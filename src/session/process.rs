//! One worker process: requests with a deadline, and an end that leaves nothing behind.

use crate::judge::Captured;
use crate::limits::{self, Limit};
use crate::os::{self, Child, Silence};
use crate::worker::protocol::{self, Fault, Request};
use rustix::fs::{OFlags, fcntl_setfl};
use serde::de::DeserializeOwned;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempPath;

/// How soon a deadline, Ctrl-C or a silent death is noticed.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Worker {
    pub child: Child,
    socket: BufReader<UnixStream>,
    pub captured: Captured,
    /// The last of those files.
    pub returned: TempPath,
}

/// valgrind, to run a worker or an executable twin under.
pub struct Wrapper {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Where it writes.
    pub folder: PathBuf,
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
        let (last, returned) = tempfile::NamedTempFile::new_in(scratch)?.into_parts();
        let outputs = [tempfile::tempfile_in(scratch)?, tempfile::tempfile_in(scratch)?, last];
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
        command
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
            .stderr(outputs[1].try_clone()?);
        let child = Child::spawn(&mut command)?;
        Ok(Self { child, socket: BufReader::new(ours), captured: Captured(outputs), returned })
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// `watch` is called every second of the wait, and can end it.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        timeout: Option<Duration>,
        watch: impl Fn() -> io::Result<()>,
    ) -> Result<Result<T, Fault>, Silence> {
        let mut line = serde_json::to_vec(request).map_err(io::Error::from)?;
        line.push(b'\n');
        // A worker that is gone shows as the end of the stream, below.
        let _ = self.socket.get_ref().write_all(&line);
        line.clear();
        let mut watched_seconds = 0;
        self.child.wait_for(timeout, |elapsed| {
            let read = self.socket.read_until(b'\n', &mut line);
            // The kernel's limit is only a backstop: it is higher, and Node ignores its signal.
            for file in &self.captured.0 {
                Limit::Output.check(file.metadata()?.len(), "its output")?;
            }
            match read {
                Ok(_) if line.ends_with(b"\n") => return Ok(Some(serde_json::from_slice(&line)?)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // The socket closes a moment before the exit status is there.
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
            if std::mem::replace(&mut watched_seconds, elapsed.as_secs()) < elapsed.as_secs() {
                watch()?;
            }
            Ok(None)
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.child.killer()();
        for file in &self.captured.0 {
            // On closing a file that was once emptied, ext4 would write what it holds to the disk.
            let _ = file.set_len(0);
        }
    }
}
