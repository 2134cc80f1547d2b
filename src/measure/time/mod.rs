//! Times the variants of one case together. `docs/method.md` explains the method.
//!
//! Read `schedule.rs` first. It runs the rounds that `plan.rs` sizes from what `calibration.rs`
//! found, and reaches workers only through the traits in `workers.rs`.

mod calibration;
mod cost;
mod goal;
mod group;
mod live;
mod plan;
mod schedule;
pub mod settle;
#[cfg(test)]
mod simulated;
pub mod start;
#[cfg(test)]
mod tests;
mod until;
mod workers;

pub use cost::missing_loop;
pub use goal::{Budget, Goal};
pub use live::Live;
pub use schedule::Schedule;
pub use until::{Judging, against, until_precise};
