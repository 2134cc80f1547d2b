//! One round: a fresh worker per variant, warmed up, their batches interleaved on one core.

use super::plan::{counterbalanced, even_part};
use super::{Lane, Measurement};
use crate::os::Pin;
use crate::record::Batch;
use crate::runner::memory::{self, Sampler};
use crate::runner::prepare::Prepared;
use crate::runner::session::{Build, Session};
use crate::runner::{Stop, Variant};
use crate::stats;
use crate::worker::protocol::{Purpose, Timing};
use rand::seq::SliceRandom;
use std::rc::Rc;
use std::time::Instant;

/// From here up, the spread is of single calls.
pub const SINGLE_CALL_NS: f64 = 10_000.0;
/// Single calls per round where the measured calls are too short to time singly, and which are made
/// apart from the measured batches.
const EXTRA_SINGLES: u64 = 16;

impl Measurement {
    pub fn run_round(&mut self, variants: &mut [Variant]) {
        let started = Instant::now();
        let (round, plan) = (self.rounds, self.plan.clone());
        // A slow call has no batches to interleave, and is better left to find a free core.
        let _pin = (!plan.is_threaded && !plan.is_slow).then(Pin::to_current_core);
        self.lanes.retain(|lane| variants[lane.variant].prepared.is_some());
        let total_ns =
            |lanes: &[Lane]| lanes.iter().map(|lane| lane.measured.total_ns as f64).sum::<f64>();
        let before_ns = total_ns(&self.lanes);
        let order = counterbalanced(self.lanes.len(), round);
        let mut sessions: Vec<Option<Session>> = self.lanes.iter().map(|_| None).collect();
        for &index in &order {
            let lane = &mut self.lanes[index];
            lane.rounds.push(Vec::new());
            sessions[index] = variants[lane.variant]
                .attempt(|prepared, _| lane.begin(prepared, round, plan.is_threaded));
        }
        let mut step =
            |lanes: &mut [Lane],
             index: usize,
             step: &dyn Fn(&mut Lane, &mut Session) -> Result<(), Stop>| {
                let lane = &mut lanes[index];
                if let Some(session) = &mut sessions[index] {
                    variants[lane.variant].attempt(|_, _| step(lane, session));
                }
            };
        for &index in &order {
            step(&mut self.lanes, index, &Lane::warm_up);
        }
        let schedule = self.schedule(round);
        for (index, ops) in schedule {
            step(&mut self.lanes, index, &|lane, session| {
                if lane.plan.lead_in_ops > 0 {
                    lane.lead_in_ops += session.batch(lane.plan.lead_in_ops, false)?.ops;
                }
                let timing = session.batch(ops, lane.times_singly(session))?;
                lane.add(timing, plan.is_threaded);
                Ok(())
            });
        }
        for &index in &order {
            step(&mut self.lanes, index, &Lane::add_single_calls);
        }
        // The next workers get these pages, and must not always get those of the same lane.
        sessions.shuffle(&mut rand::rng());
        drop(sessions);
        self.measured_ns += total_ns(&self.lanes) - before_ns;
        self.wall_ns += started.elapsed().as_nanos() as f64;
        self.rounds += 1;
        if self.plan.may_shorten
            && self.rounds.is_multiple_of(8)
            && self.spread_lies_between_rounds()
        {
            self.plan.passes = (self.plan.passes / 2).max(self.plan.passes.min(2));
        }
    }

    /// Then more rounds narrow the interval, and longer ones do not.
    fn spread_lies_between_rounds(&self) -> bool {
        let log_ratio =
            |(a, b): (&Batch, &Batch)| (Batch::ns_per_op(&[*a]) / Batch::ns_per_op(&[*b])).ln();
        self.lanes.windows(2).any(|pair| {
            let rounds = pair[0].rounds.iter().zip(&pair[1].rounds);
            stats::lies_between(
                &rounds.map(|(a, b)| a.iter().zip(b).map(log_ratio).collect()).collect::<Vec<_>>(),
            )
        })
    }

