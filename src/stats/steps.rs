//! Finds where a noisy series steps from one level to another.
//!
//! The series is cut into level stretches so that the squared error, plus a price per cut, is least.

use super::spread::{mean, median, noise};
use std::ops::{Range, RangeInclusive};

/// A level must hold this long to be told from a spell of noise.
pub const SHORTEST_STRETCH: usize = 3;
/// In variances. Noise alone pays this for a cut far less than once in a thousand points.
const PRICE_OF_A_CUT: f64 = 15.0;
/// A cut elsewhere that costs less than this more is at least a twentieth as likely.
const PLAUSIBLE_COST: f64 = 6.0;
/// In deviations, how far a spike lies from its neighbours.
const SPIKE: f64 = 4.0;
/// An exact series has no noise to measure by.
const LEAST_NOISE: f64 = 1e-3;

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// The first point at the new level, most probably.
    pub at: usize,
    pub plausible: RangeInclusive<usize>,
    pub before: Range<usize>,
    pub after: Range<usize>,
    /// The new level over the old.
    pub ratio: f64,
}

/// Which steps count.
#[derive(Clone, Copy)]
pub struct Sensitivity<'a> {
    /// A fraction. Smaller steps are kept back until they add up to it, so that a slow slide shows.
    pub threshold: f64,
    /// Whether the last two points can be a level, as they can where a busy machine has no effect.
    pub trusts_last_two: bool,
    /// A further test of the stretches before and after a step.
    pub differs: &'a dyn Fn(&Range<usize>, &Range<usize>) -> bool,
}

impl Sensitivity<'_> {
    pub fn above(threshold: f64) -> Self {
        Self { threshold, trusts_last_two: false, differs: &|_, _| true }
    }
}

/// `series` is positive.
pub fn steps(series: &[f64], sensitivity: Sensitivity) -> Vec<Step> {
    let raw: Vec<f64> = series.iter().map(|value| value.ln()).collect();
    let noise = noise(&raw).max(LEAST_NOISE);
    let mut logs = without_spikes(&raw, noise);
    let mut shortest_last = SHORTEST_STRETCH;
    if let [.., a, b] = raw[..]
        && sensitivity.trusts_last_two
        && (a - b).abs() <= SPIKE * noise
    {
        shortest_last = 2;
        logs.splice(raw.len() - 2.., [a, b]);
    }
    let error = squared_error(&logs, noise);
    let mut edges = best_edges(logs.len(), shortest_last, &error);
    if edges.len() == 2
        && let Some(cut) = plain_cut(&raw)
    {
        (edges, logs) = (vec![0, cut, raw.len()], raw.clone());
    }
    let (mut steps, mut reference) = (Vec::new(), 0..edges.get(1).copied().unwrap_or(0));
    let ratio_of = |before: &Range<usize>, after: &Range<usize>| {
        (mean(&logs[after.clone()]) - mean(&logs[before.clone()])).exp()
    };
    let is_step = |before: &Range<usize>, after: &Range<usize>| {
        let least = sensitivity.threshold.ln_1p();
        // One point on the way to the next level lifts a stretch's mean, and not its median.
        let typical = median(&logs[after.clone()]) - median(&logs[before.clone()]);
        ratio_of(before, after).ln().abs() > least
            && typical.abs() > least / 2.0
            && (sensitivity.differs)(before, after)
    };
    for window in edges.windows(3) {
        let (start, at, end) = (window[0], window[1], window[2]);
        if is_step(&reference, &(at..end)) {
            let ratio = ratio_of(&reference, &(at..end));
            let cost = |cut: usize| error(start, cut) + error(cut, end);
            let mut plausible =
                (start + 1..end).filter(|cut| cost(*cut) <= cost(at) + PLAUSIBLE_COST);
            let (first, last) =
                (plausible.next().unwrap_or(at), plausible.next_back().unwrap_or(at));
            // Earlier cuts share the blame only if this one is too small by itself.
            let earliest = if is_step(&(start..at), &(at..end)) { at } else { reference.end };
            // A point between the two levels may be a second change, too close to be told apart.
            let [old, new] = [start..at, at..end].map(|range| median(&raw[range]));
            let is_between = |index: &usize| {
                (old.min(new) + SPIKE * noise..old.max(new) - SPIKE * noise).contains(&raw[*index])
            };
            let from = (start + 1..at).rev().take_while(is_between).last().unwrap_or(at);
            let to = (at..end - 1).take_while(is_between).last().map_or(at, |index| index + 1);
            let plausible = first.min(earliest).min(from)..=last.max(to);
            steps.push(Step { at, plausible, before: reference, after: at..end, ratio });
            reference = at..end;
        }
    }
    steps
}

/// About the least step, as a fraction, that would be found in the middle. `None` with too few points.
pub fn least_visible_step(series: &[f64]) -> Option<f64> {
    let (logs, length) = (Vec::from_iter(series.iter().map(|value| value.ln())), series.len());
    (length >= 2 * SHORTEST_STRETCH).then(|| {
        (2.0 * noise(&logs).max(LEAST_NOISE) * (price(length) / length as f64).sqrt()).exp_m1()
    })
}

/// With few points the noise is poorly known, and may be well above its estimate.
fn price(length: usize) -> f64 {
    PRICE_OF_A_CUT * (1.0 + 12.0 / length.max(1) as f64)
}

