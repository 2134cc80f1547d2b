//! How benchmarks are named and offered.

use crate::measurement::WallTime;
use crate::{dispatch, Bencher, PlotConfiguration, SamplingMode};
use std::fmt::Display;
use std::marker::PhantomData;
use std::time::Duration;

/// Defines settings that do nothing, since wasmbench decides how to sample.
macro_rules! ignored_settings {
    (by value: $($name:ident($($type:ty),*)),*) => {
        $(pub fn $name(self, $(_: $type),*) -> Self { self })*
    };
    (by reference: $($name:ident($type:ty)),*) => {
        $(pub fn $name(&mut self, _: $type) -> &mut Self { self })*
    };
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Throughput {
    Bits(u64),
    Bytes(u64),
    BytesDecimal(u64),
    Elements(u64),
    ElementsAndBytes { elements: u64, bytes: u64 },
}

impl Throughput {
    pub(crate) fn declare(&self) {
        match *self {
            Self::Bits(bits) => wasmbench_guest::bytes(bits.div_ceil(8)),
            Self::Bytes(bytes) | Self::BytesDecimal(bytes) => wasmbench_guest::bytes(bytes),
            Self::Elements(elements) => wasmbench_guest::items(elements),
            Self::ElementsAndBytes { elements, bytes } => {
                wasmbench_guest::items(elements);
                wasmbench_guest::bytes(bytes);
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
pub struct Criterion<M = WallTime>(PhantomData<M>);

impl Default for Criterion {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<M> Criterion<M> {
    ignored_settings!(by value:
        sample_size(usize), warm_up_time(Duration), measurement_time(Duration), nresamples(usize),
        noise_threshold(f64), confidence_level(f64), significance_level(f64), with_plots(),
        without_plots(), with_output_color(bool), configure_from_args()
    );

    pub fn final_summary(&self) {}

    pub fn benchmark_group<S: Into<String>>(&mut self, name: S) -> BenchmarkGroup<'_, M> {
        BenchmarkGroup { name: name.into(), throughput: None, criterion: PhantomData }
    }

    pub fn bench_function<F: FnMut(&mut Bencher<'_, M>)>(&mut self, id: &str, f: F) -> &mut Self {
        dispatch::offer(id, None, f);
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
    criterion: PhantomData<&'a mut M>,
}

impl<M> BenchmarkGroup<'_, M> {
    ignored_settings!(by reference:
        sample_size(usize), warm_up_time(Duration), measurement_time(Duration), nresamples(usize),
        noise_threshold(f64), confidence_level(f64), significance_level(f64),
        plot_config(PlotConfiguration), sampling_mode(SamplingMode)
    );

    pub fn throughput(&mut self, throughput: Throughput) -> &mut Self {
        self.throughput = Some(throughput);
        self
    }

    pub fn bench_function<ID: Into<String>, F>(&mut self, id: ID, f: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>),
    {
        dispatch::offer(&format!("{}/{}", self.name, id.into()), self.throughput.as_ref(), f);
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
