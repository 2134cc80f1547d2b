//! `compare` on two records, which were not measured together.

use super::ratio::{self, Pairing};
use super::sides;
use super::warning::Warning;
use crate::record::{self, Command, Comparison, Metric, Reason, Record, Side, Status, Verdict};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// What to judge of a case, and how strictly.
pub struct Policy {
    pub metrics: Vec<Metric>,
    /// A fraction.
    pub threshold: f64,
    /// Without names, all but the twin.
    pub engines: Option<Vec<String>>,
}

/// Compares the base and head cases of one name, of which there is at least one.
pub fn compare(
    records: [&Record; 2],
    cases: [Option<&record::Case>; 2],
    policy: &Policy,
    confidence: f64,
) -> record::Case {
    let in_either = cases.iter().flatten().flat_map(|case| judged_variants(case, policy));
    let named = in_either.map(|own| &own.engine).chain(policy.engines.iter().flatten());
    let engines: Vec<&String> = named.unique().collect();
    let [base, mut head] = [(cases[0], Side::Base), (cases[1], Side::Head)].map(|(case, side)| {
        let on = |engine: &&String| {
            let found = judged_variants(case?, policy).find(|own| own.engine == **engine);
            let mut variant = found.cloned().unwrap_or_else(|| absent(engine));
            // A record that `compare` made has them about another base.
            variant.drop_warnings(&["other-call", "built-differently", "work-changed"]);
            Some(record::Variant { side: Some(side), ..variant })
        };
        engines.iter().filter_map(on).collect::<Vec<_>>()
    });
    for (baseline, subject) in base.iter().zip(&mut head) {
        let other_call = sides::other_call(cases.map(|case| case?.drive.as_deref()));
        if let Some(message) =
            sides::changed_result(baseline, subject).filter(|_| other_call.is_none())
        {
            subject.fail(Reason::ResultChanged, message);
            subject.status = Status::Wrong;
        }
        sides::other_differences(baseline, subject)
            .iter()
            .chain(&other_call)
            .for_each(|warning| subject.warn(warning));
    }
    let mut comparisons = Vec::new();
    for (baseline, subject) in base.iter().zip(&head).filter(|(a, b)| sides::can_be_paired(a, b)) {
        for &metric in &policy.metrics {
            let pairing = Pairing { metric, subject, baseline, threshold: policy.threshold };
            let obstacle =
                sides::obstacle(subject, metric).map(str::to_owned).or(obstacle(records, pairing));
            let mut comparison = match obstacle {
                Some(why) => pairing.unjudged(&why),
                None => pairing.unpaired(confidence).unwrap_or_else(|| {
                    let name = metric.name();
                    let command =
                        metric.phase().map_or(format!("run --metric {name}"), |_| "phases".into());
                    pairing.unjudged(&format!("a record has no {name}; make both with `{command}`"))
                }),
            };
            if let Some(why) =
                engine_difference(records, pairing).filter(|_| comparison.verdict.is_some())
            {
                // The ratio stands, for whoever wants to compare the engines.
                (comparison.verdict, comparison.basis, comparison.message) =
                    (None, None, Some(why));
            }
            if comparison.verdict != Some(Verdict::Worse) && comparison.verdict.is_some() {
                comparison = with_what_records_lack(comparison, pairing);
            }
            if comparison.verdict == Some(Verdict::Inconclusive) && comparison.message.is_none() {
                let spent_ns = head
                    .iter()
                    .filter_map(|variant| variant.time.as_ref())
                    .map(|time| time.ns_per_op * time.ops as f64);
                comparison.message = Some(ratio::what_would_settle(&comparison, spent_ns.sum()));
            }
            comparisons.push(comparison);
        }
    }
    let only_in = match cases {
        [Some(_), None] => Some(Side::Base),
        [None, Some(_)] => Some(Side::Head),
        _ => None,
    };
    let model = cases[1].or(cases[0]).cloned().unwrap_or_default();
    record::Case {
        only_in,
        blessed: Vec::new(),
        metrics: Vec::new(),
        differences: Vec::new(),
        size_changes: Vec::new(),
        changed_functions: None,
        variants: base.into_iter().chain(head).collect(),
        comparisons,
        ..model
    }
}

/// Two suites get a long run where a pass is in doubt, and two records cannot.
fn with_what_records_lack(passed: Comparison, pairing: Pairing) -> Comparison {
    let sides = [pairing.baseline, pairing.subject];
    let growth =
        |own: &record::Variant| Some(own.memory.as_ref()?.leak?.bytes_per_op.unwrap_or(0.0));
    let leak =
        growth(sides[0]).zip(growth(sides[1])).and_then(|rates| pairing.leaking(rates.into()));
    let mut counts = sides.iter().flat_map(|own| &own.counts);
    let is_short = counts.any(|own| own.fuel_ops > Some(1) && own.fuel_by_ops.is_empty());
    let (verdict, why) = match (pairing.metric, leak.and_then(|leak| leak.message)) {
        (Metric::Memory, Some(leak)) => (
            Some(Verdict::Inconclusive),
            format!("{leak}; compare the two suites themselves, to see whether that goes on"),
        ),
        (Metric::Fuel, _) if is_short && passed.verdict == Some(Verdict::Same) => (
            passed.verdict,
            "only the first calls were counted; `run --metric fuel` also finds rare work".into(),
        ),
        _ => return passed,
    };
    Comparison { verdict, message: Some(why), ..passed }
}

