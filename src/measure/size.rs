//! The size of a module as it is shipped: compressed, against a budget, and part by part.

use super::variant::Variant;
use crate::inspect::{self, sizes, toolchain};
use crate::prepare::Prepared;
use crate::record::{Metric, Reason, Side, Size, SizeChange, Status};
use crate::session::copies;
use crate::stop::Stop;
use crate::suite::Settings;
use crate::{files, text, units};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Adds what these metrics need: a script's size, which takes a run, and the compressed sizes.
pub fn measure(variants: &mut [Variant], metrics: &[Metric]) {
    let compresses =
        metrics.iter().any(|metric| matches!(metric, Metric::GzipSize | Metric::BrotliSize));
    let is_wanted = metrics.iter().any(|metric| metric.is_file_size());
    for variant in variants.iter_mut().filter(|variant| is_wanted && !variant.record.is_twin()) {
        variant.attempt(|prepared, record| {
            let (files, failed) = (files_of(prepared)?, |error| prepared.error(error));
            if let Some(glue) = prepared.glue.as_ref().filter(|_| !files.is_empty()) {
                let modules: Vec<_> = files.iter().flat_map(std::fs::read).collect();
                let bytes = modules.iter().map(|module| module.len() as u64).sum();
                record.built_by = modules
                    .iter()
                    .max_by_key(|module| module.len())
                    .and_then(|module| toolchain::of_module(module));
                record.size.get_or_insert(Size {
                    bytes,
                    glue_bytes: Some(glue.bytes),
                    found_by_running: true,
                    ..Size::default()
                });
            }
            if let Some(size) =
                record.size.as_mut().filter(|size| compresses && size.gzip_bytes.is_none())
            {
                let packed = of_files(&files, prepared.case.product.is_some()).map_err(failed)?;
                (size.gzip_bytes, size.brotli_bytes) = (packed.gzip_bytes, packed.brotli_bytes);
                size.stripped_bytes = Some(packed.bytes).filter(|bytes| *bytes < size.bytes);
            }
            Ok(())
        });
    }
}

/// The modules that users get.
fn files_of(prepared: &Arc<Prepared>) -> Result<BTreeSet<PathBuf>, Stop> {
    Ok(match prepared.abilities.loads_modules_itself {
        true => copies::modules(prepared)?.into_iter().collect(),
        false => prepared.case.code.modules(),
    })
}

/// Measures what the metrics and the budget ask for, and fails the variants that are over it.
pub fn hold_to_budget(variants: &mut [Variant], settings: &Settings) {
    let budgets = || settings.max_size.iter().flat_map(|budget| budget.limits.iter().copied());
    let mut metrics = settings.metrics();
    metrics.extend(budgets().map(|(metric, _)| metric));
    measure(variants, &metrics);
    for variant in variants.iter_mut().filter(|own| !own.record.is_twin()) {
        let record = &mut variant.record;
        let excess = |(metric, budget): (Metric, u64)| match metric.of(record) {
            Some(bytes) if bytes <= budget as f64 => None,
            Some(bytes) => Some(format!(
                "over budget: its {} is {}, which is {} more than --max-size allows",
                metric.name(),
                units::bytes(bytes),
                units::bytes(bytes - budget as f64)
            )),
            None => Some("it compiles no module, so --max-size cannot be checked".into()),
        };
        let is_judged = record.status == Status::Ok && record.side != Some(Side::Base);
        if let Some(message) = budgets().filter(|_| is_judged).find_map(excess) {
            record.fail(Reason::OverBudget, message);
        }
    }
}

fn binary(file: &Path) -> Result<Vec<u8>> {
    Ok(inspect::to_binary(file, &files::read_file(file)?)?.into_owned())
}

/// Each file is compressed by itself, as a server would send it.
pub fn of_files(files: &BTreeSet<PathBuf>, strips: bool) -> Result<Size> {
    let (mut bytes, mut gzip, mut brotli) = (0, 0, 0);
    for file in files {
        let binary = binary(file)?;
        let binary = if strips { sizes::without_custom_sections(&binary)? } else { binary };
        let (more_gzip, more_brotli) = compressed(&binary)?;
        (bytes, gzip, brotli) =
            (bytes + binary.len() as u64, gzip + more_gzip, brotli + more_brotli);
    }
    Ok(Size { bytes, gzip_bytes: Some(gzip), brotli_bytes: Some(brotli), ..Size::default() })
}

/// Brotli takes a second or two for a megabyte, and all cases of a module ask the same.
fn compressed(bytes: &[u8]) -> Result<(u64, u64)> {
    type Sizes = Arc<OnceLock<Option<(u64, u64)>>>;
    static KNOWN: Mutex<BTreeMap<String, Sizes>> = Mutex::new(BTreeMap::new());
    let compress = || {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(bytes).ok()?;
        let brotli =
            brotli::BrotliCompress(&mut &*bytes, &mut std::io::sink(), &Default::default());
        Some((gzip.finish().ok()?.len() as u64, brotli.ok()? as u64))
    };
    let hash = text::sha256(bytes)?;
    let sizes =
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(hash).or_default().clone();
    sizes.get_or_init(compress).context("cannot compress it")
}

/// The parts that differ in size, from the one that grew most.
pub fn changes(base: &Arc<Prepared>, head: &Arc<Prepared>) -> Result<Vec<SizeChange>> {
    let mut sizes: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    for (side, prepared) in [base, head].into_iter().enumerate() {
        for file in files_of(prepared).unwrap_or_default() {
            for (name, bytes) in sizes::parts(&binary(&file)?)? {
                sizes.entry(name).or_default()[side] += bytes;
            }
        }
    }
    let changed = sizes.into_iter().filter(|(_, [base, head])| base != head);
    let mut changes: Vec<SizeChange> = changed
        .map(|(name, [base_bytes, head_bytes])| SizeChange { name, base_bytes, head_bytes })
        .collect();
    changes.sort_by_key(|own| own.base_bytes as i64 - own.head_bytes as i64);
    Ok(changes)
}
