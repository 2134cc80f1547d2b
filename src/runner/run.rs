//! `run` for one case: every engine against the twin, or against the first engine.

use super::context::{Runner, case_record, hold_to_budgets};
use crate::analysis::ratio::Pairing;
use crate::analysis::time::CONFIDENCE;
use crate::analysis::warning::Warning;
use crate::measure::profile::audit;
use crate::measure::time::{Budget, against, start, until_precise};
use crate::measure::{Variant, counts, deadline, fuel, size};
use crate::prepare::Prepared;
use crate::record::{self, Comparison, Metric, Status, Unit};
use crate::session::Build;
use crate::stats::Estimate;
use crate::suite::{Case, Settings};

/// The part of the default time that goes into rounds. The rest is for all that comes around them.
const ROUNDS_SHARE: f64 = 0.6;

pub(super) struct Timed {
    pub variants: Vec<Variant>,
    pub comparisons: Vec<Comparison>,
    has_time_to_spare: bool,
}

/// With `needs_fuel`, fuel is counted even where that takes long.
pub fn run(runner: &Runner, case: &Case, needs_fuel: bool) -> record::Case {
    let settings = &*case.settings;
    let Timed { mut variants, comparisons, has_time_to_spare } = time(runner, case);
    size::measure(&mut variants, &[Metric::Size]);
    let is_fuel_judged = settings.metrics().iter().any(|metric| metric.unit() == Unit::Count);
    for variant in &mut variants {
        let ns_per_op = variant.whole_op_ns.unwrap_or(f64::INFINITY);
        let counts_itself = |prepared: &Prepared| {
            prepared.abilities.counts_fuel && !prepared.abilities.loads_modules_itself
        };
        let is_cheap = has_time_to_spare
            && variant.prepared.as_deref().is_some_and(counts_itself)
            && fuel::USUAL_OPS as f64 * ns_per_op < settings.budget_ns().max(1e9) / 5.0;
        if is_fuel_judged {
            variant.attempt(|prepared, record| {
                fuel::count(prepared, record, None)?;
                fuel::count_long_run(prepared, record, 0)
            });
        } else if needs_fuel {
            add_fuel(variant);
        } else if is_cheap {
            // Nobody asked for this count, so its troubles are worth no warning.
            let warnings = variant.record.warnings.len();
            add_fuel(variant);
            variant.record.warnings.truncate(warnings);
            variant.record.warning_details.truncate(warnings);
        }
    }

    let notes = audit::after_run(&mut variants, case);
    hold_to_budgets(&mut variants, settings);
    let mut metrics = settings.metrics();
    metrics.retain(|metric| !metric.is_noisy());
    record::Case { comparisons, notes, metrics, ..case_record(case, variants) }
}

/// Times the variants, and makes the guest's counting passes.
pub(super) fn time(runner: &Runner, case: &Case) -> Timed {
    let (settings, budget) = (&*case.settings, Budget::of(&case.settings));
    let mut variants = runner.variants(case, None, true);
    let (mut schedule, first) = start::as_compiled(&mut variants, budget);
    runner.announce_if_slow(case, &schedule);
    let baseline =
        variants.iter().position(|variant| variant.record.status != Status::Skipped).unwrap_or(0);
    let rounds_ns = if budget.is_set { budget.ns } else { ROUNDS_SHARE * budget.ns };
    let precision = settings.precision.map(|percent| percent / 100.0);
    let estimates = until_precise(&mut schedule, baseline, rounds_ns, precision);

    // Where the baseline has an estimate of its own, or has failed, they are times and not ratios.
    let are_ratios = schedule.samples()[baseline].is_ok() && estimates[baseline].is_none();
    let ratio =
        |estimate: &Option<Estimate>| are_ratios.then(|| estimate.map_or(1.0, |own| own.value));
    schedule.record(&mut variants, &estimates.iter().map(ratio).collect::<Vec<_>>());
    let has_time_to_spare = !schedule.is_slow() && precision.is_none();
    let mut comparisons = Vec::new();
    for (index, estimate) in estimates.into_iter().enumerate() {
        let Some(estimate) = estimate else { continue };
        let own = &variants[index].record;
        let is_its_twin = |other: &Variant| other.record.twin_of.as_ref() == Some(&own.engine);
        let twin = variants.iter().position(is_its_twin).filter(|twin| *twin != baseline);
        let with_twin =
            twin.and_then(|twin| Some((twin, against(&schedule, index, twin, precision)?)));
        // A script's twin is a baseline only on its own engine.
        let first = &variants[baseline].record;
        let suits = are_ratios && first.twin_of.as_ref().is_none_or(|engine| *engine == own.engine);
        for (baseline, estimate) in
            with_twin.into_iter().chain(suits.then_some((baseline, estimate)))
        {
            let (baseline, threshold) = (&variants[baseline].record, settings.threshold_fraction());
            let pairing = Pairing { metric: Metric::Time, subject: own, baseline, threshold };
            comparisons.push(pairing.judged(estimate, CONFIDENCE));
        }
        warn_if_imprecise(&mut variants[index].record, estimate, settings);
    }
    if has_time_to_spare && settings.iterations.is_none() {
        for (variant, calls) in variants.iter_mut().zip(&first.calls) {
            let Some(ratio) = start::flipped_ratio(variant, calls, budget.ns) else { continue };
            variant.record.warn(&Warning::DependsOnPlacement { ratio });
            if let Some(time) = &mut variant.record.time {
                time.flipped_ratio = Some(ratio);
            }
        }
    }
    for (variant, calls) in variants.iter_mut().zip(&first.calls) {
        deadline::look_for(variant, calls, Build::COMPILED);
    }
    counts::count(&mut variants);
    Timed { variants, comparisons, has_time_to_spare }
}

fn warn_if_imprecise(record: &mut record::Variant, estimate: Estimate, settings: &Settings) {
    let wanted = settings.precision.map(|percent| percent / 100.0);
    if let Some((wanted, reached)) = wanted.zip(estimate.half_width())
        && reached > wanted
    {
        let seconds = (settings.budget_ns() / 1e9 * (reached / wanted).powi(2)).ceil();
        record.warn(&Warning::Imprecise { reached, wanted, seconds });
    }
}

/// Fuel is an extra here, so a pass that fails leaves the times standing.
fn add_fuel(Variant { record, prepared, .. }: &mut Variant) {
    if let Some(Err(stop)) = prepared.as_ref().map(|prepared| fuel::count(prepared, record, None)) {
        record.warn(&Warning::FuelFailed { cause: stop.headline().into() });
    }
}
