//! Loads a twin that is a shared library, and finds its functions.

use super::ffi::Function;
use super::host::{self, SHIM};
use crate::value::{Number, Type};
use crate::worker::protocol::Fault;
use libloading::os::unix::{Library, RTLD_NOW};
use std::path::Path;

/// Has a twin print the cases that it names at run time.
pub fn list_cases(path: &Path) -> Result<(), Fault> {
    let shim = std::env::temp_dir().join("libengine.so");
    std::fs::write(&shim, SHIM)?;
    host::install(&shim)?;
    let missing = "it exports `wasmbench_case`, but no `wasmbench_list` that names the cases";
    let address =
        symbol(open(path)?, crate::inspect::drive::LIST).ok_or(Fault::Error(missing.into()))?;
    // SAFETY: the ABI gives it this signature, and the library stays loaded.
    let list = unsafe { std::mem::transmute::<*const (), extern "C" fn()>(address) };
    list();
    Ok(())
}

/// The library stays loaded until the process ends.
pub fn open(path: &Path) -> Result<&'static Library, Fault> {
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

pub fn function(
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

pub fn symbol(library: &Library, name: &str) -> Option<*const ()> {
    // SAFETY: the address is only read here; its type matters when it is called.
    unsafe { library.get::<*const ()>(name) }
        .ok()
        .map(|symbol| *symbol)
        .filter(|address| !address.is_null())
}
