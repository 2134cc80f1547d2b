//! The first worker of each variant. It checks, samples memory and finds out how to time the case.
//! Unless calls are too slow to waste one, none of its times count.

use super::calibrate::{Cost, Probe};
use super::plan::{self, Finding, LanePlan, Plan, SHORTEST_BATCH_NS, Warmup};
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

const LONGEST_BATCH_NS: f64 = 8e6;
/// Operations that the pilot tries to see, so that a pause every hundredth call cannot hide behind
/// workers that each make fewer.
const PAUSE_HORIZON: u64 = 128;
/// A warm-up batch this near the steady level ends the warm-up.
pub const NEAR_STEADY: f64 = 1.1;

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
                warmup: Warmup::Exactly(0),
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
        let batch_ns = interleave(&mut flights, variants, share_ns, is_threaded);
        if flights.is_empty() {
            return;
        }
        let findings: Vec<Finding> =
            flights.iter().map(|flight| flight.finding(settings)).collect();
        let indices: Vec<usize> = flights.into_iter().map(|flight| flight.variant).collect();
        let (plan, sizes) = Plan::new(&findings, batch_ns, settings);
        self.plan = Plan { is_threaded, ..plan };
        let affordable = goal.layout_allowance * settings.budget_ns().max(1e9) / compile_ns;
        let layouts = [LAYOUT_FILLERS.len(), 2]
            .into_iter()
            .find(|layouts| affordable >= (layouts - 1) as f64)
            .unwrap_or(1);
        for ((variant, Finding { cost, warmup, .. }), batch_ops) in
            indices.into_iter().zip(findings).zip(sizes)
        {
            let layouts = variants[variant]
                .prepared
                .as_ref()
                .map_or(1, |prepared| session::compile_layouts(prepared, layouts));
            self.lanes.push(Lane::new(variant, LanePlan { cost, batch_ops, warmup, layouts }));
        }
    }
}

/// Runs pairs of batches in turn until all variants are steady. Returns the batch length at which
/// coming after another worker no longer shows in the time.
fn interleave(
    flights: &mut Vec<Flight>,
    variants: &mut [Variant],
    share_ns: f64,
    is_threaded: bool,
) -> f64 {
    let pin = (!is_threaded).then(Pin::to_current_core).flatten();
    pin.iter().for_each(|pin| {
        flights.iter().for_each(|flight| pin.bring(flight.probe.session.worker.pid()))
    });
    let (mut batch_ns, mut spent_ns, mut penalties) =
        (SHORTEST_BATCH_NS, 0.0, vec![Vec::<f64>::new(); variants.len()]);
    loop {
        let costs: Vec<Cost> = flights.iter().map(|flight| flight.cost).collect();
        let sizes = plan::batch_sizes(&costs, batch_ns, share_ns);
        let pass_ns = costs
            .iter()
            .zip(&sizes)
            .map(|(cost, ops)| 2.0 * cost.total.at(*ops))
            .fold(0.0, f64::max);
        let is_settled =
            |flight: &Flight| penalties[flight.variant].len() >= 3 && flight.is_settled(share_ns);
        if flights.iter().all(is_settled) || spent_ns + pass_ns > share_ns / 2.0 {
            break;
        }
        spent_ns += pass_ns;
        let mut sizes = sizes.into_iter();
        flights.retain_mut(|flight| {
            let ops = sizes.next().unwrap_or(1);
            let pair = variants[flight.variant]
                .attempt(|_, _| Ok((flight.probe.batch(ops)?, flight.probe.batch(ops)?)));
            pair.inspect(|(after_switch, warm)| {
                flight
                    .cost
                    .update(std::cmp::min_by_key(after_switch, warm, |timing| timing.total_ns));
                penalties[flight.variant].push(after_switch.ns_per_op() / warm.ns_per_op());
            })
            .is_some()
        });
        let is_penalised = |penalties: &Vec<f64>| {
            penalties.len() >= 3 && penalties.iter().rev().take(3).all(|penalty| *penalty > 1.01)
        };
        if batch_ns < LONGEST_BATCH_NS && flights.len() > 1 && penalties.iter().any(is_penalised) {
            batch_ns *= 2.0;
            penalties.iter_mut().for_each(Vec::clear);
        }
    }
    batch_ns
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
                let Iterations { warmup, result } =
                    Iterations::within(share_ns.max(2e8) / 4.0 / history[1].total_ns.max(1) as f64);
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
        })
    }

    fn interleaved(&self) -> Vec<f64> {
        self.probe.history[self.interleaved_from..].iter().map(Timing::ns_per_op).collect()
    }

    fn ops_before(&self, index: usize) -> u64 {
        self.probe.history[..index].iter().map(|timing| timing.ops).sum()
    }

    fn is_settled(&self, share_ns: f64) -> bool {
        let has_seen_enough = self.ops_before(self.probe.history.len()) >= PAUSE_HORIZON
            || self.cost.total.at(PAUSE_HORIZON) > share_ns / 2.0;
        has_seen_enough && stats::steady_level(&self.interleaved()).is_some()
    }

    /// Whether a fresh worker is slow at the same point. Noise is not; the case's own pause is.
    fn pauses_again(&self, index: usize, level_ns: f64) -> bool {
        let replay = || {
            let mut session =
                Session::loaded(&self.probe.session.prepared, Purpose::Time, Build::Compiled(0))?;
            let mut last = session.call()?.timing;
            for timing in &self.probe.history[1..=index] {
                last = session.batch(timing.ops, false)?;
            }
            Ok::<_, Stop>(last.ns_per_op())
        };
        let midway_ns = level_ns.midpoint(self.probe.history[index].ns_per_op());
        replay().is_ok_and(|ns| ns > midway_ns)
    }

    fn finding(&self, settings: &Settings) -> Finding {
        let (history, series) = (&self.probe.history, self.interleaved());
        let level_ns = stats::steady_level(&series);
        let is_near = |timing: &Timing| {
            level_ns.is_some_and(|level| timing.ns_per_op() <= level * NEAR_STEADY)
        };
        let steady_from = history.iter().position(is_near).unwrap_or(history.len());
        let warmup = match settings.warmup_iterations {
            Some(ops) => Warmup::Exactly(ops),
            // Calls this long leave the pilot no time to judge, and gain little from more.
            None if series.len() < 6 => {
                Warmup::Exactly(1 + self.cost.ops_for(SHORTEST_BATCH_NS, 0.0) / 2)
            }
            None => Warmup::UntilSteady { level_ns, most_ops: self.ops_before(steady_from) },
        };
        let pause = stats::first_pause(&series).map(|index| self.interleaved_from + index).filter(
            |index| {
                *index > steady_from
                    && level_ns.is_some_and(|level| self.pauses_again(*index, level))
            },
        );
        let pause_after_ns = pause.map(|index| self.cost.total.at(self.ops_before(index + 1)));
        Finding { cost: self.cost, startup_ns: self.startup_ns, warmup, pause_after_ns }
    }
}
