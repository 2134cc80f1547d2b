//! Turns a case and an engine into a job that workers can take, or says why that cannot be done.

mod cache;
mod expectation;
mod guest;
mod plugin;
mod prepared;
mod workspace;

pub use cache::{Cache, Compiled};
pub use expectation::invalid;
pub use prepared::{Placement, Prepared};

use crate::analysis::sides::LEFT_OUT;
use crate::analysis::warning::Warning;
use crate::build::{BUILT_BY_EXTENSION, Failure};
use crate::engine::{Engine, Input, Refusal, Staged, Staging};
use crate::files::{self, Stamp};
use crate::inspect::Drive;
use crate::inspect::drive::Script;
use crate::inspect::ownership::Ownership;
use crate::record::{self, Size};
use crate::stop::Stop;
use crate::suite::expectation::{Expectation, Expected};
use crate::suite::{Case, Problem, script};
use crate::worker::protocol::{Job, Purpose, WirePath};
use anyhow::{Context, anyhow};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// What all variants of one command share.
pub struct Site {
    pub machine_name: String,
    /// A private folder that outlives them.
    pub scratch: PathBuf,
    pub cache: Arc<Cache>,
}

/// Also writes what it learns of the variant into `record`.
pub fn prepare(
    site: &Site,
    case: &Case,
    engine: Arc<dyn Engine>,
    record: &mut record::Variant,
) -> Result<Prepared, Stop> {
    if let (true, None, Some(failure)) = (engine.runs_twins(), case.twin(), &case.twin_failure) {
        return Err(unbuilt(case, failure));
    }
    if let Some(reason) = reason_to_skip(site, case, &*engine) {
        return Err(Stop::skipped(reason));
    }
    let expectation = match case.drive {
        Ok(Drive::Load) => case.companions.expectation().ok().flatten().filter(expects_refusal),
        _ => case
            .companions
            .expectation()
            .map_err(|(path, cause)| Stop::error(&case.shown(path), anyhow!(cause)))?,
    };
    let expectation = expectation.map(|expectation| expectation::as_it_applies(expectation, case));
    record.checked = expectation.is_some();
    let script = engine.script(case);
    let drive = drive(case, &*engine, expectation.as_ref(), script.is_some())?;
    let times_instances = case.settings.times_instances() && !engine.runs_twins();
    let drive = if times_instances { plugin::for_fresh_instances(drive) } else { drive };
    let file = if engine.runs_twins() { case.twin() } else { script }.unwrap_or(&case.module);
    let shown = case.shown(file);
    // A bundle's variables, such as LD_PRELOAD, could make even the user's own twin run its code.
    let is_users_own = case.settings.twin.as_ref() == Some(file) && !case.has_own_settings;
    if (*file != case.module || case.is_script()) && !case.origin.is_trusted && !is_users_own {
        let reason = format!("{shown} would run with no sandbox; pass --trust to allow that");
        return Err(Stop::skipped(reason));
    }
    let failed = |cause: anyhow::Error| Stop::error(&shown, cause);
    let input = match case.name == case.module_name {
        true => Input::read(file, &site.scratch).map(Arc::new),
        false => site.cache.input(file, &site.scratch),
    };
    let input = input.context("cannot read it").map_err(failed)?;
    record.sha256 = Some(input.sha256.clone());

    let folder = tempfile::tempdir_in(&site.scratch)
        .context("cannot write to the temporary folder")
        .map_err(failed)?;
    let rules = expectation::rules(expectation.as_ref(), &drive, script.is_some());
    let payloads = plugin::payloads(case, &drive).map_err(failed)?;
    let preloads = plugin::preloads(case, &site.cache, &site.scratch).map_err(failed)?;
    let checks_returned =
        expectation.as_ref().is_some_and(|expectation| expectation.returned.is_some());
    let staging = Staging {
        case,
        drive: &drive,
        input: &input,
        preloads: &preloads,
        rules: rules.as_deref().unwrap_or_default(),
        payloads: &payloads,
        checks_returned,
        times_instances,
        folder: folder.path(),
        scratch: &site.scratch,
    };
    let Staged { setup, abilities, contents } =
        engine.stage(&staging).map_err(|refusal| match refusal {
            Refusal::Invalid(cause) => invalid(&shown, expectation.as_ref(), &cause),
            Refusal::Lacks(reason) => Stop::skipped(reason),
            Refusal::Failed(cause) => failed(cause),
        })?;
    record.sha256 = contents.sha256.or(record.sha256.take());
    record.size = contents.size_bytes.map(|bytes| Size { bytes, ..Size::default() });
    let note = files::read_text(&file.with_added_extension(BUILT_BY_EXTENSION));
    record.built_by = note.map(|note| note.trim().to_owned()).ok().or(contents.built_by);
    record.engine_flags = engine.flags().map(str::to_owned);
    record.engine_version = engine.version();
    if let Some(framework) = contents.harness {
        record.warn(&Warning::TimesHarness { framework });
    }
    if contents.wraps_exports {
        record.warn(&Warning::WrappedExports);
    }
    let is_empty = |own: &Expectation| own.ending == Expected::Success && own.checks_no_output();
    if drive.is_command() && expectation.as_ref().is_some_and(is_empty) {
        record.warn(&Warning::ChecksNothing);
    }
    let is_copied =
        contents.module.is_some() || contents.twin.as_ref().is_some_and(|own| own != file);

    let stamped = |file: PathBuf| Some((file.clone(), Stamp::of(&file).ok()?));
    let mut in_place: Vec<_> = contents.loaded_in_place.into_iter().filter_map(stamped).collect();
    in_place.extend((!is_copied).then(|| (file.clone(), input.stamp)));

    let (mut guest, workspace) = guest::guest(
        case,
        expectation.as_ref(),
        abilities.is_sandboxed,
        folder.path(),
        &site.scratch,
    )
    .map_err(failed)?;
    if times_instances && !case.opens_files {
        // Opening them would be part of each operation.
        guest.dirs.clear();
    }
    let watched = match &expectation {
        Some(expectation) if !abilities.times_itself => {
            [expectation.stdout.is_some(), expectation.stderr.is_some(), checks_returned]
        }
        _ => [false; 3],
    };
    let write =
        |(index, bytes): (usize, &Vec<u8>)| staging.write(&format!("payload-{index}"), bytes);
    let payload_files =
        payloads.iter().enumerate().map(write).collect::<Result<_, _>>().map_err(failed)?;
    Ok(Prepared {
        case: case.clone(),
        engine,
        abilities,
        expectation,
        shown,
        module: contents.module,
        twin: contents.twin,
        sha256: input.sha256.clone(),
        in_place,
        ownership: OnceLock::new(),
        payload_bytes: payloads
            .iter()
            .map(|bytes| bytes.len() as u64)
            .reduce(|sum, more| sum + more),
        job: Job {
            setup,
            drive,
            rules,
            watched,
            guest,
            payloads: payload_files,
            returned: WirePath::new("".as_ref()),
            ownership: Ownership::default(),
            times_instances,
            purpose: Purpose::Time,
            folder: WirePath::new(folder.path()),
        },
        workspace,
        folder,
        compiled: OnceLock::new(),
        cache: Arc::clone(&site.cache),
    })
}

