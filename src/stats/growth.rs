//! Tells memory that keeps growing from memory that grew once.

/// Memory comes in pages, and moves by a few of them for no reason.
const NOISE_BYTES: f64 = 16.0 * 1024.0;
/// Fewer readings cannot show that growth is steady.
pub const FEWEST_READINGS: usize = 9;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Growth {
    /// Bytes per operation.
    Steady(f64),
    /// It is not steady, and in the second half it was below this many bytes per operation.
    Below(f64),
}

impl Growth {
    /// `readings` are operations so far and bytes, in order. The first quarter is warm-up.
    pub fn of(readings: &[(f64, f64)]) -> Option<Self> {
        let last = readings.len().checked_sub(1).filter(|_| readings.len() >= FEWEST_READINGS)?;
        let [a, b, c, d] = [1, 2, 3, 4].map(|quarter| readings[last * quarter / 4]);
        let rate = |from: (f64, f64), to: (f64, f64)| (to.1 - from.1) / (to.0 - from.0);
        let overall = rate(a, d);
        let keeps_pace = |(from, to): ((f64, f64), (f64, f64))| {
            to.1 - from.1 > NOISE_BYTES && rate(from, to) > overall / 2.0
        };
        Some(match [(a, b), (b, c), (c, d)].into_iter().all(keeps_pace) {
            true => Self::Steady(overall),
            false => Self::Below(rate(b, d).max(0.0) + NOISE_BYTES / (d.0 - b.0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn growth(bytes_after: impl Fn(f64) -> f64) -> Growth {
        let in_pages = |ops: f64| (ops, (bytes_after(ops) / 4096.0).ceil() * 4096.0);
        Growth::of(&(0..=40).map(|batch| in_pages(f64::from(batch) * 1000.0)).collect::<Vec<_>>())
            .unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_leak_is_found_whatever_the_warm_up_added(rate in 20.0..1e5f64, warm_up in 0.0..1e9f64) {
            let found = growth(|ops| warm_up * (ops / 5000.0).min(1.0) + rate * ops);
            prop_assert!(matches!(found, Growth::Steady(found) if (found / rate - 1.0).abs() < 0.01));
        }

        #[test]
        fn one_step_or_a_cache_that_fills_is_no_leak(at in 1.0..30_000.0f64, size in 0.0..1e9f64) {
            prop_assert!(matches!(growth(|ops| size * f64::from(ops > at)), Growth::Below(_)));
            prop_assert!(matches!(growth(|ops| size * (ops / at).min(1.0)), Growth::Below(_)));
        }

        #[test]
        fn a_bound_is_never_below_the_true_rate(rate in 0.0..1.0) {
            prop_assert!(matches!(growth(|ops| rate * ops), Growth::Below(bound) if bound >= rate));
        }
    }
}
