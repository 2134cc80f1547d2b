//! Makes a program's calls, and holds later ones to the call that the parent has judged.

use super::output::Outputs;
use super::program::Program;
use super::protocol::{Batch, Called, Ending, Fault, Job, Pace, Timing};
use super::{host, returned, sampler};

pub struct Caller {
    job: Job,
    pub program: Box<dyn Program>,
    outputs: Outputs,
    /// How the call that the parent judged ended, and the hashes of its watched output.
    judged: Option<(Ending, Vec<String>)>,
}

impl Caller {
    pub fn new(job: Job, program: Box<dyn Program>, outputs: Outputs) -> Self {
        Self { job, program, outputs, judged: None }
    }

    /// With the hashes of its watched output.
    fn call_alone(&mut self, n: u64) -> Result<(Called, Vec<String>), Fault> {
        self.outputs.clear()?;
        returned::forget();
        let called = self.program.call(n)?;
        returned::hand_over(&self.outputs.0[2])?;
        Ok((called, self.outputs.hashes(self.job.watched)?))
    }

    pub fn call(&mut self) -> Result<Called, Fault> {
        let _ticker = sampler::start()?;
        let (mut called, hashes) = self.call_alone(1)?;
        self.judged = Some((called.ending.clone(), hashes));
        called.timing.blocks = host::take_blocks();
        Ok(called)
    }

    pub fn batch(&mut self, batch: &Batch) -> Result<Timing, Fault> {
        let _ticker = sampler::start()?;
        if batch.pace != Pace::Alone {
            self.outputs.clear()?;
            if let Some(timing) = self.program.repeat(batch) {
                return timing;
            }
        }
        let mut total = Timing::default();
        for call in 1..=batch.calls {
            let (Called { ending, mut timing, .. }, hashes) = self.call_alone(batch.n)?;
            let (judged, judged_hashes) =
                self.judged.as_ref().map(|(ending, hashes)| (ending, hashes)).unzip();
            if !ending.obeys(self.job.rules.as_deref(), judged) || Some(&hashes) != judged_hashes {
                return Err(Fault::Deviated { ending, call });
            }
            timing.singles = batch.keeps_each.then_some(timing.ns).into_iter().collect();
            total.add(timing);
        }
        Ok(total)
    }
}
