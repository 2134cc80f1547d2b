//! The table for a terminal: a row per variant, then what went wrong and what built the code.

mod detail;
mod grid;
mod rows;

use super::Style;
use crate::record::{NO_RESULT_DRIVE, Record, Side, Status, Variant};
use crate::text;
use std::collections::{BTreeMap, BTreeSet};

const WIDTH: usize = 100;

pub fn render(record: &Record, style: Style) -> String {
    let grid = match record.tool.command.as_str() {
        "run" => rows::run(record),
        "memory" => rows::memory(record),
        "compare" => rows::compare(record),
        "list" => rows::list(record),
        _ => rows::check(record),
    };
    let details = if style.verbose { detail::paragraphs(record) } else { Vec::new() };
    let sections = [messages(record), details, footer(record)]
        .map(|paragraphs| paragraphs.iter().map(|text| wrap(text)).collect());
    let sections: Vec<String> = [grid.render(style.colour)]
        .into_iter()
        .chain(sections)
        .filter(|text| !text.is_empty())
        .collect();
    sections.join("\n")
}

/// Lines after a paragraph's first are indented, so that a guest's text cannot pass for ours.
fn wrap(paragraph: &str) -> String {
    let options = textwrap::Options::new(WIDTH).subsequent_indent("    ").break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = text::printable_lines(paragraph, "  ");
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    // The first line stays whole, to be searched for.
    [first.into()]
        .into_iter()
        .chain(rest.lines().flat_map(|line| textwrap::wrap(line, &options)))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn messages(record: &Record) -> Vec<String> {
    let mut messages = Vec::new();
    for case in &record.cases {
        let name = text::printable(&case.name);
        messages.extend(
            case.blessed.iter().map(|file| format!("{name}: wrote {}", text::printable(file))),
        );
        for variant in case
            .variants
            .iter()
            .filter(|variant| record.tool.command != "list" || variant.status.is_failure())
        {
            let message = variant.message.as_ref();
            messages.extend(message.map(|message| {
                format!("{name} on {}: {}: {message}", variant.role(), variant.status.name())
            }));
        }
    }
    messages
}

fn footer(record: &Record) -> Vec<String> {
    let count = |wanted: fn(Status) -> bool| {
        record.variants().filter(|variant| wanted(variant.status)).count()
    };
    match record.tool.command.as_str() {
        "check" => [format!(
            "{} ok, {} failed, {} skipped",
            count(|status| status == Status::Ok),
            count(Status::is_failure),
            count(|status| status == Status::Skipped)
        )]
        .into_iter()
        .chain(unchecked_notes(record))
        .collect(),
        "compare" => {
            [rows::verdict_counts(record)].into_iter().chain(unchecked_notes(record)).collect()
        }
        "run" => builders(record).into_iter().chain(unchecked_notes(record)).collect(),
        _ => Vec::new(),
    }
}

fn unchecked_notes(record: &Record) -> Vec<String> {
    let is_unchecked = |variant: &Variant| {
        variant.status == Status::Ok && !variant.checked && variant.side != Some(Side::Base)
    };
    let cases = record.cases.iter().filter(|case| case.variants.iter().any(is_unchecked));
    let notes: BTreeSet<&str> = cases
        .map(|case| match case.drive.as_deref() {
            Some(NO_RESULT_DRIVE) => "a criterion benchmark has no result, so it is unchecked",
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
                .entry((if variant.engine == "native" { "twin" } else { "module" }, built_by))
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
        _ => format!("{} built by {}", text::count(cases.len(), kind), fitted(built_by)),
    };
    groups.into_iter().map(line).collect()
}
