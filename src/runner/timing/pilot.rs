//! The first worker of each variant. It checks, samples memory and finds out how to time the case.
//! Unless calls are too slow to waste one, none of its times count.

use super::calibrate::{Cost, Probe};
use super::plan::{self, Finding, LanePlan, Plan, SHORTEST_BATCH_NS, Turn};
use super::review::{self, Habits};
use super::{Goal, Lane, Measurement};
use crate::os::{self, Pin};
use crate::record::{self, MemorySample, Scope};
use crate::runner::agreement::{self, Evidence};
use crate::runner::memory::{self, Iterations, Sampler};
use crate::runner::prepare::LAYOUT_FILLERS;
use crate::runner::session::{self, Build, Session};
use crate::runner::{Runner, Stop, Variant};
use crate::suite::Settings;
use crate::worker::protocol::{Answer, Purpose, Timing};
use crate::{stats, units};
use std::time::Instant;

/// The least warm-up. For some ticks after workers start and end, the kernel cleans up in
/// interrupts, which are charged to whoever runs.
const SETTLING_NS: f64 = 8e6;
const BATCHES_PER_TURN: usize = 3;
/// Turns in a row that must all start cold before that counts as a fact.
const TURNS_TO_JUDGE: usize = 3;
/// However small the budget, the pilot and the memory pass may plan with this much.
const LEAST_SHARE_NS: f64 = 1e8;
/// How many operations the pilot's one instance should see, if they take no more than the share
/// of the budget beside them. What happens only every hundredth or thousandth call would otherwise
/// hide behind workers that each make fewer.
const HORIZONS: [(u64, f64); 2] = [(1100, 0.25), (128, 1.0)];

/// A variant whose first call went well.
struct First {
    variant: usize,
    worker: FirstWorker,
    /// The first call, and a second unless that would take too long.
    calls: Vec<Timing>,
    startup_ns: f64,
    compile_ns: f64,
}

enum FirstWorker {
    Sampled(Sampler),
    Plain(Session),
}

impl FirstWorker {
    fn call(&mut self) -> Result<Answer, Stop> {
        match self {
            Self::Sampled(sampler) => sampler.iterate(true),
            Self::Plain(session) => session.call(),
        }
    }