fn absent(engine: &str) -> record::Variant {
    let message = Some(format!("its record lacks this engine; make it with --engine {engine}"));
    record::Variant {
        engine: engine.into(),
        status: Status::Skipped,
        message,
        ..Default::default()
    }
}

/// Every case of two records, with the default threshold.
pub fn compare_whole(base: &Record, head: &Record, metric: Metric) -> Record {
    let policy =
        Policy { metrics: vec![metric], threshold: record::USUAL_THRESHOLD, engines: None };
    let [before, after] = [base, head]
        .map(|own| own.cases.iter().map(|case| (&case.name, case)).collect::<BTreeMap<_, _>>());
    let confidence = ratio::confidence_among(
        head.cases.iter().map(|case| judged_variants(case, &policy).count()).sum(),
    );
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).copied().collect();
    let case = |name| {
        compare(
            [base, head],
            [before.get(name).copied(), after.get(name).copied()],
            &policy,
            confidence,
        )
    };
    let cases: Vec<record::Case> = names.into_iter().map(case).collect();
    let mut record = Record {
        tool: record::Tool { command: Command::Compare, ..head.tool.clone() },
        commits: commits([base, head]),
        warnings: Vec::new(),
        warning_details: Vec::new(),
        geomeans: ratio::geomeans(&cases),
        cases,
        ..head.clone()
    };
    if metric.is_noisy() {
        record.warn(&Warning::MeasuredApart);
    }
    for (_, side) in
        [(base, "the base"), (head, "the head")].iter().filter(|(own, _)| own.incomplete)
    {
        record.warn(&Warning::IncompleteRecord { record: side.to_string() });
    }
    if let Some(warning) = other_configuration([base, head]) {
        record.warn(&warning);
    }
    record
}

pub fn other_configuration([base, head]: [&Record; 2]) -> Option<Warning> {
    (base.config != head.config).then(|| Warning::OtherConfiguration {
        base: base.config.clone(),
        head: head.config.clone(),
    })
}

/// The head's, and then the base's.
pub fn commits([base, head]: [&Record; 2]) -> Vec<record::Commit> {
    let own = |(record, side): (&Record, Side)| {
        let own = record.commits.iter().find(|commit| commit.side != Some(Side::Base))?;
        Some(record::Commit { side: Some(side), ..own.clone() })
    };
    [(head, Side::Head), (base, Side::Base)].into_iter().filter_map(own).collect()
}

/// Twins are judged only if they are named. Of a record that `compare` made, the head counts.
pub fn judged_variants<'a>(
    case: &'a record::Case,
    policy: &'a Policy,
) -> impl Iterator<Item = &'a record::Variant> {
    case.variants.iter().filter(|variant| {
        let is_named = policy
            .engines
            .as_ref()
            .map_or(!variant.is_twin(), |names| names.contains(&variant.engine));
        is_named && variant.side != Some(Side::Base)
    })
}

/// Why these two figures say nothing about each other.
fn obstacle([base, head]: [&Record; 2], pairing: Pairing) -> Option<String> {
    let (metric, machines) = (pairing.metric, [&base.machine, &head.machine]);
    let same_hardware = machines[0].fingerprint == machines[1].fingerprint;
    let scope = |variant: &record::Variant| variant.memory.as_ref().map(|memory| memory.scope);
    let by_running = [pairing.subject, pairing.baseline]
        .map(|variant| Some(variant.size.as_ref()?.found_by_running));
    match metric {
        _ if metric.is_noisy() && (!same_hardware || machines[0].name != machines[1].name) => {
            Some(format!(
                "the records come from different machines ({} and {}); measure both on one, or \
                 use --metric fuel",
                describe(machines[0]),
                describe(machines[1])
            ))
        }
        Metric::Fuel | Metric::FirstCall
            if wraps_exports(pairing.subject) != wraps_exports(pairing.baseline) =>
        {
            Some(
                "one side was built to run its constructors in every call, and the other was not; \
                 measure both with this version of wasmbench"
                    .into(),
            )
        }
        Metric::Time => {
            time_obstacle(pairing.baseline.time.as_ref()?, pairing.subject.time.as_ref()?)
        }
        Metric::Fuel | Metric::CodeSize if base.tool.wasmtime != head.tool.wasmtime => {
            Some(format!(
                "the records come from different wasmtime versions ({} and {}); measure the base \
                 again with this one",
                base.tool.wasmtime, head.tool.wasmtime
            ))
        }
        _ if metric.is_file_size() && by_running[0].zip(by_running[1]).is_some_and(|(a, b)| a != b) => Some(
            "one record has the size of the modules that the script names, and the other of those \
             that it compiles; measure both with this version of wasmbench"
                .into(),
        ),
        Metric::CodeSize if machines[0].cpu != machines[1].cpu => Some(
            "the code was compiled for different machines; measure both on one, or use --metric \
             size"
                .into(),
        ),
        Metric::Memory | Metric::LinearMemory
            if scope(pairing.subject).zip(scope(pairing.baseline)).is_some_and(|(a, b)| a != b) =>
        {
            Some("the records have different memory scopes; measure both with one --scope".into())
        }
        Metric::Fuel if counts_other_calls(pairing) => Some(
            "the records count different numbers of calls; compare the two suites themselves"
                .into(),
        ),
        Metric::Memory | Metric::LinearMemory if grows_over_unequal_iterations(pairing) => Some(
            "its memory grows, and the records hold different numbers of iterations; make both \
             with `memory`"
                .into(),
        ),
        _ => None,
    }
}

