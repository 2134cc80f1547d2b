//! Two sides that were measured apart.

use super::{HERE, conclude, select};
use crate::analysis::warning::Warning;
use crate::analysis::{ratio, stored};
use crate::cli::args::Shared;
use crate::cli::cases::{self, Task};
use crate::cli::project::{self, Project};
use crate::cli::recorder::Recorder;
use crate::cli::{Outcome, history};
use crate::record::{Command, Record, module_of};
use crate::suite::{Layers, MANIFEST_NAME, Manifest, Own, Settings};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Measures the head, and judges it against history.
pub fn with_baseline(
    branch: &str,
    shared: &Shared,
    own_flags: Settings,
    scratch: &Path,
) -> Result<Outcome> {
    let flags = shared.settings(own_flags)?;
    let recorder = Recorder::new(Command::Compare, shared)?;
    let project = Project::find(HERE.as_ref(), &shared.paths)?
        .or(shared.cases.builtin.then(Project::builtin));
    let manifest =
        project.ok_or_else(|| project::missing_suite("compare --baseline BRANCH"))?.manifest;
    let metrics =
        flags.clone().over(&manifest.base_settings(shared.labels.config.as_deref())?).metrics();
    let mut base = history::baseline(branch, &recorder.record, &metrics, &shared.saving.database)?;
    let task = if metrics.iter().all(|metric| metric.phase().is_some()) {
        Task::Phases
    } else {
        Task::Run
    };
    let mut head = recorder.inner(task.command());
    cases::perform_each(task, shared, &flags, &mut head, scratch)?;
    let head = head.into_record();
    // The baseline's warnings were shown when it was measured.
    for variant in base.cases.iter_mut().flat_map(|case| &mut case.variants) {
        (variant.warnings, variant.warning_details) = Default::default();
    }
    judge_records(
        [("the baseline".into(), base), ("the head".into(), head)],
        shared,
        &flags,
        &manifest,
        recorder,
    )
}

/// Each with what to call it.
pub fn records(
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
        !shared.saving.is_wanted(),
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
        shared.verdicts.case_thresholds().collect(),
    )?;
    let settings = |name: &str| layers.settings(&[name, module_of(name)], &Own::default());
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
    conclude(recorder, |name| settings(name).strict == Some(true))
}
