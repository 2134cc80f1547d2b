//! Has a variant's module compiled, in a worker of its own.

use super::Stop;
use super::prepare::{LAYOUT_FILLERS, Prepared};
use super::session::Session;
use crate::inspect::{Shape, rewrite};
use crate::worker::protocol::{Purpose, Request, WirePath, compiled_path};
use crate::{record, text};
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// A smaller module compiles in less time than sharing its code would take.
const LEAST_SHARED_BYTES: u64 = 16 << 10;
/// Cases are taken in the order of their names, so a module's come together.
const KEPT_MODULES: usize = 2;

#[derive(Clone, Copy)]
struct Compiled {
    /// Of the first file.
    code_bytes: Option<u64>,
    took: Duration,
}

/// The code of the latest modules, by name, so that one with many cases is compiled only once.
#[derive(Default)]
pub struct Cache(Mutex<VecDeque<(String, HashMap<Recipe, Slot>)>>);

/// The engine's flags, whether it counts fuel, and the hash of each file.
type Recipe = (String, bool, Vec<String>);
/// Whoever finds it empty holds the lock while compiling, so that the others wait for that.
type Slot = Arc<Mutex<Option<(Compiled, TempDir)>>>;

impl Cache {
    fn slot(&self, module_name: &str, recipe: Recipe) -> Slot {
        let mut modules = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = modules.iter().position(|(name, _)| name == module_name).unwrap_or_else(|| {
            modules.push_front((module_name.to_owned(), HashMap::new()));
            modules.truncate(KEPT_MODULES);
            0
        });
        Arc::clone(modules[index].1.entry(recipe).or_default())
    }
}

/// Whether other cases may gain from this one's compiled code.
pub fn is_shared(prepared: &Prepared) -> bool {
    let is_large =
        || prepared.layout_path(0).metadata().is_ok_and(|own| own.len() >= LEAST_SHARED_BYTES);
    prepared.case.name != prepared.case.module_name && is_large()
}

/// Compiles the first layout and the driver, unless that is done already. Returns how long it took,
/// also where another case paid for it, so that all get the same plan.
pub fn module(prepared: &Rc<Prepared>, record: &mut record::Variant) -> Result<Duration, Stop> {
    let (Some((_, wasm)), false) = (prepared.wasmtime(), prepared.is_compiled.replace(true)) else {
        return Ok(Duration::ZERO);
    };
    let all: Vec<PathBuf> =
        [&wasm.module].into_iter().chain(&wasm.driver).map(WirePath::path).collect();
    // Each case has a driver of its own.
    let (together, apart) = all.split_at(if is_shared(prepared) { 1 } else { all.len() });
    let compiled = through_cache(prepared, Purpose::Time, together)?;
    if !apart.is_empty() {
        in_worker(prepared, Purpose::Time, apart)?;
    }
    record.size.iter_mut().for_each(|size| size.code_bytes = compiled.code_bytes);
    Ok(compiled.took)
}

/// Compiles more layouts. Returns how many there are then; shifting is best effort.
pub fn layouts(prepared: &Rc<Prepared>, layouts: usize) -> usize {
    let shift = || -> anyhow::Result<Vec<PathBuf>> {
        let binary = fs::read(prepared.layout_path(0))?;
        let shape = Shape::of(&binary)?;
        let write = |layout| {
            let path = prepared.layout_path(layout);
            fs::write(&path, rewrite::shift_code(&binary, &shape, LAYOUT_FILLERS[layout])?)?;
            Ok(path)
        };
        (1..layouts).map(write).collect()
    };
    let can_shift = layouts > 1 && prepared.wasmtime().is_some_and(|(_, wasm)| !wasm.is_component);
    let is_done = can_shift
        && shift().is_ok_and(|files| through_cache(prepared, Purpose::Time, &files).is_ok());
    if is_done { layouts } else { 1 }
}

pub fn for_fuel(prepared: &Rc<Prepared>, file: PathBuf) -> Result<(), Stop> {
    through_cache(prepared, Purpose::Fuel, &[file]).map(drop)
}

fn through_cache(
    prepared: &Rc<Prepared>,
    purpose: Purpose,
    files: &[PathBuf],
) -> Result<Compiled, Stop> {
    if !is_shared(prepared) {
        return in_worker(prepared, purpose, files);
    }
    let failed = |error: std::io::Error| prepared.error(error);
    let hashes = files.iter().map(|file| text::sha256(fs::File::open(file)?));
    let recipe = (
        flags(prepared),
        purpose == Purpose::Fuel,
        hashes.collect::<Result<_, _>>().map_err(failed)?,
    );
    let slot = prepared.cache.slot(&prepared.case.module_name, recipe);
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    let mut artefacts = files.iter().map(|file| compiled_path(file, purpose)).enumerate();
    let kept = |folder: &TempDir, index: usize| folder.path().join(index.to_string());
    if let Some((compiled, folder)) = &*slot {
        artefacts.try_for_each(|(index, own)| link(&kept(folder, index), &own)).map_err(failed)?;
        return Ok(*compiled);
    }
    let compiled = in_worker(prepared, purpose, files)?;
    // The variant's own folder goes with it, so this one lies beside that.
    let folder = tempfile::tempdir_in(prepared.folder.path().with_file_name("")).map_err(failed)?;
    artefacts.try_for_each(|(index, own)| link(&own, &kept(&folder, index))).map_err(failed)?;
    *slot = Some((compiled, folder));
    Ok(compiled)
}

fn link(file: &Path, name: &Path) -> std::io::Result<()> {
    // Copying over an earlier link to the same file would empty both.
    let _ = fs::remove_file(name);
    fs::hard_link(file, name).or_else(|_| fs::copy(file, name).map(drop))
}

fn flags(prepared: &Prepared) -> String {
    prepared.wasmtime().map_or("", |(flags, _)| flags).to_owned()
}

fn in_worker(
    prepared: &Rc<Prepared>,
    purpose: Purpose,
    files: &[PathBuf],
) -> Result<Compiled, Stop> {
    let started = Instant::now();
    let modules = files.iter().map(|file| WirePath::new(file)).collect();
    let request = Request::Compile { flags: flags(prepared), purpose, modules };
    let code_bytes = Session::spawn(prepared, None)?.ask_engine(&request)?.code_bytes;
    Ok(Compiled { code_bytes, took: started.elapsed() })
}
