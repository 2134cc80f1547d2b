//! What is said in words: the tally, messages, and what built the code.

use super::{WIDTH, causes, rows};
use crate::record::{
    Case, Command, Comparison, IDENTICAL_SIDES, NO_RESULT_DRIVE, Record, Side, Status, Variant,
    Verdict, distinct_comparisons,
};
use crate::text;
use std::collections::{BTreeMap, BTreeSet};

/// How many cases ended in which way.
pub fn tally(record: &Record) -> String {
    let cases = |wanted: fn(&Variant) -> bool| {
        record.cases.iter().filter(|case| case.variants.iter().any(wanted)).count()
    };
    let failed = cases(Variant::fails_its_case);
    let others = [
        (
            cases(|own| own.status == Status::Ok && !own.checked && own.side != Some(Side::Base)),
            "unchecked",
        ),
        (cases(|own| own.leak_bytes_per_op().is_some()), "leaking"),
        (cases(|own| own.status == Status::Skipped), "skipped on some engine"),
    ];
    // Nothing ran, so every status says `skipped`.
    if record.tool.command == Command::List {
        return format!(
            "{}, of which {failed} cannot run.",
            text::count(record.cases.len(), "case")
        );
    }
    let mut line = format!("{}, {failed} failed", text::count(record.cases.len(), "case"));
    line.extend(
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}")),
    );
    line.extend(record.incomplete.then_some("; more are missing"));

    line + "."
}

/// What got worse, if this is such a verdict of `compare`. In `run`, being slower is no failure.
pub fn regression(record: &Record, comparison: &Comparison) -> Option<String> {
    (record.tool.command == Command::Compare && comparison.verdict == Some(Verdict::Worse)).then(
        || {
            let (metric, change) =
                (comparison.metric.name(), rows::change(comparison).unwrap_or_default());
            format!("{metric} on {} is worse: {change}", comparison.subject.engine)
        },
    )
}

pub fn regressions(record: &Record) -> Vec<String> {
    distinct_comparisons(&record.cases)
        .filter_map(|(name, _, own)| {
            Some(format!("{}: {}", text::printable(name), regression(record, own)?))
        })
        .collect()
}

pub fn messages(record: &Record) -> Vec<String> {
    let mut messages = Vec::new();
    for case in &record.cases {
        let name = text::printable(&case.name);
        messages.extend(
            case.blessed.iter().map(|file| format!("{name}: wrote {}", text::printable(file))),
        );
        for variant in case
            .variants
            .iter()
            .filter(|variant| record.tool.command != Command::List || variant.status.is_failure())
        {
            let message = variant.message.as_ref();
            messages.extend(message.map(|message| {
                format!("{name} on {}: {}: {message}", variant.role(), variant.status.name())
            }));
        }
    }
    messages
}

pub fn footer(record: &Record) -> Vec<String> {
    let count = |wanted: fn(Status) -> bool| {
        record.variants().filter(|variant| wanted(variant.status)).count()
    };
    match record.tool.command {
        Command::Check => [format!(
            "{} ok, {} failed, {} skipped",
            count(|status| status == Status::Ok),
            count(Status::is_failure),
            count(|status| status == Status::Skipped)
        )]
        .into_iter()
        .chain(unchecked_notes(record))
        .collect(),
        Command::Compare => [
            causes::notes(record),
            remarks(record),
            identical_sides(record),
            reach(record),
            unchecked_notes(record),
        ]
        .concat(),
        Command::Run | Command::Other(_) => {
            [builders(record), reach(record), remarks(record), unchecked_notes(record)].concat()
        }
        Command::Tune => [
            record.tuning.iter().flat_map(super::tuning::advice).collect(),
            unchecked_notes(record),
        ]
        .concat(),
        Command::Profile => remarks(record)
            .into_iter()
            .chain(record.cases.iter().flat_map(super::remedies::paragraphs))
            .collect(),
        _ => Vec::new(),
    }
}

