//! Measures and judges one case on both sides.

use crate::analysis::ratio::{self, Pairing};
use crate::record::{self, Comparison, Metric, Phase, Side, Status, Unit, Verdict};
use crate::runner::agreement::Evidence;
use crate::runner::phases::gate;
use crate::runner::timing::{Goal, Measurement, Rounds};
use crate::runner::{Runner, Variant, case_record, check, compile, fuel, memory, profile};
use crate::stats::{Estimate, Gate, MIN_ROUNDS};
use crate::suite::Case;
use std::collections::BTreeMap;

const GOAL: Goal = Goal {
    samples_memory: false,
    layout_allowance: 2.0,
    rounds: Rounds::Short,
    evens_out_layouts: true,
};

/// The variants of one case on both sides: per engine the base, then the head.
pub struct Contest<'a> {
    pub head: &'a Case,
    variants: Vec<Variant>,
    confidence: f64,
    measurement: Option<Measurement>,
    /// One per engine.
    gates: Vec<Gate>,
    /// Per engine, the ratio of each phase that is judged.
    phases: Vec<BTreeMap<Phase, Estimate>>,
}

impl<'a> Contest<'a> {
    pub fn start(runner: &Runner, base: &Case, head: &'a Case, confidence: f64) -> Self {
        let settings = &head.settings;
        // `old.wasm` may have an expectation that `new.wasm` lacks.
        let held_head = &Case {
            companions: head.companions.or_expectation_of(&base.companions),
            ..head.clone()
        };
        let sides = |engine: crate::runner::engine::Engine| {
            [
                runner.variant(base, engine.clone(), Some(Side::Base)),
                runner.variant(held_head, engine, Some(Side::Head)),
            ]
        };
        let mut variants: Vec<Variant> =
            runner.engines.for_case(head, false).into_iter().flat_map(sides).collect();
        let metrics = settings.metrics();
        let measurement = metrics
            .contains(&Metric::Time)
            .then(|| Measurement::start(runner, &head.name, &mut variants, settings, GOAL));
        let evidence = match &measurement {
            Some(measurement) => measurement.evidence.clone(),
            None => check::check_variants(&mut variants),
        };
        let mut phases = Vec::new();
        for (sides, evidence) in variants.chunks_mut(2).zip(evidence.chunks(2)) {
            warn_of_changed_result(sides, evidence);
            warn_of_shared_source(sides, base, head, base.home.starts_with(&runner.scratch));
            measure_counts(sides, &metrics, head);
            let ratio = |phase| Some((phase, gate::compare(sides, phase, settings, confidence)?));
            phases.push(
                metrics.iter().filter_map(|metric| metric.phase()).filter_map(ratio).collect(),
            );
        }
        let gate = Gate::new(
            confidence,
            settings.threshold_fraction(),
            settings.precision.map(|percent| percent / 100.0),
        );
        Self {
            head,
            gates: vec![gate; variants.len() / 2],
            variants,
            confidence,
            measurement,
            phases,
        }
    }

    /// The gates whose two sides are still running, with their ratios so far.
    fn open_gates(&mut self) -> Vec<(&mut Gate, Vec<f64>)> {
        let (measurement, variants) = (self.measurement.as_ref(), &self.variants);
        let unsettled =
            self.gates.iter_mut().enumerate().filter(|(_, gate)| gate.settled().is_none());
        unsettled
            .filter_map(|(engine, gate)| {
                Some((
                    gate,
                    measurement?.ratios_over_layouts(variants, 2 * engine + 1, 2 * engine)?,
                ))
            })
            .collect()
    }

    pub fn is_doubtful(&mut self) -> bool {
        !self.open_gates().is_empty()
    }

    fn run_round(&mut self) {
        self.measurement
            .iter_mut()
            .for_each(|measurement| measurement.run_round(&mut self.variants));
    }

