//! Looks for reasons why a ratio might compare two builds, and not wasm with native code.

use super::sample::{self, Sampled, Sampling};
use crate::analysis::warning::{VectorCode, Warning};
use crate::files;
use crate::inspect::native::{Image, Vector};
use crate::inspect::{Drive, census};
use crate::measure::variant::Variant;
use crate::prepare::Prepared;
use crate::record::{self, Class, Kind};
use crate::stop::Stop;
use crate::suite::Case;
use std::collections::BTreeMap;
use std::time::Duration;

/// Another call would cost more than the audit is worth, so only the files are looked at.
const SLOWEST_SAMPLED_NS: f64 = 2.5e8;
/// Two builds of one script, or one checkout, are this close.
const SAME_BUILD: Duration = Duration::from_secs(60);
/// No processor executes so many instructions in a nanosecond, even with wide vectors.
const IMPOSSIBLE_FUEL_PER_NS: f64 = 1000.0;
/// Not even calls to the host make the same work so much slower.
const IMPOSSIBLE_RATIO: f64 = 1000.0;
/// A twin takes about so long to set up its C library and to exit.
const SHORTEST_COMMAND_NS: f64 = 1e5;

/// Samples briefly where that could show something, and audits. Returns the notes.
pub fn after_run(variants: &mut [Variant], case: &Case) -> Vec<String> {
    let is_quick = |variant: &Variant| {
        let cold_ns = variant.record.time.as_ref().map(|time| time.cold_ns);
        cold_ns.into_iter().chain(variant.whole_op_ns).all(|ns| ns < SLOWEST_SAMPLED_NS)
    };
    let could_show = case.twin().is_some()
        || case.uses.host
        || variants.iter().any(|own| own.record.built_by.is_some());
    let is_dear =
        |own: &Variant| own.prepared.as_ref().is_some_and(|own| own.abilities.has_own_profiler);
    let samples = if could_show && !variants.iter().all(is_dear) && variants.iter().all(is_quick) {
        sample::take(variants, Sampling::FOR_AUDIT)
    } else {
        Vec::new()
    };
    audit(variants, &samples, case)
}

/// Adds warnings to the variants, and returns notes. `samples` are theirs, or empty.
pub(super) fn audit(
    variants: &mut [Variant],
    samples: &[Result<Sampled, Stop>],
    case: &Case,
) -> Vec<String> {
    let sampled = |index: usize| {
        samples.get(index)?.as_ref().ok().filter(|own| total(own) >= sample::FEWEST_SAMPLES as f64)
    };
    let find = |is_wanted: fn(&Prepared) -> bool| {
        variants.iter().rposition(|own| {
            own.record.time.is_some() && own.prepared.as_deref().is_some_and(is_wanted)
        })
    };
    let module = find(|own| own.engine.is_embedded() && own.engine.flags().is_none())
        .or(find(|own| own.module.is_some()));
    let twin = find(|own| own.twin.is_some());
    let read = |index: Option<usize>, path: fn(&Prepared) -> Option<std::path::PathBuf>| {
        files::read_file(&path(variants[index?].prepared.as_ref()?)?).ok()
    };
    let (binary, image) =
        (read(module, |own| own.module.clone()), read(twin, |own| own.twin.clone()));
    let functions =
        binary.as_ref().and_then(|binary| census::functions(binary).ok()).unwrap_or_default();
    let functions: Vec<&census::Function> = functions.iter().flatten().collect();

    let mut findings: Vec<(usize, Option<Warning>)> = Vec::new();
    if let Some(index) = module {
        let record = &variants[index].record;
        findings.push((
            index,
            unoptimised_flags(record)
                .or_else(|| unoptimised_module(record, &functions, sampled(index)?)),
        ));
        findings.push((index, sampled(index).and_then(host_calls)));
        findings.push((index, no_work(record, case)));
    }
    if let Some((index, bytes)) = twin.zip(image) {
        let (record, image) = (&variants[index].record, Image::of(&bytes));
        findings.push((
            index,
            match level(record) {
                Some(_) => unoptimised_flags(record),
                None => sampled(index).and_then(|sampled| unoptimised_twin(&image, sampled)),
            },
        ));
        findings.push((index, threads(record)));
        if let Some((module_index, module)) = module.map(|own| (own, &variants[own].record)) {
            findings.push((module_index, tiny_command(module, case)));
            let [wider, lacking] = match sampled(index) {
                Some(sampled) => vectors(&image, sampled, &functions),
                None => [wide_flags(record), None],
            };
            let all = [wider, lacking, stale(case), vanished_work(record, module)];
            findings.extend(all.map(|finding| (index, finding)));
        }
    }
    let note = module
        .zip(twin)
        .and_then(|(module, twin)| compilers(&variants[module].record, &variants[twin].record));
    for (index, finding) in findings {
        if let Some(warning) = finding {
            variants[index].record.warn(&warning);
        }
    }
    note.into_iter().collect()
}

