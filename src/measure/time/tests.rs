//! Verdicts, coverage and error rates of the whole schedule, on made-up workers.

use super::simulated::{Noise, Program, Simulated};
use super::workers::{Calls, Workers};
use super::*;
use crate::analysis::time::{Samples, summarise};
use crate::analysis::warning::Warning;
use crate::engine::Renewal;
use crate::stats::{Estimate, Gate, Standing};

const SECOND: Budget = Budget { ns: 1e9, is_set: false, iterations: None, warmup_ops: None };
/// Keeps the tests that need many trials quick.
const BRIEF: Budget = Budget { ns: 2.5e8, ..SECOND };
const THRESHOLD: f64 = 0.02;

struct Outcome {
    ratio: Estimate,
    samples: Vec<Samples>,
    world: Simulated,
}

impl Outcome {
    fn standing(&self) -> Standing {
        self.ratio.standing(THRESHOLD)
    }

    fn warnings(&self, variant: usize) -> Vec<Warning> {
        summarise(&[(&self.samples[variant], None)]).swap_remove(0).1
    }
}

fn holds(estimate: Estimate, truth: f64) -> bool {
    estimate.interval.is_some_and(|(low, high)| (low..=high).contains(&truth))
}

fn all_samples(schedule: &Schedule<Simulated>) -> Vec<Samples> {
    schedule.samples().into_iter().map(|own| own.unwrap().clone()).collect()
}

/// As `compare` does it, with five budgets for a case in doubt.
fn compare(
    sides: [Program; 2],
    noise: Noise,
    budget: Budget,
    threshold: f64,
    seed: u64,
) -> Outcome {
    let world = Simulated::new(&sides, noise, seed);
    let schedule = Schedule::new(world.clone(), Goal::Change, budget);
    let mut judging = Judging::new(schedule, Gate::new(0.99, threshold, None));
    judging.run_until(5.0 * budget.ns);
    judging.conclude();
    Outcome {
        ratio: judging.finding().unwrap().ratio,
        samples: all_samples(&judging.schedule),
        world,
    }
}

fn run(variants: [Program; 2], noise: Noise, budget: Budget, seed: u64) -> Outcome {
    let world = Simulated::new(&variants, noise, seed);
    let mut schedule = Schedule::new(world.clone(), Goal::Times, budget);
    let ratio = until_precise(&mut schedule, 0, budget.ns, None)[1].unwrap();
    Outcome { ratio, samples: all_samples(&schedule), world }
}

/// Of so many comparisons on a shared host, how many are `worse`, `better` and `same`.
fn verdicts(sides: [Program; 2], budget: Budget, trials: u64) -> [usize; 3] {
    let standing = |seed| compare(sides, Noise::SHARED_HOST, budget, THRESHOLD, seed).standing();
    let all: Vec<Standing> = (0..trials).map(standing).collect();
    [Standing::Above, Standing::Below, Standing::Within]
        .map(|one| all.iter().filter(|own| **own == one).count())
}

fn command(call_ns: f64) -> Program {
    Program { calls: Calls::InstanceEach, ..Program::steady(call_ns) }
}

#[test]
fn like_sides_are_the_same_and_five_percent_is_a_change() {
    let kinds = [
        Program::steady(20.0),
        Program::steady(2e4),
        Program::steady(1.5e6),
        command(4e5),
        command(5e7),
    ];
    for base in kinds {
        let slower = Program { call_ns: 1.05 * base.call_ns, ..base };
        assert_eq!(verdicts([base, base], SECOND, 6), [0, 0, 6], "{base:?}");
        assert_eq!(verdicts([base, slower], SECOND, 6), [6, 0, 0], "{base:?}");
        assert_eq!(verdicts([slower, base], SECOND, 6), [0, 6, 0], "{base:?}");
    }
}