fn is_identical(case: &Case) -> bool {
    case.comparisons.iter().any(|own| own.message.as_deref() == Some(IDENTICAL_SIDES))
}

fn identical_sides(record: &Record) -> Vec<String> {
    let cases = record.cases.iter().filter(|case| is_identical(case));
    let names: Vec<String> = cases.map(|case| text::printable(&case.name)).collect();
    let note = || {
        format!(
            "{}: {IDENTICAL_SIDES};\n--always-measure measures them anyway",
            text::some_of(&names)
        )
    };
    (!names.is_empty()).then(note).into_iter().collect()
}

/// How rare an event could still have been seen.
fn reach(record: &Record) -> Vec<String> {
    let variants =
        || record.cases.iter().filter(|case| !is_identical(case)).flat_map(|case| &case.variants);
    let range = |count: fn(&Variant) -> Option<u64>, noun: &str| {
        let (least, most) =
            (variants().filter_map(count).min()?, variants().filter_map(count).max()?);
        let most_text = text::count(most as usize, noun);
        Some(if least == most { most_text } else { format!("{least} to {most_text}") })
    };
    let time = range(|own| own.time.as_ref()?.instances, "instance")
        .zip(range(|own| own.time.as_ref()?.longest_life_ops, "call"))
        .map(|(instances, calls)| {
            format!("time is from {instances}, of which the longest-lived made {calls}")
        });
    let fuel = range(|own| own.counts.as_ref()?.long_run_fuel_ops, "call")
        .map(|calls| format!("fuel is from an instance that made {calls}"));
    let mut lines: Vec<String> = time.into_iter().chain(fuel).collect();
    if let Some(last) = lines.last_mut() {
        *last += "; rarer work goes unseen";
    }
    lines
}

/// The cases' notes, each once.
fn remarks(record: &Record) -> Vec<String> {
    let mut cases: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for case in &record.cases {
        case.notes
            .iter()
            .for_each(|note| cases.entry(note).or_default().push(text::printable(&case.name)));
    }
    cases
        .into_iter()
        .map(|(note, names)| format!("note on {}:\n{note}", text::some_of(&names)))
        .collect()
}

fn unchecked_notes(record: &Record) -> Vec<String> {
    let is_unchecked = |variant: &Variant| {
        variant.status == Status::Ok && !variant.checked && variant.side != Some(Side::Base)
    };
    let cases = record.cases.iter().filter(|case| case.variants.iter().any(is_unchecked));
    let notes: BTreeSet<&str> = cases
        .map(|case| match case.drive.as_deref() {
            // Older records have a word in front of it.
            Some(drive) if drive.ends_with(NO_RESULT_DRIVE) => {
                "its harness gives a benchmark no result, so it is unchecked"
            }
            _ => "a case without an expectation is unchecked; `wasmbench check --bless` writes one",
        })
        .collect();
    notes.into_iter().map(str::to_owned).collect()
}

/// A line for each compiler and set of flags.
fn builders(record: &Record) -> Vec<String> {
    let mut groups: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for case in &record.cases {
        for variant in &case.variants {
            let Some(built_by) = &variant.built_by else { continue };
            let cases = groups
                .entry((if variant.is_twin() { "twin" } else { "module" }, built_by))
                .or_default();
            if cases.last() != Some(&case.name.as_str()) {
                cases.push(&case.name);
            }
        }
    }
    // A long list of flags gets a line of its own.
    let fitted = |built_by: &str| match text::printable(built_by) {
        long if long.len() > WIDTH / 2 => long.replacen(" -", " with\n-", 1),
        short => short,
    };
    let line = |((kind, built_by), cases): ((&str, &str), Vec<&str>)| match cases[..] {
        [name] => format!("{kind} of {} built by {}", text::printable(name), fitted(built_by)),
        _ => format!("{kind}s of {} cases built by {}", cases.len(), fitted(built_by)),
    };
    groups.into_iter().map(line).collect()
}
