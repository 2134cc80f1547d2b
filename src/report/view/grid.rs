//! Aligned columns without borders.

use crate::text;
use comfy_table::{
    Attribute, Cell, CellAlignment, Color, ColumnConstraint, ContentArrangement, Table, Width,
    presets,
};

/// A case name up to this long is never folded, even if the table then gets too wide.
const WHOLE_NAME: u16 = 40;

pub struct Grid(Table);

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Doubtful,
    Bad,
}

pub fn cell(content: impl AsRef<str>) -> Cell {
    Cell::new(text::printable(content.as_ref()))
}

pub fn toned(content: &str, tone: Tone) -> Cell {
    match tone {
        Tone::Plain => cell(content),
        Tone::Good => cell(content).fg(Color::DarkGreen),
        Tone::Doubtful => cell(content).fg(Color::DarkYellow),
        Tone::Bad => cell(content).fg(Color::DarkRed),
    }
}

impl Grid {
    /// A heading that starts with `>` is of a column of numbers, which is aligned to the right.
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).force_no_tty();
        table.set_header(
            headings.iter().map(|heading| {
                cell(heading.trim_start_matches('>')).add_attribute(Attribute::Bold)
            }),
        );
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    /// Keeps to the page's width by folding long case names.
    pub fn narrow(mut self) -> Self {
        self.0
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(super::WIDTH as u16 + 2);
        for column in self.0.column_iter_mut().skip(1) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
        self
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.0.add_row(cells.into_iter().collect::<Vec<_>>());
    }

    pub fn render(mut self, colour: bool) -> String {
        let widest = self.0.column_max_content_widths().first().copied().unwrap_or(0);
        if let Some(names) = self.0.column_mut(0).filter(|_| widest <= WHOLE_NAME) {
            names.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(widest + 2)));
        }
        if colour {
            self.0.enforce_styling();
        }
        self.0.trim_fmt() + "\n"
    }
}
