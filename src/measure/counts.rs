//! The counting passes: a guest's counters, spans, throughput and allocations, per operation.

use super::turns::Turns;
use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::inspect::driver::STUB_SUFFIX;
use crate::inspect::host_calls::HostCall;
use crate::os::Pin;
use crate::prepare::Prepared;
use crate::record::{self, Counts, Span};
use crate::session::{Build, Session};
use crate::stats;
use crate::stop::Stop;
use crate::worker::protocol::{Purpose, Tally};
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_OPS: f64 = 100.0;
const BATCH_NS: f64 = 4e6;
const MOST_SPAN_BATCHES: f64 = 9.0;
const SPAN_BUDGET_NS: f64 = 1e8;
/// What stays in a span's time of entering and leaving it.
const SPAN_COST_NS: f64 = 100.0;

/// Makes the passes that the variants' code has imports for. They are an extra, so one that fails
/// leaves the times standing.
pub fn count(variants: &mut [Variant]) {
    let slowest_ns = variants.iter().filter_map(|variant| variant.whole_op_ns).fold(1.0, f64::max);
    // One count for all, in case the operations differ from each other.
    let ops = (BATCH_NS / slowest_ns).clamp(1.0, MOST_OPS) as u64;
    let batches = (SPAN_BUDGET_NS / slowest_ns).clamp(1.0, MOST_SPAN_BATCHES) as usize;
    make_pass(variants, Purpose::Events, ops, batches);
    make_pass(variants, Purpose::Allocations, ops, 1);
    add_rates(variants);
}

/// Over the calls that fuel has been counted in, so that the figure is the same on every machine.
pub fn count_allocations(variants: &mut [Variant]) {
    if let Some(ops) = variants.iter().find_map(|variant| variant.record.counts.as_ref()?.fuel_ops)
    {
        make_pass(variants, Purpose::Allocations, ops, 1);
    }
}

fn make_pass(variants: &mut [Variant], purpose: Purpose, ops: u64, batches: usize) {
    let _pin = (batches > 1).then(Pin::to_current_core);
    let is_counted = |variant: &&mut Variant| {
        variant.prepared.as_ref().is_some_and(|prepared| reports(prepared, purpose))
    };
    let counted: Vec<&mut Variant> = variants.iter_mut().filter(is_counted).collect();
    let prepared = counted.iter().filter_map(|variant| variant.prepared.as_ref());
    let mut turns = Turns::new(prepared.map(|prepared| Pass::start(prepared, purpose)));
    for _ in 0..batches {
        turns.pass(|_, pass| pass.batch(ops));
    }
    for (pass, Variant { record, .. }) in turns.into_workers().into_iter().zip(counted) {
        match pass {
            Ok(pass) => pass.finish(purpose, record),
            Err(stop) => record.warn(&Warning::CountingFailed { cause: stop.headline().into() }),
        }
    }
}

/// Only the bytes and items of an operation, of code that declares them, and the calls of stubs.
pub fn count_declared_work(variants: &mut [Variant]) {
    for Variant { record, prepared, .. } in variants {
        let declares = |own: &&Arc<Prepared>| {
            [HostCall::Bytes, HostCall::Items, HostCall::EnterPart]
                .iter()
                .any(|call| own.abilities.reports.contains(call))
        };
        let tally = prepared.as_ref().filter(declares).and_then(|prepared| {
            let mut session =
                Session::loaded(prepared, Purpose::Events, Build::cheapest(prepared)).ok()?;
            session.call().ok()?.timing.tally
        });
        if let Some(tally) = tally {
            let Tally { bytes_per_op, items_per_op, .. } = tally;
            warn_of_stubs(&spans(&[tally], 1), record);
            let counts = record.counts.get_or_insert_default();
            (counts.bytes_per_op, counts.items_per_op) = (bytes_per_op, items_per_op);
        }
    }
}

/// Whether the code names the imports of this pass. If not, its counts would be false zeroes.
fn reports(prepared: &Prepared, purpose: Purpose) -> bool {
    let pass =
        if purpose == Purpose::Allocations { HostCall::Allocated } else { HostCall::Count }.pass();
    prepared.abilities.reports.iter().any(|call| call.pass() == pass)
}

struct Pass {
    session: Session,
    /// For `bench_*(n)`, what a call with n = 1 reports.
    single: Option<Tally>,
    batches: Vec<Tally>,
    /// The operations in each batch.
    ops: u64,
}

impl Pass {
    fn start(prepared: &Arc<Prepared>, purpose: Purpose) -> Result<Self, Stop> {
        let mut session = Session::loaded(prepared, purpose, Build::cheapest(prepared))?;
        // The first call may fill tables.
        session.call()?;
        let single = match prepared.job.drive.loops_itself() {
            true => session.call()?.timing.tally,
            false => None,
        };
        Ok(Self { session, single, batches: Vec::new(), ops: 0 })
    }

    fn batch(&mut self, ops: u64) -> Result<(), Stop> {
        self.ops = ops + u64::from(self.single.is_some());
        self.batches.extend(self.session.batch(self.ops, false)?.tally);
        Ok(())
    }