    fn session(&self) -> &Session {
        match self {
            Self::Sampled(Sampler { session, .. }) | Self::Plain(session) => session,
        }
    }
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
    let outlasts_budget = |firsts: &[First]| {
        latest_calls_ns(firsts).sum::<f64>() > settings.budget_ns().max(2.0 * LEAST_SHARE_NS)
    };
    let was_slow = outlasts_budget(&firsts);
    firsts.retain_mut(|first| {
        // An instance that lives on may have been slow only once, to fill its tables.
        let needs_second =
            !was_slow || memory::natural_scope(&first.worker.session().prepared) == Scope::Call;
        let second =
            |_: &_, _: &mut _| first.worker.call().map(|answer| first.calls.push(answer.timing));
        !needs_second || variants[first.variant].attempt(second).is_some()
    });
    // A `bench_*(n)` may be slow only in its set-up, and has to show that it loops.
    let loops = firsts.iter().any(|first| first.worker.session().prepared.job.drive.loops_itself());
    let is_slow = was_slow
        && outlasts_budget(&firsts)
        && !loops
        && settings.warmup_iterations.unwrap_or(0) == 0;
    let one_call_each_ns: f64 = latest_calls_ns(&firsts).sum();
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

fn latest_calls_ns(firsts: &[First]) -> impl Iterator<Item = f64> {
    firsts.iter().filter_map(|first| first.calls.last()).map(|call| call.total_ns as f64)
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
            let answer = worker.call()?;
            let evidence = Evidence::of(worker.session(), &answer);
            let startup_ns = started.elapsed().as_nanos() as f64;
            firsts.push(First {
                variant: index,
                worker,
                calls: vec![answer.timing],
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
            is_threaded: firsts.iter().any(|first| first.calls[0].threaded),
            ..Plan::slow(settings)
        };
        self.rounds = 1;
        for First { variant, worker, mut calls, .. } in firsts {
            let timing = calls.swap_remove(0);
            let mut lane = Lane::new(variant, LanePlan::slow(Cost::proportional(&timing)));
            if let FirstWorker::Sampled(sampler) = worker {
                lane.memory = sampler
                    .samples
                    .into_iter()
                    .take(1)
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
        // One count for all, or a case that grows would seem to take more on its quicker engine.
        let slowest_ns = latest_calls_ns(&firsts).fold(1.0, f64::max);
        let iterations = Iterations::within(share_ns.max(2.0 * LEAST_SHARE_NS) / 4.0 / slowest_ns);
        let board = |first: First| {
            variants[first.variant].attempt(|_, record| Flight::board(first, record, iterations))
        };
        let mut flights: Vec<Flight> = firsts.into_iter().filter_map(board).collect();
        let is_threaded =
            flights.iter().any(|flight| flight.probe.history.iter().any(|timing| timing.threaded));
        let turn = interleave(&mut flights, variants, share_ns, is_threaded);
        let starts_cold = flights.len() > 1 && flights.iter().any(Flight::starts_cold);
        let horizon = horizon(&flights, settings, share_ns);
        let conclude = |flight: Flight| {
            let index = flight.variant;
            Some((index, variants[index].attempt(|_, _| flight.finding(settings, horizon))?))
        };
        let (indices, findings): (Vec<usize>, Vec<Finding>) =
            flights.into_iter().filter_map(conclude).unzip();
        if findings.is_empty() {
            return;
        }
        let turn = os::tick_ns().map_or(turn, |tick_ns| turn.in_whole_ticks(tick_ns as f64));
        let (plan, lanes) = Plan::new(&findings, turn, goal.round_per_startup, settings);
        self.plan = Plan { is_threaded, starts_cold, ..plan };
        let affordable = goal.layout_allowance * settings.budget_ns().max(1e9) / compile_ns;
        let layouts = [LAYOUT_FILLERS.len(), 2]
            .into_iter()
            .find(|layouts| affordable >= (layouts - 1) as f64)
            .unwrap_or(1);
        for (variant, lane) in indices.into_iter().zip(lanes) {
            let layouts = variants[variant]
                .prepared
                .as_ref()
                .map_or(1, |prepared| session::compile_layouts(prepared, layouts));
            self.lanes.push(Lane::new(variant, LanePlan { layouts, ..lane }));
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
    while !flights.iter().all(|flight| flight.is_settled()) {
        let costs: Vec<Cost> = flights.iter().map(|flight| flight.cost).collect();
        let sizes: Vec<u64> = costs
            .iter()
            .map(|own| plan::batch_ops(*own, &costs, SHORTEST_BATCH_NS, share_ns))
            .collect();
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
        record: &mut record::Variant,
        iterations: Iterations,
    ) -> Result<Self, Stop> {
        let mut history = first.calls;
        let session = match first.worker {
            FirstWorker::Plain(session) => session,
            FirstWorker::Sampled(mut sampler) => {
                while (history.len() as u64) < iterations.warmup + iterations.result {
                    history.push(sampler.iterate(true)?.timing);
                }
                sampler
                    .samples
                    .iter_mut()
                    .skip(iterations.warmup as usize)
                    .for_each(|sample| sample.warmup = false);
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

    fn is_settled(&self) -> bool {
        self.penalties.len() >= TURNS_TO_JUDGE && stats::is_steady(&self.interleaved())
    }

    /// `horizon` is the operations that its one instance is to see.
    fn finding(mut self, settings: &Settings, horizon: u64) -> Result<Finding, Stop> {
        const FEWEST_TO_JUDGE: u64 = 24;
        let batch_ops = self.cost.ops_for(SHORTEST_BATCH_NS, 0.0);
        while self.probe.ops() < horizon {
            self.probe.batch(batch_ops)?;
        }
        // Long calls leave the pilot too few to judge by, and gain little from more than one.
        let habits = match self.probe.ops() {
            ..FEWEST_TO_JUDGE => Habits { warmup_ops: 1, period_ops: None },
            _ => review::habits(&mut self.probe, batch_ops)?,
        };
        let found_ops = habits.warmup_ops.max(1 + (SETTLING_NS / self.cost.total.per_op_ns) as u64);
        let warmup_ops = settings.warmup_iterations.unwrap_or(found_ops);
        let period_ops = habits.period_ops.filter(|_| warmup_ops > 0);
        Ok(Finding {
            cost: self.cost,
            startup_ns: self.startup_ns,
            pilot_ops: self.probe.ops(),
            warmup_ops,
            period_ops,
        })
    }
}

/// A command starts afresh for every call, so it has nothing to hide.
fn horizon(flights: &[Flight], settings: &Settings, share_ns: f64) -> u64 {
    let lasting = flights
        .iter()
        .filter(|flight| memory::natural_scope(&flight.probe.session.prepared) == Scope::Call);
    let Some(slowest_ns) = lasting.map(|flight| flight.cost.total.per_op_ns).reduce(f64::max)
    else {
        return 0;
    };
    let is_due = |(ops, share): &(u64, f64)| *ops as f64 * slowest_ns <= share * share_ns;
    let affordable = HORIZONS.into_iter().find(is_due).map_or(0, |(ops, _)| ops);
    affordable.max(settings.iterations.unwrap_or(0).min(HORIZONS[0].0))
}
