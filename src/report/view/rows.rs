//! Each command's columns.

use super::grid::{Cell, Grid, Tone, bytes, cell, optional, toned};
use crate::record::{
    Case, Comparison, Geomean, Metric, Record, SCRIPT_TWIN_SUFFIX, Side, Status, Unit, Variant,
    Verdict, distinct_comparisons,
};
use crate::{text, units};
use itertools::Itertools;

pub fn result(variant: &Variant) -> Cell {
    match variant.status {
        Status::Ok if variant.checked => toned("ok", Tone::Good),
        Status::Ok => toned("unchecked", Tone::Doubtful),
        Status::Skipped => toned("skipped", Tone::Plain),
        status => toned(status.name(), Tone::Bad),
    }
}

/// A row per variant: case, engine and result, then `figures`.
pub fn per_variant(
    record: &Record,
    headings: &[&str],
    figures: impl Fn(&Case, &Variant) -> Vec<Cell>,
) -> Grid {
    let mut grid = Grid::new(&[&["case", "engine", "result"], headings].concat());
    for (place, case) in record.cases.iter().enumerate() {
        // A group's baseline has a row of its own.
        let is_shown = |variant: &&Variant| {
            case.baseline.is_none() || !variant.is_twin() || variant.status.is_failure()
        };
        for (index, variant) in case.variants.iter().filter(is_shown).enumerate() {
            let name = if index == 0 { case.name.as_str() } else { "" };
            grid.case_row(
                place,
                case.comparisons.iter().find(|one| one.subject == variant.role()),
                [cell(name), cell(variant.role().to_string()), result(variant)]
                    .into_iter()
                    .chain(figures(case, variant)),
            );
        }
    }
    grid
}

pub fn check(record: &Record) -> Grid {
    per_variant(record, &[], |_, _| Vec::new())
}

pub fn run(record: &Record) -> Grid {
    let mut baselines: Vec<&str> =
        record.comparisons().map(|comparison| comparison.baseline.engine.as_str()).collect();
    baselines.sort_unstable();
    baselines.dedup();
    let heading = match baselines[..] {
        [] => String::new(),
        _ if record.cases.iter().any(|case| case.baseline.is_some()) => "vs baseline".to_owned(),
        [baseline] => format!("vs {baseline}"),
        _ if baselines.iter().all(|own| own.ends_with(SCRIPT_TWIN_SUFFIX)) => "vs twin".to_owned(),
        _ => "vs first row".to_owned(),
    };
    let has_throughput = record.variants().any(|variant| throughput(variant).is_some());
    let rate = if has_throughput { ">throughput" } else { ">ops/s" };
    let asked = record.cases.iter().flat_map(|case| case.metrics.iter().copied());
    let asked: Vec<Metric> = asked.unique_by(|metric| metric.name()).collect();
    let per_op = |metric: Metric| if metric.unit() == Unit::Count { "/op" } else { "" };
    let more = Vec::from_iter(asked.iter().map(|own| format!(">{}{}", own.name(), per_op(*own))));
    let headings = [">time/op", "", rate, &heading, ">peak resident"];
    let mut grid = per_variant(
        record,
        &Vec::from_iter(headings.into_iter().chain(more.iter().map(String::as_str))),
        |case, variant| {
            let Some(time) = &variant.time else { return Vec::new() };
            let comparison =
                case.comparisons.iter().find(|comparison| comparison.subject == variant.role());
            let mut cells = vec![
                cell(units::duration(time.ns_per_op)),
                cell(margin(time.low.zip(time.high))),
                cell(throughput(variant).unwrap_or_else(|| {
                    units::amount(time.ops_per_second) + if has_throughput { " ops/s" } else { "" }
                })),
                optional(comparison.and_then(|comparison| {
                    let is_implied = !["vs first row", "vs baseline"].contains(&&*heading)
                        || case.baseline.is_none()
                            && comparison.baseline == case.variants[0].role();
                    let rival = case
                        .baseline
                        .as_ref()
                        .filter(|_| comparison.baseline.engine.ends_with(SCRIPT_TWIN_SUFFIX));
                    let named = rival.map_or(comparison.baseline.to_string(), |name| {
                        name.rsplit('/').next().unwrap_or(name).into()
                    });
                    Some(
                        ratio(comparison)?
                            + &if is_implied { String::new() } else { format!(" vs {named}") },
                    )
                })),
                // What is resident after a call would miss all that only a twin can give back.
                bytes(
                    variant
                        .memory
                        .as_ref()
                        .and_then(|memory| memory.peak_bytes.max(memory.resident_bytes)),
                ),
            ];
            cells.extend(asked.iter().map(|own| optional(own.of(variant).map(unit_of(*own)))));
            cells
        },
    );
    for Geomean { subject, baseline, ratio, cases, .. } in
        record.geomeans.iter().filter(|own| own.cases > 1)
    {
        let name = if baselines.len() > 1 {
            format!("geomean vs {baseline}")
        } else {
            "geomean".to_owned()
        };
        let figure = format!("{} over {}", factor(*ratio), text::count(*cases, "case"));
        grid.row([name.as_str(), &subject.engine, "", "", "", "", &figure].map(cell));
    }
    grid
}

