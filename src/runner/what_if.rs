//! The case under a few engine settings, all in the same rounds.

use super::context::Runner;
use crate::analysis::ratio::Pairing;
use crate::analysis::time::CONFIDENCE;
use crate::engine::Setting;
use crate::measure::Variant;
use crate::measure::time::start::Aligned;
use crate::measure::time::{Budget, Goal};
use crate::record::{Effect, Metric, WhatIf};
use crate::stats;
use crate::suite::Case;
use std::sync::Arc;

/// The settings go on top of the first engine that ran and has any.
pub fn measure(runner: &Runner, case: &Case, timed: &[Variant]) -> Vec<WhatIf> {
    let engines = timed.iter().filter_map(|variant| Some(&variant.prepared.as_ref()?.engine));
    let mut with_settings = engines.map(|engine| (engine, engine.settings_to_try()));
    let Some((plain, settings)) = with_settings.find(|(_, settings)| !settings.is_empty()) else {
        return Vec::new();
    };
    let engines = [plain].into_iter().chain(settings.iter().map(|setting| &setting.engine));
    let mut variants: Vec<Variant> =
        engines.map(|own| runner.variant(case, Arc::clone(own), None)).collect();
    // Each gets the time that a side of the case had.
    let budget = Budget::of(&case.settings);
    let budget = Budget { ns: budget.ns * variants.len() as f64 / 2.0, ..budget };
    // Any setting moves the code, and where it lies can matter more than the setting.
    let mut schedule = Aligned::check(&mut variants).schedule(&variants, Goal::Change, budget);
    while !schedule.is_complete(budget.ns) {
        schedule.run_block();
    }
    schedule.record(&mut variants, &vec![None; settings.len() + 1]);

    let (samples, confidence) =
        (schedule.samples(), 1.0 - (1.0 - CONFIDENCE) / settings.len() as f64);
    let effect = |index: usize| {
        let estimate =
            stats::paired_ratio(&samples[index].ok()?.against(samples[0].ok()?), confidence);
        let (subject, baseline) = (&variants[index].record, &variants[0].record);
        let threshold = case.settings.threshold_fraction();
        let pairing = Pairing { metric: Metric::Time, subject, baseline, threshold };
        let ((low, high), verdict) =
            estimate.interval.zip(pairing.judged(estimate, confidence).verdict)?;
        Some(Effect { ratio: estimate.value, low, high, verdict })
    };
    let what_if = |(setting, index): (Setting, usize)| {
        let failure =
            variants[index].record.message.as_ref().or(variants[0].record.message.as_ref());
        let cause = failure.and_then(|message| message.lines().next());
        let effect = effect(index);
        let message =
            effect.is_none().then(|| cause.unwrap_or("too few rounds; raise --iterations").into());
        WhatIf { setting: setting.engine.name().into(), flags: setting.flags, effect, message }
    };
    settings.into_iter().zip(1..).map(what_if).collect()
}
