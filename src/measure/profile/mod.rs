//! `profile`: counts and samples per function, and what they say about a difference in time.

mod asked;
pub mod audit;
mod counts;
mod frames;
mod lines;
mod sample;
mod signs;
pub mod valgrind;

pub use asked::{Profiling, Tool};

use super::variant::Variant;
use crate::analysis::difference;
use crate::analysis::lines::{Side, Texts, between};
use crate::analysis::warning::Warning;
use crate::record::{self, Comparison, Difference, Function, Metric, Profile};
use crate::suite::Case;
use counts::Functions;
use sample::Sampling;
use std::collections::BTreeSet;

/// Lists each variant's functions, and runs nothing.
pub fn without_running(variants: &mut [Variant], asked: &Profiling) {
    for variant in variants {
        variant.attempt(|prepared, record| {
            let functions = counts::in_code(prepared, record)?;
            // Nothing ran, so nothing was checked.
            record.checked = false;
            finish(record, functions, asked);
            Ok(())
        });
    }
}

/// Profiles the variants that have a time, and lines up each pair whose times were compared.
/// Returns those, and the audit's notes.
pub fn explain(
    variants: &mut [Variant],
    comparisons: &[Comparison],
    case: &Case,
    asked: &Profiling,
) -> (Vec<Difference>, Vec<String>) {
    let samples = sample::take(variants, Sampling::for_profile(case.settings.budget_ns()));
    let mut notes = audit::audit(variants, &samples, case);
    let twins_vectors = variants
        .iter()
        .zip(&samples)
        .find_map(|(variant, sampled)| audit::vector_share(variant, sampled.as_ref().ok()?));
    let inlined: BTreeSet<String> =
        samples.iter().flatten().flat_map(|sampled| sampled.inlined.clone()).collect();
    let (mut sampled_lines, mut texts) =
        (vec![Vec::<record::Line>::new(); variants.len()], Texts::new());
    let mut names: Vec<BTreeSet<String>> = Vec::new();
    let mut counted_sides = Vec::new();
    for (index, (variant, sampled)) in variants.iter_mut().zip(samples).enumerate() {
        let mut functions = variant.attempt(counts::in_code).unwrap_or_default();
        names.push(functions.keys().cloned().collect());
        let (Some(prepared), record) = (&variant.prepared, &mut variant.record) else { continue };
        // The counts are the module's, whatever runs it.
        if prepared.abilities.counts_fuel && !counted_sides.contains(&record.side) {
            counted_sides.push(record.side);
            match counts::executed(prepared, &mut functions) {
                Ok(host_calls) => record.profile.get_or_insert_default().host_calls = host_calls,
                Err(stop) => {
                    record.warn(&Warning::InstructionsNotCounted { cause: stop.headline().into() })
                }
            }
        }
        // One part of a profile that fails leaves the others standing.
        if let Err(stop) = &sampled {
            record.warn(&Warning::NotSampled { cause: stop.headline().into() });
        }
        if let Ok(sampled) = sampled {
            let ns_per_op = record.time.as_ref().map_or(0.0, |time| time.ns_per_op);
            let all = &mut sampled_lines[index];
            *all = lines::sampled(prepared, &sampled, ns_per_op, &mut texts);
            all.sort_by(|one, other| other.ns.total_cmp(&one.ns));
            let is_from_llvm = record
                .built_by
                .as_ref()
                .is_some_and(|name| name.starts_with("clang") || name.starts_with("rustc"));
            if !all.is_empty() {
                // Here, an inlined function without samples really took no time.
                names[index].extend(inlined.iter().cloned());
            } else if is_from_llvm && !prepared.abilities.has_own_profiler {
                notes.push(format!(
                    "{} has no line tables, {}",
                    prepared.shown,
                    lines::HOW_TO_GET_THEM
                ));
            }
            let profile = record.profile.get_or_insert_default();
            (profile.stacks, profile.sampling_slowdown) = (sampled.stacks, sampled.slowdown);
            profile.lines = lines::for_record(all.clone(), &texts);
            add_times(&mut functions, profile, ns_per_op);
        }
        finish(record, functions, asked);
    }
    let difference = |comparison: &Comparison| {
        let index = |role: &record::Role| {
            variants.iter().position(|variant| variant.record.role() == *role)
        };
        let places = [index(&comparison.subject)?, index(&comparison.baseline)?];
        let [subject, baseline] = places.map(|place| (&variants[place].record, &names[place]));
        let have_tables = places.iter().all(|place| !sampled_lines[*place].is_empty());
        let known = if have_tables { &inlined } else { &BTreeSet::new() };
        let mut difference = difference::between(subject, baseline, comparison, known)?;
        let side = |place: usize| {
            let record = &variants[place].record;
            let (ns_per_op, samples) =
                (record.time.as_ref()?.ns_per_op, record.profile.as_ref()?.samples());
            Some(Side { lines: &sampled_lines[place], ns_per_op, samples })
                .filter(|side| !side.lines.is_empty())
        };
        if let Some((subject, baseline)) = side(places[0]).zip(side(places[1])) {
            let [one, other] = places
                .map(|place| variants[place].prepared.as_ref().map(|prepared| &prepared.sha256));
            let is_one_file = |line: &record::Line| {
                baseline
                    .lines
                    .iter()
                    .any(|old| old.file == line.file && !old.file.contains("/registry/src/"))
            };
            let is_ours = variants[places[0]]
                .prepared
                .as_ref()
                .is_some_and(|prepared| prepared.case.product.is_some());
            if comparison.subject.side.is_some()
                && one != other
                && !is_ours
                && subject.lines.iter().any(is_one_file)
            {
                difference.notes.push("both modules name the same source files, which can be of only one of them, so no line is blamed".into());
            } else {
                let times = [baseline.ns_per_op * comparison.ratio?, baseline.ns_per_op];
                let is_real = difference.parts.iter().any(|part| part.share.is_some());
                let mut all = between([subject, baseline], times, is_real, &texts);
                all.retain(|line| asked.wants(&line.function));
                difference.lines = lines::for_record(all, &texts);
            }
        }
        difference.parts.retain(|part| {
            [&part.name].into_iter().chain(&part.includes).any(|name| asked.wants(name))
        });
        Some(difference)
    };
    // A script and its twin have no function in common.
    let has_common_code = |one: &&Comparison| {
        one.metric == Metric::Time && (one.subject.side.is_some() || case.code.is_sandboxed())
    };
    let differences: Vec<Difference> =
        comparisons.iter().filter(has_common_code).filter_map(difference).collect();
    for variant in variants.iter_mut().filter(|variant| !variant.record.is_twin()) {
        add_signs(variant, &differences, twins_vectors);
    }
    (differences, notes)
}

