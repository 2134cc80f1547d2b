//! A row per variant. The columns are the same for every command, and new ones go at the end.

use crate::record::{Case, Comparison, Metric, Record, Variant, Verdict};
use crate::text::printable;
use anyhow::Result;
use clap::ValueEnum;

pub fn render(record: &Record) -> Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_record(
        columns(&Case::default(), &Variant::default()).iter().map(|(heading, _)| heading),
    )?;
    for case in &record.cases {
        for variant in &case.variants {
            writer.write_record(columns(case, variant).iter().map(|(_, cell)| cell))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A leading apostrophe keeps a spreadsheet from taking a text for a formula.
fn text(content: &str) -> String {
    let content = printable(content);
    let starts_formula =
        content.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    // A spreadsheet that splits at semicolons would find new cells inside this one.
    let content = ["=", "+", "-", "@"]
        .iter()
        .fold(content, |content, sign| content.replace(&format!(";{sign}"), &format!(";'{sign}")));
    if starts_formula { format!("'{content}") } else { content }
}

fn columns(case: &Case, variant: &Variant) -> Vec<(String, String)> {
    let (time, memory, counts) =
        (variant.time.as_ref(), variant.memory.as_ref(), variant.counts.as_ref());
    let own = || case.comparisons.iter().filter(|comparison| comparison.subject == variant.role());
    // One row cannot hold them all, and must not hide a regression.
    let comparison: Option<&Comparison> =
        own().find(|own| own.verdict == Some(Verdict::Worse)).or(own().next());
    let texts = [
        ("case", Some(case.name.clone())),
        ("engine", Some(variant.engine.clone())),
        ("side", variant.side.map(|side| side.to_string())),
        ("status", Some(variant.status.name().into())),
        ("checked", Some(variant.checked.to_string())),
        ("message", variant.message.clone()),
        ("warnings", Some(variant.warnings.join(" | "))),
        ("compared_metric", comparison.map(|own| own.metric.name().into())),
        ("compared_with", comparison.map(|own| own.baseline.to_string())),
        ("verdict", comparison.and_then(|own| Some(own.verdict?.name().into()))),
    ];
    let whole = |bytes: Option<u64>| bytes.map(|bytes| bytes as f64);
    let numbers = [
        ("ratio", comparison.and_then(|own| own.ratio)),
        ("ratio_low", comparison.and_then(|own| own.low)),
        ("ratio_high", comparison.and_then(|own| own.high)),
        ("time_ns_per_op", Metric::Time.of(variant)),
        ("time_low_ns_per_op", time.and_then(|time| time.low)),
        ("time_high_ns_per_op", time.and_then(|time| time.high)),
        ("ops_per_second", time.map(|time| time.ops_per_second)),
        ("bytes_per_second", time.and_then(|time| time.bytes_per_second)),
        ("items_per_second", time.and_then(|time| time.items_per_second)),
        ("resident_bytes", Metric::Memory.of(variant)),
        ("peak_bytes", whole(memory.and_then(|memory| memory.peak()))),
        ("linear_bytes", Metric::LinearMemory.of(variant)),
        ("leak_bytes_per_op", variant.leak_bytes_per_op()),
        ("instance_bytes", whole(memory.and_then(|memory| Some(memory.instances?.marginal_bytes)))),
        ("fuel_per_op", Metric::Fuel.of(variant)),
        ("alloc_bytes_per_op", counts.and_then(|counts| counts.alloc_bytes_per_op)),
        ("alloc_calls_per_op", counts.and_then(|counts| counts.alloc_calls_per_op)),
        ("size_bytes", Metric::Size.of(variant)),
        ("code_bytes", Metric::CodeSize.of(variant)),
    ];
    let phases = Metric::value_variants().iter().filter(|metric| metric.phase().is_some());
    let phases = phases
        .map(|metric| (format!("{}_ns", metric.name().replace('-', "_")), metric.of(variant)));
    let numbers =
        numbers.into_iter().map(|(heading, value)| (heading.to_owned(), value)).chain(phases);
    let sizes = [("gzip_bytes", Metric::GzipSize), ("brotli_bytes", Metric::BrotliSize)];
    let numbers =
        numbers.chain(sizes.map(|(heading, metric)| (heading.to_owned(), metric.of(variant))));
    let numbers = numbers.map(|(heading, value)| {
        (heading, value.map(|value| value.to_string()).unwrap_or_default())
    });
    texts
        .into_iter()
        .map(|(heading, content)| (heading.to_owned(), text(&content.unwrap_or_default())))
        .chain(numbers)
        .chain([("build".to_owned(), text(variant.build.as_deref().unwrap_or_default()))])
        .collect()
}
