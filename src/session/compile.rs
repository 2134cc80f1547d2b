//! Has a variant's module compiled, in a worker of its own.

use super::{Build, Session};
use crate::engine::Compilation;
use crate::files::link;
use crate::inspect::fillers;
use crate::inspect::instrument::Detail;

use crate::prepare::{Compiled, Placement, Prepared};
use crate::record;
use crate::stop::Stop;
use crate::worker::protocol::{CodeSizes, Purpose, WirePath, compiled_path};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::Instant;

/// A smaller module compiles in less time than sharing its code would take.
const LEAST_SHARED_BYTES: u64 = 16 << 10;

/// Whether other cases may gain from this one's compiled code.
pub fn is_shared(prepared: &Prepared) -> bool {
    let is_large =
        |module: &Path| module.metadata().is_ok_and(|own| own.len() >= LEAST_SHARED_BYTES);
    prepared.case.name != prepared.case.module_name
        && prepared.module.as_deref().is_some_and(is_large)
}

/// Compiles the code that users get, unless that is done already, or is not done ahead.
pub fn module(prepared: &Arc<Prepared>, record: &mut record::Variant) -> Result<Build, Stop> {
    if prepared.compiled.get().is_none() {
        let compiled = with_driver(prepared, Placement::AsCompiled, record)?;
        prepared.compiled.get_or_init(|| compiled);
    }
    Ok(Build::COMPILED)
}

/// Compiles the module with one placement, and the helpers that serve all placements.
pub fn with_driver(
    prepared: &Arc<Prepared>,
    placement: Placement,
    record: &mut record::Variant,
) -> Result<Compiled, Stop> {
    let (Compilation::Ahead, Some(module)) = (prepared.abilities.compilation, &prepared.module)
    else {
        return Ok(Compiled::default());
    };
    let file = prepared.placed_path(placement);
    if file != *module {
        link(module, &file).map_err(|error| prepared.error(error))?;
    }

    let recipe =
        Recipe { purpose: Purpose::Time, aligns: placement == Placement::LineStart, detail: None };
    let compiled = recipe.compile(prepared, file, prepared.job.setup.helpers())?;
    if let Some(size) = &mut record.size {
        size.code_bytes = compiled.code_bytes;
    }
    Ok(compiled)
}

/// Compiles a placement that takes filler functions. `known` is from any other placement.
pub fn with_fillers(
    prepared: &Arc<Prepared>,
    placement: Placement,
    known: &Compiled,
) -> Result<(), Stop> {
    let file = prepared.placed_path(placement);
    let write = || -> anyhow::Result<()> {
        let binary = fs::read(prepared.placed_path(Placement::AsCompiled))?;
        let counts = match placement {
            Placement::LineMiddle => fillers::to_mid_line(&known.function_bytes),
            Placement::Scattered(seed) => {
                fillers::scattered(fillers::to_mid_line(&known.function_bytes), seed)
            }
            _ => vec![1],
        };
        Ok(fs::write(&file, fillers::insert(&binary, &counts)?)?)
    };
    write().map_err(|error| prepared.error(error))?;
    Recipe { purpose: Purpose::Time, aligns: false, detail: None }
        .compile(prepared, file, Vec::new())
        .map(drop)
}

/// Compiles the copy that counts, which has been written.
pub(super) fn counting(prepared: &Arc<Prepared>, detail: Detail) -> Result<(), Stop> {
    let recipe = Recipe { purpose: Purpose::Fuel, aligns: false, detail: Some(detail) };
    recipe.compile(prepared, prepared.instrumented_path(), prepared.job.setup.helpers()).map(drop)
}

#[derive(Debug, Clone, Copy)]
struct Recipe<'a> {
    purpose: Purpose,
    aligns: bool,
    #[expect(dead_code, reason = "it tells copies apart in the cache")]
    detail: Option<Detail<'a>>,
}

impl Recipe<'_> {
    /// The module's code may come from another case. The helpers are each case's own.
    fn compile(
        self,
        prepared: &Arc<Prepared>,
        module: PathBuf,
        helpers: Vec<PathBuf>,
    ) -> Result<Compiled, Stop> {
        if !is_shared(prepared) {
            return self.in_worker(prepared, [module].into_iter().chain(helpers));
        }
        let compiled = self.through_cache(prepared, module)?;
        if !helpers.is_empty() {
            self.in_worker(prepared, helpers)?;
        }
        Ok(compiled)
    }

    fn through_cache(self, prepared: &Arc<Prepared>, module: PathBuf) -> Result<Compiled, Stop> {
        let failed = |error: std::io::Error| prepared.error(error);
        // Each of a variant's files follows from its module, in the way that its name says.
        let (flags, name) = (prepared.engine.flags(), module.file_name());
        let recipe = format!("{} {name:?} {flags:?} {self:?}", prepared.sha256);
        let slot = prepared.site.cache.slot(&prepared.case.module_name, recipe);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let own_code = compiled_path(&module, self.purpose);
        if let Some((compiled, folder)) = &*slot {
            link(&folder.path().join("code"), &own_code).map_err(failed)?;
            return Ok(compiled.clone());
        }
        // It may be a second name of another recipe's code, which must not be written over.
        let _ = std::fs::remove_file(&own_code);
        let compiled = self.in_worker(prepared, [module])?;
        // The variant's own folder goes with it, so this one lies beside that.
        let beside = prepared.folder.path().with_file_name("");
        let folder = tempfile::tempdir_in(beside).map_err(failed)?;
        link(&own_code, &folder.path().join("code")).map_err(failed)?;
        *slot = Some((compiled.clone(), folder));
        Ok(compiled)
    }

    /// The figures are those of the first file.
    fn in_worker(
        self,
        prepared: &Arc<Prepared>,
        files: impl IntoIterator<Item = PathBuf>,
    ) -> Result<Compiled, Stop> {
        let started = Instant::now();
        let modules = files.into_iter().map(|file| WirePath::new(&file)).collect();
        let Some(request) = prepared.engine.compile_request(modules, self.purpose, self.aligns)
        else {
            return Ok(Compiled::default());
        };
        let CodeSizes { code_bytes, function_bytes } =
            Session::spawn(prepared, None)?.ask_engine(request)?;
        Ok(Compiled { code_bytes, function_bytes, took: started.elapsed() })
    }
}
