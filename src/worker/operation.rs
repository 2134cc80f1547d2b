//! Times the operations of code that runs in the worker, and checks each outside the timed span.

use super::program::Program;
use super::protocol::{
    Batch, Called, Counts, Encoded, Ending, Fault, Held, Job, Pace, Request, Timing,
};
use super::timer::{self, Bracket, Meter};
use super::{host, returned};
use crate::value::Rule;

/// What one turn of a checking loop and its indirect call cost, in wasm or native code.
pub const LOOP_FLOOR_NS: u64 = 2;

/// A fault is that of call 1, or of 0 while loading. Returned bytes go to [`returned::keep`].
pub trait Operation {
    type Results: Default;

    fn load(&mut self, recompile: bool) -> Result<(), Fault>;

    /// This and `after` lie outside the timed span.
    fn before(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn perform(&mut self, n: u64, results: &mut Self::Results) -> Result<(), Fault>;

    fn after(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn ending(&self, results: &Self::Results) -> Ending;

    /// Makes a batch in a loop that lies nearer to the code, if it has one.
    fn repeat(&mut self, _spans: Spans) -> Option<Result<(), Fault>> {
        None
    }

    /// Over all its instances.
    fn counts(&mut self) -> Counts {
        Counts::NONE
    }

    /// About how much of a `perform` is the harness's own doing.
    fn floor_ns(&self) -> u64 {
        LOOP_FLOOR_NS
    }

    fn held(&mut self) -> Held {
        Held::default()
    }

    fn answer(&mut self, request: Request) -> Encoded {
        request.unsupported()
    }
}

/// How the calls of a batch are timed.
#[derive(Debug, Clone, Copy)]
pub struct Spans {
    pub calls: u64,
    pub per_span: u64,
    pub bracket: Bracket,
}

impl Spans {
    /// `waits` says that results have to wait for the end of their span to be checked.
    pub fn of(batch: &Batch, waits: bool) -> Self {
        let (per_span, bracket) = match batch.pace {
            Pace::Together if waits => (returned::most_per_span(), Bracket::Calls),
            Pace::Together => (batch.calls, Bracket::Calls),
            _ => (1, Bracket::Call),
        };
        Self { calls: batch.calls, per_span, bracket }
    }
}

pub struct InProcess<O> {
    operation: O,
    rules: Option<Vec<Rule>>,
    bracket: Bracket,
    returns_bytes: bool,
    meter: Meter,
    /// How the call that the parent judged ended.
    judged: Option<Ending>,
    reported: Counts,
}

impl<O: Operation + 'static> InProcess<O> {
    pub fn program(job: &Job, operation: O) -> Box<dyn Program> {
        Box::new(Self {
            operation,
            rules: job.rules.clone(),
            bracket: Bracket::of(&job.drive),
            returns_bytes: job.drive.returns_bytes(),
            meter: Meter::new(),
            judged: None,
            reported: Counts::NONE,
        })
    }

    /// Makes as many calls as there are `results`, in one span. `made` have come before.
    fn span(
        &mut self,
        bracket: Bracket,
        n: u64,
        results: &mut [O::Results],
        made: u64,
    ) -> Result<(), Fault> {
        let operation = &mut self.operation;
        let numbered = |call: u64| {
            move |fault: Fault| match fault {
                Fault::Deviated { call: 0, .. } => fault,
                _ => fault.numbered(call),
            }
        };
        operation.before().map_err(numbered(made + 1))?;
        timer::begin(bracket, operation.counts());
        let mut calls = results.iter_mut().zip(made + 1..);
        let outcome = calls
            .try_for_each(|(results, call)| operation.perform(n, results).map_err(numbered(call)));
        timer::end(operation.counts());
        outcome.and_then(|()| operation.after().map_err(numbered(made + 1)))
    }

    fn repeat_here(&mut self, Spans { calls, per_span, bracket }: Spans) -> Result<(), Fault> {
        let mut waiting: Vec<O::Results> = (0..per_span).map(|_| Default::default()).collect();
        for made in (0..calls).step_by(per_span as usize) {
            let waiting = &mut waiting[..per_span.min(calls - made) as usize];
            self.span(bracket, 1, waiting, made)?;
            let with_wrong_bytes = made + waiting.len() as u64 + 1 - host::check_returned()?;
            for (results, call) in waiting.iter().zip(made + 1..) {
                let ending = self.operation.ending(results);
                if call == with_wrong_bytes
                    || !ending.obeys(self.rules.as_deref(), self.judged.as_ref())
                {
                    return Err(Fault::Deviated { ending, call });
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, ops: u64, floor_ns: u64) -> Result<Timing, Fault> {
        let (timing, counts) = (self.meter.finish(ops)?, self.operation.counts());
        let total_counts = counts.clone().since(&std::mem::replace(&mut self.reported, counts));
        Ok(Timing { floor_ns: timing.floor_ns + floor_ns, total_counts, ..timing })
    }
}

impl<O: Operation + 'static> Program for InProcess<O> {
    fn load(&mut self, recompile: bool) -> Result<Held, Fault> {
        self.operation.load(recompile).map_err(|fault| fault.numbered(0))?;
        Ok(self.operation.held())
    }

    fn call(&mut self, n: u64) -> Result<Called, Fault> {
        let mut results = [O::Results::default()];
        self.meter.start(0);
        let ending = match self.span(self.bracket, n, &mut results, 0) {
            Ok(()) => self.operation.ending(&results[0]),
            Err(Fault::Deviated { ending, call: 1.. }) => ending,
            Err(fault) => return Err(fault),
        };
        let timing = match (self.finish(n, self.operation.floor_ns()), &ending) {
            // A trap says more than the timer that it left in disorder.
            (Err(_), Ending::Trapped(_) | Ending::Exited(1..)) => Timing::default(),
            (timing, _) => timing?,
        };
        self.judged = Some(ending.clone());
        Ok(Called { held: self.operation.held(), ..Called::new(ending, timing) })
    }

    fn repeat(&mut self, batch: &Batch) -> Option<Result<Timing, Fault>> {
        self.meter.start(if batch.keeps_each { batch.calls } else { 0 });
        let floor_ns = match self.operation.repeat(Spans::of(batch, self.returns_bytes)) {
            Some(outcome) => outcome.map(|()| LOOP_FLOOR_NS),
            None => self.repeat_here(Spans::of(batch, true)).map(|()| self.operation.floor_ns()),
        };
        Some(floor_ns.and_then(|floor_ns| self.finish(batch.calls, batch.calls * floor_ns)))
    }

    fn answer(&mut self, request: Request) -> Encoded {
        self.operation.answer(request)
    }
}
