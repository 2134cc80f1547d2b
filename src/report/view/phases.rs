//! The tables of `phases`, one per variant.

use super::grid::{Grid, cell, optional};
use crate::record::{Collections, Pass, Phase, Record, Variant};
use crate::units::{self, duration};
use std::collections::HashSet;

const USUAL_PASSES: usize = 5;

pub fn grids(record: &Record, verbose: bool) -> Vec<Grid> {
    let mut seen = HashSet::new();
    let mut grids = Vec::new();
    for case in &record.cases {
        for variant in &case.variants {
            let is_new = seen.insert((&variant.sha256, &variant.engine));
            let title = format!("{} on {}", case.name, variant.role());
            grids.extend(grid(variant, is_new, verbose).map(|grid| grid.titled(title)));
        }
    }
    grids
}

/// `with_module` adds what is the same for all the module's cases.
fn grid(variant: &Variant, with_module: bool, verbose: bool) -> Option<Grid> {
    let phases = variant.phases.as_ref()?;
    let mut grid = Grid::new(&[
        "phase", ">cold", ">warm-up", ">mean", ">std dev", ">min", ">p50", ">p90", ">max", ">runs",
    ]);
    for (phase, time) in
        phases.times.iter().filter(|(phase, _)| with_module || !Phase::is_of_module(**phase))
    {
        let start = [Some(time.cold_ns), time.warmup_ns, Some(time.mean_ns), time.stddev_ns];
        let spread = [time.min_ns, time.p50_ns, time.p90_ns, time.max_ns].map(Some);
        let times = start.into_iter().chain(spread).map(|ns| optional(ns.map(duration)));
        grid.row(
            [cell(phase.name())]
                .into_iter()
                .chain(times)
                .chain([cell(time.runs.len().to_string())]),
        );
    }
    if with_module {
        let size = |bytes: u64| units::bytes(bytes as f64);
        let facts = [
            variant.size.as_ref().map(|own| format!("module {}", size(own.bytes))),
            variant
                .size
                .as_ref()
                .and_then(|own| own.code_bytes)
                .map(|bytes| format!("code {}", size(bytes))),
            phases
                .compile_bytes_per_second
                .map(|rate| format!("compiled at {}", units::byte_rate(rate))),
            phases
                .compile_peak_bytes
                .map(|bytes| format!("peak memory while compiling {}", size(bytes))),
        ];
        grid.notes.push(facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        grid.notes.extend(passes(&phases.passes, if verbose { usize::MAX } else { USUAL_PASSES }));
    }
    grid.notes.extend(phases.gc.map(collections));
    Some(grid)
}

fn passes(passes: &[Pass], most: usize) -> Option<String> {
    let total: f64 = passes.iter().map(|pass| pass.ns as f64).sum();
    let share = |pass: &Pass| {
        format!(
            "{} {} ({:.0}%)",
            pass.name,
            duration(pass.ns as f64),
            pass.ns as f64 / total * 100.0
        )
    };
    (total > 0.0).then(|| {
        format!("passes: {}", passes.iter().take(most).map(share).collect::<Vec<_>>().join(", "))
    })
}

fn collections(Collections { ops, count, total_ns, longest_ns }: Collections) -> String {
    let lengths = (count > 0).then(|| {
        format!(
            ", {} each on average, the longest {}",
            duration(total_ns as f64 / count as f64),
            duration(longest_ns as f64)
        )
    });
    format!("garbage collections: {count} in {ops} operations{}", lengths.unwrap_or_default())
}
