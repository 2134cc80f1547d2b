//! One case's base and head on one engine: what is measured of them, and the verdicts.

use super::timing::{Likeness, Timing};
use crate::analysis::ratio::{self, Pairing};
use crate::analysis::sides;
use crate::judge::Evidence;
use crate::measure::phases::gate;
use crate::measure::time::start::Aligned;
use crate::measure::time::{Budget, Judging, Live};
use crate::measure::touched::{self, Touched};
use crate::measure::{Variant, agreement, counts, deadline, fuel, memory, size};
use crate::prepare::Prepared;
use crate::record::{
    self, ChangedFunction, Comparison, Metric, Phase, Reason, Scope, Status, Unit, Verdict,
};
use crate::runner::context::call_in_words;
use crate::session::{Build, compile};
use crate::stats::{Estimate, Gate, MIN_ROUNDS, Standing};
use crate::stop::Stop;
use crate::suite::Settings;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A result is steady if so many more workers give it.
const STEADY_REPEATS: usize = 3;

pub struct Trial {
    /// The base, and then the head.
    pub variants: [Variant; 2],
    settings: Arc<Settings>,
    confidence: f64,
    always_measure: bool,
    are_identical: bool,
    touched: OnceCell<Option<Touched>>,
    pub timing: Option<Timing>,
    /// The ratio of each phase that is judged.
    phases: BTreeMap<Phase, Estimate>,
    /// As [`memory::new_leak`] gives it.
    growth: Option<[f64; 2]>,
}

impl Trial {
    /// `evidence` is what each side's first call gave.
    pub fn new(
        mut variants: [Variant; 2],
        evidence: &[Option<Evidence>],
        settings: &Arc<Settings>,
        confidence: f64,
        always_measure: bool,
    ) -> Self {
        let [base, head] = &mut variants;
        let calls = [&base, &head].map(|side| call_in_words(&side.prepared.as_ref()?.case));
        let other_call = sides::other_call(calls.each_ref().map(Option::as_deref));
        other_call.iter().for_each(|warning| head.record.warn(warning));
        let mut results_agree = true;
        if let ([Some(before), Some(after)], None) = (evidence, other_call)
            && !before.agrees_with(after)
        {
            results_agree = false;
            agreement::note_if_steady(head, after, STEADY_REPEATS);
            agreement::note_if_steady(base, before, STEADY_REPEATS);
            if let Some(message) = sides::changed_result(&base.record, &head.record) {
                head.stop(Stop::new(Status::Wrong, message).because(Reason::ResultChanged));
            }
        }
        // A module sees its own name, which may be all that differs. Its results would show that.
        let both = base.prepared.as_deref().zip(head.prepared.as_deref());
        let are_identical = !always_measure
            && results_agree
            && both.is_some_and(|(base, head)| are_identical([base, head]));
        let settings = Arc::clone(settings);
        Self {
            variants,
            settings,
            confidence,
            always_measure,
            are_identical,
            touched: OnceCell::new(),
            timing: None,
            phases: BTreeMap::new(),
            growth: None,
        }
    }

    fn both(&self) -> Option<[&Arc<Prepared>; 2]> {
        let [base, head] = &self.variants;
        Some([base.prepared.as_ref()?, head.prepared.as_ref()?])
    }

    fn touched(&self) -> Option<&Touched> {
        self.touched.get_or_init(|| touched::find(self.both()?)).as_ref()
    }

    /// Counts them, if `is_wanted` and that has not been done.
    pub fn changed_functions(&self, is_wanted: bool) -> Option<Vec<ChangedFunction>> {
        let touched = if is_wanted { self.touched() } else { self.touched.get()?.as_ref() };
        touched.map(|touched| touched.functions.clone())
    }

    fn likeness(&self) -> Likeness {
        let Some(sides) = self.both().filter(|_| !self.are_identical) else {
            return Likeness::Identical;
        };
        let settings = &self.settings;
        let is_wanted_in_full = self.always_measure
            || settings.threshold_fraction() < record::USUAL_THRESHOLD
            || settings.iterations.is_some()
            || settings.precision.is_some();
        match (!is_wanted_in_full && have_one_host(sides)).then(|| self.touched()).flatten() {
            Some(touched) if !touched.functions.is_empty() => Likeness::Unknown,
            Some(touched) if touched.draws_random_numbers => Likeness::UntouchedByChance,
            Some(_) => Likeness::Untouched,
            None => Likeness::Unknown,
        }
    }

