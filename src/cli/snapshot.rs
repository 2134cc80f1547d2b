//! `snapshot`: writes a suite's exact figures to a file, or holds the suite to that file.

use super::args::Shared;
use super::cases::{self, Task};
use super::project::Project;
use super::recorder::Recorder;
use super::{Outcome, console};
use crate::analysis::snapshot::{METRICS, Snapshot, without_conflicts};
use crate::analysis::stored::{self, Policy};
use crate::analysis::warning::Warning;
use crate::record::{self, Command, Record, Side, Verdict, module_of};
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "wasmbench.snap";

pub fn snapshot(only_checks: bool, shared: &Shared) -> Result<Outcome> {
    let recorder =
        Recorder::new(if only_checks { Command::Compare } else { Command::Check }, shared)?;
    let project = Project::required(shared, "snapshot")?;
    let (folder, is_whole) = place(&shared.paths)?;
    let file = folder.join(FILE_NAME);
    let old = read(&file, only_checks)?;

    let mut measuring = recorder.inner(Command::Check);
    let in_suite = cases::perform_each(Task::Snapshot, shared, true, &mut measuring)?;
    let head = measuring.into_record();
    ensure!(!head.incomplete, "interrupted, so {} is as it was", file.display());
    let modules: BTreeSet<&str> = in_suite.iter().map(|name| module_of(name)).collect();
    // A module that is broken has one case under its own name, and hides the others.
    let is_hidden = |name: &str| {
        let is_sound =
            head.cases.iter().any(|case| case.name == module_of(name) && !case.has_failed());
        in_suite.contains(module_of(name)) && !is_sound
    };
    // Such as one that is now skipped, or expected to trap.
    let has_no_figures = |name: &str| {
        let mut variants =
            head.cases.iter().filter(|case| case.name == name).flat_map(|case| &case.variants);
        variants.any(|variant| !variant.status.is_failure() && variant.counts.is_none())
    };
    let selection = shared.cases.selection()?;
    let is_gone = |name: &&String| {
        let is_within = is_whole && !shared.cases.builtin || modules.contains(module_of(name));
        is_within && selection.picks(name) && !in_suite.contains(*name) && !is_hidden(name)
            || has_no_figures(name)
    };
    let gone: Vec<String> = old.names().filter(is_gone).cloned().collect();
    if only_checks {
        return check(&old, &head, &gone, shared, &project, recorder);
    }

    // Shards may run at once.
    let lock = std::fs::File::open(&folder)?;
    lock.lock()?;
    let mut new = read(&file, false)?;
    gone.iter().for_each(|name| new.remove(name));
    let added = head.cases.iter().filter(|case| new.add(case)).count();
    if added + gone.len() > 0 {
        files::replace(&file, new.to_string().as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))?;
        console::note(&format!("wrote {} to {}", text::count(added, "case"), file.display()));
    }
    Outcome::of(&recorder.with_cases(head.cases).finish()?, false)
}

/// The folder of the file, and whether the paths are all of that folder's suite.
fn place(paths: &[PathBuf]) -> Result<(PathBuf, bool)> {
    let folder_of = |path: &PathBuf| {
        Path::new(".").join(if path.is_dir() { path } else { path.parent().unwrap_or(path) })
    };
    let mut folders = paths.iter().map(folder_of);
    let first = folders.next().unwrap_or(".".into());
    let common =
        first.ancestors().find(|above| folders.clone().all(|folder| folder.starts_with(above)));
    let is_whole = paths.len() < 2
        && paths.iter().all(|path| path.is_dir() || files::has_extension(path, &["toml"]));
    Ok((
        common.context("these paths share no folder; give one suite")?.components().collect(),
        is_whole,
    ))
}

