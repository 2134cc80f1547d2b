//! Reasons to doubt a time, each with its cause and a remedy.

use super::{Goal, Lane, Measurement};
use crate::record::Batch;
use crate::stats::{self, Estimate, MIN_ROUNDS, Standing};
use crate::{os, text, units};

/// Warnings that concern all variants of a case.
pub fn case(measurement: &Measurement) -> Vec<String> {
    let Measurement { plan, lanes, rounds, .. } = measurement;
    let total = |field: fn(&Lane) -> u64| lanes.iter().map(|lane| field(lane) as f64).sum::<f64>();
    let waiting = 1.0 - total(|lane| lane.measured.ns) / total(|lane| lane.measured.wall_ns);
    let warnings = [
        (1..MIN_ROUNDS).contains(rounds).then(|| {
            format!(
                "too few operations for an interval: {}; use --iterations {MIN_ROUNDS} or more",
                text::count(*rounds, "round")
            )
        }),
        plan.is_slow.then(|| {
            "one call outlasts the time budget, so there was no warm-up; raise --seconds or pass \
             --warmup-iterations 1"
                .into()
        }),
        plan.is_threaded.then(|| {
            "it uses several threads, so it was timed by the wall clock, unpinned; keep other work \
             off the machine"
                .into()
        }),
        plan.starts_cold.then(|| {
            "taking turns on one core empties its caches, so it reads slower than it would alone; \
             for its time alone, name a single --engine"
                .into()
        }),
        (waiting > 0.15).then(|| {
            format!(
                "the machine is busy: {:.0}% of the time went on waiting for a core. That is \
                 taken out, but shared caches still widen the interval; stop other work or raise \
                 --seconds",
                waiting * 100.0
            )
        }),
        (os::throttle_count() > measurement.throttles_before).then(|| {
            "the machine was throttled by a CPU quota or by heat; raise the quota, or let it cool"
                .into()
        }),
    ];
    warnings.into_iter().flatten().collect()
}

pub fn lane(lane: &Lane, samples: &[f64], goal: Goal) -> Vec<String> {
    let two_modes = stats::two_modes(samples).map(|(fast, slow)| {
        format!(
            "times fall into two modes, near {} and {}, and the figure is their mix. Make every \
             call do the same work; if they do, the machine changed speed",
            units::duration(fast),
            units::duration(slow)
        )
    });
    let startup = lane.measured.includes_startup.then(|| {
        "its time includes starting the process, because this system does not let us trace it; \
         allow ptrace, or build the twin as a library"
            .into()
    });
    [
        unsteady(lane),
        layout_effect(lane).map_or(two_modes, |effect| (!goal.evens_out_layouts).then_some(effect)),
        slower_than_pilot(lane),
        near_floor(lane),
        fixed_cost(lane),
        startup,
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn unsteady(lane: &Lane) -> Option<String> {
    const FASTER: &str = "faster as a worker goes on. Raise --warmup-iterations or --seconds";
    if let Some(period) = lane.plan.own.period_ops {
        return Some(format!(
            "it pauses about every {period} operations, and the time includes that; --verbose \
             shows the longest call"
        ));
    }
    let halves = lane
        .rounds
        .iter()
        .filter(|round| round.len() > 1)
        .map(|round| round.split_at(round.len() / 2));
    let drifts: Vec<f64> =
        halves.map(|(early, late)| Batch::ns_per_op(late) / Batch::ns_per_op(early)).collect();
    let drift = Estimate::of(&drifts, 0.99);
    let remedy = match drift.standing(0.03) {
        Standing::Above => {
            "slower as a worker goes on. Look for state that grows from call to call"
        }
        Standing::Below => FASTER,
        _ if lane.plan.own.never_settled && drift.value < 0.99 => FASTER,
        _ => return None,
    };
    Some(format!("no steady state: calls get {:.0}% {remedy}", (drift.value - 1.0).abs() * 100.0))
}

fn layout_effect(lane: &Lane) -> Option<String> {
    let figures = |is_odd| -> Vec<f64> {
        let rounds = lane
            .rounds
            .iter()
            .enumerate()
            .filter(|(round, _)| lane.plan.has_odd_layout(*round) == is_odd);
        rounds.map(|(_, batches)| Batch::ns_per_op(batches)).collect()
    };
    let (even, odd) = (figures(false), figures(true));
    let ratios: Vec<f64> = even.iter().zip(&odd).map(|(even, odd)| odd / even).collect();
    matches!(Estimate::of(&ratios, 0.99).standing(0.03), Standing::Above | Standing::Below).then(
        || {
            let [one, other] =
                [even, odd].map(|figures| units::duration(stats::geometric_mean(&figures)));
            format!(
                "times fall into two modes, {one} and {other}, by where the code lies within a \
                 cache line. The figure is their mix, and any rebuild may get either; --metric \
                 fuel does not depend on it"
            )
        },
    )
}

/// Rounds can all agree on a time that other users of the cache have inflated.
fn slower_than_pilot(lane: &Lane) -> Option<String> {
    let (timed, measured_ns) = (lane.plan.own.cost.timed, lane.measured.ns_per_op());
    let is_comparable = timed.fixed_ns == 0.0 && lane.plan.own.period_ops.is_none();
    (is_comparable && measured_ns > 2.0 * timed.per_op_ns).then(|| {
        format!(
            "it took only {} at its best, so the time is probably inflated by others using the \
             caches; trust the ratio more, or use a quieter machine",
            units::duration(timed.per_op_ns)
        )
    })
}

fn near_floor(lane: &Lane) -> Option<String> {
    let measured = &lane.measured;
    (measured.floor_ns * 10 > measured.ns).then(|| {
        format!(
            "an operation is too close to the harness floor of about {}, which is part of its \
             time and pulls ratios towards 1; do more work per call, or loop in a bench_*(n)",
            units::duration(measured.floor_ns as f64 / measured.ops as f64)
        )
    })
}

fn fixed_cost(lane: &Lane) -> Option<String> {
    let timed = lane.plan.own.cost.timed;
    let batches = lane.rounds.iter().map(Vec::len).sum::<usize>() as f64;
    let share = timed.fixed_ns * batches / lane.measured.ns as f64;
    // A smaller fixed cost than this cannot be told from noise in the calibration.
    (share > 0.02 && timed.fixed_ns > timed.per_op_ns).then(|| {
        format!(
            "about {} of each call does not grow with n, and makes up {:.0}% of the time; if that \
             is set-up, call wasmbench.restart after it",
            units::duration(timed.fixed_ns),
            share.min(1.0) * 100.0
        )
    })
}
