//! Finds out how to time a case: what its calls and rounds cost, and what a long life does to it.

use super::cost::{Cost, Line};
use super::goal::*;
use super::group::Group;
use super::workers::{Calls, Workers};
use crate::analysis::time::{Life, Pattern};
use crate::record::Batch;
use crate::stats::{self, MIN_ROUNDS};
use crate::worker::protocol::Timing;

#[derive(Debug, Default)]
pub struct Calibration {
    /// Per variant. `None` for one that has failed.
    pub costs: Vec<Option<Cost>>,
    /// The wall time of starting and ending a worker for every variant.
    pub start_ns: f64,
    /// The wall time of giving every variant a new instance, with its first call.
    pub renewal_ns: f64,
    /// The wall time of asking for one batch, beyond the batch itself.
    pub request_ns: f64,
    pub lives: Vec<Life>,
    pub pattern: Pattern,
    /// How many batches it takes to refill the caches after the other variants' turns.
    pub cold_batches: u64,
    /// A batch must last this long, for waking its worker to be a small part of it.
    pub least_batch_ns: f64,
}

pub fn calibrate(group: &mut Group<impl Workers>, goal: Goal, budget: Budget) -> Calibration {
    let mut calibration = Calibration::from_first_calls(group);
    let slowest_ns = calibration.each_cost().map(|cost| cost.total.at(1)).fold(0.0, f64::max);
    let has_batch_cost =
        group.subjects().any(|own| matches!(own.calls, Calls::OneLoop | Calls::OneProcess));
    if slowest_ns < DEAR_CALL_NS || has_batch_cost {
        calibration.measure_costs(group);
    }

    let takes_turns = slowest_ns < if goal.is_for_verdict() { LONG_BATCH_NS } else { DEAR_CALL_NS };
    if let Some(factor) =
        goal.cold_factor().filter(|_| takes_turns && calibration.each_cost().count() > 1)
    {
        calibration.cold_batches = calibration.count_cold_batches(group, goal.batch_ns(), factor);
        if goal.is_for_verdict()
            && group.subjects().all(|subject| subject.calls == Calls::OfOneInstance)
        {
            calibration.least_batch_ns = calibration.outweigh_waking(group, goal.batch_ns());
        }
    }
    if group.subjects().all(|subject| subject.calls.keep_state()) {
        calibration.find_pattern(group, goal, budget);
    }
    group.end_workers();
    calibration
}

impl Calibration {
    fn from_first_calls(group: &mut Group<impl Workers>) -> Self {
        let costs = group.turns.pass(|_, own| Ok(Cost::proportional(own.subject.latest_call())));
        let stateful = group.subjects().filter(|subject| subject.calls.keep_state());
        let renewal_ns = stateful.map(|subject| subject.first_calls[0].total_ns as f64).sum();
        Self { costs, renewal_ns, ..Self::default() }
    }

    pub fn each_cost(&self) -> impl Iterator<Item = Cost> {
        self.costs.iter().flatten().copied()
    }

    fn mean_cost(&self) -> Cost {
        Cost::mean(&self.each_cost().collect::<Vec<_>>())
    }

    /// The time of one pass in which every variant makes `ops` operations.
    fn pass_ns(&self, ops: u64) -> f64 {
        self.each_cost().map(|cost| cost.total.at(ops) + self.request_ns).sum()
    }

    fn measure_costs<W: Workers>(&mut self, group: &mut Group<W>) {
        let time_of = |group: &mut Group<W>, step: &dyn Fn(&mut Group<W>)| {
            let before_ns = group.workers.now_ns();
            step(group);
            group.workers.now_ns() - before_ns
        };
        self.start_ns = time_of(group, &|group| group.renew(0));
        self.renewal_ns = match group.renews_workers() {
            true => self.start_ns + time_of(group, &first_calls),
            false => time_of(group, &new_instances).min(time_of(group, &new_instances)),
        };
        let request_ns = |_| {
            let before_ns = group.workers.now_ns();
            let timings = group.pass(|_, member| member.batch(1, false));
            let batches_ns: u64 = timings.iter().flatten().map(|own| own.total_ns).sum();
            (group.workers.now_ns() - before_ns - batches_ns as f64) / timings.len() as f64
        };
        self.request_ns = (0..3).map(request_ns).fold(f64::MAX, f64::min).max(0.0);
        self.costs = group.turns.pass(|_, member| Cost::find(member));
    }

