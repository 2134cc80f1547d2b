//! The results file of `mx benchmark`.
//!
//! `mx benchtable` gives a benchmark one score, the mean of its `warmup` points, and fails on one
//! that has none. So exactly one figure of each variant has such points.

use super::{Figure, figures, pretty};
use crate::record::{Metric, Record, Side, Unit};
use crate::text::printable;
use serde_json::{Value, json};

pub fn render(record: &Record) -> String {
    let mut queries: Vec<Value> = Vec::new();
    for of_variant in figures(record).chunk_by(|a, b| std::ptr::eq(a.variant, b.variant)) {
        let rank = |metric: &Metric| match metric {
            Metric::Time => 0,
            Metric::Compile => 1,
            _ if metric.phase().is_some() => 2,
            _ => 3,
        };
        let scored = of_variant.iter().map(|own| own.metric).min_by_key(rank);
        queries.extend(
            of_variant.iter().flat_map(|own| points(record, own, Some(own.metric) == scored)),
        );
    }
    pretty(&json!({"queries": queries}))
}

fn points(record: &Record, figure: &Figure, is_scored: bool) -> Vec<Value> {
    let base = if figure.variant.side == Some(Side::Base) { "-base" } else { "" };
    let build = figure.variant.build.as_ref().map(|build| format!("-{build}")).unwrap_or_default();
    let (unit, convert): (_, fn(f64) -> f64) = match (figure.metric, figure.metric.unit()) {
        (Metric::Time, _) => ("ops/s", |ns| 1e9 / ns),
        (Metric::Memory, _) => ("MB", |bytes| bytes / 1e6),
        (_, Unit::Nanoseconds) => ("ms", |ns| ns / 1e6),
        (_, Unit::Bytes) => ("B", |bytes| bytes),
        (_, Unit::Count) => ("#", |fuel| fuel),
    };
    let series = |benchmark: &str, metric: &str, values: &[f64]| -> Vec<Value> {
        let point = |(iteration, value): (usize, &f64)| {
            json!({
                "benchmark": printable(benchmark),
                "bench-suite": "wasm",
                "vm": printable(&figure.variant.engine),
                "config.name": printable(&format!("{}{base}{build}", record.config)),
                "metric.name": metric,
                "metric.value": convert(*value),
                "metric.unit": unit,
                "metric.type": "numeric",
                "metric.score-function": "id",
                "metric.better": if figure.metric == Metric::Time { "higher" } else { "lower" },
                "metric.iteration": iteration,
            })
        };
        values.iter().enumerate().map(point).collect()
    };
    let (case, name, samples) = (&figure.case.name, figure.metric.name(), figure.samples());
    let iterations: Vec<f64> = match figure.metric {
        Metric::Memory => (figure.variant.memory.iter().flat_map(|memory| &memory.iterations))
            .filter_map(|own| Some(own.resident_bytes? as f64))
            .collect(),
        _ => figure.runs().map_or(samples.clone(), Vec::from),
    };
    let mut points = match figure.metric {
        _ if is_scored => series(case, "warmup", &iterations),
        Metric::Memory => series(case, "memory-iteration", &iterations),
        _ => Vec::new(),
    };
    points.extend(series(
        case,
        if figure.metric == Metric::Time { "throughput" } else { name },
        &samples,
    ));
    if figure.metric.phase().is_some() {
        points.extend(series(&format!("{case}.{name}"), "time", &samples));
    }
    points
}
