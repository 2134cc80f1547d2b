//! A case's native twin: a shared library, an executable, or a program that times itself.

mod command;
mod exchanger;
mod executable;
mod export;
mod ffi;
mod host;
mod library;
mod program;

pub use executable::Executable;
pub use library::list_cases;
pub use program::program;

use super::abilities::{Abilities, Renewal, Valgrind};
use super::input::Input;
use super::interface::Engine;
use super::staging::{Contents, Refusal, Staged, Staging};
use crate::files::has_extension;
use crate::inspect::host_calls::{HostCall, IMPORTS};
use crate::inspect::{Drive, toolchain};
use crate::suite::Workload;
use crate::suite::expectation::Expected;
use crate::worker::protocol::{Setup, WirePath};
use crate::{record, text};
use host::SHIM;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub struct Twin;

impl Engine for Twin {
    fn name(&self) -> &str {
        record::TWIN_ENGINE
    }

    fn runs_twins(&self) -> bool {
        true
    }

    fn measures(&self) -> &'static str {
        "time, memory, profile"
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let (Input { file, bytes, .. }, path) = (staging.input, place(staging)?);
        let contents = Contents {
            twin: Some(path.path()),
            size_bytes: Some(bytes.len() as u64),
            built_by: toolchain::of_native(bytes),
            ..Contents::default()
        };
        if is_library(file) {
            let (shim, abilities) =
                (staging.write("libengine.so", SHIM)?, library_abilities(staging));
            let setup = Setup::Library { path, shim, returns_exit_code: !is_sightglass(staging) };
            return Ok(Staged { setup, abilities, contents });
        }
        if staging.workload.drive.is_benchmark_run() {
            return staging.harness(vec![path], contents);
        }
        require_whole_command(staging)?;
        let abilities = Abilities {
            renewal: Renewal::Instance,
            valgrind: Valgrind::Program,
            ..Abilities::default()
        };
        Ok(Staged { setup: Setup::Executable { path }, abilities, contents })
    }
}

fn is_library(file: &Path) -> bool {
    let has_version = file.file_name().is_some_and(|name| name.to_string_lossy().contains(".so."));
    has_extension(file, &["so", "dylib"]) || has_version
}

/// Sightglass renames `main` and ignores what it returns. Under another name, a `main` that ends
/// without a `return` gives whatever a register holds.
fn is_sightglass(staging: &Staging) -> bool {
    let Staging { case, workload: Workload { drive, .. }, input, .. } = staging;
    let expectation = case.companions.expectation().ok().flatten();
    matches!(drive, Drive::Command { span: true })
        && (input.file.parent() == Some(case.folder()) || text::holds(&input.bytes, "libengine.so"))
        && !expectation.is_some_and(|own| matches!(own.ending, Expected::Exit(1..)))
}

/// A private copy, which no build can change, unless the twin may look for files beside itself.
fn place(staging: &Staging) -> anyhow::Result<WirePath> {
    let Input { file, bytes, .. } = staging.input;
    let looks_around = bytes.starts_with(b"#!")
        || ["$ORIGIN", "${ORIGIN}", "@loader_path"].iter().any(|mark| text::holds(bytes, mark));
    // Archivers often lose the run bit.
    let can_run = is_library(file) || file.metadata()?.permissions().mode() & 0o100 != 0;
    if looks_around && can_run {
        return Ok(WirePath::new(file));
    }
    fs::create_dir(staging.folder.join("twin"))?;
    staging
        .link(staging.input.copy()?, Path::new("twin").join(file.file_name().unwrap_or_default()))
}

/// A library's export runs in the worker. As a command, it runs in a fork of the worker.
fn library_abilities(staging: &Staging) -> Abilities {
    let is_export = staging.workload.drive.export().is_some();
    let is_imported = |call: &HostCall| {
        let mut names = IMPORTS.iter().filter(|row| row.2 == *call);
        names.any(|(module, name, ..)| {
            text::holds(&staging.input.bytes, &format!("{module}_{name}\0"))
        })
    };
    Abilities {
        // Unloading a library frees nothing that it allocated.
        renewal: if is_export { Renewal::Worker } else { Renewal::Instance },
        runs_in_worker: is_export,
        can_exit_worker: true,
        reports: (staging.case.uses.reports.iter().copied().filter(is_imported))
            .chain(staging.workload.drive.passes_bytes().then_some(HostCall::EnterPart))
            .collect(),
        valgrind: Valgrind::Worker,
        ..Abilities::default()
    }
}

fn require_whole_command(staging: &Staging) -> Result<(), Refusal> {
    staging.require_a_call()?;
    match &staging.workload.drive {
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
