//! Go's benchmark text, for benchstat. It takes each line for an independent sample, so a line is a
//! round, or one run of a phase.

use super::{Figure, figures, one_word};
use crate::record::{Batch, Metric, Record, Unit};
use crate::text::printable;
use std::collections::BTreeSet;

pub fn render(record: &Record) -> String {
    let machine = &record.machine;
    let header = [
        ("goos", Some(&machine.os)),
        ("goarch", Some(&machine.arch)),
        ("cpu", machine.cpu.as_ref()),
    ];
    let header = header
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key}: {}\n", printable(value?))));
    let figures = figures(record);
    // Without this, benchstat wants several samples before it believes a difference.
    let exact: BTreeSet<String> = (figures.iter().filter(|own| !own.metric.is_noisy()))
        .map(|own| format!("Unit {} assume=exact\n", unit(own.metric)))
        .collect();
    header.chain(exact).chain(figures.iter().flat_map(lines)).collect()
}

fn unit(metric: Metric) -> String {
    match metric.unit() {
        Unit::Nanoseconds => "ns/op".into(),
        Unit::Bytes => format!("{}-bytes", metric.name()),
        Unit::Count => metric.per_op().into(),
    }
}

fn lines(figure: &Figure) -> Vec<String> {
    let Figure { case, variant, metric, value, .. } = figure;
    let mut letters = one_word(&case.name).chars().collect::<Vec<_>>().into_iter();
    // What follows `Benchmark` must not be in lower case.
    let mut name: String =
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    name = format!("Benchmark{name}/engine={}", one_word(&variant.engine));
    name.extend(variant.side.map(|side| format!("/side={side}")));
    name.extend(variant.build.as_ref().map(|build| format!("/build={}", one_word(build))));
    let Some(time) = variant.time.as_ref().filter(|_| *metric == Metric::Time) else {
        let run = |ns: &f64| format!("{name}/phase={} 1 {ns:.1} ns/op\n", metric.name());
        return match figure.runs() {
            Some(runs) => runs.iter().map(run).collect(),
            None => vec![format!("{name} 1 {value} {}\n", unit(*metric))],
        };
    };
    let counts = variant.counts.clone().unwrap_or_default();
    let line = |round: &Vec<Batch>| {
        let (ops, ns) =
            (round.iter().map(|batch| batch.ops as f64).sum::<f64>(), Batch::ns_per_op(round));
        let more = [
            counts.bytes_per_op.map(|bytes| format!(" {:.2} MB/s", bytes as f64 * 1e3 / ns)),
            counts.alloc_bytes_per_op.map(|bytes| format!(" {bytes:.0} B/op")),
            counts.alloc_calls_per_op.map(|calls| format!(" {calls:.0} allocs/op")),
        ];
        format!("{name} {ops} {ns:.3} ns/op{}\n", more.into_iter().flatten().collect::<String>())
    };
    time.rounds.iter().map(line).collect()
}
