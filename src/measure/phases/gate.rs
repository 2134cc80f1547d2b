//! One phase on both sides of `compare`, in rounds of fresh workers that take turns.

use super::repeater::{Repeater, pin_for, summarise};
use crate::inspect::Drive;
use crate::measure::turns::Turns;
use crate::measure::variant::Variant;
use crate::record::Phase;
use crate::session::compile;
use crate::stats::{self, Estimate};
use crate::suite::Settings;
use std::time::Instant;

/// At the gate's confidence, fewer give an interval too wide to settle anything.
const FEWEST_ROUNDS: usize = 8;
const MOST_ROUNDS: usize = 200;
const ROUND_NS: f64 = 2e7;
const MOST_RUNS_PER_ROUND: usize = 50;

/// The head's time over the base's. `None` if a side has no such phase, or has failed.
pub fn compare(
    sides: &mut [Variant; 2],
    phase: Phase,
    settings: &Settings,
    confidence: f64,
) -> Option<Estimate> {
    let mut both = Vec::new();
    for side in sides.iter_mut() {
        let prepared = side.prepared.clone().filter(|own| own.abilities.phases.contains(&phase))?;
        if phase.needs_a_call() && matches!(prepared.job.drive, Drive::Load) {
            return None;
        }
        side.attempt(compile::module)?;
        both.push(prepared);
    }
    let _pin = pin_for(&both[0]);
    let started = Instant::now();
    let (mut colds, mut means) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for round in 0..MOST_ROUNDS {
        // The count follows from the clock and never from the ratios, so one look at the end is fair.
        let is_spent = started.elapsed().as_nanos() as f64 > settings.budget_ns();
        if round >= FEWEST_ROUNDS && round % 2 == 0 && is_spent {
            break;
        }
        let mut turns = Turns::new([Ok(None), Ok(None)]);
        turns.order_for(round);
        turns.pass(|side, repeater| {
            Repeater::start(&both[side], phase).map(|own| *repeater = Some(own))
        });
        let mut run_each = |runs: &mut [Vec<f64>; 2]| {
            turns.pass(|side, repeater| {
                repeater.iter_mut().try_for_each(|own| own.run().map(|ns| runs[side].push(ns)))
            });
        };
        run_each(&mut colds);
        let (round_started, mut runs) = (Instant::now(), [Vec::new(), Vec::new()]);
        for _ in 0..MOST_RUNS_PER_ROUND {
            run_each(&mut runs);
            if round_started.elapsed().as_nanos() as f64 >= ROUND_NS {
                break;
            }
        }
        for ((side, result), (means, runs)) in
            sides.iter_mut().zip(turns.into_workers()).zip(means.iter_mut().zip(runs))
        {
            side.attempt(|_, _| result)?;
            means.push(stats::mean(&runs));
        }
    }
    let [base_means, head_means] = &means;
    let ratios: Vec<f64> =
        head_means.iter().zip(base_means).map(|(head, base)| head / base).collect();
    for ((side, colds), means) in sides.iter_mut().zip(colds).zip(means) {
        let time = summarise(stats::median(&colds), &[], means);
        side.record.phases.get_or_insert_default().times.extend(time.map(|time| (phase, time)));
    }
    Some(Estimate::of(&ratios, confidence))
}
