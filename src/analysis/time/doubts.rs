//! Reasons to doubt a time.

use super::samples::Samples;
use crate::analysis::warning::Warning;
use crate::record::Batch;
use crate::stats::{self, MIN_ROUNDS};

/// With more of the time spent waiting for a core, the machine counts as busy.
const BUSY_SHARE: f64 = 0.15;

/// Those that concern all variants of a case.
pub fn of_case(variants: &[&Samples]) -> Vec<Warning> {
    let Some(Samples { conditions, rounds, .. }) = variants.first() else { return Vec::new() };
    let total = Batch::sum(variants.iter().flat_map(|samples| samples.rounds.iter().flatten()));
    let waiting_share = 1.0 - total.ns as f64 / total.wall_ns as f64;
    let is_explained = variants.iter().any(|Samples { behaviour, .. }| {
        behaviour.growth.is_some() || behaviour.pause_period_ops.is_some()
    });
    let warnings = [
        (rounds.len() < MIN_ROUNDS).then_some(Warning::TooFewRounds { rounds: rounds.len() }),
        conditions.lacks_warmup.then_some(Warning::NoWarmUp),
        conditions.is_threaded.then_some(Warning::Threaded),
        conditions.has_cold_caches.then_some(Warning::ColdCaches),
        conditions
            .span_ops
            .filter(|_| !is_explained)
            .map(|ops| Warning::DependsOnCallCount { ops }),
        (waiting_share > BUSY_SHARE && !conditions.shares_core)
            .then_some(Warning::BusyMachine { waiting_share }),
        conditions.was_throttled.then_some(Warning::Throttled),
    ];
    warnings.into_iter().flatten().collect()
}

/// `spread` holds the times of its single calls or batches.
pub fn of_variant(samples: &Samples, spread: &[f64]) -> Vec<Warning> {
    let (behaviour, span_ops) = (&samples.behaviour, samples.conditions.span_ops);
    let growth = behaviour.growth.zip(span_ops);
    let warnings = [
        behaviour.pause_period_ops.map(|period_ops| Warning::Pauses { period_ops }),
        growth.map(|(ratio, ops)| Warning::NoSteadyState { ratio, ops }),
        stats::two_modes(spread)
            .filter(|_| !samples.conditions.is_for_ratio)
            .map(|(fast_ns, slow_ns)| Warning::TwoModes { fast_ns, slow_ns }),
        inflated(samples),
        near_floor(samples),
        fixed_cost(samples),
        samples.includes_startup.then_some(Warning::IncludesStartup),
    ];
    warnings.into_iter().flatten().collect()
}

/// Rounds can all agree on a time that other users of the cache have inflated.
fn inflated(samples: &Samples) -> Option<Warning> {
    let (conditions, best_ns) = (&samples.conditions, samples.calibrated_ns);
    let is_comparable =
        samples.fixed_ns == 0.0 && conditions.span_ops.is_none() && !conditions.is_for_ratio;
    (is_comparable && stats::median(&samples.batch_ns) > 2.0 * best_ns)
        .then_some(Warning::InflatedTime { best_ns })
}

fn near_floor(samples: &Samples) -> Option<Warning> {
    let total = samples.total();
    let floor_ns = samples.floor_ns as f64 / total.ops as f64;
    (samples.floor_ns * 10 > total.ns).then_some(Warning::NearFloor { floor_ns })
}

fn fixed_cost(samples: &Samples) -> Option<Warning> {
    let fixed_ns = samples.fixed_ns;
    let share = (fixed_ns * samples.batch_ns.len() as f64 / samples.total().ns as f64).min(1.0);
    // A smaller fixed cost than this cannot be told from noise in the calibration.
    (share > 0.02 && fixed_ns > samples.calibrated_ns)
        .then_some(Warning::FixedCost { fixed_ns, share })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_near_the_floor_if_that_is_over_a_tenth_of_it() {
        let doubt = |ns| {
            let rounds = vec![vec![Batch { ops: 100, ns, ..Batch::default() }]];
            near_floor(&Samples { rounds, floor_ns: 200, ..Samples::default() })
        };
        assert_eq!([1900, 2100].map(doubt), [Some(Warning::NearFloor { floor_ns: 2.0 }), None]);
    }
}
