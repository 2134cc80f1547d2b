//! `tune` for one case: the same case from several builds, on each of its engines.

use super::check::check_variants;
use super::context::{Runner, case_record};
use crate::analysis::ratio::Pairing;
use crate::analysis::tuning::Ratios;
use crate::measure::Variant;
use crate::measure::time::start::Aligned;
use crate::measure::time::{Budget, Goal};
use crate::record::{self, Metric};
use crate::stats;
use crate::suite::Case;

/// Each build's name and its case. The user's own comes first.
pub type Builds<'a> = [(&'a str, &'a Case)];

/// For each engine, a variant per build.
fn variants<'a>(
    runner: &'a Runner,
    builds: &'a Builds,
) -> impl ExactSizeIterator<Item = Vec<Variant>> + 'a {
    runner.engines.for_case(builds[0].1, false).into_iter().map(move |engine| {
        let variant = |(name, case): &(&str, &Case)| {
            let mut variant = runner.variant(case, engine.clone(), None);
            variant.record.build = Some(name.to_string());
            variant
        };
        builds.iter().map(variant).collect()
    })
}

/// Without an expectation, each build must agree with the first.
pub fn check(runner: &Runner, builds: &Builds) -> record::Case {
    let checked = variants(runner, builds).flat_map(|mut own| {
        check_variants(&mut own);
        own
    });
    case_record(builds[0].1, checked.collect())
}

/// All builds take turns for about `ns`, unless the user has said how long.
pub fn time(
    runner: &Runner,
    builds: &Builds,
    ns: f64,
    confidence: f64,
) -> (record::Case, Vec<Ratios>) {
    let case = builds[0].1;
    let (mut all, mut comparisons, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    let groups = variants(runner, builds);
    let (engines, asked) = (groups.len(), Budget::of(&case.settings));
    let budget = Budget { ns: if asked.is_set { asked.ns } else { ns } / engines as f64, ..asked };
    for mut variants in groups {
        // Any setting moves the code, and where it lies can matter more than the setting.
        let mut schedule = Aligned::check(&mut variants).schedule(&variants, Goal::Change, budget);
        while !schedule.is_complete(budget.ns) {
            schedule.run_block();
        }
        let samples = schedule.samples();
        let ratio = |one: usize, other: usize| {
            let blocks = samples[one].ok()?.against(samples[other].ok()?);
            Some(if one == other {
                stats::Estimate::exact(1.0)
            } else {
                stats::paired_ratio(&blocks, confidence)
            })
        };
        let between: Vec<Vec<_>> = (0..builds.len())
            .map(|one| (0..builds.len()).map(|other| ratio(one, other)).collect())
            .collect();
        schedule.record(
            &mut variants,
            &between.iter().map(|own| Some(own[0]?.value)).collect::<Vec<_>>(),
        );
        for (variant, own) in variants.iter().zip(&between).skip(1) {
            let (subject, baseline, threshold) =
                (&variant.record, &variants[0].record, case.settings.threshold_fraction());
            comparisons.extend(own[0].map(|ratio| {
                Pairing { metric: Metric::Time, subject, baseline, threshold }
                    .judged(ratio, confidence)
            }));
        }
        let name = if engines > 1 {
            format!("{} on {}", case.name, variants[0].record.engine)
        } else {
            case.name.clone()
        };
        ratios.push(Ratios { case: name, between });
        all.append(&mut variants);
    }
    (record::Case { comparisons, ..case_record(case, all) }, ratios)
}
