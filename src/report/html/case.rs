//! The table of all cases, in which each case opens to its plots and figures.

use super::plot::{self, Scale, Series};
use super::table::{table, tone_class};
use super::{Options, flame, prose, source, terms};
use crate::record::{Batch, Case, Metric, Record, Variant, Verdict};
use crate::report::view::{Grid, View, detail};
use crate::text::{printable, printable_lines};
use crate::units;
use maud::{Markup, html};

pub fn list(
    record: &Record,
    view: &View,
    grid: &Grid,
    scale: Option<&Scale>,
    options: Options,
) -> Markup {
    let width = |column: usize| {
        let texts = grid
            .rows
            .iter()
            .filter_map(|row| Some(&row.get(column)?.text))
            .chain([&grid.headings[column].text]);
        format!(
            "minmax(0, {}fr) ",
            texts.map(|text| text.chars().count() + 1).max().unwrap_or(0).min(30)
        )
    };
    let columns: String = (1..grid.headings.len()).map(width).collect();
    let mut rows = vec![Vec::new(); record.cases.len()];
    grid.subjects.iter().enumerate().for_each(|(row, subject)| rows[subject.case].push(row));
    html! { div style={ "--columns:" (columns) @if scale.is_some() { " 11rem" } } {
        @if let Some(title) = &grid.title { p.caption { (printable(title)) } }
        @if scale.is_some() { p.faint { "Ratios and intervals: ▶ worse, ◀ better, ■ same, ◇ inconclusive" } }
        div.axis.row { span {} span.line {
            @for heading in &grid.headings[1..] { span.faint.cell { (printable(&heading.text)) } }
            @if let Some(scale) = scale { (plot::ratio_axis(scale)) }
        } }
        div #cases { @for (place, case) in record.cases.iter().enumerate() {
            @let lines = html! { @for row in &rows[place] { (line(grid, *row, &case.name, scale)) } };
            (render(record, view, place, lines, options))
        } }
        @for row in grid.subjects.len()..grid.rows.len() {
            @let name = &grid.rows[row][0].text;
            div.row { b { (printable(name)) } (line(grid, row, name, scale)) }
        }
    } }
}

/// A row without its first cell, where that only repeats `name`.
fn line(grid: &Grid, row: usize, name: &str, scale: Option<&Scale>) -> Markup {
    let (first, comparison) = (
        &grid.rows[row][0].text,
        grid.subjects.get(row).and_then(|subject| subject.comparison.as_ref()),
    );
    html! { span.line {
        @if !first.is_empty() && first != name { span.faint.whole { (printable(first)) } }
        @for (column, heading) in grid.headings.iter().enumerate().skip(1) {
            @let cell = grid.rows[row].get(column);
            span.cell.(cell.map_or("", |cell| tone_class(cell.tone))) data-heading=(printable(&heading.text)) {
                (printable(cell.map_or("", |cell| &cell.text)))
            }
        }
        @if let Some((comparison, scale)) = comparison.zip(scale) { (plot::ratio(comparison, scale)) }
    } }
}

