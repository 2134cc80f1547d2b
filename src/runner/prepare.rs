//! Turns a case and an engine into a job that workers can take, or says why that cannot be done.

use super::compile::Cache;
use super::engine::{Engine, Kind};
use super::staging::Staging;
use super::workspace::Workspace;
use super::{Runner, Stop, judge};
use crate::build::{BUILT_BY_EXTENSION, Failure};
use crate::inspect::Drive;
use crate::record::{self, Status};
use crate::suite::expectation::{Expectation, Expected};
use crate::suite::{Case, Problem};
use crate::worker::external::External;
use crate::worker::protocol::{Code, Job, Purpose, Wasm, WirePath};
use crate::{files, text};
use anyhow::Context;
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;

/// Filler functions per code layout. Each takes 32 bytes, so the shifts differ modulo 128 too.
pub const LAYOUT_FILLERS: [u32; 4] = [0, 21, 42, 63];

pub struct Prepared {
    pub case: Case,
    pub engine: Engine,
    pub expectation: Option<Expectation>,
    /// The file that runs, as the user knows it.
    pub shown: String,
    pub job: Job,
    pub workspace: Option<Workspace>,
    pub folder: TempDir,
    /// Whether the folder holds compiled code for the first layout.
    pub is_compiled: Cell<bool>,
    pub cache: Arc<Cache>,
}

pub fn prepare(
    runner: &Runner,
    case: &Case,
    engine: Engine,
    record: &mut record::Variant,
) -> Result<Prepared, Stop> {
    if let (Kind::Native, None, Some(failure)) = (&engine.kind, case.twin(), &case.twin_failure) {
        return Err(unbuilt(case, failure));
    }
    if let Some(reason) = reason_to_skip(runner, case, &engine) {
        return Err(Stop::new(Status::Skipped, reason));
    }
    let expectation = match case.drive {
        Ok(Drive::Load) => case.companions.expectation().ok().flatten().filter(expects_refusal),
        _ => case
            .companions
            .expectation()
            .map_err(|(path, cause)| error(&case.shown(path), &cause))?,
    };
    record.checked = expectation.is_some();
    let script = case.companions.script.as_ref().filter(|_| {
        matches!(engine.kind, Kind::External(External { runs_scripts: true, .. }))
            && case.drive.as_ref().map_or(true, Drive::is_benchmark_run)
    });
    let drive = drive(case, &engine, expectation.as_ref(), script.is_some())?;
    let file = if engine.is_twin() { case.twin() } else { script }.unwrap_or(&case.module);
    let shown = case.shown(file);
    if *file != case.module && !case.origin.is_trusted && case.settings.twin.as_ref() != Some(file)
    {
        return Err(Stop::new(
            Status::Skipped,
            format!("{shown} would run with no sandbox; pass --trust to allow that"),
        ));
    }
    let failed = |cause: anyhow::Error| error(&shown, &format!("{cause:#}"));
    let bytes = files::read_file(file).context("cannot read it").map_err(failed)?;
    record.sha256 = text::sha256(&bytes[..]).ok();

    let folder = tempfile::tempdir_in(&runner.scratch)
        .context("cannot write to the temporary folder")
        .map_err(failed)?;
    let rules = judge::rules(expectation.as_ref(), &drive, script.is_some());
    let staging = Staging { case, drive: &drive, folder: folder.path(), file };
    let code = match (&engine.kind, script) {
        (Kind::Native, _) => staging.twin(&bytes, record).map_err(failed)?,
        (Kind::External(engine), Some(script)) => {
            let program = (engine.find)().map_err(|advice| error(&shown, &advice))?;
            Code::Harness { command: vec![WirePath::new(&program), WirePath::new(script)] }
        }
        (kind, _) => staging
            .module(bytes, kind, rules.as_deref(), record)
            .map_err(failed)?
            .map_err(|cause| judge::invalid(&shown, expectation.as_ref(), &cause))?,
    };
    if let Ok(note) = files::read_text(&file.with_added_extension(BUILT_BY_EXTENSION)) {
        record.built_by = Some(note.trim().to_owned());
    }
    if let Some(reason) = lacking(&engine, &code, &drive) {
        return Err(Stop::new(Status::Skipped, reason));
    }
    let (guest, workspace) =
        staging.guest(expectation.as_ref(), &code, &runner.scratch).map_err(failed)?;
    let watched =
        expectation.as_ref().map_or([false; 2], |e| [e.stdout.is_some(), e.stderr.is_some()]);
    let watched = if matches!(code, Code::Harness { .. }) { [false; 2] } else { watched };
    let job = Job { code, drive, rules, watched, guest, purpose: Purpose::Time };
    Ok(Prepared {
        case: case.clone(),
        engine,
        expectation,
        shown,
        job,
        workspace,
        folder,
        is_compiled: Cell::new(false),
        cache: Arc::clone(&runner.cache),
    })
}