    fn finish(self, purpose: Purpose, record: &mut record::Variant) {
        let Some(first) = self.batches.first() else { return };
        // What a call does besides its loop drops out of the difference, as it does out of the time.
        let per_op = |figure: &dyn Fn(&Tally) -> f64| match &self.single {
            Some(single) => (figure(first) - figure(single)).max(0.0) / (self.ops - 1) as f64,
            None => figure(first) / self.ops as f64,
        };
        let counts = record.counts.get_or_insert_default();
        if purpose == Purpose::Allocations {
            counts.alloc_bytes_per_op = Some(per_op(&|tally| tally.alloc_bytes));
            counts.alloc_calls_per_op = Some(per_op(&|tally| tally.alloc_calls as f64));
            counts.peak_heap_bytes = Some(first.peak_heap_bytes);
            let cost_ns = self.session.prepared.abilities.allocation_cost_ns.unwrap_or(0.0);
            let figures = counts.alloc_calls_per_op.zip(record.time.as_ref());
            if let Some(warning) =
                figures.and_then(|(calls, time)| wrappers_slow_it(calls * cost_ns, time.ns_per_op))
            {
                record.warn(&warning);
            }
            return;
        }
        (counts.bytes_per_op, counts.items_per_op) = (first.bytes_per_op, first.items_per_op);
        let counter = |name: &String| {
            (name.clone(), per_op(&|tally| tally.counters.get(name).copied().unwrap_or(0.0)))
        };
        counts.counters = first.counters.keys().map(counter).collect();
        counts.spans = spans(&self.batches, self.ops);
        let cost_ns: f64 = counts.spans.iter().map(|span| span.calls_per_op * SPAN_COST_NS).sum();
        let spans = counts.spans.clone();
        warn_of_stubs(&spans, record);
        let has_own_spans = self.session.prepared.abilities.reports.contains(&HostCall::Enter);
        if has_own_spans && record.time.as_ref().is_some_and(|time| cost_ns > time.ns_per_op / 4.0)
        {
            record.warn(&Warning::ShortSpans { cost_ns: SPAN_COST_NS });
        }
    }
}

/// `wrappers_ns` is what being able to count allocations adds to an operation.
fn wrappers_slow_it(wrappers_ns: f64, ns_per_op: f64) -> Option<Warning> {
    let share = (wrappers_ns / ns_per_op).min(1.0);
    (share > record::USUAL_THRESHOLD).then_some(Warning::AllocationCounting { share })
}

fn warn_of_stubs(spans: &[Span], record: &mut record::Variant) {
    let mut calls_per_op: BTreeMap<String, f64> = BTreeMap::new();
    for span in spans {
        if let Some(name) = span.path.last().and_then(|name| name.strip_suffix(STUB_SUFFIX)) {
            *calls_per_op.entry(name.to_owned()).or_default() += span.calls_per_op;
        }
    }
    let is_known = record.warning_details.iter().any(|own| own.kind == "stubs-called");
    if !calls_per_op.is_empty() && !is_known {
        record.warn(&Warning::StubsCalled { calls_per_op });
    }
}

/// Each span after its parent, with the median of its exclusive time over the batches.
fn spans(batches: &[Tally], ops: u64) -> Vec<Span> {
    let first = &batches[0].spans;
    let exclusive_ns = |path: &Vec<String>| {
        let own = |tally: &Tally| {
            let span = tally.spans.iter().find(|span| span.path == *path);
            span.map_or(0.0, |span| span.exclusive_ns as f64 / ops as f64)
        };
        stats::median(&batches.iter().map(own).collect::<Vec<_>>())
    };
    let exclusive: Vec<f64> = first.iter().map(|span| exclusive_ns(&span.path)).collect();
    let mut spans: Vec<Span> = (first.iter().zip(&exclusive))
        .map(|(span, exclusive_ns)| {
            let below =
                first.iter().zip(&exclusive).filter(|(s, _)| s.path.starts_with(&span.path));
            Span {
                path: span.path.clone(),
                calls_per_op: span.calls as f64 / ops as f64,
                inclusive_ns: below.map(|(_, ns)| ns).sum(),
                exclusive_ns: *exclusive_ns,
            }
        })
        .collect();
    let first_seen = |path: &[String]| first.iter().position(|span| span.path == path);
    spans.sort_by_cached_key(|span| {
        (1..=span.path.len()).map(|depth| first_seen(&span.path[..depth])).collect::<Vec<_>>()
    });
    spans
}

/// An engine that has no counting pass handles as much per operation as the others do.
fn add_rates(variants: &mut [Variant]) {
    let amounts = |counts: &Counts| [counts.bytes_per_op, counts.items_per_op];
    let declared = |variant: &Variant| {
        variant.record.counts.as_ref().map(amounts).filter(|amounts| *amounts != [None, None])
    };
    let Some(common) = variants.iter().find_map(declared) else { return };
    for variant in variants {
        let amounts = declared(variant).unwrap_or(common);
        if let Some(time) = &mut variant.record.time {
            [time.bytes_per_second, time.items_per_second] =
                amounts.map(|amount| Some(amount? as f64 * time.ops_per_second));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_allocations_is_named_once_it_passes_the_usual_threshold() {
        assert_eq!(wrappers_slow_it(9.0, 90.0), Some(Warning::AllocationCounting { share: 0.1 }));
        assert_eq!(wrappers_slow_it(9.0, 560.0), None);
    }
}
