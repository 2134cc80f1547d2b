//! Gives more time to the cases that are still in doubt when all have had their own.

use super::case::CaseComparison;
use super::sides::Sides;

/// A doubtful case takes at most this many times its own budget.
const MOST_BUDGETS: f64 = 10.0;
/// By default, the rounds of a command may take this long in all, however few its cases,
const LEAST_TOTAL_NS: f64 = 6e9;
/// and this much longer than its cases' budgets, however many.
const LEAST_EXTRA_NS: f64 = 2e9;
/// Long calls make few blocks. By default, such a case may go on to so many, for up to so long.
const ENOUGH_BLOCKS: f64 = 16.0;
const LONGEST_NS: f64 = 7e9;

/// Where the user set `--seconds`, only what clear cases left of that is given out.
#[derive(Default)]
pub struct SpareTime {
    left_over_ns: f64,
    default_budgets_ns: f64,
    extra_spent_ns: f64,
}

impl SpareTime {
    pub fn collect(&mut self, comparison: &CaseComparison) {
        for schedule in
            comparison.sides.iter().filter_map(|own| Some(&own.timing.as_ref()?.schedule))
        {
            match schedule.budget.is_set {
                true => self.left_over_ns += (schedule.budget.ns - schedule.spent_ns()).max(0.0),
                false => self.default_budgets_ns += schedule.budget.ns,
            }
        }
    }

    /// `waiting` cases, this one included, share what there is.
    pub fn spend_on(&mut self, comparison: &mut CaseComparison, waiting: usize) {
        let shares = (waiting * comparison.sides.len()) as f64;
        let extra_ns = (LEAST_TOTAL_NS - self.default_budgets_ns).max(LEAST_EXTRA_NS);
        for timing in comparison.sides.iter_mut().filter_map(Sides::in_doubt) {
            let (spent_ns, budget) = (timing.schedule.spent_ns(), timing.schedule.budget);
            let until_ns = match budget.is_set {
                true => spent_ns + self.left_over_ns.max(0.0) / shares,
                false => {
                    let enough_ns = ENOUGH_BLOCKS * spent_ns / timing.schedule.blocks() as f64;
                    let share_ns = (extra_ns - self.extra_spent_ns).max(0.0) / shares;
                    (spent_ns + share_ns).max(enough_ns.min(LONGEST_NS))
                }
            };
            timing.run_until(until_ns.min(MOST_BUDGETS * budget.ns));
            let more_ns = timing.schedule.spent_ns() - spent_ns;
            match budget.is_set {
                true => self.left_over_ns -= more_ns,
                false => self.extra_spent_ns += more_ns,
            }
        }
    }
}
