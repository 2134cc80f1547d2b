//! Runs blocks of rounds.
//!
//! A round gives every variant a new instance, warms it up, and has all take turns at short
//! batches. A block is some rounds in the same workers. Whatever a process happens to be given
//! lasts only a block, so blocks are the unit of every interval.

use super::calibration::{self, Calibration};
use super::cost::Cost;
use super::goal::{
    Budget, ENOUGH_INSTANCES, FEWER_INSTANCES, Goal, MOST_COLD_BATCHES, SINGLE_CALL_NS,
};
use super::group::Group;
use super::plan::{Plan, even_part};
use super::workers::{Calls, Workers};
use crate::analysis::time::{Block, Conditions, Life, Samples};
use crate::record::Batch;
use crate::stats::MIN_ROUNDS;
use crate::stop::Stop;
use crate::worker::protocol::Timing;
use anyhow::anyhow;

pub struct Schedule<W: Workers> {
    group: Group<W>,
    pub budget: Budget,
    plan: Plan,
    samples: Vec<Samples>,
    rounds: usize,
    blocks: usize,
    measured_ns: f64,
    wall_ns: f64,
}

impl<W: Workers> Schedule<W> {
    /// Calibrates and plans.
    pub fn new(workers: W, goal: Goal, budget: Budget) -> Self {
        let mut group = Group::new(workers);
        let found = calibration::calibrate(&mut group, goal, budget);
        let plan = Plan::new(&group, &found, goal, budget);
        let keeps_state = group.subjects().any(|subject| subject.calls.keep_state());
        let conditions = Conditions {
            method: goal.method(),
            placements: group.workers.placements(),
            shares_core: plan.shares_core,
            is_threaded: group.is_threaded(),
            lacks_warmup: plan.is_slow && keeps_state && budget.warmup_ops.is_none(),
            has_cold_caches: found.cold_batches >= MOST_COLD_BATCHES,
            is_for_ratio: goal != Goal::Times,
            span_ops: plan.span_ops,
            ..Conditions::default()
        };
        let samples = group.turns.pass(|variant, member| {
            let cold_ns = vec![member.subject.first_calls[0].ns as f64];
            Ok(Samples {
                cold_ns,
                conditions: conditions.clone(),
                ..calibrated(&found, &plan, variant)
            })
        });
        let samples = samples.into_iter().map(Option::unwrap_or_default).collect();
        Self { group, budget, plan, samples, rounds: 0, blocks: 0, measured_ns: 0.0, wall_ns: 0.0 }
    }

    pub fn run_block(&mut self) {
        let started_ns = self.group.workers.now_ns();
        let placements = self.group.workers.placements();
        let left = self.plan.fixed.map_or(usize::MAX, |fixed| fixed.rounds - self.rounds);
        // Per variant and placement.
        let mut batches = vec![vec![Vec::new(); placements]; self.samples.len()];
        for round in 0..self.plan.rounds_per_block.min(left) {
            let placement = self.rounds % placements;
            if self.group.renews_workers() {
                self.group.end_workers();
            }
            self.group.turns.order_for(self.blocks + round);
            self.warm_up(placement);
            for (all, more) in batches.iter_mut().zip(self.measure()) {
                all[placement].extend(more);
            }
            self.rounds += 1;
        }
        self.add_single_calls();
        self.group.end_workers();
        self.add_block(&batches);
        self.blocks += 1;
        self.wall_ns += self.group.workers.now_ns() - started_ns;
    }

    /// For a rough time: a single block, if that already spends the budget.
    pub fn run_briefly(&mut self) {
        while !self.is_complete(0.0)
            && (self.plan.fixed.is_some() || self.spent_ns() < 4.0 * self.budget.ns)
        {
            self.run_block();
        }
    }

