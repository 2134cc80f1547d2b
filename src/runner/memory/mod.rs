//! Samples what a worker holds, from outside, while it waits between operations.

mod breakdown;
mod instances;
mod leak;

use super::agreement::{self, Evidence};
use super::prepare::Prepared;
use super::session::{Build, Session};
use super::{Runner, Stop, Variant, case_record};
use crate::inspect::Drive;
use crate::os::{self, Footprint};
use crate::record::{self, Breakdown, Memory, MemorySample, Scope, Status};
use crate::runner::compile;
use crate::suite::{Bytes, Case, Settings};
use crate::worker::protocol::{Answer, Code, Purpose, Survey};
use crate::{stats, units};
use std::rc::Rc;

/// The kernel takes its high-water mark from counters that it updates in batches.
const PEAK_LAG_BYTES: u64 = 256 << 10;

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
    let (settings, iterations) = (&case.settings, Iterations::of(&case.settings));
    let share_ns = settings.budget_ns() / variants.len() as f64;
    sample_variants(&mut variants, |prepared, record| {
        let (mut sampler, evidence) = sample(prepared, record, settings.scope, iterations, true)?;
        // A count of iterations means just so many calls.
        let can_leak = sampler.scope == Scope::Call && settings.iterations.is_none();
        let leak = can_leak.then(|| leak::find(&mut sampler.session, share_ns)).transpose();
        let leak = leak.unwrap_or_else(|stop| {
            record.warnings.push(format!("the search for a leak ended early: {}", stop.headline()));
            None
        });
        drop(sampler);
        let instances =
            settings.instances.map(|count| instances::measure(prepared, count)).transpose()?;
        if let Some(memory) = &mut record.memory {
            (memory.leak, memory.instances) = (leak.flatten(), instances.flatten());
        }
        Ok(evidence)
    });
    hold_to_budget(&mut variants, settings);
    case_record(case, variants)
}

pub(super) fn measure_variants(
    variants: &mut [Variant],
    scope: Option<Scope>,
    iterations: Iterations,
) {
    sample_variants(variants, |prepared, record| {
        Ok(sample(prepared, record, scope, iterations, false)?.1)
    });
}

fn sample_variants(
    variants: &mut [Variant],
    sample: impl Fn(&Rc<Prepared>, &mut record::Variant) -> Result<Option<Evidence>, Stop>,
) {
    let evidence: Vec<_> = variants.iter_mut().map(|variant| variant.attempt(&sample)?).collect();
    agreement::require(variants, &evidence);
}

/// Fails the variants whose peak, warm-up included, is over `--max-memory`, but leaves them their
/// figures. A twin is held to it only if it was named.
pub(super) fn hold_to_budget(variants: &mut [Variant], settings: &Settings) {
    let Some(Bytes(budget)) = settings.max_memory else { return };
    let is_judged = |variant: &&mut Variant| {
        variant.prepared.is_some()
            && (variant.record.engine != "native" || settings.engine.is_some())
    };
    for Variant { record, .. } in variants.iter_mut().filter(is_judged) {
        let memory = record.memory.as_ref();
        let highest = |own: &MemorySample| own.peak_bytes.or(own.resident_bytes);
        let message = match memory
            .and_then(|memory| memory.iterations.iter().filter_map(highest).max())
        {
            Some(peak) if peak <= budget => {
                if record.engine == "native" && peak + PEAK_LAG_BYTES > budget {
                    record.warnings.push(
                        "it may be over budget: the kernel's peak can miss some 256 KiB that a \
                         twin frees again; `profile --tool massif` is exact"
                            .into(),
                    );
                }
                continue;
            }
            Some(peak) => {
                let [peak, budget] = [peak, budget].map(|bytes| units::bytes(bytes as f64));
                format!("over budget: its peak is {peak}, and --max-memory is {budget}")
            }
            None => "its memory cannot be measured here, so --max-memory cannot be checked".into(),
        };
        (record.status, record.message) = (Status::Error, Some(message));
    }
}

/// Makes the iterations, and writes `record.memory`.
fn sample(
    prepared: &Rc<Prepared>,
    record: &mut record::Variant,
    wanted: Option<Scope>,
    Iterations { warmup, result }: Iterations,
    breaks_down: bool,
) -> Result<(Sampler, Option<Evidence>), Stop> {
    let natural = natural_scope(prepared);
    let scope = wanted.filter(|_| natural == Scope::Call).unwrap_or(natural);
    if wanted == Some(Scope::Call) && scope != Scope::Call {
        record.warnings.push("it starts afresh for every call, so its scope is `instance`".into());
    }
    let build = match scope {
        Scope::Load => Build::Source,
        _ => compile::module(prepared, record).map(|_| Build::Compiled(0))?,
    };
    let mut sampler = Sampler::start(prepared, build, scope)?;
    let at_start = sampler.baseline.and_then(|_| os::holdings(sampler.session.worker.pid()));
    let (mut evidence, mut breakdowns) = (None, Vec::new());
    for iteration in 0..warmup.saturating_add(result) {
        let answer = sampler.iterate(iteration < warmup)?;
        if iteration == 0 && scope != Scope::Load {
            evidence = Evidence::of(&sampler.session, &answer);
        }
        if breaks_down && iteration >= warmup {
            breakdowns.extend(sampler.break_down()?);
        }
    }
    let huge_bytes =
        if breaks_down { os::huge_page_bytes(sampler.session.worker.pid()) } else { 0 };
    if huge_bytes > 0 {
        record.warnings.push(format!(
            "{} of it is in transparent huge pages, where one touched byte takes megabytes; where \
             the kernel has them off, it may take less",
            units::bytes(huge_bytes as f64)
        ));
    }
    record.memory = summarise(scope, std::mem::take(&mut sampler.samples)).map(|memory| Memory {
        runtime_bytes: at_start.map(|holdings| holdings.private_bytes),
        breakdown: memory.resident_bytes.and_then(|bytes| breakdown::mean(&breakdowns, bytes)),
        ..memory
    });
    Ok((sampler, evidence))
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

    /// Of the latest sample. `None` where the engine does not say what lies where.
    fn break_down(&mut self) -> Result<Option<Breakdown>, Stop> {
        let (survey, twin) = match &self.session.prepared.job.code {
            Code::Wasmtime { .. } => (self.session.survey()?, None),
            Code::Library { path, .. } if self.baseline.is_some() => {
                (Survey::default(), path.path().canonicalize().ok())
            }
            _ => return Ok(None),
        };
        let resident_bytes = self.samples.last().and_then(|sample| sample.resident_bytes);
        let (mappings, twin) = (
            os::mappings(self.session.worker.pid()),
            twin.as_ref().map(|path| path.to_string_lossy()),
        );
        Ok(resident_bytes
            .zip(mappings)
            .map(|(bytes, mappings)| breakdown::of(bytes, &mappings, &survey, twin.as_deref())))
    }

    /// One iteration, and its sample.
    pub fn iterate(&mut self, warmup: bool) -> Result<Answer, Stop> {
        let prepared = Rc::clone(&self.session.prepared);
        let is_first = self.samples.is_empty();
        let renews = self.scope != Scope::Call && !prepared.job.drive.is_command();
        if renews && !is_first && prepared.engine.is_twin() {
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
        runtime_bytes: None,
        breakdown: None,
        leak: None,
        instances: None,
        rounds: Vec::new(),
        iterations,
    };
    memory.resident_bytes.or(memory.linear_bytes).map(|_| memory)
}
