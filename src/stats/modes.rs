//! Recognises a sample of times that falls into two groups.

use super::spread::{median, sorted};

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