    pub fn start_timing(&mut self, checked: Aligned, budget: Budget) {
        if !self.are_identical {
            let (head, calls) = (&mut self.variants[1], &checked.first.calls[1]);
            deadline::look_for(head, calls, Build::Placed(checked.placement));
        }
        let precision = self.settings.precision.map(|percent| percent / 100.0);
        let gate = Gate::new(self.confidence, self.settings.threshold_fraction(), precision);
        self.timing = Some(Timing::start(checked, &self.variants, self.likeness(), budget, &gate));
    }

    /// The timing, if more of it could settle a verdict.
    pub fn in_doubt(&mut self) -> Option<&mut Judging<Live>> {
        Some(&mut self.timing.as_mut().filter(|timing| timing.is_doubtful())?.judging)
    }

    /// Settles the time, if it is still in doubt.
    pub fn conclude(&mut self) {
        self.in_doubt().into_iter().for_each(Judging::conclude);
        let threshold = self.settings.threshold_fraction();
        let is_typical_change = self.timing.as_ref().is_some_and(|Timing { judging, .. }| {
            judging.finding().is_some_and(|found| {
                matches!(found.ratio.standing(threshold), Standing::Above | Standing::Below)
                    && judging.is_typical(found.ratio.value)
            })
        });
        let may_be_placement = is_typical_change
            && !self.are_identical
            && self.settings.iterations.is_none()
            && self.both().is_some_and(have_one_host)
            && self.touched().is_some_and(|touched| touched.functions.is_empty());
        if let Some(timing) = self.timing.as_mut().filter(|_| may_be_placement) {
            timing.vary_placement(&self.variants, threshold);
        }
    }

    pub fn measure_all_but_time(&mut self) {
        let metrics = self.settings.metrics();
        if !self.are_identical
            && (metrics.contains(&Metric::Time) || metrics.contains(&Metric::Fuel))
        {
            counts::count_declared_work(&mut self.variants);
        }
        // The budget comes last, since a side that fails it would get no verdict.
        size::measure(&mut self.variants, &metrics);
        if metrics.contains(&Metric::CodeSize) {
            for side in &mut self.variants {
                side.attempt(compile::module);
            }
        }
        if metrics.iter().any(|metric| metric.unit() == Unit::Count) {
            self.count_fuel(metrics.contains(&Metric::Time));
        }
        if metrics.contains(&Metric::Allocations) {
            counts::count_allocations(&mut self.variants);
        }
        if metrics.contains(&Metric::Memory) {
            self.sample_memory(MIN_ROUNDS + 1);
            if !self.are_identical {
                self.growth = memory::new_leak(&mut self.variants, &self.settings);
            }
        } else if metrics.contains(&Metric::LinearMemory) {
            self.sample_memory(1);
        }
        for phase in metrics.iter().filter_map(|metric| metric.phase()) {
            let ratio = gate::compare(&mut self.variants, phase, &self.settings, self.confidence);
            self.phases.extend(ratio.map(|ratio| (phase, ratio)));
        }
    }

    fn count_fuel(&mut self, is_timed_too: bool) {
        let iterations = self.settings.iterations;
        // Where time is measured too, --iterations is meant for that.
        let mut ops = iterations.filter(|_| !is_timed_too);
        for side in &mut self.variants {
            side.attempt(|prepared, record| fuel::count(prepared, record, ops));
            // Both sides must count the same calls, in case they differ from each other.
            ops = ops.or(side.record.counts.as_ref().and_then(|counts| counts.fuel_ops));
        }
        if self.are_identical {
            return;
        }
        fuel::at_once(self.variants.each_mut(), |side| {
            side.attempt(|prepared, record| {
                fuel::count_long_run(prepared, record, iterations.unwrap_or(0))
            })
        });
    }

