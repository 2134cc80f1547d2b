//! How long to measure, and what counts as a failure or a change.

use crate::record::Metric;
use crate::suite::{Bytes, Settings, SizeBudget};
use crate::units;
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "How long")]
pub struct Effort {
    /// Measured time per case [default: about a second; in compare, more where there is doubt]
    #[arg(long, value_name = "S", conflicts_with = "iterations")]
    seconds: Option<f64>,
    /// Measure exactly N operations per variant
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// Stop as soon as the interval is within ± PERCENT
    #[arg(
        long,
        value_name = "PERCENT",
        value_parser = parse_percent,
        conflicts_with = "iterations"
    )]
    precision: Option<f64>,
    /// Warm-up operations per instance [default: until steady; in memory, 10; in phases, 100]
    #[arg(long, value_name = "N")]
    warmup_iterations: Option<u64>,
    /// Seconds per call; 0 for no limit [default: 60]
    #[arg(long, value_name = "S")]
    timeout: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Verdicts")]
pub struct Verdicts {
    /// What compare judges; in run, fuel adds that count [default: time]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub metric: Option<Vec<Metric>>,
    /// The change in percent that matters, for all cases or one (repeatable) [default: 2]
    #[arg(
        long,
        value_name = "[CASE=]PERCENT",
        value_parser = parse_threshold
    )]
    threshold: Vec<(Option<String>, f64)>,

    /// Check a command by its standard error, since its output varies
    #[arg(long)]
    ignore_stdout: bool,
    /// Fail a case whose peak memory is higher
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    max_memory: Option<u64>,
    /// Fail a module that is larger, as in 100KiB or gzip=40KiB,brotli=30KiB
    #[arg(long, value_name = "[KIND=]SIZE")]
    max_size: Option<SizeBudget>,
}

impl Effort {
    pub(super) fn over(&self, weaker: Settings) -> Settings {
        let &Self { seconds, iterations, precision, warmup_iterations, timeout } = self;
        Settings { seconds, iterations, precision, warmup_iterations, timeout, ..weaker }
    }
}

impl Verdicts {
    pub(super) fn over(&self, weaker: Settings) -> Settings {
        let for_all = self.threshold.iter().rfind(|(case, _)| case.is_none());
        Settings {
            metric: self.metric.clone(),
            threshold: for_all.map(|(_, percent)| *percent),
            ignore_stdout: self.ignore_stdout.then_some(true),
            max_memory: self.max_memory.map(Bytes),
            max_size: self.max_size.clone(),
            ..weaker
        }
    }

    pub fn case_thresholds(&self) -> impl Iterator<Item = (&str, f64)> {
        self.threshold.iter().filter_map(|(case, percent)| Some((case.as_deref()?, *percent)))
    }
}

pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .ok_or("write a percentage, such as 2 or 0.5")
}

fn parse_threshold(text: &str) -> Result<(Option<String>, f64), &'static str> {
    match text.rsplit_once('=') {
        Some((case, percent)) => Ok((Some(case.to_owned()), parse_percent(percent)?)),
        None => Ok((None, parse_percent(text)?)),
    }
}
