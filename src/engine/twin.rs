//! A case's native twin: a shared library, an executable, or a program that times itself.

use super::abilities::{Abilities, Renewal, Valgrind};
use super::interface::Engine;
use super::staging::{Contents, Refusal, Staged, Staging};
use crate::files::has_extension;
use crate::inspect::{Drive, toolchain};
use crate::worker::protocol::{Code, WirePath};
use crate::{record, text};
use std::fs;
use std::os::unix::fs::PermissionsExt;

static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libengine.so"));

pub struct Twin;

impl Engine for Twin {
    fn name(&self) -> &str {
        record::TWIN_ENGINE
    }

    fn runs_twins(&self) -> bool {
        true
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let file = staging.file;
        let contents = |path: &WirePath| Contents {
            twin: Some(path.path()),
            size_bytes: Some(staging.bytes.len() as u64),
            built_by: toolchain::of_native(staging.bytes),
            ..Contents::default()
        };
        let mut path = WirePath::new(file);
        if has_extension(file, &["so", "dylib"]) || file.to_string_lossy().contains(".so.") {
            let (contents, shim) = (contents(&path), staging.write("libengine.so", SHIM)?);
            let abilities = library_abilities(staging);
            return Ok(Staged { code: Code::Library { path, shim }, abilities, contents });
        }
        // Archivers often lose the run bit.
        if file.metadata()?.permissions().mode() & 0o100 == 0 {
            path = staging.write("twin", staging.bytes)?;
            fs::set_permissions(path.path(), fs::Permissions::from_mode(0o700))?;
        }
        let contents = contents(&path);
        if staging.drive.is_benchmark_run() {
            return staging.harness(vec![path], contents);
        }
        require_whole_command(staging)?;
        let abilities = Abilities {
            renewal: Renewal::Instance,
            valgrind: Valgrind::Program,
            ..Abilities::default()
        };
        Ok(Staged { code: Code::Executable { path }, abilities, contents })
    }
}

/// A library's export runs in the worker. As a command, it runs in a fork of the worker.
fn library_abilities(staging: &Staging) -> Abilities {
    let is_export = staging.drive.export().is_some();
    let is_imported = |name: &&str| text::holds(staging.bytes, &format!("wasmbench_{name}\0"));
    Abilities {
        // Unloading a library frees nothing that it allocated.
        renewal: if is_export { Renewal::Worker } else { Renewal::Instance },
        runs_in_worker: is_export,
        can_exit_worker: true,
        reports: staging.case.reports.iter().copied().filter(is_imported).collect(),
        valgrind: Valgrind::Worker,
        ..Abilities::default()
    }
}

fn require_whole_command(staging: &Staging) -> Result<(), Refusal> {
    staging.require_a_call()?;
    match staging.drive {
        Drive::Command { span: false } => Ok(()),
        Drive::Command { span: true } => Err(Refusal::Lacks(
            "an executable does not show its bench.start to bench.end span; build the twin as a \
             library with native_entry",
        )),
        _ => Err(Refusal::Lacks(
            "an executable has no export to call; build the twin with `cc -O2 -shared -fPIC`",
        )),
    }
}
