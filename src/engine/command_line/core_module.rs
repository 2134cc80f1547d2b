//! Drives a core module that times itself. A fresh instance is a fresh process.

use super::last_words::{LastWords, refusal};
use super::process::Process;
use crate::inspect::Drive;
use crate::inspect::self_timing::{Kind, Mark, Order, Signal};
use crate::os;
use crate::record::Phase;
use crate::value::{Number, Value};
use crate::worker::output::Outputs;
use crate::worker::protocol::{
    Answer, Ending, Fault, Job, OnRuntime, Purpose, Reply, Timing, WirePath,
};
use crate::worker::timer::{Control, NEVER_STARTED};
use crate::worker::{LOOP_FLOOR_NS, Pace, Program, open_stdin};
use anyhow::Context;

/// About what it costs to read the clock through WASI.
const CLOCK_FLOOR_NS: u64 = 100;
/// Now and then, one start holds much more than the others.
const BASELINE_STARTS: usize = 3;
const PAGE_BYTES: u64 = 64 << 10;

pub struct CoreModule {
    job: Job,
    code: OnRuntime,
    mark: Mark,
    outputs: Outputs,
    process: Option<Process>,
    /// From starting the process until the instance was set up.
    load_ns: u64,
    uses_timer: bool,
    /// What the runtime holds with an empty module: without the pages of files, and in all.
    baseline: Option<(os::Footprint, u64)>,
}

/// What became of an order.
#[derive(Default)]
struct Report {
    results: Vec<u64>,
    /// Where it did not return.
    ending: Option<Ending>,
    calls_left: u64,
    timing: Timing,
    linear_bytes: u64,
}

impl CoreModule {
    pub fn new(job: &Job, code: &OnRuntime, mark: Mark, outputs: &Outputs) -> Self {
        let (job, code, outputs) = (job.clone(), code.clone(), outputs.clone());
        Self {
            job,
            code,
            mark,
            outputs,
            process: None,
            load_ns: 0,
            uses_timer: false,
            baseline: None,
        }
    }

    fn start(&self, module: &WirePath) -> Result<Result<Process, LastWords>, Fault> {
        let OnRuntime { command_line, opens_files, .. } = &self.code;
        let command = command_line.command(
            &module.path(),
            Some(&self.job.guest),
            *opens_files,
            &self.job.folder.path(),
        );
        let mut process = Process::start(command, self.mark, open_stdin(&self.job)?, &self.outputs)
            .with_context(|| format!("cannot start {}", command_line.program.path().display()))?;
        Ok(process.next_signal()?.map(|_ready| process))
    }

    fn instantiate(&mut self) -> Result<Report, Fault> {
        self.process = None;
        if self.job.purpose == Purpose::Memory && self.baseline.is_none() {
            // A runtime holds more after compiling than after reading its cache, so both fill that.
            drop(self.start(&self.code.module)?);
            let mut baselines = Vec::new();
            for _ in 0..BASELINE_STARTS {
                baselines.extend(self.start(&self.code.empty_module)?.ok().and_then(|_running| {
                    Some((os::footprint_of_descendants()?, os::resident_bytes_of_descendants()))
                }));
            }
            self.baseline = baselines.into_iter().min_by_key(|(own, _)| own.resident_bytes);
        }
        let started_ns = os::wall_ns();
        self.process = match self.start(&self.code.module)? {
            Ok(process) => Some(process),
            Err(words) => return Err(refusal(words, self.start(&self.code.empty_module)?.err())),
        };
        // A banner is not the guest's output.
        self.outputs.clear()?;
        let report = self.order(Order::Load, 0)?;
        self.load_ns = os::wall_ns() - started_ns;
        match report.ending {
            Some(ending) => Err(Fault::Deviated { ending, call: 0 }),
            None => Ok(report),
        }
    }

