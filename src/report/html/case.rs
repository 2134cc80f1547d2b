//! One case: a row that opens to its plots and figures.

use super::plot::{self, Scale, Series};
use super::table::{table, tone_class};
use super::{Options, terms};
use crate::record::{Batch, Case, Command, Comparison, Metric, Record, Variant, Verdict};
use crate::report::view::{self, Cell, detail, rows};
use crate::text::{printable, printable_lines};
use crate::units;
use maud::{Markup, html};

pub fn render(record: &Record, case: &Case, scale: &Scale, options: Options) -> Markup {
    let leaks = |own: &Variant| own.leak_bytes_per_op().is_some();
    let is_bad = case.variants.iter().any(|own| own.status.is_failure() || leaks(own))
        || case.comparisons.iter().any(|own| own.verdict == Some(Verdict::Worse));
    let is_warned = case.variants.iter().any(|variant| !variant.warnings.is_empty());
    let is_profiled = case.variants.iter().any(|variant| variant.profile.is_some());
    let highest = |values: &mut dyn Iterator<Item = f64>| values.reduce(f64::max);
    let of = |metrics: &[Metric]| {
        highest(
            &mut case
                .variants
                .iter()
                .filter_map(|own| metrics.iter().find_map(|metric| metric.of(own))),
        )
    };
    html! {
        details.case.bad-case[is_bad].warned-case[is_warned] open[is_profiled && record.cases.len() == 1]
            data-ratio=[highest(&mut case.comparisons.iter().filter_map(|own| own.ratio))]
            data-time=[of(&[Metric::Time, Metric::Compile])]
            data-memory=[of(&[Metric::Memory])]
        {
            summary {
                span.name { (printable(&case.name)) @if is_warned { span.doubtful title="has warnings" { " ⚠" } } }
                span.lines {
                    @if let Some(side) = case.only_in { span.line { "only in " (side) } }
                    @for variant in &case.variants { (variant_lines(record, case, variant, scale)) }
                }
            }
            div.body {
                @if let Some(address) = options.timeline_of { p { a href=(address(&case.name)) { "Timeline" } } }
                @for note in &case.notes { p { (printable(note)) } }
                @if is_profiled { @for grid in view::profile::grids(case, options.verbose) { (table(&grid)) } }
                (super::source::render(case))
                @if let Some(grid) = view::size::grid(case, true) { (table(&grid)) }
                div.plots { (plots(case)) }
                @for variant in &case.variants { (figures(variant)) }
            }
        }
    }
}

fn toned(cell: &Cell) -> Markup {
    html! { span.(tone_class(cell.tone)) { (printable(&cell.text)) } }
}

fn variant_lines(record: &Record, case: &Case, variant: &Variant, scale: &Scale) -> Markup {
    let comparisons: Vec<&Comparison> =
        case.comparisons.iter().filter(|own| own.subject == variant.role()).collect();
    let shown = |metric: Metric| {
        rows::figure(metric, variant).map(|figure| match metric {
            Metric::Time | Metric::Memory => figure,
            _ => format!("{} {figure}", metric.name()),
        })
    };
    let metrics: Vec<Metric> = match record.tool.command {
        Command::Compare => case.comparisons.iter().take(1).map(|own| own.metric).collect(),
        Command::Phases => vec![Metric::Compile, Metric::Instantiate],
        _ => vec![Metric::Time, Metric::Memory],
    };
    let is_gate = record.has_sides();
    let ratio = |comparison: &Comparison| {
        html! {
            span.ratio {
                @if is_gate {
                    (comparison.metric.name()) " " (rows::change(comparison).unwrap_or_default()) " " (toned(&rows::verdict(comparison.verdict)))
                } @else { (rows::ratio(comparison).unwrap_or_default()) }
                " " small.faint { (printable(&basis(comparison))) }
            }
            (plot::ratio(comparison, scale))
        }
    };
    html! {
        span.line {
            span { (printable(&variant.role().to_string())) }
            (toned(&rows::result(variant)))
            span.figures {
                (metrics.into_iter().filter_map(shown).collect::<Vec<_>>().join(" · "))
                @if let Some(leak) = variant.memory.as_ref().and_then(|memory| memory.leak) { " · " (toned(&view::growth(leak))) }
            }
            @for comparison in comparisons { (ratio(comparison)) }
        }
    }
}

/// What a ratio is taken against, and how sure its interval is.
fn basis(comparison: &Comparison) -> String {
    let confidence = match comparison.confidence {
        Some(own) if own < 1.0 => format!(", {} confidence", rows::certainty(own)),
        Some(_) => ", exact".to_owned(),
        None => String::new(),
    };
    format!("vs {}{confidence}", comparison.baseline)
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
        Scale::from_zero(ends(&memory, |point| point.1)),
    );
    html! {
        (plot::histograms("Time per operation of each batch", &batches))
        (plot::lines("Warm-up: time per operation, by operations made", &warmup, (&calls, units::whole), (&times, units::duration)))
        (plot::lines("Resident memory per iteration", &memory, (&iterations, units::whole), (&sizes, units::bytes)))
    }
}

fn figures(variant: &Variant) -> Markup {
    html! {
        h3 { (printable(&variant.role().to_string())) }
        @if let Some(message) = &variant.message { pre { (variant.status.name()) ": " (printable_lines(message, "")) } }
        @for warning in &variant.warnings { p.doubtful { "⚠ " (printable(warning)) } }
        @if let Some(grid) = view::phases::grid(variant, true, true) { (table(&grid)) }
        @if let Some(profile) = &variant.profile { (super::flame::render(profile)) }
        (terms(detail::lines(variant)))
    }
}
