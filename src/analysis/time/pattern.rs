//! Reads from long-lived instances how the cost of a call depends on those before it.
//!
//! Rounds are short, and all start from the same state. They would all miss a pause that comes
//! every 5,000th call, and agree on a wrong time. Noise can look like warm-up, a pause or growth,
//! but it does not repeat itself. So a pattern is only what every life shows.

use crate::record::Batch;
use crate::stats;

/// How many passes make a stretch that has a median worth the name.
const STRETCH: usize = 16;
/// A batch that takes this many times as long as those around it holds a pause.
const PAUSE_FACTOR: f64 = 1.5;
/// A shared machine changes its speed by less than this factor within one life.
const GROWTH_FACTOR: f64 = 1.5;
/// How many standard errors a difference needs before it is worth another life.
const CLEAR_ERRORS: f64 = 2.5;

/// One instance of every variant, after its first call. All made the same batches, in turns.
#[derive(Debug, Clone, Default)]
pub struct Life {
    /// Per variant. That of a variant which failed is empty.
    pub batches: Vec<Vec<Batch>>,
    /// Per variant, one call of a `bench_*(n)` with a large n, whose state may last only a call.
    pub long_calls: Vec<Option<Batch>>,
}

/// The least that counts as a pattern, as fractions.
#[derive(Debug, Clone, Copy)]
pub struct Sensitivity {
    /// Of a variant's time.
    pub pause_share: f64,
    /// Between the ratio of young instances and that of their whole lives.
    pub ratio_change: f64,
    /// The same for a long call, which has no other batches to tell its noise by.
    pub long_call_ratio_change: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Pattern {
    /// The operations after the first before every variant is up to speed.
    pub cold_ops: u64,
    /// The operations that a round needs to show what they cost in the long run, if a few will not.
    pub span_ops: Option<u64>,
    /// Per variant.
    pub behaviours: Vec<Behaviour>,
}

#[derive(Debug, Clone, Default)]
pub struct Behaviour {
    pub pause_period_ops: Option<u64>,
    /// The time of late calls over that of early ones, if they differ clearly.
    pub growth: Option<f64>,
    /// The operations so far and the time of one, in steps that grow by half each.
    pub curve: Vec<(u64, f64)>,
}

impl Pattern {
    /// A span is at least `least_span_ops` long, if the lives are.
    pub fn of(lives: &[Life], sensitivity: Sensitivity, least_span_ops: u64) -> Self {
        let first = &lives[0];
        let mut behaviours = vec![Behaviour::default(); first.batches.len()];
        let is_alive =
            |variant: &usize| lives.iter().all(|life| !life.batches[*variant].is_empty());
        let variants: Vec<usize> = (0..first.batches.len()).filter(is_alive).collect();
        let Some(&baseline) = variants.first() else {
            return Self { behaviours, ..Self::default() };
        };
        let batch_ops = first.batches[baseline][0].ops;
        let ops_until = |pass: usize| pass as u64 * batch_ops;
        let passes = first.batches[baseline].len();

        let cold_of = |variant| lives.iter().map(|life| cold_passes(&life.times(variant))).min();
        let cold = variants.iter().filter_map(|variant| cold_of(*variant)).max().unwrap_or(0);
        let warm = |life: &Life, variant| life.times(variant).split_off(cold);
        let pauses: Vec<Pauses> = variants
            .iter()
            .map(|variant| Pauses::in_all(lives.iter().map(|life| warm(life, *variant))))
            .collect();
        for (&variant, pauses) in variants.iter().zip(&pauses) {
            let growths = lives.iter().map(|life| growth(&warm(life, variant)));
            behaviours[variant] = Behaviour {
                pause_period_ops: (pauses.period(batch_ops))
                    .filter(|_| pauses.share(passes - cold) > sensitivity.pause_share),
                growth: repeated(growths, GROWTH_FACTOR.ln()).map(f64::exp),
                curve: curve(&first.batches[variant]),
            };
        }

        let in_any_ratio = |least: f64, change: &dyn Fn(&Life, usize) -> f64| {
            let changes = |variant: usize| lives.iter().map(move |life| change(life, variant));
            variants[1..].iter().any(|variant| repeated(changes(*variant), least).is_some())
        };
        let ratios = |life: &Life, variant| Ratios::of(&warm(life, variant), &warm(life, baseline));
        let long_call_change =
            |life: &Life, variant: usize| match life.long_call_ratio(variant, baseline) {
                Some(ratio) => ratios(life, variant).change_to(ratio),
                None => 0.0,
            };
        let drifts = behaviours.iter().any(|own| own.growth.is_some())
            || in_any_ratio(sensitivity.ratio_change, &|life, own| ratios(life, own).late_change());
        let totals_differ =
            in_any_ratio(sensitivity.ratio_change, &|life, own| ratios(life, own).total_change());
        let has_pauses =
            pauses.iter().any(|own| own.share(passes - cold) > sensitivity.pause_share);

        let long_call = first.long_calls.get(baseline).copied().flatten();
        let span_ops = if in_any_ratio(sensitivity.long_call_ratio_change, &long_call_change) {
            long_call.map(|call| call.ops)
        } else if drifts {
            Some(ops_until(passes - cold))
        } else if totals_differ || has_pauses {
            let least = least_span_ops.div_ceil(batch_ops) as usize;
            Some(match Pauses::shortest_fair_span(&pauses, passes - cold, least) {
                // Counted from an instance's first call, so that it holds whole periods.
                Some(span) => 1 + ops_until(cold + span),
                None => ops_until(passes - cold),
            })
        } else {
            None
        };
        Self { cold_ops: ops_until(cold), span_ops, behaviours }
    }
}

impl Life {
    fn times(&self, variant: usize) -> Vec<f64> {
        self.batches[variant].iter().map(|batch| Batch::ns_per_op(&[*batch])).collect()
    }

