//! Looking at the data more than once without raising the error rate.
//!
//! The allowed error is divided beforehand between a fixed series of early looks and one last
//! look, so the chance that any of their intervals misses stays within it.

use super::{Estimate, Standing, geometric_mean};

const FIRST_LOOK: usize = 8;
/// The last look gets most of the error, because the hard cases are decided there.
const LAST_LOOK_SHARE: f64 = 0.6;
/// Each early look spends this part of the error that is left for early looks.
const EARLY_LOOK_SPEND: f64 = 0.25;

#[derive(Debug, Clone)]
pub struct Looks {
    error: f64,
    early_error_left: f64,
    next_look: usize,
}

impl Looks {
    pub fn new(confidence: f64) -> Self {
        let error = 1.0 - confidence;
        Self { error, early_error_left: error * (1.0 - LAST_LOOK_SHARE), next_look: FIRST_LOOK }
    }

    /// The estimate so far, if a look is due after this many rounds.
    pub fn early(&mut self, samples: &[f64]) -> Option<Estimate> {
        if samples.len() < self.next_look {
            return None;
        }
        // Multiples of four keep the order of the sides and the code layouts balanced.
        self.next_look = (samples.len() * 3 / 2).next_multiple_of(4);
        let spent = self.early_error_left * EARLY_LOOK_SPEND;
        self.early_error_left -= spent;
        Some(Estimate::of(samples, 1.0 - spent))
    }

    pub fn last(&self, samples: &[f64]) -> Estimate {
        Estimate::of(samples, 1.0 - self.error * LAST_LOOK_SHARE)
    }
}

/// Judges one ratio against a threshold as rounds come in. A suspected regression stands only if
/// fresh rounds bear it out.
#[derive(Debug, Clone)]
pub struct Gate {
    looks: Looks,
    threshold: f64,
    precision: Option<f64>,
    suspected_at: Option<usize>,
    closing: bool,
    settled: Option<Estimate>,
}

impl Gate {
    /// With a `precision`, it settles early on an interval that narrow, and not on a clear verdict.
    pub fn new(confidence: f64, threshold: f64, precision: Option<f64>) -> Self {
        let looks = Looks::new(confidence);
        Self { looks, threshold, precision, suspected_at: None, closing: false, settled: None }
    }

    pub fn settled(&self) -> Option<Estimate> {
        self.settled
    }

    /// Takes all the rounds' ratios so far.
    pub fn observe(&mut self, ratios: &[f64]) {
        if self.settled.is_some() {
            return;
        }
        if let Some(suspected_at) = self.suspected_at {
            self.confirm(ratios, suspected_at);
        } else if let Some(estimate) = self.looks.early(ratios) {
            match estimate.standing(self.threshold) {
                _ if self.precision.is_some() && estimate.half_width() > self.precision => {}
                Standing::Above => self.suspected_at = Some(ratios.len()),
                Standing::Unsettled if self.precision.is_none() => {}
                _ => self.settled = Some(estimate),
            }
        }
    }

    /// The time is spent. The gate settles now, unless it needs rounds to confirm a suspicion.
    pub fn close(&mut self, ratios: &[f64]) {
        self.closing = true;
        if self.settled.is_some() || self.suspected_at.is_some() {
            return;
        }
        let estimate = self.looks.last(ratios);
        match estimate.standing(self.threshold) {
            Standing::Above => self.suspected_at = Some(ratios.len()),
            _ => self.settled = Some(estimate),
        }
    }

    /// Settles on these rounds alone, where no more may be run.
    pub fn decide_on(&mut self, ratios: &[f64]) {
        self.settled.get_or_insert(self.looks.last(ratios));
    }

    fn confirm(&mut self, ratios: &[f64], suspected_at: usize) {
        let fresh = &ratios[suspected_at..];
        if fresh.len() < (suspected_at / 4).next_multiple_of(4).clamp(4, 16) {
            return;
        }
        // This look spends no error: it can only withdraw an alarm that another look paid for.
        let mut estimate = self.looks.last(ratios);
        // Widening the interval, and not overruling it, keeps the verdict readable from it.
        estimate.interval =
            estimate.interval.map(|(low, high)| (low.min(geometric_mean(fresh)), high));
        self.suspected_at = None;
        if self.closing || estimate.standing(self.threshold) == Standing::Above {
            self.settled = Some(estimate);
        }
    }
}
