//! What the schedule measured of one variant.

use super::pattern::Behaviour;
use crate::record::Batch;
use crate::stats::{self, Estimate, Paired};

#[derive(Debug, Clone, Default)]
pub struct Samples {
    /// Each round's measured batches, merged into a few.
    pub rounds: Vec<Vec<Batch>>,
    pub blocks: Vec<Block>,
    /// What ratios rest on instead, where `--iterations` left the rounds too short for the case.
    pub long_lives: Vec<Block>,
    /// Each batch's time per operation.
    pub batch_ns: Vec<f64>,
    pub single_ns: Vec<f64>,
    /// The first call of each worker.
    pub cold_ns: Vec<f64>,
    pub warmup: Batch,
    pub lead_in_ops: u64,
    /// How much of the measured time is the harness's own doing.
    pub floor_ns: u64,
    /// What starting and ending processes cost.
    pub startup_ns: u64,
    pub includes_startup: bool,
    pub instances: u64,
    pub longest_life_ops: u64,

    pub calibration_ops: u64,
    pub behaviour: Behaviour,
    /// What an operation took during calibration.
    pub calibrated_ns: f64,
    /// The same, with its untimed set-up.
    pub whole_op_ns: f64,
    /// What a batch takes besides its operations.
    pub fixed_ns: f64,
    pub conditions: Conditions,
}

/// One variant's figures for some rounds in the same workers.
#[derive(Debug, Clone, Copy)]
pub struct Block {
    /// Total time over total operations.
    pub mean_ns: f64,
    /// The median ratio of its batches to those of the first variant.
    pub typical: f64,
}

impl Block {
    /// Takes the batches, per placement, of one variant and of the first. In a case with a pattern,
    /// no batch is typical.
    pub fn of(own: &[Vec<Batch>], first: &[Vec<Batch>], has_pattern: bool) -> Self {
        let mean_of = |placed: &[Vec<Batch>]| Batch::ns_per_op(&placed.concat());
        let used = own.iter().zip(first).filter(|(own, _)| !own.is_empty());
        let typical = match has_pattern {
            true => mean_of(own) / mean_of(first),
            false => stats::geometric_mean(
                &used.map(|(own, first)| median_ratio(own, first)).collect::<Vec<_>>(),
            ),
        };
        Self { mean_ns: mean_of(own), typical }
    }
}

/// Each batch is held against several of the other variant's. Against only its neighbour, a timer
/// interrupt that keeps step with the turns would count against one side for a whole round.
fn median_ratio(own: &[Batch], other: &[Batch]) -> f64 {
    const PASSES_APART: usize = 4;
    let logs = |batches: &[Batch]| -> Vec<f64> {
        batches.iter().map(|own| Batch::ns_per_op(&[*own]).ln()).collect()
    };
    let (own, other) = (logs(own), logs(other));
    let against_neighbours = |(pass, own): (usize, f64)| {
        let near = pass.saturating_sub(PASSES_APART)..other.len().min(pass + PASSES_APART + 1);
        other[near].iter().map(move |other| own - other)
    };
    stats::median(&own.into_iter().enumerate().flat_map(against_neighbours).collect::<Vec<_>>())
        .exp()
}

/// How all variants of a case were timed.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub method: &'static str,
    /// Only the ratio is asked for, so the times themselves may be off.
    pub is_for_ratio: bool,
    pub placements: usize,
    pub is_aligned: bool,
    pub shares_core: bool,
    pub is_threaded: bool,
    pub lacks_warmup: bool,
    pub has_cold_caches: bool,
    pub was_throttled: bool,
    /// The operations of each round, where the cost of one depends on how many came before.
    pub span_ops: Option<u64>,
}

impl Samples {
    pub fn total(&self) -> Batch {
        Batch::sum(self.rounds.iter().flatten())
    }

    /// The mean time per operation.
    pub fn time(&self, confidence: f64) -> Estimate {
        let means: Vec<f64> = self.blocks.iter().map(|block| block.mean_ns).collect();
        stats::drifting_mean(&means, confidence)
    }

    pub fn against(&self, baseline: &Self) -> Vec<Paired> {
        let pair = |(own, other): (&Block, &Block)| Paired {
            typical: own.typical / other.typical,
            subject_ns: own.mean_ns,
            baseline_ns: other.mean_ns,
        };
        self.evidence().iter().zip(baseline.evidence()).map(pair).collect()
    }

    fn evidence(&self) -> &[Block] {
        if self.long_lives.is_empty() { &self.blocks } else { &self.long_lives }
    }
}