    /// Makes long lives, until one shows no pattern or enough of them agree on one.
    fn find_pattern(&mut self, group: &mut Group<impl Workers>, goal: Goal, budget: Budget) {
        let life_ns = goal.life_share() * budget.ns;
        if 4.0 * self.pass_ns(1) > life_ns && budget.iterations.is_none() || life_ns == 0.0 {
            return;
        }
        let least_span_ops = self.mean_cost().ops_for(goal.least_round_ns(), 0.0);
        let is_plain =
            |pattern: &Pattern| pattern.span_ops.is_none() && pattern.cold_ops <= least_span_ops;
        // A process of another runtime changes its speed for whole stretches, which looks like drift.
        let is_unsteady = group.has_processes();
        let lives_needed = |pattern: &Pattern| match budget.iterations.zip(pattern.span_ops) {
            // `--iterations` may leave the rounds too short for the pattern. Then the lives must do.
            Some((ops, span_ops)) if ops < MIN_ROUNDS as u64 * span_ops => 2 * LIVES_TO_CONFIRM,
            _ if is_unsteady && pattern.span_ops.is_some() => 2 * LIVES_TO_CONFIRM,
            _ => LIVES_TO_CONFIRM,
        };
        while self.lives.is_empty()
            || !is_plain(&self.pattern) && self.lives.len() < lives_needed(&self.pattern)
        {
            group.turns.order_for(self.lives.len());
            let life = self.live_long(group, goal, life_ns, budget);
            self.lives.push(life);
            self.pattern = Pattern::of(&self.lives, goal.sensitivity(), least_span_ops);
        }
    }

    /// The first life takes about `life_ns`. Later ones make the same calls.
    fn live_long(
        &self,
        group: &mut Group<impl Workers>,
        goal: Goal,
        life_ns: f64,
        budget: Budget,
    ) -> Life {
        let has_loop = group.subjects().any(|subject| subject.calls == Calls::OneLoop);
        let batch_ns = LIFE_BATCH_NS.max(BATCH_PER_REQUEST * self.request_ns);
        let batch_ops = self.mean_cost().ops_for(batch_ns, life_ns / 32.0);
        let is_due = |(ops, factor): &(u64, f64)| self.pass_ns(*ops) <= factor * life_ns;
        let (least_ops, factor) = LIFE_EXTENSIONS.into_iter().find(is_due).unwrap_or((0, 1.0));
        let long_call_ns = if has_loop { life_ns.max(self.pass_ns(least_ops)) } else { 0.0 };
        let model = self.lives.first();
        let model_passes = model.and_then(|life| life.batches.iter().map(Vec::len).max());
        let goes_on = |passes: usize, spent_ns: f64| {
            let ops = passes as u64 * batch_ops;
            match model_passes {
                Some(all) => passes < all,
                None if has_loop => passes == 0 || spent_ns < life_ns / 8.0,
                None if ops < budget.iterations.unwrap_or(1) => true,
                None if ops < least_ops => spent_ns < factor * life_ns,
                None => spent_ns < life_ns && ops < MOST_LIFE_OPS,
            }
        };

        new_instances(group);
        let mut life = Life { batches: vec![Vec::new(); self.costs.len()], long_calls: Vec::new() };
        // Not by the wall clock, or a busy machine would see fewer calls.
        let (mut passes, mut spent_ns) = (0, 0.0);
        while goes_on(passes, spent_ns) && group.subjects().next().is_some() {
            let timings = group.pass(|_, member| member.batch(batch_ops, false));
            for (batches, timing) in life.batches.iter_mut().zip(timings) {
                match &timing {
                    Some(timing) => batches.push(timing.batch()),
                    None => batches.clear(),
                }
                spent_ns += timing.map_or(0.0, |timing| timing.total_ns as f64 + self.request_ns);
            }
            passes += 1;
        }
        if has_loop {
            let known = model.and_then(|life| Some(life.long_calls.iter().flatten().next()?.ops));
            let ops = known.unwrap_or_else(|| size_long_call(group, batch_ops, long_call_ns));
            let timings = match goal == Goal::Change && group.has_cpu_clocks() {
                true => group.pass_on_shared_core(ops),
                false => group.pass(|_, member| member.batch(ops, false)),
            };
            life.long_calls =
                timings.iter().map(|timing| timing.as_ref().map(Timing::batch)).collect();
        }
        life
    }

