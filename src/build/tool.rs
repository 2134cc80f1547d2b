//! Finds and runs compilers.

use crate::os::interrupt;
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// More of a compiler's output than anybody reads.
const MOST_LINES: usize = 200;

pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Result<Ran> {
    run_watched(command, |_| true)
}

/// `may_go_on` hears how long the command has been running, and can end it.
pub fn run_watched(
    command: &mut Command,
    mut may_go_on: impl FnMut(Duration) -> bool,
) -> Result<Ran> {
    let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdin(Stdio::null()).stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?);
    // In a group of its own, all that it starts can be stopped with it.
    let spawned = command.process_group(0).spawn();
    let mut child =
        spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if interrupt::requested() || !may_go_on(started.elapsed()) {
            // It fails only if they are gone already.
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_micros(500), MOST_PAUSE));
    };
    let [stdout, stderr] = outputs.map(read);
    let stderr = stderr?;
    let mut lines: Vec<&str> = stderr.lines().take(MOST_LINES).collect();
    lines.extend(stderr.lines().nth(MOST_LINES).map(|_| "…"));
    Ok(Ran { succeeded: status.success(), stdout: stdout?, stderr: lines.join("\n") })
}

const MOST_PAUSE: Duration = Duration::from_millis(20);

fn read(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(crate::limits::Limit::Output.get()).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
