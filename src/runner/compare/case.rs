//! Measures and judges one case on both sides, on each of its engines.

use super::trial::Trial;
use crate::analysis::warning::Warning;
use crate::measure::profile::Profiling;
use crate::measure::time::Budget;
use crate::measure::time::start::Aligned;
use crate::measure::{Variant, counts, profile, size};
use crate::record::{self, Metric, Side, Verdict};
use crate::runner::check;
use crate::runner::context::{Runner, case_record, hold_to_budgets};
use crate::suite::Case;

pub struct CaseComparison<'a> {
    pub head: &'a Case,
    /// One per engine.
    pub trials: Vec<Trial>,
    profiling: Option<&'a Profiling>,
}

impl<'a> CaseComparison<'a> {
    /// Measures all but time in full, and time for as long as the case's own budget lasts.
    pub fn start(runner: &'a Runner, base: &Case, head: &'a Case, confidence: f64) -> Self {
        let settings = &head.settings;
        // `old.wasm` may have an expectation that `new.wasm` lacks.
        let held_head = &Case {
            companions: head.companions.or_expectation_of(&base.companions),
            ..head.clone()
        };
        let base = &mut base.with_settings(|of_base| of_base.time_scope = settings.time_scope);
        if held_head.companions.expectation_file().is_none() {
            // A program that prints its name must not seem to have changed its result.
            base.program_name.clone_from(&head.program_name);
        }
        let mut variants = Vec::new();
        for engine in runner.engines.for_case(head, false) {
            let own_engine =
                runner.asked.base_engine.as_ref().and_then(|name| runner.engines.named(name));
            variants.push(runner.variant(
                base,
                own_engine.unwrap_or(engine.clone()),
                Some(Side::Base),
            ));
            variants.push(runner.variant(held_head, engine, Some(Side::Head)));
        }
        let timed =
            settings.metrics().contains(&Metric::Time).then(|| Aligned::check(&mut variants));
        let evidence = match &timed {
            Some(checked) => checked.first.evidence.clone(),
            None => check::check_variants(&mut variants),
        };
        let (pairs, budget) = (variants.as_chunks::<2>().0, Budget::of(settings));
        let budget = Budget { ns: budget.ns / pairs.len() as f64, ..budget };
        let mut all = Vec::new();
        for (pair, from) in pairs.iter().zip((0..).step_by(2)) {
            let mut trial = Trial::new(
                pair.clone(),
                &evidence[from..from + 2],
                settings,
                confidence,
                runner.asked.always_measure,
            );
            let is_checkout = base.home.starts_with(&runner.site.scratch);
            warn_of_shared_source(&mut trial.variants, base, head, is_checkout);
            trial.measure_all_but_time();
            if let Some(checked) = &timed {
                trial.start_timing(checked.pair(from), budget);
            }
            if let Some(timing) = trial.in_doubt() {
                runner.announce_if_slow(head, &timing.schedule);
                timing.run_until(budget.ns);
            }
            all.push(trial);
        }
        Self { head, trials: all, profiling: runner.asked.profiling.as_ref() }
    }

    pub fn is_doubtful(&mut self) -> bool {
        self.trials.iter_mut().any(|trial| trial.in_doubt().is_some())
    }

    pub fn finish(mut self) -> record::Case {
        self.trials.iter_mut().for_each(Trial::conclude);
        let (mut variants, comparisons) = self.judge();
        let is_worse = |in_size| {
            comparisons.iter().any(|own| {
                own.verdict == Some(Verdict::Worse) && own.metric.is_of_module() == in_size
            })
        };
        let has_change = comparisons.iter().any(|one| one.is_change() && one.metric.needs_a_call());
        let changed_functions =
            self.trials.iter().find_map(|trial| trial.changed_functions(has_change));
        let profiling = self.profiling;
        let (mut differences, mut notes) = Default::default();
        let mut size_changes = Vec::new();
        if profiling.is_some()
            && is_worse(true)
            && let [Some(base), Some(head)] = [&variants[0].prepared, &variants[1].prepared]
        {
            size_changes = size::changes(base, head).unwrap_or_default();
        }
        if let Some(asked) = profiling.filter(|asked| is_worse(false) || !asked.only_regressions) {
            counts::count(&mut variants);
            (differences, notes) = profile::explain(&mut variants, &comparisons, self.head, asked);
        }
        hold_to_budgets(&mut variants, &self.head.settings);
        record::Case {
            comparisons,
            changed_functions,
            differences,
            notes,
            size_changes,
            ..case_record(self.head, variants)
        }
    }

    /// The record if no more blocks could be run.
    pub fn as_it_stands(&self) -> record::Case {
        let (variants, comparisons) = self.judge();
        record::Case { comparisons, ..case_record(self.head, variants) }
    }

    fn judge(&self) -> (Vec<Variant>, Vec<record::Comparison>) {
        let (variants, comparisons): (Vec<_>, Vec<_>) =
            self.trials.iter().map(Trial::judge).unzip();
        (variants.into_flattened(), comparisons.concat())
    }
}

/// A copy of a folder still reaches for the same files outside it.
fn warn_of_shared_source(
    [before, after]: &mut [Variant; 2],
    base: &Case,
    head: &Case,
    is_checkout: bool,
) {
    let (Some(of_base), Some(of_head)) = (&base.product, &head.product) else { return };
    if of_base.source == of_head.source {
        return;
    }
    let are_same_bytes =
        before.record.sha256.is_some() && before.record.sha256 == after.record.sha256;
    if let Some(file) = of_head.linked.iter().find(|file| of_base.linked.contains(file)) {
        after.record.warn(&Warning::SharedSource { file: head.shown(file) });
    } else if are_same_bytes && !is_checkout {
        after.record.warn(&Warning::SameBuild);
    }
}
