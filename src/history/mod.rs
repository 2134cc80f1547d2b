//! Stored run sets: their database, what they say over time, and the server that shows them.

pub mod archive;
mod change;
mod combine;
mod database;
mod point;
mod query;
mod run_set;
mod save;
pub mod serve;
pub mod timeline;
mod trend;
pub mod upload;
pub mod view;

pub use database::{Address, Store};
pub use point::Point;
pub use query::Scope;
pub use run_set::RunSet;
pub use save::{Refusal, Saved};
pub use trend::Trend;

/// Runs database work from code that is not asynchronous. No thread is left to disturb a measurement.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
