//! The first worker of each variant. It checks, samples memory and finds out how to time the case.
//! Unless calls are too slow to waste one, none of its times count.

use super::calibrate::Cost;
use super::first_call::{First, FirstWorker, first_calls, latest_calls_ns};
use super::flight::{Flight, LEAST_SHARE_NS, horizon, interleave};
use super::plan::{Finding, LanePlan, Plan};
use super::{Goal, Lane, Measurement};
use crate::record::{MemorySample, Scope};
use crate::runner::memory::{self, Iterations};
use crate::runner::prepare::LAYOUT_FILLERS;
use crate::runner::{Runner, Variant, agreement, compile};
use crate::suite::Settings;
use crate::{os, stats, units};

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
        goal,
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
        measurement.plan_rounds(firsts, variants, settings);
    }
    measurement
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

    fn plan_rounds(&mut self, firsts: Vec<First>, variants: &mut [Variant], settings: &Settings) {
        let goal = self.goal;
        let share_ns = settings.budget_ns() / firsts.len() as f64;
        let compile_ns: f64 = firsts.iter().map(|first| first.compile_ns).sum();
        // One count for all, or a case that grows would seem to take more on its quicker engine.
        let slowest_ns = latest_calls_ns(&firsts).fold(1.0, f64::max);
        let iterations = Iterations::within(share_ns.max(2.0 * LEAST_SHARE_NS) / 4.0 / slowest_ns);
        let board = |first: First| {
            variants[first.variant].attempt(|_, record| Flight::board(first, record, iterations))
        };
        let mut flights: Vec<Flight> = firsts.into_iter().filter_map(board).collect();
        let is_threaded = flights.iter().any(Flight::is_threaded);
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
        let (plan, lanes) = Plan::new(&findings, turn, goal.rounds, settings);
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
                .map_or(1, |prepared| compile::layouts(prepared, layouts));
            self.lanes.push(Lane::new(variant, LanePlan { layouts, ..lane }));
        }
    }
}
