//! How long two sides are timed, which follows from what is known to differ between them.

use crate::analysis::ratio::Pairing;
use crate::measure::Variant;
use crate::measure::time::start::Aligned;
use crate::measure::time::{Budget, Goal, Judging, Live, until_precise};
use crate::record::{Basis, Comparison};
use crate::stats::{self, Estimate, Finding, Gate};

/// The time for sides that are known to be the same, which only fills in the record.
const GLANCE_NS: f64 = 2e7;
/// The most for untouched sides, before they are measured in full.
const BRIEF_NS: f64 = 3e8;
/// Of the budget, for each further placement.
const PLACEMENT_SHARE: f64 = 0.2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// Or one side has stopped. No verdict rests on their times.
    Identical,
    /// They execute the same code, as often, in every instance.
    Untouched,
    /// The instances that were counted did.
    UntouchedByChance,
    Unknown,
}

pub struct Timing {
    pub judging: Judging<Live>,
    checked: Aligned,
    likeness: Likeness,
    over_placements: Option<Estimate>,
}

impl Timing {
    /// Calibrates, and times all sides but those that need their whole budget.
    pub fn start(
        checked: Aligned,
        variants: &[Variant; 2],
        likeness: Likeness,
        budget: Budget,
        gate: &Gate,
    ) -> Self {
        let start =
            |goal, budget| Judging::new(checked.schedule(variants, goal, budget), gate.clone());
        let at_most = |ns: f64| Budget { ns: ns.min(budget.ns), is_set: false, ..budget };
        if likeness == Likeness::Identical {
            let mut judging = start(Goal::Glance, at_most(GLANCE_NS));
            judging.schedule.run_briefly();
            return Self { judging, checked, likeness, over_placements: None };
        }
        if likeness == Likeness::Untouched {
            let mut judging = start(Goal::Brief, at_most(BRIEF_NS)).untouched_after(Some(0.0));
            judging.run_until(judging.schedule.budget.ns);
            if judging.is_same() || judging.finding().is_none() {
                return Self { judging, checked, likeness, over_placements: None };
            }
        }
        let untouched_after_ns = (likeness != Likeness::Unknown).then_some(budget.ns);
        let judging = start(Goal::Change, budget).untouched_after(untouched_after_ns);
        Self { judging, checked, likeness, over_placements: None }
    }

    pub fn is_doubtful(&self) -> bool {
        self.likeness != Likeness::Identical && self.judging.is_doubtful()
    }

    /// For a change in code that both sides have. It may come from where that code happens to lie.
    pub fn vary_placement(&mut self, variants: &[Variant; 2], threshold: f64) {
        let budget = self.judging.schedule.budget;
        let budget = Budget { ns: PLACEMENT_SHARE * budget.ns, ..budget };
        let ratio_in = |seed| {
            let mut schedule = self.checked.scattered(variants, seed, budget)?;
            Some(until_precise(&mut schedule, 0, budget.ns, None)[1]?.value)
        };
        self.over_placements =
            stats::over_placements(ratio_in, threshold, self.likeness != Likeness::Unknown);
    }

    /// `None` if a side has failed.
    pub fn finding(&self) -> Option<Finding> {
        let over_placements = |ratio| Finding { ratio, confidence: stats::SAME_CONFIDENCE };
        self.judging.finding().map(|first| self.over_placements.map_or(first, over_placements))
    }

    pub fn comparison(&self, pairing: Pairing) -> Option<Comparison> {
        let Finding { ratio, confidence } = self.finding()?;
        let judged = match self.likeness {
            Likeness::Unknown => pairing.judged(ratio, confidence),
            _ => pairing.untouched(ratio, confidence),
        };
        Some(Comparison {
            basis: self.over_placements.map(|_| Basis::Placements).or(judged.basis),
            ..judged
        })
    }
}
