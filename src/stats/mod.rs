//! Statistics as pure functions: no clock, no I/O.

mod growth;
mod interval;
mod sequential;
mod shape;
mod spread;
mod steps;
#[cfg(test)]
mod tests;

pub use growth::{FEWEST_READINGS, Growth};
pub use interval::{Estimate, MIN_ROUNDS, Standing, geometric_mean, levelled, unpaired_ratio};
pub use sequential::{Gate, Looks};
pub use shape::{Course, Stretch, is_steady, lies_between, two_modes};
pub use spread::{Spread, mean, median, percentile, slope, sorted};
pub use steps::{Step, steps};