    fn observe(&mut self) {
        self.open_gates().into_iter().for_each(|(gate, ratios)| gate.observe(&ratios));
    }

    fn spent_ns(&self) -> f64 {
        self.measurement.as_ref().map_or(0.0, Measurement::spent_ns)
    }

    /// Measures until it is settled or `more_ns` are spent. Returns what is left of them.
    pub fn measure_for(&mut self, more_ns: f64) -> f64 {
        let until_ns = self.spent_ns() + more_ns;
        // A count of iterations is to be made in full.
        let may_stop_early = self.head.settings.iterations.is_none();
        while let Some(measurement) = &self.measurement
            && measurement.is_alive(&self.variants)
            && !measurement.is_complete(until_ns)
            && (!may_stop_early || self.is_doubtful())
        {
            self.run_round();
            if may_stop_early {
                self.observe();
            }
        }
        (until_ns - self.spent_ns()).max(0.0)
    }

    pub fn finish(mut self) -> record::Case {
        let is_counted = self.head.settings.iterations.is_some();
        for (gate, ratios) in self.open_gates() {
            if is_counted { gate.decide_on(&ratios) } else { gate.close(&ratios) }
        }
        while self.is_doubtful() {
            self.run_round();
            self.observe();
        }
        let head = self.head;
        let (comparisons, mut variants) = self.judge();
        let is_worse = |own: &Comparison| own.verdict == Some(Verdict::Worse);
        let (mut differences, mut notes) = Default::default();
        if head
            .settings
            .profiling
            .as_ref()
            .is_some_and(|asked| !asked.only_regressions || comparisons.iter().any(is_worse))
        {
            crate::runner::counts::count(&mut variants);
            (differences, notes) = profile::explain(&mut variants, &comparisons, head);
        }
        record::Case { comparisons, differences, notes, ..case_record(head, variants) }
    }

    /// The record as if the time were up and no more rounds could be run.
    pub fn snapshot(&self) -> record::Case {
        let variants = self.variants.iter().map(|variant| Variant {
            record: variant.record.clone(),
            prepared: variant.prepared.clone(),
        });
        let mut copy = Self {
            variants: variants.collect(),
            measurement: self.measurement.clone(),
            gates: self.gates.clone(),
            phases: self.phases.clone(),
            ..*self
        };
        copy.open_gates().into_iter().for_each(|(gate, ratios)| gate.decide_on(&ratios));
        let (comparisons, variants) = copy.judge();
        record::Case { comparisons, ..case_record(self.head, variants) }
    }

    fn judge(mut self) -> (Vec<Comparison>, Vec<Variant>) {
        let spent_ns = self.spent_ns();
        if let Some(measurement) = self.measurement.take() {
            measurement.finish(&mut self.variants);
        }
        let settings = &self.head.settings;
        let mut comparisons = Vec::new();
        for ((sides, gate), phases) in self.variants.chunks(2).zip(&self.gates).zip(&self.phases) {
            let [baseline, subject] = [&sides[0].record, &sides[1].record];
            let is_newly_skipped =
                baseline.status == Status::Ok && subject.status == Status::Skipped;
            for metric in settings
                .metrics()
                .into_iter()
                .filter(|_| is_newly_skipped || sides.iter().all(|side| side.prepared.is_some()))
            {
                let pairing =
                    Pairing { metric, subject, baseline, threshold: settings.threshold_fraction() };
                let comparison = match metric {
                    _ if is_newly_skipped => {
                        Some(pairing.unjudged("the base ran, but the head was skipped"))
                    }
                    Metric::Time => {
                        gate.settled().map(|estimate| pairing.judged(estimate, self.confidence))
                    }
                    _ => match metric.phase() {
                        Some(phase) => {
                            phases.get(&phase).map(|ratio| pairing.judged(*ratio, self.confidence))
                        }
                        None => pairing.unpaired(self.confidence),
                    },
                };
                let missing = || {
                    pairing.unjudged(&format!("{} is not measured on this engine", metric.name()))
                };
                comparisons.push(comparison.map_or_else(missing, |comparison| {
                    with_advice(
                        comparison,
                        subject.sha256 == baseline.sha256,
                        metric.phase().map_or(spent_ns, |_| settings.budget_ns()),
                    )
                }));
            }
        }
        (comparisons, self.variants)
    }
}

