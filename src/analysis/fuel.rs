//! Chooses which of two variants' fuel figures to judge.

use crate::record::Counts;
use crate::stats::{Estimate, Standing};

/// Growth from nothing has no ratio, so nothing counts as this much.
pub const LEAST_FUEL: f64 = 0.01;

/// In a curve, it stands for a figure whose number of calls is not known, as in a snapshot.
pub const UNKNOWN_COUNT: u64 = 0;

/// The fuel per operation of a baseline and a subject, over the same calls.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fuels(pub f64, pub f64);

impl Fuels {
    pub fn ratio(self) -> Estimate {
        Estimate::exact(self.1.max(LEAST_FUEL) / self.0.max(LEAST_FUEL))
    }

    /// The long run decides, and where it shows no change, the mean over instances. Where neither
    /// does, the first calls still count against the subject: they may be all that fills a cache.
    pub fn to_judge(baseline: &Counts, subject: &Counts, threshold: f64) -> Option<Self> {
        let first_calls = Self(baseline.fuel_per_op?, subject.fuel_per_op?);
        let long_run = [&baseline.fuel_by_ops, &subject.fuel_by_ops];
        let instances = [&baseline.fuel_by_instances, &subject.fuel_by_instances];
        Some(first_calls.or_later(&[long_run, instances], threshold))
    }

    /// The same for a script's count of JavaScript.
    pub fn of_javascript(baseline: &Counts, subject: &Counts, threshold: f64) -> Option<Self> {
        let first_calls = Self(baseline.javascript_per_op?, subject.javascript_per_op?);
        let long_run = [&baseline.javascript_by_ops, &subject.javascript_by_ops];
        Some(first_calls.or_later(&[long_run], threshold))
    }

    fn or_later(self, curves: &[[&Vec<(u64, f64)>; 2]], threshold: f64) -> Self {
        let later = || {
            curves.iter().filter_map(|[baseline, subject]| Self::at_common_count(baseline, subject))
        };
        let stands = |wanted: Standing| move |own: &Self| own.ratio().standing(threshold) == wanted;
        let worse_at_first = Some(self).filter(stands(Standing::Above));
        let changed = if curves[0][0].first().is_some_and(|(count, _)| *count == UNKNOWN_COUNT) {
            // A dearer case ends its long run sooner, so no figure may overrule another's loss.
            let better = later().chain([self]).find(stands(Standing::Below));
            later().find(stands(Standing::Above)).or(worse_at_first).or(better)
        } else {
            later().find(|own| !stands(Standing::Within)(own)).or(worse_at_first)
        };
        changed.or(Self::at_common_count(curves[0][0], curves[0][1])).unwrap_or(self)
    }

    fn at_common_count(baseline: &[(u64, f64)], subject: &[(u64, f64)]) -> Option<Self> {
        baseline.iter().rev().find_map(|(count, fuel)| {
            Some(Self(*fuel, subject.iter().find(|(own, _)| own == count)?.1))
        })
    }
}

/// Says so if bulk bytes are most of a change. Each costs as much fuel as an instruction.
pub fn explain_by_bulk(baseline: &Counts, subject: &Counts) -> Option<String> {
    let rest = |counts: &Counts| Some(counts.fuel_per_op? - counts.bulk_fuel_per_op?);
    let change = subject.fuel_per_op? - baseline.fuel_per_op?;
    let share = (subject.bulk_fuel_per_op? - baseline.bulk_fuel_per_op?) / change;
    let others = (Fuels(rest(baseline)?, rest(subject)?).ratio().value - 1.0) * 100.0;
    (share.is_finite() && share >= 0.5).then(|| format!(
        "the change is mostly bytes of `memory.copy` and its like, which each burn one fuel but \
         take far less time than an instruction; all else changed by {others:+.1}%"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(first: f64, long_run: &[(u64, f64)], instances: &[(u64, f64)]) -> Counts {
        let (fuel_by_ops, fuel_by_instances) = (long_run.to_vec(), instances.to_vec());
        Counts { fuel_per_op: Some(first), fuel_by_ops, fuel_by_instances, ..Counts::default() }
    }

    #[test]
    fn bulk_bytes_are_named_only_where_they_make_the_change() {
        let with = |fuel, bulk| Counts { bulk_fuel_per_op: Some(bulk), ..counts(fuel, &[], &[]) };
        let explained = |head| explain_by_bulk(&with(1000.0, 200.0), &head);
        assert!(explained(with(4400.0, 4000.0)).unwrap().ends_with("by -50.0%"));
        assert_eq!(explained(with(2000.0, 300.0)), None);
        assert_eq!(explained(with(1000.0, 300.0)), None);
    }

    #[test]
    fn each_figure_can_show_a_regression() {
        let base = counts(100.0, &[(128, 100.0), (256, 101.0), (512, 102.0)], &[(64, 100.0)]);
        let judged = |head: Counts| Fuels::to_judge(&base, &head, 0.02).unwrap();
        assert_eq!(judged(counts(100.0, &[(128, 100.0), (256, 200.0)], &[])), Fuels(101.0, 200.0));
        assert_eq!(judged(counts(100.0, &[(512, 102.0)], &[(64, 120.0)])), Fuels(100.0, 120.0));
        assert_eq!(judged(counts(150.0, &[(512, 103.0)], &[])), Fuels(100.0, 150.0));
        assert_eq!(judged(counts(150.0, &[(512, 50.0)], &[])), Fuels(102.0, 50.0));
        assert_eq!(judged(counts(99.0, &[], &[])), Fuels(100.0, 99.0), "an older record");
    }

    #[test]
    fn in_a_snapshot_any_loss_counts_and_then_any_gain() {
        let stored = |first, long_run| counts(first, &[(UNKNOWN_COUNT, long_run)], &[]);
        let judged = |head| Fuels::to_judge(&stored(150.0, 98.0), &head, 0.02).unwrap();
        assert_eq!(judged(stored(250.0, 82.0)), Fuels(150.0, 250.0));
        assert_eq!(judged(stored(100.0, 200.0)), Fuels(98.0, 200.0));
        assert_eq!(judged(stored(100.0, 98.0)), Fuels(150.0, 100.0));
    }
}