/// A snapshot that is only to be updated may be missing, or may have merge markers.
fn read(file: &Path, must_be_sound: bool) -> Result<Snapshot> {
    let shown = file.display();
    if !file.exists() {
        ensure!(
            !must_be_sound,
            "there is no {shown}; write it with `wasmbench snapshot`, and commit it"
        );
        return Ok(Snapshot::default());
    }
    match without_conflicts(&files::read_text(file)?) {
        (Some(line), _) if must_be_sound => {
            bail!("{shown} has merge markers, from line {line}; `wasmbench snapshot` rewrites it")
        }
        (_, text) => Snapshot::parse(&text).with_context(|| {
            format!("cannot read {shown}; restore it, or delete it and run `wasmbench snapshot`")
        }),
    }
}

fn check(
    old: &Snapshot,
    head: &Record,
    gone: &[String],
    shared: &Shared,
    project: &Project,
    mut recorder: Recorder,
) -> Result<Outcome> {
    let (layers, mut new) = (project.layers(shared)?, Snapshot::default());
    head.cases.iter().for_each(|case| _ = new.add(case));
    let pairs = new.0.iter().filter_map(|(name, after)| Some((old.0.get(name)?, after)));
    let tools = pairs.flat_map(|(before, after)| {
        [(&before.built_by, &after.built_by), (&before.counted_by, &after.counted_by)]
    });
    for (base, head) in tools.filter(|(base, head)| base != head).collect::<BTreeSet<_>>() {
        recorder.warn(&Warning::OtherToolchain { base: base.clone(), head: head.clone() });
    }
    let judge = |case: &record::Case| {
        let Some(measured) = case.variants.first() else { return case.clone() };
        let Some(mut after) = new.case(&case.name, &measured.engine) else { return case.clone() };
        let record::Variant { counts, memory, size, .. } = after.variants.remove(0);
        after.variants.push(record::Variant {
            counts,
            memory,
            size,
            engine_flags: None,
            engine_version: None,
            built_by: None,
            steady_result: None,
            ..measured.clone()
        });
        let before = old.case(&case.name, &measured.engine);
        let variants = || before.iter().chain([&after]).map(|case| &case.variants[0]);
        let policy = Policy {
            metrics: METRICS
                .into_iter()
                .filter(|metric| variants().any(|variant| metric.of(variant).is_some()))
                .collect(),
            threshold: layers.settings(&[&case.name, module_of(&case.name)]).threshold_fraction(),
            engines: None,
        };
        record::Case {
            drive: case.drive.clone(),
            ..stored::compare([head; 2], [before.as_ref(), Some(&after)], &policy, 1.0)
        }
    };
    let lost = |name: &String| record::Case {
        name: name.clone(),
        only_in: Some(Side::Base),
        ..record::Case::default()
    };
    let cases: Vec<record::Case> = head
        .cases
        .iter()
        .filter(|case| !gone.contains(&case.name))
        .map(judge)
        .chain(gone.iter().map(lost))
        .collect();
    let verdicts =
        || cases.iter().flat_map(|case| &case.comparisons).map(|comparison| comparison.verdict);
    let has_only_gains = cases.iter().all(|case| case.only_in.is_none())
        && verdicts().all(|verdict| matches!(verdict, Some(Verdict::Same | Verdict::Better)));
    let differs = !has_only_gains || verdicts().any(|verdict| verdict == Some(Verdict::Better));
    if differs {
        recorder
            .warn(&Warning::SnapshotDiffers { has_only_gains, command: command_that_accepts() });
    }
    Outcome::of(&recorder.with_cases(cases).finish()?, differs)
}

/// This one, without `--check` and without what only says where the report goes.
fn command_that_accepts() -> String {
    let (mut words, mut given) = (vec!["wasmbench".to_owned()], std::env::args_os().skip(1));
    while let Some(word) = given.next().map(|word| word.to_string_lossy().into_owned()) {
        match word.split('=').next() {
            Some("--check") if !words.contains(&"--".into()) => {}
            Some("--format" | "--output") if !words.contains(&"--".into()) => {
                _ = word.contains('=') || given.next().is_some()
            }
            _ => words.push(word),
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
