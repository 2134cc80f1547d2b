//! The first worker of each variant. It checks, samples memory and finds out how to time the case.
//! Unless calls are too slow to waste one, none of its times count.

use super::calibrate::{Cost, Probe};
use super::plan::{self, Finding, LanePlan, Plan, SHORTEST_BATCH_NS, Turn};
use super::review::{self, Habits};
use super::{Goal, Lane, Measurement};
use crate::os::{self, Pin};
use crate::record::MemorySample;
use crate::runner::agreement::{self, Evidence};
use crate::runner::memory::{self, Iterations, Sampler};
use crate::runner::prepare::LAYOUT_FILLERS;
use crate::runner::session::{self, Build, Session};
use crate::runner::{Runner, Stop, Variant};
use crate::suite::Settings;
use crate::worker::protocol::{Purpose, Timing};
use crate::{stats, units};
use std::time::Instant;

const BATCHES_PER_TURN: usize = 3;
/// Turns in a row that must all start cold before that counts as a fact.
const TURNS_TO_JUDGE: usize = 3;
/// However small the budget, the pilot and the memory pass may plan with this much.
const LEAST_SHARE_NS: f64 = 1e8;
/// Operations that the pilot tries to see, so that a pause every hundredth call cannot hide behind
/// workers that each make fewer.
const PAUSE_HORIZON: u64 = 128;

/// A variant whose first call went well.
struct First {
    variant: usize,
    worker: FirstWorker,
    timing: Timing,
    startup_ns: f64,
    compile_ns: f64,
}

enum FirstWorker {
    Sampled(Sampler),
    Plain(Session),
}

struct Flight {
    variant: usize,
    probe: Probe,
    cost: Cost,
    startup_ns: f64,
    /// Where the interleaved batches start in the probe's history.
    interleaved_from: usize,
    /// Per turn, the time of its first batch over that of its last.
    penalties: Vec<f64>,
}

pub fn fly(
    runner: &Runner,
    name: &str,
    variants: &mut [Variant],
    settings: &Settings,
    goal: Goal,
) -> Measurement {
    let throttles_before = os::throttle_count();
    let (mut firsts, evidence) = first_calls(variants, goal);
    agreement::require(variants, &evidence);
    firsts.retain(|first| variants[first.variant].prepared.is_some());
    let one_call_each_ns: f64 = firsts.iter().map(|first| first.timing.total_ns as f64).sum();
    // A `bench_*(n)` may be slow only in its set-up, and has to show that it loops.
    let loops = variants
        .iter()
        .filter_map(|variant| variant.prepared.as_ref())
        .any(|prepared| prepared.job.drive.loops_itself());
    let is_slow = one_call_each_ns > settings.budget_ns().max(2e8)
        && !loops
        && settings.warmup_iterations.unwrap_or(0) == 0;
    let mut measurement = Measurement {
        plan: Plan::default(),
        lanes: Vec::new(),
        rounds: 0,
        measured_ns: 0.0,
        wall_ns: 0.0,
        throttles_before,
        evidence,
    };
    if is_slow {
        measurement.adopt_as_first_round(firsts, settings);
        let rest_ns =
            one_call_each_ns * (settings.iterations.unwrap_or(stats::MIN_ROUNDS as u64) - 1) as f64;
        (runner.announce)(&format!(
            "{name}: one call outlasts the time budget; about {} to go",
            units::duration(rest_ns)
        ));
    } else if !firsts.is_empty() {
        measurement.plan_rounds(firsts, variants, settings, goal);
    }
    measurement
}

/// These workers are not pinned, so that a twin with threads shows it.
fn first_calls(variants: &mut [Variant], goal: Goal) -> (Vec<First>, Vec<Option<Evidence>>) {
    let mut firsts = Vec::new();
    let first_call = |(index, variant): (usize, &mut Variant)| {
        variant.attempt(|prepared, record| {
            let compile_ns = session::compile(prepared, record)?.as_nanos() as f64;
            let started = Instant::now();
            let mut worker = match goal.samples_memory {
                true => FirstWorker::Sampled(Sampler::start(
                    prepared,
                    Build::Compiled(0),
                    memory::natural_scope(prepared),
                )?),
                false => FirstWorker::Plain(Session::loaded(
                    prepared,
                    Purpose::Time,
                    Build::Compiled(0),
                )?),
            };
            let (answer, session) = match &mut worker {
                FirstWorker::Sampled(sampler) => (sampler.iterate(true)?, &sampler.session),
                FirstWorker::Plain(session) => (session.call()?, &*session),
            };
            let evidence = Evidence::of(session, &answer);
            let startup_ns = started.elapsed().as_nanos() as f64;
            firsts.push(First {
                variant: index,
                worker,
                timing: answer.timing,
                startup_ns,
                compile_ns,
            });
            Ok(evidence)
        })?
    };
    let evidence = variants.iter_mut().enumerate().map(first_call).collect();
    (firsts, evidence)
}

