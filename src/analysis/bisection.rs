//! Narrows a line of commits down to a change, where some commits cannot be judged.

use crate::record::{Comparison, Verdict};
use anyhow::Result;
use std::collections::BTreeSet;

/// Where a commit lies against the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Before,
    After,
}

impl Place {
    /// From its comparisons with both ends. An exact metric needs only the first.
    pub fn of(since_good: Option<&Comparison>, until_bad: Option<&Comparison>) -> Option<Self> {
        use Verdict::*;
        let is_level = since_good?.ratio? <= 1.0 + since_good?.threshold;
        match (since_good?.verdict?, until_bad.and_then(|comparison| comparison.verdict)) {
            (Worse, _) | (Inconclusive, Some(Same | Better)) => Some(Self::After),
            (Same | Better, _) => Some(Self::Before),
            (Inconclusive, Some(Worse)) if is_level => Some(Self::Before),
            _ => None,
        }
    }
}

/// The first of `count` commits is before the change, and the last is after it. Returns the nearest
/// two of which that is known. `place` also hears how many commits are left.
pub fn search(
    count: usize,
    mut place: impl FnMut(usize, usize) -> Result<Option<Place>>,
) -> Result<(usize, usize)> {
    let (mut before, mut after, mut skipped) = (0, count - 1, BTreeSet::new());
    loop {
        let untried = (before + 1..after).filter(|index| !skipped.contains(index));
        let Some(index) = untried.min_by_key(|index| index.abs_diff(before.midpoint(after))) else {
            return Ok((before, after));
        };
        match place(index, after - before)? {
            Some(Place::Before) => before = index,
            Some(Place::After) => after = index,
            None => _ = skipped.insert(index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn the_range_holds_the_change_and_only_skipped_commits(change in 1..65usize, broken in prop::collection::btree_set(1..64usize, 0..30)) {
            let place = |index, _| Ok((!broken.contains(&index)).then_some(if index < change { Place::Before } else { Place::After }));
            let (before, after) = search(65, place).unwrap();
            prop_assert!(before < change && change <= after);
            prop_assert!((before + 1..after).all(|index| broken.contains(&index)));
        }
    }
}
