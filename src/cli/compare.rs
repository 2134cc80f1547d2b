//! `compare`: two suites, a git revision against the working tree, or two records.

use super::args::Shared;
use super::cases::{self, Task};
use super::git::{self, Worktree};
use super::project::{self, Project};
use super::recorder::Recorder;
use super::{Outcome, baseline, console};
use crate::history::{RunSet, block_on};
use crate::record::{Commit, Record, Side, Verdict};
use crate::report::json;
use crate::runner::compare::Pair;
use crate::runner::{self, Runner, ratio, stored};
use crate::suite::{
    Case, Layers, Loading, Location, MANIFEST_NAME, Manifest, Settings, Suite, has_extension,
};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const HERE: &str = "";

pub fn compare(
    command: &str,
    revision: Option<&str>,
    shared: &Shared,
    own_flags: Settings,
    scratch: &Path,
) -> Result<Outcome> {
    let flags = shared.settings(own_flags)?;
    ensure!(
        shared.native.is_none(),
        "--native gives one twin, but there are two sides; put each twin in native/ beside its \
         module"
    );
    let mut recorder = Recorder::new(command, shared)?;
    recorder.record.commits.iter_mut().for_each(|commit| commit.side = Some(Side::Head));
    let is_record = |path: &PathBuf| has_extension(path, &["json"]);
    let find = |path: &PathBuf| {
        Project::find(HERE.as_ref(), std::slice::from_ref(path))?.context("a path is missing")
    };
    match (revision, shared.paths.as_slice()) {
        (None, []) if shared.builtin => {
            suites(Some(Project::builtin()), Project::builtin(), shared, &flags, recorder, scratch)
        }
        (None, [base, head]) if is_record(base) && is_record(head) => {
            let sides = [base, head]
                .map(|path| json::read(path).map(|record| (path.display().to_string(), record)));
            let [base, head] = sides;
            records([base?, head?], shared, &flags, recorder)
        }
        (None, [base, head]) if is_run_set(base) && is_run_set(head) => {
            let stored = |id: &Path| {
                let id = id.to_string_lossy();
                let record = block_on(async {
                    shared.saving.database.open(false).await?.combined(&[&id]).await
                });
                record.map(|record| (format!("the run set {id}"), record))
            };
            records([stored(base)?, stored(head)?], shared, &flags, recorder)
        }
        (_, paths) if paths.iter().any(is_record) => {
            bail!(
                "a record can only be compared with another record; make one with `wasmbench run \
                 PATH --output head.json`"
            )
        }
        (None, [base, head]) => {
            let (mut base, mut head) = (find(base)?, find(head)?);
            if shared.build.is_none() {
                base.build(None, HERE.as_ref(), |_| {})?;
            }
            head.build(shared.build.as_deref(), HERE.as_ref(), |_| {})?;
            base.compile(&shared.compiling, HERE.as_ref(), false, scratch)?;
            head.compile(&shared.compiling, HERE.as_ref(), false, scratch)?;
            suites(Some(base), head, shared, &flags, recorder, scratch)
        }
        (None, _) => bail!("compare needs BASE and HEAD, or --git REV and the suite's path"),
        (Some(revision), paths) => {
            let mut head = Project::find(HERE.as_ref(), paths)?
                .ok_or_else(|| project::missing_suite("compare --git REV"))?;
            let worktree = Worktree::of_merge_base(revision, scratch.join("worktree"))?;
            console::note(&format!(
                "the base is {:.12}, the merge-base with {revision}",
                worktree.commit
            ));
            let commit = Commit {
                hash: worktree.commit.clone(),
                side: Some(Side::Base),
                ..Commit::default()
            };
            recorder.record.commits.push(commit);
            head.build(shared.build.as_deref(), HERE.as_ref(), |_| {})?;
            head.compile(&shared.compiling, HERE.as_ref(), false, scratch)?;
            let base = build_base(&worktree, shared, scratch)?
                .inspect_err(|error| {
                    recorder
                        .warn(&format!("on the base side, {error:#}. The cases are only checked"))
                })
                .ok();
            suites(base, head, shared, &flags, recorder, scratch)
        }
    }
}

fn is_run_set(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    text.len() == RunSet::ID_LENGTH && text.iter().all(u8::is_ascii_hexdigit) && !path.exists()
}

