//! One page that needs no network. It is complete without its script, which only sorts and filters.

mod case;
mod flame;
mod plot;
mod source;
mod table;
#[cfg(feature = "history")]
pub mod timeline;

pub use table::table;
#[cfg(feature = "history")]
pub use table::table_with;

use super::Warnings;
use super::view::{notes, ranking, rows, tuning};
use crate::record::{Build, Command, Commit, Geomean, Record, Tuning};
use crate::text::{self, printable, printable_lines};
use crate::units;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plot::Scale;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// More are in their cases' own rows.
const MOST_LISTED: usize = 50;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub verbose: bool,
    /// Gives the address of a case's timeline, where there is a dashboard.
    pub timeline_of: Option<&'a dyn Fn(&str) -> String>,
}

pub fn render(record: &Record, verbose: bool) -> String {
    let commits: Vec<String> = record.commits.iter().map(|own| describe(own, 10)).collect();
    let content = html! {
        @if !commits.is_empty() { p { (printable(&commits.join("; "))) } }
        (report(record, Options { verbose, ..Options::default() }))
    };
    page(&format!("wasmbench {}", record.tool.command), content)
}

/// With so many digits of its hash.
fn describe(commit: &Commit, digits: usize) -> String {
    let parts = [
        commit.side.map(|side| format!("{side}:")),
        Some(commit.hash.chars().take(digits).collect()),
        commit.branch.as_ref().map(|branch| format!("on {branch}")),
        (commit.dirty == Some(true)).then(|| "with uncommitted changes".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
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

pub fn report(record: &Record, options: Options) -> Markup {
    html! {
        p.faint { (printable(&format!("{} on {}", record.started, record.machine.name))) }
        (summary(record, options.verbose))
        @if record.tool.command == Command::List { (table(&rows::list(record))) } @else {
            (cases(record, options))
            script { (PreEscaped(include_str!("page.js"))) }
        }
        (circumstances(record))
    }
}

fn summary(record: &Record, verbose: bool) -> Markup {
    let problems: Vec<String> =
        notes::regressions(record).into_iter().chain(notes::messages(record)).collect();
    let warnings = Warnings::of(record, verbose).paragraphs;
    let list = |paragraphs: &[String]| {
        html! {
            @for paragraph in paragraphs.iter().take(MOST_LISTED) { pre { (printable_lines(paragraph, "  ")) } }
            @if paragraphs.len() > MOST_LISTED { p { "The other " (paragraphs.len() - MOST_LISTED) " are under their cases." } }
        }
    };
    html! {
        section #summary {
            @for line in super::view::answer::origins(record) { p { (line) } }
            p.headline { (printable(&notes::headline(record))) }
            @if let Some(grid) = ranking::grid(record) { (table(&grid)) }
            @if let Some(own) = &record.tuning { (table(&tuning::grid(own, true))) (list(&tuning::advice(own))) (trade_off(own)) }
            div.cards {
                @for Geomean { metric, subject, baseline, ratio, cases } in record.geomeans.iter().filter(|_| record.tuning.is_none()) {
                    div.card {
                        b { (units::significant(*ratio)) "×" }
                        (printable(&format!("{}: {subject} ÷ {baseline}", metric.name())))
                        span.faint { "geometric mean of " (text::count(*cases, "case")) }
                    }
                }
            }
            @if !problems.is_empty() {
                details open { summary { "Failures, regressions and messages (" (problems.len()) ")" } (list(&problems)) }
            }
            @for warning in &record.warnings { p.doubtful { "⚠ " (printable(warning)) } }
            @if !warnings.is_empty() {
                details { summary { "Warnings (" (warnings.len()) ")" } (list(&warnings)) }
            }
        }
    }
}

fn trade_off(tuning: &Tuning) -> Markup {
    let point = |build: &Build| {
        let (time, size) = build.costs()?;
        Some(plot::Dot {
            at: (size, time),
            name: printable(&build.name),
            is_prominent: build.is_unbeaten || tuning.is_users_own(build),
        })
    };
    let dots: Vec<plot::Dot> = tuning.builds.iter().filter_map(point).collect();
    html! { div.plots { (plot::dots("Time against size under brotli; lower and further left is better", &dots, units::bytes)) } }
}

fn cases(record: &Record, options: Options) -> Markup {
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
                option value="bad" { "failed, worse or leaking" }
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
        div #cases.with-ratios[has_ratios] { @for case in &record.cases { (case::render(record, case, &scale, options)) } }
    }
}

fn circumstances(record: &Record) -> Markup {
    let (machine, tool) = (&record.machine, &record.tool);
    let commits = record.commits.iter().map(|own| ("commit", describe(own, usize::MAX)));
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
