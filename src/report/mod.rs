//! From a record to text. A new format is one file, and one line in each `match` here.

mod file;
pub mod json;
mod table;

pub use file::{Output, replacement_for};

use crate::record::Record;
use anyhow::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub verbose: bool,
    pub colour: bool,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::Json => "json",
        }
    }

    pub fn render(self, record: &Record, style: Style) -> Result<String> {
        match self {
            Self::Table => Ok(table::render(record, style)),
            Self::Json => json::render(record),
        }
    }
}
