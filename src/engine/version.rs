//! Asks a program for its version.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_ANSWER: u64 = 200;

/// The first line that it prints, if it succeeds in time.
pub fn ask(command: &mut Command) -> Option<String> {
    let mut answer = tempfile::tempfile().ok()?;
    command.stdin(Stdio::null()).stdout(answer.try_clone().ok()?).stderr(Stdio::null());
    let (mut child, started) = (command.spawn().ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() && started.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_millis(2));
    }
    // It fails only if the program has ended.
    let _ = child.kill();
    child.wait().ok().filter(|status| status.success())?;
    let mut start = Vec::new();
    answer.rewind().and_then(|()| answer.take(LONGEST_ANSWER).read_to_end(&mut start)).ok()?;
    let start = String::from_utf8_lossy(&start);
    start.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
}
