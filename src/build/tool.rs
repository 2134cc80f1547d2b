//! Runs compilers and build commands.

use crate::os::{groups, interrupt};
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// More of a compiler's output than anybody reads.
const MOST_LINES: usize = 200;
const MOST_PAUSE: Duration = Duration::from_millis(20);
/// make, for one, removes the file that it was writing.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);

pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// A user's own build command, which says what it has to on standard error.
pub fn shell(script: &str, folder: &Path, prepare: impl FnOnce(&mut Command)) -> Result<()> {
    let mut shell = Command::new("sh");
    // Standard output is for results alone.
    shell.args(["-c", script]).current_dir(folder).stdin(Stdio::null()).stdout(std::io::stderr());
    prepare(&mut shell);
    let status = status(&mut shell, |_| true)?;
    ensure!(
        status.success(),
        "the build command `{script}` failed ({status}); its output is above"
    );
    Ok(())
}

pub fn run(command: &mut Command) -> Result<Ran> {
    run_watched(command, |_| true)
}

/// `may_go_on` hears how long the command has been running, and can end it.
pub fn run_watched(command: &mut Command, may_go_on: impl FnMut(Duration) -> bool) -> Result<Ran> {
    let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdin(Stdio::null()).stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?);
    let status = status(command, may_go_on)?;
    let [stdout, stderr] = outputs.map(read);
    let stderr = stderr?;
    let mut lines: Vec<&str> = stderr.lines().take(MOST_LINES).collect();
    lines.extend(stderr.lines().nth(MOST_LINES).map(|_| "…"));
    Ok(Ran { succeeded: status.success(), stdout: stdout?, stderr: lines.join("\n") })
}

/// Like [`run_watched`], with the command's own streams.
fn status(
    command: &mut Command,
    mut may_go_on: impl FnMut(Duration) -> bool,
) -> Result<ExitStatus> {
    // In a group of its own, all that it starts can be stopped with it.
    let spawned = command.process_group(0).spawn();
    let mut child =
        spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let _guard = groups::Guard::of(&child);
    let (group, started) = (Pid::from_child(&child), Instant::now());
    let mut asked_to_end: Option<Instant> = None;
    // A signal fails only if they are gone already.
    let send = |signal| _ = kill_process_group(group, signal);
    loop {
        let status = child.try_wait()?;
        match (status, asked_to_end) {
            (Some(status), None) => return Ok(status),
            (None, None) if interrupt::requested() || !may_go_on(started.elapsed()) => {
                send(Signal::TERM);
                asked_to_end = Some(Instant::now());
            }
            // A shell ends at once, before what it started has cleaned up.
            (_, Some(then))
                if then.elapsed() > TIME_TO_CLEAN_UP || test_kill_process_group(group).is_err() =>
            {
                send(Signal::KILL);
                return Ok(child.wait()?);
            }
            _ => {}
        }
        std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_micros(500), MOST_PAUSE));
    }
}

fn read(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(crate::limits::Limit::Output.get()).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
