//! Finds the stored run set that `compare --baseline` judges against.

use super::history_args::Database;
use super::{console, git};
use crate::history::{RunSet, block_on};
use crate::record::Record;
use crate::text;
use anyhow::{Result, bail};

const MOST_ANCESTORS: usize = 10_000;
const COMMITS_PER_QUERY: usize = 200;

/// `labels` are the head's. With `needs_same_hardware`, a machine of the same name will not do.
pub fn find(
    branch: &str,
    labels: &Record,
    needs_same_hardware: bool,
    database: &Database,
) -> Result<Record> {
    let (model, merge_base) = (RunSet::for_record(labels), git::merge_base(branch)?);
    let ancestors = git::ancestors(&merge_base, MOST_ANCESTORS)?;
    block_on(async {
        let store = database.open(false).await?;
        let mut has_other_hardware = false;
        for commits in ancestors.chunks(COMMITS_PER_QUERY) {
            let mut found = store.of_commits(commits, &model).await?;
            has_other_hardware |= !found.is_empty();
            found.retain(|own| {
                !needs_same_hardware || own.fingerprint == labels.machine.fingerprint
            });
            let Some(nearest) =
                commits.iter().find(|commit| found.iter().any(|own| own.commit == **commit))
            else {
                continue;
            };
            // Of several for one commit, those that are like the latest fill its gaps.
            found.retain(|own| own.commit == *nearest);
            found.sort_by_key(|own| std::cmp::Reverse(own.created_ms));
            let alike = found.iter().filter(|own| {
                own.fingerprint == found[0].fingerprint && own.products == found[0].products
            });
            let ids: Vec<&str> = alike.map(|own| own.id.as_str()).collect();
            let place = match git::commits_between(nearest, &merge_base)? {
                0 => "the merge-base".into(),
                count => format!("{} before the merge-base", text::count(count, "commit")),
            };
            console::note(&format!(
                "the baseline is {nearest:.12}, {place} with {branch}, from the run set {}",
                text::some_of(&ids.iter().map(ToString::to_string).collect::<Vec<_>>())
            ));
            return store.combined(&ids).await;
        }
        let advice = match has_other_hardware {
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