    fn warm_up(&mut self, placement: usize) {
        let (group, sizes) = (&mut self.group, &self.plan.sizes);
        let has_new_workers = !group.has_workers();
        group.renew(placement);
        if has_new_workers
            && sizes.iter().any(|own| own.engine_warmup > 0)
            && !group.renews_workers()
        {
            group.pass(|variant, member| member.batch(sizes[variant].engine_warmup.max(1), false));
            group.renew(placement);
        }
        // The first call comes alone, and the rest in turns like those that will be measured.
        let mut left: Vec<u64> = sizes.iter().map(|own| own.warmup).collect();
        while left.iter().any(|ops| *ops > 0) {
            let made = group.turns.pass(|variant, member| {
                let is_first = left[variant] == sizes[variant].warmup;
                let ops = left[variant].min(if is_first { 1 } else { sizes[variant].batch });
                let samples = &mut self.samples[variant];
                if ops > 0 {
                    let timing = member.batch(ops, false)?;
                    samples
                        .cold_ns
                        .extend((is_first && has_new_workers).then_some(timing.ns as f64));
                    samples.warmup = Batch::sum(&[samples.warmup, timing.batch()]);
                }
                Ok(ops)
            });
            for (left, made) in left.iter_mut().zip(made) {
                *left -= made.unwrap_or(*left);
            }
        }
    }

    /// The measured part of a round. Returns each variant's batches.
    fn measure(&mut self) -> Vec<Vec<Batch>> {
        let (sizes, (ops, passes)) = (&self.plan.sizes, self.plan.round(self.rounds));
        let passes = if self.plan.shares_core { 1 } else { passes };
        let mut batches = vec![Vec::new(); ops.len()];
        for pass in 0..passes {
            let timings = match self.plan.shares_core {
                true => self.group.pass_on_shared_core(ops[0]),
                false => self.group.pass(|variant, member| {
                    let own = sizes[variant];
                    if own.lead_in > 0 {
                        member.batch(own.lead_in, false)?;
                    }
                    member.batch(even_part(ops[variant], passes, pass), own.is_timed_singly)
                }),
            };
            self.measured_ns +=
                timings.iter().flatten().map(|own| own.total_ns as f64).sum::<f64>();
            for ((samples, batches), timing) in
                self.samples.iter_mut().zip(&mut batches).zip(timings)
            {
                batches.extend(timing.map(|timing| add_batch(samples, timing)));
            }
        }
        self.group.turns.pass(|variant, member| {
            let (samples, lead_in_ops) =
                (&mut self.samples[variant], passes * sizes[variant].lead_in);
            let life_ops = sizes[variant].warmup + lead_in_ops + ops[variant];
            let (instances, life_ops) = match member.subject.calls {
                Calls::InstanceEach => (ops[variant], 1),
                Calls::OneProcess => (passes, ops[variant].div_ceil(passes)),
                Calls::OfOneInstance | Calls::OneLoop => (1, life_ops),
            };
            samples.instances += instances;
            samples.longest_life_ops = samples.longest_life_ops.max(life_ops);
            samples.lead_in_ops += lead_in_ops;
            samples.rounds.push(Batch::merged(&batches[variant]));
            Ok(())
        });
        batches
    }

    /// For the spread of calls that are too short to time singly while they are measured.
    fn add_single_calls(&mut self) {
        const PER_BLOCK: u64 = 16;
        const ENOUGH: usize = 200;
        if !self.group.has_workers() {
            return;
        }
        self.group.turns.pass(|variant, member| {
            let (samples, sizes) = (&mut self.samples[variant], self.plan.sizes[variant]);
            // A single call of `bench_*(n)` would mostly show its fixed cost, if it has one.
            let is_telling = samples.calibrated_ns > SINGLE_CALL_NS.max(4.0 * samples.fixed_ns);
            if is_telling
                && sizes.batch > 1
                && !sizes.is_timed_singly
                && samples.single_ns.len() < ENOUGH
            {
                let singles = member.batch(PER_BLOCK.min(4 * sizes.batch), true)?.singles;
                samples.single_ns.extend(singles.into_iter().map(|ns| ns as f64));
            }
            Ok(())
        });
    }

    /// Takes the block's batches per variant and placement.
    fn add_block(&mut self, batches: &[Vec<Vec<Batch>>]) {
        let Some(first) = self.group.turns.workers().iter().position(Result::is_ok) else { return };
        self.group.turns.pass(|variant, member| {
            if batches[variant].iter().flatten().all(|batch| batch.ns == 0) {
                let cause = anyhow!("its calls are too quick for its clock; do more work in each");
                return Err(Stop::error(&member.subject.shown, cause));
            }
            let block = Block::of(&batches[variant], &batches[first], self.plan.span_ops.is_some());
            self.samples[variant].blocks.push(block);
            Ok(())
        });
    }

