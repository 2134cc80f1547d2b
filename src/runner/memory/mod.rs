//! Samples what a worker holds, from outside, while it waits between operations.

use super::agreement::{self, Evidence};
use super::engine::Kind;
use super::prepare::Prepared;
use super::session::{self, Build, Session};
use super::{Runner, Stop, Variant, case_record};
use crate::os::{self, Footprint};
use crate::record::{self, Memory, MemorySample, Scope};
use crate::stats;
use crate::suite::{Case, Drive, Settings};
use crate::worker::protocol::{Answer, Code, Purpose};
use std::rc::Rc;

/// How many iterations warm up, and how many count.
#[derive(Debug, Clone, Copy)]
pub(super) struct Iterations {
    pub warmup: u64,
    pub result: u64,
}

impl Iterations {
    pub const DEFAULT: Self = Self { warmup: 10, result: 6 };

    pub fn of(settings: &Settings) -> Self {
        Self {
            warmup: settings.warmup_iterations.unwrap_or(Self::DEFAULT.warmup),
            result: settings
                .result_iterations
                .or(settings.iterations)
                .unwrap_or(Self::DEFAULT.result),
        }
    }

    /// The default, cut down to about `affordable` operations.
    pub fn within(affordable: f64) -> Self {
        let total = (affordable as u64).clamp(2, Self::DEFAULT.warmup + Self::DEFAULT.result);
        let result = (total * 3 / 8).max(1);
        Self { warmup: total - result, result }
    }
}

pub fn memory(runner: &Runner, case: &Case) -> record::Case {
    let mut variants = runner.variants(case, None, true);
    measure_variants(&mut variants, case.settings.scope, Iterations::of(&case.settings));
    case_record(case, variants)
}

pub(super) fn measure_variants(
    variants: &mut [Variant],
    scope: Option<Scope>,
    iterations: Iterations,
) {
    let measure = |variant: &mut Variant| {
        variant.attempt(|prepared, record| measure(prepared, record, scope, iterations))?
    };
    let evidence: Vec<_> = variants.iter_mut().map(measure).collect();
    agreement::require(variants, &evidence);
}

fn measure(
    prepared: &Rc<Prepared>,
    record: &mut record::Variant,
    wanted: Option<Scope>,
    Iterations { warmup, result }: Iterations,
) -> Result<Option<Evidence>, Stop> {
    let natural = natural_scope(prepared);
    let scope = wanted.filter(|_| natural == Scope::Call).unwrap_or(natural);
    if wanted == Some(Scope::Call) && scope != Scope::Call {
        record.warnings.push("it starts afresh for every call, so its scope is `instance`".into());
    }
    let build = match scope {
        Scope::Load => Build::Source,
        _ => session::compile(prepared, record).map(|_| Build::Compiled(0))?,
    };
    let mut sampler = Sampler::start(prepared, build, scope)?;
    let first = sampler.iterate(warmup > 0)?;
    let evidence = Evidence::of(&sampler.session, &first).filter(|_| scope != Scope::Load);
    for iteration in 1..warmup.saturating_add(result) {
        sampler.iterate(iteration < warmup)?;
    }
    record.memory = summarise(scope, sampler.samples);
    Ok(evidence)
}

pub(super) fn natural_scope(prepared: &Prepared) -> Scope {
    match (&prepared.job.drive, &prepared.job.code) {
        (Drive::Load, _) => Scope::Load,
        (Drive::Command { .. }, _) | (_, Code::Harness { .. }) => Scope::Instance,
        _ => Scope::Call,
    }
}

pub(super) struct Sampler {
    pub session: Session,
    pub samples: Vec<MemorySample>,
    scope: Scope,
    /// `None` without a probe, or where the code runs in a child of the worker.
    baseline: Option<Footprint>,
}

impl Sampler {
    pub fn start(prepared: &Rc<Prepared>, build: Build, scope: Scope) -> Result<Self, Stop> {
        let session = Session::start(prepared, Purpose::Memory, build)?;
        let job = &prepared.job;
        let runs_in_worker = !job.code.is_native()
            || matches!(job.code, Code::Library { .. }) && job.drive.export().is_some();
        let baseline = os::footprint(session.worker.pid()).filter(|_| runs_in_worker);
        Ok(Self { session, samples: Vec::new(), scope, baseline })
    }

    /// One iteration, and its sample.
    pub fn iterate(&mut self, warmup: bool) -> Result<Answer, Stop> {
        let prepared = Rc::clone(&self.session.prepared);
        let is_first = self.samples.is_empty();
        let renews = self.scope != Scope::Call && !prepared.job.drive.is_command();
        if renews && !is_first && prepared.engine.kind == Kind::Native {
            // Unloading a library frees nothing that it allocated, so its new instance is a new
            // process.
            *self = Self {
                samples: std::mem::take(&mut self.samples),
                ..Self::start(&prepared, Build::Source, self.scope)?
            };
        }
        let pid = self.session.worker.pid();
        let knows_peak = os::reset_peak(pid) || self.baseline.is_none();
        let loaded = (is_first || renews)
            .then(|| self.session.load(self.scope == Scope::Load))
            .transpose()?;
        let answer = match loaded {
            Some(answer) if self.scope == Scope::Load => answer,
            _ => self.session.call()?,
        };
        let footprint = self
            .baseline
            .and_then(|baseline| Some(os::footprint(pid)?.beyond(baseline)))
            .or(answer.footprint);
        self.samples.push(MemorySample {
            warmup,
            resident_bytes: footprint.map(|footprint| footprint.resident_bytes),
            peak_bytes: footprint.filter(|_| knows_peak).map(|footprint| footprint.peak_bytes),
            linear_bytes: answer.linear_bytes,
        });
        Ok(answer)
    }
}

/// `None` if no probe gave anything.
pub(super) fn summarise(scope: Scope, iterations: Vec<MemorySample>) -> Option<Memory> {
    let counted = || iterations.iter().filter(|sample| !sample.warmup);
    let series = |field: fn(&MemorySample) -> Option<u64>| -> Vec<f64> {
        counted().filter_map(field).map(|bytes| bytes as f64).collect()
    };
    let mean = |series: &[f64]| (!series.is_empty()).then(|| stats::mean(series).round() as u64);
    let resident = series(|sample| sample.resident_bytes);
    let memory = Memory {
        scope,
        resident_bytes: mean(&resident),
        peak_bytes: counted().filter_map(|sample| sample.peak_bytes).max(),
        linear_bytes: mean(&series(|sample| sample.linear_bytes)),
        growth_bytes_per_op: stats::slope(&resident),
        rounds: Vec::new(),
        iterations,
    };
    memory.resident_bytes.or(memory.linear_bytes).map(|_| memory)
}
