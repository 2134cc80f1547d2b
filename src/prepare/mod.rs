//! Turns a case and an engine into a job that workers can take, or says why that cannot be done.

mod cache;
mod expectation;
mod guest;
mod plugin;
mod prepared;
mod workspace;

pub use cache::Compiled;
pub use expectation::invalid;
pub use prepared::{Placement, Prepared, Site};

use crate::analysis::warning::Warning;
use crate::build::{BUILT_BY_EXTENSION, Failure};
use crate::engine::{Engine, Input, Refusal, Staged, Staging, default_engine};
use crate::files::{self, Stamp};
use crate::inspect::Drive;
use crate::inspect::drive::Script;
use crate::inspect::ownership::Ownership;
use crate::record::{self, Reason, Size};
use crate::stop::Stop;
use crate::suite::expectation::{Expectation, Expected};
use crate::suite::{Case, Code, Problem, Workload, script};
use crate::value::Number;
use crate::worker::protocol::{Job, Purpose, WirePath};
use anyhow::{Context, anyhow};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Also writes what it learns of the variant into `record`.
pub fn prepare(
    site: &Arc<Site>,
    case: &Case,
    engine: Arc<dyn Engine>,
    record: &mut record::Variant,
) -> Result<Prepared, Stop> {
    let workload = workload(site, case, &*engine)?;
    let Workload { code, drive, expectation, .. } = &workload;
    record.checked = expectation.is_some();
    let (file, shown) = (code.file(), case.shown(code.file()));
    // A bundle's variables, such as LD_PRELOAD, could make even the user's own twin run its code.
    let is_users_own = case.settings.twin.as_deref() == Some(file) && !case.brings_settings;
    if !code.is_sandboxed() && !case.origin.is_trusted && !is_users_own {
        return Err(Stop::skipped(format!(
            "{shown} would run with no sandbox; pass --trust to allow that"
        )));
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
    let rules = expectation::rules(&workload);
    let payloads = plugin::payloads(case, &workload.inputs).map_err(failed)?;
    let staging = Staging {
        case,
        workload: &workload,
        input: &input,
        preloads: &plugin::preloads(case, &workload.inputs, site).map_err(failed)?,
        rules: rules.as_deref().unwrap_or_default(),
        payloads: &payloads,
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
    in_place.extend((!is_copied).then(|| (file.to_owned(), input.stamp)));

    let (guest, workspace) =
        guest::guest(case, &workload, folder.path(), &site.scratch).map_err(failed)?;
    let watched = match expectation {
        Some(expectation) if !abilities.times_itself => {
            [expectation.stdout.is_some(), expectation.stderr.is_some(), workload.checks_returned()]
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
        shown,
        module: contents.module,
        twin: contents.twin,
        sha256: input.sha256.clone(),
        in_place,
        ownership: OnceLock::new(),
        glue: contents.glue,
        script_modules: Default::default(),
        counter: OnceLock::new(),
        payload_bytes: payloads
            .iter()
            .map(|bytes| bytes.len() as u64)
            .reduce(|sum, more| sum + more),
        job: Job {
            setup,
            drive: drive.clone(),
            rules,
            watched,
            guest,
            payloads: payload_files,
            returned: WirePath::new("".as_ref()),
            ownership: Ownership::default(),
            times_instances: workload.times_instances,
            purpose: Purpose::Time,
            folder: WirePath::new(folder.path()),
        },
        workspace,
        folder,
        compiled: OnceLock::new(),
        site: Arc::clone(site),
        workload,
    })
}

impl Prepared {
    /// The variant that counts this one's instructions. A module's count is the same on any engine.
    pub fn counter(self: &Arc<Self>) -> Option<Arc<Self>> {
        if self.abilities.counts_fuel {
            return Some(Arc::clone(self));
        }
        let on_default =
            || prepare(&self.site, &self.case, default_engine(), &mut Default::default()).ok();
        self.counter
            .get_or_init(|| self.workload.code.is_sandboxed().then(on_default)?.map(Arc::new))
            .clone()
    }

    /// `None` if the engine has no command line, or that cannot run the case.
    pub fn as_command(&self) -> Option<Self> {
        let engine = self.engine.as_command()?;
        let mut command = prepare(&self.site, &self.case, engine, &mut Default::default()).ok()?;
        command.abilities.stack_bytes = self.abilities.stack_bytes;
        Some(command)
    }
}

/// What this engine runs of the case.
fn workload(site: &Site, case: &Case, engine: &dyn Engine) -> Result<Workload, Stop> {
    require_wanted(site, case, engine)?;
    let code = match engine.script(case) {
        _ if engine.runs_twins() => Code::Native(twin(case)?),
        Some(script) => Code::Script(script.clone()),
        None => case.code.clone(),
    };
    let expectation = match case.drive {
        Ok(Drive::Load) => case.companions.expectation().ok().flatten().filter(expects_refusal),
        _ => case
            .companions
            .expectation()
            .map_err(|(path, cause)| Stop::error(&case.shown(path), anyhow!(cause)))?,
    };
    let expectation = expectation.map(|expectation| expectation::as_it_applies(expectation, case));
    let mut workload =
        Workload::new(case, code, drive(case, engine, expectation.as_ref())?, expectation);
    // With an instance for each call, a `bench_*(n)` makes one operation a call.
    if let (true, Drive::Export(export)) = (workload.times_instances, &mut workload.drive) {
        export.args.extend(export.count_type.take().map(|ty| Number::new(ty, 1)));
    }
    Ok(workload)
}

fn unbuilt(case: &Case, failure: &Failure) -> Stop {
    let shown = case.shown(
        &case.home.with_file_name(case.source().and_then(Path::file_name).unwrap_or_default()),
    );
    match failure {
        Failure::MissingTool(advice) => Stop::skipped(format!("{shown}: {advice}")),
        Failure::Unsupported(reason) => Stop::skipped(reason).because(Reason::NotForWasm),
        Failure::Failed(cause) => Stop::error(&shown, anyhow!("{cause}")).because(Reason::NotBuilt),
    }
}

fn expects_refusal(expectation: &Expectation) -> bool {
    matches!(expectation.ending, Expected::Refusal(_))
}

fn require_wanted(site: &Site, case: &Case, engine: &dyn Engine) -> Result<(), Stop> {
    let lists =
        |list: &Option<Vec<String>>, name: &str| list.iter().flatten().any(|listed| listed == name);
    let place = if lists(&case.settings.skip_machines, &site.machine_name) {
        &format!("the machine {}", site.machine_name)
    } else if lists(&case.settings.skip_engines, engine.twin_of().unwrap_or(engine.name())) {
        "this engine"
    } else {
        return Ok(());
    };
    Err(Stop::skipped(format!("wasmbench.toml leaves it out on {place}")).because(Reason::LeftOut))
}

fn twin(case: &Case) -> Result<PathBuf, Stop> {
    let stem = case.home.file_stem().unwrap_or_default().display();
    match (case.twin(), case.twin_failure(), &case.origin.foreign_platform) {
        (None, Some(failure), _) => Err(unbuilt(case, failure)),
        (None, ..) => Err(Stop::skipped(format!(
            "it has no twin; put one at native/{stem}.so beside the module, or pass --native PATH"
        ))),
        (_, _, Some(platform)) if case.settings.twin.is_none() => Err(Stop::skipped(format!(
            "the bundle's twins were built for {platform}; make it again on this platform"
        ))),
        (Some(twin), ..) => Ok(twin.clone()),
    }
}

fn drive(
    case: &Case,
    engine: &dyn Engine,
    expectation: Option<&Expectation>,
) -> Result<Drive, Stop> {
    let shown = case.shown(case.code.file());
    let is_refused = expectation.is_some_and(expects_refusal);
    match &case.drive {
        drive if engine.runs_twins() && (is_refused || drive.is_err()) => {
            Err(Stop::skipped("its module does not run, so there is nothing to call"))
        }
        Err(Problem::Unbuilt(failure)) => Err(unbuilt(case, failure)),
        Err(Problem::Malformed(cause)) => Err(invalid(&shown, expectation, cause)),
        _ if is_refused => Ok(Drive::Load),
        // The script brings the imports and knows what to call.
        Err(Problem::Other(_)) if engine.script(case).is_some() => {
            Ok(Drive::Command { span: false })
        }
        Err(Problem::Other(cause) | Problem::Unreadable(cause)) => {
            Err(Stop::error(&shown, anyhow!("{cause}")))
        }
        Ok(Drive::Script(script)) => {
            let script = Script {
                name: engine.twin_of().and(script.baseline.clone()).unwrap_or(script.name.clone()),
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
