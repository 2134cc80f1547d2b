//! What `--verbose` adds: a paragraph per variant with every figure.

use crate::record::{Counts, Memory, Record, SpreadOf, Time, Variant};
use crate::text;
use crate::units::{self, duration};

pub fn paragraphs(record: &Record) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for case in &record.cases {
        for (variant, lines) in case
            .variants
            .iter()
            .map(|variant| (variant, lines(variant)))
            .filter(|(_, lines)| !lines.is_empty())
        {
            let lines: String = lines
                .iter()
                .map(|(label, text)| format!("\n{label:9}{}", text::printable(text)))
                .collect();
            paragraphs.push(format!(
                "{} on {}{lines}",
                text::printable(&case.name),
                variant.role()
            ));
        }
    }
    paragraphs
}

type Line = (&'static str, String);

pub fn lines(variant: &Variant) -> Vec<Line> {
    let mut lines: Vec<Line> =
        variant.time.iter().flat_map(time).chain(variant.memory.iter().flat_map(memory)).collect();
    lines.extend(variant.counts.iter().flat_map(counts));
    lines.extend(variant.size.iter().map(|size| {
        (
            "size",
            sizes(&[
                ("file", Some(size.bytes)),
                ("JavaScript", size.glue_bytes),
                ("compiled code", size.code_bytes),
            ]),
        )
    }));
    lines.extend(variant.built_by.clone().map(|built_by| ("built by", built_by)));
    lines.extend(variant.engine_flags.clone().map(|flags| ("flags", flags)));
    lines
}

fn counts(counts: &Counts) -> Vec<Line> {
    let fuel =
        counts.fuel_per_op.map(|fuel| ("fuel", format!("{} per operation", units::exact(fuel))));
    let long_run = counts.long_run_fuel_per_op.zip(counts.long_run_fuel_ops).map(|(fuel, ops)| {
        ("", format!("{} per operation over a long run of {ops}", units::exact(fuel)))
    });
    let heap = counts.alloc_bytes_per_op.zip(counts.alloc_calls_per_op).map(|(bytes, calls)| {
        let (bytes, calls) = (units::bytes(bytes), units::exact(calls));
        let peak = sizes(&[("peak live heap", counts.peak_heap_bytes)]);
        ("heap", format!("{bytes} in {calls} calls per operation, {peak}"))
    });
    let counters = counts.counters.iter().map(|(name, amount)| {
        ("counter", format!("{name}: {} per operation", units::exact(*amount)))
    });
    let spans = counts.spans.iter().map(|span| {
        let times =
            [("inclusive", Some(span.inclusive_ns)), ("exclusive", Some(span.exclusive_ns))];
        let (path, calls) = (span.path.join(" > "), units::exact(span.calls_per_op));
        ("span", format!("{path}: {calls} per operation, {}", durations(&times)))
    });
    let glue = [
        ("glue", counts.javascript_per_op, "nodes of JavaScript"),
        ("calls", counts.export_calls_per_op, "into wasm"),
    ];
    let glue = glue.into_iter().filter_map(|(label, count, what)| {
        Some((label, format!("{} {what} per operation", units::exact(count?))))
    });
    let imports = counts.import_calls_per_op.iter().map(|(name, calls)| {
        ("calls", format!("{} of {name} per operation", units::exact(*calls)))
    });
    fuel.into_iter()
        .chain(long_run)
        .chain(glue)
        .chain(imports)
        .chain(heap)
        .chain(counters)
        .chain(spans)
        .collect()
}

fn durations(figures: &[(&str, Option<f64>)]) -> String {
    labelled(figures.iter().filter_map(|(label, ns)| Some((*label, duration((*ns)?)))))
}

fn sizes(figures: &[(&str, Option<u64>)]) -> String {
    labelled(
        figures.iter().filter_map(|(label, bytes)| Some((*label, units::bytes((*bytes)? as f64)))),
    )
}

fn labelled<'a>(figures: impl Iterator<Item = (&'a str, String)>) -> String {
    figures.map(|(label, figure)| format!("{label} {figure}")).collect::<Vec<_>>().join(", ")
}

fn time(time: &Time) -> [Line; 5] {
    let ways = [
        (time.threaded, ", on several threads"),
        (time.aligned, ", with aligned functions"),
        (time.shared_core, ", on a shared core"),
    ];
    let ways: String =
        ways.into_iter().filter(|(is_used, _)| *is_used).map(|(_, way)| way).collect();
    let instances = match time.instances {
        Some(instances) => text::count(instances as usize, "instance"),
        None => text::count(time.rounds.len(), "round"),
    };
    let longest_life_ops = time.longest_life_ops.unwrap_or(time.pilot_ops);
    let samples =
        if time.spread_of == SpreadOf::Calls { "single calls" } else { "batches, per operation" };
    let spread =
        [("min", time.min_ns), ("p50", time.p50_ns), ("p90", time.p90_ns), ("max", time.max_ns)];
    let mean = durations(&[("mean", Some(time.mean_ns)), ("standard deviation", time.stddev_ns)]);
    let per_op = [
        ("time", Some(time.ns_per_op)),
        ("wall", Some(time.wall_ns_per_op)),
        ("CPU", Some(time.cpu_ns_per_op)),
    ];
    let start = [
        ("cold first call", Some(time.cold_ns)),
        ("warm-up mean", time.warmup_ns),
        ("process start-up, set apart,", time.startup_ns),
    ];
    [
        (
            "measured",
            format!(
                "{} operations in {instances}{ways}; the longest-lived made {longest_life_ops}",
                time.ops
            ),
        ),
        ("per op", durations(&per_op)),
        ("start", durations(&start)),
        ("spread", format!("of {} {samples}: {mean}", time.spread_samples)),
        ("", durations(&spread.map(|(label, ns)| (label, Some(ns))))),
    ]
}

fn memory(memory: &Memory) -> Vec<Line> {
    let figures = [
        ("resident", memory.resident_bytes),
        ("peak", memory.peak()),
        ("linear", memory.linear_bytes),
        ("the runtime, apart,", memory.runtime_bytes),
    ];
    let series = |warmup| {
        let samples = memory.iterations.iter().filter(|sample| sample.warmup == warmup);
        samples
            .filter_map(|sample| Some((sample.resident_bytes? / 1024).to_string()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let parts = memory.breakdown.map(|own| {
        let parts = [
            ("linear", own.linear_bytes),
            ("code", own.code_bytes),
            ("tables and GC heap", own.tables_and_gc_bytes),
            ("the rest", own.other_bytes),
        ];
        (
            "",
            format!(
                "of the resident: {}",
                sizes(&parts.map(|(label, bytes)| (label, Some(bytes))))
            ),
        )
    });
    let instances = memory.instances.map(|own| {
        let each =
            sizes(&[("the first", Some(own.first_bytes)), ("one more", Some(own.marginal_bytes))]);
        let most = own.most_per_process.map(|most| format!(", but only {most} in a process"));
        let fit = format!("{} fit in a GiB{}", own.per_gib, most.unwrap_or_default());
        ("", format!("of {} instances: {each}; {fit}", own.count))
    });
    let lines = [
        Some(("memory", sizes(&figures))),
        parts,
        Some(("", format!("resident KiB per iteration: ({}) {}", series(true), series(false)))),
        memory.leak.map(|leak| {
            ("", format!("over {} operations: {}", leak.ops, super::growth(leak).text))
        }),
        instances,
    ];
    lines.into_iter().flatten().collect()
}
