//! The timing loops.

use std::hint::black_box;
use std::time::Duration;
use wasmbench_guest::__private::{bencher, report_elapsed, report_panic};

/// Times the operations of one call. If several loops run, the last one counts.
pub struct Timer {
    clock: wasmbench_guest::Bencher,
    has_run: bool,
}

/// Ends the case as skipped. It returns only outside wasmbench.
pub(crate) fn skip(reason: &str) {
    report_panic(&format_args!("wasmbench-skip: {reason}"));
}

impl Timer {
    pub(crate) fn new(n: u64) -> Self {
        Self { clock: bencher(n), has_run: false }
    }

    pub(crate) fn has_run(&self) -> bool {
        self.has_run
    }

    /// For a harness that lets a benchmark return without its loop.
    pub fn skip_unless_run(&mut self) {
        if !self.has_run {
            self.skip("it returns without starting its loop");
        }
    }

    /// For a harness whose bencher has no lifetime, and so must own it for a while.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(0))
    }

    pub fn operations(&self) -> u64 {
        self.clock.n
    }

    pub fn skip(&mut self, reason: &str) {
        skip(reason);
        self.has_run = true;
    }

    /// Times `routine`, and the dropping of what it returns.
    #[inline]
    pub fn repeat<O>(&mut self, mut routine: impl FnMut() -> O) {
        self.clock.restart();
        for _ in 0..self.clock.n {
            black_box(black_box(&mut routine)());
        }
        self.clock.stop();
        self.has_run = true;
    }

    /// Times `routine` alone, on inputs that are made `ahead` at a time.
    pub fn consume<I, O>(
        &mut self,
        ahead: u64,
        set_up: impl FnMut() -> I,
        mut routine: impl FnMut(I) -> O,
    ) {
        self.in_batches(ahead, set_up, |inputs, outputs| {
            outputs.extend(inputs.drain(..).map(&mut routine));
        });
    }

    /// The same, without the dropping of the inputs.
    pub fn borrow<I, O>(
        &mut self,
        ahead: u64,
        set_up: impl FnMut() -> I,
        mut routine: impl FnMut(&mut I) -> O,
    ) {
        self.in_batches(ahead, set_up, |inputs, outputs| {
            outputs.extend(inputs.iter_mut().map(&mut routine));
        });
    }

    /// For a routine that makes all the operations and times them itself.
    pub fn delegate(&mut self, routine: impl FnOnce(u64) -> Option<Duration>) {
        self.clock.restart();
        match routine(self.clock.n) {
            Some(elapsed) => report_elapsed(elapsed.as_nanos().try_into().unwrap_or(u64::MAX)),
            None => skip("it measures something other than time"),
        }
        self.has_run = true;
    }

    fn in_batches<I, O>(
        &mut self,
        ahead: u64,
        mut set_up: impl FnMut() -> I,
        mut timed: impl FnMut(&mut Vec<I>, &mut Vec<O>),
    ) {
        self.clock.restart();
        self.clock.stop();
        let mut left = self.clock.n;
        while left > 0 {
            let count = ahead.clamp(1, left);
            let mut inputs: Vec<I> = (0..count).map(|_| set_up()).collect();
            let mut outputs = Vec::with_capacity(inputs.len());
            self.clock.start();
            timed(black_box(&mut inputs), black_box(&mut outputs));
            self.clock.stop();
            left -= count;
        }
        self.has_run = true;
    }
}
