//! A table's content, before any format has escaped or aligned it.

use crate::record::Comparison;

#[derive(Default)]
pub struct Grid {
    /// The place of the case that all of it is about.
    pub case: Option<usize>,
    /// What each of the first rows is about, in a table of all cases.
    pub subjects: Vec<Subject>,
    pub title: Option<String>,
    pub headings: Vec<Heading>,
    /// A row may be shorter than the headings.
    pub rows: Vec<Vec<Cell>>,
    /// Lines to go below it.
    pub notes: Vec<String>,
}

pub struct Subject {
    pub case: usize,
    pub comparison: Option<Comparison>,
}

pub struct Heading {
    pub text: String,
    pub is_numeric: bool,
}

pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Doubtful,
    Bad,
}

pub fn cell(content: impl AsRef<str>) -> Cell {
    toned(content.as_ref(), Tone::Plain)
}

pub fn toned(content: &str, tone: Tone) -> Cell {
    Cell { text: content.to_owned(), tone }
}

pub fn optional(content: Option<String>) -> Cell {
    cell(content.unwrap_or_default())
}

pub fn bytes(bytes: Option<u64>) -> Cell {
    optional(bytes.map(|bytes| crate::units::bytes(bytes as f64)))
}

impl Grid {
    /// A heading that starts with `>` is of a column of numbers.
    pub fn new(headings: &[&str]) -> Self {
        let heading = |text: &&str| Heading {
            text: text.trim_start_matches('>').into(),
            is_numeric: text.starts_with('>'),
        };
        Self { headings: headings.iter().map(heading).collect(), ..Self::default() }
    }

    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    pub fn of_case(self, case: usize) -> Self {
        Self { case: Some(case), ..self }
    }

    pub fn case_row(
        &mut self,
        case: usize,
        comparison: Option<&Comparison>,
        cells: impl IntoIterator<Item = Cell>,
    ) {
        self.subjects.push(Subject { case, comparison: comparison.cloned() });
        self.row(cells);
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0).round() + 0.0)
}
