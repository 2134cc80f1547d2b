//! Chooses batch sizes and round lengths from what the pilot saw. No I/O.

use super::calibrate::{Cost, MOST_OPS};
use crate::stats::MIN_ROUNDS;
use crate::suite::Settings;

/// Short enough that both sides meet the same noise, long enough that switching costs little.
pub const SHORTEST_BATCH_NS: f64 = 2e6;
const USUAL_FEWEST_ROUNDS: f64 = 8.0;
const MOST_ROUNDS: f64 = 200.0;

/// What a worker does when it gets the core.
#[derive(Debug, Clone, Copy)]
pub struct Turn {
    /// Calls that are not measured, to refill the caches that the other workers emptied.
    pub lead_in_ns: f64,
    pub batch_ns: f64,
}

impl Turn {
    pub const SHORTEST: Self = Self { lead_in_ns: 0.0, batch_ns: SHORTEST_BATCH_NS };

    pub fn longer(self) -> Option<Self> {
        const LONGEST_BATCH_NS: f64 = 8e6;
        (self.batch_ns < LONGEST_BATCH_NS)
            .then_some(Self { lead_in_ns: self.batch_ns, batch_ns: 2.0 * self.batch_ns })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub lead_in_ns: f64,
    /// Even after the longest lead-in, a worker has not recovered from the others' turns.
    pub starts_cold: bool,
    /// Batches per variant and round.
    pub passes: u64,
    /// Operations per variant and the rounds to spread them over, where these are fixed.
    pub fixed: Option<(u64, usize)>,
    /// One call outlasts the budget: a call per round, and no warm-up.
    pub is_slow: bool,
    pub is_threaded: bool,
}

#[derive(Debug, Clone)]
pub struct LanePlan {
    pub cost: Cost,
    pub batch_ops: u64,
    /// The first call is one of them.
    pub warmup_ops: u64,
    /// The case pauses every so many operations, so a round makes a multiple of them.
    pub period_ops: Option<u64>,
    pub layouts: usize,
}

impl LanePlan {
    /// Odd and even layouts lie half a cache line apart, which matters most, so every two rounds
    /// have one of each. Every layout meets both orders of the workers.
    pub fn layout_of(&self, round: usize) -> usize {
        [0, 1, 3, 2, 1, 0, 2, 3][round % 8] % self.layouts
    }
}

/// What the pilot learnt of one variant.
#[derive(Debug, Clone)]
pub struct Finding {
    pub cost: Cost,
    pub startup_ns: f64,
    pub warmup_ops: u64,
    pub period_ops: Option<u64>,
}

impl Plan {
    pub fn slow(settings: &Settings) -> Self {
        // Each worker's first call is the measured one, so no batch follows it.
        Self {
            passes: 0,
            fixed: settings.iterations.map(|ops| (ops, ops as usize)),
            is_slow: true,
            ..Self::default()
        }
    }

    /// Also returns the operations per batch of each variant.
    pub fn new(
        findings: &[Finding],
        turn: Turn,
        round_per_startup: f64,
        settings: &Settings,
    ) -> (Self, Vec<u64>) {
        let share_ns = settings.budget_ns() / findings.len() as f64;
        let costs: Vec<Cost> = findings.iter().map(|finding| finding.cost).collect();
        let sizes = batch_sizes(&costs, turn.batch_ns, share_ns);
        let mean = |of: &dyn Fn(&Finding, u64) -> f64| {
            findings.iter().zip(&sizes).map(|(f, ops)| of(f, *ops)).sum::<f64>()
                / findings.len() as f64
        };
        let batch_ns = mean(&|finding, ops| finding.cost.total.at(ops));
        let overhead_ns = mean(&|finding, _| {
            finding.startup_ns + finding.cost.total.at(finding.warmup_ops) / 4.0
        });
        let wanted_ns = (round_per_startup * overhead_ns).max(2.0 * batch_ns);
        let periods_ns =
            findings.iter().filter_map(|finding| Some(finding.cost.total.at(finding.period_ops?)));
        let usual_ns = wanted_ns.clamp(share_ns / MOST_ROUNDS, share_ns / USUAL_FEWEST_ROUNDS);
        let round_ns = periods_ns.fold(usual_ns, f64::max);
        let passes = ((round_ns / batch_ns).round() as u64).max(1);
        let fixed = settings.iterations.map(|ops| {
            let rounds = mean(&|finding, _| finding.cost.total.at(ops)) / wanted_ns.max(round_ns);
            (ops, ((rounds.clamp(10.0, MOST_ROUNDS) as u64).next_multiple_of(2)).min(ops) as usize)
        });
        (Self { passes, fixed, lead_in_ns: turn.lead_in_ns, ..Self::default() }, sizes)
    }

