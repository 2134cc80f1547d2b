//! The sampled source, with each line's figures beside it.

use crate::record::{Case, Line};
use crate::report::view::percent;
use crate::text::printable;
use crate::units::duration;
use maud::{Markup, html};

pub fn render(case: &Case) -> Markup {
    let compared = case
        .differences
        .iter()
        .map(|one| (format!("{}, then {}", one.subject, one.baseline), &one.lines));
    let alone = case
        .variants
        .iter()
        .filter_map(|variant| Some((variant.role().to_string(), &variant.profile.as_ref()?.lines)));
    let has_text = |(_, lines): &(String, &Vec<Line>)| lines.iter().any(|line| line.text.is_some());
    let mut all: Vec<_> = compared.filter(has_text).collect();
    if all.is_empty() {
        all.extend(alone.filter(has_text));
    }
    html! { @for (title, lines) in all { h3 { "Source, with the time on " (printable(&title)) } (listing(lines)) } }
}

fn listing(lines: &[Line]) -> Markup {
    let mut sorted: Vec<&Line> = lines.iter().collect();
    // The file with the first line comes first.
    sorted.sort_by_key(|line| (lines.iter().position(|other| other.file == line.file), line.line));
    let time = |ns: Option<f64>| ns.filter(|ns| *ns > 0.0).map(duration).unwrap_or_default();
    html! { @for file in sorted.chunk_by(|one, other| one.file == other.file) {
        p.caption { (printable(&file[0].file)) }
        div.scrolls { @for stretch in file.chunk_by(|one, next| next.line.checked_sub(one.line) == Some(1)) {
            div.source { @for line in stretch { div.blamed[line.share.is_some()] title=(printable(&line.function)) {
                span.faint { (line.line) }
                span { (time(Some(line.ns))) }
                span { (time(line.baseline_ns)) }
                span { (line.share.map(percent).unwrap_or_default()) }
                code { (printable(line.text.as_deref().unwrap_or_default())) }
            } } }
        } }
    } }
}