fn with_advice(mut comparison: Comparison, is_same_file: bool, spent_ns: f64) -> Comparison {
    if comparison.verdict == Some(Verdict::Inconclusive) {
        let advice = match comparison.metric.unit() {
            Unit::Nanoseconds => ratio::what_would_settle(&comparison, spent_ns),
            _ => "it varies too much between workers; raise --threshold, or use --metric \
                  linear-memory"
                .into(),
        };
        let sameness = is_same_file.then_some(
            "both sides are the same file, so only their inputs can differ; if those do, ",
        );
        comparison.message = Some(format!("{}{advice}", sameness.unwrap_or_default()));
    }
    comparison
}

fn warn_of_changed_result(sides: &mut [Variant], evidence: &[Option<Evidence>]) {
    if let ([_, head], [Some(before), Some(after)]) = (sides, evidence)
        && head.record.status == Status::Ok
        && !head.record.checked
        && !before.agrees_with(after)
    {
        let (before, after) = (before.describe(), after.describe());
        head.record.warnings.push(format!(
            "its result changed from {before} to {after}; write a .result file to say which is \
             right"
        ));
    }
}

/// A copy of a folder still reaches for the same files outside it.
fn warn_of_shared_source(sides: &mut [Variant], base: &Case, head: &Case, is_checkout: bool) {
    let [before, after] = sides else { return };
    let evidence = match head.linked.iter().find(|file| base.linked.contains(file)) {
        _ if base.source.is_none() || base.source == head.source => return,
        Some(file) => format!("both sides were built from the one {}", head.shown(file)),
        None if before.record.sha256.is_some()
            && before.record.sha256 == after.record.sha256
            && !is_checkout =>
        {
            "both sides built to the same bytes".into()
        }
        None => return,
    };
    after.record.warnings.push(format!(
        "{evidence}, so a change in a file that they share cannot show; --git REV compares whole \
         checkouts"
    ));
}

/// Measures everything but time, for one engine's base and head.
fn measure_counts(sides: &mut [Variant], metrics: &[Metric], head: &Case) {
    // Where time is measured too, --iterations is meant for that.
    let mut fuel_ops = head.settings.iterations.filter(|_| !metrics.contains(&Metric::Time));
    for side in sides.iter_mut() {
        side.attempt(|prepared, record| {
            if metrics.contains(&Metric::CodeSize) {
                compile::module(prepared, record)?;
            }
            if metrics.contains(&Metric::Fuel) {
                fuel::count(prepared, record, fuel_ops)?;
                // Both sides must count the same calls, in case they differ from each other.
                fuel_ops = fuel_ops.or(record.counts.as_ref().and_then(|counts| counts.fuel_ops));
            }
            Ok(())
        });
    }
    let rounds = match (metrics.contains(&Metric::Memory), metrics.contains(&Metric::LinearMemory))
    {
        (true, _) => MIN_ROUNDS + 1,
        (false, linear) => usize::from(linear),
    };
    let iterations = memory::Iterations::DEFAULT;
    let mut residents = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        memory::measure_variants(
            sides,
            head.settings.scope.filter(|scope| *scope != record::Scope::Load),
            iterations,
        );
        for (side, residents) in sides.iter_mut().zip(&mut residents) {
            if let Some(memory) = &mut side.record.memory {
                residents.extend(memory.resident_bytes);
                memory.resident_bytes =
                    residents.iter().sum::<u64>().checked_div(residents.len() as u64);
                memory.rounds.clone_from(residents);
            }
        }
    }
}
