//! A stand-in for as much of pprof as `with_profiler` needs. The real one does not build for wasm.

pub mod flamegraph {
    #[derive(Debug, Default)]
    #[non_exhaustive]
    pub struct Options {
        pub title: String,
        pub flame_chart: bool,
        pub reverse_stack_order: bool,
        pub image_width: Option<usize>,
        pub min_width: f64,
    }
}

pub mod criterion {
    #[derive(Debug)]
    pub enum Output {
        Flamegraph(Option<crate::flamegraph::Options>),
        Protobuf,
    }

    #[derive(Debug)]
    pub struct PProfProfiler(());

    impl PProfProfiler {
        pub fn new(_frequency: i32, _output: Output) -> Self {
            Self(())
        }
    }
}
