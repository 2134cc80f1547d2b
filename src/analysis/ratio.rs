//! From estimates to the record's comparisons.

use super::fuel::{self, Fuels};
use crate::record::{self, Basis, Comparison, Geomean, Metric, Role, Unit, Verdict};
use crate::stats::{self, Estimate, Standing};
use crate::units;

/// The chance that `compare` may put any of its intervals, in all shards together, off the truth.
const FAMILY_ERROR: f64 = 0.01;
/// Resident memory moves by this much for no reason, so a smaller change is never a regression.
pub const RESIDENT_STEP_BYTES: f64 = 64.0 * 1024.0;

/// The confidence of each of so many noisy comparisons.
pub fn confidence_among(comparisons: usize) -> f64 {
    1.0 - FAMILY_ERROR / comparisons.max(1) as f64
}

/// Two variants, to be compared on one metric.
#[derive(Clone, Copy)]
pub struct Pairing<'a> {
    pub metric: Metric,
    pub subject: &'a record::Variant,
    pub baseline: &'a record::Variant,
    pub threshold: f64,
}

impl Pairing<'_> {
    pub fn judged(self, estimate: Estimate, confidence: f64) -> Comparison {
        let verdict = match estimate.standing(self.threshold) {
            Standing::Above => Verdict::Worse,
            Standing::Below => Verdict::Better,
            Standing::Within => Verdict::Same,
            Standing::Unsettled => Verdict::Inconclusive,
        };
        Comparison {
            ratio: Some(estimate.value),
            low: estimate.interval.map(|(low, _)| low),
            high: estimate.interval.map(|(_, high)| high),
            confidence: estimate.interval.map(|_| confidence),
            verdict: Some(verdict),
            basis: Some(if confidence < 1.0 { Basis::Interval } else { Basis::Count }),
            message: None,
            ..self.unjudged("")
        }
    }

    pub fn unjudged(self, why: &str) -> Comparison {
        Comparison {
            metric: self.metric,
            subject: self.subject.role(),
            baseline: self.baseline.role(),
            ratio: None,
            costs: None,
            low: None,
            high: None,
            confidence: None,
            threshold: self.threshold,
            verdict: None,
            basis: None,
            message: Some(why.to_owned()),
        }
    }

    /// For sides that need no measuring.
    pub fn identical(self) -> Comparison {
        let message = Some(record::IDENTICAL_SIDES.to_owned());
        Comparison {
            message,
            basis: Some(Basis::Identical),
            ..self.judged(Estimate::exact(1.0), 1.0)
        }
    }

    /// For sides that execute the same code.
    pub fn untouched(self, ratio: Estimate, confidence: f64) -> Comparison {
        let judged = self.judged(ratio, confidence);
        match stats::passes_as_untouched(ratio, self.threshold) {
            true => {
                Comparison { verdict: Some(Verdict::Same), basis: Some(Basis::Untouched), ..judged }
            }
            false => judged,
        }
    }

    /// `None` unless the subject grows by more bytes in an operation than the threshold allows.
    pub fn leaking(self, [baseline, subject]: [f64; 2]) -> Option<Comparison> {
        // Growth from nothing has no ratio, so nothing counts as one byte, or as half of a smaller leak.
        let judged =
            self.judged(Estimate::exact(subject / baseline.max((subject / 2.0).min(1.0))), 1.0);
        let [before, after] = [baseline, subject].map(units::bytes);
        (judged.verdict == Some(Verdict::Worse)).then(|| Comparison {
            costs: Some((baseline, subject)),
            confidence: None,
            basis: Some(Basis::Growth),
            message: Some(format!(
                "the head leaks {after} in each operation, where the base grows by {before}"
            )),
            ..judged
        })
    }

    /// A time from `run` is of one placement of the code, and a rebuild may get the other.
    fn allowing_for_placement(self, ratio: Estimate) -> Estimate {
        let is_rebuilt = self.metric == Metric::Time && self.subject.sha256 != self.baseline.sha256;
        let flip = |own: &record::Variant| own.time.as_ref()?.flipped_ratio.filter(|_| is_rebuilt);
        let factors = flip(self.subject).into_iter().chain(flip(self.baseline).map(f64::recip));
        let ends = factors.filter_map(|factor| ratio.scaled(factor).interval);
        ends.fold(ratio, |all, (low, high)| all.holding(low).holding(high))
    }

    /// Fuel does not see a script's JavaScript, which must not get worse unnoticed.
    fn with_glue(
        self,
        of_fuel: Comparison,
        [baseline, subject]: [&record::Counts; 2],
    ) -> Comparison {
        let in_doubt = |why: &str| Comparison {
            verdict: Some(Verdict::Inconclusive),
            message: Some(why.into()),
            ..of_fuel.clone()
        };
        let costs =
            Fuels::of_javascript(baseline, subject, self.threshold).map(|nodes| (nodes.0, nodes.1));
        let of_glue = costs.map(|(before, after)| self.judged(Fuels(before, after).ratio(), 1.0));
        match (of_fuel.verdict, of_glue) {
            (Some(Verdict::Worse), _) => of_fuel,
            (_, None) if baseline.glue_sha256 != subject.glue_sha256 => in_doubt(
                "its JavaScript has changed, and is not counted here; judge it with --engine node, or by time",
            ),
            (Some(Verdict::Better), Some(of_glue)) if of_glue.verdict == Some(Verdict::Worse) => {
                in_doubt("it burns less fuel, but executes more JavaScript; judge it by time")
            }
            (Some(Verdict::Same), Some(of_glue)) if of_glue.is_change() => {
                let message = Some(
                    "the change is in its JavaScript, so the figures are counts of that".into(),
                );
                Comparison { costs, message, ..of_glue }
            }
            _ => of_fuel,
        }
    }

    /// Compares figures that were not measured in the same rounds. `None` if a side lacks the
    /// figure.
    pub fn unpaired(self, confidence: f64) -> Option<Comparison> {
        let (subject, baseline) = (self.metric.of(self.subject)?, self.metric.of(self.baseline)?);
        if self.metric == Metric::Fuel {
            let counts = [self.baseline.counts.as_ref()?, self.subject.counts.as_ref()?];
            let fuels = Fuels::to_judge(counts[0], counts[1], self.threshold)?;
            let costs = Some((fuels.0, fuels.1)).filter(|costs| *costs != (baseline, subject));
            let judged = self.judged(fuels.ratio(), 1.0);
            let message =
                fuel::explain_by_bulk(counts[0], counts[1]).filter(|_| judged.is_change());
            return Some(self.with_glue(Comparison { costs, message, ..judged }, counts));
        }
        // Growth from nothing has no ratio, so nothing counts as one unit.
        let exact = match self.metric.unit() {
            Unit::Count => Fuels(baseline, subject).ratio(),
            _ => Estimate::exact(subject.max(1.0) / baseline.max(1.0)),
        };
        let rounds = |variant: &record::Variant| match (self.metric, &variant.time, &variant.memory)
        {
            (Metric::Time, Some(time), _) => time.round_figures(),
            (Metric::Memory, _, Some(memory)) => {
                memory.rounds.iter().map(|bytes| (*bytes as f64).max(4096.0)).collect()
            }
            _ => Vec::new(),
        };
        let (subject_rounds, baseline_rounds) = (rounds(self.subject), rounds(self.baseline));
        let mut pairing = self;
        if self.metric == Metric::Memory {
            pairing.threshold = self.threshold.max(RESIDENT_STEP_BYTES / baseline.max(4096.0));
        }
        Some(match self.metric {
            _ if !subject_rounds.is_empty() && !baseline_rounds.is_empty() => {
                let ratio = stats::unpaired_ratio(&subject_rounds, &baseline_rounds, confidence);
                pairing.judged(self.allowing_for_placement(ratio), confidence)
            }
            metric if metric.unit() == Unit::Nanoseconds => {
                pairing.judged(Estimate { interval: None, ..exact }, confidence)
            }
            Metric::Memory => {
                let ratio = subject.max(4096.0) / baseline.max(4096.0);
                Comparison { confidence: None, ..pairing.judged(Estimate::exact(ratio), 1.0) }
            }
            _ => pairing.judged(exact, 1.0),
        })
    }
}

