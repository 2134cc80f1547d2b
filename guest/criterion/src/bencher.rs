//! Criterion's timing loops, on wasmbench's timer.

use crate::measurement::{Measurement, WallTime};
use std::hint::black_box;
use std::marker::PhantomData;
use wasmbench_harness::Timer;

/// How many inputs are made ahead, between two timed stretches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchSize {
    SmallInput,
    LargeInput,
    PerIteration,
    NumBatches(u64),
    NumIterations(u64),
}

impl BatchSize {
    /// Fixed where the caller leaves it open, so that both sides use the caches alike.
    fn inputs(self, n: u64) -> u64 {
        match self {
            Self::SmallInput => 256,
            Self::LargeInput => 4,
            Self::PerIteration => 1,
            Self::NumBatches(batches) => n.div_ceil(batches.max(1)),
            Self::NumIterations(inputs) => inputs,
        }
    }
}

pub struct Bencher<'a, M = WallTime> {
    pub(crate) timer: &'a mut Timer,
    pub(crate) measurement: PhantomData<M>,
}

impl<M> Bencher<'_, M> {
    pub fn iter<O, R: FnMut() -> O>(&mut self, routine: R) {
        self.timer.repeat(routine);
    }

    pub fn iter_custom<R: FnMut(u64) -> M::Value>(&mut self, mut routine: R)
    where
        M: Measurement,
    {
        self.timer.delegate(|n| M::as_time(routine(n)));
    }

    pub fn iter_batched<I, O, S, R>(&mut self, setup: S, routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> O,
    {
        self.timer.consume(size.inputs(self.timer.operations()), setup, routine);
    }

    pub fn iter_batched_ref<I, O, S, R>(&mut self, setup: S, routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(&mut I) -> O,
    {
        self.timer.borrow(size.inputs(self.timer.operations()), setup, routine);
    }

    pub fn iter_with_setup<I, O, S: FnMut() -> I, R: FnMut(I) -> O>(&mut self, setup: S, work: R) {
        self.iter_batched(setup, work, BatchSize::PerIteration);
    }

    pub fn iter_with_large_setup<I, O, S, R>(&mut self, setup: S, routine: R)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> O,
    {
        self.iter_batched(setup, routine, BatchSize::SmallInput);
    }

    pub fn iter_with_large_drop<O, R: FnMut() -> O>(&mut self, mut routine: R) {
        self.iter_batched(|| (), |()| black_box(black_box(&mut routine)()), BatchSize::SmallInput);
    }
}
