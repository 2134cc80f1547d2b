//! Statistics as pure functions: no clock, no I/O.

mod growth;
mod interval;
mod modes;
mod paired;
mod sequential;
mod spread;
mod steps;
#[cfg(test)]
mod tests;

pub use growth::{FEWEST_READINGS, Growth};
pub use interval::{Estimate, MIN_ROUNDS, Standing, drifting_mean, geometric_mean, unpaired_ratio};
pub use modes::two_modes;
pub use paired::{Paired, paired_ratio};
pub use sequential::{
    Finding, Gate, Look, Looks, SAME_CONFIDENCE, over_placements, passes_as_untouched,
};
pub use spread::{Spread, mean, median, noise, percentile, sorted, steady_slope};
pub use steps::{SHORTEST_STRETCH, Sensitivity, Step, least_visible_step, steps};
