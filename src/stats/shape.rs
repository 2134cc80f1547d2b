//! Recognises shapes in a series of times: warm-up, pauses, two modes.

use super::spread::{mean, median, sorted, variance};

/// Whether a series has stopped falling: its middle third is not clearly slower than its last.
pub fn is_steady(series: &[f64]) -> bool {
    const TOLERANCE: f64 = 1.05;
    let third = series.len() / 3;
    let (earlier, last) = series.split_at(series.len() - third);
    median(&earlier[earlier.len() - third..]) <= median(last) * TOLERANCE
}

/// Interrupts take less, and a shorter pause that matters comes many times in every round.
const SHORTEST_PAUSE_NS: f64 = 150_000.0;

/// Consecutive operations, timed together.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    pub ops: u64,
    pub ns: f64,
}

/// What a worker went through from its first call on.
#[derive(Debug, PartialEq)]
pub struct Course {
    /// The operations before the time first came near the level that it ended on.
    pub cold_ops: u64,
    /// After how many operations each later pause was over. A pause is far slower than that level,
    /// and a noticeable part of the time since the last.
    pub pauses: Vec<u64>,
}

impl Course {
    pub fn of(stretches: &[Stretch]) -> Self {
        let per_op = |stretch: &Stretch| stretch.ns / stretch.ops as f64;
        let last_third = &stretches[stretches.len() * 2 / 3..];
        let level_ns = median(&last_third.iter().map(per_op).collect::<Vec<_>>());
        let cold = stretches.iter().take_while(|stretch| per_op(stretch) > 1.1 * level_ns).count();
        let (cold, warm) = stretches.split_at(cold);
        let cold_ops = cold.iter().map(|stretch| stretch.ops).sum();
        let (mut pauses, mut ops) = (Vec::new(), cold_ops);
        for stretch in warm {
            let usual_ns = level_ns * stretch.ops as f64;
            let since_ns = level_ns * (ops - pauses.last().unwrap_or(&0)) as f64;
            if stretch.ns > 1.75 * usual_ns
                && stretch.ns - usual_ns > (0.01 * since_ns).max(SHORTEST_PAUSE_NS)
            {
                // Slow stretches in a row are one pause.
                pauses.pop_if(|end| *end == ops);
                pauses.push(ops + stretch.ops);
            }
            ops += stretch.ops;
        }
        Self { cold_ops, pauses }
    }
}

/// Whether groups differ from each other by more than their own scatter explains, by enough to be
/// the larger part of the error of a group's mean.
pub fn lies_between(groups: &[Vec<f64>]) -> bool {
    let means: Vec<f64> = groups.iter().map(|group| mean(group)).collect();
    let explained: Vec<f64> =
        groups.iter().map(|group| variance(group) / group.len() as f64).collect();
    variance(&means) > 2.0 * mean(&explained)
}

/// The two levels of a sample that falls into two well-separated groups of a fair size.
pub fn two_modes(samples: &[f64]) -> Option<(f64, f64)> {
    const FEWEST_SAMPLES: usize = 10;
    const LEAST_DISTANCE: f64 = 1.25;
    let n = samples.len();
    if n < FEWEST_SAMPLES {
        return None;
    }
    let sorted = sorted(samples);
    // A twentieth of the samples may lie in the valley between the modes.
    let valley = n / 40;
    let gap = |cut: usize| sorted[cut + valley] / sorted[cut - 1 - valley];
    let cut = (n / 5..=n - n / 5).max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
    let (fast, slow) = (median(&sorted[..cut]), median(&sorted[cut..]));
    let distance = slow / fast;
    (distance > LEAST_DISTANCE && gap(cut).ln() > 0.6 * distance.ln()).then_some((fast, slow))
}
