//! Finds the stored run set that `compare --baseline` judges against.

use crate::cli::labels::Database;
use crate::cli::{console, git};
use crate::history::{RunSet, Store, block_on};
use crate::record::{Metric, Record, Time};
use crate::text;
use anyhow::{Result, bail};

const MOST_ANCESTORS: usize = 10_000;
const COMMITS_PER_QUERY: usize = 200;
/// Beyond so many commits whose run sets will not do, the fault is in how they are saved.
const MOST_PASSED_OVER: usize = 20;

/// `labels` are the head's. A run set whose filter left out one of `cases` will not do.
pub fn find(
    branch: &str,
    labels: &Record,
    metrics: &[Metric],
    cases: &[&str],
    database: &Database,
) -> Result<Record> {
    let (model, merge_base) = (RunSet::for_record(labels), git::merge_base(branch)?);
    let ancestors = git::ancestors(&merge_base, MOST_ANCESTORS)?;
    let needs_same_hardware = metrics.iter().any(|metric| metric.is_noisy());
    block_on(async {
        let store = database.open(false).await?;
        let (mut has_any, mut passed_over) = (false, 0);
        'search: for commits in ancestors.chunks(COMMITS_PER_QUERY) {
            let mut found = store.of_commits(commits, &model).await?;
            has_any |= !found.is_empty();
            found.retain(|own| {
                !needs_same_hardware || own.fingerprint == labels.machine.fingerprint
            });
            for commit in commits {
                let own: Vec<&RunSet> = found.iter().filter(|own| own.commit == *commit).collect();
                let Some(latest) = own.iter().max_by_key(|own| own.created_ms) else { continue };
                let (ids, record) = filled_in(&store, latest, &own).await?;
                let Some(flaw) = flaw(&record, metrics, cases) else {
                    announce(latest, &ids, &model, branch, &merge_base)?;
                    return Ok(record);
                };
                console::warning(&format!("{commit:.12} is no baseline: {flaw}"));
                passed_over += 1;
                if passed_over == MOST_PASSED_OVER {
                    break 'search;
                }
            }
        }
        let advice = match has_any {
            true if passed_over > 0 => {
                "Those that there are will not do; save a whole run with the same --metric"
            }
            true => {
                "Those that there are come from other hardware; use --metric fuel, or compare with \
                 --git"
            }
            false if git::is_shallow() => {
                "This clone is shallow, so older commits are unknown: run `git fetch --unshallow`, \
                 or in GitHub Actions set `fetch-depth: 0`"
            }
            false => {
                "Run `wasmbench run PATH --save` on that branch, without uncommitted changes and \
                 with the same --machine and --config; or compare with --git"
            }
        };
        bail!(
            "no run set is stored for {merge_base:.12}, the merge-base with {branch}, or for an \
             ancestor, on the machine `{}` with the configuration `{}`.\n{advice}.",
            model.machine,
            model.config
        )
    })
}

/// Of several run sets for one commit, those that are like the latest fill its gaps.
async fn filled_in(
    store: &Store,
    latest: &RunSet,
    all: &[&RunSet],
) -> Result<(Vec<String>, Record)> {
    let alike = all
        .iter()
        .filter(|own| own.fingerprint == latest.fingerprint && own.products == latest.products);
    let ids: Vec<&str> = alike.map(|own| own.id.as_str()).collect();
    Ok((ids.iter().map(ToString::to_string).collect(), store.combined(&ids).await?))
}

/// Why a regression could pass against this record unseen.
fn flaw(record: &Record, metrics: &[Metric], cases: &[&str]) -> Option<String> {
    let times = || record.variants().filter_map(|own| own.time.as_ref());
    if metrics.contains(&Metric::Time) && times().count() > 0 && !times().any(Time::is_as_users_get)
    {
        return Some("its times are from `compare`, which measures only ratios".into());
    }
    if let Some(case) = record.filtered_out(cases) {
        return Some(format!("its run was filtered, and lacks {}", text::printable(case)));
    }
    match metrics.iter().find(|metric| record.variants().all(|own| metric.of(own).is_none())) {
        Some(metric) => Some(format!("it has no {}", metric.name())),
        None => record.incomplete.then(|| "its run was stopped, or lacks a shard".into()),
    }
}

fn announce(
    base: &RunSet,
    ids: &[String],
    head: &RunSet,
    branch: &str,
    merge_base: &str,
) -> Result<()> {
    let place = match git::commits_between(&base.commit, merge_base)? {
        0 => "the merge-base".into(),
        count => format!("{} before the merge-base", text::count(count, "commit")),
    };
    console::note(&format!(
        "the baseline is {:.12}, {place} with {branch}, from the run set {}",
        base.commit,
        text::some_of(ids)
    ));
    for (name, own) in &head.products {
        if let Some(theirs) = base.products.get(name).filter(|theirs| *theirs != own) {
            console::warning(&format!("the baseline has {name} {theirs}, and the head has {own}"));
        }
    }
    Ok(())
}
