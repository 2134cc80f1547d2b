//! Gets real variants ready for a schedule: compiled, placed and checked.

use super::goal::{Budget, Goal};
use super::live::Live;
use super::schedule::Schedule;
use super::until::until_precise;
use crate::engine::Compilation;
use crate::measure::first_calls::{self, FirstCalls};
use crate::measure::variant::Variant;
use crate::prepare::{Compiled, Placement};
use crate::record::Side;
use crate::session::{Build, compile};
use crate::stats::Standing;
use crate::worker::protocol::Timing;

/// Variants as users get them, with their memory sampled on the way.
pub fn as_compiled(variants: &mut [Variant], budget: Budget) -> (Schedule<Live>, FirstCalls) {
    for variant in variants.iter_mut() {
        variant.attempt(compile::module);
    }
    let first = first_calls::make(variants, Build::COMPILED, Some(budget.ns));
    let placements = vec![vec![Placement::AsCompiled]; variants.len()];
    (Schedule::new(Live::new(variants, &first.calls, placements), Goal::Times, budget), first)
}

/// Variants whose functions all start a cache line, so that how they were linked does not matter.
pub struct Aligned {
    pub first: FirstCalls,
    /// Against an engine that cannot align its code, neither side is aligned.
    pub placement: Placement,
    compiled: Vec<Option<Compiled>>,
}

impl Aligned {
    pub fn check(variants: &mut [Variant]) -> Self {
        let can_align = |side| {
            let own = variants.iter().filter(|own| own.record.side == Some(side));
            own.flat_map(|own| &own.prepared)
                .any(|own| own.abilities.compilation == Compilation::Ahead)
        };
        let is_fair = can_align(Side::Base) == can_align(Side::Head);
        let placement = if is_fair { Placement::LineStart } else { Placement::AsCompiled };
        let compile = |variant: &mut Variant| {
            variant.attempt(|prepared, record| compile::with_driver(prepared, placement, record))
        };
        let compiled = variants.iter_mut().map(compile).collect();
        Self {
            compiled,
            placement,
            first: first_calls::make(variants, Build::Placed(placement), None),
        }
    }

    /// That of the checked variants which start at index `from`.
    pub fn pair(&self, from: usize) -> Self {
        let (calls, evidence) = (
            self.first.calls[from..from + 2].to_vec(),
            self.first.evidence[from..from + 2].to_vec(),
        );
        let compiled = self.compiled[from..from + 2].to_vec();
        Self { first: FirstCalls { calls, evidence }, placement: self.placement, compiled }
    }

    /// An edit moves the loops within a function, for better or worse by chance. So the rounds also
    /// go through a second placement, where that is quick to compile and to run.
    pub fn schedule(&self, variants: &[Variant], goal: Goal, budget: Budget) -> Schedule<Live> {
        let (calls, compiled) = (&self.first.calls, &self.compiled);
        let running = || {
            let both = variants.iter().zip(compiled);
            both.filter_map(|(variant, compiled)| variant.prepared.as_ref().zip(compiled.as_ref()))
        };
        let compile_ns: f64 = running().map(|(_, own)| own.took.as_nanos() as f64).sum();
        let call_ns: f64 =
            calls.iter().filter_map(|own| own.last()).map(|own| own.total_ns as f64).sum();
        let allowance_ns = budget.ns.max(1e9);
        let has_second = goal == Goal::Change
            && self.placement == Placement::LineStart
            && compile_ns < 2.0 * allowance_ns
            && call_ns < allowance_ns / 2.0
            && running().all(|(prepared, _)| prepared.abilities.can_shift_code)
            && running().all(|(own, known)| {
                compile::with_fillers(own, Placement::LineMiddle, known).is_ok()
            });
        let mut placements = vec![self.placement];
        placements.extend(has_second.then_some(Placement::LineMiddle));
        Schedule::new(Live::new(variants, calls, vec![placements; variants.len()]), goal, budget)
    }

    /// `None` unless the code of all variants can be moved.
    pub fn scattered(
        &self,
        variants: &[Variant],
        seed: u32,
        budget: Budget,
    ) -> Option<Schedule<Live>> {
        for (variant, compiled) in variants.iter().zip(&self.compiled) {
            let prepared =
                variant.prepared.as_ref().filter(|prepared| prepared.abilities.can_shift_code)?;
            compile::with_fillers(prepared, Placement::Scattered(seed), compiled.as_ref()?).ok()?;
        }
        let placements = vec![vec![Placement::Scattered(seed)]; variants.len()];
        Some(Schedule::new(Live::new(variants, &self.first.calls, placements), Goal::Brief, budget))
    }
}

/// A timed variant's time with its code moved by half a cache line, over its time as it is. `None`
/// if they do not clearly differ, or if finding out would take too much of `budget_ns`.
pub fn flipped_ratio(variant: &Variant, first: &[Timing], budget_ns: f64) -> Option<f64> {
    const SHARE: f64 = 0.05;
    const LEAST_CHANGE: f64 = 0.03;
    let prepared = variant.prepared.as_ref().filter(|own| own.abilities.can_shift_code)?;
    let (compiled, time) = (prepared.compiled.get()?, variant.record.time.as_ref()?);
    // Four blocks of a first call and three more, on two sides.
    let least_ns = compiled.took.as_nanos() as f64 + 32.0 * first.last()?.total_ns as f64;
    if least_ns > 2.0 * SHARE * budget_ns
        || time.span_ops.is_some()
        || time.lead_in_ops > time.ops / 2
    {
        return None;
    }
    compile::with_fillers(prepared, Placement::Flipped, compiled).ok()?;
    let placements = vec![vec![Placement::AsCompiled], vec![Placement::Flipped]];
    let live = Live::new(
        &[variant.clone(), variant.clone()],
        &[first.to_vec(), first.to_vec()],
        placements,
    );
    let budget =
        Budget { ns: SHARE * budget_ns, is_set: false, iterations: None, warmup_ops: None };
    let ratio = until_precise(&mut Schedule::new(live, Goal::Glance, budget), 0, 0.0, None)[1]?;
    matches!(ratio.standing(LEAST_CHANGE), Standing::Above | Standing::Below).then_some(ratio.value)
}
