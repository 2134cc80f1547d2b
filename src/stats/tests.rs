//! Coverage and false-alarm rates on seeded, made-up rounds.

use super::*;
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const TRIALS: usize = 2000;
const ROUNDS: usize = 32;

#[derive(Debug, Clone, Copy)]
enum Noise {
    Normal,
    HeavyTails,
    /// The machine slows by half over the run, for both sides.
    Drift,
    /// Each worker has an offset of its own that dwarfs the noise of its batches.
    RoundOffsets,
    /// One round in ten is much slower, on either side.
    Bursts,
}

const NOISES: [Noise; 5] =
    [Noise::Normal, Noise::HeavyTails, Noise::Drift, Noise::RoundOffsets, Noise::Bursts];

fn normal(rng: &mut StdRng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

fn round_time(noise: Noise, round: usize, rng: &mut StdRng) -> f64 {
    let log = match noise {
        Noise::Normal => 0.01 * normal(rng),
        Noise::HeavyTails => {
            let chi_squared: f64 = (0..3).map(|_| normal(rng).powi(2)).sum();
            0.006 * normal(rng) / (chi_squared / 3.0).sqrt()
        }
        Noise::Drift => 0.4 * round as f64 / ROUNDS as f64 + 0.01 * normal(rng),
        Noise::RoundOffsets => rng.random_range(-0.02..0.02) + 0.001 * normal(rng),
        Noise::Bursts => 0.003 * normal(rng) + if rng.random_bool(0.1) { 0.04 } else { 0.0 },
    };
    log.exp()
}

fn round_ratio(noise: Noise, truth: f64, round: usize, rng: &mut StdRng) -> f64 {
    truth * round_time(noise, round, rng) / round_time(noise, round, rng)
}

/// A block in which medians and totals agree.
fn block(ratio: f64) -> Paired {
    Paired { typical: ratio, subject_ns: ratio, baseline_ns: 1.0 }
}

/// Drives a gate as `compare` does, and returns its estimate and the blocks that it took.
fn gate(mut gate: Gate, mut next: impl FnMut(usize) -> f64) -> (Estimate, usize) {
    let mut blocks = Vec::new();
    loop {
        blocks.push(block(next(blocks.len())));
        gate.observe(&blocks);
        if blocks.len() == ROUNDS {
            gate.close(&blocks);
        }
        if let Some(finding) = gate.settled() {
            return (finding.ratio, blocks.len());
        }
    }
}

fn rate(trials: usize, mut trial: impl FnMut(&mut StdRng) -> bool) -> f64 {
    let mut rng = StdRng::seed_from_u64(7);
    (0..trials).filter(|_| trial(&mut rng)).count() as f64 / trials as f64
}

fn holds(estimate: Estimate, truth: f64) -> bool {
    estimate.interval.is_some_and(|(low, high)| low <= truth && truth <= high)
}

#[test]
fn a_known_sample_gives_the_textbook_interval() {
    // Logarithms 1 to 5: mean 3, standard error √0.5, and t(4) = 2.776445 at 95%.
    let samples = [1.0f64, 2.0, 3.0, 4.0, 5.0].map(f64::exp);
    let (low, high) = Estimate::of(&samples, 0.95).interval.unwrap();
    assert!((low.ln() - 1.036757).abs() < 1e-5 && (high.ln() - 4.963243).abs() < 1e-5);
    assert_eq!(Estimate::of(&samples[..3], 0.95).interval, None);
}

#[test]
fn intervals_hold_the_truth_95_times_in_100() {
    for noise in NOISES {
        let coverage = rate(TRIALS, |rng| {
            let ratios: Vec<f64> = (0..12).map(|i| round_ratio(noise, 1.3, i, rng)).collect();
            holds(Estimate::of(&ratios, 0.95), 1.3)
        });
        assert!((0.935..0.99).contains(&coverage), "{noise:?}: {coverage}");
    }
}

#[test]
fn stopping_on_a_narrow_interval_keeps_coverage() {
    for noise in NOISES {
        let coverage = rate(TRIALS, |rng| {
            let (mut looks, mut ratios) = (Looks::new(), Vec::new());
            while ratios.len() < ROUNDS {
                ratios.push(round_ratio(noise, 1.3, ratios.len(), rng));
                let early = looks
                    .due(ratios.len())
                    .map(|look| Estimate::of(&ratios, look.confidence(0.95)));
                if let Some(narrow) = early.filter(|own| own.half_width() < Some(0.01)) {
                    return holds(narrow, 1.3);
                }
            }
            holds(Estimate::of(&ratios, Look::LAST.confidence(0.95)), 1.3)
        });
        assert!(coverage >= 0.95, "{noise:?}: {coverage}");
    }
}

#[test]
fn identical_sides_raise_under_one_alarm_in_100() {
    for noise in NOISES {
        let alarms = rate(TRIALS, |rng| {
            let (estimate, _) =
                gate(Gate::new(0.99, 0.0, None), |i| round_ratio(noise, 1.0, i, rng));
            estimate.standing(0.0) == Standing::Above
        });
        assert!(alarms <= 0.005, "{noise:?}: {alarms}");
    }
}

#[test]
fn twenty_identical_cases_raise_no_more_alarms_than_one() {
    let alarms = rate(400, |rng| {
        (0..20).any(|case| {
            let next = |i| round_ratio(NOISES[case % NOISES.len()], 1.0, i, rng);
            gate(Gate::new(1.0 - 0.01 / 20.0, 0.0, None), next).0.standing(0.0) == Standing::Above
        })
    });
    assert!(alarms <= 0.01, "{alarms}");
}

#[test]
fn a_regression_beyond_the_threshold_is_found() {
    for noise in NOISES {
        let found = rate(300, |rng| {
            let (estimate, _) =
                gate(Gate::new(0.99, 0.01, None), |i| round_ratio(noise, 1.03, i, rng));
            estimate.standing(0.01) == Standing::Above
        });
        assert!(found >= 0.95, "{noise:?}: {found}");
    }
}

#[test]
fn clear_cases_stop_early_and_changes_take_fresh_blocks() {
    let around = |level: f64| move |i: usize| level + 0.001 * (i % 3) as f64;
    let outcome = |level| {
        let (estimate, rounds) = gate(Gate::new(0.99, 0.02, None), around(level));
        (estimate.standing(0.02), rounds)
    };
    assert_eq!(outcome(1.0), (Standing::Within, 8));
    assert_eq!(outcome(0.5), (Standing::Below, 10));
    assert_eq!(outcome(1.5), (Standing::Above, 10));
}

#[test]
fn a_slowdown_that_fresh_rounds_do_not_repeat_is_no_regression() {
    let passing_trouble = |i: usize| if (12..ROUNDS).contains(&i) { 1.1 } else { 1.0 };
    let mut gate = Gate::new(0.99, 0.0, None);
    let ratios: Vec<Paired> = (0..ROUNDS + 8).map(passing_trouble).map(block).collect();
    gate.close(&ratios[..ROUNDS]);
    assert!(gate.settled().is_none());
    gate.observe(&ratios);
    assert_eq!(gate.settled().unwrap().ratio.standing(0.0), Standing::Unsettled);
}

#[test]
fn what_medians_drop_still_counts() {
    let with_totals = |subject_ns: fn(usize) -> f64| {
        let block = |i| Paired { subject_ns: subject_ns(i), ..block(1.0 + 0.001 * (i % 3) as f64) };
        paired_ratio(&(0..ROUNDS).map(block).collect::<Vec<_>>(), 0.99).standing(0.02)
    };
    assert_eq!(with_totals(|i| 1.0 + 0.001 * (i % 2) as f64), Standing::Within);
    assert_eq!(with_totals(|i| 1.1 + 0.01 * (i % 2) as f64), Standing::Above, "in every block");
    assert_eq!(with_totals(|i| if i == 5 { 3.0 } else { 1.0 }), Standing::Unsettled, "only once");
}

#[test]
fn same_pays_nothing_for_other_cases() {
    let blocks: Vec<Paired> = (0..12).map(|i| block([0.985, 1.015][i / 2 % 2])).collect();
    let mut gate = Gate::new(0.999_99, 0.02, None);
    gate.close(&blocks);
    let finding = gate.settled().unwrap();
    assert_eq!((finding.ratio.standing(0.02), finding.confidence), (Standing::Within, 0.95));
}

#[test]
fn drift_widens_the_interval_of_a_time() {
    let rising: Vec<f64> = (0..100).map(|i| 100.0 + f64::from(i) / 5.0).collect();
    let shuffled: Vec<f64> = (0..100).map(|i| rising[i * 37 % 100]).collect();
    let width = |series: &[f64]| drifting_mean(series, 0.95).half_width().unwrap();
    assert!(width(&rising) > 5.0 * width(&shuffled));
}

#[test]
fn the_unpaired_interval_holds_the_truth() {
    let coverage = rate(TRIALS, |rng| {
        let mut series = |level: f64, rounds| -> Vec<f64> {
            (0..rounds).map(|i| level * round_time(Noise::Normal, i, rng)).collect()
        };
        holds(unpaired_ratio(&series(2.0, 9), &series(1.0, 30), 0.95), 2.0)
    });
    assert!((0.935..0.98).contains(&coverage), "{coverage}");
}

#[test]
fn standing_follows_the_band() {
    let standing = |low, high| Estimate { value: low, interval: Some((low, high)) }.standing(0.02);
    assert_eq!(standing(1.021, 1.2), Standing::Above);
    assert_eq!(standing(1.02, 1.2), Standing::Unsettled);
    assert_eq!(standing(0.9, 0.9803), Standing::Below);
    assert_eq!(standing(0.9804, 1.02), Standing::Within);
    assert_eq!(Estimate::exact(1.0).standing(0.0), Standing::Within);
}

#[test]
fn half_the_distance_takes_four_times_the_rounds() {
    let estimate = Estimate { value: 1.0, interval: Some((1.0 / 1.0404, 1.0404)) };
    assert!((estimate.effort_to_settle(0.02).unwrap() - 4.0).abs() < 1e-9);
}

#[test]
fn spread_of_one_to_ten() {
    let spread = Spread::of(&[10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0]).unwrap();
    assert_eq!((spread.mean, spread.min, spread.max), (5.5, 1.0, 10.0));
    assert_eq!((spread.p50, spread.p90), (6.0, 10.0));
    assert!((spread.stddev.unwrap() - 3.02765).abs() < 1e-5);
}

#[test]
fn modes_are_told_from_noise() {
    let mut rng = StdRng::seed_from_u64(7);
    let mut series: Vec<f64> = (0..60).map(|_| (0.1 * normal(&mut rng)).exp()).collect();
    assert_eq!(two_modes(&series), None);
    (series[19], series[38], series[39]) = (6.0, 3.0, 3.0);
    assert_eq!(two_modes(&series), None);
    assert!((0.07..0.14).contains(&noise(&series)), "outliers do not count as noise");
    let alternating: Vec<f64> = (0..60).map(|i| [1.0, 1.5][i % 2]).collect();
    assert_eq!(two_modes(&alternating), Some((1.0, 1.5)));
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn an_interval_scales_with_its_samples(
        samples in prop::collection::vec(0.5f64..2.0, 4..40),
        scale in 1e-3f64..1e9,
    ) {
        let scaled: Vec<f64> = samples.iter().map(|x| x * scale).collect();
        let (plain, scaled) = (Estimate::of(&samples, 0.95), Estimate::of(&scaled, 0.95));
        prop_assert!(holds(plain, plain.value));
        prop_assert!((scaled.value / plain.value / scale - 1.0).abs() < 1e-9);
        prop_assert!((scaled.half_width().unwrap() - plain.half_width().unwrap()).abs() < 1e-6);
        prop_assert!(Estimate::of(&samples, 0.999_99).half_width() > plain.half_width());
    }

    #[test]
    fn a_paired_interval_stays_near_the_totals_and_inverts_with_the_sides(
        times in prop::collection::vec((0.9f64..1.1, 0.5f64..2.0, 0.5f64..2.0), 4..40),
    ) {
        let ratio = |blocks: Vec<Paired>| paired_ratio(&blocks, 0.95);
        let forward = ratio(times.iter().map(|&(typical, subject_ns, baseline_ns)| Paired { typical, subject_ns, baseline_ns }).collect());
        let back = ratio(times.iter().map(|&(typical, baseline_ns, subject_ns)| Paired { typical: 1.0 / typical, subject_ns, baseline_ns }).collect());
        let totals = times.iter().map(|own| own.1).sum::<f64>() / times.iter().map(|own| own.2).sum::<f64>();
        let (low, high) = forward.interval.unwrap();
prop_assert!(low / 1.0101 < totals && totals < high * 1.0101);
        prop_assert!((forward.value * back.value - 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_spread_is_ordered(samples in prop::collection::vec(1.0f64..1e9, 1..200)) {
        let s = Spread::of(&samples).unwrap();
        prop_assert!(s.min <= s.p50 && s.p50 <= s.p90 && s.p90 <= s.max);
        prop_assert!(two_modes(&samples).is_none_or(|(fast, slow)| s.min <= fast && fast < slow));
    }

    #[test]
    fn a_line_gives_its_slope(start in -1e6f64..1e6, step in -1e3f64..1e3, n in 2usize..50) {
        let line: Vec<f64> = (0..n).map(|i| start + step * i as f64).collect();
        prop_assert!((steady_slope(&line).unwrap() - step).abs() < 1e-6);
    }
}

#[test]
fn a_change_stands_only_if_it_outlasts_many_placements() {
    let judged = |truth: f64, start: u32| {
        // From -4% to +4%, in no order.
        let luck = |seed: u32| f64::from((start + seed) * 7 % 17) / 200.0 - 0.04;
        over_placements(|seed| Some(truth + luck(seed)), 0.02, true).unwrap()
    };
    for start in 0..17 {
        assert!(passes_as_untouched(judged(1.0, start), 0.02), "{start}");
        assert_eq!(judged(1.06, start).standing(0.02), Standing::Above, "{start}");
    }
    assert_eq!(over_placements(|seed| (seed < 3).then_some(1.1), 0.02, true), None);
}
