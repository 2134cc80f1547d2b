//! The results file of `mx benchmark`.

use super::{Figure, figures, pretty};
use crate::record::{Metric, Record, Side, Unit};
use crate::text::printable;
use serde_json::{Value, json};

pub fn render(record: &Record) -> String {
    let queries: Vec<Value> =
        figures(record).iter().flat_map(|figure| points(record, figure)).collect();
    pretty(&json!({"queries": queries}))
}

fn points(record: &Record, figure: &Figure) -> Vec<Value> {
    let base = if figure.variant.side == Some(Side::Base) { "-base" } else { "" };
    let point = |metric: &str, unit: &str, iteration: usize, value: f64| {
        json!({
            "benchmark": printable(&figure.case.name),
            "bench-suite": "wasm",
            "vm": printable(&figure.variant.engine),
            "config.name": printable(&record.config) + base,
            "metric.name": metric,
            "metric.value": value,
            "metric.unit": unit,
            "metric.type": "numeric",
            "metric.score-function": "id",
            "metric.better": if metric == "throughput" { "higher" } else { "lower" },
            "metric.iteration": iteration,
        })
    };
    let (name, value) = (figure.metric.name(), figure.value);
    match (figure.metric, figure.metric.unit()) {
        (Metric::Time, _) => figure
            .samples()
            .iter()
            .enumerate()
            .map(|(round, ns)| point("throughput", "ops/s", round, 1e9 / ns))
            .collect(),
        (Metric::Memory, _) => {
            let samples =
                figure.variant.memory.iter().flat_map(|memory| &memory.iterations).enumerate();
            let each = samples.filter_map(|(index, own)| {
                Some(point("warmup", "MB", index, own.resident_bytes? as f64 / 1e6))
            });
            each.chain([point(name, "MB", 0, value / 1e6)]).collect()
        }
        (_, Unit::Nanoseconds) => vec![point(name, "ms", 0, value / 1e6)],
        (_, Unit::Bytes) => vec![point(name, "B", 0, value)],
        (_, Unit::Fuel) => vec![point(name, "#", 0, value)],
    }
}
