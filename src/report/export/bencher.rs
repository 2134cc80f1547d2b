//! The Bencher Metric Format.

use super::{figures, pretty};
use crate::record::{Metric, Record};
use crate::text::printable;
use serde_json::json;

pub fn render(record: &Record) -> String {
    let mut benchmarks = json!({});
    for figure in figures(record) {
        let measure = match figure.metric {
            Metric::Time => "latency",
            Metric::Size => "file-size",
            metric => metric.name(),
        };
        benchmarks[printable(&figure.subject())][measure] = match figure.interval {
            Some((low, high)) => {
                json!({"value": figure.value, "lower_value": low, "upper_value": high})
            }
            None => json!({"value": figure.value}),
        };
    }
    pretty(&benchmarks)
}
