//! The settings that do nothing here, since wasmbench decides how to sample and report.

use crate::{Benchmark, BenchmarkGroup, Criterion, ParameterizedBenchmark};
use std::path::Path;
use std::time::Duration;

macro_rules! ignored {
    (by value: $($name:ident($($type:ty),*)),*) => {
        $(pub fn $name(self, $(_: $type),*) -> Self { self })*
    };
    (by reference: $($name:ident($type:ty)),*) => {
        $(pub fn $name(&mut self, _: $type) -> &mut Self { self })*
    };
}

macro_rules! ignored_with_sampling {
    (by $how:ident: $($more:tt)*) => {
        ignored!(by $how:
            sample_size(usize), warm_up_time(Duration), measurement_time(Duration),
            nresamples(usize), noise_threshold(f64), confidence_level(f64),
            significance_level(f64), $($more)*
        );
    };
}

impl<M> Criterion<M> {
    ignored_with_sampling!(by value:
        with_plots(), without_plots(), with_output_color(bool), configure_from_args(),
        plotting_backend(PlottingBackend), output_directory(&Path), save_baseline(String),
        retain_baseline(String, bool), profile_time(Option<Duration>),
        with_benchmark_filter(BenchmarkFilter)
    );

    /// Another crate's profiler implements the real criterion's trait, so any type will do.
    pub fn with_profiler<P>(self, _: P) -> Self {
        self
    }

    pub fn final_summary(&self) {}
}

impl<M> BenchmarkGroup<'_, M> {
    ignored_with_sampling!(by reference: plot_config(PlotConfiguration), sampling_mode(SamplingMode));
}

impl<M> Benchmark<M> {
    ignored_with_sampling!(by value: plot_config(PlotConfiguration), sampling_mode(SamplingMode));
}

impl<T, M> ParameterizedBenchmark<T, M> {
    ignored_with_sampling!(by value: plot_config(PlotConfiguration), sampling_mode(SamplingMode));
}

#[derive(Debug, Clone, Copy)]
pub enum SamplingMode {
    Auto,
    Linear,
    Flat,
}

#[derive(Debug, Clone, Copy)]
pub enum AxisScale {
    Linear,
    Logarithmic,
}

#[derive(Debug, Clone, Copy)]
pub enum PlottingBackend {
    Gnuplot,
    Plotters,
    None,
}

#[derive(Debug, Clone, Copy)]
pub enum Baseline {
    CompareLenient,
    CompareStrict,
    Save,
    Discard,
}

#[derive(Debug, Clone)]
pub enum BenchmarkFilter {
    AcceptAll,
}

#[derive(Debug, Clone, Default)]
pub struct PlotConfiguration(());

impl PlotConfiguration {
    ignored!(by value: summary_scale(AxisScale));
}

pub mod profiler {
    use std::path::Path;

    pub trait Profiler {
        fn start_profiling(&mut self, benchmark_id: &str, benchmark_dir: &Path);
        fn stop_profiling(&mut self, benchmark_id: &str, benchmark_dir: &Path);
    }

    pub struct ExternalProfiler;
}
