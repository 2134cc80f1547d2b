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

use super::view::{Grid, View, notes, rows};
use crate::record::{Build, Command, Commit, Record, Tuning};
use crate::text::{self, printable, printable_lines};
use crate::units;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plot::Scale;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// More are folded away.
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
    let view = View::of(record, options.verbose);
    let of_all_cases = view.grids.iter().position(|grid| !grid.subjects.is_empty());
    let others = view
        .grids
        .iter()
        .enumerate()
        .filter(|(place, grid)| Some(*place) != of_all_cases && grid.case.is_none());
    let (before, after): (Vec<_>, Vec<_>) =
        others.partition(|(place, _)| of_all_cases.is_none_or(|list| *place < list));
    let stand_in = if record.tuning.is_some() { rows::run(record) } else { rows::check(record) };
    html! {
        p.faint { (printable(&format!("{} on {}", record.started, record.machine.name))) }
        section #summary {
            (summary(record, &view))
            @for (_, grid) in before { (table(grid)) }
            @if let Some(tuning) = &record.tuning { (paragraphs(&view.notes)) (trade_off(tuning)) }
        }
        @if record.tool.command != Command::List {
            (cases(record, &view, of_all_cases.map_or(&stand_in, |place| &view.grids[place]), options))
            script { (PreEscaped(include_str!("page.js"))) }
        }
        @for (_, grid) in after { (table(grid)) }
        @if record.tuning.is_none() { (paragraphs(&view.notes)) }
        (circumstances(record))
    }
}

/// With what stands in backticks as code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    let parts = text.split(|c| c == '`' && is_paired).enumerate();
    html! { @for (index, part) in parts { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn paragraphs(all: &[String]) -> Markup {
    html! {
        @for paragraph in all.iter().take(MOST_LISTED) { pre { (prose(&printable_lines(paragraph, "  "))) } }
        @if all.len() > MOST_LISTED { details {
            summary { (all.len() - MOST_LISTED) " more" }
            @for paragraph in &all[MOST_LISTED..] { pre { (prose(&printable_lines(paragraph, "  "))) } }
        } }
    }
}

fn summary(record: &Record, view: &View) -> Markup {
    let (warnings, marked) = (view.all_warnings(record), view.warnings.cases.len());
    html! {
        @for line in &view.answer { p.headline { (prose(line)) } }
        p.headline[view.answer.is_empty()] { (notes::tally(record)) }
        (paragraphs(&view.messages))
        @if !warnings.is_empty() { details open {
            summary.doubtful {
                (text::count(warnings.len(), "warning"))
                @if marked > 0 { ", on the " (text::count(marked, "case")) " marked ⚠" }
            }
            (paragraphs(&warnings))
        } }
    }
}

fn trade_off(tuning: &Tuning) -> Markup {
    let point = |build: &Build| {
        let (time, size) = build.costs()?;
        Some(plot::Dot {
            at: (size, time),
            name: printable(&build.name),
            interval: build.interval,
            is_prominent: build.is_unbeaten || tuning.is_users_own(build),
        })
    };
    let dots: Vec<plot::Dot> = tuning.builds.iter().filter_map(point).collect();
    html! { div.plots { (plot::dots("Time against size under brotli; lower and further left is better", &dots, units::bytes)) } }
}

fn cases(record: &Record, view: &View, grid: &Grid, options: Options) -> Markup {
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
        (case::list(record, view, grid, has_ratios.then_some(&scale), options))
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
    html! { h2 { "Machine and versions" } (terms(facts.into_iter().chain(commits).chain(products))) }
}

fn terms(terms: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    html! { dl { @for (term, text) in terms { dt { (term) } dd { (printable(&text)) } } } }
}
