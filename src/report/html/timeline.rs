//! The plot of a figure over commits. It takes the width of the screen, and its text keeps its size.

use super::plot::Scale;
use crate::text::printable;
use maud::{Markup, html};

const PLOT_HEIGHT: f64 = 180.0;
const LINE_HEIGHT: f64 = 15.0;
/// The share of a phone's plot that a step's label takes.
const LABEL_SHARE: f64 = 0.24;
/// Steps that are denser than this get no label. The table below the plot has them all.
const MOST_LABEL_LINES: usize = 4;

/// One run set. Without a value, it failed.
pub struct Mark {
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub label: String,
    pub detail: String,
    pub link: String,
}

/// `steps` are the first point at each new level, in order, and what to write there.
pub fn render(
    marks: &[Mark],
    steps: &[(usize, String)],
    label: fn(f64) -> String,
    is_in_bytes: bool,
) -> Markup {
    let values = marks.iter().filter_map(|mark| mark.value);
    let scale = match values.clone().any(|value| value == 0.0) {
        true => Scale::from_zero(values),
        false => Scale::logarithmic(values.flat_map(|value| [value / 1.03, value * 1.03])),
    };
    let scale = if is_in_bytes { scale.in_bytes() } else { scale };
    let share = |index: f64| (index + 0.5) / marks.len().max(1) as f64;
    let percent = |share: f64| format!("{:.2}%", 100.0 * share);
    let step_share = |index: usize| share(index as f64 - 0.5);
    let centres: Vec<f64> = (steps.iter())
        .map(|(index, _)| step_share(*index).clamp(LABEL_SHARE / 2.0, 1.0 - LABEL_SHARE / 2.0))
        .collect();
    let lines = label_lines(&centres);
    let top = 10.0 + LINE_HEIGHT * lines.iter().flatten().max().map_or(0, |line| line + 1) as f64;
    let bottom = top + PLOT_HEIGHT;
    let up = |value| (bottom - PLOT_HEIGHT * scale.place(value)).round();
    let radius = if marks.len() > 100 { 1.5 } else { 3.5 };
    html! { div.timeline { svg height=(bottom + 36.0) role="img" aria-label="timeline, with the oldest commit on the left" {
        @for tick in scale.ticks(0.2) {
            line.grid x2="100%" y1=(up(tick)) y2=(up(tick)) {}
            text x="-6" y=(up(tick) + 4.0) text-anchor="end" { (label(tick)) }
        }
        @for (index, mark) in marks.iter().enumerate() {
            @let x = percent(share(index as f64));
            @if let Some((low, high)) = mark.interval {
                line.band x1=(x) x2=(x) y1=(up(low)) y2=(up(high)) stroke-width=(radius) {}
                @if !scale.holds(high) { svg x=(x) y=(top) { path.clipped d="M-4 0L0-6L4 0Z" {} } }
                @if !scale.holds(low) { svg x=(x) y=(bottom) { path.clipped d="M-4 0L0 6L4 0Z" {} } }
            }
            a href=(mark.link) {
                title { (printable(&mark.label)) ": " (mark.detail) }
                @if let Some(value) = mark.value { circle cx=(x) cy=(up(value)) r=(radius) {} }
                @else { svg x=(x) y=(bottom + 12.0) { path.failed d="M-4-4L4 4M-4 4L4-4" {} } }
            }
        }
        @for (((index, size), line), centre) in steps.iter().zip(lines).zip(centres) {
            @let x = percent(step_share(*index));
            line.step x1=(x) x2=(x) y1=(top - 4.0) y2=(bottom) {}
            @if let Some(line) = line {
                text.size x=(percent(centre)) y=(top - 8.0 - LINE_HEIGHT * line as f64) text-anchor="middle" { (size) }
            }
        }
        @if let [first, _, ..] = marks { text y=(bottom + 32.0) { (printable(&first.label)) } }
        @if let Some(last) = marks.last() { text x="100%" y=(bottom + 32.0) text-anchor="end" { (printable(&last.label)) } }
    } } }
}

/// For each label, the lowest line on which it covers no other.
fn label_lines(centres: &[f64]) -> Vec<Option<usize>> {
    let mut latest = [f64::NEG_INFINITY; MOST_LABEL_LINES];
    let place = |centre: &f64| {
        let line = latest.iter().position(|other| centre - other >= LABEL_SHARE)?;
        latest[line] = *centre;
        Some(line)
    };
    centres.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn near_labels_take_other_lines() {
        let lines = super::label_lines(&[0.2, 0.21, 0.22, 0.23, 0.24, 0.7]);
        assert_eq!(lines, [Some(0), Some(1), Some(2), Some(3), None, Some(0)]);
    }
}
