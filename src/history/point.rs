//! What one run set says of one case on one engine.

use super::run_set::Figures;
use super::{RunSet, Trend};
use crate::record::{Metric, Status};
use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Point {
    pub run_set: RunSet,
    pub status: Status,
    pub sha256: Option<String>,
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    /// The variant's own figure, even where `value` is a ratio.
    #[serde(skip)]
    pub own: Option<f64>,
    /// In the timeline's metric.
    pub ratio_to_twin: Option<f64>,
    pub fuel: Option<f64>,
    /// How a time was measured, or the modules of a size were found. The first method has no name.
    pub method: Option<String>,
    /// Of an engine other than the embedded wasmtime.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine_version: Option<String>,
    #[serde(skip)]
    pub engine_flags: Option<String>,
}

impl Point {
    pub(super) fn new(
        run_set: &RunSet,
        figures: &Figures,
        twin: Option<&Figures>,
        trend: Trend,
    ) -> Self {
        let metric = trend.metric();
        let (own, interval) = (figures.value(metric), figures.interval(metric));
        let (ratio_to_twin, ratio_interval) = figures.ratio_to(twin, metric).unzip();
        Self {
            run_set: run_set.clone(),
            status: figures.status,
            sha256: figures.sha256.clone(),
            value: if trend.is_ratio() { ratio_to_twin } else { own },
            interval: if trend.is_ratio() { ratio_interval.flatten() } else { interval },
            own,
            ratio_to_twin,
            fuel: figures.value(Metric::Fuel),
            method: match metric.is_file_size() {
                true => figures.size_found_by_running.then(|| "running".into()),
                false => figures.method.clone().filter(|_| metric == Metric::Time),
            },
            engine_version: figures.engine_version.clone(),
            engine_flags: figures.engine_flags.clone(),
        }
    }
}
