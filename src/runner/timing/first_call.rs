//! Starts each variant's pilot worker and makes its first call.

use super::Goal;
use crate::runner::agreement::Evidence;
use crate::runner::memory::{self, Sampler};
use crate::runner::session::{Build, Session};
use crate::runner::{Stop, Variant, compile};
use crate::worker::protocol::{Answer, Purpose, Timing};
use std::time::Instant;

/// A variant whose first call went well.
pub struct First {
    pub variant: usize,
    pub worker: FirstWorker,
    /// The first call, and a second unless that would take too long.
    pub calls: Vec<Timing>,
    pub startup_ns: f64,
    pub compile_ns: f64,
}

pub enum FirstWorker {
    Sampled(Sampler),
    Plain(Session),
}

impl FirstWorker {
    pub fn call(&mut self) -> Result<Answer, Stop> {
        match self {
            Self::Sampled(sampler) => sampler.iterate(true),
            Self::Plain(session) => session.call(),
        }
    }

    pub fn session(&self) -> &Session {
        match self {
            Self::Sampled(Sampler { session, .. }) | Self::Plain(session) => session,
        }
    }
}

pub fn latest_calls_ns(firsts: &[First]) -> impl Iterator<Item = f64> {
    firsts.iter().filter_map(|first| first.calls.last()).map(|call| call.total_ns as f64)
}

/// These workers are not pinned, so that a twin with threads shows it.
pub fn first_calls(variants: &mut [Variant], goal: Goal) -> (Vec<First>, Vec<Option<Evidence>>) {
    let mut firsts = Vec::new();
    let first_call = |(index, variant): (usize, &mut Variant)| {
        variant.attempt(|prepared, record| {
            let compile_ns = compile::module(prepared, record)?.as_nanos() as f64;
            let started = Instant::now();
            let mut worker = match goal.samples_memory {
                true => FirstWorker::Sampled(Sampler::start(
                    prepared,
                    Build::Compiled(0),
                    memory::natural_scope(prepared),
                )?),
                false => FirstWorker::Plain(Session::loaded(
                    prepared,
                    Purpose::Time,
                    Build::Compiled(0),
                )?),
            };
            let answer = worker.call()?;
            let evidence = Evidence::of(worker.session(), &answer);
            let startup_ns = started.elapsed().as_nanos() as f64;
            firsts.push(First {
                variant: index,
                worker,
                calls: vec![answer.timing],
                startup_ns,
                compile_ns,
            });
            Ok(evidence)
        })?
    };
    let evidence = variants.iter_mut().enumerate().map(first_call).collect();
    (firsts, evidence)
}
