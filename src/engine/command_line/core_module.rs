//! Drives a core module that times itself. A fresh instance is a fresh process.

use super::last_words::{LastWords, refusal};
use super::messages::{Kind, Order, Signal};
use super::process::Process;
use crate::inspect::host_calls::HostCall;
use crate::os;
use crate::record::Phase;
use crate::worker::operation::{LOOP_FLOOR_NS, Spans};
use crate::worker::output::Outputs;
use crate::worker::protocol::{
    Batch, Called, Ending, Fault, Held, Job, OnRuntime, Purpose, Timing, WirePath,
};
use crate::worker::timer::{self, Bracket, NEVER_STARTED};
use crate::worker::{Program, events, host};
use anyhow::Context;

/// About what it costs to read the clock through WASI.
const CLOCK_FLOOR_NS: u64 = 100;
/// Now and then, one start holds much more than the others.
const BASELINE_STARTS: usize = 3;
const PAGE_BYTES: u64 = 64 << 10;

pub struct CoreModule {
    job: Job,
    code: OnRuntime,
    mark: [u8; 8],
    outputs: Outputs,
    process: Option<Process>,
    /// From starting the process until the instance was set up.
    load_ns: u64,

    /// What the runtime holds with an empty module: without the pages of files, and in all.
    baseline: Option<(os::Footprint, u64)>,
}

/// What became of an order.
#[derive(Default)]
struct Report {
    /// Where it did not return.
    ending: Option<Ending>,
    calls_left: u64,
    timing: Timing,
    linear_bytes: u64,
}

impl CoreModule {
    pub fn new(job: &Job, code: &OnRuntime, mark: [u8; 8], outputs: &Outputs) -> Self {
        host::install(job, &code.texts, outputs);
        let (job, code, outputs) = (job.clone(), code.clone(), outputs.clone());
        Self { job, code, mark, outputs, process: None, load_ns: 0, baseline: None }
    }

    fn start(&self, module: &WirePath) -> Result<Result<Process, LastWords>, Fault> {
        let OnRuntime { command_line, opens_files, .. } = &self.code;
        let command = command_line.command(
            &module.path(),
            Some(&self.job.guest),
            *opens_files,
            &self.job.folder.path(),
        );
        let mut process = Process::start(command, self.mark, self.job.open_stdin()?, &self.outputs)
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
        let report =
            self.order(Order::Load, self.job.ownership.0.into(), events::wanted().into())?;
        self.load_ns = os::wall_ns() - started_ns;
        match report.ending {
            Some(ending) => Err(Fault::Deviated { ending, call: 0 }),
            None => Ok(report),
        }
    }

    fn order(&mut self, order: Order, first: u64, second: u64) -> Result<Report, Fault> {
        let process = self.process.as_mut().context("nothing is loaded")?;
        let (mut ending, mut misuse, started_ns) = (None, None, os::wall_ns());
        process.send(order, first, second);
        let halves = |value: u64| (value & u64::from(u32::MAX), value >> 32);
        let [ns, timer, state] = loop {
            let Signal { kind, values } = match process.next_signal()? {
                Ok(signal) => signal,
                Err(words) => {
                    let trap = words
                        .trap()
                        .with_context(|| format!("during a call, the runtime {words}"))?;
                    return Ok(Report { ending: Some(Ending::Trapped(trap)), ..Report::default() });
                }
            };
            let (at, length) = halves(values[0]);
            match Kind::from_repr(kind).unwrap_or(Kind::Told) {
                Kind::Told => {
                    events::set_guests_clock(values[2]);
                    match host::answer(
                        process,
                        kind.wrapping_sub(Kind::Told as u8).into(),
                        at,
                        length,
                        values[1],
                    ) {
                        Ok(answer) => process.send(Order::Answer, 0, answer),
                        Err(Fault::Deviated { ending, .. }) => {
                            return Ok(Report { ending: Some(ending), ..Report::default() });
                        }
                        Err(fault) => return Err(fault),
                    }
                }
                Kind::WantsInput => process.send_input(length)?,
                Kind::Exited => ending = Some(Ending::Exited(at as i32 & 0xff)),
                Kind::Misused => {
                    misuse = misuse.or(HostCall::from_repr(at as usize).map(timer::misuse))
                }
                Kind::NoClock => {
                    return Err(Fault::Unsupported("its WASI has no monotonic clock".into()));
                }
                Kind::Ready | Kind::Sent => {}
                Kind::Done => break values,
            }
        };
        let ((stretches, was_controlled), (pages, calls_left)) = (halves(timer), halves(state));
        let misuse = misuse.or((order == Order::Call && stretches == 0).then_some(NEVER_STARTED));
        if let Some(misuse) = misuse.filter(|_| !matches!(ending, Some(Ending::Exited(1..)))) {
            return Err(Fault::Error(misuse.into()));
        }
        let timing = Timing {
            total_ns: (os::wall_ns() - started_ns).max(ns),
            floor_ns: stretches * CLOCK_FLOOR_NS,
            was_controlled: was_controlled != 0,
            tally: events::take().map_err(Fault::Error)?,
            ..Timing::by_wall(first, ns)
        };
        Ok(Report { ending, calls_left, timing, linear_bytes: pages * PAGE_BYTES })
    }

    fn ending(&self, report: &Report) -> Ending {
        let mut results = Vec::new();
        host::take_results(&mut results);
        report.ending.clone().unwrap_or_else(|| Ending::of(&self.job.drive, &results))
    }

    fn held(&self, report: &Report) -> Held {
        Held {
            linear_bytes: Some(report.linear_bytes),
            footprint: self
                .baseline
                .and_then(|(empty, _)| Some(os::footprint_of_descendants()?.beyond(empty))),
            runtime_bytes: self.baseline.map(|(_, in_all)| in_all),
            ..Held::default()
        }
    }

    fn run_loop(&mut self, Spans { calls, per_span, bracket }: Spans) -> Result<Timing, Fault> {
        let report = self.order(Order::Repeat, calls, (bracket as u64) << 32 | per_span)?;
        if report.ending.is_some() || report.calls_left > 0 {
            host::check_returned()?;
            // A trap takes the count of calls with it.
            let call = if report.calls_left > 0 { calls - report.calls_left + 1 } else { 1 };
            return Err(Fault::Deviated { ending: self.ending(&report), call });
        }
        Ok(Timing { floor_ns: report.timing.floor_ns + calls * LOOP_FLOOR_NS, ..report.timing })
    }
}

impl Program for CoreModule {
    fn load(&mut self, _recompile: bool) -> Result<Held, Fault> {
        if self.job.drive.is_command() {
            return Ok(Held::default());
        }
        self.instantiate().map(|report| self.held(&report))
    }

    fn call(&mut self, n: u64) -> Result<Called, Fault> {
        let is_command = self.job.drive.is_command();
        if is_command {
            self.instantiate()?;
        }
        if self.baseline.is_some() {
            os::reset_peak_of_descendants();
        }
        let report = self.order(Order::Call, n, (Bracket::of(&self.job.drive) as u64) << 32)?;
        let (ending, held, mut timing) = (self.ending(&report), self.held(&report), report.timing);
        let phase_ns = [(Phase::FirstResult, self.load_ns + timing.total_ns)].into();
        timing.total_ns += if is_command { self.load_ns } else { 0 };
        Ok(Called { ending, timing, held, phase_ns })
    }

    fn repeat(&mut self, batch: &Batch) -> Option<Result<Timing, Fault>> {
        (!batch.keeps_each).then(|| self.run_loop(Spans::of(batch, self.job.drive.returns_bytes())))
    }
}