#[test]
fn untouched_sides_pass_briefly_and_a_change_of_five_percent_never_does() {
    let passes = |factor: f64, noise, seed| {
        let sides = [Program::steady(1e5), Program::steady(factor * 1e5)];
        let world = Simulated::new(&sides, noise, seed);
        let schedule = Schedule::new(world.clone(), Goal::Brief, BRIEF);
        let mut judging =
            Judging::new(schedule, Gate::new(0.99, THRESHOLD, None)).untouched_after(Some(0.0));
        judging.run_until(BRIEF.ns);
        assert!(world.now_ns() < 2.0 * BRIEF.ns, "{}", world.now_ns());
        judging.is_same()
    };
    let count = |factor, noise| (0..100).filter(|seed| passes(factor, noise, *seed)).count();
    let level = [Noise::QUIET, Noise::SHARED_HOST].map(|noise| count(1.0, noise));
    assert!(level[0] == 100 && level[1] >= 85, "{level:?}");
    let wild = Noise { per_instance: 0.05, per_worker: 0.02, ..Noise::SHARED_HOST };
    assert_eq!(
        [count(1.05, Noise::SHARED_HOST), count(1.05, wild), count(1.03, Noise::QUIET)],
        [0; 3]
    );
}

#[test]
fn a_clear_verdict_needs_only_enough_instances() {
    let sides = [Program::steady(1e4), Program::steady(3e4)];
    let outcome = compare(sides, Noise::SHARED_HOST, Budget { ns: 1e10, ..SECOND }, THRESHOLD, 1);
    assert_eq!(outcome.standing(), Standing::Above);
    assert!((300..500).contains(&outcome.samples[1].instances), "{}", outcome.samples[1].instances);
}

#[test]
fn at_the_threshold_false_verdicts_stay_within_their_confidence() {
    let base = Program::steady(3e5);
    let sides = [base, Program { call_ns: (1.0 + THRESHOLD) * base.call_ns, ..base }];
    let [worse, better, same] = verdicts(sides, Budget { ns: 1e8, ..SECOND }, 300);
    assert!(worse <= 3 && better == 0 && same <= 8, "{worse}, {better}, {same}");
}

#[test]
fn half_a_percent_is_found_on_a_quiet_machine() {
    let sides = [Program::steady(1e5), Program::steady(1.005e5)];
    let is_found = |seed: &u64| {
        compare(sides, Noise::QUIET, Budget { is_set: true, ..BRIEF }, 0.0, *seed)
            .ratio
            .standing(0.0)
            == Standing::Above
    };
    assert!((0..20).filter(is_found).count() >= 19);
}

#[test]
fn rare_work_counts_whatever_its_period() {
    let base = Program::steady(2e4);
    for period in [3, 100, 1777, 5000, 20_000] {
        let head = Program { pause: Some((period, period as f64 * base.call_ns)), ..base };
        for budget in [
            SECOND,
            Budget { iterations: Some(100), ..SECOND },
            Budget { iterations: Some(20_000), ..SECOND },
        ] {
            let outcome = compare([base, head], Noise::QUIET, budget, THRESHOLD, period);
            assert_eq!(outcome.standing(), Standing::Above, "{period}, {budget:?}");
            assert!(
                budget.iterations.is_some() || (outcome.ratio.value - 2.0).abs() < 0.1,
                "{period}: {:?}",
                outcome.ratio
            );
        }
        assert_eq!(verdicts([head, base], SECOND, 2), [0, 2, 0], "{period}");
    }
}

#[test]
fn a_small_pause_counts_and_is_named() {
    let base = Program::steady(1e5);
    let head = Program { pause: Some((100, 1e6)), ..base };
    assert_eq!(verdicts([base, head], SECOND, 6), [6, 0, 0]);
    let outcome = run([base, head], Noise::SHARED_HOST, SECOND, 1);
    assert!((outcome.ratio.value - 1.1).abs() < 0.02, "{:?}", outcome.ratio);
    assert!(outcome.warnings(1).contains(&Warning::Pauses { period_ops: 100 }));
}

#[test]
fn noise_is_never_called_a_pause() {
    let noise = Noise { per_batch: 0.25, ..Noise::SHARED_HOST };
    for seed in 0..30 {
        let outcome = run([Program::steady(1.4e6); 2], noise, SECOND, seed);
        assert!(
            !outcome.warnings(0).iter().any(|own| matches!(own, Warning::Pauses { .. })),
            "{seed}"
        );
    }
}

