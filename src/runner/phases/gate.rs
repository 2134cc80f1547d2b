//! One phase on both sides of `compare`, in rounds of fresh workers that take turns.

use super::{Repeater, pin_for, require_wasmtime, summarise};
use crate::inspect::Drive;
use crate::record::Phase;
use crate::runner::{Variant, compile};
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
    sides: &mut [Variant],
    phase: Phase,
    settings: &Settings,
    confidence: f64,
) -> Option<Estimate> {
    for side in sides.iter_mut() {
        let prepared = side.prepared.as_ref()?;
        require_wasmtime(prepared).ok()?;
        if phase == Phase::FirstCall && matches!(prepared.job.drive, Drive::Load) {
            return None;
        }
        side.attempt(compile::module)?;
    }
    let _pin = pin_for(sides[1].prepared.as_ref()?);
    let started = Instant::now();
    let (mut colds, mut means) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for round in 0..MOST_ROUNDS {
        // The count follows from the clock and never from the ratios, so one look at the end is fair.
        if round >= FEWEST_ROUNDS
            && round % 2 == 0
            && started.elapsed().as_nanos() as f64 > settings.budget_ns()
        {
            break;
        }
        let order = [round % 2, 1 - round % 2];
        let mut repeaters = [None, None];
        for side in order {
            repeaters[side] =
                Some(sides[side].attempt(|prepared, _| Repeater::start(prepared, phase))?);
        }
        let mut run = |side: usize| {
            let repeater = repeaters[side].as_mut()?;
            sides[side].attempt(|_, _| repeater.run())
        };
        for side in order {
            colds[side].push(run(side)?);
        }
        let (round_started, mut runs) = (Instant::now(), [Vec::new(), Vec::new()]);
        while runs[0].is_empty()
            || runs[0].len() < MOST_RUNS_PER_ROUND
                && (round_started.elapsed().as_nanos() as f64) < ROUND_NS
        {
            for side in order {
                runs[side].push(run(side)?);
            }
        }
        means.iter_mut().zip(runs).for_each(|(means, runs)| means.push(stats::mean(&runs)));
    }
    let ratios: Vec<f64> = means[1].iter().zip(&means[0]).map(|(head, base)| head / base).collect();
    for ((side, colds), means) in sides.iter_mut().zip(colds).zip(means) {
        let time = summarise(stats::median(&colds), &[], means);
        side.record.phases.get_or_insert_default().times.extend(time.map(|time| (phase, time)));
    }
    Some(Estimate::of(&ratios, confidence))
}
