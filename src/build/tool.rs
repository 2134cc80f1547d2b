//! Runs compilers and build commands.

use crate::os::Child;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// More of a compiler's output than anybody reads.
const MOST_LINES: usize = 200;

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
    let status = spawn(&mut shell)?.finish(None, |_| {}).context("interrupted")?;
    ensure!(
        status.success(),
        "the build command `{script}` failed ({status}); its output is above"
    );
    Ok(())
}

pub fn run(command: &mut Command) -> Result<Ran> {
    run_watched(command, None, |_| {})
}

/// The first line that a program prints, if it succeeds in time.
pub fn version(command: &mut Command) -> Option<String> {
    let ran = run_watched(command, Some(Duration::from_secs(5)), |_| {}).ok()?;
    let line = ran.stdout.lines().map(str::trim).find(|line| !line.is_empty());
    line.filter(|_| ran.succeeded).map(|line| line[..line.floor_char_boundary(200)].to_owned())
}

/// `waiting` hears how long the command has been running.
pub fn run_watched(
    command: &mut Command,
    timeout: Option<Duration>,
    waiting: impl FnMut(Duration),
) -> Result<Ran> {
    let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdin(Stdio::null()).stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?);
    let succeeded = spawn(command)?.finish(timeout, waiting).is_some_and(|status| status.success());
    let [stdout, stderr] = outputs.map(read);
    let stderr = stderr?;
    let mut lines: Vec<&str> = stderr.lines().take(MOST_LINES).collect();
    lines.extend(stderr.lines().nth(MOST_LINES).map(|_| "…"));
    Ok(Ran { succeeded, stdout: stdout?, stderr: lines.join("\n") })
}

fn spawn(command: &mut Command) -> Result<Child> {
    Child::spawn(command).with_context(|| format!("cannot run {}", command.get_program().display()))
}

fn read(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(crate::limits::Limit::Output.get()).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn cargo_home() -> Option<std::path::PathBuf> {
    std::env::var_os("CARGO_HOME")
        .map(Into::into)
        .or(std::env::home_dir().map(|home| home.join(".cargo")))
}
