//! Divan's timing loops, on wasmbench's timer. As in divan, dropping an output is not timed.

use crate::counter::{Count, Counter, IntoCounter};
use std::hint::black_box;
use std::marker::PhantomData;
use wasmbench_harness::Timer;

/// How many inputs are made ahead, unless `sample_size` says. Both sides must use the caches alike.
pub(crate) const USUAL_SAMPLE_SIZE: u64 = 64;

#[must_use = "a benchmark must call one of the `bench` methods"]
pub struct Bencher<'a, 'b, C = ()> {
    pub(crate) timer: &'a mut Timer,
    pub(crate) sample_size: u64,
    pub(crate) inputs: C,
    pub(crate) context: PhantomData<&'b ()>,
}

pub struct Inputs<G, I> {
    make: G,
    counters: Vec<InputCounter<I>>,
}

struct InputCounter<I> {
    amount_of: Box<dyn Fn(&I) -> u64>,
    declare: fn(u64),
    total: u64,
}

impl<C> Bencher<'_, '_, C> {
    pub fn counter<K: IntoCounter>(self, counter: K) -> Self {
        K::Counter::DECLARE(counter.into_counter().amount());
        self
    }
}

impl<'a, 'b> Bencher<'a, 'b> {
    pub fn bench<O, B: Fn() -> O>(self, routine: B) {
        self.bench_local(routine);
    }

    pub fn bench_local<O, B: FnMut() -> O>(self, mut routine: B) {
        if std::mem::needs_drop::<O>() {
            self.timer.consume(self.sample_size, || (), |()| black_box(black_box(&mut routine)()));
        } else {
            self.timer.repeat(routine);
        }
    }

    pub fn with_inputs<G: FnMut() -> I, I>(self, make: G) -> Bencher<'a, 'b, Inputs<G, I>> {
        let Self { timer, sample_size, context, .. } = self;
        Bencher { timer, sample_size, context, inputs: Inputs { make, counters: Vec::new() } }
    }
}

impl<G: FnMut() -> I, I> Inputs<G, I> {
    fn next(&mut self) -> I {
        let input = (self.make)();
        for counter in &mut self.counters {
            counter.total += (counter.amount_of)(&input);
        }
        input
    }

    fn declare_means(&self, operations: u64) {
        for counter in &self.counters {
            (counter.declare)(counter.total / operations);
        }
    }
}

impl<G: FnMut() -> I, I> Bencher<'_, '_, Inputs<G, I>> {
    pub fn input_counter<K: IntoCounter, F: Fn(&I) -> K + 'static>(
        mut self,
        counter_of: F,
    ) -> Self {
        let amount_of = Box::new(move |input: &I| counter_of(input).into_counter().amount());
        self.inputs.counters.push(InputCounter {
            amount_of,
            declare: K::Counter::DECLARE,
            total: 0,
        });
        self
    }

    pub fn count_inputs_as<K: Counter>(self) -> Self
    where
        I: Count,
    {
        self.input_counter(|input| K::of_amount(input.count()))
    }

    pub fn bench_values<O, B: Fn(I) -> O>(self, routine: B) {
        self.bench_local_values(routine);
    }

    pub fn bench_local_values<O, B: FnMut(I) -> O>(mut self, mut routine: B) {
        let hidden = |input| black_box(routine(black_box(input)));
        self.timer.consume(self.sample_size, || self.inputs.next(), hidden);
        self.inputs.declare_means(self.timer.operations());
    }

    pub fn bench_refs<O, B: Fn(&mut I) -> O>(self, routine: B) {
        self.bench_local_refs(routine);
    }

    pub fn bench_local_refs<O, B: FnMut(&mut I) -> O>(mut self, mut routine: B) {
        let hidden = |input: &mut I| black_box(routine(black_box(input)));
        self.timer.borrow(self.sample_size, || self.inputs.next(), hidden);
        self.inputs.declare_means(self.timer.operations());
    }
}