    /// The lane and size of each batch. Each pass takes the lanes in a random order; two alternate.
    fn schedule(&self, round: usize) -> Vec<(usize, u64)> {
        let made = |lane: &Lane| {
            lane.rounds.last().into_iter().flatten().map(|batch| batch.ops).sum::<u64>()
        };
        let fixed = self.plan.fixed_ops(round);
        let left = |lane: &Lane| match (fixed, lane.plan.period_ops) {
            (Some(ops), _) => ops.saturating_sub(made(lane)),
            (None, Some(period)) => {
                ((self.plan.passes * lane.plan.batch_ops + period / 2) / period).max(1) * period
            }
            (None, None) => self.plan.passes * lane.plan.batch_ops,
        };
        let batches = |lane: &Lane| left(lane).div_ceil(lane.plan.batch_ops);
        let passes = self.lanes.iter().map(batches).max().unwrap_or(0);
        let size = |lane: &Lane, pass| {
            // A lane with fewer batches than passes spreads them over the round.
            let (from, to) = (pass * batches(lane) / passes, (pass + 1) * batches(lane) / passes);
            if to > from { even_part(left(lane), batches(lane), from) } else { 0 }
        };
        let mut order = counterbalanced(self.lanes.len(), round);
        let mut schedule = Vec::new();
        for pass in 0..passes {
            // Whoever ran last must not run next, or it would find its caches warmer than the
            // others do.
            let previous = order.last().copied();
            if pass > 0 {
                order.shuffle(&mut rand::rng());
            }
            if order.first().copied() == previous {
                order.reverse();
            }
            schedule.extend(
                order
                    .iter()
                    .map(|&index| (index, size(&self.lanes[index], pass)))
                    .filter(|(_, ops)| *ops > 0),
            );
        }
        schedule
    }
}

impl Lane {
    /// Starts the round's worker and makes its first call.
    fn begin(
        &mut self,
        prepared: &Rc<Prepared>,
        round: usize,
        is_threaded: bool,
    ) -> Result<Session, Stop> {
        let build = Build::Compiled(self.plan.layout_of(round));
        let (first, session) = if self.memory.is_empty() {
            let mut session = Session::loaded(prepared, Purpose::Time, build)?;
            (session.call()?.timing, session)
        } else {
            let mut sampler = Sampler::start(prepared, build, memory::natural_scope(prepared))?;
            let first = sampler.iterate(false)?.timing;
            self.memory.append(&mut sampler.samples);
            (first, sampler.session)
        };
        self.cold_ns.push(first.ns as f64);
        if self.plan.warmup_ops == 0 {
            let singles = self.times_singly(&session).then_some(first.ns).into_iter().collect();
            self.add(Timing { singles, ..first }, is_threaded);
        } else {
            self.warmup.add(first);
        }
        Ok(session)
    }

    fn warm_up(&mut self, session: &mut Session) -> Result<(), Stop> {
        // Where a period is only roughly right, a random start still counts pauses fairly.
        let offset = self.plan.period_ops.map_or(0, |period| rand::random_range(0..period));
        let mut left = self.plan.warmup_ops.saturating_sub(1) + offset;
        while left > 0 {
            let ops = self.plan.batch_ops.min(left);
            self.warmup.add(session.batch(ops, false)?);
            left -= ops;
        }
        Ok(())
    }

    fn times_singly(&self, session: &Session) -> bool {
        let is_one_call = session.prepared.job.drive.loops_itself() && self.plan.batch_ops > 1;
        self.plan.is_timed_singly && !is_one_call
    }

    fn add_single_calls(&mut self, session: &mut Session) -> Result<(), Stop> {
        let timed = self.plan.own.cost.timed;
        // A single call of `bench_*(n)` would mostly show its fixed cost, if it has one.
        let is_worth_it =
            timed.per_op_ns > SINGLE_CALL_NS && timed.fixed_ns < timed.per_op_ns / 4.0;
        if is_worth_it && !self.times_singly(session) && self.measured.singles.len() < 200 {
            let ops: u64 = self.rounds.last().into_iter().flatten().map(|batch| batch.ops).sum();
            let affordable =
                (2e6 / self.plan.own.cost.total.at(1)).max(ops as f64 / 4.0).ceil() as u64;
            self.measured.singles.extend(
                session.batch(EXTRA_SINGLES.min(affordable).min(ops.max(1)), true)?.singles,
            );
        }
        Ok(())
    }
}
