//! Makes a batch out of calls, in the cheapest way that still checks every one.

use super::output::Outputs;
use super::protocol::{Answer, Ending, Fault, Job, Reply, Request, Timing};
use super::{Pace, Program, timer};
use crate::inspect::Export;
use crate::os;
use crate::value::{Rule, Value};

pub struct Caller {
    job: Job,
    program: Box<dyn Program>,
    outputs: Outputs,
    /// How the call that the parent judged ended, and the hashes of its watched output.
    judged: (Option<Ending>, Vec<String>),
}

impl Caller {
    pub(super) fn new(job: Job, program: Box<dyn Program>, outputs: Outputs) -> Self {
        Self { job, program, outputs, judged: (None, Vec::new()) }
    }

    pub fn load(&mut self, recompile: bool) -> Reply {
        self.program.load(recompile)
    }

    pub fn answer(&mut self, request: &Request) -> Reply {
        self.program.answer(request)
    }

    pub fn call(&mut self) -> Reply {
        self.outputs.clear()?;
        let answer = self.program.call(1)?;
        self.judged = (answer.ending.clone(), self.outputs.hashes(self.job.watched)?);
        os::flush_c_streams();
        Ok(answer)
    }

    pub fn batch(&mut self, ops: u64, singly: bool) -> Reply {
        let timing = match self.in_a_loop(ops, singly)? {
            Some(timing) => timing,
            None if self.job.drive.loops_itself() && !singly => self.call_by_call(1, ops, false)?,
            None => self.call_by_call(ops, 1, singly)?,
        };
        Ok(Answer { timing, ..Answer::default() })
    }

    fn in_a_loop(&mut self, calls: u64, keep_each: bool) -> Result<Option<Timing>, Fault> {
        let [watches_stdout, watches_stderr] = self.job.watched;
        if watches_stdout && !self.job.drive.returns_bytes()
            || watches_stderr
            || self.job.drive.loops_itself()
        {
            return Ok(None);
        }
        self.outputs.clear()?;
        let has_hooks = self.job.drive.export().is_some_and(Export::has_hooks_per_call);
        if !(keep_each || has_hooks || timer::was_controlled()) {
            let together = self.program.repeat(calls, Pace::Together).transpose()?;
            if !timer::was_controlled() {
                return Ok(together);
            }
        }
        self.program.repeat(calls, Pace::Singly { keep_each }).transpose()
    }

    fn call_by_call(
        &mut self,
        calls: u64,
        ops_per_call: u64,
        keep_each: bool,
    ) -> Result<Timing, Fault> {
        let mut total = Timing::default();
        for call in 1..=calls {
            self.outputs.clear()?;
            let Answer { ending, mut timing, .. } = self.program.call(ops_per_call)?;
            let (judged_ending, judged_hashes) = &self.judged;
            if let Some(ending) = ending
                && !(obeys(&ending, self.job.rules.as_deref(), judged_ending.as_ref())
                    && self.outputs.hashes(self.job.watched)? == *judged_hashes)
            {
                return Err(Fault::Deviated { ending, call });
            }
            timing.singles = keep_each.then_some(timing.ns).into_iter().collect();
            total.add(timing);
        }
        Ok(total)
    }
}

pub fn obeys(ending: &Ending, rules: Option<&[Rule]>, judged: Option<&Ending>) -> bool {
    match (ending, rules) {
        (Ending::Returned(values), Some(rules)) => {
            values.iter().zip(rules).all(|(value, rule)| match value {
                Value::Number(number) => rule.accepts(*number),
                Value::Wave(_) => *rule == Rule::Any,
            })
        }
        _ => Some(ending) == judged,
    }
}
