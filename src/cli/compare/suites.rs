//! Two sides that are measured together.

use super::worktree::Worktree;
use super::{conclude, select};
use crate::analysis::ratio;
use crate::cli::args::Shared;
use crate::cli::project::{self, Project};
use crate::cli::recorder::Recorder;
use crate::cli::{Outcome, console, git};
use crate::record::Side;
use crate::runner;
use crate::runner::compare::Pair;
use crate::suite::{Case, Loading, Location, Suite};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// The inner error is the commit's own fault, which is only a warning: the suite may be new.
pub fn build_commit(worktree: &Worktree, commit: &str, shared: &Shared) -> Result<Result<Project>> {
    worktree.check_out(commit, &shared.kept)?;
    let folder = worktree.counterpart("".as_ref())?;
    let paths =
        shared.paths.iter().map(|path| worktree.counterpart(path)).collect::<Result<Vec<_>>>()?;
    let found = Project::find(Some(folder), &paths)
        .and_then(|project| project.context("there is no wasmbench.toml"));
    let Ok(project) = found else { return Ok(found) };
    let supplied = worktree.supply(
        &Project::required(shared, "compare")?.paths(),
        project.has_build_command(shared),
    )?;
    let built = supplied.and_then(|()| project.built(shared));
    let Ok(mut project) = built else { return Ok(built) };
    project.locations.retain(Location::holds_modules);
    if !project.locations.is_empty() {
        return Ok(Ok(project));
    }

    let is_only_built_here = !project.has_build_command(shared)
        && shared.paths.iter().any(|path| git::ignores_modules_in(path));
    ensure!(
        !is_only_built_here,
        "the modules are not committed, so the base has none; say how to make them with --build \
         COMMAND"
    );
    Ok(Err(anyhow::anyhow!("there is no such suite")))
}

pub fn suites(
    base: Option<Project>,
    project: Project,
    shared: &Shared,
    mut recorder: Recorder,
) -> Result<Outcome> {
    let strict = measure(base.as_ref(), &project, shared, &mut recorder)?;
    conclude(recorder, |name| strict.get(name) == Some(&Some(true)))
}

/// Returns each case's `strict` setting.
pub fn measure(
    base: Option<&Project>,
    project: &Project,
    shared: &Shared,
    recorder: &mut Recorder,
) -> Result<BTreeMap<String, Option<bool>>> {
    let mut head = project.open(shared, Loading::ByMetric, false)?;
    let engines = project.engines(shared, &head)?;
    let mut base = base.map(|base| base.open(shared, Loading::ByMetric, false)).transpose()?;
    if let Some(base) = base.as_mut().filter(|base| base.is_lone_module() && head.is_lone_module())
    {
        base.rename_after(&head);
    } else if let Some(base) = &mut base {
        base.match_names(&mut head);
    }
    let base_names: BTreeSet<&str> = base.iter().flat_map(Suite::names).collect();
    let head_names: BTreeSet<&str> = head.names().collect();
    // A module that is broken on one side has no exports there, so its case has another name.
    let is_broken =
        head.cases().chain(base.iter().flat_map(Suite::cases)).any(|case| case.drive.is_err());
    let is_from_git = recorder.record.commits.iter().any(|commit| commit.side == Some(Side::Base));
    let (matching, names) = select(
        shared,
        &base_names,
        &head_names,
        is_broken || is_from_git || base.is_none(),
        &head.hiding_cases(),
    )?;
    let judged = head.cases().filter(|case| matching.contains(&case.name));
    let confidence = ratio::confidence_among(
        judged.map(|case| runner::compare::noisy_comparisons(&case.settings)).sum(),
    );

    let (base, head) = (base.map(|base| base.take(&names)).transpose()?, head.take(&names)?);
    let runner = project::runner(shared, engines, &head, recorder)?;
    let by_name = |cases: Vec<Case>| {
        cases.into_iter().map(|case| (case.name.clone(), case)).collect::<BTreeMap<_, _>>()
    };
    let (mut base, mut head) = (by_name(base.unwrap_or_default()), by_name(head));
    let strict: BTreeMap<String, _> = base
        .values()
        .chain(head.values())
        .map(|case| (case.name.clone(), case.settings.strict))
        .collect();
    let pairs: Vec<Pair> = names
        .iter()
        .map(|name| Pair { base: base.remove(name), head: head.remove(name) })
        .collect();
    recorder.begin(pairs.len());
    runner::compare::compare(&runner, &pairs, confidence, &console::working_on, &mut |case| {
        recorder.add(case)
    });
    Ok(strict)
}
