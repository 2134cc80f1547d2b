//! Twins that are shared libraries.

mod command;
mod export;
mod ffi;
mod host;
mod plugin;

pub use host::SHIM;

use super::Program;
use super::output::Outputs;
use super::protocol::{Fault, Job};
use crate::inspect::Drive;
use crate::value::{Number, Type};
use anyhow::{Context, Result};
use ffi::Function;
use libloading::os::unix::{Library, RTLD_NOW};
use object::{Object, ReadCache};
use std::path::{Path, PathBuf};

const LIBSTDCXX: &str = "libstdc++.so.6";

pub(super) fn program(
    job: &Job,
    path: PathBuf,
    shim: &Path,
    returns_exit_code: bool,
    outputs: &Outputs,
) -> Result<Box<dyn Program>, Fault> {
    host::install(shim).context(
        "cannot load wasmbench's timer library; point TMPDIR at a folder that allows programs",
    )?;
    if job.purpose.samples_memory() && uses_plain_libstdcxx(&path) == Some(true) {
        // Like the C library, it belongs to the baseline. If it is missing, loading the twin says so.
        let _ = open(LIBSTDCXX.as_ref());
    }
    Ok(match &job.drive {
        Drive::Export(export) if let Some(exchange) = &export.exchange => {
            Box::new(plugin::PluginTwin::new(job, export, exchange, path, outputs)?)
        }
        Drive::Export(export) => Box::new(export::ExportTwin::new(job, export, path)),
        Drive::ComponentExport { .. } => {
            return Err(Fault::Unsupported(
                "a component's export has no native calling convention".into(),
            ));
        }
        _ => Box::new(command::CommandTwin::new(job, path, returns_exit_code)),
    })
}

/// A twin with its own `operator new` must be loaded first, so that the library binds to that.
fn uses_plain_libstdcxx(twin: &Path) -> Option<bool> {
    let cache = ReadCache::new(std::fs::File::open(twin).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let replaces_new = file.exports().ok()?.iter().any(|own| own.name() == b"_Znwm");
    Some(
        !replaces_new
            && file.imports().ok()?.iter().any(|own| own.library() == LIBSTDCXX.as_bytes()),
    )
}

/// Has a twin print the cases that it names at run time.
pub fn list_cases(path: &Path) -> Result<(), Fault> {
    let shim = std::env::temp_dir().join("libengine.so");
    std::fs::write(&shim, SHIM)?;
    host::install(&shim)?;
    let missing = "it exports `wasmbench_case`, but no `wasmbench_list` that names the cases";
    let address = symbol(open(path)?, "wasmbench_list").ok_or(Fault::Error(missing.into()))?;
    // SAFETY: the ABI gives it this signature, and the library stays loaded.
    let list = unsafe { std::mem::transmute::<*const (), extern "C" fn()>(address) };
    list();
    Ok(())
}

/// The library stays loaded until the process ends.
fn open(path: &Path) -> Result<&'static Library, Fault> {
    #[allow(unused_mut, reason = "only glibc has the flag")]
    let mut flags = RTLD_NOW;
    // As in a program or a module, the twin's own `step` or `random` must win over libc's. A
    // preloaded allocator, though, must win over libc's too.
    #[cfg(target_env = "gnu")]
    if std::env::var_os("LD_PRELOAD").is_none() {
        flags |= libc::RTLD_DEEPBIND;
    }
    // SAFETY: running the twin's code is what the user asked for, and this process is expendable.
    let library = unsafe { Library::open(Some(path), flags) }.map_err(|error| {
        let cause = anyhow::Error::from(error).root_cause().to_string();
        Fault::Error(format!(
            "cannot load it: {cause}. Build it for this machine with `cc -O2 -shared -fPIC`"
        ))
    })?;
    Ok(Box::leak(Box::new(library)))
}

fn function(
    library: &Library,
    name: &str,
    args: &[Number],
    results: &[Type],
) -> Result<Function, Fault> {
    let address = symbol(library, name).ok_or_else(|| {
        Fault::Error(format!(
            "it does not export `{name}`, which the module does. Give that function \
                     default visibility, and `extern \"C\"` in C++"
        ))
    })?;
    // SAFETY: a twin has its module's signatures by definition, and is never unloaded. If
    // it does not, the damage stays in this process, whose results are checked.
    unsafe { Function::new(address, args, results) }.ok_or_else(|| {
        Fault::Unsupported(format!("the signature of `{name}` cannot be called natively"))
    })
}

fn symbol(library: &Library, name: &str) -> Option<*const ()> {
    // SAFETY: the address is only read here; its type matters when it is called.
    unsafe { library.get::<*const ()>(name) }
        .ok()
        .map(|symbol| *symbol)
        .filter(|address| !address.is_null())
}