fn throughput(variant: &Variant) -> Option<String> {
    let time = variant.time.as_ref()?;
    let items = time.items_per_second.map(|items| format!("{} items/s", units::amount(items)));
    time.bytes_per_second.map(units::byte_rate).or(items)
}

fn ratio_decimals(ratio: f64) -> usize {
    let decimals =
        units::significant(ratio).split_once('.').map_or(0, |(_, decimals)| decimals.len());
    if ratio >= 0.1 { decimals.min(2) } else { decimals }
}

pub fn factor(ratio: f64) -> String {
    format!("{ratio:.*}×", ratio_decimals(ratio))
}

pub fn ratio(comparison: &Comparison) -> Option<String> {
    Some(ratio_within(comparison.ratio?, comparison.low.zip(comparison.high)))
}

pub fn ratio_within(ratio: f64, interval: Option<(f64, f64)>) -> String {
    let decimals = ratio_decimals(ratio);
    let step = 10f64.powi(decimals as i32);
    // Rounding outwards never makes an interval look narrower than it is.
    let interval =
        interval.map(|(low, high)| ((low * step).floor() / step, (high * step).ceil() / step));
    let interval = interval.map_or("no interval".to_owned(), |(low, high)| {
        format!("[{low:.decimals$}, {high:.decimals$}]")
    });
    format!("{ratio:.decimals$}× {interval}")
}

pub fn compare(record: &Record) -> Grid {
    let engines =
        |side| record.variants().filter(move |own| own.side == Some(side)).map(|own| &own.engine);
    let has_engines = engines(Side::Head).min() != engines(Side::Head).max();
    let mut grid = Grid::new(&["case", "metric", ">base", ">head", "change", "verdict"]);
    let across = record.comparisons().find(|own| own.baseline.engine != own.subject.engine);
    grid.title = across.map(|own| {
        format!("the base runs on {}, and the head on {}", own.baseline.engine, own.subject.engine)
    });
    let label = |name: &str, engine: &str| {
        cell(if has_engines { format!("{name} on {engine}") } else { name.to_owned() })
    };
    let blank = || ["", "", "", ""].map(cell);
    let mut distinct = distinct_comparisons(&record.cases).peekable();
    for (place, case) in record.cases.iter().enumerate() {
        while let Some((name, _, comparison)) =
            distinct.next_if(|(_, own, _)| std::ptr::eq(*own, case))
        {
            let usual = |role| case.variant(role).and_then(|variant| comparison.metric.of(variant));
            let (base, head) = match comparison.costs {
                Some(costs) => Some(costs).unzip(),
                None => (usual(&comparison.baseline), usual(&comparison.subject)),
            };
            grid.case_row(
                place,
                Some(comparison),
                [
                    if comparison.metric.is_file_size() {
                        cell(name)
                    } else {
                        label(name, &comparison.subject.engine)
                    },
                    cell(comparison.metric.name()),
                    optional(base.map(unit_of(comparison.metric))),
                    optional(head.map(unit_of(comparison.metric))),
                    optional(change(comparison)),
                    verdict(comparison.verdict),
                ],
            );
        }
        let mut notes: Vec<Cell> =
            case.only_in.iter().map(|side| cell(format!("only in {side}"))).collect();
        for variant in case.variants.iter().filter(|variant| variant.status != Status::Ok) {
            let side = variant.side.map(|side| side.to_string()).unwrap_or_default();
            notes.push(toned(
                &format!("{side} {}", variant.status.name()),
                if variant.status.is_failure() { Tone::Bad } else { Tone::Plain },
            ));
        }
        if notes.is_empty() && case.comparisons.is_empty() {
            notes.push(cell("not measured"));
        }
        notes.into_iter().for_each(|note| {
            grid.case_row(place, None, [cell(&case.name)].into_iter().chain(blank()).chain([note]))
        });
    }
    for Geomean { metric, subject, ratio, cases, .. } in
        record.geomeans.iter().filter(|geomean| geomean.cases > 1)
    {
        let figure = format!("{} over {cases} cases", percent(*ratio, 1));
        grid.row(
            [label("geomean", &subject.engine)]
                .into_iter()
                .chain([metric.name(), "", "", &figure].map(cell)),
        );
    }
    grid
}

