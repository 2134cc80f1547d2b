//! Which warnings a reader needs. It goes by the name of the kind, so it works on stored records.

use crate::record::Metric;

/// The figures already allow for these, or nothing can be done about them.
const BACKGROUND: [&str; 8] = [
    "busy-machine",
    "depends-on-call-count",
    "huge-pages",
    "instance-scope",
    "pauses",
    "short-spans",
    "threaded",
    "two-modes",
];

/// These move the times of both sides alike, and so leave a verdict alone.
const ON_BOTH_SIDES: [&str; 4] =
    ["cold-caches", "depends-on-placement", "inflated-time", "throttled"];

const ABOUT_TIME: [&str; 20] = [
    "allocation-counting",
    "busy-machine",
    "cold-caches",
    "depends-on-call-count",
    "depends-on-placement",
    "fixed-cost",
    "host-calls",
    "imprecise",
    "includes-startup",
    "inflated-time",
    "near-floor",
    "no-steady-state",
    "no-warm-up",
    "pauses",
    "threaded",
    "throttled",
    "tiny-command",
    "too-few-rounds",
    "twin-threads",
    "two-modes",
];
const ABOUT_FUEL: [&str; 3] = ["few-fuel-calls", "fuel-failed", "no-long-run-fuel"];
const ABOUT_MEMORY: [&str; 3] = ["huge-pages", "instance-scope", "memory-unknown"];

/// Whether it can change what the reader should do. `has_sides` is true of a base and a head.
pub fn calls_for_action(kind: &str, has_sides: bool) -> bool {
    !(BACKGROUND.contains(&kind) || has_sides && ON_BOTH_SIDES.contains(&kind))
}

/// Whether it has a bearing on a verdict on this metric.
pub fn bears_on(kind: &str, metric: Metric) -> bool {
    match metric {
        _ if ABOUT_TIME.contains(&kind) => metric == Metric::Time || metric.phase().is_some(),
        _ if ABOUT_FUEL.contains(&kind) => metric == Metric::Fuel,
        _ if ABOUT_MEMORY.contains(&kind) => {
            matches!(metric, Metric::Memory | Metric::LinearMemory)
        }
        _ => true,
    }
}