    /// Per variant.
    pub fn samples(&self) -> Vec<Result<&Samples, &Stop>> {
        let members = self.group.turns.workers().iter();
        members
            .zip(&self.samples)
            .map(|(member, samples)| member.as_ref().map(|_| samples))
            .collect()
    }

    pub fn workers(&self) -> &W {
        &self.group.workers
    }

    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// How much of the budget the blocks so far have taken.
    pub fn spent_ns(&self) -> f64 {
        // Where the work around the batches dwarfs them, a part of it counts instead.
        if self.budget.is_set { self.measured_ns.max(self.wall_ns / 4.0) } else { self.wall_ns }
    }

    /// What the fewest blocks that will do must take, where one call outlasts the budget.
    pub fn least_ns(&self) -> f64 {
        let calls = self.budget.iterations.unwrap_or(MIN_ROUNDS as u64) as f64;
        calls * self.group.subjects().map(|own| own.latest_call().total_ns as f64).sum::<f64>()
    }

    pub fn has_pattern(&self) -> bool {
        self.plan.span_ops.is_some()
    }

    pub fn is_slow(&self) -> bool {
        self.plan.is_slow
    }

    /// Any verdict could be overturned by a slow instance that has not come up yet.
    pub fn has_enough_instances(&self) -> bool {
        let instances = self.samples().into_iter().flatten().map(|own| own.instances).min();
        let is_enough = |(least, share): (u64, f64)| {
            instances >= Some(least) && self.spent_ns() >= share * self.budget.ns
        };
        is_enough((ENOUGH_INSTANCES, 0.0)) || FEWER_INSTANCES.into_iter().any(is_enough)
    }

    /// Whether the blocks so far are all that was asked for, if they may take `budget_ns`.
    pub fn is_complete(&self, budget_ns: f64) -> bool {
        let is_done = match self.plan.fixed {
            Some(fixed) => self.rounds >= fixed.rounds,
            // An even number, so that each order of two variants comes up equally often.
            None => {
                self.spent_ns() >= budget_ns
                    && self.blocks >= MIN_ROUNDS
                    && self.blocks.is_multiple_of(2)
            }
        };
        is_done || self.group.subjects().next().is_none()
    }
}

/// What calibration says about one variant.
fn calibrated(found: &Calibration, plan: &Plan, variant: usize) -> Samples {
    let Cost { timed, total } = found.costs[variant].unwrap_or_default();
    let rounds_miss_pattern = plan
        .fixed
        .zip(plan.span_ops)
        .is_some_and(|(fixed, span_ops)| fixed.ops < fixed.rounds as u64 * span_ops);
    let as_block = |life: &Life| {
        let long_call = life.long_calls.get(variant).copied().flatten();
        let mean_ns = Batch::ns_per_op(
            long_call.as_ref().map_or(&life.batches[variant], std::slice::from_ref),
        );
        Block { mean_ns, typical: mean_ns }
    };
    Samples {
        long_lives: found.lives.iter().filter(|_| rounds_miss_pattern).map(as_block).collect(),
        longest_life_ops: found.life_ops(variant).max().unwrap_or(0),
        calibration_ops: found.life_ops(variant).sum(),
        behaviour: found.pattern.behaviours.get(variant).cloned().unwrap_or_default(),
        calibrated_ns: timed.per_op_ns,
        whole_op_ns: total.per_op_ns,
        fixed_ns: timed.fixed_ns,
        ..Samples::default()
    }
}

fn add_batch(samples: &mut Samples, timing: Timing) -> Batch {
    samples.batch_ns.push(timing.ns_per_op());
    samples.single_ns.extend(timing.singles.iter().map(|ns| *ns as f64));
    samples.floor_ns += timing.floor_ns;
    samples.startup_ns += timing.startup_ns;
    samples.includes_startup |= timing.includes_startup;
    timing.batch()
}
