//! Criterion's timing loops, on wasmbench's timer.

use crate::measurement::WallTime;
use std::hint::black_box;
use std::marker::PhantomData;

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
            Self::NumIterations(inputs) => inputs.max(1),
        }
    }
}

pub struct Bencher<'a, M = WallTime> {
    timer: wasmbench_guest::Bencher,
    has_iterated: bool,
    measurement: PhantomData<&'a M>,
}

impl<M> Bencher<'_, M> {
    pub(crate) fn new(n: u64) -> Self {
        let timer = wasmbench_guest::__private::bencher(n);
        Self { timer, has_iterated: false, measurement: PhantomData }
    }

    pub(crate) fn has_iterated(&self) -> bool {
        self.has_iterated
    }

    /// Times `routine`, and the dropping of what it returns.
    pub fn iter<O, R: FnMut() -> O>(&mut self, mut routine: R) {
        self.timer.restart();
        for _ in 0..self.timer.n {
            black_box(black_box(&mut routine)());
        }
        self.timer.stop();
        self.has_iterated = true;
    }

    /// Times `routine` alone, on inputs from `setup`.
    pub fn iter_batched<I, O, S, R>(&mut self, setup: S, mut routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> O,
    {
        self.in_batches(setup, size, |inputs, outputs| {
            outputs.extend(inputs.drain(..).map(&mut routine));
        });
    }

    /// The same, without the dropping of the inputs.
    pub fn iter_batched_ref<I, O, S, R>(&mut self, setup: S, mut routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(&mut I) -> O,
    {
        self.in_batches(setup, size, |inputs, outputs| {
            outputs.extend(inputs.iter_mut().map(&mut routine));
        });
    }

    pub fn iter_with_setup<I, O, S: FnMut() -> I, R: FnMut(I) -> O>(
        &mut self,
        setup: S,
        routine: R,
    ) {
        self.iter_batched(setup, routine, BatchSize::PerIteration);
    }

    pub fn iter_with_large_drop<O, R: FnMut() -> O>(&mut self, mut routine: R) {
        self.iter_batched(|| (), |()| black_box(black_box(&mut routine)()), BatchSize::SmallInput);
    }

    fn in_batches<I, O>(
        &mut self,
        mut setup: impl FnMut() -> I,
        size: BatchSize,
        mut timed: impl FnMut(&mut Vec<I>, &mut Vec<O>),
    ) {
        self.timer.restart();
        self.timer.stop();
        let mut left = self.timer.n;
        while left > 0 {
            let count = size.inputs(self.timer.n).min(left);
            let mut inputs: Vec<I> = (0..count).map(|_| setup()).collect();
            let mut outputs = Vec::with_capacity(inputs.len());
            self.timer.start();
            timed(black_box(&mut inputs), black_box(&mut outputs));
            self.timer.stop();
            left -= count;
        }
        self.has_iterated = true;
    }
}