fn unbuilt(case: &Case, failure: &Failure) -> Stop {
    let source = case.source.as_ref().and_then(|source| source.file_name()).unwrap_or_default();
    let shown = case.shown(&case.home.with_file_name(source));
    match failure {
        Failure::MissingTool(advice) => Stop::skipped(format!("{shown}: {advice}")),
        Failure::Unsupported(reason) => Stop::skipped(reason),
        Failure::Failed(cause) => Stop::error(&shown, anyhow!("{cause}")),
    }
}

fn expects_refusal(expectation: &Expectation) -> bool {
    matches!(expectation.ending, Expected::Refusal(_))
}

fn reason_to_skip(site: &Site, case: &Case, engine: &dyn Engine) -> Option<String> {
    let lists = |list: &Option<Vec<String>>, name: &str| {
        list.as_ref().is_some_and(|list| list.iter().any(|own| own == name))
    };
    if lists(&case.settings.skip_machines, &site.machine_name) {
        Some(format!("{LEFT_OUT} on the machine {}", site.machine_name))
    } else if lists(&case.settings.skip_engines, engine.twin_of().unwrap_or(engine.name())) {
        Some(format!("{LEFT_OUT} on this engine"))
    } else if engine.runs_twins() && case.twin().is_none() {
        let stem = case.home.file_stem().unwrap_or_default().display();
        Some(format!(
            "it has no twin; put one at native/{stem}.so beside the module, or pass --native PATH"
        ))
    } else if engine.runs_twins() && case.settings.twin.is_none() {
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
    engine: &dyn Engine,
    expectation: Option<&Expectation>,
    has_script: bool,
) -> Result<Drive, Stop> {
    let shown = case.shown(&case.module);
    let is_refused = expectation.is_some_and(expects_refusal);
    match &case.drive {
        drive if engine.runs_twins() && (is_refused || drive.is_err()) => {
            Err(Stop::skipped("its module does not run, so there is nothing to call"))
        }
        Err(Problem::Unbuilt(failure)) => Err(unbuilt(case, failure)),
        Err(Problem::Malformed(cause)) => Err(invalid(&shown, expectation, cause)),
        _ if is_refused => Ok(Drive::Load),
        // The script brings the imports and knows what to call.
        Err(Problem::Other(_)) if has_script => Ok(Drive::Command { span: false }),
        Err(Problem::Other(cause)) => Err(Stop::error(&shown, anyhow!("{cause}"))),
        Ok(Drive::Script(script)) => {
            let script = Script {
                results: script::result_type(expectation).into_iter().collect(),
                ..script.clone()
            };
            match engine.runs_twins() {
                false => Ok(Drive::Script(script)),
                true if script.results.is_empty() => Err(Stop::skipped(
                    "a script's native twin must return a number, whose type comes from the .result \
                     file; bless that first",
                )),
                true => Ok(script.as_export()),
            }
        }
        Ok(drive) => Ok(drive.clone()),
    }
}
