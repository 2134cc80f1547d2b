//! What people are shown of a record. The terminal, Markdown and HTML each lay this out.

pub mod answer;
mod causes;
pub mod detail;
mod grid;
pub mod lines;
mod memory;
pub mod notes;
pub mod phases;
pub mod profile;
pub mod ranking;
mod remedies;
pub mod rows;
pub mod size;
pub mod tuning;
pub mod warnings;

pub use grid::{Cell, Grid, Tone, cell, optional, toned};
pub use memory::{growth, sparkline};

use crate::record::{Case, Command, Record};

/// The columns that text may take.
pub const WIDTH: usize = 100;

pub fn grids(record: &Record, verbose: bool) -> Vec<Grid> {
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
    let is_profiled = |case: &&Case| case.variants.iter().any(|variant| variant.profile.is_some());
    let profiles =
        record.cases.iter().filter(is_profiled).flat_map(|case| profile::grids(case, verbose));
    let mut sizes: Vec<Grid> =
        record.cases.iter().filter_map(|case| size::grid(case, verbose)).collect();
    sizes.dedup_by(|one, other| one.title == other.title);
    overview.into_iter().chain(sizes).chain(profiles).collect()
}
