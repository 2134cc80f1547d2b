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

/// How all variants of a case were timed.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub method: &'static str,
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
