//! Looking at the data more than once without raising the error rate.
//!
//! The allowed error is divided beforehand between a fixed series of early looks and one last
//! look, so the chance that any of their intervals misses stays within it.

use super::interval::{Estimate, Standing};
use super::paired::{Paired, paired_ratio, ratio_of_totals};

const FIRST_LOOK: usize = 8;
/// The last look gets half of the error, because the hard cases are decided there.
const LAST_LOOK_SHARE: f64 = 0.5;
/// Each early look spends this part of the error that is left for early looks.
const EARLY_LOOK_SPEND: f64 = 0.4;
/// `same` is a claim about one case, so it needs no allowance for how many others there are.
pub const SAME_CONFIDENCE: f64 = 0.95;
/// For `same`, the totals must lie within the threshold too, with this confidence.
const SAME_TOTALS_CONFIDENCE: f64 = 0.8;

/// Sides that execute the same code need only exclude a change this large.
const UNTOUCHED_MARGIN: f64 = 0.05;
/// They get up to some five looks that matter, which share the error.
const UNTOUCHED_LOOK: Look = Look(0.2);

/// Whether sides that execute the same code are the `same`.
pub fn passes_as_untouched(ratio: Estimate, threshold: f64) -> bool {
    ratio.standing(threshold.max(UNTOUCHED_MARGIN)) == Standing::Within
        && Estimate::exact(ratio.value).standing(threshold) == Standing::Within
}

/// The mean ratio over as many placements as it takes to tell. It can only withdraw an alarm that
/// another look has paid for, so it needs no allowance for other cases.
pub fn over_placements(
    mut ratio_in: impl FnMut(u32) -> Option<f64>,
    threshold: f64,
    is_lenient: bool,
) -> Option<Estimate> {
    const LOOKS: [u32; 4] = [6, 10, 16, 24];
    let (mut ratios, mut mean) = (Vec::new(), None);
    for count in LOOKS {
        for seed in ratios.len() as u32..count {
            ratios.push(ratio_in(seed)?);
        }
        let ratio = *mean.insert(Estimate::of(
            &ratios,
            Look(1.0 / LOOKS.len() as f64).confidence(SAME_CONFIDENCE),
        ));
        if ratio.standing(threshold) != Standing::Unsettled
            || is_lenient && passes_as_untouched(ratio, threshold)
        {
            break;
        }
    }
    mean
}

#[derive(Debug, Clone)]
pub struct Looks {
    early_share_left: f64,
    next_look: usize,
}

/// The share of the allowed error that one look may spend.
#[derive(Debug, Clone, Copy)]
pub struct Look(f64);

impl Look {
    pub const LAST: Self = Self(LAST_LOOK_SHARE);
    /// Where there are no others.
    pub const ONLY: Self = Self(1.0);

    /// What its interval needs, for all looks together to have `overall` confidence.
    pub fn confidence(self, overall: f64) -> f64 {
        1.0 - (1.0 - overall) * self.0
    }
}

impl Looks {
    pub fn new() -> Self {
        Self { early_share_left: 1.0 - LAST_LOOK_SHARE, next_look: FIRST_LOOK }
    }

    /// The early look that is due after so many blocks, if one is.
    pub fn due(&mut self, blocks: usize) -> Option<Look> {
        if blocks < self.next_look {
            return None;
        }
        self.next_look = (blocks * 3 / 2).next_multiple_of(2);
        let share = self.early_share_left * EARLY_LOOK_SPEND;
        self.early_share_left -= share;
        Some(Look(share))
    }
}

/// A ratio, and how sure its interval is over all looks.
#[derive(Debug, Clone, Copy)]
pub struct Finding {
    pub ratio: Estimate,
    pub confidence: f64,
}

/// Judges one ratio against a threshold as blocks come in. A suspected change, for better or
/// worse, stands only if fresh blocks bear it out.
#[derive(Debug, Clone)]
pub struct Gate {
    looks: Looks,
    confidence: f64,
    threshold: f64,
    precision: Option<f64>,
    suspected_at: Option<usize>,
    is_closed: bool,
    settled: Option<Finding>,
}

