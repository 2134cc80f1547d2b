//! Holds what a call did against its expectation, and gives the variant its status.

use super::captured::Captured;
use super::difference::{difference, holds};
use super::kept::keep;
use super::output::output_difference;
use super::remedy;
use crate::limits::Limit;
use crate::prepare::Prepared;
use crate::record::{Reason, Status};
use crate::stop::{Stop, WrongOutput};
use crate::suite::expectation::{Expectation, Expected, Output};
use crate::suite::fault_kinds::{TRAP_KINDS, same_kind};
use crate::worker::protocol::{Ending, SKIP_MARK};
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
        let expected = prepared
            .workload
            .expectation
            .as_ref()
            .map_or(&Expected::Any, |expectation| &expectation.ending);
        let is_harness = prepared.abilities.times_itself;
        let is_command = prepared.job.drive.is_command() && !is_harness;
        let as_expected = |what: &str| {
            Err(Stop::new(Status::Ok, format!("{what} as expected, so it is not measured")))
        };
        if let Some(reason) = self.reason_to_skip() {
            return Err(Stop::skipped(reason).because(Reason::NotForWasm));
        }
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

    /// A twin gives its reason as the last line of its standard error.
    fn reason_to_skip(&self) -> Option<String> {
        let said = match self.ending {
            _ if !self.prepared.job.drive.is_listed() => return None,
            Ending::Trapped(cause) => cause.lines().next()?.to_owned(),
            Ending::Killed { .. } => self.captured.stderr().and_then(last_lines).ok()?.pop()?,
            _ => return None,
        };
        said.strip_prefix(SKIP_MARK).map(str::to_owned)
    }

    fn judge_output(&self) -> Result<(), Stop> {
        let Some(expectation) = &self.prepared.workload.expectation else { return Ok(()) };
        let wrong = self.wrong_output(expectation).map_err(|error| self.prepared.error(error))?;
        wrong.map_or(Ok(()), Err)
    }

    fn wrong_output(&self, expectation: &Expectation) -> io::Result<Option<Stop>> {
        let wrong = |difference: String, name: Option<&String>, hashed: Option<&File>| {
            let kept = hashed.and_then(keep);
            let wrong_output = kept.map(|kept| Box::new(WrongOutput { name: name.cloned(), kept }));
            Ok(Some(Stop { wrong_output, ..self.wrong(&difference) }))
        };
        let streams = [
            ("the returned data", &expectation.returned, self.captured.returned()?),
            ("stdout", &expectation.stdout, self.captured.stdout()?),
            ("stderr", &expectation.stderr, self.captured.stderr()?),
        ];
        for (name, expected, actual) in streams {
            let Some(expected) = expected else { continue };
            let tolerance = expectation.number_tolerance.as_deref();
            if let Some(difference) = output_difference(expected, actual, tolerance)? {
                let hashed = matches!(expected, Output::Sha256(_)).then_some(actual);
                return wrong(format!("{name} {difference}"), None, hashed);
            }
        }
        let Some(workspace) = &self.prepared.workspace else { return Ok(None) };
        for (name, expected) in &expectation.files {
            let Some(path) = workspace.written_file(name) else {
                return wrong(format!("expected it to write {name}, which it did not"), None, None);
            };
            let file = File::open(path)?;
            let actual = text::sha256(&file)?;
            if actual != *expected {
                let difference = format!("{name}: expected sha256 {expected}, got {actual}");
                return wrong(difference, Some(name), Some(&file));
            }
        }
        Ok(None)
    }

    pub fn wrong(&self, difference: &str) -> Stop {
        let expected = self.prepared.workload.expectation.as_ref().map(|own| &own.ending);
        let new_failure = match (self.ending, expected) {
            (_, Some(Expected::Exit(1..))) => None,
            (Ending::Exited(code @ 1..), _) => Some(*code),
            _ => None,
        };
        self.failure(
            Status::Wrong,
            difference,
            &remedy::for_wrong_result(self.prepared, new_failure),
        )
    }

    fn trapped(&self, cause: &str) -> Stop {
        let (headline, backtrace) = cause.split_once('\n').unwrap_or((cause, ""));
        let mut stop =
            self.failure(Status::Trapped, headline, &remedy::for_trap(self.prepared, headline));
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
            let gave_up = matches!(self.ending, Ending::Exited(1..)) || !tail.is_empty();
            let advice = remedy::for_refused_file(self.prepared, &tail).filter(|_| gave_up);
            message.extend(advice.map(|advice| format!(" {advice}")));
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
