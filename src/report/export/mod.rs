//! Other tools' formats.

pub mod bencher;
pub mod csv;
pub mod github_action;
pub mod gobench;
pub mod golem;
pub mod graal;
pub mod jmh;
pub mod junit;
pub mod mx;
pub mod speedscope;

use crate::record::{Case, Command, Metric, Record, Side, Status, Variant};
use clap::ValueEnum;

/// One figure of a variant that ran well.
struct Figure<'a> {
    case: &'a Case,
    variant: &'a Variant,
    metric: Metric,
    value: f64,
    interval: Option<(f64, f64)>,
}

/// The figures that the record's command is about.
fn figures(record: &Record) -> Vec<Figure<'_>> {
    let is_wanted = |case: &Case, metric: Metric| match record.tool.command {
        Command::Run | Command::Other(_) | Command::Profile => {
            use Metric::{BrotliSize, Fuel, GzipSize, Memory, Time};
            matches!(metric, Time | Memory | Fuel | GzipSize | BrotliSize)
                || case.metrics.contains(&metric)
        }
        Command::Tune => metric == Metric::Time,
        Command::Memory => matches!(metric, Metric::Memory | Metric::LinearMemory),
        Command::Phases => metric.phase().is_some() || metric == Metric::CodeSize,
        Command::Compare => case.comparisons.iter().any(|comparison| comparison.metric == metric),
        _ => metric == Metric::Size,
    };
    let mut figures = Vec::new();
    for case in &record.cases {
        for variant in case.variants.iter().filter(|variant| variant.status == Status::Ok) {
            for &metric in
                Metric::value_variants().iter().filter(|metric| is_wanted(case, **metric))
            {
                let time = variant.time.as_ref().filter(|_| metric == Metric::Time);
                let interval = time.and_then(|time| time.low.zip(time.high));
                figures.extend(metric.of(variant).map(|value| Figure {
                    case,
                    variant,
                    metric,
                    value,
                    interval,
                }));
            }
        }
    }
    figures
}

impl Figure<'_> {
    /// A name that stays the same whatever else ran: the case, then the engine unless that is
    /// wasmtime, then the side if that is the base.
    fn subject(&self) -> String {
        let engine = Some(&*self.variant.engine).filter(|engine| *engine != "wasmtime");
        let side = (self.variant.side == Some(Side::Base)).then_some("base");
        let parts: Vec<&str> = [&*self.case.name]
            .into_iter()
            .chain(engine)
            .chain(side)
            .chain(self.variant.build.as_deref())
            .collect();
        parts.join("@")
    }

    /// With the metric, unless that is time.
    fn name(&self) -> String {
        match self.metric {
            Metric::Time => self.subject(),
            metric => format!("{}.{}", self.subject(), metric.name()),
        }
    }

    /// The time of each measured run, if it is a phase.
    fn runs(&self) -> Option<&[f64]> {
        Some(&self.variant.phases.as_ref()?.times.get(&self.metric.phase()?)?.runs)
    }

    /// The figure of each round, or where there are none, the figure itself.
    fn samples(&self) -> Vec<f64> {
        let time = self.variant.time.as_ref().filter(|_| self.metric == Metric::Time);
        time.map_or(vec![self.value], crate::record::Time::round_figures)
    }
}

/// A name for a format that has no quoting. As in a URL, other bytes become `%XX`.
fn one_word(name: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || "/_-.:@".contains(c) => c.to_string(),
        _ => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    name.chars().map(escape).collect()
}

fn pretty(json: &serde_json::Value) -> String {
    format!("{json:#}\n")
}