pub fn unit_of(metric: Metric) -> fn(f64) -> String {
    match metric.unit() {
        Unit::Nanoseconds => units::duration,
        Unit::Count => units::amount,
        Unit::Bytes => units::bytes,
    }
}

pub fn margin(interval: Option<(f64, f64)>) -> String {
    let percent = interval.map(|(low, high)| ((high / low).sqrt() - 1.0) * 100.0);
    percent.map_or("±?".to_owned(), |percent| {
        format!("±{:.*}%", usize::from(percent < 9.95), percent.max(0.1))
    })
}

pub fn percent(ratio: f64, decimals: usize) -> String {
    if ratio >= 11.0 {
        format!("{}×", units::amount(ratio))
    } else {
        format!("{:+.decimals$}%", (ratio - 1.0) * 100.0)
    }
}

pub fn change(comparison: &Comparison) -> Option<String> {
    Some(change_within(comparison.ratio?, comparison.low.zip(comparison.high)))
}

pub fn change_within(ratio: f64, interval: Option<(f64, f64)>) -> String {
    let decimals = if (ratio - 1.0).abs() < 0.1 { 2 } else { 1 };
    let interval = match interval {
        Some((low, high)) if low == high => String::new(),
        Some((low, high)) => format!(" [{}, {}]", percent(low, decimals), percent(high, decimals)),
        None => " no interval".to_owned(),
    };
    percent(ratio, decimals) + &interval
}

pub fn verdict(verdict: Option<Verdict>) -> Cell {
    let tone = match verdict {
        Some(Verdict::Worse) => Tone::Bad,
        Some(Verdict::Better) => Tone::Good,
        Some(Verdict::Same) => Tone::Plain,
        Some(Verdict::Inconclusive) | None => Tone::Doubtful,
    };
    toned(verdict.map_or("no verdict", Verdict::name), tone)
}

pub fn verdict_counts(record: &Record) -> String {
    let count = |verdict| {
        distinct_comparisons(&record.cases).filter(|(.., own)| own.verdict == verdict).count()
    };
    let verdicts = [Verdict::Worse, Verdict::Better, Verdict::Same, Verdict::Inconclusive];
    let mut counts =
        verdicts.map(|verdict| format!("{} {}", count(Some(verdict)), verdict.name())).to_vec();
    counts.extend((count(None) > 0).then(|| format!("{} without a verdict", count(None))));
    let confidence = record
        .comparisons()
        .filter_map(|comparison| comparison.confidence)
        .filter(|confidence| *confidence < 1.0)
        .reduce(f64::min);
    let confidence = confidence
        .map(|own| format!("; intervals hold with {} confidence or more each", certainty(own)));
    counts.join(", ") + &confidence.unwrap_or_default()
}

/// A confidence in percent, with enough digits to tell it from 100%.
pub fn certainty(confidence: f64) -> String {
    let decimals = (-(1.0 - confidence).log10()).ceil().max(2.0) as usize - 1;
    format!("{:.decimals$}%", confidence * 100.0)
}

pub fn list(record: &Record) -> Grid {
    let mut grid = Grid::new(&["case", "driven by", "expectation", "twin"]);
    let file_name = |path: &Option<String>| {
        cell(path.as_ref().and_then(|path| path.rsplit('/').next()).unwrap_or("none"))
    };
    for case in &record.cases {
        let drive = case.drive.as_ref().map_or(toned("nothing", Tone::Bad), cell);
        grid.row([
            cell(&case.name),
            drive,
            file_name(&case.expectation),
            case.baseline.as_ref().map_or(file_name(&case.twin), cell),
        ]);
    }
    grid
}