    fn long_call_ratio(&self, subject: usize, baseline: usize) -> Option<f64> {
        let ns = |variant: usize| Some(Batch::ns_per_op(&[(*self.long_calls.get(variant)?)?]));
        Some(ns(subject)? / ns(baseline)?)
    }
}

/// The smallest of some changes, if all have one sign and are larger than `least`.
fn repeated(changes: impl Iterator<Item = f64>, least: f64) -> Option<f64> {
    let smaller = |one: f64, other: f64| match one * other > 0.0 {
        true => one.abs().min(other.abs()).copysign(one),
        false => 0.0,
    };
    changes.reduce(smaller).filter(|change| change.abs() > least)
}

/// The passes before the time first comes near both what follows it and where it ends.
fn cold_passes(times: &[f64]) -> usize {
    const NEAR: f64 = 1.1;
    let half = times.len() / 2;
    let last_ns = stats::median(&times[half..]);
    let is_cold = |pass: &usize| {
        let next_ns = stats::median(&times[pass + 1..times.len().min(pass + 1 + STRETCH)]);
        times[*pass] > (NEAR * next_ns).min(GROWTH_FACTOR * last_ns)
    };
    (0..half).take_while(is_cold).count()
}

/// The logarithm of the last quarter's time over the first's.
fn growth(times: &[f64]) -> f64 {
    match times.len() / 4 {
        0 => 0.0,
        quarter => {
            (stats::median(&times[times.len() - quarter..]) / stats::median(&times[..quarter])).ln()
        }
    }
}

fn curve(batches: &[Batch]) -> Vec<(u64, f64)> {
    let (mut points, mut ops, mut from) = (Vec::new(), 1, 0);
    for to in 1..=batches.len() {
        let step = Batch::sum(&batches[from..to]);
        if 2 * step.ops >= ops {
            (ops, from) = (ops + step.ops, to);
            points.push((ops, Batch::ns_per_op(&[step])));
        }
    }
    points
}

/// How one variant's batches compare with another's, as logarithms.
struct Ratios {
    each: Vec<f64>,
    of_totals: f64,
}

impl Ratios {
    fn of(subject: &[f64], baseline: &[f64]) -> Self {
        let each = subject.iter().zip(baseline).map(|(own, other)| (own / other).ln()).collect();
        Self { each, of_totals: (stats::mean(subject) / stats::mean(baseline)).ln() }
    }