    fn order(&mut self, order: Order, count: u64) -> Result<Report, Fault> {
        let process = self.process.as_mut().context("nothing is loaded")?;
        let (mut report, mut misuse, started_ns) = (Report::default(), None, os::wall_ns());
        process.send(order.bytes(count));
        let trap = loop {
            let Signal { kind, values: [value, other] } = match process.next_signal()? {
                Ok(signal) => signal,
                Err(words) => {
                    break words.trap().ok_or_else(|| {
                        Fault::Error(format!("during a call, the runtime {words}"))
                    })?;
                }
            };
            match kind {
                Kind::Returned => report.results.push(value),
                Kind::Deviated => report.calls_left = value,
                Kind::Exited => report.ending = Some(Ending::Exited(value as i32 & 0xff)),
                Kind::State => {
                    (report.linear_bytes, self.uses_timer) = (value * PAGE_BYTES, other != 0)
                }
                Kind::Misused => {
                    misuse =
                        misuse.or(Control::IMPORTS.get(value as usize).map(|own| own.2.misuse()))
                }
                Kind::Failed => break process.last_printed(value as usize),
                Kind::Stubbed => break stub_message(self.code.imports.get(value as usize)),
                Kind::NoClock => {
                    return Err(Fault::Unsupported("its WASI has no monotonic clock".into()));
                }
                Kind::Ready | Kind::WantsInput => {}
                Kind::Done => {
                    let has_failed = matches!(report.ending, Some(Ending::Exited(1..)));
                    let lacks_span = order == Order::Call && other == 0;
                    if let Some(misuse) =
                        misuse.or(lacks_span.then_some(NEVER_STARTED)).filter(|_| !has_failed)
                    {
                        return Err(Fault::Error(misuse.into()));
                    }
                    let total_ns = (os::wall_ns() - started_ns).max(value);
                    report.timing = Timing {
                        total_ns,
                        floor_ns: other * CLOCK_FLOOR_NS,
                        ..Timing::by_wall(count, value)
                    };
                    return Ok(report);
                }
            }
        };
        Ok(Report { ending: Some(Ending::Trapped(trap)), ..report })
    }

    fn ending(&self, report: &Report) -> Ending {
        let types = self.job.drive.export().map_or(&[][..], |export| &export.results);
        let values = types
            .iter()
            .zip(&report.results)
            .map(|(ty, bits)| Value::Number(Number::new(*ty, *bits)));
        report.ending.clone().unwrap_or(Ending::Returned(values.collect()))
    }

    fn with_memory(&self, answer: Answer) -> Answer {
        let footprint =
            self.baseline.and_then(|(own, _)| Some(os::footprint_of_descendants()?.beyond(own)));
        Answer { footprint, runtime_bytes: self.baseline.map(|(_, in_all)| in_all), ..answer }
    }

    fn run_loop(&mut self, calls: u64, pace: Pace) -> Result<Timing, Fault> {
        let is_together = pace == Pace::Together && !self.uses_timer;
        let report =
            self.order(if is_together { Order::Together } else { Order::Singly }, calls)?;
        if report.ending.is_some() || report.calls_left > 0 {
            // A trap takes the count of calls with it.
            let call = if report.calls_left > 0 { calls - report.calls_left + 1 } else { 1 };
            return Err(Fault::Deviated { ending: self.ending(&report), call });
        } else if is_together && self.uses_timer {
            return self.run_loop(calls, pace);
        }
        Ok(Timing { floor_ns: report.timing.floor_ns + calls * LOOP_FLOOR_NS, ..report.timing })
    }
}

fn stub_message(import: Option<&String>) -> String {
    match import.map_or("", String::as_str) {
        "env.abort" => "abort".into(),
        name => format!("it called the stubbed import {name}; try --stub-imports zero"),
    }
}

impl Program for CoreModule {
    fn load(&mut self, _recompile: bool) -> Reply {
        if self.job.drive.is_command() {
            return Ok(Answer::default());
        }
        let linear_bytes = Some(self.instantiate()?.linear_bytes);
        Ok(self.with_memory(Answer { linear_bytes, ..Answer::default() }))
    }

    fn call(&mut self, ops: u64) -> Reply {
        let is_command = matches!(self.job.drive, Drive::Command { .. });
        if is_command {
            self.instantiate()?;
        }
        if self.baseline.is_some() {
            os::reset_peak_of_descendants();
        }
        let report = self.order(Order::Call, ops)?;
        let (ending, mut timing) = (self.ending(&report), report.timing);
        let phase_ns = [(Phase::FirstResult, self.load_ns + timing.total_ns)].into();
        timing.total_ns += if is_command { self.load_ns } else { 0 };
        let linear_bytes = Some(report.linear_bytes);
        Ok(self.with_memory(Answer {
            ending: Some(ending),
            timing,
            linear_bytes,
            phase_ns,
            ..Answer::default()
        }))
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        let has_loop = !self.job.drive.is_command() && pace.singles(calls) == 0;
        has_loop.then(|| self.run_loop(calls, pace))
    }
}
