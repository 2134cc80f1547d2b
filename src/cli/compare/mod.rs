//! `compare`: two suites, a git revision against the working tree, or two records.

mod bisect;
mod packages;
mod records;
mod suites;
mod worktree;

pub use bisect::bisect;
pub use records::with_baseline;

use super::args::Shared;
use super::history::is_run_set;
use super::project::Project;
use super::recorder::Recorder;
use super::{Outcome, console, git};
use crate::analysis::warning::Warning;
use crate::analysis::{outcome, sides};
use crate::cli::record_file;
use crate::files::has_extension;
use crate::record::{Command, Commit, Side, Verdict, module_of};

use crate::{suite, text};
use anyhow::{Context, Result, bail, ensure};
use records::records;
use std::collections::BTreeSet;
use std::path::PathBuf;
use suites::{build_commit, suites};
use worktree::Worktree;

pub fn compare(command: Command, revision: Option<&str>, shared: &Shared) -> Result<Outcome> {
    ensure!(
        shared.settings.twin.is_none(),
        "--native gives one twin, but there are two sides; put each twin in native/ beside its module"
    );
    let mut recorder = Recorder::new(command, shared)?;
    recorder.record.commits.iter_mut().for_each(|commit| commit.side = Some(Side::Head));
    let is_record = |path: &PathBuf| has_extension(path, &["json"]);
    let is_stored = |path: &PathBuf| is_record(path) || is_run_set(path);
    let has_two_engines = shared.asked.base_engine.is_some();
    match (revision, shared.paths.as_slice()) {
        (None, paths) if has_two_engines && paths.iter().any(is_stored) => {
            bail!("--base-engine and --head-engine measure a suite; give that, and no records")
        }
        (None, [] | [_]) if has_two_engines || shared.cases.builtin => {
            let both = Project::required(shared, "compare")?.built(shared)?;
            suites(Some(both.clone()), both, shared, recorder)
        }
        (None, [base, head]) if is_stored(base) && is_stored(head) => {
            let read = |path: &PathBuf| -> Result<_> {
                let name = path.display().to_string();
                Ok(match is_record(path) {
                    true => (name, record_file::read(path)?),
                    false => (format!("the run set {name}"), shared.saving.database.record(&name)?),
                })
            };
            records([read(base)?, read(head)?], shared, recorder)
        }
        (_, paths) if paths.iter().any(is_record) => bail!(
            "a record can only be compared with another record; make one with `wasmbench run PATH \
             --output head.json`"
        ),
        (None, [base, head]) => {
            let find = |path| {
                Project::find(None, std::slice::from_ref(path))?.context("a path is missing")
            };
            let (mut base, head) = (find(base)?, find(head)?);
            // The flag's command is for both, and runs once.
            let built = shared.cases.build.is_none().then(|| base.run_build_command(shared));
            let head = head.built(shared)?;
            let built = built.transpose().inspect_err(|error| {
                recorder.warn(&Warning::BaseFailed { cause: format!("{error:#}") })
            });
            let base = built.ok().map(|_| base.compile(shared, false).map(|_| base)).transpose()?;
            suites(base, head, shared, recorder)
        }
        (None, _) => bail!("compare needs BASE and HEAD, or --git REV and the suite's path"),
        (Some(revision), _) => {
            let head = Project::required(shared, "compare --git REV")?;
            let hash = git::merge_base(revision)?;
            let worktree = Worktree::new(&shared.scratch.join("worktree"))?;
            console::note(&format!("the base is {hash:.12}, the merge-base with {revision}"));
            recorder.record.commits.push(Commit {
                hash: hash.clone(),
                side: Some(Side::Base),
                ..Commit::default()
            });
            let head = head.built(shared)?;
            let base = build_commit(&worktree, &hash, shared)?.inspect_err(|error| {
                recorder.warn(&Warning::BaseFailed { cause: format!("{error:#}") })
            });
            suites(base.ok(), head, shared, recorder)
        }
    }
}

/// The matching names that both sides have, over all shards, and all names of this shard.
fn select(
    shared: &Shared,
    base: &BTreeSet<&str>,
    head: &BTreeSet<&str>,
    may_share_none: bool,
    broken: &[&str],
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
    let mut named =
        shared.settings.threshold.iter().filter_map(|threshold| threshold.case.as_deref());
    if let Some(unknown) = named.find(|name| !is_known(name)) {
        bail!(
            "--threshold names no case: `{unknown}`{}",
            text::nearest(unknown, all.iter().copied())
        );
    }
    let mut matching = selection.matching(&all, broken)?;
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
    let has_failures = outcome::has_failed(record);
    let compared_nothing =
        outcome::has_no_verdict(record) && !has_failures && record.shard.is_none();
    if compared_nothing && outcome::lack(record).is_none() {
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
    Outcome::of(&record, regressed)
}
