//! Async benchmarks compile, and are skipped.

use crate::measurement::{Measurement, WallTime};
use crate::{BatchSize, Bencher};
use std::future::Future;
use std::marker::PhantomData;

pub mod async_executor {
    use std::future::Future;

    pub trait AsyncExecutor {
        fn block_on<T>(&self, future: impl Future<Output = T>) -> T;
    }

    pub struct FuturesExecutor;
    pub struct SmolExecutor;
    pub struct AsyncStdExecutor;
}

pub struct AsyncBencher<'a, 'b, A, M = WallTime>(PhantomData<(&'b Bencher<'a, M>, A)>);

impl<'a, M> Bencher<'a, M> {
    pub fn to_async<'b, A>(&'b mut self, _executor: A) -> AsyncBencher<'a, 'b, A, M> {
        self.timer.skip("it is async, and wasmbench runs no executor");
        AsyncBencher(PhantomData)
    }
}

impl<A, M> AsyncBencher<'_, '_, A, M> {
    pub fn iter<O, R: FnMut() -> F, F: Future<Output = O>>(&mut self, _: R) {}

    pub fn iter_with_large_drop<O, R: FnMut() -> F, F: Future<Output = O>>(&mut self, _: R) {}

    pub fn iter_custom<R: FnMut(u64) -> F, F: Future<Output = M::Value>>(&mut self, _: R)
    where
        M: Measurement,
    {
    }

    pub fn iter_with_setup<I, S: FnMut() -> I, R: FnMut(I) -> F, F>(&mut self, _: S, _: R) {}

    pub fn iter_with_large_setup<I, S: FnMut() -> I, R: FnMut(I) -> F, F>(&mut self, _: S, _: R) {}

    pub fn iter_batched<I, S: FnMut() -> I, R: FnMut(I) -> F, F>(
        &mut self,
        _: S,
        _: R,
        _: BatchSize,
    ) {
    }

    pub fn iter_batched_ref<I, S: FnMut() -> I, R: FnMut(&mut I) -> F, F>(
        &mut self,
        _: S,
        _: R,
        _: BatchSize,
    ) {
    }
}
