//! Chooses batch sizes and round lengths from what the pilot saw. No I/O.

use super::Rounds;
use super::calibrate::Cost;
use crate::stats::MIN_ROUNDS;
use crate::suite::Settings;

/// Short enough that both sides meet the same noise, long enough that switching costs little.
pub const SHORTEST_BATCH_NS: f64 = 2e6;
/// From here up, reading the clock around each measured call changes it by under 0.05%.
const ALWAYS_SINGLY_NS: f64 = 100_000.0;
/// Noise alone can make the pilot's costs of identical variants differ by nearly this factor.
pub const PEER_FACTOR: f64 = 5.0;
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

    /// A timer interrupt costs tens of microseconds in a virtual machine. Two workers whose turns
    /// add up to one tick would have it hit the same one all round; this way each batch gets one.
    pub fn in_whole_ticks(self, tick_ns: f64) -> Self {
        Self { batch_ns: (self.batch_ns / tick_ns).ceil() * tick_ns, ..self }
    }

    pub fn longer(self) -> Option<Self> {
        const LONGEST_BATCH_NS: f64 = 8e6;
        (self.batch_ns < LONGEST_BATCH_NS)
            .then_some(Self { lead_in_ns: self.batch_ns, batch_ns: 2.0 * self.batch_ns })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Even after the longest lead-in, a worker has not recovered from the others' turns.
    pub starts_cold: bool,
    /// Batches per variant and round.
    pub passes: u64,
    /// Whether `passes` may shrink as the rounds go on.
    pub may_shorten: bool,
    /// Operations per variant and the rounds to spread them over, where these are fixed.
    pub fixed: Option<(u64, usize)>,
    /// One call outlasts the budget: a call per round, and no warm-up.
    pub is_slow: bool,
    pub is_threaded: bool,
}

#[derive(Debug, Clone)]
pub struct LanePlan {
    /// What the pilot saw of this variant alone.
    pub own: Finding,
    pub batch_ops: u64,
    pub lead_in_ops: u64,
    /// The first call is one of them.
    pub warmup_ops: u64,
    /// A round makes a multiple of so many operations.
    pub period_ops: Option<u64>,
    /// The clock is read around every measured call.
    pub is_timed_singly: bool,
    pub layouts: usize,
}

impl LanePlan {
    /// For a variant whose every worker makes one call.
    pub fn slow(cost: Cost) -> Self {
        Self::new(
            &Finding {
                cost,
                startup_ns: 0.0,
                pilot_ops: 0,
                warmup_curve: Vec::new(),
                never_settled: false,
                warmup_ops: 0,
                period_ops: None,
            },
            &[],
            Turn::SHORTEST,
            0.0,
        )
    }

    /// Whatever differs between two lanes' plans is a bias that no round can show. So variants of
    /// roughly equal cost get one plan, made from what the pilot saw of them all.
    fn new(own: &Finding, all: &[Finding], turn: Turn, share_ns: f64) -> Self {
        let costs: Vec<Cost> = all.iter().map(|finding| finding.cost).collect();
        let is_peer = peer_test(own.cost, &costs);
        let peers = || all.iter().filter(|finding| is_peer(&finding.cost)).chain([own]);
        let cost = shared_cost(own.cost, &costs);
        let warmup_ops = peers().map(|peer| peer.warmup_ops).max().unwrap_or(0);
        let period_ops = peers().filter_map(|peer| peer.period_ops).max();
        // A lead-in would swallow some of the pauses.
        let has_lead_in = turn.lead_in_ns > 0.0 && warmup_ops > 0 && period_ops.is_none();
        Self {
            own: own.clone(),
            batch_ops: batch_ops(own.cost, &costs, turn.batch_ns, share_ns),
            lead_in_ops: if has_lead_in { cost.ops_for(turn.lead_in_ns, 0.0) } else { 0 },
            warmup_ops,
            period_ops,
            is_timed_singly: cost.timed.per_op_ns >= ALWAYS_SINGLY_NS,
            layouts: 1,
        }
    }

    pub fn has_odd_layout(&self, round: usize) -> bool {
        self.layout_of(round) % 2 == 1
    }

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
    pub pilot_ops: u64,
    pub warmup_curve: Vec<(u64, f64)>,
    /// It was still getting faster when the pilot's time was up.
    pub never_settled: bool,
    pub warmup_ops: u64,
    /// It pauses every so many operations.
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

