//! One page that needs no network. It is complete without its script, which only sorts and filters.

mod case;
mod flame;
pub mod plot;

use super::view::{Grid, Tone, notes};
use crate::record::{Geomean, Record};
use crate::text::{self, printable, printable_lines};
use crate::units;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plot::Scale;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// More are in their cases' own rows.
const MOST_LISTED: usize = 50;

pub fn render(record: &Record) -> String {
    page(&format!("wasmbench {}", record.tool.command), report(record))
}

pub fn page(title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (printable(title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (printable(title)) } (content) }
        }
    };
    page.into_string() + "\n"
}

pub fn report(record: &Record) -> Markup {
    html! {
        p.faint { (printable(&format!("{} on {}", record.started, record.machine.name))) }
        (summary(record))
        (cases(record))
        (circumstances(record))
        script { (PreEscaped(include_str!("page.js"))) }
    }
}

fn summary(record: &Record) -> Markup {
    let problems: Vec<String> =
        notes::regressions(record).into_iter().chain(notes::messages(record)).collect();
    let warnings = notes::warnings(record);
    let list = |paragraphs: &[String]| {
        html! {
            @for paragraph in paragraphs.iter().take(MOST_LISTED) { pre { (printable_lines(paragraph, "  ")) } }
            @if paragraphs.len() > MOST_LISTED { p { "The other " (paragraphs.len() - MOST_LISTED) " are under their cases." } }
        }
    };
    html! {
        section #summary {
            p.headline { (printable(&notes::headline(record))) }
            div.cards {
                @for Geomean { metric, subject, baseline, ratio, cases } in &record.geomeans {
                    div.card {
                        b { (units::significant(*ratio)) "×" }
                        (printable(&format!("{}: {subject} over {baseline}", metric.name())))
                        span.faint { "geometric mean of " (text::count(*cases, "case")) }
                    }
                }
            }
            @if !problems.is_empty() {
                details open { summary { "Failures and messages (" (problems.len()) ")" } (list(&problems)) }
            }
            @if !warnings.is_empty() {
                details open[!record.warnings.is_empty()] { summary { "Warnings (" (warnings.len()) ")" } (list(&warnings)) }
            }
        }
    }
}

fn cases(record: &Record) -> Markup {
    let ends = record.comparisons().flat_map(|own| [own.ratio, own.low, own.high]).flatten();
    // One wild interval must not squeeze all the others.
    let ratios = record.comparisons().filter_map(|own| own.ratio);
    let (least, most) =
        ratios.fold((1.0f64, 1.0f64), |(least, most), ratio| (least.min(ratio), most.max(ratio)));
    let scale = Scale::logarithmic(
        ends.map(|end| end.clamp(least / 1.25, most * 1.25)).chain([0.95, 1.05]),
    );
    let has_ratios = record.comparisons().any(|own| own.ratio.is_some());
    html! {
        h2 { "Cases" }
        form #controls.controls hidden {
            label { "Filter " input #filter type="search" placeholder="name"; }
            label { "Show " select #show {
                option value="" { "all" }
                option value="bad" { "failed or worse" }
                option value="warned" { "with warnings" }
            } }
            label { "Sort " select #sort {
                option value="order" { "by name" }
                @for key in ["ratio", "time", "memory"] { option value=(key) { "highest " (key) " first" } }
            } }
            output #count {}
        }
        @if has_ratios {
            div.axis { span.faint { "Ratios and intervals: ▶ worse, ◀ better, ■ same, ◇ inconclusive" } (plot::ratio_axis(&scale)) }
        }
        div #cases.with-ratios[has_ratios] { @for case in &record.cases { (case::render(record, case, &scale)) } }
    }
}

fn circumstances(record: &Record) -> Markup {
    let (machine, tool) = (&record.machine, &record.tool);
    let commits = record.commits.iter().map(|commit| {
        let parts = [
            Some(commit.hash.clone()),
            commit.side.map(|side| format!("({side})")),
            commit.branch.clone(),
        ];
        let dirty = (commit.dirty == Some(true)).then(|| "with uncommitted changes".to_owned());
        ("commit", parts.into_iter().chain([dirty]).flatten().collect::<Vec<_>>().join(" "))
    });
    let facts = [
        ("machine", format!("{}, fingerprint {}", machine.name, machine.fingerprint)),
        (
            "processor",
            format!(
                "{}, {}",
                machine.cpu.as_deref().unwrap_or("unknown"),
                text::count(machine.cores, "core")
            ),
        ),
        ("system", format!("{} {} on {}", machine.os, machine.kernel, machine.arch)),
        ("versions", format!("wasmbench {}, wasmtime {}", tool.version, tool.wasmtime)),
        ("configuration", record.config.clone()),
        ("time", format!("{} to {}", record.started, record.finished)),
    ];
    let products =
        record.products.iter().map(|(name, commit)| ("product", format!("{name} {commit}")));
    let builds = notes::builders(record).into_iter().map(|line| ("build", line.replace('\n', " ")));
    html! { h2 { "Machine and builds" } (terms(facts.into_iter().chain(commits).chain(products).chain(builds))) }
}

fn terms(terms: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    html! { dl { @for (term, text) in terms { dt { (term) } dd { (printable(&text)) } } } }
}

fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
    }
}

pub fn table(grid: &Grid) -> Markup {
    table_with(grid, |_, _| None)
}

/// `special` may give other content for the cell in a row and column.
pub fn table_with(grid: &Grid, special: impl Fn(usize, usize) -> Option<Markup>) -> Markup {
    html! {
        div.scrolls { table {
            @if let Some(title) = &grid.title { caption { (printable(title)) } }
            tr { @for heading in &grid.headings { th.number[heading.is_numeric] { (printable(&heading.text)) } } }
            @for (index, row) in grid.rows.iter().enumerate() { tr {
                @for (column, heading) in grid.headings.iter().enumerate() {
                    @let cell = row.get(column);
                    td.number[heading.is_numeric].(cell.map_or("", |cell| tone_class(cell.tone))) {
                        (special(index, column).unwrap_or_else(|| html! { (printable(cell.map_or("", |cell| &cell.text))) }))
                    }
                }
            } }
        } }
        @for note in &grid.notes { p { (printable(note)) } }
    }
}
