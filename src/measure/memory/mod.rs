//! Samples what a worker holds, from outside, while it waits between operations.

mod breakdown;
mod instances;
mod leak;
mod sampler;

pub use sampler::Sampler;

use super::agreement;
use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::judge::Evidence;
use crate::os;
use crate::prepare::Prepared;
use crate::record::{self, Memory, MemorySample, Scope, Side};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::suite::{Bytes, Settings};
use crate::worker::protocol::Purpose;
use crate::{stats, text, units};
use std::sync::Arc;

/// The kernel takes its high-water mark from counters that it updates in batches.
const PEAK_LAG_BYTES: u64 = 256 << 10;

/// How many iterations warm up, and how many count.
#[derive(Debug, Clone, Copy)]
pub struct Iterations {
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

/// With the breakdown, the search for a leak, and many instances if those were asked for.
pub fn in_depth(variants: &mut [Variant], settings: &Settings) {
    let iterations = Iterations::of(settings);
    let share_ns = settings.budget_ns() / variants.len() as f64;
    sample_variants(variants, |prepared, record| {
        let (mut sampler, evidence) = sample(prepared, record, settings.scope, iterations, true)?;
        if let Some(cause) = prepared.abilities.memory_obstacle {
            record.warn(&Warning::MemoryUnknown { cause });
        }
        // A count of iterations means just so many calls.
        let can_leak = sampler.scope == Scope::Call && settings.iterations.is_none();
        let (leak, curve, end) = match can_leak {
            true => leak::find(&mut sampler.session, share_ns),
            false => (None, Vec::new(), Ok(())),
        };
        drop(sampler);
        let may_leak = leak.is_none_or(|own| own.bytes_per_op.is_some());
        if let Some(memory) = &mut record.memory {
            (memory.leak, memory.growth_curve) = (leak, curve);
        }
        if let Err(stop) = end {
            // The figures stand, since they may well explain the failure.
            let message =
                text::clipped(&with_growth(stop.message, leak.and_then(|own| own.bytes_per_op)));
            (record.status, record.message) = (stop.status, Some(message));
            return Ok(evidence);
        }
        // One that leaks never settles.
        let warmup = settings.warmup_iterations.or(may_leak.then_some(iterations.warmup));
        let measure = |count| instances::measure(prepared, count, warmup, share_ns);
        let instances = settings.instances.map(measure).transpose()?;
        if let Some(memory) = &mut record.memory {
            memory.instances = instances.flatten();
        }
        Ok(evidence)
    });
}

/// The bytes by which each side grows in an operation, if the head leaks and grows the more. A cache
/// that fills looks like a leak at first, so a leak must also show in a much longer pass.
pub fn new_leak([base, head]: &mut [Variant; 2], settings: &Settings) -> Option<[f64; 2]> {
    const LONGER: f64 = 10.0;
    let start = |variant: &Variant| {
        let is_one_instance = variant.record.memory.as_ref()?.scope == Scope::Call;
        let prepared = variant
            .prepared
            .as_ref()
            .filter(|_| is_one_instance && settings.iterations.is_none())?;
        Session::loaded(prepared, Purpose::Memory, Build::COMPILED).ok()
    };
    let budget_ns = settings.budget_ns() / 2.0;
    let first = leak::find(&mut start(head)?, budget_ns).0;
    head.record.memory.as_mut()?.leak = first.filter(|leak| leak.bytes_per_op.is_none());
    first?.bytes_per_op?;
    let (leak, rates) =
        leak::beside_base(&mut start(base)?, &mut start(head)?, LONGER * budget_ns)?;
    head.record.memory.as_mut()?.leak = Some(leak);
    Some(rates)
}

fn with_growth(message: String, bytes_per_op: Option<f64>) -> String {
    let Some(bytes) = bytes_per_op else { return message };
    format!(
        "{message}\nUntil then its memory grew by {} per operation, so it may have run out; free \
         what each call allocates.",
        units::bytes(bytes)
    )
}

pub fn measure_variants(variants: &mut [Variant], scope: Option<Scope>, iterations: Iterations) {
    sample_variants(variants, |prepared, record| {
        Ok(sample(prepared, record, scope, iterations, false)?.1)
    });
}

fn sample_variants(
    variants: &mut [Variant],
    sample: impl Fn(&Arc<Prepared>, &mut record::Variant) -> Result<Option<Evidence>, Stop>,
) {
    let evidence: Vec<_> = variants.iter_mut().map(|variant| variant.attempt(&sample)?).collect();
    agreement::require(variants, &evidence);
}

/// Fails the variants whose peak, warm-up included, is over `--max-memory`, but leaves them their
/// figures. It samples those that have none. A twin is held to it only if it was named, and a base
/// is not.
pub fn hold_to_budget(variants: &mut [Variant], settings: &Settings) {
    let Some(Bytes(budget)) = settings.max_memory else { return };
    let is_judged = |variant: &&mut Variant| {
        variant.record.side != Some(Side::Base)
            && (!variant.record.is_twin() || settings.engine.is_some())
    };
    for variant in variants.iter_mut().filter(is_judged) {
        if variant.record.memory.as_ref().is_none_or(|memory| memory.iterations.is_empty()) {
            let iterations = Iterations::of(settings);
            variant.attempt(|own, record| sample(own, record, None, iterations, false).map(drop));
        }
        let Variant { record, prepared: Some(_), .. } = variant else { continue };
        if record.status.is_failure() {
            continue;
        }
        let memory = record.memory.as_ref();
        let highest = |own: &MemorySample| own.peak_bytes.or(own.resident_bytes);
        let message = match memory
            .and_then(|memory| memory.iterations.iter().filter_map(highest).max())
        {
            Some(peak) if peak <= budget => {
                if record.is_twin() && peak + PEAK_LAG_BYTES > budget {
                    record.warn(&Warning::NearMemoryBudget);
                }
                continue;
            }
            Some(peak) => {
                let [peak, budget] = [peak, budget].map(|bytes| units::bytes(bytes as f64));
                format!("over budget: its peak is {peak}, and --max-memory is {budget}")
            }
            None => "its memory cannot be measured here, so --max-memory cannot be checked".into(),
        };
        record.fail(record::Reason::OverBudget, message);
    }
}

/// Makes the iterations, and writes `record.memory`.
fn sample(
    prepared: &Arc<Prepared>,
    record: &mut record::Variant,
    wanted: Option<Scope>,
    Iterations { warmup, result }: Iterations,
    breaks_down: bool,
) -> Result<(Sampler, Option<Evidence>), Stop> {
    let natural = prepared.natural_scope();
    let scope = wanted.filter(|_| natural == Scope::Call).unwrap_or(natural);
    if wanted == Some(Scope::Call) && scope != Scope::Call {
        record.warn(&Warning::InstanceScope);
    }
    let build = match scope {
        Scope::Load => Build::Source,
        _ => compile::module(prepared, record)?,
    };
    let mut sampler = Sampler::start(prepared, build, scope)?;
    let at_start = sampler.baseline.and_then(|_| os::holdings(sampler.session.worker.pid()));
    let (mut evidence, mut breakdowns) = (None, Vec::new());
    for iteration in 0..warmup.saturating_add(result) {
        let answer = sampler.iterate(iteration < warmup).map_err(|stop| Stop {
            message: with_growth(stop.message, sampler.steady_growth()),
            ..stop
        })?;
        if iteration == 0 {
            evidence = answer.and_then(|called| sampler.session.evidence(&called));
        }
        if breaks_down && iteration >= warmup {
            breakdowns.extend(sampler.break_down()?);
        }
    }
    let huge_bytes =
        if breaks_down { os::huge_page_bytes(sampler.session.worker.pid()) } else { 0 };
    if huge_bytes > 0 {
        record.warn(&Warning::HugePages { bytes: huge_bytes });
    }
    record.memory = summarise(scope, std::mem::take(&mut sampler.samples)).map(|memory| Memory {
        runtime_bytes: at_start.map(|holdings| holdings.private_bytes).or(sampler.runtime_bytes),
        each_linear_bytes: std::mem::take(&mut sampler.each_linear_bytes),
        breakdown: memory.resident_bytes.and_then(|bytes| breakdown::mean(&breakdowns, bytes)),
        ..memory
    });
    Ok((sampler, evidence))
}

/// `None` if no probe gave anything.
pub fn summarise(scope: Scope, iterations: Vec<MemorySample>) -> Option<Memory> {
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
        growth_bytes_per_op: stats::steady_slope(&resident),

        js_heap_bytes: mean(&series(|sample| sample.js_heap_bytes)),
        iterations,
        ..Memory::default()
    };
    memory.resident_bytes.or(memory.linear_bytes).map(|_| memory)
}
