//! Measures and judges one case on both sides, on each of its engines.

use super::sides::Sides;
use crate::analysis::warning::Warning;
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
    pub sides: Vec<Sides>,
}

impl<'a> CaseComparison<'a> {
    /// Measures all but time in full, and time for as long as the case's own budget lasts.
    pub fn start(runner: &Runner, base: &Case, head: &'a Case, confidence: f64) -> Self {
        let settings = &head.settings;
        // `old.wasm` may have an expectation that `new.wasm` lacks.
        let held_head = &Case {
            companions: head.companions.or_expectation_of(&base.companions),
            ..head.clone()
        };
        let mut variants = Vec::new();
        for engine in runner.engines.for_case(head, false) {
            let own_engine =
                settings.base_engine.as_ref().and_then(|name| runner.engines.named(name));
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
            let mut sides =
                Sides::new(pair.clone(), &evidence[from..from + 2], settings, confidence);
            let is_checkout = base.home.starts_with(&runner.site.scratch);
            warn_of_shared_source(&mut sides.variants, base, head, is_checkout);
            sides.measure_all_but_time();
            if let Some(checked) = &timed {
                sides.start_timing(checked, from, budget);
            }
            if let Some(timing) = sides.in_doubt() {
                runner.announce_if_slow(head, &timing.schedule);
            }
            sides.run_first_blocks();
            all.push(sides);
        }
        Self { head, sides: all }
    }

    pub fn is_doubtful(&mut self) -> bool {
        self.sides.iter_mut().any(|sides| sides.in_doubt().is_some())
    }

    pub fn finish(mut self) -> record::Case {
        for timing in self.sides.iter_mut().filter_map(Sides::in_doubt) {
            timing.conclude();
        }
        let (mut variants, comparisons) = self.judge();
        let is_worse = |in_size| {
            comparisons.iter().any(|own| {
                own.verdict == Some(Verdict::Worse) && own.metric.is_of_module() == in_size
            })
        };
        let profiling = self.head.settings.profiling.as_ref();
        let (mut differences, mut notes) = Default::default();
        let mut size_changes = Vec::new();
        if profiling.is_some()
            && is_worse(true)
            && let [Some(base), Some(head)] = [&variants[0].prepared, &variants[1].prepared]
        {
            size_changes = size::changes(base, head).unwrap_or_default();
        }
        if profiling.is_some_and(|asked| is_worse(false) || !asked.only_regressions) {
            counts::count(&mut variants);
            (differences, notes) = profile::explain(&mut variants, &comparisons, self.head);
        }
        hold_to_budgets(&mut variants, &self.head.settings);
        record::Case {
            comparisons,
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
        let (variants, comparisons): (Vec<_>, Vec<_>) = self.sides.iter().map(Sides::judge).unzip();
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
    if base.source.is_none() || base.source == head.source {
        return;
    }
    let are_same_bytes =
        before.record.sha256.is_some() && before.record.sha256 == after.record.sha256;
    if let Some(file) = head.linked.iter().find(|file| base.linked.contains(file)) {
        after.record.warn(&Warning::SharedSource { file: head.shown(file) });
    } else if are_same_bytes && !is_checkout {
        after.record.warn(&Warning::SameBuild);
    }
}
