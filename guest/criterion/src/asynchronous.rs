//! Async benchmarks are polled by our own executor, whichever one they name.

use crate::measurement::{Measurement, WallTime};
use crate::{BatchSize, Bencher};
use std::future::Future;
use std::marker::PhantomData;
use wasmbench_harness::Executor;

pub mod async_executor {
    use std::future::Future;

    pub trait AsyncExecutor {
        fn block_on<T>(&self, future: impl Future<Output = T>) -> T;
    }

    macro_rules! executors {
        ($($name:ident),*) => {$(
            pub struct $name;

            impl AsyncExecutor for $name {
                fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
                    super::Executor::default().block_on(future)
                }
            }
        )*};
    }

    executors!(FuturesExecutor, SmolExecutor, AsyncStdExecutor);
}

pub struct AsyncBencher<'a, 'b, A, M = WallTime> {
    bencher: &'b mut Bencher<'a, M>,
    executor: Executor,
    named: PhantomData<A>,
}

impl<'a, M> Bencher<'a, M> {
    pub fn to_async<'b, A>(&'b mut self, _executor: A) -> AsyncBencher<'a, 'b, A, M> {
        AsyncBencher { bencher: self, executor: Executor::default(), named: PhantomData }
    }
}

impl<A, M> AsyncBencher<'_, '_, A, M> {
    pub fn iter<O, R: FnMut() -> F, F: Future<Output = O>>(&mut self, mut routine: R) {
        self.bencher.iter(|| self.executor.block_on(routine()));
    }

    pub fn iter_with_large_drop<O, R: FnMut() -> F, F: Future<Output = O>>(
        &mut self,
        mut routine: R,
    ) {
        self.bencher.iter_with_large_drop(|| self.executor.block_on(routine()));
    }

    pub fn iter_custom<R: FnMut(u64) -> F, F: Future<Output = M::Value>>(&mut self, mut routine: R)
    where
        M: Measurement,
    {
        self.bencher.iter_custom(|n| self.executor.block_on(routine(n)));
    }

    pub fn iter_with_setup<I, S: FnMut() -> I, R: FnMut(I) -> F, F: Future>(
        &mut self,
        setup: S,
        routine: R,
    ) {
        self.iter_batched(setup, routine, BatchSize::PerIteration);
    }

    pub fn iter_with_large_setup<I, S: FnMut() -> I, R: FnMut(I) -> F, F: Future>(
        &mut self,
        setup: S,
        routine: R,
    ) {
        self.iter_batched(setup, routine, BatchSize::SmallInput);
    }

    pub fn iter_batched<I, S: FnMut() -> I, R: FnMut(I) -> F, F: Future>(
        &mut self,
        setup: S,
        mut routine: R,
        size: BatchSize,
    ) {
        self.bencher.iter_batched(setup, |input| self.executor.block_on(routine(input)), size);
    }

    pub fn iter_batched_ref<I, S: FnMut() -> I, R: FnMut(&mut I) -> F, F: Future>(
        &mut self,
        setup: S,
        mut routine: R,
        size: BatchSize,
    ) {
        self.bencher.iter_batched_ref(setup, |input| self.executor.block_on(routine(input)), size);
    }
}
