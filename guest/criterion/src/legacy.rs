//! The ways of offering benchmarks that only criterion 0.3 has.

use crate::measurement::WallTime;
use crate::{Bencher, Criterion, Throughput};
use std::fmt::Debug;

type Routine<T, M> = Box<dyn FnMut(&mut Bencher<'_, M>, &T)>;
type ThroughputOf<T> = Box<dyn Fn(&T) -> Throughput>;

pub struct Fun<T, M = WallTime>(String, Routine<T, M>);

impl<T, M> Fun<T, M> {
    pub fn new(name: &str, routine: impl FnMut(&mut Bencher<'_, M>, &T) + 'static) -> Self {
        Self(name.into(), Box::new(routine))
    }
}

pub struct ParameterizedBenchmark<T, M = WallTime> {
    functions: Vec<Fun<T, M>>,
    parameters: Vec<T>,
    throughput: Option<ThroughputOf<T>>,
}

impl<T, M> ParameterizedBenchmark<T, M> {
    pub fn new(
        name: impl Into<String>,
        routine: impl FnMut(&mut Bencher<'_, M>, &T) + 'static,
        parameters: impl IntoIterator<Item = T>,
    ) -> Self {
        let parameters = parameters.into_iter().collect();
        Self { functions: Vec::new(), parameters, throughput: None }.with_function(name, routine)
    }

    pub fn with_function(
        mut self,
        name: impl Into<String>,
        routine: impl FnMut(&mut Bencher<'_, M>, &T) + 'static,
    ) -> Self {
        self.functions.push(Fun::new(&name.into(), routine));
        self
    }

    pub fn throughput(self, of_parameter: impl Fn(&T) -> Throughput + 'static) -> Self {
        Self { throughput: Some(Box::new(of_parameter)), ..self }
    }

    fn offer(mut self, group: &str, criterion: &mut Criterion<M>, label: fn(&T) -> String) {
        for Fun(name, routine) in &mut self.functions {
            for parameter in &self.parameters {
                let throughput = self.throughput.as_ref().map(|of| of(parameter));
                let name = if name == group { group.into() } else { format!("{group}/{name}") };
                let run = |bencher: &mut Bencher<'_, M>| routine(bencher, parameter);
                criterion.offer(&(name + &label(parameter)), throughput.as_ref(), run);
            }
        }
    }
}

pub struct Benchmark<M = WallTime>(ParameterizedBenchmark<(), M>);

impl<M> Benchmark<M> {
    pub fn new(
        name: impl Into<String>,
        mut routine: impl FnMut(&mut Bencher<'_, M>) + 'static,
    ) -> Self {
        Self(ParameterizedBenchmark::new(name, move |bencher, ()| routine(bencher), [()]))
    }

    pub fn with_function(
        self,
        name: impl Into<String>,
        mut routine: impl FnMut(&mut Bencher<'_, M>) + 'static,
    ) -> Self {
        Self(self.0.with_function(name, move |bencher, ()| routine(bencher)))
    }

    pub fn throughput(self, throughput: Throughput) -> Self {
        Self(self.0.throughput(move |()| throughput.clone()))
    }
}

pub trait BenchmarkDefinition<M = WallTime> {
    fn run(self, group: &str, criterion: &mut Criterion<M>);
}

impl<T: Debug, M> BenchmarkDefinition<M> for ParameterizedBenchmark<T, M> {
    fn run(self, group: &str, criterion: &mut Criterion<M>) {
        self.offer(group, criterion, |parameter| format!("/{parameter:?}"));
    }
}

impl<M> BenchmarkDefinition<M> for Benchmark<M> {
    fn run(self, group: &str, criterion: &mut Criterion<M>) {
        self.0.offer(group, criterion, |()| String::new());
    }
}

impl<M> Criterion<M> {
    pub fn bench(&mut self, group: &str, benchmark: impl BenchmarkDefinition<M>) -> &mut Self {
        benchmark.run(group, self);
        self
    }

    pub fn bench_functions<T>(&mut self, id: &str, all: Vec<Fun<T, M>>, input: T) -> &mut Self {
        ParameterizedBenchmark { functions: all, parameters: vec![input], throughput: None }.offer(
            id,
            self,
            |_| String::new(),
        );
        self
    }

    pub fn bench_function_over_inputs<T: Debug>(
        &mut self,
        id: &str,
        routine: impl FnMut(&mut Bencher<'_, M>, &T) + 'static,
        inputs: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.bench(id, ParameterizedBenchmark::new(id, routine, inputs))
    }
}