#[test]
fn a_quicker_call_that_pauses_is_not_better() {
    let base = Program::steady(2e4);
    let quicker = Program { call_ns: 0.9 * base.call_ns, ..base };
    for head in [
        Program { pause: Some((3000, 1.8e7)), ..quicker },
        Program { random_pause: Some((3000, 1.8e7)), ..quicker },
    ] {
        let [worse, better, same] = verdicts([base, head], SECOND, 10);
        assert!(worse > 5 && better + same == 0, "{head:?}: {worse}, {better}, {same}");
    }
}

#[test]
fn rare_work_within_a_loop_counts() {
    let base = Program { calls: Calls::OneLoop, ..Program::steady(2e4) };
    assert_eq!(verdicts([base, base], SECOND, 6), [0, 0, 6]);
    assert_eq!(
        verdicts([base, Program { pause: Some((5000, 1e8)), ..base }], SECOND, 6),
        [6, 0, 0]
    );
}

#[test]
fn a_slow_instance_now_and_then_is_never_the_same() {
    let shapes = [
        (Program::steady(2e4), 10, 3.0),
        (Program::steady(9e5), 10, 3.0),
        (command(4e5), 10, 3.0),
        (Program::steady(2e4), 30, 10.0),
    ];
    for (base, one_in, factor) in shapes {
        let head = Program { slow_instance: Some((one_in, factor)), ..base };
        let [worse, better, same] = verdicts([base, head], SECOND, 12);
        assert!(worse > 6 && better + same == 0, "{head:?}: {worse}, {better}, {same}");
        assert_eq!(verdicts([head, head], BRIEF, 12)[..2], [0, 0], "{head:?}");
        let counted = Budget { iterations: Some(200), ..BRIEF };
        assert_eq!(verdicts([base, head], counted, 12)[1..], [0, 0], "{head:?}");
    }
}

#[test]
fn a_growing_cost_gets_equal_counts_on_all_sides() {
    let growing = Program { growth_ns: 2.0, ..Program::steady(20.0) };
    assert_eq!(verdicts([growing, growing], BRIEF, 20)[..2], [0, 0]);
    assert_eq!(
        verdicts(
            [Program::steady(2e4), Program { growth_ns: 0.5, ..Program::steady(2e4) }],
            SECOND,
            4
        ),
        [4, 0, 0]
    );

    let ten_times = Program { growth_ns: 20.0, ..Program::steady(200.0) };
    let outcome = run([growing, ten_times], Noise::QUIET, SECOND, 1);
    assert!((outcome.ratio.value - 10.0).abs() < 0.2, "{:?}", outcome.ratio);
    let latest =
        |variant| outcome.world.lives(variant).into_iter().rev().take(4).collect::<Vec<_>>();
    assert_eq!(latest(0), latest(1));
    assert!(matches!(outcome.warnings(1)[..], [Warning::NoSteadyState { ratio: 2.0.., .. }, ..]));
}

#[test]
fn refilling_the_caches_hides_no_change_and_is_no_part_of_a_time() {
    for (calls, waking_ns) in [(0, 5e4), (1, 0.0), (4, 0.0), (15, 0.0)] {
        let base = Program { refill: Some((calls, 2e5)), waking_ns, ..Program::steady(1e5) };
        let sides = [base, Program { call_ns: 1.06 * base.call_ns, ..base }];
        let ratio = compare(sides, Noise::QUIET, SECOND, THRESHOLD, calls).ratio;
        assert!((ratio.value - 1.06).abs() < 0.01, "{calls}: {ratio:?}");
        let time = run(sides, Noise::QUIET, SECOND, calls).samples[0].time(0.95);
        assert!((time.value / base.call_ns - 1.0).abs() < 0.1, "{calls}: {time:?}");
    }
}

#[test]
fn a_long_warm_up_is_no_part_of_the_time() {
    let warming = Program { warmup: Some((1000, 4.0)), ..Program::steady(1e4) };
    let outcome = run([Program::steady(1e4), warming], Noise::QUIET, SECOND, 1);
    assert!((outcome.ratio.value - 1.0).abs() < 0.01, "{:?}", outcome.ratio);
}

#[test]
fn trading_one_placement_for_the_other_is_no_change() {
    let placed = |placements| Program { placements, ..Program::steady(1e5) };
    let verdicts = verdicts([placed([1.0, 1.5]), placed([1.5, 1.0])], SECOND, 10);
    assert_eq!(verdicts[..2], [0, 0]);
}

