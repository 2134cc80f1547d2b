//! Decides which function a sample counts for, when one side has inlined what the other calls.

use super::lines::{MARGIN, standard_error};
use crate::record::{Frame, Profile};
use std::collections::{BTreeMap, BTreeSet};

/// A call that has this many times less of the samples on one side is not made there.
const ABSENT_FACTOR: f64 = 10.0;
/// Its caller must then be slower there, by this part of the time that the call would have taken.
const LEAST_EXCESS: f64 = 0.25;

/// Shares of each side's samples, among the functions that both sides have.
pub struct Inlining<'a> {
    /// With this caller and callee on the stack.
    calls: BTreeMap<(&'a str, &'a str), [f64; 2]>,
    /// With this as the innermost function.
    own: BTreeMap<&'a str, [f64; 2]>,
    times: [f64; 2],
    samples: [f64; 2],
    /// Both sides' line tables show where these are inlined, so there is nothing to infer.
    known: &'a BTreeSet<String>,
}

impl<'a> Inlining<'a> {
    pub fn of(
        profiles: [&'a Profile; 2],
        times: [f64; 2],
        is_on_both: &dyn Fn(&&Frame) -> bool,
        known: &'a BTreeSet<String>,
    ) -> Self {
        let samples = profiles.map(Profile::samples);
        let mut shares =
            Self { calls: BTreeMap::new(), own: BTreeMap::new(), times, samples, known };
        for (side, profile) in profiles.into_iter().enumerate() {
            for stack in &profile.stacks {
                let share = stack.samples as f64 / samples[side];
                let names: Vec<&str> =
                    stack.frames.iter().filter(is_on_both).map(|own| &*own.name).collect();
                for call in names.windows(2).map(|pair| (pair[0], pair[1])).collect::<BTreeSet<_>>()
                {
                    shares.calls.entry(call).or_default()[side] += share;
                }
                if let Some(name) = names.last() {
                    shares.own.entry(name).or_default()[side] += share;
                }
            }
        }
        shares
    }

    /// The innermost of a stack's `frames` that the other side calls too. A function can keep its
    /// name for one caller and be inlined into another.
    pub fn owner(
        &self,
        side: usize,
        mut frames: impl Iterator<Item = &'a Frame>,
    ) -> Option<&'a str> {
        let other = 1 - side;
        let mut owner: &str = &frames.next()?.name;
        let mut caller = owner;
        for callee in frames.map(|frame| &*frame.name) {
            let share = |call, side: usize| self.calls.get(&call).map_or(0.0, |own| own[side]);
            let own = self.own.get(owner).copied().unwrap_or_default();
            let excess_ns = own[other] * self.times[other] - own[side] * self.times[side];
            let here = share((caller, callee), side);
            let is_inlined = !self.known.contains(callee)
                && ABSENT_FACTOR * share((owner, callee), other) < here
                && excess_ns > LEAST_EXCESS * here * self.times[other]
                && excess_ns > MARGIN * standard_error(own, self.times, self.samples);
            (owner, caller) = (if is_inlined { owner } else { callee }, callee);
        }
        Some(owner)
    }
}