/// However few the points, a step counts if a wide gap parts all points before it from all after.
fn plain_cut(logs: &[f64]) -> Option<usize> {
    const LEAST_GAP: f64 = 0.25;
    let ends = |part: &[f64]| {
        (
            part.iter().copied().fold(f64::MAX, f64::min),
            part.iter().copied().fold(f64::MIN, f64::max),
        )
    };
    (SHORTEST_STRETCH..=logs.len().saturating_sub(SHORTEST_STRETCH)).find(|cut| {
        let [(low, high), (next_low, next_high)] = [&logs[..*cut], &logs[*cut..]].map(ends);
        (next_low - high).max(low - next_high) > LEAST_GAP
    })
}

/// One or two points far from their neighbours are a busy machine, and not a change.
fn without_spikes(logs: &[f64], noise: f64) -> Vec<f64> {
    let tame = |(index, value): (usize, &f64)| {
        let start = index.saturating_sub(2).min(logs.len().saturating_sub(5));
        let usual = median(&logs[start..logs.len().min(start + 5)]);
        if (value - usual).abs() > SPIKE * noise { usual } else { *value }
    };
    logs.iter().enumerate().map(tame).collect()
}

/// Of any stretch about its own mean, in variances.
fn squared_error(logs: &[f64], noise: f64) -> impl Fn(usize, usize) -> f64 + use<> {
    let mut sums = vec![(0.0, 0.0)];
    for value in logs.iter().map(|value| (value - logs[0]) / noise) {
        let (sum, squares) = sums[sums.len() - 1];
        sums.push((sum + value, squares + value * value));
    }
    move |from, to| {
        (sums[to].1 - sums[from].1) - (sums[to].0 - sums[from].0).powi(2) / (to - from) as f64
    }
}

/// From 0 to `length`.
fn best_edges(
    length: usize,
    shortest_last: usize,
    error: &impl Fn(usize, usize) -> f64,
) -> Vec<usize> {
    let price = price(length);
    let mut best: Vec<(f64, usize)> = vec![(f64::INFINITY, 0); length + 1];
    best[0].0 = 0.0;
    for end in SHORTEST_STRETCH..=length {
        let shortest = if end == length { shortest_last } else { SHORTEST_STRETCH };
        let options =
            (0..=end - shortest).map(|start| (best[start].0 + error(start, end) + price, start));
        best[end] = options.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(best[end]);
    }
    let mut edges: Vec<usize> =
        std::iter::successors(Some(length), |end| (*end > 0).then(|| best[*end].1)).collect();
    edges.reverse();
    edges
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    fn steps(series: &[f64], threshold: f64) -> Vec<Step> {
        super::steps(series, Sensitivity::above(threshold))
    }

    fn noisy(rng: &mut Xoshiro256PlusPlus, level: f64) -> f64 {
        let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        level * (1.0 + 0.02 * normal)
    }

    #[test]
    fn steps_of_five_percent_are_found_under_two_percent_of_noise() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        let (mut found, mut covered, mut others) = (0, 0, 0);
        for trial in 0..1000 {
            let (at, factor) =
                (rng.random_range(15..85), if trial % 2 == 0 { 1.05 } else { 1.0 / 1.05 });
            let series: Vec<f64> =
                (0..100).map(|index| noisy(rng, if index < at { 1.0 } else { factor })).collect();
            let steps = steps(&series, 0.02);
            let hit = usize::from(steps.iter().any(|step| step.at.abs_diff(at) <= 2));
            (found, others) = (found + hit, others + steps.len() - hit);
            covered += usize::from(steps.iter().any(|step| step.plausible.contains(&at)));
        }
        println!("found {found}, covered {covered}, others {others} in 100,000 points");
        assert!(found >= 950 && covered >= 950 && others < 100, "{found} {covered} {others}");
    }

    #[test]
    fn noise_and_spikes_alone_give_under_one_step_in_a_thousand_points() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(2);
        for length in [10, 30, 100, 1000] {
            let mut series = || -> Vec<f64> {
                let mut point = |_| noisy(rng, 1.0) * if rng.random_bool(0.02) { 1.5 } else { 1.0 };
                (0..length).map(&mut point).collect()
            };
            let false_steps: usize =
                (0..20_000 / length).map(|_| steps(&series(), 0.02).len()).sum();
            println!("{false_steps} in 20,000 points, in series of {length}");
            assert!(false_steps < 20, "{false_steps} in series of {length}");
        }
    }

    #[test]
    fn a_large_step_needs_few_points_and_two_close_steps_share_the_blame() {
        assert_eq!(steps(&[1.0, 1.15, 0.92, 1.95, 1.62, 1.86], 0.02)[0].at, 3);
        let found = steps(&[vec![1.0; 9], vec![1.1], vec![1.5; 9]].concat(), 0.02);
        assert_eq!(Vec::from_iter(found.into_iter().map(|step| step.plausible)), [9..=10]);
    }

    #[test]
    fn a_slow_slide_adds_up() {
        let series: Vec<f64> = (0..200).map(|index| 1.0005f64.powi(index)).collect();
        let whole: f64 = steps(&series, 0.02).iter().map(|step| step.ratio).product();
        assert!((1.07..1.105).contains(&whole), "{whole}");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn an_exact_step_is_found_exactly(before in 3..40usize, after in 3..40usize, level in 1e-3..1e12f64, ratio in 1.03..50.0f64) {
            let found = steps(&[vec![level; before], vec![level * ratio; after]].concat(), 0.02);
            prop_assert_eq!(found.iter().map(|step| step.plausible.clone()).collect::<Vec<_>>(), [before..=before]);
            prop_assert!((found[0].ratio / ratio - 1.0).abs() < 1e-9);
        }

        #[test]
        fn a_short_series_has_no_steps(series in prop::collection::vec(1.0..9.0, 0..6)) {
            prop_assert!(steps(&series, 0.0).is_empty());
        }
    }
}
