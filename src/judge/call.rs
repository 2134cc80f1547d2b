//! Holds what a call did against its expectation, and gives the variant its status.

use super::captured::Captured;
use super::difference::{difference, holds, output_difference};
use crate::limits::Limit;
use crate::prepare::Prepared;
use crate::record::Status;
use crate::stop::Stop;
use crate::suite::expectation::{Expectation, Expected};
use crate::suite::fault_kinds::{TRAP_KINDS, same_kind};
use crate::worker::protocol::Ending;
use crate::{os, text};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

/// One call, or a load, that has ended.
pub struct Call<'a> {
    pub prepared: &'a Prepared,
    pub captured: &'a Captured,
    pub ending: &'a Ending,
    /// Such as `call 212`.
    pub when: &'a str,
}

impl Call<'_> {
    /// `Ok` if the call was right and more calls can follow.
    pub fn judge(&self) -> Result<(), Stop> {
        let prepared = self.prepared;
        let expected =
            prepared.expectation.as_ref().map_or(&Expected::Any, |expectation| &expectation.ending);
        let is_harness = prepared.abilities.times_itself;
        let is_command = prepared.job.drive.is_command() && !is_harness;
        let as_expected = |what: &str| {
            Err(Stop::new(Status::Ok, format!("{what} as expected, so it is not measured")))
        };
        match (self.ending, expected) {
            (Ending::Trapped(cause), Expected::Trap(wanted))
                if same_kind(&TRAP_KINDS, wanted, cause) =>
            {
                as_expected("trapped")
            }
            (Ending::Trapped(_), Expected::Refusal(_)) => as_expected("refused"),
            // A signal is as near as native code comes to a trap.
            (Ending::Killed { signal }, Expected::Trap(_))
                if !prepared.abilities.is_sandboxed && *signal != libc::SIGKILL =>
            {
                as_expected("crashed")
            }
            (Ending::Trapped(_), Expected::Trap(_)) => {
                Err(self.wrong(&difference(expected, self.ending)))
            }
            (Ending::Trapped(cause), _) => Err(self.trapped(cause)),
            (Ending::Killed { signal }, _) => Err(self.killed(*signal)),
            (Ending::Exited(_), Expected::Exit(_) | Expected::Success)
                if !is_command && holds(expected, self.ending) =>
            {
                self.judge_output()?;
                as_expected("exited")
            }
            (Ending::Exited(code), _) if !is_command && !matches!(expected, Expected::Exit(_)) => {
                Err(self.failure(
                    Status::Crashed,
                    &format!("exited with code {code} instead of returning"),
                    &format!("Return instead of calling exit, or expect `exit {code}`"),
                ))
            }
            // The oldest harness prints no result.
            (Ending::Returned(values), _) if is_harness && values.is_empty() => Ok(()),
            _ if !holds(expected, self.ending) => {
                Err(self.wrong(&difference(expected, self.ending)))
            }
            _ if is_harness => Ok(()),
            _ => self.judge_output(),
        }
    }

    fn judge_output(&self) -> Result<(), Stop> {
        let Some(expectation) = &self.prepared.expectation else { return Ok(()) };
        let compare = || {
            let streams = [
                ("stdout", &expectation.stdout, self.captured.stdout()?),
                ("stderr", &expectation.stderr, self.captured.stderr()?),
            ];
            for (name, expected, actual) in streams {
                if let Some(difference) = expected
                    .as_ref()
                    .map(|expected| output_difference(expected, actual))
                    .transpose()?
                    .flatten()
                {
                    return Ok(Some(format!("{name} {difference}")));
                }
            }
            self.file_difference(expectation)
        };
        compare()
            .map_err(|error| self.prepared.error(error))?
            .map_or(Ok(()), |difference| Err(self.wrong(&difference)))
    }

    fn file_difference(&self, expectation: &Expectation) -> io::Result<Option<String>> {
        let Some(workspace) = &self.prepared.workspace else { return Ok(None) };
        let root = workspace.root.canonicalize()?;
        for (name, expected) in &expectation.files {
            // A link that the guest made must not lead us to other files.
            let path = workspace
                .host_path(name)
                .canonicalize()
                .ok()
                .filter(|path| path.starts_with(&root) && path.is_file());
            let Some(path) = path else {
                return Ok(Some(format!("expected it to write {name}, which it did not")));
            };
            let actual = text::sha256(File::open(path)?)?;
            if actual != *expected {
                return Ok(Some(format!("{name}: expected sha256 {expected}, got {actual}")));
            }
        }
        Ok(None)
    }

    pub fn wrong(&self, difference: &str) -> Stop {
        let case = &self.prepared.case;
        let next = match case.companions.expectation_file() {
            Some(path) => format!(
                "Fix it, or if {} is out of date, run `wasmbench check --bless`",
                case.shown(path)
            ),
            None => "Check its arguments and input, or write the expected result in a .result file"
                .into(),
        };
        self.failure(Status::Wrong, difference, &next)
    }

    fn trapped(&self, cause: &str) -> Stop {
        let (headline, backtrace) = cause.split_once('\n').unwrap_or((cause, ""));
        let stack_advice = self.prepared.abilities.stack_advice;
        let next = if let Some(advice) = stack_advice.filter(|_| headline.contains("stack")) {
            advice
        } else if headline.contains("GC heap out of memory") {
            &format!("A GC heap holds up to 4 GiB, within {}", Limit::Memory.advice())
        } else if headline.contains("--limit") {
            "Check that it should need so much"
        } else {
            "Fix the fault, or expect it with `exception` in the .result file"
        };
        let mut stop = self.failure(Status::Trapped, headline, next);
        stop.message.extend(backtrace.lines().map(|frame| format!("\n  {frame}")));
        stop
    }

    fn killed(&self, signal: i32) -> Stop {
        let next = match signal {
            libc::SIGKILL => "Something outside killed it; check that memory did not run out",
            libc::SIGABRT if !self.prepared.abilities.is_sandboxed => "Fix what made it abort",
            libc::SIGXFSZ => {
                &format!("What it wrote to one file or stream is past {}", Limit::Output.advice())
            }
            _ if !self.prepared.abilities.is_sandboxed => {
                "Check that its signatures match the module's, and run it under a debugger"
            }
            _ => "That is a fault of the engine or of wasmbench; please report it",
        };
        self.failure(Status::Crashed, &format!("killed by {}", os::signal_name(signal)), next)
    }

    pub fn worker_failed(&self, code: i32) -> Stop {
        let next = match self.prepared.abilities.needs {
            Some(needs) => &format!("Check that you have {needs}"),
            None => "That is a fault of the engine or of wasmbench; please report it",
        };
        self.failure(Status::Crashed, &format!("its worker ended with code {code}"), next)
    }

    fn failure(&self, status: Status, cause: &str, next: &str) -> Stop {
        let mut message = format!("{cause} ({})\nIn {}. {next}.", self.when, self.prepared.shown);
        if status != Status::Wrong || matches!(self.ending, Ending::Exited(1..)) {
            let tail = self.captured.stderr().and_then(last_lines).unwrap_or_default();
            message.extend(tail.iter().map(|line| format!("\n  stderr: {line}")));
        }
        Stop::new(status, message)
    }
}

fn last_lines(mut file: &File) -> io::Result<Vec<String>> {
    const MOST_BYTES: u64 = 800;
    const MOST_LINES: usize = 6;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_BYTES)))?;
    let mut tail = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let lines: Vec<String> =
        tail.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    Ok(lines[lines.len().saturating_sub(MOST_LINES)..].to_vec())
}
