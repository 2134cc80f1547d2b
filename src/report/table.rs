//! For a terminal: the answer, the tables, and then what went wrong and what built the code.

use super::Style;
use super::view::{Cell, Grid, Tone, View, WIDTH, detail};
use crate::record::Record;
use crate::text;
use comfy_table::{Attribute, CellAlignment, Color, Table, presets};

/// In a table that is too wide, a name longer than this gets a line of its own. It is never cut or
/// folded, so that it can be searched for and copied.
const LONG_NAME: usize = 40;

pub fn render(record: &Record, style: Style) -> String {
    let View { answer, grids, messages, notes, .. } = View::of(record, style.verbose);
    let details = if style.verbose { detail::paragraphs(record) } else { Vec::new() };
    let paragraphs = [messages, details, notes]
        .map(|paragraphs| paragraphs.iter().map(|text| wrap(text)).collect::<String>());
    let answer: String = answer.iter().flat_map(|line| fold(line)).collect();
    let tables = grids.iter().map(|grid| columns(grid, style.colour));
    let sections = [answer].into_iter().chain(tables).chain(paragraphs);
    sections.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn fold(line: &str) -> impl Iterator<Item = String> {
    let options = textwrap::Options::new(WIDTH).subsequent_indent("    ").break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let options = options.word_separator(textwrap::WordSeparator::AsciiSpace);
    textwrap::wrap(line, options).into_iter().map(|line| format!("{line}\n"))
}

/// Lines after a paragraph's first are indented, so that a guest's text cannot pass for ours.
fn wrap(paragraph: &str) -> String {
    let text = text::printable_lines(paragraph, "  ");
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    // The first line stays whole, to be searched for, and so do quoted lines, to be pasted.
    let folded = |line: &str| match line.starts_with("    ") {
        true => format!("{line}\n"),
        false => fold(line).collect(),
    };
    [format!("{first}\n")].into_iter().chain(rest.lines().map(folded)).collect()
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

/// Aligned and without borders.
pub fn columns(grid: &Grid, colour: bool) -> String {
    let whole = aligned(grid, usize::MAX);
    let widths = whole.column_max_content_widths();
    let width: usize = widths.iter().map(|width| usize::from(*width) + 2).sum();
    let (longest_name, mut table) = match width > WIDTH + 2 {
        true => (LONG_NAME, aligned(grid, LONG_NAME)),
        false => (usize::MAX, whole),
    };
    if colour {
        table.enforce_styling();
    }
    let mut page: String = grid.title.iter().map(|title| text::printable(title) + "\n").collect();
    let names =
        grid.rows.iter().map(|row| row.first().filter(|name| is_longer(name, longest_name)));
    for (line, name) in table.lines().zip([None].into_iter().chain(names)) {
        page.extend(name.map(|name| text::printable(&name.text) + "\n"));
        page.extend([line.trim_end(), "\n"]);
    }
    page.extend(
        grid.notes.iter().flat_map(|note| fold(&text::printable(note)).collect::<Vec<_>>()),
    );
    page
}

fn is_longer(name: &Cell, longest: usize) -> bool {
    name.text.chars().count() > longest
}

/// It has one line for the headings and one for each row. Names longer than `longest_name` are left blank.
fn aligned(grid: &Grid, longest_name: usize) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).force_no_tty();
    let heading =
        |text| comfy_table::Cell::new(text::printable(text)).add_attribute(Attribute::Bold);
    table.set_header(grid.headings.iter().map(|own| heading(&own.text)));
    let shown = |(index, cell): (usize, &Cell)| match index == 0 && is_longer(cell, longest_name) {
        true => comfy_table::Cell::new(""),
        false => styled(cell),
    };
    table.add_rows(
        grid.rows.iter().map(|row| row.iter().enumerate().map(shown).collect::<Vec<_>>()),
    );
    for (column, heading) in table.column_iter_mut().zip(&grid.headings) {
        column.set_padding((0, 2));
        if heading.is_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}
