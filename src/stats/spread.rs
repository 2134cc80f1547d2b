//! Descriptive statistics of a non-empty sample.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    pub stddev: Option<f64>,
    pub p50: f64,
    pub p90: f64,
}

impl Spread {
    pub fn of(samples: &[f64]) -> Option<Self> {
        let sorted = sorted(samples);
        Some(Self {
            min: *sorted.first()?,
            max: *sorted.last()?,
            mean: mean(samples),
            stddev: (samples.len() > 1).then(|| variance(samples).sqrt()),
            p50: percentile(&sorted, 50.0)?,
            p90: percentile(&sorted, 90.0)?,
        })
    }
}

/// The sorted sample at index ⌈(n − 1)·p⌉, so that a percentile is always a measured value.
pub fn percentile(sorted: &[f64], percent: f64) -> Option<f64> {
    sorted.get((sorted.len().checked_sub(1)? as f64 * percent / 100.0).ceil() as usize).copied()
}

pub fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

pub fn median(samples: &[f64]) -> f64 {
    match sorted(samples).as_slice() {
        [] => f64::NAN,
        sorted => sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]),
    }
}

/// The standard deviation of what differs from one sample to the next, unmoved by a few outliers
/// or by a trend.
pub fn noise(series: &[f64]) -> f64 {
    // The median distance between two normal samples, in standard deviations.
    const MEDIAN_STEP: f64 = 0.954;
    let steps: Vec<f64> = series.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    if steps.is_empty() { 0.0 } else { median(&steps) / MEDIAN_STEP }
}

/// The least-squares change per step, given at least two samples.
fn slope(series: &[f64]) -> Option<f64> {
    let middle = (series.len() as f64 - 1.0) / 2.0;
    let level = mean(series);
    let (rise, run) = series.iter().enumerate().fold((0.0, 0.0), |(rise, run), (i, y)| {
        let x = i as f64 - middle;
        (rise + x * (y - level), run + x * x)
    });
    (series.len() > 1).then(|| rise / run)
}

/// Like [`slope`], but without a single step that makes up most of the change.
pub fn steady_slope(series: &[f64]) -> Option<f64> {
    let steps: Vec<f64> = series.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let largest = steps.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    let is_single =
        steps.len() > 2 && 2.0 * largest.abs() > steps.iter().map(|own| own.abs()).sum();
    match is_single {
        true => Some((steps.iter().sum::<f64>() - largest) / (steps.len() - 1) as f64),
        false => slope(series),
    }
}

pub(super) fn variance(samples: &[f64]) -> f64 {
    let level = mean(samples);
    samples.iter().map(|x| (x - level).powi(2)).sum::<f64>() / (samples.len() as f64 - 1.0)
}

pub fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}
