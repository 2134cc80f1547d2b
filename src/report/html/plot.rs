//! Plots as inline SVG. Series differ in dashes, and verdicts in shape, as well as in colour.

use crate::record::{Comparison, Verdict};
use crate::text::printable;
use crate::units;
use maud::{Markup, html};

const WIDTH: f64 = 340.0;
const HEIGHT: f64 = 150.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 26.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = HEIGHT - 22.0;
const STYLES: usize = 5;
const BINS: usize = 36;

pub struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
}

/// A scale, and how to write its values.
pub type Axis<'a> = (&'a Scale, fn(f64) -> String);

pub struct Series {
    pub name: String,
    pub style: usize,
    pub points: Vec<(f64, f64)>,
}

impl Scale {
    pub fn logarithmic(values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().filter(|value| value.is_normal() && *value > 0.0);
        let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.04).max(1.005);
        Self { low: low / margin, high: high * margin, is_logarithmic: true }
    }

    pub fn from_zero(values: impl IntoIterator<Item = f64>) -> Self {
        Self { low: 0.0, high: values.into_iter().fold(1.0, f64::max), is_logarithmic: false }
    }

    /// From 0 to 1.
    fn place(&self, value: f64) -> f64 {
        let stretch = |value: f64| {
            if self.is_logarithmic { value.max(f64::MIN_POSITIVE).ln() } else { value }
        };
        ((stretch(value) - stretch(self.low)) / (stretch(self.high) - stretch(self.low)))
            .clamp(0.0, 1.0)
    }

    /// Round values that lie at least `gap` apart, the roundest chosen first.
    fn ticks(&self, gap: f64) -> Vec<f64> {
        if !self.is_logarithmic {
            return vec![0.0, self.high / 2.0, self.high];
        }
        let decades = || {
            (self.low.log10().floor() as i32..=self.high.log10().floor() as i32)
                .map(|power| 10f64.powi(power))
        };
        let roundest = [100, 200, 500, 300, 150, 700]
            .into_iter()
            .chain([100, 10, 5, 1].into_iter().flat_map(|step| (100..1000).step_by(step)));
        let candidates = roundest
            .flat_map(|digits| decades().map(move |decade| f64::from(digits) * decade / 100.0));
        let mut ticks: Vec<f64> = Vec::new();
        for value in [1.0]
            .into_iter()
            .chain(candidates)
            .filter(|value| (self.low..=self.high).contains(value))
            .take(200)
        {
            if ticks.iter().all(|tick| (self.place(*tick) - self.place(value)).abs() >= gap) {
                ticks.push(value);
            }
        }
        ticks
    }

    fn percent(&self, value: f64) -> String {
        format!("{:.1}%", 4.0 + 92.0 * self.place(value))
    }
}

pub fn ratio_axis(scale: &Scale) -> Markup {
    html! { svg.ruler role="img" aria-label="logarithmic axis of ratios" {
        @for tick in scale.ticks(0.16) {
            text x=(scale.percent(tick)) y="12" text-anchor="middle" { ((tick * 1e6).round() / 1e6) "×" }
            line.grid x1=(scale.percent(tick)) x2=(scale.percent(tick)) y1="16" y2="22" {}
        }
    } }
}

pub fn ratio(comparison: &Comparison, scale: &Scale) -> Markup {
    let Some(ratio) = comparison.ratio else { return html! { span {} } };
    let (class, shape) = match comparison.verdict {
        Some(Verdict::Worse) => ("bad", "M-4-5L5 0L-4 5Z"),
        Some(Verdict::Better) => ("good", "M4-5L-5 0L4 5Z"),
        Some(Verdict::Same) => ("", "M-4-4H4V4H-4Z"),
        _ => ("doubtful hollow", "M0-5L5 0L0 5L-5 0Z"),
    };
    html! { svg.ruler.(class) aria-hidden="true" {
        line.grid x1=(scale.percent(1.0)) x2=(scale.percent(1.0)) y2="22" {}
        @if let Some((low, high)) = comparison.low.zip(comparison.high) {
            line.interval x1=(scale.percent(low)) x2=(scale.percent(high)) y1="11" y2="11" {}
        }
        svg x=(scale.percent(ratio)) y="11" { path.mark d=(shape) {} }
    } }
}

fn across(scale: &Scale, value: f64) -> f64 {
    (LEFT + (RIGHT - LEFT) * scale.place(value)).round()
}

fn figure(title: &str, (scale, label): Axis, content: Markup, legend: &[Series]) -> Markup {
    html! { figure {
        figcaption { (title) }
        svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
            @for tick in scale.ticks(0.3) {
                line.grid x1=(across(scale, tick)) x2=(across(scale, tick)) y1=(TOP) y2=(BOTTOM + 4.0) {}
                text x=(across(scale, tick)) y=(HEIGHT - 5.0) text-anchor="middle" { (label(tick)) }
            }
            (content)
        }
        @for series in legend {
            span.key { svg aria-hidden="true" { path.series.{ "s" (series.style % STYLES) } d="M0 5H26" {} } (series.name) }
        }
    } }
}

