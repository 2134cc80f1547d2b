//! The worker's half: which program drives a library.

use super::library::open;
use super::{command, export, host};
use crate::inspect::Drive;
use crate::worker::Program;
use crate::worker::operation::InProcess;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job};
use anyhow::Context;
use object::{Object, ReadCache};
use std::path::{Path, PathBuf};

const LIBSTDCXX: &str = "libstdc++.so.6";

pub fn program(
    job: &Job,
    path: PathBuf,
    shim: &Path,
    returns_exit_code: bool,
    outputs: &Outputs,
) -> Result<Box<dyn Program>, Fault> {
    host::install(shim).context(
        "cannot load wasmbench's timer library; point TMPDIR at a folder that allows programs",
    )?;
    crate::worker::host::install(job, &[], outputs);
    if job.purpose.samples_memory() && uses_plain_libstdcxx(&path) == Some(true) {
        // Like the C library, it belongs to the baseline. If it is missing, loading the twin says so.
        let _ = open(LIBSTDCXX.as_ref());
    }
    Ok(match &job.drive {
        Drive::Export(export) => {
            InProcess::program(job, export::ExportTwin::new(job, export, path)?)
        }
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
