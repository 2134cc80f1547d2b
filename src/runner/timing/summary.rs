//! From a lane's rounds to the record's `time`.

use super::round::SINGLE_CALL_NS;
use super::{Lane, Measurement, diagnose};
use crate::record::{Batch, SpreadOf, Time};
use crate::runner::{Variant, memory};
use crate::stats::{self, Estimate, Spread};

/// The confidence of every interval outside `compare`'s verdicts.
pub const CONFIDENCE: f64 = 0.95;

impl Measurement {
    pub fn finish(mut self, variants: &mut [Variant]) {
        self.lanes.retain(|lane| variants[lane.variant].prepared.is_some());
        let shared_warnings = diagnose::case(&self);
        for lane in self.lanes {
            variants[lane.variant].attempt(|prepared, record| {
                if lane.rounds.iter().any(|round| round.iter().all(|batch| batch.ns == 0)) {
                    return Err(prepared.error(anyhow::anyhow!(
                        "its calls are too quick for its clock; do more work in each"
                    )));
                }
                let (spread_of, samples) = lane.spread_samples();
                record.warnings.extend(
                    shared_warnings
                        .iter()
                        .cloned()
                        .chain(diagnose::lane(&lane, &samples, self.goal)),
                );
                if !lane.memory.is_empty() {
                    record.memory =
                        memory::summarise(memory::natural_scope(prepared), lane.memory.clone());
                    // Each sample is from another worker, so they show no growth.
                    record.memory.iter_mut().for_each(|memory| memory.growth_bytes_per_op = None);
                }
                record.time = lane.time(spread_of, &samples, self.plan.is_threaded);
                Ok(())
            });
        }
    }
}

impl Lane {
    fn spread_samples(&self) -> (SpreadOf, Vec<f64>) {
        let singles = &self.measured.singles;
        let batches = || self.rounds.iter().flatten();
        if !singles.is_empty()
            && self.measured.ns_per_op() > SINGLE_CALL_NS
            && singles.len() >= self.rounds.len()
        {
            return (SpreadOf::Calls, singles.iter().map(|ns| *ns as f64).collect());
        }
        let kind =
            if batches().all(|batch| batch.ops == 1) { SpreadOf::Calls } else { SpreadOf::Batches };
        (kind, batches().map(|batch| Batch::ns_per_op(&[*batch])).collect())
    }

    fn time(self, spread_of: SpreadOf, samples: &[f64], threaded: bool) -> Option<Time> {
        let spread = Spread::of(samples)?;
        let figures: Vec<f64> = self.rounds.iter().map(|round| Batch::ns_per_op(round)).collect();
        let estimate = Estimate::of(&figures, CONFIDENCE);
        let per_op = |ns: u64| ns as f64 / self.measured.ops as f64;
        Some(Time {
            ns_per_op: estimate.value,
            low: estimate.interval.map(|(low, _)| low),
            high: estimate.interval.map(|(_, high)| high),
            wall_ns_per_op: per_op(self.measured.wall_ns),
            cpu_ns_per_op: per_op(self.measured.cpu_ns),
            ops_per_second: 1e9 / estimate.value,
            bytes_per_second: None,
            items_per_second: None,
            ops: self.measured.ops,
            cold_ns: stats::median(&self.cold_ns),
            warmup_ns: (self.warmup.ops > 0).then(|| self.warmup.ns_per_op()),
            warmup_ops: self.warmup.ops,
            lead_in_ops: self.lead_in_ops,
            pilot_ops: self.plan.own.pilot_ops,
            startup_ns: (self.measured.startup_ns > 0).then(|| per_op(self.measured.startup_ns)),
            spread_of,
            spread_samples: samples.len(),
            mean_ns: spread.mean,
            min_ns: spread.min,
            max_ns: spread.max,
            stddev_ns: spread.stddev,
            p50_ns: spread.p50,
            p90_ns: spread.p90,
            threaded,
            layouts: self.plan.layouts.min(self.rounds.len()),
            warmup_curve: self.plan.own.warmup_curve,
            rounds: self.rounds,
        })
    }
}
