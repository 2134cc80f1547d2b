//! The ratio of two variants that took turns.
//!
//! Medians give a narrow interval, because they drop the machine's interruptions. They also drop a
//! case's own pauses and its slow instances. So the totals, which drop nothing, have the last word.

use super::interval::{Estimate, MIN_ROUNDS, Standing, t_quantile};
use super::spread::{mean, median, sorted, variance};

/// How sure it must be that totals and medians disagree, before the medians are set aside.
const DISAGREEMENT_CONFIDENCE: f64 = 0.99;
/// The machine's interruptions alone move the totals this far. An interval always comes as near.
const TOTALS_SLACK: f64 = 1.01;

/// What one block of rounds says about two variants. Blocks are independent of each other.
#[derive(Debug, Clone, Copy)]
pub struct Paired {
    /// The median ratio of batches that ran next to each other.
    pub typical: f64,
    /// Total time over total operations.
    pub subject_ns: f64,
    pub baseline_ns: f64,
}

/// Blocks alternate in which variant starts first.
pub fn paired_ratio(blocks: &[Paired], confidence: f64) -> Estimate {
    let totals = ratio_of_totals(blocks, confidence);
    let dropped = |block: &Paired| block.subject_ns / block.baseline_ns / block.typical;
    let dropped = Estimate::of(&each(blocks, dropped), DISAGREEMENT_CONFIDENCE);
    if dropped.standing(0.0) != Standing::Unsettled {
        return totals;
    }
    let (logs, fitted) = levelled(each(blocks, |block| block.typical.ln()));
    let typical = trimmed_mean(&logs, fitted, confidence);
    // Too rare to be sure of, but too large to pass over.
    let (least, most) = (totals.value / TOTALS_SLACK, totals.value * TOTALS_SLACK);
    typical.holding(typical.value.clamp(least, most))
}

/// The ratio of the two mean times, with an interval by the delta method.
pub fn ratio_of_totals(blocks: &[Paired], confidence: f64) -> Estimate {
    let subject_ns = mean(&each(blocks, |block| block.subject_ns));
    let baseline_ns = mean(&each(blocks, |block| block.baseline_ns));
    let residual = |block: &Paired| block.subject_ns / subject_ns - block.baseline_ns / baseline_ns;
    let (residuals, fitted) = levelled(each(blocks, residual));
    let (count, freedom) = (blocks.len() as f64, blocks.len() as f64 - fitted);
    let error = (variance(&residuals) * (count - 1.0) / freedom / count).sqrt();
    let margin = (blocks.len() >= MIN_ROUNDS).then(|| t_quantile(confidence, freedom) * error);
    Estimate::from_logs((subject_ns / baseline_ns).ln(), margin)
}

/// Whoever starts first gets other memory, which can be worth some percent. That cancels out of
/// the mean, so it is taken out of the scatter too. Also returns how many means are then fitted.
fn levelled(series: Vec<f64>) -> (Vec<f64>, f64) {
    if series.len() < 2 * MIN_ROUNDS {
        return (series, 1.0);
    }
    let differences: Vec<f64> = series.as_chunks().0.iter().map(|[even, odd]| even - odd).collect();
    let effect = median(&differences) / 2.0;
    let level =
        |(index, own): (usize, f64)| if index % 2 == 0 { own - effect } else { own + effect };
    (series.into_iter().enumerate().map(level).collect(), 2.0)
}

/// The mean of the middle three fifths, with Yuen's interval. Now and then a whole process is slow.
fn trimmed_mean(logs: &[f64], fitted: f64, confidence: f64) -> Estimate {
    let (sorted, count) = (sorted(logs), logs.len());
    // With few, each one that is cut widens the interval by much.
    let cut = (count / 5).min(count.saturating_sub(2 * MIN_ROUNDS) / 2);
    let middle = &sorted[cut..count - cut];
    let margin = (count >= MIN_ROUNDS).then(|| {
        let (kept, freedom) = (middle.len() as f64, middle.len() as f64 - fitted);
        let clamp = |log: &f64| log.clamp(middle[0], middle[middle.len() - 1]);
        let squares = variance(&sorted.iter().map(clamp).collect::<Vec<_>>()) * (count - 1) as f64;
        t_quantile(confidence, freedom) * (squares / kept / freedom).sqrt()
    });
    Estimate::from_logs(mean(middle), margin)
}

fn each(blocks: &[Paired], figure: impl Fn(&Paired) -> f64) -> Vec<f64> {
    blocks.iter().map(figure).collect()
}