pub fn lines(title: &str, all: &[Series], x: Axis, (y, label): Axis) -> Markup {
    const MOST_POINTS: usize = 120;
    let up = |value| (BOTTOM - (BOTTOM - TOP) * y.place(value)).round();
    let path = |series: &Series| {
        let points = series.points.iter().step_by(series.points.len().div_ceil(MOST_POINTS).max(1));
        let points: Vec<String> =
            points.map(|(at, value)| format!("{} {}", across(x.0, *at), up(*value))).collect();
        // The last step makes even a single point visible.
        format!("M{}h1", points.join("L"))
    };
    let content = html! {
        @for tick in y.ticks(0.3) {
            line.grid x1=(LEFT) x2=(RIGHT) y1=(up(tick)) y2=(up(tick)) {}
            text x=(LEFT - 5.0) y=(up(tick) + 4.0) text-anchor="end" { (label(tick)) }
        }
        @for series in all { path.series.{ "s" (series.style % STYLES) } d=(path(series)) {} }
    };
    html! { @if !all.is_empty() { (figure(title, x, content, all)) } }
}

/// A row for each series, over one axis. Only the first number of each point counts.
pub fn histograms(title: &str, all: &[Series]) -> Markup {
    let scale =
        Scale::logarithmic(all.iter().flat_map(|series| &series.points).map(|point| point.0));
    let row_height = (BOTTOM - TOP) / all.len() as f64;
    let bars = |series: &Series, floor: f64| -> String {
        let mut counts = [0.0f64; BINS];
        for (value, _) in &series.points {
            counts[((scale.place(*value) * BINS as f64) as usize).min(BINS - 1)] += 1.0;
        }
        let (tallest, width) =
            (counts.into_iter().fold(1.0, f64::max), (RIGHT - LEFT) / BINS as f64);
        let bar = |(bin, count): (usize, f64)| {
            let height = (count / tallest * row_height * 0.85).max(1.5);
            format!(
                "M{} {floor:.0}v-{height:.1}h{}V{floor:.0}",
                LEFT + bin as f64 * width,
                width - 1.0
            )
        };
        counts.into_iter().enumerate().filter(|(_, count)| *count > 0.0).map(bar).collect()
    };
    let content = html! { @for (row, series) in all.iter().enumerate() {
        @let floor = TOP + row_height * (row + 1) as f64;
        text x="0" y=((floor - row_height / 2.0).round()) { (series.name) }
        path.bars.{ "s" (series.style % STYLES) } d=(bars(series, floor)) {}
    } };
    html! { @if !all.is_empty() { (figure(title, (&scale, units::duration), content, &[])) } }
}

/// One point of a timeline. Without a value, it failed.
pub struct Mark {
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub label: String,
    pub detail: String,
    pub link: String,
}

/// `steps` are the first point at each new level, and what to write there.
pub fn timeline(marks: &[Mark], steps: &[(usize, String)], label: fn(f64) -> String) -> Markup {
    let (left, right, top, bottom) = (70.0, 970.0, 22.0, 210.0);
    let values = || marks.iter().filter_map(|mark| mark.value);
    let scale = Scale::logarithmic(values().flat_map(|value| [value / 1.03, value * 1.03]));
    let pitch = (right - left) / marks.len().max(1) as f64;
    let across = |index: f64| (10.0 * (left + pitch * (index + 0.5))).round() / 10.0;
    let up = |value| (bottom - (bottom - top) * scale.place(value)).round();
    html! { div.scrolls { svg.timeline viewBox="0 0 1000 240" role="img" aria-label="timeline, with the oldest commit on the left" {
        @for tick in scale.ticks(0.2) {
            line.grid x1=(left) x2=(right) y1=(up(tick)) y2=(up(tick)) {}
            text x=(left - 6.0) y=(up(tick) + 4.0) text-anchor="end" { (label(tick)) }
        }
        @for (index, mark) in marks.iter().enumerate() {
            @let x = across(index as f64);
            @if let Some((low, high)) = mark.interval {
                line.band x1=(x) x2=(x) y1=(up(low)) y2=(up(high)) stroke-width=(format!("{:.1}", pitch.min(6.0))) {}
            }
            a href=(mark.link) {
                title { (printable(&mark.label)) ": " (mark.detail) }
                @if let Some(value) = mark.value { circle cx=(x) cy=(up(value)) r=(format!("{:.1}", (pitch / 2.0).clamp(1.5, 3.5))) {} }
                @else { text.failed x=(x) y=(bottom + 10.0) text-anchor="middle" { "✕" } }
            }
            @if index % marks.len().div_ceil(8) == 0 { text x=(x) y="234" text-anchor="middle" { (printable(&mark.label)) } }
        }
        @for (index, size) in steps {
            @let x = across(*index as f64 - 0.5);
            line.step x1=(x) x2=(x) y1=(top - 4.0) y2=(bottom) {}
            text.size x=(x) y="12" text-anchor="middle" { (size) }
        }
    } } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_ratio_and_its_inverse_lie_equally_far_from_one() {
        let scale = Scale::logarithmic([0.25, 4.0]);
        assert!((scale.place(2.0) + scale.place(0.5) - 2.0 * scale.place(1.0)).abs() < 1e-12);
        assert_eq!(scale.ticks(0.2)[..3], [1.0, 2.0, 0.5]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn every_value_has_a_place_and_every_scale_a_tick(values in prop::collection::vec(0.0..1e12, 0..4)) {
            let scale = Scale::logarithmic(values.clone());
            prop_assert!(values.iter().all(|value| (0.0..=1.0).contains(&scale.place(*value))));
            prop_assert!(!scale.ticks(0.3).is_empty());
        }
    }
}