/// A head counts fewer calls once they are very dear, which must not excuse it.
fn counts_other_calls(pairing: Pairing) -> bool {
    let ops = |variant: &record::Variant| variant.counts.as_ref()?.fuel_ops;
    let is_worse = || pairing.unpaired(1.0).is_some_and(|own| own.verdict == Some(Verdict::Worse));
    let both = ops(pairing.subject).zip(ops(pairing.baseline));
    both.is_some_and(|(head, base)| head > base || head < base && !is_worse())
}

/// Whether wasmbench built it for WASI from Rust, and did not keep the linker from wrapping exports.
fn wraps_exports(variant: &record::Variant) -> bool {
    variant.built_by.as_ref().is_some_and(|flags| {
        flags.contains("--target wasm32-wasi") && !flags.contains("__wasm_call_ctors")
    })
}

/// How the engine of one name differs between the records, where that can move the metric.
fn engine_difference(records: [&Record; 2], pairing: Pairing) -> Option<String> {
    let describe = |(record, own): (&Record, &record::Variant)| {
        let embedded = format!("wasmtime {}", record.tool.wasmtime);
        let version =
            own.engine_version.as_ref().map(|version| format!("{} {version}", own.engine));
        let flags = own.engine_flags.as_ref().map(|flags| format!(" with the flags `{flags}`"));
        version.unwrap_or(embedded) + &flags.unwrap_or_default()
    };
    let [base, head] =
        [(records[0], pairing.baseline), (records[1], pairing.subject)].map(describe);
    // Older records do not name the version of another engine.
    let is_known =
        pairing.baseline.engine_version.is_some() == pairing.subject.engine_version.is_some();
    let matters = !pairing.subject.is_twin()
        && !pairing.metric.is_file_size()
        && pairing.metric != Metric::LinearMemory
        // On another engine, it is wasmbench that counts.
        && (pairing.metric != Metric::Fuel || pairing.subject.engine_version.is_none());
    (matters && is_known && base != head).then(|| {
        format!(
            "the base ran on {base}, and the head on {head}; to judge the code, measure the base \
             again like the head"
        )
    })
}

fn time_obstacle(base: &record::Time, head: &record::Time) -> Option<String> {
    let method = |time: &record::Time| {
        let ways = [(time.aligned, ", aligned"), (time.shared_core, ", on a shared core")];
        let ways = ways.into_iter().filter(|(is_used, _)| *is_used).map(|(_, way)| way);
        time.method.as_deref().unwrap_or("the first").to_owned() + &ways.collect::<String>()
    };
    if method(base) != method(head) {
        return Some(format!(
            "the times come from different methods ({}; and {}); measure both with `run`, in \
             this version of wasmbench",
            method(base),
            method(head)
        ));
    }
    (base.growth.or(head.growth).is_some() && base.span_ops != head.span_ops).then(|| {
        "its cost depends on how many calls an instance has made, and the records differ in that; \
         compare the two suites themselves"
            .into()
    })
}

fn grows_over_unequal_iterations(pairing: Pairing) -> bool {
    const NOISE_BYTES: u64 = 64 * 1024;
    let (Some(a), Some(b)) = (&pairing.subject.memory, &pairing.baseline.memory) else {
        return false;
    };
    let grows = |memory: &record::Memory| match memory.iterations.as_slice() {
        [first, .., last] => {
            last.linear_bytes > first.linear_bytes
                || last.resident_bytes
                    > first.resident_bytes.map(|bytes| bytes.saturating_add(NOISE_BYTES))
        }
        _ => false,
    };
    a.iterations.len() != b.iterations.len() && (grows(a) || grows(b))
}

fn describe(machine: &record::Machine) -> String {
    format!("{}, fingerprint {}", machine.name, machine.fingerprint)
}
