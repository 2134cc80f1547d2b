//! Two sides that are measured together.

use super::worktree::Worktree;
use super::{HERE, conclude, select};
use crate::analysis::ratio;
use crate::cli::args::Shared;
use crate::cli::project::{self, Project};
use crate::cli::recorder::Recorder;
use crate::cli::{Outcome, console, git};
use crate::runner::compare::Pair;
use crate::runner::{self, Runner};
use crate::suite::{Case, Loading, Location, Settings, Suite};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

/// The inner error is the base's own fault, which is only a warning: the suite may be new.
pub fn build_base(
    worktree: &Worktree,
    shared: &Shared,
    flags: &Settings,
    scratch: &Path,
) -> Result<Result<Project>> {
    let folder = worktree.counterpart(HERE.as_ref())?;
    let paths =
        shared.paths.iter().map(|path| worktree.counterpart(path)).collect::<Result<Vec<_>>>()?;
    let built = Project::find(&folder, &paths).and_then(|project| {
        let mut project = project.context("there is no wasmbench.toml")?;
        project.build(shared.cases.build.as_deref(), &folder, |shell| {
            // With one target folder for both, the base's build would overwrite the head's.
            for variable in git::REPOSITORY_VARIABLES.into_iter().chain(["CARGO_TARGET_DIR"]) {
                shell.env_remove(variable);
            }
        })?;
        if shared.cases.build.is_none() && project.manifest.build.is_none() {
            paths.iter().chain([&folder]).try_for_each(|path| worktree.lend_packages(path))?;
        }
        project.compile(shared, flags, &folder, false, scratch)?;
        Ok(project)
    });
    let Ok(mut project) = built else { return Ok(built) };
    project.locations.retain(Location::holds_modules);
    if !project.locations.is_empty() {
        return Ok(Ok(project));
    }
    let was_built = shared.cases.build.is_some() || project.manifest.build.is_some();
    let is_only_built_here =
        !was_built && shared.paths.iter().any(|path| git::ignores_modules_in(path));
    ensure!(
        !is_only_built_here,
        "the modules are not committed, so the base has none; say how to make them with --build \
         COMMAND"
    );
    Ok(Err(anyhow::anyhow!("there is no such suite")))
}

pub fn suites(
    base: Option<Project>,
    head: Project,
    shared: &Shared,
    flags: &Settings,
    mut recorder: Recorder,
    scratch: &Path,
) -> Result<Outcome> {
    let project = head;
    let mut head = project.open(shared, flags, scratch.join("head"), Loading::ByMetric)?;
    let engines = project.engines(shared, &head)?;
    let mut base = base
        .map(|base| base.open(shared, flags, scratch.join("base"), Loading::ByMetric))
        .transpose()?;
    if let Some(base) = base.as_mut().filter(|base| base.is_lone_module() && head.is_lone_module())
    {
        base.rename_after(&head);
    } else if let Some(base) = &mut base {
        base.match_names(&mut head);
    }
    let base_names: BTreeSet<&str> = base.iter().flat_map(Suite::names).collect();
    let head_names: BTreeSet<&str> = head.names().collect();
    // A module that is broken on one side has no exports there, so its case has another name.
    let is_broken = head.has_problems() || base.as_ref().is_none_or(Suite::has_problems);
    let (matching, names) = select(shared, &base_names, &head_names, is_broken)?;
    let judged = head.settings().filter(|(name, _)| matching.contains(*name));
    let confidence = ratio::confidence_among(
        judged.map(|(_, settings)| runner::compare::noisy_comparisons(settings)).sum(),
    );

    let by_name = |cases: Vec<Case>| {
        cases.into_iter().map(|case| (case.name.clone(), case)).collect::<BTreeMap<_, _>>()
    };
    let mut base = by_name(base.map(|base| base.take(&names)).transpose()?.unwrap_or_default());
    let mut head = by_name(head.take(&names)?);
    project::validate(shared, &engines, &head.values().collect::<Vec<_>>())?;
    let settings: BTreeMap<String, Arc<Settings>> = base
        .values()
        .chain(head.values())
        .map(|case| (case.name.clone(), Arc::clone(&case.settings)))
        .collect();
    let pairs: Vec<Pair> = names
        .iter()
        .map(|name| Pair { base: base.remove(name), head: head.remove(name) })
        .collect();

    let runner = Runner::new(engines, recorder.machine_name(), scratch, console::note);
    recorder.begin(pairs.len());
    runner::compare::compare(&runner, &pairs, confidence, &console::working_on, &mut |case| {
        recorder.add(case)
    });
    conclude(recorder, |name| {
        settings.get(name).is_some_and(|settings| settings.strict == Some(true))
    })
}
