//! Times a host's operations, and checks each outside the timed span.

use crate::value::{Rule, Value};
use crate::worker::batch::obeys;
use crate::worker::events::{self, Event};
use crate::worker::output::Outputs;
use crate::worker::protocol::{Answer, Ending, Fault, Job, Reply, Timing};
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{LOOP_FLOOR_NS, Pace};

/// Short operations share a span, so that reading the clock is little of their time. Their outputs
/// wait to be checked, and have to fit the first-level cache as a host's one output would.
const WAITING_BYTES: usize = 16 << 10;
const MOST_WAITING: usize = 64;

pub trait Operation {
    type Results: Default;

    /// A fault is that of call 1.
    fn perform(&mut self, results: &mut Self::Results, bytes: &mut Vec<u8>) -> Result<(), Fault>;

    fn values(&self, results: &Self::Results) -> Vec<Value>;

    /// Over all its instances.
    fn fuel_used(&self) -> u64 {
        0
    }
}

pub struct Repeater {
    rules: Option<Vec<Rule>>,
    returns_bytes: bool,
    must_repeat_bytes: bool,
    payload_bytes: Option<u64>,
    outputs: Outputs,
    meter: Meter,
    /// What the call that the parent judged gave.
    judged: (Option<Ending>, Vec<u8>),
}

impl Repeater {
    pub fn new(job: &Job, outputs: &Outputs) -> Self {
        let sizes =
            job.payloads.iter().map(|file| file.path().metadata().map_or(0, |own| own.len()));
        Self {
            rules: job.rules.clone(),
            returns_bytes: job.drive.returns_bytes(),
            must_repeat_bytes: job.drive.returns_bytes() && job.watched[0],
            payload_bytes: sizes.reduce(|sum, more| sum + more),
            outputs: outputs.clone(),
            meter: Meter::new(),
            judged: Default::default(),
        }
    }

    fn start(&mut self, singles: u64) {
        self.meter.start(singles);
        if let Some(bytes) = self.payload_bytes {
            events::report(Event::Bytes(bytes));
        }
    }

    /// The parent finds the bytes where it finds a command's output.
    fn hand_over(&self, bytes: &[u8]) -> std::io::Result<()> {
        if self.returns_bytes { self.outputs.0[0].replace(bytes) } else { Ok(()) }
    }

    pub fn call<O: Operation>(&mut self, operation: &mut O) -> Reply {
        let (mut results, fuel_before) = (O::Results::default(), operation.fuel_used());
        self.judged.1.clear();
        self.start(0);
        timer::begin(Bracket::Call, fuel_before);
        let outcome = operation.perform(&mut results, &mut self.judged.1);
        timer::end(operation.fuel_used());
        let (ending, timing) = match outcome {
            Ok(()) => (Ending::Returned(operation.values(&results)), self.meter.finish(1)?),
            Err(Fault::Deviated { ending, .. }) => (ending, Timing::default()),
            Err(fault) => return Err(fault),
        };
        self.hand_over(&self.judged.1)?;
        self.judged.0 = Some(ending.clone());
        let timing = Timing { total_fuel: operation.fuel_used() - fuel_before, ..timing };
        Ok(Answer { ending: Some(ending), timing, ..Answer::default() })
    }

    pub fn repeat<O: Operation>(
        &mut self,
        operation: &mut O,
        calls: u64,
        pace: Pace,
    ) -> Result<Timing, Fault> {
        let (bracket, per_span) = match pace {
            Pace::Together => (
                Bracket::Calls,
                (WAITING_BYTES / self.judged.1.len().max(1)).clamp(1, MOST_WAITING),
            ),
            Pace::Singly { .. } => (Bracket::Call, 1),
        };
        let mut waiting: Vec<(O::Results, Vec<u8>)> =
            (0..per_span).map(|_| (Default::default(), self.judged.1.clone())).collect();
        let fuel_before = operation.fuel_used();
        self.start(pace.singles(calls));
        for made in (0..calls).step_by(per_span) {
            let waiting = &mut waiting[..per_span.min((calls - made) as usize)];
            timer::begin(bracket, operation.fuel_used());
            for ((results, bytes), call) in waiting.iter_mut().zip(made + 1..) {
                operation.perform(results, bytes).map_err(|fault| numbered(fault, call))?;
            }
            timer::end(operation.fuel_used());
            for ((results, bytes), call) in waiting.iter().zip(made + 1..) {
                let ending = Ending::Returned(operation.values(results));
                if !obeys(&ending, self.rules.as_deref(), self.judged.0.as_ref())
                    || self.must_repeat_bytes && *bytes != self.judged.1
                {
                    self.hand_over(bytes)?;
                    return Err(Fault::Deviated { ending, call });
                }
            }
        }
        let timing = self.meter.finish(calls)?;
        Ok(Timing {
            floor_ns: timing.floor_ns + calls * LOOP_FLOOR_NS,
            total_fuel: operation.fuel_used() - fuel_before,
            ..timing
        })
    }
}

fn numbered(fault: Fault, call: u64) -> Fault {
    match fault {
        Fault::Deviated { ending, .. } => Fault::Deviated { ending, call },
        Fault::Malformed { cause, .. } => Fault::Malformed { cause, call },
        other => other,
    }
}
