//! What a measurement is for and how long it may take, with every figure that follows from that.

use crate::analysis::time::Sensitivity;
use crate::suite::Settings;

/// From here up, batches that take turns meet too different a machine. They share a core instead.
pub const LONG_BATCH_NS: f64 = 8e6;
/// A batch lasts at least this many times as long as asking for it takes.
pub const BATCH_PER_REQUEST: f64 = 2.0;
/// A round's measured batches last at least this many times as long as getting them ready.
pub const ROUND_PER_RENEWAL: f64 = 2.0;
/// Another runtime's processes differ more than its batches do, so their number counts for more.
pub const ROUND_PER_PROCESS: f64 = 0.4;
/// A block lasts at least this many times as long as starting its workers.
pub const BLOCK_PER_START: f64 = 5.0;
/// Blocks are kept short enough for the budget to hold so many.
pub const BLOCKS_PER_BUDGET: f64 = 8.0;
/// In so much of a variant's time, one stop to compile is a few percent.
pub const COMPILING_ROUND_NS: f64 = 1.2e8;
/// With fewer batches in a round, their median drops nothing.
pub const LEAST_PASSES: u64 = 3;
/// This part of a round comes on top as warm-up, for the caches and the branch predictor.
pub const WARMUP_SHARE: f64 = 0.25;
/// Variants whose costs lie within this factor make the same batches. Whatever differs between two
/// variants' plans is a bias that no interval would show.
pub const LIKE_COST_FACTOR: f64 = 3.0;
/// From here up, the spread is that of single calls.
pub const SINGLE_CALL_NS: f64 = 1e4;
/// From here up, reading the clock around each call changes its time by under 0.05%.
pub const ALWAYS_SINGLY_NS: f64 = 1e5;
/// So many instances show one in sixty that is slow, 99 times in 100.
pub const ENOUGH_INSTANCES: u64 = 300;
/// With fewer, a verdict waits until the share of the budget beside their number is spent.
pub const FEWER_INSTANCES: [(u64, f64); 2] = [(64, 0.75), (0, 2.5)];
/// A call this long is too dear to repeat just to find its cost, and dwarfs all else.
pub const DEAR_CALL_NS: f64 = 2e7;
/// The batches of a long life are short enough for a pause to stand out in one.
pub const LIFE_BATCH_NS: f64 = 2e5;
/// A long life goes on to so many operations, if those take no more than so many times its time.
pub const LIFE_EXTENSIONS: [(u64, f64); 2] = [(21_000, 3.0), (128, 1.5)];
/// Beyond this, a case that never frees anything would run out of memory.
pub const MOST_LIFE_OPS: u64 = 1 << 21;
/// If so many batches do not refill the caches after another variant's turn, a warning says so.
pub const MOST_COLD_BATCHES: u64 = 30;
/// A pattern counts once so many lives in a row have shown it.
pub const LIVES_TO_CONFIRM: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// The time that users get. Batches are long enough to have the caches to themselves.
    Times,
    /// The ratio of like variants. Batches are short, so that both meet the same noise.
    Change,
    /// The same, for sides whose counts have shown that a long life does the same to both.
    Brief,
    /// A rough time, for sides that are known to be the same.
    Glance,
}

impl Goal {
    /// Times from different methods cannot be compared, so any change to one needs a new name.
    pub fn method(self) -> &'static str {
        match self {
            Self::Times => crate::record::RUN_METHOD,
            Self::Change => "compare-3",
            Self::Brief => "brief-1",
            Self::Glance => "glance-2",
        }
    }

    pub fn is_for_verdict(self) -> bool {
        matches!(self, Self::Change | Self::Brief)
    }

    pub fn batch_ns(self) -> f64 {
        match self {
            Self::Times => 1e6,
            Self::Change | Self::Brief | Self::Glance => 1e5,
        }
    }

    /// Over all variants.
    pub fn least_round_ns(self) -> f64 {
        match self {
            Self::Times => 2e7,
            Self::Change | Self::Brief | Self::Glance => 2e6,
        }
    }

    /// A batch that is so many times as slow as later ones met cold caches. Both sides pay alike
    /// for refilling them, which would hide up to that part of a change.
    pub fn cold_factor(self) -> Option<f64> {
        match self {
            Self::Times => Some(1.03),
            Self::Change | Self::Brief => Some(1.08),
            Self::Glance => None,
        }
    }

    /// What a long life takes, as a share of the budget.
    pub fn life_share(self) -> f64 {
        match self {
            Self::Times => 0.15,
            Self::Change => 0.45,
            Self::Brief | Self::Glance => 0.0,
        }
    }

    pub fn sensitivity(self) -> Sensitivity {
        match self {
            // Unlike variants differ in how quickly they warm up, and in how noise hits them.
            Self::Times => {
                Sensitivity { pause_share: 0.03, ratio_change: 0.05, long_call_ratio_change: 0.15 }
            }
            // Pauses that both sides have leave their ratio as it is.
            Self::Change | Self::Brief | Self::Glance => {
                Sensitivity { pause_share: 0.15, ratio_change: 0.01, long_call_ratio_change: 0.02 }
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// Over all variants.
    pub ns: f64,
    /// A time that the user set is for measured batches alone. The default is wall time.
    pub is_set: bool,
    /// The operations to measure instead, per variant.
    pub iterations: Option<u64>,
    /// The operations that warm each instance up, if the user said how many.
    pub warmup_ops: Option<u64>,
}

impl Budget {
    pub fn of(settings: &Settings) -> Self {
        Self {
            ns: settings.budget_ns(),
            is_set: settings.seconds.is_some(),
            iterations: settings.iterations,
            warmup_ops: settings.warmup_iterations,
        }
    }

    pub fn longest_block_ns(self) -> f64 {
        self.ns / BLOCKS_PER_BUDGET
    }
}