fn add_signs(
    Variant { record, prepared, .. }: &mut Variant,
    differences: &[Difference],
    twins_vectors: Option<f64>,
) -> Option<()> {
    let module = prepared
        .as_ref()?
        .module
        .as_ref()
        .and_then(|file| std::fs::read(file).ok())
        .unwrap_or_default();
    let difference = differences.iter().find(|difference| difference.subject == record.role());
    let (ns_per_op, profile) = (record.time.as_ref()?.ns_per_op, record.profile.as_mut()?);
    let hottest = difference.map_or(&profile.lines, |difference| &difference.lines).first();
    profile.signs = signs::of(profile, &module, twins_vectors, hottest, ns_per_op);
    Some(())
}

fn add_times(functions: &mut Functions, profile: &Profile, ns_per_op: f64) {
    let all_samples = profile.samples();
    for stack in &profile.stacks {
        let ns = ns_per_op * stack.samples as f64 / all_samples;
        // A recursive function counts once.
        for frame in stack.frames.iter().collect::<BTreeSet<_>>() {
            let function = functions.entry(frame.name.clone()).or_default();
            function.kind = frame.kind;
            *function.total_ns.get_or_insert(0.0) += ns;
            *function.self_ns.get_or_insert(0.0) +=
                if stack.frames.last() == Some(frame) { ns } else { 0.0 };
        }
    }
}

/// Keeps the functions that were asked for, the busiest first.
fn finish(record: &mut record::Variant, functions: Functions, asked: &Profiling) {
    let wanted = functions.into_iter().filter(|(name, _)| asked.wants(name));
    let mut functions: Vec<Function> =
        wanted.map(|(name, function)| Function { name, ..function }).collect();
    let weight = |own: &Function| {
        let executed = own.executed_per_op.values().next().copied();
        [own.self_ns, executed, own.size_bytes.or(own.code_bytes).map(|bytes| bytes as f64)]
            .map(|figure| figure.unwrap_or(0.0) as u64)
    };
    functions.sort_by_key(|function| std::cmp::Reverse(weight(function)));
    if functions.is_empty() && asked.function.is_some() {
        record.warn(&Warning::NoFunctionMatches);
    }
    record.profile.get_or_insert_default().functions = functions;
}
