//! What people are shown of a record. The terminal, Markdown and HTML only lay this out.

mod answer;
mod causes;
pub mod detail;
mod grid;
pub mod lines;
mod memory;
pub mod notes;
mod phases;
pub mod profile;
mod ranking;
mod remedies;
pub mod rows;
mod size;
mod tuning;
pub mod warnings;

pub use grid::{Cell, Grid, Tone, cell, optional, percent, toned};
pub use memory::{growth, sparkline};

use crate::record::{Command, Record};
use warnings::Warnings;

/// The columns that text may take.
pub const WIDTH: usize = 100;

pub struct View {
    /// The few lines that answer what the command asks.
    pub answer: Vec<String>,
    pub grids: Vec<Grid>,
    /// Paragraphs on what went wrong.
    pub messages: Vec<String>,
    /// Paragraphs on what the figures rest on, and on what to do next.
    pub notes: Vec<String>,
    pub warnings: Warnings,
}

impl View {
    pub fn of(record: &Record, verbose: bool) -> Self {
        Self {
            answer: answer::lines(record),
            grids: grids(record, verbose),
            messages: notes::messages(record),
            notes: notes::footer(record),
            warnings: Warnings::of(record, verbose),
        }
    }

    /// With the record's own, which a terminal has shown as they came up.
    pub fn all_warnings(&self, record: &Record) -> Vec<String> {
        let is_new = |warning: &&String| !self.answer.contains(warning);
        record.warnings.iter().filter(is_new).chain(&self.warnings.paragraphs).cloned().collect()
    }
}

fn grids(record: &Record, verbose: bool) -> Vec<Grid> {
    let overview = match record.tool.command {
        _ if let Some(own) = &record.tuning => vec![tuning::grid(own, verbose)],
        _ if record.has_sides() => vec![rows::compare(record)],
        Command::Run | Command::Other(_) => {
            ranking::grid(record).into_iter().chain([rows::run(record)]).collect()
        }
        Command::Profile if record.variants().any(|variant| variant.time.is_some()) => {
            vec![rows::run(record)]
        }
        Command::Memory => memory::grids(record),
        Command::Phases => phases::grids(record, verbose),
        Command::List => vec![rows::list(record)],
        _ => vec![rows::check(record)],
    };
    let profiled = record
        .cases
        .iter()
        .enumerate()
        .filter(|(_, case)| case.variants.iter().any(|variant| variant.profile.is_some()));
    let profiles = profiled.flat_map(|(place, case)| {
        profile::grids(case, verbose).into_iter().map(move |grid| grid.of_case(place))
    });
    let mut sizes: Vec<Grid> =
        record.cases.iter().filter_map(|case| size::grid(case, verbose)).collect();
    sizes.dedup_by(|one, other| one.title == other.title);
    overview.into_iter().chain(sizes).chain(profiles).collect()
}
