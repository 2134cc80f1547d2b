//! `run` for one case: every engine against the twin, or against the first engine.

use super::timing::{CONFIDENCE, Goal, Measurement, Rounds};
use super::{Runner, Variant, audit, case_record, counts, fuel, memory};
use crate::analysis::ratio::Pairing;
use crate::record::{self, Comparison, Metric, Status};
use crate::stats::{Estimate, Looks};
use crate::suite::{Case, Settings};

const GOAL: Goal = Goal {
    samples_memory: true,
    layout_allowance: 0.1,
    rounds: Rounds::Long,
    evens_out_layouts: false,
};

pub(super) struct Timed {
    pub variants: Vec<Variant>,
    pub comparisons: Vec<Comparison>,
    has_time_to_spare: bool,
}

/// With `needs_fuel`, fuel is counted even where that takes long.
pub fn run(runner: &Runner, case: &Case, needs_fuel: bool) -> record::Case {
    let settings = &*case.settings;
    let Timed { mut variants, comparisons, has_time_to_spare } = time(runner, case);
    for variant in &mut variants {
        let ns_per_op = variant.record.time.as_ref().map_or(f64::INFINITY, |time| time.ns_per_op);
        let is_cheap = has_time_to_spare
            && fuel::USUAL_OPS as f64 * ns_per_op < settings.budget_ns().max(1e9) / 5.0;
        if needs_fuel || is_cheap || settings.metrics().contains(&Metric::Fuel) {
            add_fuel(variant);
        }
    }
    let notes = audit::after_run(&mut variants, case);
    memory::hold_to_budget(&mut variants, settings);
    record::Case { comparisons, notes, ..case_record(case, variants) }
}

/// Times the variants, and makes the guest's counting passes.
pub(super) fn time(runner: &Runner, case: &Case) -> Timed {
    let settings = &*case.settings;
    let mut variants = runner.variants(case, None, true);
    let goal = settings.precision.map_or(GOAL, |_| Goal { rounds: Rounds::Short, ..GOAL });
    let mut measurement = Measurement::start(runner, &case.name, &mut variants, settings, goal);
    let baseline =
        variants.iter().position(|variant| variant.record.status != Status::Skipped).unwrap_or(0);
    let estimates = measure(&mut measurement, &mut variants, baseline, settings);
    let has_time_to_spare = !measurement.is_slow() && settings.precision.is_none();
    measurement.finish(&mut variants);
    counts::count(&mut variants);

    let mut comparisons = Vec::new();
    for (index, estimate) in estimates {
        let [subject, baseline] = [index, baseline].map(|index| &variants[index].record);
        if subject.engine != baseline.engine && subject.time.is_some() && baseline.time.is_some() {
            let pairing = Pairing {
                metric: Metric::Time,
                subject,
                baseline,
                threshold: settings.threshold_fraction(),
            };
            comparisons.push(pairing.judged(estimate, CONFIDENCE));
        }
        if let Some((wanted, reached)) = settings
            .precision
            .zip(estimate.half_width())
            .filter(|_| !is_precise(estimate, settings))
        {
            let seconds = (settings.budget_ns() / 1e9 * (reached * 100.0 / wanted).powi(2)).ceil();
            let warning = format!(
                "reached ±{:.2}%, not the ±{wanted}% asked for; try --seconds {seconds}",
                reached * 100.0
            );
            variants[index].record.warnings.push(warning);
        }
    }
    Timed { variants, comparisons, has_time_to_spare }
}

/// Runs rounds until the budget is spent or the precision is reached. Returns each variant's ratio
/// to the baseline or, if there is nothing to compare, its time.
fn measure(
    measurement: &mut Measurement,
    variants: &mut [Variant],
    baseline: usize,
    settings: &Settings,
) -> Vec<(usize, Estimate)> {
    let series = |measurement: &Measurement, variants: &[Variant]| {
        let others = (0..variants.len()).filter(|index| *index != baseline);
        let ratios: Vec<_> = others
            .filter_map(|index| Some((index, measurement.ratios(variants, index, baseline)?)))
            .collect();
        let times = || {
            (0..variants.len())
                .filter_map(|index| Some((index, measurement.figures(variants, index)?)))
                .collect()
        };
        if ratios.is_empty() { times() } else { ratios }
    };
    let mut looks = vec![Looks::new(CONFIDENCE); variants.len()];
    while measurement.is_alive(variants) && !measurement.is_complete(settings.budget_ns()) {
        measurement.run_round(variants);
        if settings.precision.is_some() {
            let look = |(index, series): (usize, Vec<f64>)| {
                looks[index].early(&series).map(|estimate| (index, estimate))
            };
            let early: Vec<_> = series(measurement, variants).into_iter().map(look).collect();
            if early
                .iter()
                .all(|look| look.is_some_and(|(_, estimate)| is_precise(estimate, settings)))
            {
                return early.into_iter().flatten().collect();
            }
        }
    }
    let last = |(index, series): (usize, Vec<f64>)| match settings.precision {
        Some(_) => (index, looks[index].last(&series)),
        None => (index, Estimate::of(&series, CONFIDENCE)),
    };
    series(measurement, variants).into_iter().map(last).collect()
}

fn is_precise(estimate: Estimate, settings: &Settings) -> bool {
    settings
        .precision
        .zip(estimate.half_width())
        .is_some_and(|(wanted, reached)| reached * 100.0 <= wanted)
}

/// Fuel is an extra here, so a pass that fails leaves the times standing.
fn add_fuel(variant: &mut Variant) {
    if let Some(Err(stop)) =
        variant.prepared.as_ref().map(|prepared| fuel::count(prepared, &mut variant.record, None))
    {
        let cause = stop.headline();
        variant
            .record
            .warnings
            .push(format!("fuel was not counted: with fixed clocks and random numbers, {cause}"));
    }
}
