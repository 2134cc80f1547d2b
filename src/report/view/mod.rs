//! What people are shown of a record. The terminal, Markdown and HTML each lay this out.

pub mod detail;
mod grid;
mod memory;
pub mod notes;
pub mod phases;
pub mod profile;
pub mod rows;

pub use grid::{Cell, Grid, Tone, cell, optional, toned};
pub use memory::{growth, sparkline};

use crate::record::{Case, Command, Record};

/// The columns that text may take.
pub const WIDTH: usize = 100;

pub fn grids(record: &Record, verbose: bool) -> Vec<Grid> {
    let overview = match record.tool.command {
        _ if record.has_sides() => vec![rows::compare(record)],
        Command::Run | Command::Other(_) => vec![rows::run(record)],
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
    overview.into_iter().chain(profiles).collect()
}
