//! From a record to text. A new format is one file, and one line in `Format` and in its `render`.

mod export;
mod file;
pub mod html;
mod markdown;
mod table;
pub mod view;

pub use file::Output;
pub use table::columns;
pub use view::notes::regression;
pub use view::warnings::Warnings;

use crate::record::{Record, json};
use anyhow::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Html,
    Csv,
    Junit,
    Graal,
    Mx,
    Jmh,
    Golem,
    Gobench,
    Bencher,
    GithubActionBenchmark,
    Speedscope,
}

const EXTENSIONS: [(&str, Format); 6] = [
    ("txt", Format::Table),
    ("json", Format::Json),
    ("md", Format::Markdown),
    ("html", Format::Html),
    ("csv", Format::Csv),
    ("xml", Format::Junit),
];

#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    pub verbose: bool,
    pub colour: bool,
}

impl Format {
    pub fn render(self, record: &Record, style: Style) -> Result<String> {
        Ok(match self {
            Self::Table => table::render(record, style),
            Self::Json => json::render(record)?,
            Self::Markdown => markdown::render(record, style.verbose),
            Self::Html => html::render(record, style.verbose),
            Self::Csv => export::csv::render(record)?,
            Self::Junit => export::junit::render(record),
            Self::Graal => export::graal::render(record),
            Self::Mx => export::mx::render(record),
            Self::Jmh => export::jmh::render(record),
            Self::Golem => export::golem::render(record),
            Self::Gobench => export::gobench::render(record),
            Self::Speedscope => export::speedscope::render(record),
            Self::Bencher => export::bencher::render(record),
            Self::GithubActionBenchmark => export::github_action::render(record),
        })
    }
}