    pub fn is_complete(&self, rounds: usize, is_budget_spent: bool) -> bool {
        match self.fixed {
            Some((_, fixed_rounds)) => rounds >= fixed_rounds,
            // An even number, so that each order of two workers comes up equally often.
            None => is_budget_spent && rounds >= MIN_ROUNDS && rounds.is_multiple_of(2),
        }
    }

    /// The operations of round `round`, where they are fixed. Rounds that confirm a regression
    /// come on top, and repeat the first ones.
    pub fn fixed_ops(&self, round: usize) -> Option<u64> {
        self.fixed.map(|(ops, rounds)| even_part(ops, rounds as u64, (round % rounds) as u64))
    }
}

/// Batches of about the same duration for all variants.
pub fn batch_sizes(costs: &[Cost], batch_ns: f64, share_ns: f64) -> Vec<u64> {
    let slowest_ns = costs.iter().map(|cost| cost.total.at(1)).fold(0.0, f64::max);
    let target_ns = batch_ns.max(slowest_ns).min(share_ns / USUAL_FEWEST_ROUNDS);
    let sizes: Vec<u64> =
        costs.iter().map(|cost| cost.ops_for(target_ns, share_ns / USUAL_FEWEST_ROUNDS)).collect();
    // Near-equal variants get equal counts, so that whatever depends on the count cancels out.
    let (least, most) =
        (sizes.iter().min().copied().unwrap_or(1), sizes.iter().max().copied().unwrap_or(1));
    if most <= 2 * least { vec![least.midpoint(most).min(MOST_OPS); sizes.len()] } else { sizes }
}

/// Part `index` of `total` split into `parts` that differ by at most one.
pub fn even_part(total: u64, parts: u64, index: u64) -> u64 {
    total / parts + u64::from(index < total % parts)
}

/// An order of `count` workers. Over `2 × count` rounds, each comes in every place equally often,
/// and before and after every other.
pub fn counterbalanced(count: usize, round: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).map(|place| (place + round / 2) % count).collect();
    if round % 2 == 1 {
        order.reverse();
    }
    order
}

#[cfg(test)]
mod tests {
    use super::super::calibrate::Line;
    use super::*;
    use proptest::prelude::*;

    fn finding(per_op_ns: f64) -> Finding {
        let line = Line { fixed_ns: 0.0, per_op_ns };
        Finding {
            cost: Cost { total: line, timed: line },
            startup_ns: 3e6,
            warmup_ops: 1,
            period_ops: None,
        }
    }

    #[test]
    fn unequal_variants_get_equal_time_and_near_equal_ones_equal_counts() {
        let sizes = |a, b| {
            Plan::new(&[finding(a), finding(b)], Turn::SHORTEST, 8.0, &Settings::default()).1
        };
        assert_eq!(sizes(1e3, 1e5), [2000, 20]);
        assert_eq!(sizes(1e6, 2e7), [20, 1]);
        assert_eq!(sizes(1.00e4, 1.25e4), [180, 180]);
    }

    #[test]
    fn rounds_span_the_period_of_a_pause() {
        let pausing = Finding { period_ops: Some(100), ..finding(1e6) };
        let (plan, sizes) =
            Plan::new(&[finding(1e6), pausing], Turn::SHORTEST, 8.0, &Settings::default());
        assert_eq!(plan.passes * sizes[1], 100);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn fixed_rounds_add_up_to_the_iterations(iterations in 1u64..10_000_000, per_op_ns in 1.0..1e8) {
            let settings = Settings { iterations: Some(iterations), ..Settings::default() };
            let (plan, _) = Plan::new(&[finding(per_op_ns)], Turn::SHORTEST, 8.0, &settings);
            let rounds = (0..).take_while(|round| !plan.is_complete(*round, true));
            let parts: Vec<u64> = rounds.filter_map(|round| plan.fixed_ops(round)).collect();
            prop_assert_eq!(parts.iter().sum::<u64>(), iterations);
            prop_assert!(!parts.contains(&0));
        }

        #[test]
        fn every_worker_takes_every_place_equally_often(count in 1usize..7) {
            for place in 0..count {
                let mut holders: Vec<usize> = (0..2 * count).map(|round| counterbalanced(count, round)[place]).collect();
                holders.sort_unstable();
                prop_assert_eq!(holders, (0..2 * count).map(|i| i / 2).collect::<Vec<_>>());
            }
        }
    }
}
