//! Intervals on costs and ratios. Both multiply, so the arithmetic is done on logarithms.

use super::spread::{mean, variance};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// With fewer rounds, their spread says too little for an interval.
pub const MIN_ROUNDS: usize = 4;

/// Consecutive rounds drift together, so a time rests on only this many stretches of them.
const STRETCHES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

/// Where an interval lies against the band from 1 ÷ (1 + threshold) to 1 + threshold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Above,
    Below,
    Within,
    Unsettled,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self { value, interval: Some((value, value)) }
    }

    /// The geometric mean of independent positive samples, with its t-interval.
    pub fn of(samples: &[f64], confidence: f64) -> Self {
        let logs = logs(samples);
        let n = logs.len() as f64;
        let margin = (logs.len() >= MIN_ROUNDS)
            .then(|| t_quantile(confidence, n - 1.0) * (variance(&logs) / n).sqrt());
        Self::from_logs(mean(&logs), margin)
    }

    pub(super) fn from_logs(centre: f64, margin: Option<f64>) -> Self {
        // Beyond this, an interval says nothing more, and its ends would overflow.
        const WIDEST_MARGIN: f64 = 50.0;
        let margin = margin.map(|margin| margin.min(WIDEST_MARGIN));
        Self {
            value: centre.exp(),
            interval: margin.map(|margin| ((centre - margin).exp(), (centre + margin).exp())),
        }
    }

    /// With the interval widened as far as it takes to hold `value`.
    pub fn holding(self, value: f64) -> Self {
        Self {
            interval: self.interval.map(|(low, high)| (low.min(value), high.max(value))),
            ..self
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        let interval = self.interval.map(|(low, high)| (low * factor, high * factor));
        Self { value: self.value * factor, interval }
    }

    /// Half the interval's width, as a fraction of the value.
    pub fn half_width(&self) -> Option<f64> {
        self.interval.map(|(low, high)| (high / low).sqrt() - 1.0)
    }

    pub fn standing(&self, threshold: f64) -> Standing {
        let (floor, ceiling) = (1.0 / (1.0 + threshold), 1.0 + threshold);
        match self.interval {
            Some((low, _)) if low > ceiling => Standing::Above,
            Some((_, high)) if high < floor => Standing::Below,
            Some((low, high)) if low >= floor && high <= ceiling => Standing::Within,
            _ => Standing::Unsettled,
        }
    }

    /// How many times as many rounds would move the interval off the band's nearest edge, if the
    /// value stayed where it is.
    pub fn effort_to_settle(&self, threshold: f64) -> Option<f64> {
        let margin = self.half_width()?.ln_1p();
        let distance = (self.value.ln().abs() - threshold.ln_1p()).abs();
        Some((margin / distance).powi(2))
    }
}

pub fn geometric_mean(samples: &[f64]) -> f64 {
    mean(&logs(samples)).exp()
}

/// The mean of a series of positive samples in which neighbours may drift together.
pub fn drifting_mean(series: &[f64], confidence: f64) -> Estimate {
    let (level, count) = (mean(series), series.len() as f64);
    let margin = (series.len() >= MIN_ROUNDS).then(|| {
        let (of_stretches, freedom) = squared_error_of_stretches(series);
        let independent = t_quantile(confidence, count - 1.0) * (variance(series) / count).sqrt();
        independent.max(t_quantile(confidence, freedom) * of_stretches.sqrt()) / level
    });
    Estimate::from_logs(level.ln(), margin)
}

/// The ratio of two series that were not measured together: Welch's test on the means of stretches.
pub fn unpaired_ratio(subject: &[f64], baseline: &[f64], confidence: f64) -> Estimate {
    let (subject, baseline) = (logs(subject), logs(baseline));
    let margin = (subject.len().min(baseline.len()) >= MIN_ROUNDS).then(|| {
        let (a, a_freedom) = squared_error_of_stretches(&subject);
        let (b, b_freedom) = squared_error_of_stretches(&baseline);
        if a + b == 0.0 {
            return 0.0;
        }
        let share = a / (a + b);
        let freedom = 1.0 / (share.powi(2) / a_freedom + (1.0 - share).powi(2) / b_freedom);
        t_quantile(confidence, freedom) * (a + b).sqrt()
    });
    Estimate::from_logs(mean(&subject) - mean(&baseline), margin)
}

fn squared_error_of_stretches(series: &[f64]) -> (f64, f64) {
    let count = series.len().min(STRETCHES);
    let edge = |stretch: usize| stretch * series.len() / count;
    let means: Vec<f64> = (0..count).map(|i| mean(&series[edge(i)..edge(i + 1)])).collect();
    (variance(&means) / count as f64, count as f64 - 1.0)
}

fn logs(samples: &[f64]) -> Vec<f64> {
    samples.iter().map(|sample| sample.ln()).collect()
}

pub(super) fn t_quantile(confidence: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom)
        .map_or(f64::INFINITY, |t| t.inverse_cdf(0.5 + confidence / 2.0))
}