impl Measurement {
    fn adopt_as_first_round(&mut self, firsts: Vec<First>, settings: &Settings) {
        self.plan = Plan {
            is_threaded: firsts.iter().any(|first| first.timing.threaded),
            ..Plan::slow(settings)
        };
        self.rounds = 1;
        for First { variant, worker, timing, .. } in firsts {
            let plan = LanePlan {
                cost: Cost::proportional(&timing),
                batch_ops: 1,
                warmup_ops: 0,
                period_ops: None,
                layouts: 1,
            };
            let mut lane = Lane::new(variant, plan);
            if let FirstWorker::Sampled(sampler) = worker {
                lane.memory = sampler
                    .samples
                    .into_iter()
                    .map(|sample| MemorySample { warmup: false, ..sample })
                    .collect();
            }
            self.measured_ns += timing.total_ns as f64;
            lane.cold_ns.push(timing.ns as f64);
            lane.rounds.push(Vec::new());
            lane.add(timing, self.plan.is_threaded);
            self.lanes.push(lane);
        }
    }

    fn plan_rounds(
        &mut self,
        firsts: Vec<First>,
        variants: &mut [Variant],
        settings: &Settings,
        goal: Goal,
    ) {
        let share_ns = settings.budget_ns() / firsts.len() as f64;
        let compile_ns: f64 = firsts.iter().map(|first| first.compile_ns).sum();
        let board = |first: First| {
            variants[first.variant].attempt(|_, record| Flight::board(first, record, share_ns))
        };
        let mut flights: Vec<Flight> = firsts.into_iter().filter_map(board).collect();
        let is_threaded =
            flights.iter().any(|flight| flight.probe.history.iter().any(|timing| timing.threaded));
        let turn = interleave(&mut flights, variants, share_ns, is_threaded);
        let starts_cold = flights.len() > 1 && flights.iter().any(Flight::starts_cold);
        let conclude = |flight: Flight| {
            let index = flight.variant;
            Some((index, variants[index].attempt(|_, _| flight.finding(settings))?))
        };
        let (indices, findings): (Vec<usize>, Vec<Finding>) =
            flights.into_iter().filter_map(conclude).unzip();
        if findings.is_empty() {
            return;
        }
        // Unmeasured calls between the batches would swallow some of the pauses.
        let turn = if findings.iter().any(|finding| finding.period_ops.is_some()) {
            Turn { lead_in_ns: 0.0, ..turn }
        } else {
            turn
        };
        let (plan, sizes) = Plan::new(&findings, turn, goal.round_per_startup, settings);
        self.plan = Plan { is_threaded, starts_cold, ..plan };
        let affordable = goal.layout_allowance * settings.budget_ns().max(1e9) / compile_ns;
        let layouts = [LAYOUT_FILLERS.len(), 2]
            .into_iter()
            .find(|layouts| affordable >= (layouts - 1) as f64)
            .unwrap_or(1);
        for ((variant, Finding { cost, warmup_ops, period_ops, .. }), batch_ops) in
            indices.into_iter().zip(findings).zip(sizes)
        {
            let layouts = variants[variant]
                .prepared
                .as_ref()
                .map_or(1, |prepared| session::compile_layouts(prepared, layouts));
            self.lanes.push(Lane::new(
                variant,
                LanePlan { cost, batch_ops, warmup_ops, period_ops, layouts },
            ));
        }
    }
}

/// Lets the variants take turns until all are steady, and until a batch takes as long at the start
/// of a turn as at its end. Until then, each turn gets a longer lead-in and a longer batch.
fn interleave(
    flights: &mut Vec<Flight>,
    variants: &mut [Variant],
    share_ns: f64,
    is_threaded: bool,
) -> Turn {
    let pin = (!is_threaded).then(Pin::to_current_core).flatten();
    for (pin, flight) in pin.iter().cycle().zip(&*flights) {
        pin.bring(flight.probe.session.worker.pid());
    }
    let (mut turn, mut spent_ns) = (Turn::SHORTEST, 0.0);
    while !flights.iter().all(|flight| flight.is_settled(share_ns)) {
        let costs: Vec<Cost> = flights.iter().map(|flight| flight.cost).collect();
        let sizes = plan::batch_sizes(&costs, SHORTEST_BATCH_NS, share_ns);
        let turns_ns = costs
            .iter()
            .zip(&sizes)
            .map(|(cost, ops)| BATCHES_PER_TURN as f64 * cost.total.at(*ops));
        spent_ns += turn.lead_in_ns + turns_ns.fold(0.0, f64::max);
        if spent_ns > share_ns.max(LEAST_SHARE_NS) / 2.0 {
            break;
        }
        let mut sizes = sizes.into_iter();
        flights.retain_mut(|flight| {
            let ops = sizes.next().unwrap_or(1);
            variants[flight.variant].attempt(|_, _| flight.take_turn(turn, ops)).is_some()
        });
        if flights.len() > 1
            && flights.iter().any(Flight::starts_cold)
            && let Some(longer) = turn.longer()
        {
            turn = longer;
            flights.iter_mut().for_each(|flight| flight.penalties.clear());
        }
    }
    turn
}

