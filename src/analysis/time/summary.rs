//! From samples to the record's `time`.

use super::doubts;
use super::samples::Samples;
use crate::analysis::warning::Warning;
use crate::record::{Batch, SpreadOf, Time};
use crate::stats::{self, Estimate, Spread};

/// The confidence of every interval outside `compare`'s verdicts.
pub const CONFIDENCE: f64 = 0.95;
/// Later rounds are merged with their neighbours, which keeps a record small.
const MOST_RECORDED_ROUNDS: usize = 32;

/// Takes the variants that took turns, each with its ratio to the baseline, if it has one.
///
/// The ratios are more exact than the times, so each time is moved a little to agree with them.
pub fn summarise(variants: &[(&Samples, Option<f64>)]) -> Vec<(Option<Time>, Vec<Warning>)> {
    let as_baseline = |(samples, ratio): &(&Samples, Option<f64>)| {
        Some(samples.time(CONFIDENCE).value / (*ratio)?)
    };
    let baseline_ns =
        stats::geometric_mean(&variants.iter().filter_map(as_baseline).collect::<Vec<_>>());
    let shared = doubts::of_case(&variants.iter().map(|(samples, _)| *samples).collect::<Vec<_>>());
    let summary = |(samples, ratio): &(&Samples, Option<f64>)| {
        let own = samples.time(CONFIDENCE);
        let estimate = ratio.map_or(own, |ratio| own.scaled(baseline_ns * ratio / own.value));
        let (spread_of, spread) = spread_samples(samples);
        let warnings = shared.iter().cloned().chain(doubts::of_variant(samples, spread)).collect();
        (time(samples, estimate, spread_of, spread), warnings)
    };
    variants.iter().map(summary).collect()
}

fn spread_samples(samples: &Samples) -> (SpreadOf, &[f64]) {
    if samples.batch_ns.len() as u64 == samples.total().ops {
        (SpreadOf::Calls, &samples.batch_ns)
    } else if samples.single_ns.is_empty() {
        (SpreadOf::Batches, &samples.batch_ns)
    } else {
        (SpreadOf::Calls, &samples.single_ns)
    }
}

fn time(
    samples: &Samples,
    estimate: Estimate,
    spread_of: SpreadOf,
    spread: &[f64],
) -> Option<Time> {
    let (spread_samples, spread) = (spread.len(), Spread::of(spread)?);
    let (total, conditions) = (samples.total(), &samples.conditions);
    let per_op = |ns: u64| ns as f64 / total.ops as f64;
    let merged = |rounds: &[Vec<Batch>]| Batch::merged(&rounds.concat());
    let rounds_per_entry = samples.rounds.len().div_ceil(MOST_RECORDED_ROUNDS);
    Some(Time {
        method: Some(conditions.method.to_owned()),
        ns_per_op: estimate.value,
        low: estimate.interval.map(|(low, _)| low),
        high: estimate.interval.map(|(_, high)| high),
        wall_ns_per_op: per_op(total.wall_ns),
        cpu_ns_per_op: per_op(total.cpu_ns),
        ops_per_second: 1e9 / estimate.value,
        bytes_per_second: None,
        items_per_second: None,
        ops: total.ops,
        instances: Some(samples.instances),
        longest_life_ops: Some(samples.longest_life_ops),
        span_ops: conditions.span_ops,
        growth: samples.behaviour.growth,
        cold_ns: stats::median(&samples.cold_ns),
        warmup_ns: (samples.warmup.ops > 0).then(|| Batch::ns_per_op(&[samples.warmup])),
        warmup_ops: samples.warmup.ops,
        lead_in_ops: samples.lead_in_ops,
        pilot_ops: samples.calibration_ops,
        startup_ns: (samples.startup_ns > 0).then(|| per_op(samples.startup_ns)),
        spread_of,
        spread_samples,
        mean_ns: spread.mean,
        min_ns: spread.min,
        max_ns: spread.max,
        stddev_ns: spread.stddev,
        p50_ns: spread.p50,
        p90_ns: spread.p90,
        threaded: conditions.is_threaded,
        aligned: conditions.is_aligned,
        shared_core: conditions.shares_core,
        layouts: conditions.placements.min(samples.rounds.len()),
        flipped_ratio: None,
        warmup_curve: samples.behaviour.curve.clone(),
        rounds: samples.rounds.chunks(rounds_per_entry).map(merged).collect(),
    })
}