/// Measures the head, and judges it against history.
pub fn with_baseline(
    branch: &str,
    shared: &Shared,
    own_flags: Settings,
    scratch: &Path,
) -> Result<Outcome> {
    let flags = shared.settings(own_flags)?;
    let recorder = Recorder::new("compare", shared)?;
    let project =
        Project::find(HERE.as_ref(), &shared.paths)?.or(shared.builtin.then(Project::builtin));
    let manifest =
        project.ok_or_else(|| project::missing_suite("compare --baseline BRANCH"))?.manifest;
    let metrics =
        flags.clone().over(&manifest.base_settings(shared.labels.config.as_deref())?).metrics();
    let base = baseline::find(branch, &recorder.record, &metrics, &shared.saving.database)?;
    let (task, command) = if metrics.iter().all(|metric| metric.phase().is_some()) {
        (Task::Phases, "phases")
    } else {
        (Task::Run, "run")
    };
    let mut head = recorder.inner(command);
    cases::perform_each(task, shared, &flags, &mut head, scratch)?;
    let mut head = head.into_record();
    // They have been told of once.
    head.cases
        .iter_mut()
        .flat_map(|case| &mut case.variants)
        .for_each(|variant| variant.warnings.clear());
    judge_records(
        [("the baseline".into(), base), ("the head".into(), head)],
        shared,
        &flags,
        &manifest,
        recorder,
    )
}

/// The inner error is the base's own fault, which is only a warning: the suite may be new.
fn build_base(worktree: &Worktree, shared: &Shared, scratch: &Path) -> Result<Result<Project>> {
    let folder = worktree.counterpart(HERE.as_ref())?;
    let paths =
        shared.paths.iter().map(|path| worktree.counterpart(path)).collect::<Result<Vec<_>>>()?;
    let built = Project::find(&folder, &paths).and_then(|project| {
        let mut project = project.context("there is no wasmbench.toml")?;
        project.build(shared.build.as_deref(), &folder, |shell| {
            // With one target folder for both, the base's build would overwrite the head's.
            for variable in git::REPOSITORY_VARIABLES.into_iter().chain(["CARGO_TARGET_DIR"]) {
                shell.env_remove(variable);
            }
        })?;
        project.compile(&shared.compiling, &folder, false, scratch)?;
        Ok(project)
    });
    let Ok(mut project) = built else { return Ok(built) };
    project.locations.retain(Location::holds_modules);
    if !project.locations.is_empty() {
        return Ok(Ok(project));
    }
    let was_built = shared.build.is_some() || project.manifest.build.is_some();
    let is_only_built_here =
        !was_built && shared.paths.iter().any(|path| git::ignores_modules_in(path));
    ensure!(
        !is_only_built_here,
        "the modules are not committed, so the base has none; say how to make them with --build \
         COMMAND"
    );
    Ok(Err(anyhow::anyhow!("there is no such suite")))
}

