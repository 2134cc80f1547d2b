//! When to stop: once a ratio is precise enough, once it has a verdict, or once the time is spent.

use super::schedule::Schedule;
use super::workers::Workers;
use crate::analysis::time::CONFIDENCE;
use crate::stats::{self, Estimate, Finding, Gate, Look, Looks, Paired};

/// Runs blocks for `budget_ns`, or until every interval is within ± `precision`. Returns each
/// variant's ratio to `baseline`, or its time if no two variants can be compared.
pub fn until_precise(
    schedule: &mut Schedule<impl Workers>,
    baseline: usize,
    budget_ns: f64,
    precision: Option<f64>,
) -> Vec<Option<Estimate>> {
    let mut looks = Looks::new();
    while !schedule.is_complete(budget_ns) {
        schedule.run_block();
        if let Some(look) = precision.and_then(|_| looks.due(schedule.blocks())) {
            let estimates = estimates(schedule, baseline, look);
            if estimates.iter().flatten().all(|own| own.half_width() <= precision) {
                return estimates;
            }
        }
    }
    estimates(schedule, baseline, if precision.is_some() { Look::LAST } else { Look::ONLY })
}

/// One more ratio, from the blocks that [`until_precise`] has run with the same `precision`.
pub fn against(
    schedule: &Schedule<impl Workers>,
    variant: usize,
    baseline: usize,
    precision: Option<f64>,
) -> Option<Estimate> {
    schedule.samples()[baseline].ok()?;
    estimates(schedule, baseline, if precision.is_some() { Look::LAST } else { Look::ONLY })
        [variant]
}

fn estimates(
    schedule: &Schedule<impl Workers>,
    baseline: usize,
    look: Look,
) -> Vec<Option<Estimate>> {
    let (all, confidence) = (schedule.samples(), look.confidence(CONFIDENCE));
    let against = all[baseline].ok().filter(|_| all.iter().flatten().count() > 1);
    let estimate = |variant: usize| match (all[variant].ok()?, against) {
        (_, Some(_)) if variant == baseline => None,
        (own, Some(other)) => Some(stats::paired_ratio(&own.against(other), confidence)),
        (own, None) => Some(own.time(confidence)),
    };
    (0..all.len()).map(estimate).collect()
}

/// A schedule of a base and then a head, which runs until their ratio has a verdict.
pub struct Judging<W: Workers> {
    pub schedule: Schedule<W>,
    gate: Gate,
    /// For sides that execute the same code: from when on a wider interval will do.
    untouched_after_ns: Option<f64>,
}

impl<W: Workers> Judging<W> {
    pub fn new(schedule: Schedule<W>, gate: Gate) -> Self {
        Self { schedule, gate, untouched_after_ns: None }
    }

    pub fn untouched_after(self, spent_ns: Option<f64>) -> Self {
        Self { untouched_after_ns: spent_ns, ..self }
    }

    /// `None` once a side has failed.
    fn blocks(&self) -> Option<Vec<Paired>> {
        let [Ok(base), Ok(head)] = self.schedule.samples()[..] else { return None };
        Some(head.against(base))
    }

    /// Whether the typical batch shows most of this ratio. Otherwise it comes from rare work or a
    /// slow instance, which a shorter measurement would miss.
    pub fn is_typical(&self, ratio: f64) -> bool {
        let typical = self.blocks().into_iter().flatten().map(|block| block.typical.ln());
        !self.schedule.has_pattern() && stats::median(&Vec::from_iter(typical)) / ratio.ln() > 0.5
    }

    pub fn is_doubtful(&self) -> bool {
        self.gate.settled().is_none() && self.schedule.samples().iter().all(Result::is_ok)
    }

    pub fn is_same(&self) -> bool {
        self.gate.has_passed()
    }

    /// Runs blocks until there is a verdict, or all blocks together have taken `budget_ns`.
    pub fn run_until(&mut self, budget_ns: f64) {
        // A count of iterations is made in full.
        let may_stop_early = self.schedule.budget.iterations.is_none();
        while !self.schedule.is_complete(budget_ns) && (self.is_doubtful() || !may_stop_early) {
            self.schedule.run_block();
            let may_look = may_stop_early && self.schedule.has_enough_instances();
            let Some(blocks) = self.blocks() else { continue };
            if may_look {
                self.gate.observe(&blocks);
            }
            if self.untouched_after_ns.is_some_and(|ns| self.schedule.is_complete(ns)) {
                self.gate.observe_untouched(&blocks);
            }
        }
    }

    /// Takes the last look, and runs the blocks that a suspected change needs to be confirmed.
    pub fn conclude(&mut self) {
        if let Some(blocks) = self.blocks() {
            match self.schedule.budget.iterations {
                Some(_) => self.gate.decide_on(&blocks),
                None => self.gate.close(&blocks),
            }
        }
        while self.is_doubtful() {
            self.schedule.run_block();
            if let Some(blocks) = self.blocks() {
                self.gate.observe(&blocks);
            }
        }
    }

    /// The ratio as it stands, if no more blocks were run. `None` if a side has failed.
    pub fn finding(&self) -> Option<Finding> {
        let mut gate = self.gate.clone();
        gate.decide_on(&self.blocks()?);
        gate.settled()
    }
}
