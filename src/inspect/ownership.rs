//! Finds out which blocks the host has to free.
//!
//! Nothing in a signature says so. Freeing a block that the guest keeps or frees itself corrupts its
//! heap, and leaving one that is ours leaks. So a few operations are made in which we free nothing:
//! a block that is handed out again was not ours.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A bit for each block of an operation that the guest reuses by itself. The output comes last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Ownership(pub u32);

impl Ownership {
    /// A guest that frees its last output during the next call shows that by the third.
    pub const OPERATIONS: usize = 4;
    /// Under it, each operation tells its blocks and frees none.
    pub const UNKNOWN: Self = Self(u32::MAX);

    /// Takes the blocks of each operation, always in one order.
    pub fn of(operations: &[Vec<Range<u64>>]) -> Self {
        let is_reused = |block: &usize| {
            operations.iter().enumerate().any(|(index, blocks)| {
                let Range { start, end } = blocks.get(*block).cloned().unwrap_or_default();
                let mut later = operations[index + 1..].iter().flatten();
                later.any(|other| start.max(other.start) < end.min(other.end))
            })
        };
        Self((0..31).filter(is_reused).map(|block| 1 << block).sum())
    }

    pub fn is_ours(self, block: usize) -> bool {
        self.0.rotate_right(block as u32) & 1 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_comes_again_is_the_guests() {
        let ours = |operations: &[[Range<u64>; 2]]| {
            let ownership =
                Ownership::of(&operations.iter().map(|own| own.to_vec()).collect::<Vec<_>>());
            [0, 1].map(|block| ownership.is_ours(block))
        };
        assert_eq!(ours(&[[0..8, 8..16], [16..24, 24..32]]), [true, true]);
        assert_eq!(ours(&[[8..16, 0..4], [16..24, 0..4]]), [true, false], "a static output");
        assert_eq!(ours(&[[0..8, 8..16], [0..8, 16..24]]), [false, true], "it frees its input");
        assert_eq!(ours(&[[0..8, 8..16], [16..24, 24..32], [8..16, 32..40]]), [true, false]);
    }
}
