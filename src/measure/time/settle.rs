//! Warms up a worker whose engine compiles in tiers, until its calls stop getting quicker.

use crate::stop::Stop;
use crate::worker::protocol::{MOST_OPS, Timing};

/// A batch this long shows its time well enough.
const BATCH_NS: u64 = 2_000_000;
/// The calls have settled once they have run for so long without gaining so much. V8 can stay in a
/// middle tier for most of that time.
const STEADY_NS: u64 = 100_000_000;
const GAIN: f64 = 0.04;
const LONGEST_NS: u64 = 1_000_000_000;
/// A call this long goes through the tiers by itself.
const LONG_CALL_NS: u64 = 250_000_000;

/// `first` is the worker's first call, and `batch` makes so many more.
pub fn settle(
    first: &Timing,
    mut batch: impl FnMut(u64) -> Result<Timing, Stop>,
) -> Result<(), Stop> {
    let (mut ops, mut best_ns, mut steady_ns, mut spent_ns) = (1, first.ns_per_op(), 0, 0);
    while steady_ns < STEADY_NS && spent_ns < LONGEST_NS && first.total_ns < LONG_CALL_NS {
        let timing = batch(ops)?;
        let total_ns = timing.total_ns.max(1);
        spent_ns += total_ns;
        steady_ns += total_ns;
        // A browser's clock reads a short batch as nothing.
        if total_ns < BATCH_NS && ops < MOST_OPS {
            ops = (ops * (BATCH_NS / total_ns).clamp(2, 16)).min(MOST_OPS);
            best_ns = f64::MAX;
        } else if timing.ns_per_op() < (1.0 - GAIN) * best_ns {
            (best_ns, steady_ns) = (timing.ns_per_op(), 0);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time that settling takes, where `cost_ns` gives a call's cost by the time spent so far.
    fn time_to_settle(cost_ns: impl Fn(u64) -> u64) -> u64 {
        let timing = |ops, ns| Timing { ops, ns, total_ns: ns, ..Timing::default() };
        let mut spent_ns = 0;
        let batch = |ops| {
            let ns = ops * cost_ns(spent_ns);
            spent_ns += ns;
            Ok(timing(ops, ns))
        };
        assert!(settle(&timing(1, cost_ns(0)), batch).is_ok());
        spent_ns
    }

    #[test]
    fn it_waits_for_each_tier_and_then_stops() {
        assert!((STEADY_NS..2 * STEADY_NS).contains(&time_to_settle(|_| 1000)));
        let tiers = |spent_ns: u64| 8000 >> (spent_ns / 15_000_000).min(4);
        assert!((60_000_000 + STEADY_NS..80_000_000 + STEADY_NS).contains(&time_to_settle(tiers)));
        assert_eq!(time_to_settle(|_| LONG_CALL_NS), 0);
    }
}
