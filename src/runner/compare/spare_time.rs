//! Gives more time to the cases that are still in doubt when all have had their own.

use super::case::CaseComparison;
use super::trial::Trial;
use std::time::Instant;

/// A doubtful case takes at most this many times its own budget.
const MOST_BUDGETS: f64 = 10.0;
/// By default, a command may take this many times its cases' budgets in all,
const TOTAL_BUDGETS: f64 = 1.7;
/// or this long if that is more.
const LEAST_TOTAL_NS: f64 = 7e9;
/// Long calls make few blocks. By default, such a case may go on to so many, for up to so long.
const ENOUGH_BLOCKS: f64 = 16.0;
const LONGEST_NS: f64 = 7e9;

/// Where the user set `--seconds`, only what clear cases left of that is given out.
pub struct SpareTime {
    started: Instant,
    left_over_ns: f64,
    default_budgets_ns: f64,
}

impl SpareTime {
    pub fn new() -> Self {
        Self { started: Instant::now(), left_over_ns: 0.0, default_budgets_ns: 0.0 }
    }

    pub fn collect(&mut self, comparison: &CaseComparison) {
        for schedule in
            comparison.trials.iter().filter_map(|own| Some(&own.timing.as_ref()?.judging.schedule))
        {
            match schedule.budget.is_set {
                true => self.left_over_ns += (schedule.budget.ns - schedule.spent_ns()).max(0.0),
                false => self.default_budgets_ns += comparison.head.settings.budget_ns(),
            }
        }
    }

    /// `waiting` cases, this one included, share what there is.
    pub fn spend_on(&mut self, comparison: &mut CaseComparison, waiting: usize) {
        let shares = (waiting * comparison.trials.len()) as f64;
        let total_ns = (TOTAL_BUDGETS * self.default_budgets_ns).max(LEAST_TOTAL_NS);
        for timing in comparison.trials.iter_mut().filter_map(Trial::in_doubt) {
            let (spent_ns, budget) = (timing.schedule.spent_ns(), timing.schedule.budget);
            let until_ns = if budget.is_set {
                spent_ns + self.left_over_ns.max(0.0) / shares
            } else {
                // However long compiling took, doubt is worth half a budget more.
                let share_ns = ((total_ns - self.started.elapsed().as_nanos() as f64) / shares)
                    .max(budget.ns / 2.0);
                let enough_ns = ENOUGH_BLOCKS * spent_ns / timing.schedule.blocks() as f64;
                (spent_ns + share_ns).max(enough_ns.min(LONGEST_NS))
            };
            timing.run_until(until_ns.min(MOST_BUDGETS * budget.ns));
            if budget.is_set {
                self.left_over_ns -= timing.schedule.spent_ns() - spent_ns;
            }
        }
    }
}
