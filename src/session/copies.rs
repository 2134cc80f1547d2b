//! A variant's modules, and the copies of them that count. A script's are found by running it.

use super::{Build, Session, compile};
use crate::inspect::instrument::{Access, Counter, Detail, Instrumented, JAVASCRIPT, instrument};
use crate::prepare::{Placement, Prepared};
use crate::stop::Stop;
use crate::worker::protocol::{CountJavaScript, Purpose, copy_path};
use anyhow::anyhow;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, MutexGuard, PoisonError};

/// A script that still compiles new modules after so many tries makes them as it goes.
const MOST_TRIES: usize = 6;

pub struct Counted {
    /// The module itself.
    pub binary: Vec<u8>,
    /// Each with its place.
    pub counters: Vec<(usize, Counter)>,
}

fn script_modules(prepared: &Prepared) -> MutexGuard<'_, Option<Vec<PathBuf>>> {
    prepared.script_modules.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn known(prepared: &Prepared) -> Vec<PathBuf> {
    script_modules(prepared).clone().unwrap_or_default()
}

/// Takes modules in base64.
pub(super) fn note(prepared: &Prepared, new_modules: &[String]) -> anyhow::Result<()> {
    let mut all = script_modules(prepared);
    let all = all.get_or_insert_default();
    for text in new_modules {
        let binary = BASE64_STANDARD.decode(text)?;
        let file = prepared.folder.path().join(crate::text::sha256(&*binary)? + ".wasm");
        if !all.contains(&file) {
            fs::write(&file, binary)?;
            all.push(file);
        }
    }
    Ok(())
}

/// The files of the modules that run.
pub fn modules(prepared: &Arc<Prepared>) -> Result<Vec<PathBuf>, Stop> {
    if !prepared.abilities.loads_modules_itself {
        return Ok(prepared.module.iter().cloned().collect());
    }
    if script_modules(prepared).is_none() {
        Session::loaded(prepared, Purpose::Modules, Build::Source)?.call()?;
        script_modules(prepared).get_or_insert_default();
    }
    Ok(known(prepared))
}

/// Makes the copies, and has `count` use them. It starts again if a script compiles another module.
pub fn with<T>(
    prepared: &Arc<Prepared>,
    detail: Detail,
    count: impl Fn(Vec<Counted>) -> Result<T, Stop>,
) -> Result<T, Stop> {
    for _ in 0..MOST_TRIES {
        let all = make(prepared, detail)?;
        let (made, result) = (all.len(), count(all));
        if known(prepared).len() <= made {
            return result;
        }
    }
    Err(prepared
        .error(anyhow!("it keeps compiling new modules, so it has no count; measure its time")))
}

fn make(prepared: &Arc<Prepared>, detail: Detail) -> Result<Vec<Counted>, Stop> {
    let write = |module: &PathBuf, copy: PathBuf, access| -> anyhow::Result<_> {
        let binary = fs::read(module)?;
        let Instrumented { binary: counting, counters } = match detail {
            // wasmtime counts for a component.
            Detail::Total if wasmparser::Parser::is_component(&binary) => {
                Instrumented { binary: binary.clone(), counters: Vec::new() }
            }
            _ => instrument(&binary, detail, access)?,
        };
        Ok(fs::write(copy, counting).map(|()| Counted { binary, counters })?)
    };
    let failed = |error| prepared.error(error);
    if !prepared.abilities.loads_modules_itself {
        let module = prepared.placed_path(Placement::AsCompiled);
        let counted =
            write(&module, prepared.instrumented_path(), Access::Exported).map_err(failed)?;
        return compile::counting(prepared, detail).map(|()| vec![counted]);
    }
    let (mut all, mut free) = (Vec::new(), JAVASCRIPT + 1);
    for module in modules(prepared)? {
        let counted = write(&module, copy_path(&module), Access::Imported(free)).map_err(failed)?;
        free += counted.counters.len();
        all.push(counted);
    }
    Ok(all)
}

impl Session {
    /// With the copies loaded. It also counts a script's JavaScript where the engine can.
    pub fn counting(prepared: &Arc<Prepared>) -> Result<Self, Stop> {
        let mut session = Self::start(prepared, Purpose::Fuel, Build::Instrumented)?;
        if prepared.abilities.counts_javascript {
            session.ask_engine(CountJavaScript {})?;
        }
        session.load(false).map(|_| session)
    }
}