fn error(shown: &str, cause: &str) -> Stop {
    Stop::new(Status::Error, format!("{shown}: {cause}"))
}

fn unbuilt(case: &Case, failure: &Failure) -> Stop {
    let source = case.source.as_ref().and_then(|source| source.file_name()).unwrap_or_default();
    let shown = case.shown(&case.home.with_file_name(source));
    match failure {
        Failure::MissingTool(advice) => Stop::new(Status::Skipped, format!("{shown}: {advice}")),
        Failure::Failed(cause) => error(&shown, cause),
    }
}

fn expects_refusal(expectation: &Expectation) -> bool {
    matches!(expectation.ending, Expected::Refusal(_))
}

fn reason_to_skip(runner: &Runner, case: &Case, engine: &Engine) -> Option<String> {
    let lists = |list: &Option<Vec<String>>, name: &String| {
        list.as_ref().is_some_and(|list| list.contains(name))
    };
    if lists(&case.settings.skip_machines, &runner.machine_name) {
        Some(format!("wasmbench.toml leaves it out on the machine {}", runner.machine_name))
    } else if lists(&case.settings.skip_engines, &engine.name) {
        Some("wasmbench.toml leaves it out on this engine".into())
    } else if engine.is_twin() && case.twin().is_none() {
        let stem = case.module.file_stem().unwrap_or_default().display();
        Some(format!(
            "it has no twin; put one at native/{stem}.so beside the module, or pass --native PATH"
        ))
    } else if engine.is_twin() && case.settings.twin.is_none() {
        let platform = case.origin.foreign_platform.as_ref()?;
        Some(format!(
            "the bundle's twins were built for {platform}; make it again on this platform"
        ))
    } else {
        None
    }
}

fn drive(
    case: &Case,
    engine: &Engine,
    expectation: Option<&Expectation>,
    has_script: bool,
) -> Result<Drive, Stop> {
    let shown = case.shown(&case.module);
    let is_refused = expectation.is_some_and(expects_refusal);
    match &case.drive {
        drive if engine.is_twin() && (is_refused || drive.is_err()) => {
            Err(Stop::new(Status::Skipped, "its module does not run, so there is nothing to call"))
        }
        Err(Problem::Unbuilt(failure)) => Err(unbuilt(case, failure)),
        Err(Problem::Malformed(cause)) => Err(judge::invalid(&shown, expectation, cause)),
        _ if is_refused => Ok(Drive::Load),
        // The script brings the imports and knows what to call.
        Err(Problem::Other(_)) if has_script => Ok(Drive::Command { span: false }),
        Err(Problem::Other(cause)) => Err(error(&shown, cause)),
        Ok(drive) => Ok(drive.clone()),
    }
}

/// What this code lacks for this way of driving.
fn lacking(engine: &Engine, code: &Code, drive: &Drive) -> Option<&'static str> {
    if let (Kind::External(engine), Code::External { wasm, .. }) = (&engine.kind, code) {
        return (engine.lacks)(wasm, drive);
    }
    Some(match (code, drive) {
        (Code::Executable { .. }, Drive::Command { span: false }) => return None,
        (Code::Executable { .. }, Drive::Command { span: true }) => {
            "an executable does not show its bench.start to bench.end span; build the twin as a \
             library with native_entry"
        }
        (Code::Executable { .. } | Code::Harness { .. }, Drive::Load) => {
            "a program cannot be loaded without running it"
        }
        (Code::Executable { .. }, _) => {
            "an executable has no export to call; build the twin with `cc -O2 -shared -fPIC`"
        }
        _ => return None,
    })
}

impl Prepared {
    pub fn layout_path(&self, layout: usize) -> PathBuf {
        self.folder.path().join(format!("layout{layout}.wasm"))
    }

    pub fn instrumented_path(&self) -> PathBuf {
        self.folder.path().join("instrumented.wasm")
    }

    /// The native code that runs, if this variant is a twin.
    pub fn twin_file(&self) -> Option<PathBuf> {
        match &self.job.code {
            Code::Library { path, .. } | Code::Executable { path } => Some(path.path()),
            Code::Harness { command } if self.engine.is_twin() => Some(command.first()?.path()),
            _ => None,
        }
    }

    /// The module, if this variant is one that wasmtime runs.
    pub fn wasmtime(&self) -> Option<(&str, &Wasm)> {
        match &self.job.code {
            Code::Wasmtime { flags, wasm, .. } => Some((flags, wasm)),
            _ => None,
        }
    }

    pub fn error(&self, cause: impl Into<anyhow::Error>) -> Stop {
        error(&self.shown, &format!("{:#}", cause.into()))
    }
}