fn render(record: &Record, view: &View, place: usize, lines: Markup, options: Options) -> Markup {
    let case = &record.cases[place];
    let is_bad = case
        .variants
        .iter()
        .any(|variant| variant.status.is_failure() || variant.leak_bytes_per_op().is_some())
        || case.comparisons.iter().any(|one| one.verdict == Some(Verdict::Worse));
    let (is_warned, is_profiled) = (
        view.warnings.cases.contains(&place),
        case.variants.iter().any(|variant| variant.profile.is_some()),
    );
    let highest =
        |of: fn(&Variant) -> Option<f64>| case.variants.iter().filter_map(of).reduce(f64::max);
    html! {
        details.case.bad-case[is_bad].warned-case[is_warned] open[is_profiled && record.cases.len() == 1]
            data-ratio=[case.comparisons.iter().filter_map(|one| one.ratio).reduce(f64::max)]
            data-time=[highest(|variant| Metric::Time.of(variant).or(Metric::Compile.of(variant)))]
            data-memory=[highest(|variant| variant.memory.as_ref().and_then(|memory| memory.peak()).map(|bytes| bytes as f64).or(Metric::Memory.of(variant)))]
        {
            summary.row {
                span.name { (printable(&case.name)) @if is_warned { span.doubtful title="has warnings" { " ⚠" } } }
                span { (lines) }
            }
            div.body {
                @if let Some(address) = options.timeline_of { p { a href=(address(&case.name)) { "Timeline" } } }
                @for grid in view.grids.iter().filter(|grid| grid.case == Some(place)) { (table(grid)) }
                (source::render(case))
                div.plots { (plots(case)) }
                @for variant in &case.variants { (figures(case, variant)) }
            }
        }
    }
}

fn plots(case: &Case) -> Markup {
    type Points = Vec<(f64, f64)>;
    let series = |points: &dyn Fn(&Variant) -> Option<Points>| -> Vec<Series> {
        let own = |(style, variant): (usize, &Variant)| {
            let points = points(variant).filter(|points| !points.is_empty())?;
            Some(Series { name: printable(&variant.role().to_string()), style, points })
        };
        case.variants.iter().enumerate().filter_map(own).collect()
    };
    let batches = series(&|variant| {
        let batches = variant.time.as_ref()?.rounds.iter().flatten();
        Some(batches.map(|batch| (Batch::ns_per_op(&[*batch]), 1.0)).collect())
    });
    let warmup = series(&|variant| {
        Some(
            variant
                .time
                .as_ref()?
                .warmup_curve
                .iter()
                .map(|(ops, ns)| (*ops as f64, *ns))
                .collect(),
        )
    });
    let memory = series(&|variant| {
        let samples = variant.memory.as_ref()?.iterations.iter().zip(1..);
        samples
            .map(|(sample, number)| Some((f64::from(number), sample.resident_bytes? as f64)))
            .collect()
    });
    let ends = |all: &[Series], of: fn(&(f64, f64)) -> f64| {
        all.iter().flat_map(|own| &own.points).map(of).collect::<Vec<_>>()
    };
    let [calls, times] = [|point: &(f64, f64)| point.0, |point: &(f64, f64)| point.1]
        .map(|of| Scale::logarithmic(ends(&warmup, of)));
    let (iterations, sizes) = (
        Scale::from_zero(ends(&memory, |point| point.0)),
        Scale::from_zero(ends(&memory, |point| point.1)).in_bytes(),
    );
    let growth = series(&|variant| Some(variant.memory.as_ref()?.growth_curve.clone()));
    let [made, grown] = [|point: &(f64, f64)| point.0, |point: &(f64, f64)| point.1]
        .map(|of| Scale::from_zero(ends(&growth, of)));
    html! {
        (plot::histograms("Time per operation of each batch", &batches))
        (plot::lines("Warm-up: time per operation, by operations made", &warmup, (&calls, units::whole), (&times, units::duration)))
        (plot::lines("Resident memory per iteration", &memory, (&iterations, units::whole), (&sizes, units::bytes)))
        (plot::lines("Growth in memory, by operations made", &growth, (&made, units::amount), (&grown.in_bytes(), units::bytes)))
    }
}

fn figures(case: &Case, variant: &Variant) -> Markup {
    let difference = case.differences.iter().find(|one| one.subject == variant.role());
    html! {
        h3 { (printable(&variant.role().to_string())) }
        @if let Some(message) = &variant.message { pre { (variant.status.name()) ": " (printable_lines(message, "")) } }
        @for warning in &variant.warnings { p.faint { (prose(&printable(warning))) } }
        @if let Some(profile) = &variant.profile { (flame::render(profile, difference)) }
        (terms(detail::lines(variant)))
    }
}
