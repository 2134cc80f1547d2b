//! How long two sides are timed, which follows from what is known to differ between them.

use crate::analysis::ratio::Pairing;
use crate::measure::Variant;
use crate::measure::time::start::Aligned;
use crate::measure::time::{Budget, Goal, Judging, Live};
use crate::record::Comparison;
use crate::stats::Gate;

/// The time for sides that are known to be the same, which only fills in the record.
const GLANCE_NS: f64 = 2e7;
/// The most for untouched sides, before they are measured in full.
const BRIEF_NS: f64 = 3e8;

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
    likeness: Likeness,
}

impl Timing {
    /// Calibrates, and times all sides but those that need their whole budget.
    pub fn start(
        checked: &Aligned,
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
            return Self { judging, likeness };
        }
        if likeness == Likeness::Untouched {
            let mut judging = start(Goal::Brief, at_most(BRIEF_NS)).untouched_after(Some(0.0));
            judging.run_until(judging.schedule.budget.ns);
            if judging.is_same() || judging.finding().is_none() {
                return Self { judging, likeness };
            }
        }
        let untouched_after_ns = (likeness != Likeness::Unknown).then_some(budget.ns);
        Self { judging: start(Goal::Change, budget).untouched_after(untouched_after_ns), likeness }
    }

    pub fn is_doubtful(&self) -> bool {
        self.likeness != Likeness::Identical && self.judging.is_doubtful()
    }

    /// `None` if a side has failed.
    pub fn comparison(&self, pairing: Pairing) -> Option<Comparison> {
        let finding = self.judging.finding()?;
        Some(match self.likeness {
            Likeness::Unknown => pairing.judged(finding.ratio, finding.confidence),
            _ => pairing.untouched(finding.ratio, finding.confidence),
        })
    }
}
