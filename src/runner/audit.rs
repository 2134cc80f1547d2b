//! Looks for reasons why a ratio might compare two builds, and not wasm with native code.

use super::profile::sample::{self, Sampled, Sampling};
use super::{Stop, Variant};
use crate::inspect::census;
use crate::inspect::native::{Image, Vector};
use crate::record::{self, Class, Kind};
use crate::suite::Case;
use crate::{files, units};
use std::collections::BTreeMap;
use std::time::Duration;

/// Another call would cost more than the audit is worth, so only the files are looked at.
const SLOWEST_SAMPLED_NS: f64 = 2.5e8;
/// Two builds of one script, or one checkout, are this close.
const SAME_BUILD: Duration = Duration::from_secs(60);
/// No processor executes so many instructions in a nanosecond, even with wide vectors.
const IMPOSSIBLE_FUEL_PER_NS: f64 = 1000.0;

/// Samples briefly where that could show something, and audits. Returns the notes.
pub fn after_run(variants: &mut [Variant], case: &Case) -> Vec<String> {
    let is_quick = |own: &Variant| {
        own.record
            .time
            .as_ref()
            .is_none_or(|time| time.cold_ns.max(time.ns_per_op) < SLOWEST_SAMPLED_NS)
    };
    let could_show = case.twin().is_some()
        || case.calls_host
        || variants.iter().any(|own| own.record.built_by.is_some());
    let samples = if could_show && variants.iter().all(is_quick) {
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
    let find = |is_wanted: fn(&super::prepare::Prepared) -> bool| {
        variants.iter().rposition(|own| {
            own.record.time.is_some() && own.prepared.as_deref().is_some_and(is_wanted)
        })
    };
    let module = find(|own| own.wasmtime().is_some_and(|(flags, _)| flags.is_empty()))
        .or(find(|own| own.layout_path(0).exists()));
    let twin = find(|own| own.twin_file().is_some());
    let read = |index: Option<usize>,
                path: fn(&super::prepare::Prepared) -> Option<std::path::PathBuf>| {
        files::read_file(&path(variants[index?].prepared.as_ref()?)?).ok()
    };
    let (binary, image) =
        (read(module, |own| Some(own.layout_path(0))), read(twin, |own| own.twin_file()));
    let functions =
        binary.as_ref().and_then(|binary| census::functions(binary).ok()).unwrap_or_default();
    let functions: Vec<&census::Function> = functions.iter().flatten().collect();

    let mut findings: Vec<(usize, Option<String>)> = Vec::new();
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
        if let Some(module) = module.map(|index| &variants[index].record) {
            let vectors = sampled(index)
                .map_or_else(|| wide_flags(record), |sampled| vectors(&image, sampled, &functions));
            findings.extend(
                [vectors, stale(case), vanished_work(record, module)]
                    .map(|finding| (index, finding)),
            );
        }
    }
    let note = module
        .zip(twin)
        .and_then(|(module, twin)| compilers(&variants[module].record, &variants[twin].record));
    findings
        .into_iter()
        .for_each(|(index, finding)| variants[index].record.warnings.extend(finding));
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

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn flags(record: &record::Variant) -> impl DoubleEndedIterator<Item = &str> {
    record.built_by.as_deref().unwrap_or_default().split(' ')
}

fn level(record: &record::Variant) -> Option<&str> {
    flags(record).rfind(|flag| flag.starts_with("-O") || flag.contains("opt-level="))
}

fn unoptimised_flags(record: &record::Variant) -> Option<String> {
    let level = level(record)?;
    (level == "-O0" || level.ends_with("opt-level=0"))
        .then(|| format!("it is unoptimised: it was built with {level}. {OPTIMISE}"))
}

const OPTIMISE: &str = "Build it with -O2, or with --release for Rust";

fn unoptimised_module(
    record: &record::Variant,
    functions: &[&census::Function],
    sampled: &Sampled,
) -> Option<String> {
    let is_from_llvm = flags(record).next().is_some_and(|name| name == "clang" || name == "rustc");
    let looks_so =
        |name: &str| functions.iter().any(|own| own.name == name && own.looks_unoptimised());
    let is_on_stack =
        |stack: &&record::Stack| stack.frames.iter().any(|frame| looks_so(&frame.name));
    let affected: Vec<_> =
        sampled.stacks.iter().filter(|_| is_from_llvm).filter(is_on_stack).collect();
    let share = affected.iter().map(|stack| stack.samples as f64).sum::<f64>() / total(sampled);
    let name = &affected.first()?.frames.iter().rfind(|frame| looks_so(&frame.name))?.name;
    (share > 0.5).then(|| {
        format!("it looks unoptimised: {name} keeps all its variables in memory. {OPTIMISE}")
    })
}

fn unoptimised_twin(image: &Image, sampled: &Sampled) -> Option<String> {
    let affected =
        sampled.twin_addresses.iter().filter(|(address, _)| image.looks_unoptimised_at(**address));
    let affected: Vec<(u64, f64)> =
        affected.map(|(address, samples)| (*address, *samples as f64 / total(sampled))).collect();
    let share: f64 = affected.iter().map(|(_, share)| share).sum();
    let name = image.name_at(largest(affected)?.0)?;
    (share > 0.5).then(|| {
        format!("it looks unoptimised: {name} keeps all its variables on the stack. {OPTIMISE}")
    })
}

fn host_calls(sampled: &Sampled) -> Option<String> {
    let mut imports = busiest(sampled, Kind::Host);
    imports.retain(|name, _| !name.starts_with('(') && !name.starts_with("wasmbench."));
    let share: f64 = imports.values().sum();
    let (name, _) = largest(imports)?;
    (share > 0.5).then(|| {
        format!(
            "{} of its time is in host calls, mostly {name}, so it measures WASI more than wasm. \
             Make fewer and larger calls, or put them between wasmbench.stop and start",
            percent(share)
        )
    })
}

const KEEP: &str = "Make the result depend on the work, and hide its input with WASMBENCH_KEEP, \
                    black_box or volatile";

/// Only a compiler removes work. A loop's own counting takes about a dozen instructions.
fn no_work(record: &record::Variant, case: &Case) -> Option<String> {
    let fuel = record.counts.as_ref()?.fuel_per_op.filter(|_| record.built_by.is_some())?;
    let least = if case.drive.as_ref().ok()?.loops_itself() { 16.0 } else { 3.0 };
    (fuel <= least).then(|| {
        format!(
            "an operation executes only {} instructions, so its work may have been optimised \
             away. {KEEP}",
            units::exact(fuel)
        )
    })
}

fn vanished_work(twin: &record::Variant, module: &record::Variant) -> Option<String> {
    let (fuel, ns) = (module.counts.as_ref()?.fuel_per_op?, twin.time.as_ref()?.ns_per_op);
    (fuel / ns > IMPOSSIBLE_FUEL_PER_NS && module.time.as_ref()?.ns_per_op > 20.0 * ns).then(|| {
        format!(
            "its work seems to have been optimised away: it takes {} where the module executes {} \
             instructions. {KEEP}",
            units::duration(ns),
            units::amount(fuel)
        )
    })
}

fn threads(twin: &record::Variant) -> Option<String> {
    let time = twin.time.as_ref().filter(|time| time.threaded)?;
    Some(format!(
        "the twin uses several threads ({} of CPU time in {}), and the module only one. Hold it \
         to one, as with --env OMP_NUM_THREADS=1 or RAYON_NUM_THREADS=1",
        units::duration(time.cpu_ns_per_op),
        units::duration(time.wall_ns_per_op)
    ))
}

const NARROW: &str = "Build it with -march=x86-64-v2, or -Ctarget-cpu=x86-64-v2 for Rust, and \
                      without run-time dispatch";

fn vectors(image: &Image, sampled: &Sampled, functions: &[&census::Function]) -> Option<String> {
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
        let place = image.name_at(address).map(|name| format!(" in {name}")).unwrap_or_default();
        Some(format!(
            "{} of its time is in {bits}-bit vector code ({mnemonic}{place})",
            percent(share)
        ))
    };
    let has_simd = || functions.iter().any(|function| function.classes()[Class::Simd as usize] > 0);
    let wider =
        evidence(256).map(|evidence| format!("{evidence}, and wasm has only 128 bits. {NARROW}"));
    let lacking = evidence(128).filter(|_| !has_simd()).map(|evidence| {
        format!(
            "{evidence}, and the module has no SIMD. Build that with -msimd128, or \
             -Ctarget-feature=+simd128 for Rust"
        )
    });
    wider.into_iter().chain(lacking).reduce(|one, other| format!("{one}. Also, {other}"))
}

fn wide_flags(twin: &record::Variant) -> Option<String> {
    let is_wide = |flag: &&str| {
        ["=native", "x86-64-v3", "x86-64-v4", "avx"]
            .iter()
            .any(|mark| flag.contains(mark) && !flag.contains("no-"))
    };
    let flag = flags(twin).rfind(is_wide).filter(|_| cfg!(target_arch = "x86_64"))?;
    Some(format!(
        "it was built with {flag}, so it may use wider vectors than wasm's 128 bits. {NARROW}"
    ))
}

/// What we built is up to date, and the times of a bundle's files mean nothing.
fn stale(case: &Case) -> Option<String> {
    let modified = |path: &std::path::Path| path.metadata().ok()?.modified().ok();
    let twin = case.twin().filter(|_| case.source.is_none() && !case.origin.is_bundle)?;
    let age = modified(&case.module)?
        .duration_since(modified(twin)?)
        .ok()
        .filter(|age| *age > SAME_BUILD)?;
    let age = humantime::format_duration(Duration::from_secs(age.as_secs() / 60 * 60));
    Some(format!(
        "{} is {age} older than its module, so it may be from other source. Rebuild it, or pass \
         --build COMMAND",
        case.shown(twin)
    ))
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
