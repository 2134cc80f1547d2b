//! Times the variants of one case together: a pilot to plan, then rounds of fresh workers.

mod calibrate;
mod diagnose;
mod first_call;
mod flight;
mod pilot;
mod plan;
mod review;
mod round;
mod summary;

pub(super) use calibrate::{MOST_OPS, missing_loop};
pub(super) use summary::CONFIDENCE;

use super::agreement::Evidence;
use super::{Runner, Variant};
use crate::record::{Batch, MemorySample};
use crate::stats;
use crate::suite::Settings;
use crate::worker::protocol::Timing;
use plan::{LanePlan, Plan};

/// What differs between workers only averages out over rounds, so short ones buy precision with
/// overhead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounds {
    /// The narrowest interval per second of wall time. They get shorter still when the spread turns
    /// out to lie between them.
    Short,
    Long,
}

impl Rounds {
    /// How many times as long a round lasts as its workers take to start.
    fn per_startup(self) -> f64 {
        match self {
            Self::Short => 3.0,
            Self::Long => 5.0,
        }
    }
}

/// What the caller wants besides the time.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub samples_memory: bool,
    /// The share of the budget that may go into compiling more code layouts.
    pub layout_allowance: f64,
    pub rounds: Rounds,
    /// It uses [`Measurement::ratios_over_layouts`], so their difference is no reason for doubt.
    pub evens_out_layouts: bool,
}

#[derive(Clone)]
pub struct Measurement {
    goal: Goal,
    plan: Plan,
    lanes: Vec<Lane>,
    rounds: usize,
    measured_ns: f64,
    wall_ns: f64,
    throttles_before: u64,
    /// What each variant's first call gave.
    pub evidence: Vec<Option<Evidence>>,
}

/// What is measured of one variant.
#[derive(Clone)]
struct Lane {
    variant: usize,
    plan: LanePlan,
    rounds: Vec<Vec<Batch>>,
    /// The sum of the measured batches, with the single calls that were kept.
    measured: Timing,
    warmup: Timing,
    lead_in_ops: u64,
    cold_ns: Vec<f64>,
    /// From the measured calls themselves, where calls are too slow to make others.
    memory: Vec<MemorySample>,
}

impl Measurement {
    pub fn start(
        runner: &Runner,
        name: &str,
        variants: &mut [Variant],
        settings: &Settings,
        goal: Goal,
    ) -> Self {
        pilot::fly(runner, name, variants, settings, goal)
    }

    /// Measured time so far. Where the work around the calls dwarfs them, a part of it counts
    /// instead.
    pub fn spent_ns(&self) -> f64 {
        self.measured_ns.max(self.wall_ns / 4.0)
    }

    pub fn is_alive(&self, variants: &[Variant]) -> bool {
        self.lanes.iter().any(|lane| variants[lane.variant].prepared.is_some())
    }

    /// Whether the rounds so far are all that was asked for, given this budget.
    pub fn is_complete(&self, budget_ns: f64) -> bool {
        self.plan.is_complete(self.rounds, self.spent_ns() >= budget_ns)
    }

    pub fn is_slow(&self) -> bool {
        self.plan.is_slow
    }

    /// Each round's ratio of two variants' times, if both are still running.
    pub fn ratios(
        &self,
        variants: &[Variant],
        subject: usize,
        baseline: usize,
    ) -> Option<Vec<f64>> {
        let (subject, baseline) =
            (self.figures(variants, subject)?, self.figures(variants, baseline)?);
        Some(subject.iter().zip(baseline).map(|(subject, baseline)| subject / baseline).collect())
    }

    /// The ratios for judging a change. Any edit can move code by half a cache line, which swaps
    /// the quick and the slow layout; over both, that is no change.
    pub fn ratios_over_layouts(
        &self,
        variants: &[Variant],
        subject: usize,
        baseline: usize,
    ) -> Option<Vec<f64>> {
        let lane = self.lanes.iter().find(|lane| lane.variant == subject)?;
        let ratios = self.ratios(variants, subject, baseline)?;
        Some(stats::levelled(&ratios, |round| lane.plan.has_odd_layout(round)))
    }

    /// Each round's time per operation.
    pub fn figures(&self, variants: &[Variant], variant: usize) -> Option<Vec<f64>> {
        variants[variant].prepared.as_ref()?;
        let lane = self.lanes.iter().find(|lane| lane.variant == variant)?;
        Some(lane.rounds.iter().map(|round| Batch::ns_per_op(round)).collect())
    }
}

impl Lane {
    fn new(variant: usize, plan: LanePlan) -> Self {
        let (measured, warmup) = Default::default();
        Self {
            variant,
            plan,
            rounds: Vec::new(),
            measured,
            warmup,
            lead_in_ops: 0,
            cold_ns: Vec::new(),
            memory: Vec::new(),
        }
    }

    /// Adds a batch to the current round.
    fn add(&mut self, mut timing: Timing, is_threaded: bool) {
        if is_threaded {
            timing.ns = timing.wall_ns;
        }
        let batch = Batch {
            ops: timing.ops,
            ns: timing.ns,
            wall_ns: timing.wall_ns,
            cpu_ns: timing.cpu_ns,
        };
        self.rounds.last_mut().into_iter().for_each(|round| round.push(batch));
        self.measured.add(timing);
    }
}