fn suites(
    base: Option<Project>,
    head: Project,
    shared: &Shared,
    flags: &Settings,
    mut recorder: Recorder,
    scratch: &Path,
) -> Result<Outcome> {
    let engines = head.engines(shared)?;
    let head = head.open(shared, flags, scratch.join("head"), Loading::ByMetric)?;
    let mut base = base
        .map(|base| base.open(shared, flags, scratch.join("base"), Loading::ByMetric))
        .transpose()?;
    if let Some(base) = base.as_mut().filter(|base| base.is_lone_module() && head.is_lone_module())
    {
        base.rename_after(&head);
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
    let settings: BTreeMap<String, Arc<Settings>> =
        head.values().map(|case| (case.name.clone(), Arc::clone(&case.settings))).collect();
    let pairs: Vec<Pair> = names
        .iter()
        .map(|name| Pair { base: base.remove(name), head: head.remove(name) })
        .collect();

    let runner = Runner {
        engines,
        machine_name: recorder.machine_name(),
        scratch: scratch.to_owned(),
        announce: &console::note,
    };
    recorder.begin(pairs.len());
    runner::compare::compare(&runner, &pairs, confidence, &console::working_on, &mut |case| {
        recorder.add(case)
    });
    conclude(recorder, |name| {
        settings.get(name).is_some_and(|settings| settings.strict == Some(true))
    })
}

/// Each with what to call it.
fn records(
    sides: [(String, Record); 2],
    shared: &Shared,
    flags: &Settings,
    recorder: Recorder,
) -> Result<Outcome> {
    ensure!(
        flags.profiling.is_none(),
        "a profile has to run the code; give the two suites, not their records"
    );
    ensure!(
        !shared.saving.save && shared.saving.run_set.is_none(),
        "this measures nothing; store a record with `wasmbench history add`"
    );
    let manifest = Path::new(MANIFEST_NAME)
        .is_file()
        .then(|| Manifest::read(MANIFEST_NAME.as_ref()))
        .transpose()?;
    judge_records(sides, shared, flags, &manifest.unwrap_or_default(), recorder)
}

fn judge_records(
    sides: [(String, Record); 2],
    shared: &Shared,
    flags: &Settings,
    manifest: &Manifest,
    mut recorder: Recorder,
) -> Result<Outcome> {
    let records = [&sides[0].1, &sides[1].1];
    let layers = Layers::new(
        manifest,
        shared.labels.config.as_deref(),
        flags,
        shared.case_thresholds().collect(),
    )?;
    let settings = |name: &str| layers.settings(&[name, name.split(':').next().unwrap_or(name)]);
    let [base, head] = records.map(|record| {
        record.cases.iter().map(|case| (case.name.as_str(), case)).collect::<BTreeMap<_, _>>()
    });
    // A head that is one shard must not be split again, nor be said to lack the others' cases.
    let is_own_shard = records[1].shard.is_some() && records[1].id == recorder.record.id;
    let (matching, names) = match is_own_shard {
        true => {
            [(); 2].map(|()| head.keys().map(ToString::to_string).collect::<BTreeSet<_>>()).into()
        }
        false => {
            select(shared, &base.keys().copied().collect(), &head.keys().copied().collect(), false)?
        }
    };
    let noisy = |name: &String| {
        let settings = settings(name);
        let metrics =
            settings.metrics().into_iter().filter(|metric| ratio::is_noisy(*metric)).count();
        metrics * stored::judged_variants(head[name.as_str()], &settings).count()
    };
    let shards = records[1].shard.map_or(1, |shard| shard.count);
    let confidence =
        ratio::confidence_among(shards.saturating_mul(matching.iter().map(noisy).sum()));

    recorder.record.commits = stored::commits(records);
    // The figures are the head's, so a later comparison must see where they were measured.
    recorder.record.machine = records[1].machine.clone();
    recorder.record.tool.wasmtime.clone_from(&records[1].tool.wasmtime);
    if matching.iter().any(|name| noisy(name) > 0) {
        recorder.warn(stored::WARNING);
    }
    for (name, _) in sides.iter().filter(|(_, record)| record.incomplete) {
        recorder.warn(&format!(
            "{name} is from a run that was stopped or lacks a shard, so cases are missing from it"
        ));
    }
    recorder.begin(names.len());
    for name in &names {
        let cases = [&base, &head].map(|cases| cases.get(name.as_str()).copied());
        recorder.add(stored::compare(records, cases, &settings(name), confidence));
    }
    conclude(recorder, |name| settings(name).strict == Some(true))
}

/// The matching names that both sides have, over all shards, and all names of this shard.
fn select(
    shared: &Shared,
    base: &BTreeSet<&str>,
    head: &BTreeSet<&str>,
    may_share_none: bool,
) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    if !may_share_none && base.is_disjoint(head) {
        let [base, head] = [base, head]
            .map(|names| text::some_of(&names.iter().map(ToString::to_string).collect::<Vec<_>>()));
        bail!(
            "the two sides have no case in common; cases pair up by name.\nbase: {base}\nhead: \
             {head}"
        );
    }
    let (selection, all) = (shared.selection()?, base | head);
    let is_known = |wanted: &str| {
        all.iter().any(|name| *name == wanted || name.split(':').next() == Some(wanted))
    };
    if let Some((unknown, _)) = shared.case_thresholds().find(|(name, _)| !is_known(name)) {
        bail!(
            "--threshold names no case: `{unknown}`{}",
            text::nearest(unknown, all.iter().copied())
        );
    }
    let matching = selection.matching(&all)?;
    let on_both_sides = matching.iter().filter(|name| base.contains(*name) && head.contains(*name));
    Ok((on_both_sides.map(ToString::to_string).collect(), selection.own_share(&matching)))
}

fn conclude(mut recorder: Recorder, is_strict: impl Fn(&str) -> bool) -> Result<Outcome> {
    let record = &recorder.record;
    let has_failures = record.variants().any(|variant| variant.status.is_failure());
    let compared_nothing =
        record.comparisons().next().is_none() && !has_failures && record.shard.is_none();
    if compared_nothing {
        recorder.warn("nothing was compared, because no case ran on the same engine on both sides");
    }
    let record = recorder.finish()?;
    let regressed = record.cases.iter().any(|case| {
        let has = |verdict| case.comparisons.iter().any(|comparison| comparison.verdict == verdict);
        let is_in_doubt = compared_nothing || has(Some(Verdict::Inconclusive)) || has(None);
        has(Some(Verdict::Worse)) || is_in_doubt && is_strict(&case.name)
    });
    Ok(match Outcome::of(&record) {
        Outcome::Fine if regressed => Outcome::Regression,
        outcome => outcome,
    })
}
