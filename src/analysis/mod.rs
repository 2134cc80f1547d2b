//! From figures to verdicts and warnings, and from records to records. Nothing here measures, reads
//! or writes.

pub mod bisection;
pub mod difference;
pub mod fuel;
mod inlining;

pub mod lines;
pub mod merge;
pub mod outcome;
pub mod ranking;
pub mod ratio;
pub mod sides;
pub mod snapshot;
pub mod stored;
pub mod time;
pub mod tuning;
pub mod warning;
