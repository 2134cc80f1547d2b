//! The lines that Dart's benchmark runner, Golem, reads.

use super::{Figure, figures, one_word};
use crate::record::{Metric, Record};

pub fn render(record: &Record) -> String {
    figures(record).iter().filter_map(lines).collect()
}

fn lines(figure: &Figure) -> Option<String> {
    let variant = figure.variant;
    let times = match (figure.metric, figure.metric.phase()) {
        (Metric::Time, _) => {
            variant.time.as_ref().map(|time| [time.mean_ns, time.p50_ns, time.p90_ns])?
        }
        (_, Some(phase)) => variant
            .phases
            .as_ref()?
            .times
            .get(&phase)
            .map(|time| [time.mean_ns, time.p50_ns, time.p90_ns])?,
        (Metric::Memory, _) => {
            return Some(format!("{}(MemoryUse): {}\n", one_word(&figure.subject()), figure.value));
        }
        _ => return None,
    };
    let name = one_word(&figure.name());
    let line =
        |(suffix, ns): (&str, f64)| format!("{name}{suffix}(RunTimeRaw): {:.6} us.\n", ns / 1e3);
    Some(["", "P50", "P90"].into_iter().zip(times).map(line).collect())
}