impl Flight {
    /// Finishes the memory pass, then calibrates.
    fn board(
        first: First,
        record: &mut crate::record::Variant,
        share_ns: f64,
    ) -> Result<Self, Stop> {
        let mut history = vec![first.timing];
        let session = match first.worker {
            FirstWorker::Plain(session) => session,
            FirstWorker::Sampled(mut sampler) => {
                // The second call shows what an iteration costs; the first may have been slow only once.
                history.push(sampler.iterate(true)?.timing);
                let Iterations { warmup, result } = Iterations::within(
                    share_ns.max(2.0 * LEAST_SHARE_NS) / 4.0 / history[1].total_ns.max(1) as f64,
                );
                sampler.samples[1].warmup = warmup > 1;
                for iteration in 2..warmup + result {
                    history.push(sampler.iterate(iteration < warmup)?.timing);
                }
                record.memory = memory::summarise(
                    memory::natural_scope(&sampler.session.prepared),
                    sampler.samples,
                );
                sampler.session
            }
        };
        let mut probe = Probe { session, history };
        let cost = probe.calibrate(SHORTEST_BATCH_NS)?;
        let interleaved_from = probe.history.len();
        Ok(Self {
            variant: first.variant,
            probe,
            cost,
            startup_ns: first.startup_ns,
            interleaved_from,
            penalties: Vec::new(),
        })
    }

    fn take_turn(&mut self, turn: Turn, ops: u64) -> Result<(), Stop> {
        if turn.lead_in_ns > 0.0 {
            self.probe.batch(self.cost.ops_for(turn.lead_in_ns, 0.0))?;
        }
        let batches =
            (0..BATCHES_PER_TURN).map(|_| self.probe.batch(ops)).collect::<Result<Vec<_>, _>>()?;
        self.penalties.push(batches[0].ns_per_op() / batches[BATCHES_PER_TURN - 1].ns_per_op());
        batches
            .iter()
            .min_by_key(|timing| timing.total_ns)
            .into_iter()
            .for_each(|best| self.cost.update(best));
        Ok(())
    }

    fn starts_cold(&self) -> bool {
        let latest = self.penalties.last_chunk::<TURNS_TO_JUDGE>();
        latest.is_some_and(|penalties| penalties.iter().all(|penalty| *penalty > 1.02))
    }

    fn interleaved(&self) -> Vec<f64> {
        self.probe.history[self.interleaved_from..].iter().map(Timing::ns_per_op).collect()
    }

    fn is_settled(&self, share_ns: f64) -> bool {
        let has_seen_enough =
            self.probe.ops() >= PAUSE_HORIZON || self.cost.total.at(PAUSE_HORIZON) > share_ns / 2.0;
        has_seen_enough
            && self.penalties.len() >= TURNS_TO_JUDGE
            && stats::is_steady(&self.interleaved())
    }

    fn finding(mut self, settings: &Settings) -> Result<Finding, Stop> {
        let batch_ops = self.cost.ops_for(SHORTEST_BATCH_NS, 0.0);
        // Long calls leave the pilot too few to judge by, and gain little from more than one.
        let habits = match self.interleaved().len() {
            ..6 => Habits { warmup_ops: 1, period_ops: None },
            _ => review::habits(&mut self.probe, batch_ops)?,
        };
        // Some calls follow the first in any case, since they bring in the driver.
        let found_ops = habits.warmup_ops.max(1 + batch_ops / 2);
        let warmup_ops = settings.warmup_iterations.unwrap_or(found_ops);
        // Counts that were asked for leave no freedom to fit rounds to a pause.
        let period_ops =
            habits.period_ops.filter(|_| settings.iterations.is_none() && warmup_ops > 0);
        Ok(Finding { cost: self.cost, startup_ns: self.startup_ns, warmup_ops, period_ops })
    }
}