#[test]
fn runs_intervals_hold_the_truth_under_drift() {
    const TRIALS: u64 = 200;
    let twin = Program { renewal: Renewal::Worker, ..Program::steady(2e5) };
    let outcomes: Vec<Outcome> = (0..TRIALS)
        .map(|seed| run([twin, Program::steady(2.6e5)], Noise::SHARED_HOST, SECOND, seed))
        .collect();
    let ratios = outcomes.iter().filter(|own| holds(own.ratio, 1.3)).count();
    assert!(ratios >= 183, "{ratios}");
    // The machine's drift and interruptions add about 4% to the mean. A run is only some times as
    // long as a stretch of drift, so even an interval that allows for it falls a little short.
    let times = outcomes.iter().filter(|own| holds(own.samples[0].time(0.95), 2.08e5)).count();
    assert!(times >= 160, "{times}");
}

#[test]
fn the_budget_holds_and_precision_stops_early() {
    let variants = [Program::steady(1e5), Program::steady(5e6)];
    let spent_ns = run(variants, Noise::QUIET, SECOND, 1).world.now_ns();
    assert!((1e9..1.7e9).contains(&spent_ns), "{spent_ns}");
    let mut schedule =
        Schedule::new(Simulated::new(&variants, Noise::QUIET, 1), Goal::Times, SECOND);
    let ratio = until_precise(&mut schedule, 0, 1e11, Some(0.05))[1].unwrap();
    assert!(schedule.blocks() == 8 && holds(ratio, 50.0), "{ratio:?}");
}

#[test]
fn iterations_are_made_exactly() {
    for (ops, call_ns) in [(1, 1e3), (3, 1e9), (7, 5e7), (123, 1e5), (1001, 2.0), (1_000_003, 50.0)]
    {
        let budget = Budget { iterations: Some(ops), ..BRIEF };
        let variants = [Program::steady(call_ns), Program::steady(9.0 * call_ns)];
        for outcome in [
            run(variants, Noise::QUIET, budget, 1),
            compare(variants, Noise::QUIET, budget, THRESHOLD, 1),
        ] {
            assert!(outcome.samples.iter().all(|own| own.total().ops == ops), "{ops}");
            assert_eq!(outcome.ratio.interval.is_some(), ops >= 4, "{ops}");
        }
    }
}

#[test]
fn a_late_failure_stops_only_its_own_variant() {
    let steady = Program::steady(1e4);
    for wrong_at_call in [2, 50, 3000] {
        let variants = [
            steady,
            Program { wrong_at_call: Some(wrong_at_call), ..steady },
            Program::steady(2e4),
        ];
        let mut schedule =
            Schedule::new(Simulated::new(&variants, Noise::QUIET, 1), Goal::Times, SECOND);
        let [None, None, Some(ratio)] = until_precise(&mut schedule, 0, 5e8, None)[..] else {
            panic!()
        };
        assert!(schedule.samples()[1].is_err() && (ratio.value - 2.0).abs() < 0.02, "{ratio:?}");
    }
}

#[test]
fn a_record_holds_every_operation_in_few_batches() {
    let outcome = compare([Program::steady(1e3); 2], Noise::SHARED_HOST, SECOND, 0.0, 1);
    let time = summarise(&[(&outcome.samples[0], None)]).swap_remove(0).0.unwrap();
    let batches = time.rounds.concat();
    assert!(
        batches.len() <= 96 && time.instances > Some(500),
        "{} of {:?}",
        batches.len(),
        time.instances
    );
    assert_eq!(batches.iter().map(|batch| batch.ops).sum::<u64>(), time.ops);
    assert_eq!(time.longest_life_ops, outcome.world.lives(0).into_iter().max());
}

#[test]
fn on_another_runtime_a_pattern_needs_twice_the_lives_and_is_still_found() {
    let pilot_ops = |renewal| {
        let base = Program { renewal, ..Program::steady(1e4) };
        let head = Program { pause: Some((1000, 1e7)), ..base };
        let outcome = compare([base, head], Noise::QUIET, SECOND, THRESHOLD, 1);
        assert_eq!(outcome.standing(), Standing::Above);
        outcome.samples[0].calibration_ops as f64
    };
    assert!(pilot_ops(Renewal::Process) > 1.5 * pilot_ops(Renewal::Instance));
}