/// What would settle an inconclusive comparison that took `spent_ns`.
pub fn what_would_settle(comparison: &Comparison, spent_ns: f64) -> String {
    let estimate = Estimate {
        value: comparison.ratio.unwrap_or(1.0),
        interval: comparison.low.zip(comparison.high),
    };
    match estimate.effort_to_settle(comparison.threshold) {
        None if comparison.metric.phase().is_some() => "a record's runs of a phase come from one \
                                                        worker, so they give no interval; compare \
                                                        the two suites themselves"
            .into(),
        None => {
            format!("an interval needs at least {} rounds; raise --iterations", stats::MIN_ROUNDS)
        }
        Some(effort) if effort < 100.0 => {
            // The next run's ratio will differ a little, so the bare minimum would fail half the
            // time.
            let effort = (1.5 * effort).max(2.0);
            format!(
                "about {effort:.0}× as long would settle it: try --seconds {}",
                (effort * spent_ns / 1e9).ceil()
            )
        }
        Some(_) => "the ratio is so near the threshold, for this much noise, that 100× as long \
                    would not settle it; use --metric fuel or a quieter machine, or change \
                    --threshold"
            .into(),
    }
}

/// One mean per metric and pair of roles, over the cases that have that comparison.
pub fn geomeans(cases: &[record::Case]) -> Vec<Geomean> {
    type Key<'a> = (Metric, &'a Role, &'a Role);
    let mut groups: Vec<(Key, Vec<f64>)> = Vec::new();
    // Each group has another baseline, so their mean would say nothing.
    let is_with_rival = |case: &record::Case, role: &Role| {
        case.baseline.is_some() && role.engine.ends_with(record::SCRIPT_TWIN_SUFFIX)
    };
    let all = record::distinct_comparisons(cases)
        .filter(|(_, case, one)| !is_with_rival(case, &one.baseline))
        .map(|(.., comparison)| comparison);
    // A ratio of two rates of growth is not one of two sizes.
    for comparison in all.filter(|comparison| comparison.basis != Some(Basis::Growth)) {
        let key = (comparison.metric, &comparison.subject, &comparison.baseline);
        match (groups.iter_mut().find(|(known, _)| *known == key), comparison.ratio) {
            (Some((_, ratios)), ratio) => ratios.extend(ratio),
            (None, Some(ratio)) => groups.push((key, vec![ratio])),
            (None, None) => {}
        }
    }
    let geomean = |((metric, subject, baseline), ratios): (Key, Vec<f64>)| Geomean {
        metric,
        subject: subject.clone(),
        baseline: baseline.clone(),
        ratio: stats::geometric_mean(&ratios),
        cases: ratios.len(),
    };
    groups.into_iter().map(geomean).collect()
}
