//! A grid as a table. On a narrow screen each row is a card, whose cells carry their headings.

use crate::report::view::{Grid, Tone};
use crate::text::printable;
use maud::{Markup, html};

pub fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
    }
}

pub fn table(grid: &Grid) -> Markup {
    table_with(grid, |_, _| None)
}

/// `special` may give other content for the cell in a row and under a heading.
pub fn table_with(grid: &Grid, special: impl Fn(usize, &str) -> Option<Markup>) -> Markup {
    html! {
        @if let Some(title) = &grid.title { p.caption { (printable(title)) } }
        div.scrolls { table {
            tr.headings { @for heading in &grid.headings {
                th.number[heading.is_numeric] { (printable(&heading.text)) }
            } }
            @for (index, row) in grid.rows.iter().enumerate() { tr {
                @for (column, heading) in grid.headings.iter().enumerate() {
                    @let (text, tone) = row.get(column).map_or(("", Tone::Plain), |own| (&own.text, own.tone));
                    @let classes = [if heading.is_numeric { "number" } else { "" }, tone_class(tone)];
                    td class=(classes.join(" ").trim()) data-heading=(printable(&heading.text)) {
                        (special(index, &heading.text).unwrap_or_else(|| html! { (printable(text)) }))
                    }
                }
            } }
        } }
        @for note in &grid.notes { p { (super::prose(&printable(note))) } }
    }
}
