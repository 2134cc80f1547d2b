//! `compare`: two suites, a git revision against the working tree, or two records.

mod records;
mod suites;
mod worktree;

pub use records::with_baseline;

use super::args::Shared;
use super::history::is_run_set;
use super::project::{self, Project};
use super::recorder::Recorder;
use super::{Outcome, console};
use crate::analysis::sides;
use crate::analysis::warning::Warning;
use crate::cli::record_file;
use crate::files::has_extension;
use crate::record::{Command, Commit, Side, Verdict, module_of};
use crate::suite::Settings;
use crate::{suite, text};
use anyhow::{Context, Result, bail, ensure};
use records::records;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use suites::{build_base, suites};
use worktree::Worktree;

const HERE: &str = "";

pub fn compare(
    command: Command,
    revision: Option<&str>,
    shared: &Shared,
    own_flags: Settings,
    scratch: &Path,
) -> Result<Outcome> {
    let flags = shared.settings(own_flags)?;
    ensure!(
        shared.engines.native.is_none(),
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
        (None, []) if shared.cases.builtin => {
            suites(Some(Project::builtin()), Project::builtin(), shared, &flags, recorder, scratch)
        }
        (None, paths @ ([] | [_])) if flags.base_engine.is_some() => {
            let mut both = Project::find(HERE.as_ref(), paths)?
                .ok_or_else(|| project::missing_suite("compare"))?;
            both.build(shared.cases.build.as_deref(), HERE.as_ref(), |_| {})?;
            both.compile(shared, &flags, HERE.as_ref(), false, scratch)?;
            suites(Some(both.clone()), both, shared, &flags, recorder, scratch)
        }
        (None, paths)
            if flags.base_engine.is_some()
                && paths.iter().any(|own| is_record(own) || is_run_set(own)) =>
        {
            bail!("--base-engine and --head-engine measure a suite; give that, and no records")
        }
        (None, [base, head]) if is_record(base) && is_record(head) => {
            let sides = [base, head].map(|path| {
                record_file::read(path).map(|record| (path.display().to_string(), record))
            });
            let [base, head] = sides;
            records([base?, head?], shared, &flags, recorder)
        }
        (None, [base, head]) if is_run_set(base) && is_run_set(head) => {
            let stored = |id: &Path| {
                let id = id.to_string_lossy();
                let record = shared.saving.database.record(&id);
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
            if shared.cases.build.is_none() {
                base.build(None, HERE.as_ref(), |_| {})?;
            }
            head.build(shared.cases.build.as_deref(), HERE.as_ref(), |_| {})?;
            base.compile(shared, &flags, HERE.as_ref(), false, scratch)?;
            head.compile(shared, &flags, HERE.as_ref(), false, scratch)?;
            suites(Some(base), head, shared, &flags, recorder, scratch)
        }
        (None, _) => bail!("compare needs BASE and HEAD, or --git REV and the suite's path"),
        (Some(revision), paths) => {
            let mut head = Project::find(HERE.as_ref(), paths)?
                .ok_or_else(|| project::missing_suite("compare --git REV"))?;
            let worktree = Worktree::of_merge_base(revision, &scratch.join("worktree"))?;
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
            head.build(shared.cases.build.as_deref(), HERE.as_ref(), |_| {})?;
            head.compile(shared, &flags, HERE.as_ref(), false, scratch)?;
            let base = build_base(&worktree, shared, &flags, scratch)?
                .inspect_err(|error| {
                    recorder.warn(&Warning::BaseFailed { cause: format!("{error:#}") })
                })
                .ok();
            suites(base, head, shared, &flags, recorder, scratch)
        }
    }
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
    let (selection, all) = (shared.cases.selection()?, base | head);
    let is_known =
        |wanted: &str| all.iter().any(|name| *name == wanted || module_of(name) == wanted);
    if let Some((unknown, _)) = shared.verdicts.case_thresholds().find(|(name, _)| !is_known(name))
    {
        bail!(
            "--threshold names no case: `{unknown}`{}",
            text::nearest(unknown, all.iter().copied())
        );
    }
    let mut matching = selection.matching(&all)?;
    // Where a module is broken it is one case, which no filter for its exports would pick.
    let on_one_side = matching.iter().filter(|name| base.contains(*name) != head.contains(*name));
    let modules: Vec<&str> = on_one_side.flat_map(|name| suite::module_names(name)).collect();
    matching.extend(
        modules.into_iter().filter(|module| base.contains(module) != head.contains(module)),
    );
    matching.sort_unstable();
    matching.dedup();
    let on_both_sides = matching.iter().filter(|name| base.contains(*name) && head.contains(*name));
    Ok((on_both_sides.map(ToString::to_string).collect(), selection.own_share(&matching)))
}

fn conclude(mut recorder: Recorder, is_strict: impl Fn(&str) -> bool) -> Result<Outcome> {
    let record = &recorder.record;
    let in_head = || record.cases.iter().filter(|case| case.only_in != Some(Side::Base));
    let has_failures =
        in_head().flat_map(|case| &case.variants).any(|variant| variant.status.is_failure());
    let compared_nothing =
        record.comparisons().next().is_none() && !has_failures && record.shard.is_none();
    if compared_nothing {
        recorder.warn(&Warning::NothingCompared);
    }
    let record = &recorder.record;
    let lacks_cases = (record.warning_details.iter())
        .any(|own| ["base-failed", "incomplete-record"].contains(&own.kind.as_str()));
    let gaps = record.cases.iter().filter(|case| sides::has_gap(case) && is_strict(&case.name));
    let gaps: Vec<String> = gaps.map(|case| case.name.clone()).collect();
    if !gaps.is_empty() && !has_failures {
        recorder.warn(&Warning::Unjudged { cases: gaps });
    }
    let record = recorder.finish()?;
    let regressed = record.cases.iter().any(|case| {
        let has = |verdict| case.comparisons.iter().any(|comparison| comparison.verdict == verdict);
        let is_unjudged = compared_nothing || lacks_cases || sides::has_gap(case);
        let is_in_doubt = is_unjudged || has(Some(Verdict::Inconclusive)) || has(None);
        has(Some(Verdict::Worse)) || is_in_doubt && is_strict(&case.name)
    });
    Ok(match Outcome::of(&record) {
        Outcome::Fine if regressed => Outcome::Regression,
        outcome => outcome,
    })
}
