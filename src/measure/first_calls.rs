//! The first calls of each variant, which are checked in full, and show roughly what a call costs.

use super::agreement;
use super::memory::{self, Iterations, Sampler};
use super::variant::Variant;
use crate::judge::Evidence;
use crate::prepare::Prepared;
use crate::record::Scope;
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::worker::protocol::{Called, Purpose, Timing};
use std::sync::Arc;

/// A call that takes longer is repeated only where the second may be different.
const LONG_CALL_NS: f64 = 5e7;
/// The time for the slowest variant's memory samples, as a share of the case's budget.
const MEMORY_SHARE: f64 = 0.125;

/// Per variant. One that has stopped has no calls.
pub struct FirstCalls {
    pub calls: Vec<Vec<Timing>>,
    pub evidence: Vec<Option<Evidence>>,
}

enum Caller {
    Sampling(Sampler),
    Plain(Session),
}

impl Caller {
    fn start(prepared: &Arc<Prepared>, build: Build, samples_memory: bool) -> Result<Self, Stop> {
        Ok(match samples_memory {
            true => Self::Sampling(Sampler::start(prepared, build, prepared.natural_scope())?),
            false => Self::Plain(Session::loaded(prepared, Purpose::Time, build)?),
        })
    }

    fn call(&mut self) -> Result<(Called, &Session), Stop> {
        match self {
            Self::Sampling(sampler) => Ok((sampled_call(sampler)?, &sampler.session)),
            Self::Plain(session) => Ok((session.call()?, session)),
        }
    }
}

fn sampled_call(sampler: &mut Sampler) -> Result<Called, Stop> {
    sampler.iterate(true)?.ok_or_else(|| Stop::skipped("it is only loaded"))
}

/// With a `memory_budget_ns`, it goes on to sample memory, and writes that into the records.
///
/// These workers are not pinned, so that a twin with threads shows it.
pub fn make(variants: &mut [Variant], build: Build, memory_budget_ns: Option<f64>) -> FirstCalls {
    let mut calls = vec![Vec::new(); variants.len()];
    let (mut callers, mut evidence) = (Vec::new(), Vec::new());
    for (variant, calls) in variants.iter_mut().zip(&mut calls) {
        let mut first_evidence = None;
        callers.push(variant.attempt(|prepared, _| {
            let mut caller = Caller::start(prepared, build, memory_budget_ns.is_some())?;
            let (answer, session) = caller.call()?;
            first_evidence = session.evidence(&answer);
            // An instance that lives on may have been slow only once, to fill its tables.
            let needs_second = prepared.natural_scope() == Scope::Call
                || (answer.timing.total_ns as f64) < LONG_CALL_NS;
            calls.push(answer.timing);
            if needs_second {
                calls.push(caller.call()?.0.timing);
            }
            Ok(caller)
        }));
        evidence.push(first_evidence.filter(|_| variant.prepared.is_some()));
    }
    agreement::require(variants, &evidence);
    if let Some(budget_ns) = memory_budget_ns {
        // A record may be compared with one from another day.
        for (variant, evidence) in variants.iter_mut().zip(&evidence) {
            if let (Some(prepared), Some(evidence)) = (variant.prepared.clone(), evidence)
                && !prepared.case.uses.clock
                && prepared.workload.code.is_sandboxed()
            {
                agreement::note_if_steady(
                    variant,
                    evidence,
                    2 * usize::from(prepared.case.uses.random_numbers),
                );
            }
        }
        // One count for all, or a case that grows would seem to take more on its quicker engine.
        let latest = calls.iter().filter_map(|calls| calls.last());
        let slowest_ns = latest.map(|call| call.total_ns as f64).fold(1.0, f64::max);
        let iterations =
            Iterations::within((MEMORY_SHARE * budget_ns).max(LONG_CALL_NS) / slowest_ns);
        for ((variant, caller), calls) in variants.iter_mut().zip(callers).zip(&mut calls) {
            let Some(Caller::Sampling(mut sampler)) = caller else { continue };
            variant.attempt(|prepared, record| {
                while (calls.len() as u64) < iterations.warmup + iterations.result {
                    calls.push(sampled_call(&mut sampler)?.timing);
                }
                for sample in sampler.samples.iter_mut().rev().take(iterations.result as usize) {
                    sample.warmup = false;
                }
                record.memory = memory::summarise(prepared.natural_scope(), sampler.samples);
                Ok(())
            });
        }
    }
    for (variant, calls) in variants.iter().zip(&mut calls) {
        calls.retain(|_| variant.prepared.is_some());
    }
    FirstCalls { calls, evidence }
}
