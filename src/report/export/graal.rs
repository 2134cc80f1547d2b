//! The lines of GraalWasm's harness and of its memory runner.

use super::{Figure, figures, one_word};
use crate::record::{Memory, Metric, Record, Unit};
use crate::stats;

pub fn render(record: &Record) -> String {
    let lines = |figure: &Figure| match (figure.metric, &figure.variant.memory) {
        (Metric::Memory, Some(memory)) if figure.variant.time.is_none() => {
            iterations(&one_word(&figure.subject()), memory)
        }
        (metric, _) if metric.unit() == Unit::Nanoseconds => rounds(figure),
        _ => String::new(),
    };
    figures(record).iter().map(lines).collect()
}

fn rounds(figure: &Figure) -> String {
    let result = figure.variant.result.unwrap_or(0);
    let line = |(index, ns): (usize, f64)| {
        format!(
            "Iteration {index}, result = {result}, sec = {:.12}, ops / sec = {:.6}\n",
            ns / 1e9,
            1e9 / ns.max(1e-3)
        )
    };
    let heading = format!("# {}\n", one_word(&figure.name()));
    [heading].into_iter().chain(figure.samples().into_iter().enumerate().map(line)).collect()
}

fn iterations(name: &str, memory: &Memory) -> String {
    let (mut text, mut results) = (String::new(), Vec::new());
    for (index, sample) in memory.iterations.iter().enumerate() {
        let Some(megabytes) = sample.resident_bytes.map(|bytes| bytes as f64 / 1e6) else {
            continue;
        };
        let warmup = if sample.warmup { "warmup " } else { "" };
        text += &format!("{name}: {warmup}iteration[{index}]: {megabytes:.3} MB\n");
        results.extend((!sample.warmup).then_some(megabytes));
    }
    if let Some(spread) = stats::Spread::of(&results) {
        let summary = [
            ("median", stats::median(&results)),
            ("min", spread.min),
            ("max", spread.max),
            ("average", spread.mean),
        ];
        text.extend(
            summary.map(|(label, megabytes)| format!("{name}: {label}: {megabytes:.3} MB\n")),
        );
    }
    text
}
