//! A flame graph, with callers above their callees. The frames are not nested, since a browser
//! flattens what is nested too deeply.

use crate::record::{Difference, Kind, Profile, Stack};
use crate::text::printable;
use maud::{Markup, html};

/// With a `difference`, each function has the colour of its own part in that.
pub fn render(profile: &Profile, difference: Option<&Difference>) -> Markup {
    let mut stacks: Vec<&Stack> = profile.stacks.iter().collect();
    stacks.sort_by(|one, other| one.frames.cmp(&other.frames));
    let (mut frames, mut pending) = (Vec::new(), vec![(&stacks[..], 0, 0.0)]);
    while let Some((stacks, depth, mut start)) = pending.pop() {
        for group in stacks.chunk_by(|one, other| one.frames.get(depth) == other.frames.get(depth))
        {
            let width =
                group.iter().map(|stack| stack.samples as f64).sum::<f64>() / profile.samples();
            if let Some(frame) = group[0].frames.get(depth) {
                frames.push((frame, depth, start, width));
                pending.push((group, depth + 1, start));
            }
            start += width;
        }
    }
    let colour = |name: &str| {
        let part = difference?.parts.iter().find(|part| part.name == name)?;
        let (gap, colour) = (
            part.subject_ns - part.baseline_ns,
            if part.subject_ns > part.baseline_ns { "bad" } else { "s1" },
        );
        let strength = 15.0 + 45.0 * gap.abs() / part.subject_ns.max(part.baseline_ns);
        (gap.abs() > part.margin_ns).then(|| {
            format!(";background:color-mix(in srgb,var(--{colour}) {strength:.0}%,var(--page))")
        })
    };
    html! { @if let Some(deepest) = frames.iter().map(|frame| frame.1).max() {
        figure.flame.compared[difference.is_some()] {
            figcaption {
                "Flame graph of " (profile.samples()) " samples. Hatched frames are libc or the host. "
                @if let Some(difference) = difference {
                    "A red function takes longer than on " (printable(&difference.baseline.to_string())) ", and a blue one less."
                }
            }
            div.controls hidden { label { "Search " input type="search"; } output {} span.faint { "Click a frame to zoom, and one above it to go back." } }
            div.frames style={ "--depth:" (deepest + 1) } { @for (frame, depth, start, width) in frames {
                @let name = printable(&frame.name);
                span.outside[frame.kind != Kind::Own] title={ (name) ": " (format!("{:.1}", 100.0 * width)) "%" }
                    style={ (format!("--depth:{depth};--start:{start:.6};--width:{width:.6}")) (colour(&frame.name).unwrap_or_default()) } { (name) }
            } }
        }
    } }
}
