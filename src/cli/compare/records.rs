//! Two sides that were measured apart.

use super::{conclude, select};
use crate::analysis::warning::Warning;
use crate::analysis::{ratio, stored};
use crate::cli::args::Shared;
use crate::cli::cases::{self, Task};
use crate::cli::project::Project;
use crate::cli::recorder::Recorder;
use crate::cli::{Outcome, history};
use crate::record::{Command, Record, module_of};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Measures the head, and judges it against history.
pub fn with_baseline(branch: &str, shared: &Shared) -> Result<Outcome> {
    let recorder = Recorder::new(Command::Compare, shared)?;
    let project = Project::required(shared, "compare --baseline BRANCH")?;
    let metrics = project.layers(shared)?.settings(&[]).metrics();
    let find = |cases: &[&str]| {
        history::baseline(branch, &recorder.record, &metrics, cases, &shared.saving.database)
    };
    let mut base = find(&[])?;
    let task = if metrics.iter().all(|metric| metric.phase().is_some()) {
        Task::Phases
    } else {
        Task::Run
    };
    let mut head = recorder.inner(task.command());
    cases::perform_each(task, shared, true, &mut head)?;
    let head = head.into_record();
    let names = Vec::from_iter(head.cases.iter().map(|case| case.name.as_str()));
    if !head.filtered && base.filtered_out(&names).is_some() {
        // Those cases may also be new, so the lack of a better baseline is no error.
        base = find(&names).unwrap_or(Record { incomplete: true, ..base });
    }
    // The baseline's warnings were shown when it was measured.
    for variant in base.cases.iter_mut().flat_map(|case| &mut case.variants) {
        (variant.warnings, variant.warning_details) = Default::default();
    }
    judge_records(
        [("the baseline".into(), base), ("the head".into(), head)],
        shared,
        &project,
        recorder,
    )
}

/// Each with what to call it.
pub fn records(
    sides: [(String, Record); 2],
    shared: &Shared,
    recorder: Recorder,
) -> Result<Outcome> {
    ensure!(
        shared.asked.profiling.is_none(),
        "a profile has to run the code; give the two suites, not their records"
    );
    ensure!(
        !shared.saving.is_wanted(),
        "this measures nothing; store a record with `wasmbench history add`"
    );
    judge_records(sides, shared, &Project::find(None, &[])?.unwrap_or_default(), recorder)
}

fn judge_records(
    sides: [(String, Record); 2],
    shared: &Shared,
    project: &Project,
    mut recorder: Recorder,
) -> Result<Outcome> {
    let records = [&sides[0].1, &sides[1].1];
    let layers = project.layers(shared)?;
    let settings = |name: &str| layers.settings(&[name, module_of(name)]);
    let [base, head] = records.map(|record| {
        record.cases.iter().map(|case| (case.name.as_str(), case)).collect::<BTreeMap<_, _>>()
    });
    // A head that is one shard must not be split again, nor be said to lack the others' cases.
    let is_measured_now = records[1].id == recorder.record.id;
    let is_own_shard = records[1].shard.is_some() && is_measured_now;
    // The filter has let them through, so they may hide the cases that it asks for.
    let failed = head.iter().filter(|(_, case)| is_measured_now && case.has_failed());
    let broken: Vec<&str> = failed.map(|(name, _)| *name).collect();
    let (matching, names) = match is_own_shard {
        true => {
            [(); 2].map(|()| head.keys().map(ToString::to_string).collect::<BTreeSet<_>>()).into()
        }
        false => select(
            shared,
            &base.keys().copied().collect(),
            &head.keys().copied().collect(),
            is_measured_now,
            &broken,
        )?,
    };
    let policy = |name: &str| {
        let settings = settings(name);
        stored::Policy {
            metrics: settings.metrics(),
            threshold: settings.threshold_fraction(),
            engines: settings.engine.clone(),
        }
    };
    let noisy = |name: &String| {
        let policy = policy(name);
        let metrics = policy.metrics.iter().filter(|metric| metric.is_noisy()).count();
        metrics * stored::judged_variants(head[name.as_str()], &policy).count()
    };
    let shards = records[1].shard.map_or(1, |shard| shard.count);
    let confidence =
        ratio::confidence_among(shards.saturating_mul(matching.iter().map(noisy).sum()));

    recorder.record.commits = stored::commits(records);
    // The figures are the head's, so a later comparison must see where they were measured.
    recorder.record.machine = records[1].machine.clone();
    recorder.record.tool.wasmtime.clone_from(&records[1].tool.wasmtime);
    if matching.iter().any(|name| noisy(name) > 0) {
        recorder.warn(&Warning::MeasuredApart);
    }
    if let Some(warning) = stored::other_configuration(records) {
        recorder.warn(&warning);
    }
    for (name, _) in sides.iter().filter(|(_, record)| record.incomplete) {
        recorder.warn(&Warning::IncompleteRecord { record: name.clone() });
    }
    recorder.begin(names.len());
    for name in &names {
        let cases = [&base, &head].map(|cases| cases.get(name.as_str()).copied());
        recorder.add(stored::compare(records, cases, &policy(name), confidence));
    }
    let outcome = conclude(recorder, |name| settings(name).strict == Some(true))?;
    ensure!(
        outcome != Outcome::Fine || !records[1].incomplete,
        "{} lacks cases, which were not judged; run the rest",
        sides[1].0
    );
    Ok(outcome)
}
