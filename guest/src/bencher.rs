//! The handle through which a case loops and controls the timer.

use crate::host;
use core::hint::black_box;

/// The handle of a case that loops by itself. The timer is running when the case is entered.
#[derive(Debug)]
pub struct Bencher {
    /// The number of operations to make, at least 1. The result must not depend on it.
    pub n: u64,
    has_iterated: bool,
}

/// The handle for an export that was given `n`.
pub fn bencher(n: u64) -> Bencher {
    Bencher { n: n.max(1), has_iterated: false }
}

/// Stops the timer, and replaces this call's time with one that the case measured.
pub fn report_elapsed(nanoseconds: u64) {
    // SAFETY: it takes a plain number.
    unsafe { host::elapsed(nanoseconds) }
}

impl Bencher {
    /// Times `n` calls of `operation`, and returns what the last one gave.
    ///
    /// What came before is not timed, and the timer is stopped afterwards.
    #[inline]
    pub fn iter<T>(&mut self, mut operation: impl FnMut() -> T) -> T {
        self.begin();
        for _ in 1..self.n {
            // Hiding what the closure captured keeps the work from being done only once.
            black_box(black_box(&mut operation)());
        }
        let last = black_box(black_box(&mut operation)());
        self.stop();
        last
    }

    /// Like [`iter`](Self::iter), with a fresh input for each operation, made outside the timer.
    ///
    /// Stopping and starting the timer adds some tens of nanoseconds to each operation.
    pub fn iter_with<I, T>(
        &mut self,
        mut set_up: impl FnMut() -> I,
        mut operation: impl FnMut(I) -> T,
    ) -> T {
        let mut left = self.n;
        loop {
            let input = set_up();
            self.begin();
            let output = black_box(operation(black_box(input)));
            self.stop();
            left -= 1;
            if left == 0 {
                return output;
            }
        }
    }

    fn begin(&mut self) {
        if core::mem::replace(&mut self.has_iterated, true) {
            self.start();
        } else {
            self.restart();
        }
    }

    /// Starts the timer, which must be stopped.
    pub fn start(&mut self) {
        // SAFETY: it takes no arguments.
        unsafe { host::start() }
    }

    /// Stops the timer, which must be running.
    pub fn stop(&mut self) {
        // SAFETY: it takes no arguments.
        unsafe { host::stop() }
    }

    /// Discards the time so far, and leaves the timer running.
    pub fn restart(&mut self) {
        // SAFETY: it takes no arguments.
        unsafe { host::restart() }
    }
}
