//! Finds out which blocks the host has to free.
//!
//! Nothing in a signature says so. Freeing a block that the guest keeps or frees itself corrupts its
//! heap, and leaving one that is ours leaks. So a few operations are made in which we free nothing:
//! a block that is handed out again was not ours.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::Path;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ownership {
    /// For each block that an operation involves, whether the guest reuses it by itself.
    is_guests: Vec<bool>,
}

impl Ownership {
    /// A guest that frees its last output during the next call shows that by the third.
    pub const OPERATIONS: usize = 4;

    /// Takes the blocks of each operation, always in one order.
    pub fn of(operations: &[Vec<Range<u64>>]) -> Self {
        let is_reused = |block: usize| {
            operations.iter().enumerate().any(|(index, own)| {
                let later = operations[index + 1..].iter().flatten();
                later
                    .into_iter()
                    .any(|other| own[block].start.max(other.start) < own[block].end.min(other.end))
            })
        };
        Self { is_guests: (0..operations.first().map_or(0, Vec::len)).map(is_reused).collect() }
    }

    pub fn is_ours(&self, block: usize) -> bool {
        self.is_guests.get(block) != Some(&true)
    }

    /// Only a variant's first worker has to `find` it. If that fails, the real call will show why.
    pub fn remembered(folder: &Path, find: impl FnOnce(&Path)) -> Self {
        let file = folder.join("ownership.json");
        if !file.exists() {
            find(&file);
            // The trial's blocks are no part of any figure.
            crate::os::reset_peak(std::process::id());
        }
        std::fs::read(file)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }

    pub fn save(&self, file: &Path) {
        // Without the file, the next worker finds it anew.
        let _ = serde_json::to_vec(self).map(|json| std::fs::write(file, json));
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