    /// What the median drops, such as pauses.
    fn total_change(&self) -> f64 {
        self.beyond_noise(self.of_totals - stats::median(&self.each), self.each.len())
    }

    /// How late batches differ from early ones. Few early ones show a sudden change, and many a
    /// small one.
    fn late_change(&self) -> f64 {
        let (late, most) =
            (stats::median(&self.each[self.each.len() / 2..]), self.each.len().div_ceil(4));
        let lengths = std::iter::successors(Some(STRETCH.min(most)), |length| Some(4 * length));
        let change =
            |early: usize| self.beyond_noise(late - stats::median(&self.each[..early]), early);
        let changes = lengths.take_while(|length| *length <= most).map(change);
        changes.fold(0.0, |one, other| if other.abs() > one.abs() { other } else { one })
    }

    fn change_to(&self, ratio: f64) -> f64 {
        self.beyond_noise(ratio.ln() - stats::median(&self.each), self.each.len())
    }

    /// 0 if the noise in the median of so many batches can explain it.
    fn beyond_noise(&self, change: f64, batches: usize) -> f64 {
        let error = stats::noise(&self.each) * (2.0 / batches as f64).sqrt();
        if change.abs() > CLEAR_ERRORS * error { change } else { 0.0 }
    }
}

/// The passes that hold a pause in every life, each with its length in usual batches.
struct Pauses(Vec<(usize, f64)>);

impl Pauses {
    fn in_all(lives: impl Iterator<Item = Vec<f64>>) -> Self {
        let against_neighbours = |times: Vec<f64>| -> Vec<f64> {
            let around = |pass: usize| {
                let from = pass.saturating_sub(STRETCH / 2);
                stats::median(&times[from..times.len().min(from + STRETCH)])
            };
            (0..times.len()).map(|pass| times[pass] / around(pass)).collect()
        };
        let least = lives.map(against_neighbours).reduce(|one, other| {
            one.iter().zip(other).map(|(one, other)| one.min(other)).collect()
        });
        let factors = least.into_iter().flatten().enumerate();
        Self(
            factors
                .filter(|(_, own)| *own > PAUSE_FACTOR)
                .map(|(at, own)| (at, own - 1.0))
                .collect(),
        )
    }

    /// What they add to the time of the first so many passes, as a fraction.
    fn share(&self, passes: usize) -> f64 {
        let within = self.0.iter().filter(|(pass, _)| *pass < passes);
        within.map(|(_, length)| length).sum::<f64>() / passes as f64
    }

    fn period(&self, batch_ops: u64) -> Option<u64> {
        let [(first, _), .., (last, _)] = self.0[..] else { return None };
        let ops = ((last - first) as u64 * batch_ops) as f64 / (self.0.len() - 1) as f64;
        // Two digits are as many as it has.
        let step = 10f64.powf(ops.log10().floor() - 1.0).max(1.0);
        Some(((ops / step).round() * step) as u64)
    }

    /// The fewest passes that end with a pause, and give every variant its long-run share of them.
    /// `None` unless the pauses go on for most of the life.
    fn shortest_fair_span(all: &[Self], passes: usize, least: usize) -> Option<usize> {
        let ends = all.iter().flat_map(|own| &own.0).map(|(pass, _)| pass + 1);
        let last = ends.clone().max().filter(|last| 2 * last >= passes)?;
        let is_fair = |end: &usize| {
            all.iter().all(|own| {
                (own.share(*end) - own.share(last)).abs() < 0.1 * own.share(last) + 0.002
            })
        };
        ends.filter(|end| *end >= least.min(last)).filter(is_fair).min()
    }
}
