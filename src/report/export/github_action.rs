//! github-action-benchmark's `customSmallerIsBetter`.

use super::{Figure, figures, one_word, pretty};
use crate::record::{Record, Unit};
use serde_json::json;

pub fn render(record: &Record) -> String {
    let entry = |figure: Figure| {
        let unit = match figure.metric.unit() {
            Unit::Nanoseconds => "ns/op",
            Unit::Bytes => "bytes",
            Unit::Count => figure.metric.per_op(),
        };
        // The action puts these texts into Markdown comments as they are.
        let extra = format!(
            "wasmtime {} on {}",
            one_word(&record.tool.wasmtime),
            one_word(&record.machine.name)
        );
        let mut entry = json!({"name": one_word(&figure.name()), "unit": unit, "value": figure.value, "extra": extra});
        if let Some((low, high)) = figure.interval {
            entry["range"] = format!("± {:.3}", (high - low) / 2.0).into();
        }
        entry
    };
    pretty(&figures(record).into_iter().map(entry).collect())
}
