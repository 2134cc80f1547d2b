//! From timed batches to what they show.

mod doubts;
mod pattern;
mod samples;
mod summary;

pub use pattern::{Life, Pattern, Sensitivity};
pub use samples::{Block, Conditions, Samples};
pub use summary::{CONFIDENCE, summarise};
