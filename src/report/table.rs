//! For a terminal: the tables, then what went wrong and what built the code.

use super::Style;
use super::view::{self, Cell, Grid, Tone, WIDTH, detail, notes};
use crate::record::Record;
use crate::text;
use comfy_table::{
    Attribute, CellAlignment, Color, ColumnConstraint, ContentArrangement, Table, Width, presets,
};

/// A name up to this long is never folded, even if the table then gets too wide.
const WHOLE_NAME: u16 = 40;

pub fn render(record: &Record, style: Style) -> String {
    let grids = view::grids(record, style.verbose);
    let details = if style.verbose { detail::paragraphs(record) } else { Vec::new() };
    let paragraphs = [notes::messages(record), details, notes::footer(record)]
        .map(|paragraphs| paragraphs.iter().map(|text| wrap(text)).collect::<String>());
    let sections = grids.iter().map(|grid| columns(grid, style.colour)).chain(paragraphs);
    sections.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn fold(line: &str) -> impl Iterator<Item = String> {
    let options = textwrap::Options::new(WIDTH).subsequent_indent("    ").break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(line, options).into_iter().map(|line| format!("{line}\n"))
}

/// Lines after a paragraph's first are indented, so that a guest's text cannot pass for ours.
fn wrap(paragraph: &str) -> String {
    let text = text::printable_lines(paragraph, "  ");
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    // The first line stays whole, to be searched for.
    [format!("{first}\n")].into_iter().chain(rest.lines().flat_map(fold)).collect()
}

fn styled(Cell { text, tone }: &Cell) -> comfy_table::Cell {
    let cell = comfy_table::Cell::new(text::printable(text));
    match tone {
        Tone::Plain => cell,
        Tone::Good => cell.fg(Color::DarkGreen),
        Tone::Doubtful => cell.fg(Color::DarkYellow),
        Tone::Bad => cell.fg(Color::DarkRed),
    }
}

/// Aligned and without borders. Only the first column folds to keep to the page's width.
pub fn columns(grid: &Grid, colour: bool) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).force_no_tty();
    table.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16 + 2);
    let heading =
        |text| comfy_table::Cell::new(text::printable(text)).add_attribute(Attribute::Bold);
    table.set_header(grid.headings.iter().map(|own| heading(&own.text)));
    table.add_rows(grid.rows.iter().map(|row| row.iter().map(styled).collect::<Vec<_>>()));
    let widest_name = table.column_max_content_widths().first().copied().unwrap_or(0);
    for (index, (column, heading)) in table.column_iter_mut().zip(&grid.headings).enumerate() {
        column.set_padding((0, 2));
        column.set_constraint(match index {
            0 if widest_name > WHOLE_NAME => {
                ColumnConstraint::LowerBoundary(Width::Fixed(WHOLE_NAME / 2))
            }
            _ => ColumnConstraint::ContentWidth,
        });
        if heading.is_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if colour {
        table.enforce_styling();
    }
    let title = grid.title.iter().map(|title| text::printable(title) + "\n");
    let notes = grid.notes.iter().flat_map(|note| fold(&text::printable(note)).collect::<Vec<_>>());
    title.chain([table.trim_fmt() + "\n"]).chain(notes).collect()
}
