//! A flame graph, with callers above their callees.

use crate::record::{Kind, Profile, Stack};
use crate::text::printable;
use maud::{Markup, html};

/// A narrower frame could not be seen.
const LEAST_SHARE: f64 = 0.003;
const DEEPEST: usize = 60;

pub fn render(profile: &Profile) -> Markup {
    let mut stacks: Vec<&Stack> = profile.stacks.iter().collect();
    stacks.sort_by(|a, b| a.frames.cmp(&b.frames));
    html! { @if !stacks.is_empty() {
        figure.flame {
            figcaption { "Flame graph of " (profile.samples()) " samples. Hatched frames are libc or the host." }
            (row(&stacks, 0, profile.samples()))
        }
    } }
}

/// The frames at one depth, of stacks that are equal above it.
fn row(stacks: &[&Stack], depth: usize, all_samples: f64) -> Markup {
    let samples = |stacks: &[&Stack]| stacks.iter().map(|stack| stack.samples as f64).sum::<f64>();
    let groups = stacks.chunk_by(|a, b| a.frames.get(depth) == b.frames.get(depth));
    let visible =
        groups.filter(|group| depth < DEEPEST && samples(group) >= LEAST_SHARE * all_samples);
    html! { div.frames {
        @for (frame, group) in visible.filter_map(|group| Some((group[0].frames.get(depth)?, group))) {
            @let name = printable(&frame.name);
            div style={ "width:" (format!("{:.2}", 100.0 * samples(group) / samples(stacks))) "%" } {
                span.outside[frame.kind != Kind::Own] title={ (name) ": " (format!("{:.1}", 100.0 * samples(group) / all_samples)) "%" } { (name) }
                (row(group, depth + 1, all_samples))
            }
        }
    } }
}
