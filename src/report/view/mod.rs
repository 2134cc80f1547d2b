//! What people are shown of a record. The terminal, Markdown and HTML each lay this out.

pub mod detail;
mod grid;
mod memory;
pub mod notes;
pub mod phases;
pub mod rows;

pub use grid::{Cell, Grid, Tone};
pub use memory::growth;

use crate::record::Record;

pub fn grids(record: &Record, verbose: bool) -> Vec<Grid> {
    match record.tool.command.as_str() {
        "run" => vec![rows::run(record)],
        "memory" => memory::grids(record),
        "phases" => phases::grids(record, verbose),
        "compare" => vec![rows::compare(record)],
        "list" => vec![rows::list(record)],
        _ => vec![rows::check(record)],
    }
}