impl Gate {
    /// With a `precision`, it settles early on an interval that narrow, and not on a clear verdict.
    pub fn new(confidence: f64, threshold: f64, precision: Option<f64>) -> Self {
        let (looks, suspected_at, settled) = (Looks::new(), None, None);
        Self { looks, confidence, threshold, precision, suspected_at, is_closed: false, settled }
    }

    pub fn settled(&self) -> Option<Finding> {
        self.settled
    }

    /// Whether it has settled on a ratio that will do for sides that execute the same code.
    pub fn has_passed(&self) -> bool {
        self.settled.is_some_and(|finding| passes_as_untouched(finding.ratio, self.threshold))
    }

    /// Takes all the blocks so far.
    pub fn observe(&mut self, blocks: &[Paired]) {
        if self.settled.is_some() {
            return;
        }
        if let Some(suspected_at) = self.suspected_at {
            self.confirm(blocks, suspected_at);
        } else if let Some(look) = self.looks.due(blocks.len()) {
            let finding = self.find(blocks, look);
            match finding.ratio.standing(self.threshold) {
                _ if self.precision.is_some() && finding.ratio.half_width() > self.precision => {}
                Standing::Above | Standing::Below => self.suspected_at = Some(blocks.len()),
                Standing::Unsettled if self.precision.is_none() => {}
                _ => self.settled = Some(finding),
            }
        }
    }

    /// A look that only sides which execute the same code may take.
    pub fn observe_untouched(&mut self, blocks: &[Paired]) {
        let lenient = Self::new(SAME_CONFIDENCE, self.threshold.max(UNTOUCHED_MARGIN), None);
        let finding = lenient.find(blocks, UNTOUCHED_LOOK);
        if self.settled.is_none() && passes_as_untouched(finding.ratio, self.threshold) {
            self.settled = Some(finding);
        }
    }

    /// The time is spent. The gate settles now, unless it needs blocks to confirm a suspicion.
    pub fn close(&mut self, blocks: &[Paired]) {
        self.is_closed = true;
        if self.settled.is_some() || self.suspected_at.is_some() {
            return;
        }
        let finding = self.find(blocks, Look::LAST);
        match finding.ratio.standing(self.threshold) {
            Standing::Above | Standing::Below => self.suspected_at = Some(blocks.len()),
            _ => self.settled = Some(finding),
        }
    }

    /// Settles on these blocks alone, where no more may be run.
    pub fn decide_on(&mut self, blocks: &[Paired]) {
        if self.settled.is_none() {
            self.settled = Some(self.find(blocks, Look::LAST));
        }
    }

    /// Intervals are widened, and never overruled, so that the verdict can be read from them.
    fn find(&self, blocks: &[Paired], look: Look) -> Finding {
        let with = |confidence: f64| {
            let mut ratio = paired_ratio(blocks, look.confidence(confidence));
            let totals = ratio_of_totals(blocks, SAME_TOTALS_CONFIDENCE);
            if let (Standing::Within, Some((low, high))) =
                (ratio.standing(self.threshold), totals.interval)
            {
                ratio = ratio.holding(low).holding(high);
            }
            Finding { ratio, confidence }
        };
        let standing = |finding: Finding| finding.ratio.standing(self.threshold);
        let (strict, alone) = (with(self.confidence), with(self.confidence.min(SAME_CONFIDENCE)));
        match (standing(strict), standing(alone)) {
            (Standing::Unsettled, Standing::Within) => alone,
            _ => strict,
        }
    }

    fn confirm(&mut self, blocks: &[Paired], suspected_at: usize) {
        let fresh = &blocks[suspected_at..];
        if fresh.len() < (suspected_at / 4).next_multiple_of(2).clamp(2, 16) {
            return;
        }
        // This look spends no error: it can only withdraw an alarm that another look paid for.
        let mut finding = self.find(blocks, Look::LAST);
        finding.ratio = finding.ratio.holding(paired_ratio(fresh, self.confidence).value);
        self.suspected_at = None;
        let standing = finding.ratio.standing(self.threshold);
        if self.is_closed || matches!(standing, Standing::Above | Standing::Below) {
            self.settled = Some(finding);
        }
    }
}