    /// Has each variant make several batches a turn, and counts those that are always slower than
    /// the last ones. A large working set takes many calls to win the last-level cache back.
    fn count_cold_batches(
        &self,
        group: &mut Group<impl Workers>,
        batch_ns: f64,
        factor: f64,
    ) -> u64 {
        const TURNS: usize = 3;
        const LEAST_BATCHES: usize = 6;
        const WARM_BATCHES: usize = 3;
        /// A turn goes on while it is so much slower than the variant has been alone.
        const FAR_OFF: f64 = 1.5;
        let mut cold = vec![MOST_COLD_BATCHES; self.costs.len()];
        for _ in 0..TURNS {
            let counted = group.turns.pass(|variant, member| {
                let cost = self.costs[variant].unwrap_or_default();
                let ops = cost.ops_for(batch_ns, 0.0);
                let first_calls =
                    member.subject.first_calls.iter().map(|call| (call.ns * ops) as f64);
                let (alone_ns, mut times) =
                    (first_calls.fold(cost.timed.at(ops), f64::min), Vec::new());
                let warm_ns = |times: &[f64]| stats::median(&times[times.len() - WARM_BATCHES..]);
                while times.len() < LEAST_BATCHES
                    || warm_ns(&times) > FAR_OFF * alone_ns
                        && times.len() < MOST_COLD_BATCHES as usize + WARM_BATCHES
                {
                    times.push(member.batch(ops, false)?.ns as f64);
                }
                Ok(times.iter().take_while(|ns| **ns > factor * warm_ns(&times)).count() as u64)
            });
            cold.iter_mut()
                .zip(counted)
                .for_each(|(cold, now)| *cold = now.unwrap_or(0).min(*cold));
            if cold.iter().all(|cold| *cold == 0) {
                break;
            }
        }
        cold.into_iter().max().unwrap_or(0)
    }

    /// A switch of processes can empty the TLB, so each batch starts by finding its pages again, even
    /// after a lead-in. Both sides pay alike for that, which hides a part of any change.
    fn outweigh_waking(&self, group: &mut Group<impl Workers>, batch_ns: f64) -> f64 {
        const HIDDEN_SHARE: f64 = 0.05;
        const LONG_NS: f64 = 2e6;
        let waking_ns = group.turns.pass(|variant, member| {
            let cost = self.costs[variant].unwrap_or_default();
            let short = cost.ops_for(batch_ns, 0.0);
            let long = cost.ops_for(LONG_NS, 0.0).max(2 * short);
            let (mut short_ns, mut long_ns) = (u64::MAX, u64::MAX);
            for _ in 0..3 {
                long_ns = long_ns.min(member.batch(long, false)?.ns);
                short_ns = short_ns.min(member.batch(short, false)?.ns);
            }
            Ok(Line::through(short_ns, long_ns, long as f64 / short as f64).fixed_ns)
        });
        (waking_ns.into_iter().flatten().fold(0.0, f64::max) / HIDDEN_SHARE).min(2.0 * LONG_NS)
    }

    /// The operations of each variant's long lives.
    pub fn life_ops(&self, variant: usize) -> impl Iterator<Item = u64> {
        self.lives.iter().map(move |life| {
            let long_call = life.long_calls.get(variant).into_iter().flatten();
            1 + Batch::sum(life.batches[variant].iter().chain(long_call)).ops
        })
    }
}

fn new_instances(group: &mut Group<impl Workers>) {
    if group.renews_workers() {
        group.end_workers();
    }
    group.renew(0);
    first_calls(group);
}

fn first_calls(group: &mut Group<impl Workers>) {
    group.pass(|_, member| member.batch(1, false));
}

/// The `n` for which one call of each variant takes `target_ns` in all. It gets there in steps,
/// since the cost of an operation may grow with `n`.
fn size_long_call(group: &mut Group<impl Workers>, mut ops: u64, target_ns: f64) -> u64 {
    const STEP: f64 = 8.0;
    loop {
        let timings = group.pass(|_, member| member.batch(ops, false));
        let spent_ns = timings.iter().flatten().map(|timing| timing.total_ns as f64).sum::<f64>();
        let factor = (target_ns / spent_ns).max(1.0);
        let scaled = |factor: f64| ((ops as f64 * factor) as u64).min(MOST_LIFE_OPS.max(ops));
        if factor < 2.0 * STEP || ops >= MOST_LIFE_OPS {
            return scaled(factor);
        }
        ops = scaled((factor / STEP).min(STEP));
    }
}