fn total(sampled: &Sampled) -> f64 {
    sampled.stacks.iter().map(|stack| stack.samples as f64).sum()
}

/// The samples by their innermost function, of one kind.
fn busiest(sampled: &Sampled, kind: Kind) -> BTreeMap<&str, f64> {
    let mut shares = BTreeMap::new();
    for stack in &sampled.stacks {
        if let Some(leaf) = stack.frames.last().filter(|leaf| leaf.kind == kind) {
            *shares.entry(&*leaf.name).or_default() += stack.samples as f64 / total(sampled);
        }
    }
    shares
}

fn largest<K>(shares: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
}

fn flags(record: &record::Variant) -> impl DoubleEndedIterator<Item = &str> {
    record.built_by.as_deref().unwrap_or_default().split(' ')
}

fn level(record: &record::Variant) -> Option<&str> {
    flags(record).rfind(|flag| flag.starts_with("-O") || flag.contains("opt-level="))
}

fn unoptimised_flags(record: &record::Variant) -> Option<Warning> {
    let level = level(record)?;
    (level == "-O0" || level.ends_with("opt-level=0"))
        .then(|| Warning::UnoptimisedBuild { flag: level.into() })
}

fn unoptimised_module(
    record: &record::Variant,
    functions: &[&census::Function],
    sampled: &Sampled,
) -> Option<Warning> {
    let is_from_llvm = flags(record).next().is_some_and(|name| name == "clang" || name == "rustc");
    let looks_so =
        |name: &str| functions.iter().any(|own| own.name == name && own.looks_unoptimised());
    let is_on_stack =
        |stack: &&record::Stack| stack.frames.iter().any(|frame| looks_so(&frame.name));
    let affected: Vec<_> =
        sampled.stacks.iter().filter(|_| is_from_llvm).filter(is_on_stack).collect();
    let share = affected.iter().map(|stack| stack.samples as f64).sum::<f64>() / total(sampled);
    let name = &affected.first()?.frames.iter().rfind(|frame| looks_so(&frame.name))?.name;
    (share > 0.5).then(|| Warning::UnoptimisedModule { function: name.clone() })
}

fn unoptimised_twin(image: &Image, sampled: &Sampled) -> Option<Warning> {
    let affected =
        sampled.twin_addresses.iter().filter(|(address, _)| image.looks_unoptimised_at(**address));
    let affected: Vec<(u64, f64)> =
        affected.map(|(address, samples)| (*address, *samples as f64 / total(sampled))).collect();
    let share: f64 = affected.iter().map(|(_, share)| share).sum();
    let name = image.name_at(largest(affected)?.0)?;
    (share > 0.5).then(|| Warning::UnoptimisedTwin { function: name.to_string() })
}

fn host_calls(sampled: &Sampled) -> Option<Warning> {
    let mut imports = busiest(sampled, Kind::Host);
    imports.retain(|name, _| !name.starts_with('(') && !name.starts_with("wasmbench."));
    let share: f64 = imports.values().sum();
    let (name, _) = largest(imports)?;
    (share > 0.5).then(|| Warning::HostCalls { share, import: name.into() })
}

/// Only a compiler removes work. A loop's own counting takes about a dozen instructions.
fn no_work(record: &record::Variant, case: &Case) -> Option<Warning> {
    let fuel = record.counts.as_ref()?.fuel_per_op.filter(|_| record.built_by.is_some())?;
    let least = if case.drive.as_ref().ok()?.loops_itself() { 16.0 } else { 3.0 };
    (fuel <= least).then_some(Warning::NoWork { fuel })
}

