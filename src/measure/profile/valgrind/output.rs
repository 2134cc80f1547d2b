//! Reads the files that callgrind and massif write.

use crate::record::{Cachegrind, Massif};
use std::collections::BTreeMap;

/// The sum of some of callgrind's files, per operation. `None` if they count nothing.
pub fn cachegrind(files: &[String], ops: u64) -> Option<Cachegrind> {
    let mut totals: BTreeMap<&str, f64> = BTreeMap::new();
    for file in files {
        let words = |key| {
            file.lines()
                .find_map(|line| line.strip_prefix(key))
                .unwrap_or_default()
                .split_whitespace()
        };
        // Zeroes at the end of the line are left out.
        for (event, count) in words("events:").zip(words("totals:")) {
            *totals.entry(event).or_default() += count.parse::<f64>().ok()?;
        }
    }
    let sum = |events: &[&str]| {
        events.iter().filter_map(|event| totals.get(event)).sum::<f64>() / ops as f64
    };
    (sum(&["Ir"]) > 0.0).then(|| Cachegrind {
        instructions: sum(&["Ir"]),
        instruction_misses: sum(&["I1mr"]),
        data_accesses: sum(&["Dr", "Dw"]),
        data_misses: sum(&["D1mr", "D1mw"]),
        last_level_misses: sum(&["ILmr", "DLmr", "DLmw"]),
        branches: sum(&["Bc", "Bi"]),
        mispredicts: sum(&["Bcm", "Bim"]),
    })
}

/// Instructions so far, and bytes on the heap.
pub type Snapshot = (u64, u64);

pub fn snapshots(file: &str) -> Vec<Snapshot> {
    let numbers = |key: &'static str| {
        file.lines().filter_map(move |line| line.strip_prefix(key)?.parse::<u64>().ok())
    };
    numbers("time=").zip(numbers("mem_heap_B=")).collect()
}

/// From `begin` to `end`, with `offset` bytes added to each figure.
pub fn massif(begin: Snapshot, series: &[Snapshot], end: Snapshot, offset: i64) -> Massif {
    let inside = series.iter().copied().filter(|(time, _)| (begin.0..end.0).contains(time));
    let points: Vec<Snapshot> = [begin]
        .into_iter()
        .chain(inside)
        .chain([end])
        .map(|(time, bytes)| (time, bytes.saturating_add_signed(offset)))
        .collect();
    Massif {
        peak_bytes: points.iter().map(|(_, bytes)| *bytes).max().unwrap_or(0),
        instructions: end.0.saturating_sub(begin.0),
        // A snapshot is taken when the heap changes, so it holds until the next.
        byte_instructions: points
            .windows(2)
            .map(|pair| pair[0].1 as f64 * pair[1].0.saturating_sub(pair[0].0) as f64)
            .sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn callgrinds_files_add_up() {
        let file = |totals| format!("events: Ir Dr Dw I1mr D1mr\nsummary: 1\n\ntotals: {totals}\n");
        let sum = cachegrind(&[file("100 20 10 2 4"), file("300 30")], 2).unwrap();
        assert_eq!(
            (sum.instructions, sum.data_accesses, sum.data_misses, sum.branches),
            (200.0, 30.0, 2.0, 0.0)
        );
        assert!(cachegrind(&[file("0")], 1).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_block_counts_for_as_long_as_it_is_held(from in 100..200u64, held in 1..100u64, size in 0..1u64 << 32) {
            let file = [(5, 1 << 40), (50, 70), (from, 70 + size), (from + held, 70)];
            let file: String = file.iter().map(|(time, bytes)| format!("#---\ntime={time}\nmem_heap_B={bytes}\nmem_stacks_B=0\n")).collect();
            let found = massif((100, 70), &snapshots(&file), (400, 70), -70);
            prop_assert_eq!((found.peak_bytes, found.instructions, found.byte_instructions), (size, 300, (size * held) as f64));
        }
    }
}