    fn sample_memory(&mut self, rounds: usize) {
        let scope = self.settings.scope.filter(|scope| *scope != Scope::Load);
        let mut residents = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            memory::measure_variants(&mut self.variants, scope, memory::Iterations::DEFAULT);
            for (side, residents) in self.variants.iter_mut().zip(&mut residents) {
                if let Some(memory) = &mut side.record.memory {
                    residents.extend(memory.resident_bytes);
                    memory.resident_bytes =
                        residents.iter().sum::<u64>().checked_div(residents.len() as u64);
                    memory.rounds.clone_from(residents);
                }
            }
        }
    }

    /// The two variants and their comparisons, as they stand.
    pub fn judge(&self) -> ([Variant; 2], Vec<Comparison>) {
        let mut variants = self.variants.clone();
        if let Some(timing) = &self.timing {
            let head_ratio = timing
                .finding()
                .map(|found| if self.are_identical { 1.0 } else { found.ratio.value });
            timing.judging.schedule.record(&mut variants, &[head_ratio.map(|_| 1.0), head_ratio]);
        }
        if self.are_identical {
            // No verdict rests on these times, so doubts about them would only distract.
            for (side, before) in variants.iter_mut().zip(&self.variants) {
                side.record.warnings.clone_from(&before.record.warnings);
                side.record.warning_details.clone_from(&before.record.warning_details);
            }
        }
        let [base, head] = &mut variants;
        for warning in sides::other_differences(&base.record, &head.record) {
            head.record.warn(&warning);
        }
        let [baseline, subject] = variants.each_ref().map(|side| &side.record);
        if !sides::can_be_paired(baseline, subject) {
            return (variants, Vec::new());
        }
        let compare = |metric: Metric| {
            let threshold = self.settings.threshold_fraction();
            let pairing = Pairing { metric, subject, baseline, threshold };
            let comparison = match (metric, metric.phase()) {
                _ if let Some(why) = sides::obstacle(subject, metric) => {
                    Some(pairing.unjudged(why))
                }
                (Metric::Time | Metric::Fuel, _) if self.are_identical => {
                    metric.of(subject).map(|_| pairing.identical())
                }
                (Metric::Time, _) => {
                    self.timing.as_ref().and_then(|timing| timing.comparison(pairing))
                }
                (Metric::Memory, _)
                    if let Some(leak) = self.growth.and_then(|rates| pairing.leaking(rates)) =>
                {
                    Some(leak)
                }
                (_, Some(phase)) => {
                    self.phases.get(&phase).map(|ratio| pairing.judged(*ratio, self.confidence))
                }
                (_, None) => pairing.unpaired(self.confidence),
            };
            let missing = || match metric.is_file_size() {
                true => pairing.unjudged("it compiles no module, so it has no size"),
                false => {
                    pairing.unjudged(&format!("{} is not measured on this engine", metric.name()))
                }
            };
            comparison.map_or_else(missing, |comparison| self.with_advice(comparison))
        };
        let comparisons = self.settings.metrics().into_iter().map(compare).collect();
        (variants, comparisons)
    }

    fn with_advice(&self, comparison: Comparison) -> Comparison {
        if comparison.verdict != Some(Verdict::Inconclusive) || comparison.message.is_some() {
            return comparison;
        }
        let spent_ns = match &self.timing {
            Some(timing) if comparison.metric == Metric::Time => timing.judging.schedule.spent_ns(),
            _ => self.settings.budget_ns(),
        };
        let advice = match comparison.metric.unit() {
            Unit::Nanoseconds => ratio::what_would_settle(&comparison, spent_ns),
            _ => "it varies too much between workers; raise --threshold, or use --metric linear-memory".into(),
        };
        Comparison { message: Some(advice), ..comparison }
    }
}

/// What an engine or a preload does is not counted.
fn have_one_host(sides: [&Arc<Prepared>; 2]) -> bool {
    let [base, head] = sides.map(|side| {
        (side.engine.name(), serde_json::to_string(&side.workload.inputs.preloads).ok())
    });
    base == head
}

fn are_identical(sides: [&Prepared; 2]) -> bool {
    let agree = |digest: fn(&Prepared) -> Option<String>| {
        digest(sides[0]).is_some_and(|base| Some(base) == digest(sides[1]))
    };
    // The code is quicker to hash, and usually differs.
    sides[0].engine.name() == sides[1].engine.name()
        && agree(|side| side.workload.code.digest().ok())
        && agree(|side| side.workload.digest(side.case.uses.files))
}
