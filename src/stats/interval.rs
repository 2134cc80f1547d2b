//! Intervals on costs and ratios. Both multiply, so the arithmetic is done on logarithms.

use super::spread::{mean, variance};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// With fewer rounds, their spread says too little for an interval.
pub const MIN_ROUNDS: usize = 4;

/// Consecutive rounds drift together, so an unpaired test sees only this many blocks of them.
const UNPAIRED_BLOCKS: usize = 5;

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

    fn from_logs(centre: f64, margin: Option<f64>) -> Self {
        // Beyond this, an interval says nothing more, and its ends would overflow.
        const WIDEST_MARGIN: f64 = 50.0;
        let margin = margin.map(|margin| margin.min(WIDEST_MARGIN));
        Self {
            value: centre.exp(),
            interval: margin.map(|margin| ((centre - margin).exp(), (centre + margin).exp())),
        }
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

/// Levels two kinds of sample that come in turn by design, if they clearly differ. That difference
/// cancels out of the mean, so it is no error of the mean, and should not widen its interval.
pub fn levelled(samples: &[f64], is_second_kind: impl Fn(usize) -> bool) -> Vec<f64> {
    const CLEAR_STANDARD_ERRORS: f64 = 5.0;
    let logs = logs(samples);
    let kinds = [false, true].map(|kind| {
        let own = logs.iter().enumerate().filter(|(index, _)| is_second_kind(*index) == kind);
        own.map(|(_, log)| *log).collect::<Vec<f64>>()
    });
    let means = kinds.each_ref().map(|kind| mean(kind));
    let error = kinds.iter().map(|kind| variance(kind) / kind.len() as f64).sum::<f64>().sqrt();
    let differ = (means[1] - means[0]).abs() > CLEAR_STANDARD_ERRORS * error;
    if !differ || kinds.iter().any(|kind| kind.len() < MIN_ROUNDS) {
        return samples.to_vec();
    }
    // Fitting a second mean takes a degree of freedom, and with it a little of the scatter.
    let stretch = ((logs.len() - 1) as f64 / (logs.len() - 2) as f64).sqrt();
    let level = |(index, log): (usize, &f64)| {
        (mean(&means) + stretch * (log - means[usize::from(is_second_kind(index))])).exp()
    };
    logs.iter().enumerate().map(level).collect()
}

/// The ratio of two series that were not measured together: Welch's test on block means.
pub fn unpaired_ratio(subject: &[f64], baseline: &[f64], confidence: f64) -> Estimate {
    let (subject, baseline) = (logs(subject), logs(baseline));
    let margin = (subject.len().min(baseline.len()) >= MIN_ROUNDS).then(|| {
        let (a, a_freedom) = squared_error_of_blocks(&subject);
        let (b, b_freedom) = squared_error_of_blocks(&baseline);
        if a + b == 0.0 {
            return 0.0;
        }
        let share = a / (a + b);
        let freedom = 1.0 / (share.powi(2) / a_freedom + (1.0 - share).powi(2) / b_freedom);
        t_quantile(confidence, freedom) * (a + b).sqrt()
    });
    Estimate::from_logs(mean(&subject) - mean(&baseline), margin)
}

fn squared_error_of_blocks(series: &[f64]) -> (f64, f64) {
    let count = series.len().min(UNPAIRED_BLOCKS);
    let edge = |block: usize| block * series.len() / count;
    let means: Vec<f64> = (0..count).map(|i| mean(&series[edge(i)..edge(i + 1)])).collect();
    (variance(&means) / count as f64, count as f64 - 1.0)
}

fn logs(samples: &[f64]) -> Vec<f64> {
    samples.iter().map(|sample| sample.ln()).collect()
}

fn t_quantile(confidence: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom)
        .map_or(f64::INFINITY, |t| t.inverse_cdf(0.5 + confidence / 2.0))
}
