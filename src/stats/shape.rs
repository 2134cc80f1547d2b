//! Recognises shapes in a series of times: warm-up, pauses, two modes.

use super::spread::{median, sorted};

/// The level of a series' last third, or `None` while its middle third is still clearly slower.
pub fn steady_level(series: &[f64]) -> Option<f64> {
    const TOLERANCE: f64 = 1.05;
    let third = series.len() / 3;
    let (earlier, last) = series.split_at(series.len() - third);
    let level = median(last);
    (median(&earlier[earlier.len() - third..]) <= level * TOLERANCE).then_some(level)
}

/// The index of the first batch that stands out as a pause: far slower than the rest, and a
/// noticeable part of the total.
pub fn first_pause(series: &[f64]) -> Option<usize> {
    let usual = median(series);
    let total: f64 = series.iter().sum();
    series.iter().position(|&time| time > usual * 1.75 && time - usual > total * 0.02)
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
