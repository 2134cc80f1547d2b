//! How benchmarks are named and offered.

use crate::measurement::WallTime;
use crate::Bencher;
use std::fmt::Display;
use std::marker::PhantomData;
use wasmbench_harness::Filter;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Throughput {
    Bits(u64),
    Bytes(u64),
    BytesDecimal(u64),
    Elements(u64),
    ElementsAndBytes { elements: u64, bytes: u64 },
}

impl Throughput {
    fn declare(&self) {
        match *self {
            Self::Bits(bits) => wasmbench_harness::bytes(bits.div_ceil(8)),
            Self::Bytes(bytes) | Self::BytesDecimal(bytes) => wasmbench_harness::bytes(bytes),
            Self::Elements(elements) => wasmbench_harness::items(elements),
            Self::ElementsAndBytes { elements, bytes } => {
                wasmbench_harness::items(elements);
                wasmbench_harness::bytes(bytes);
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BenchmarkId(String);

impl BenchmarkId {
    pub fn new<S: Into<String>, P: Display>(function_name: S, parameter: P) -> Self {
        Self(format!("{}/{parameter}", function_name.into()))
    }

    pub fn from_parameter<P: Display>(parameter: P) -> Self {
        Self(parameter.to_string())
    }
}

impl From<BenchmarkId> for String {
    fn from(id: BenchmarkId) -> Self {
        id.0
    }
}

#[derive(Debug)]
pub struct Criterion<M = WallTime> {
    filter: Option<String>,
    measurement: PhantomData<M>,
}

impl Default for Criterion {
    fn default() -> Self {
        Self { filter: None, measurement: PhantomData }
    }
}

impl<M> Criterion<M> {
    pub fn with_measurement<Other>(self, _: Other) -> Criterion<Other> {
        Criterion { filter: self.filter, measurement: PhantomData }
    }

    pub fn with_filter<S: Into<String>>(self, filter: S) -> Self {
        Self { filter: Some(filter.into()), ..self }
    }

    pub(crate) fn offer(
        &self,
        name: &str,
        throughput: Option<&Throughput>,
        mut run: impl FnMut(&mut Bencher<'_, M>),
    ) {
        let only = |pattern| Filter { pattern, text: name, must_match: true };
        wasmbench_harness::offer(name, self.filter.as_deref().map(only).as_slice(), |timer| {
            if let Some(throughput) = throughput {
                throughput.declare();
            }
            run(&mut Bencher { timer, measurement: PhantomData });
        });
    }

    pub fn benchmark_group<S: Into<String>>(&mut self, name: S) -> BenchmarkGroup<'_, M> {
        BenchmarkGroup { name: name.into(), throughput: None, criterion: self }
    }

    pub fn bench_function<F: FnMut(&mut Bencher<'_, M>)>(&mut self, id: &str, f: F) -> &mut Self {
        self.offer(id, None, f);
        self
    }

    pub fn bench_with_input<F, I>(&mut self, id: BenchmarkId, input: &I, mut f: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>, &I),
    {
        self.bench_function(&id.0, |bencher| f(bencher, std::hint::black_box(input)))
    }
}

#[derive(Debug)]
pub struct BenchmarkGroup<'a, M = WallTime> {
    name: String,
    throughput: Option<Throughput>,
    criterion: &'a mut Criterion<M>,
}

impl<M> BenchmarkGroup<'_, M> {
    pub fn throughput(&mut self, throughput: Throughput) -> &mut Self {
        self.throughput = Some(throughput);
        self
    }

    pub fn bench_function<ID: Into<String>, F>(&mut self, id: ID, f: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>),
    {
        self.criterion.offer(&format!("{}/{}", self.name, id.into()), self.throughput.as_ref(), f);
        self
    }

    pub fn bench_with_input<ID, F, I>(&mut self, id: ID, input: &I, mut f: F) -> &mut Self
    where
        ID: Into<String>,
        F: FnMut(&mut Bencher<'_, M>, &I),
        I: ?Sized,
    {
        self.bench_function(id, |bencher| f(bencher, std::hint::black_box(input)))
    }

    pub fn finish(self) {}
}