fn vanished_work(twin: &record::Variant, module: &record::Variant) -> Option<Warning> {
    let twin_ns = twin.time.as_ref()?.ns_per_op;
    let ratio = module.time.as_ref()?.ns_per_op / twin_ns;
    match module.counts.as_ref().and_then(|counts| counts.fuel_per_op) {
        Some(fuel) if fuel / twin_ns > IMPOSSIBLE_FUEL_PER_NS && ratio > 20.0 => {
            Some(Warning::VanishedWork { twin_ns, fuel })
        }
        _ => (ratio > IMPOSSIBLE_RATIO).then_some(Warning::IdleTwin { twin_ns, ratio }),
    }
}

fn tiny_command(module: &record::Variant, case: &Case) -> Option<Warning> {
    let module_ns = module.time.as_ref()?.ns_per_op;
    let is_whole = matches!(case.drive, Ok(Drive::Command { span: false }));
    (is_whole && module_ns < SHORTEST_COMMAND_NS).then_some(Warning::TinyCommand { module_ns })
}

fn threads(twin: &record::Variant) -> Option<Warning> {
    let time = twin.time.as_ref().filter(|time| time.threaded)?;
    Some(Warning::TwinThreads { cpu_ns: time.cpu_ns_per_op, wall_ns: time.wall_ns_per_op })
}

fn vectors(
    image: &Image,
    sampled: &Sampled,
    functions: &[&census::Function],
) -> [Option<Warning>; 2] {
    const LEAST_SHARE: f64 = 0.2;
    let near = |(address, samples): (&u64, &u64)| {
        Some(((*address, image.vector_near(*address)?), *samples as f64 / total(sampled)))
    };
    let vectorised: Vec<((u64, Vector), f64)> =
        sampled.twin_addresses.iter().filter_map(near).collect();
    let evidence = |least_bits: usize| {
        let wide = || vectorised.iter().filter(|((_, vector), _)| vector.bits >= least_bits);
        let share = Some(wide().map(|(_, share)| share).sum::<f64>())
            .filter(|share| *share >= LEAST_SHARE)?;
        let ((address, Vector { bits, mnemonic }), _) = largest(wide().cloned())?;
        Some(VectorCode {
            share,
            bits,
            mnemonic,
            function: image.name_at(address).map(|name| name.to_string()),
        })
    };
    let has_simd = || functions.iter().any(|function| function.classes()[Class::Simd as usize] > 0);
    [
        evidence(256).map(Warning::WideVectors),
        evidence(128).filter(|_| !has_simd()).map(Warning::MissingSimd),
    ]
}

/// The share of a twin's samples that fell in vector code.
pub(super) fn vector_share(twin: &Variant, sampled: &Sampled) -> Option<f64> {
    let image = Image::of(&files::read_file(twin.prepared.as_ref()?.twin.as_ref()?).ok()?);
    let vectorised =
        sampled.twin_addresses.iter().filter(|(address, _)| image.vector_near(**address).is_some());
    Some(vectorised.map(|(_, samples)| *samples as f64).sum::<f64>() / total(sampled))
}

fn wide_flags(twin: &record::Variant) -> Option<Warning> {
    let is_wide = |flag: &&str| {
        ["=native", "x86-64-v3", "x86-64-v4", "avx"]
            .iter()
            .any(|mark| flag.contains(mark) && !flag.contains("no-"))
    };
    let flag = flags(twin).rfind(is_wide).filter(|_| cfg!(target_arch = "x86_64"))?;
    Some(Warning::WideVectorFlag { flag: flag.into() })
}

/// What we built is up to date, and the times of a bundle's files mean nothing.
fn stale(case: &Case) -> Option<Warning> {
    let modified = |path: &std::path::Path| path.metadata().ok()?.modified().ok();
    let twin = case.twin().filter(|_| case.product.is_none() && !case.origin.is_bundle)?;
    let age = modified(case.code.file())?
        .duration_since(modified(twin)?)
        .ok()
        .filter(|age| *age > SAME_BUILD)?;
    Some(Warning::StaleTwin { file: case.shown(twin), age_seconds: age.as_secs() })
}

fn compilers(module: &record::Variant, twin: &record::Variant) -> Option<String> {
    let [module, twin] = [module, twin].map(|own| {
        Some(flags(own).take(2).collect::<Vec<_>>().join(" ")).filter(|name| !name.is_empty())
    });
    let (module, twin) = module.zip(twin).filter(|(module, twin)| module != twin)?;
    Some(format!(
        "the module was built by {module} and the twin by {twin}, so the ratio also compares the \
         two compilers"
    ))
}