    pub fn new(
        findings: &[Finding],
        turn: Turn,
        rounds: Rounds,
        settings: &Settings,
    ) -> (Self, Vec<LanePlan>) {
        let share_ns = settings.budget_ns() / findings.len() as f64;
        let lanes: Vec<LanePlan> =
            findings.iter().map(|own| LanePlan::new(own, findings, turn, share_ns)).collect();
        let mean =
            |of: &dyn Fn(&LanePlan) -> f64| lanes.iter().map(of).sum::<f64>() / lanes.len() as f64;
        let batch_ns = mean(&|lane| lane.own.cost.total.at(lane.batch_ops));
        let overhead_ns =
            mean(&|lane| lane.own.startup_ns + lane.own.cost.total.at(lane.warmup_ops) / 4.0);
        let wanted_ns = (rounds.per_startup() * overhead_ns).max(2.0 * batch_ns);
        let periods_ns =
            lanes.iter().filter_map(|lane| Some(lane.own.cost.total.at(lane.period_ops?)));
        let usual_ns = wanted_ns.clamp(share_ns / MOST_ROUNDS, share_ns / USUAL_FEWEST_ROUNDS);
        let round_ns = periods_ns.fold(usual_ns, f64::max);
        let passes = ((round_ns / batch_ns).round() as u64).max(1);
        let fixed = settings.iterations.map(|ops| {
            let rounds = mean(&|lane| lane.own.cost.total.at(ops)) / wanted_ns.max(round_ns);
            (ops, ((rounds.clamp(10.0, MOST_ROUNDS) as u64).next_multiple_of(2)).min(ops) as usize)
        });
        let may_shorten =
            rounds == Rounds::Short && lanes.iter().all(|lane| lane.period_ops.is_none());
        (Self { passes, may_shorten, fixed, ..Self::default() }, lanes)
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

/// Tells the costs that count as roughly equal to `own`, directly or through others of `all`.
fn peer_test(own: Cost, all: &[Cost]) -> impl Fn(&Cost) -> bool + use<> {
    let (mut least, mut most) = (own.total.at(1), own.total.at(1));
    for ns in all.iter().cycle().take(all.len() * all.len()).map(|cost| cost.total.at(1)) {
        if (least / PEER_FACTOR..=most * PEER_FACTOR).contains(&ns) {
            (least, most) = (least.min(ns), most.max(ns));
        }
    }
    move |cost| (least..=most).contains(&cost.total.at(1))
}

fn shared_cost(own: Cost, all: &[Cost]) -> Cost {
    let peers: Vec<Cost> = all.iter().copied().filter(peer_test(own, all)).collect();
    Cost::mean(&peers).unwrap_or(own)
}

/// Variants of unlike cost get batches of about the same duration, and the others equal counts.
pub fn batch_ops(own: Cost, all: &[Cost], batch_ns: f64, share_ns: f64) -> u64 {
    let slowest_ns = all.iter().map(|cost| shared_cost(*cost, all).total.at(1)).fold(0.0, f64::max);
    let longest_ns = share_ns / USUAL_FEWEST_ROUNDS;
    shared_cost(own, all).ops_for(batch_ns.max(slowest_ns).min(longest_ns), longest_ns)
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
            pilot_ops: 0,
            warmup_curve: Vec::new(),
            never_settled: false,
            warmup_ops: 1,
            period_ops: None,
        }
    }

    #[test]
    fn unlike_variants_get_equal_time_and_like_ones_one_plan() {
        let lanes = |findings: &[Finding]| {
            let turn = Turn::SHORTEST.longer().unwrap();
            let lanes = Plan::new(findings, turn, Rounds::Long, &Settings::default()).1;
            lanes
                .iter()
                .map(|lane| {
                    (lane.batch_ops, lane.lead_in_ops, lane.warmup_ops, lane.is_timed_singly)
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(
            lanes(&[finding(1e3), finding(1e5)]),
            [(4000, 2000, 1, false), (40, 20, 1, true)]
        );
        assert_eq!(lanes(&[finding(1e6), finding(2e7)]), [(20, 2, 1, true), (1, 1, 1, true)]);
        let noisy = Finding { warmup_ops: 50, ..finding(1.5e5) };
        assert_eq!(lanes(&[finding(5e4), noisy, finding(4e6)])[..2], [(40, 20, 50, true); 2]);
    }

    #[test]
    fn rounds_span_the_period_of_a_pause() {
        let pausing = Finding { period_ops: Some(100), ..finding(1e6) };
        let (plan, lanes) =
            Plan::new(&[finding(1e6), pausing], Turn::SHORTEST, Rounds::Long, &Settings::default());
        assert!(
            lanes
                .iter()
                .all(|lane| plan.passes * lane.batch_ops == 100 && lane.period_ops == Some(100))
        );
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn fixed_rounds_add_up_to_the_iterations(iterations in 1u64..10_000_000, per_op_ns in 1.0..1e8) {
            let settings = Settings { iterations: Some(iterations), ..Settings::default() };
            let (plan, _) = Plan::new(&[finding(per_op_ns)], Turn::SHORTEST, Rounds::Long, &settings);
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
