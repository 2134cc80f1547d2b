//! Plots as inline SVG. Series differ in dashes, and verdicts in shape, as well as in colour.

use crate::record::{Comparison, Verdict};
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
    /// What its values are written in, such as 1024 for KiB. Ticks are round in that.
    unit: f64,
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
        Self { low: low / margin, high: high * margin, is_logarithmic: true, unit: 1.0 }
    }

    pub fn from_zero(values: impl IntoIterator<Item = f64>) -> Self {
        Self {
            low: 0.0,
            high: values.into_iter().fold(1.0, f64::max),
            is_logarithmic: false,
            unit: 1.0,
        }
    }

    pub fn in_bytes(self) -> Self {
        Self { unit: 1024f64.powi(self.high.max(1.0).log(1024.0) as i32), ..self }
    }

    pub(super) fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// From 0 to 1.
    pub(super) fn place(&self, value: f64) -> f64 {
        let stretch = |value: f64| {
            if self.is_logarithmic { value.max(f64::MIN_POSITIVE).ln() } else { value }
        };
        ((stretch(value) - stretch(self.low)) / (stretch(self.high) - stretch(self.low)))
            .clamp(0.0, 1.0)
    }

    /// Round values that lie at least `gap` apart, the roundest chosen first.
    pub(super) fn ticks(&self, gap: f64) -> Vec<f64> {
        if !self.is_logarithmic {
            let decade = self.unit * 10f64.powf((self.high / self.unit * gap).log10().floor());
            let step = [1.0, 2.0, 5.0, 10.0]
                .map(|digit| digit * decade)
                .into_iter()
                .find(|step| *step >= self.high * gap)
                .unwrap_or(self.high)
                .max(1.0);
            return (0..)
                .map(|count| f64::from(count) * step)
                .take_while(|tick| *tick <= self.high)
                .collect();
        }
        let decades = || {
            let [low, high] =
                [self.low, self.high].map(|end| (end / self.unit).log10().floor() as i32);
            (low..=high).map(|power| self.unit * 10f64.powi(power))
        };
        let roundest = [100, 200, 500, 300, 150, 700]
            .into_iter()
            .chain([100, 10, 5, 1].into_iter().flat_map(|step| (100..1000).step_by(step)));
        let candidates = roundest
            .flat_map(|digits| decades().map(move |decade| f64::from(digits) * decade / 100.0));
        let mut ticks: Vec<f64> = Vec::new();
        for value in
            [1.0].into_iter().chain(candidates).filter(|value| self.holds(*value)).take(200)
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
        @for tick in scale.ticks(0.24) {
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
            @if !scale.holds(low) { svg x=(scale.percent(low)) y="11" { path.beyond d="M0-5L-5 0L0 5" {} } }
            @if !scale.holds(high) { svg x=(scale.percent(high)) y="11" { path.beyond d="M0-5L5 0L0 5" {} } }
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

pub struct Dot {
    pub at: (f64, f64),
    pub interval: Option<(f64, f64)>,
    pub name: String,
    /// It gets a number, which the legend explains.
    pub is_prominent: bool,
}

/// Ratios against another figure.
pub fn dots(title: &str, all: &[Dot], label: fn(f64) -> String) -> Markup {
    let x = Scale::logarithmic(all.iter().map(|dot| dot.at.0)).in_bytes();
    let ends = all.iter().filter_map(|dot| dot.interval).flat_map(|(low, high)| [low, high]);
    let y = Scale::logarithmic(all.iter().map(|dot| dot.at.1).chain(ends).chain([0.95, 1.05]));
    let up = |value| (BOTTOM - (BOTTOM - TOP) * y.place(value)).round();
    let prominent = || all.iter().filter(|dot| dot.is_prominent).zip(1..);
    let content = html! {
        @for tick in y.ticks(0.25) {
            line.grid x1=(LEFT) x2=(RIGHT) y1=(up(tick)) y2=(up(tick)) {}
            text x=(LEFT - 9.0) y=(up(tick) + 4.0) text-anchor="end" { (units::significant(tick)) "×" }
        }
        @for (at, (low, high)) in all.iter().filter_map(|dot| Some((across(&x, dot.at.0), dot.interval?))) {
            line.series.s1 x1=(at) x2=(at) y1=(up(low)) y2=(up(high)) {}
        }
        @for dot in all { circle.bars.s0 cx=(across(&x, dot.at.0)) cy=(up(dot.at.1)) r="2.5" { title { (dot.name) } } }
        @for (dot, number) in prominent() {
            circle.bars.s1 cx=(across(&x, dot.at.0)) cy=(up(dot.at.1)) r="7" { title { (dot.name) } }
            text.inverse x=(across(&x, dot.at.0)) y=(up(dot.at.1) + 4.0) text-anchor="middle" { (number) }
        }
    };
    html! { @if !all.is_empty() { (figure(title, (&x, label), content, &[])) ol { @for (dot, _) in prominent() { li { (dot.name) } } } } }
}

/// A row for each series, over one axis. Only the first number of each point counts.
pub fn histograms(title: &str, all: &[Series]) -> Markup {
    let scale =
        Scale::logarithmic(all.iter().flat_map(|series| &series.points).map(|point| point.0));
    let (row_height, floor) = (30.0, 30.0);
    let bars = |series: &Series| -> String {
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
    let ticks = scale.ticks(0.3);
    html! { @if !all.is_empty() { figure {
        figcaption { (title) }
        @for series in all {
            div.faint { (series.name) }
            svg.plot viewBox={ "0 0 " (WIDTH) " " (row_height) } role="img" aria-label=(series.name) {
                @for tick in &ticks { line.grid x1=(across(&scale, *tick)) x2=(across(&scale, *tick)) y2=(floor) {} }
                path.bars.{ "s" (series.style % STYLES) } d=(bars(series)) {}
            }
        }
        svg.plot viewBox={ "0 0 " (WIDTH) " 18" } aria-hidden="true" {
            @for tick in ticks { text x=(across(&scale, tick)) y="13" text-anchor="middle" { (units::duration(tick)) } }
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
