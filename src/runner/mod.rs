//! What each command does with one case: which variants, which measurements, and then the record.

mod bless;
pub mod check;
pub mod compare;
mod context;
pub mod profile;
pub mod run;
pub mod snapshot;
pub mod tune;
mod what_if;

pub use context::{Asked, Runner};
