//! All that the schedule needs of the world. `live.rs` has the real one, and tests a made-up one.

use crate::engine::Renewal;
use crate::os::Pin;
use crate::stop::Stop;
use crate::worker::protocol::Timing;

pub trait Workers {
    type Worker: Worker;

    /// One per variant, or why it has stopped.
    fn subjects(&self) -> Vec<Result<Subject, Stop>>;

    /// How many placements of the code the rounds are to go through.
    fn placements(&self) -> usize;

    /// A new worker with a new instance.
    fn start(&mut self, variant: usize, placement: usize) -> Result<Self::Worker, Stop>;

    /// Has all these make `ops` operations at once, on one core. That uses them up.
    fn share_core(&mut self, workers: Vec<Self::Worker>, ops: u64) -> Vec<Result<Timing, Stop>>;

    /// Holds the workers that start from now on to one core, for as long as the result lives.
    fn pin(&self) -> Option<Pin>;

    fn now_ns(&self) -> f64;
}

pub trait Worker {
    /// Replaces its instance with a new one.
    fn renew(&mut self, placement: usize) -> Result<(), Stop>;

    /// Checks every result. With `singly`, it keeps the time of each call.
    fn batch(&mut self, ops: u64, singly: bool) -> Result<Timing, Stop>;
}

/// What is known of a variant before it is timed.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The file that runs, for messages.
    pub shown: String,
    pub calls: Calls,
    pub renewal: Renewal,
    /// What its engine needs in each new worker.
    pub engine_warmup_ns: f64,
    /// Its engine may stop to compile at any time.
    pub compiles_late: bool,
    pub lacks_cpu_clock: bool,
    /// The calls that checked it. There is at least one.
    pub first_calls: Vec<Timing>,
}

/// How a variant makes a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// Many calls of one instance.
    OfOneInstance,
    /// One call of a `bench_*(n)`.
    OneLoop,
    /// A new instance for each call, as a command has.
    InstanceEach,
    /// A new process, which times its own calls.
    OneProcess,
}

impl Calls {
    /// Whether an operation can depend on those in earlier batches.
    pub fn keep_state(self) -> bool {
        matches!(self, Self::OfOneInstance | Self::OneLoop)
    }
}

impl Subject {
    pub fn latest_call(&self) -> &Timing {
        &self.first_calls[self.first_calls.len() - 1]
    }

    /// Most of its first calls must show it, since an idle helper thread wakes now and then.
    pub fn is_threaded(&self) -> bool {
        2 * self.first_calls.iter().filter(|call| call.threaded).count() > self.first_calls.len()
    }
}
