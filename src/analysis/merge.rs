//! Several records as one: the shards of a run, or runs of different cases.

use super::warning::Warning;
use crate::record::{Case, Record};
use crate::text;
use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// A record, and what to call it in a message.
pub type Named = (String, Record);

fn same(one: &impl Serialize, other: &impl Serialize) -> bool {
    serde_json::to_value(one).ok() == serde_json::to_value(other).ok()
}

/// The geometric means are left for the caller to work out anew. A missing shard makes the result
/// `incomplete`, with a warning that names it.
pub fn merge(mut parts: Vec<Named>) -> Result<Record> {
    parts.sort_by_key(|(_, record)| (record.shard.map(|shard| shard.index), record.id.clone()));
    parts.dedup_by(|(_, one), (_, other)| same(one, other));
    let Some((first_name, first)) = parts.first() else { bail!("there is no record") };
    for (name, record) in &parts {
        let differs = differences(first)
            .into_iter()
            .zip(differences(record))
            .find(|(one, other)| one != other);
        if let Some(((what, one), (_, other))) = differs {
            bail!(
                "{first_name} and {name} have different {what} ({one} and {other}); report them \
                 apart"
            );
        }
    }
    let mut merged = Record { cases: merged_cases(&parts)?, ..first.clone() };
    let records = || parts.iter().map(|(_, record)| record);
    if parts.len() > 1 {
        // The same parts always give the same record.
        merged.id = text::sha256(records().map(|own| &*own.id).collect::<String>().as_bytes())?
            [..32]
            .into();
        merged.started = records().map(|own| own.started.clone()).min().unwrap_or_default();
        merged.finished = records().map(|own| own.finished.clone()).max().unwrap_or_default();
        merged.incomplete = records().any(|own| own.incomplete);
        merged.filtered = records().all(|own| own.filtered);
        merged.warnings = records().flat_map(|own| own.warnings.clone()).sorted().dedup().collect();
        let details = records().flat_map(|own| &own.warning_details);
        let details: BTreeMap<_, _> = details.map(|own| (&own.message, own.clone())).collect();
        merged.warning_details = details.into_values().collect();
        merged.shard = merged.shard.filter(|first| {
            records().all(|own| own.shard.is_some_and(|own| own.index == first.index))
        });
        name_machines(&mut merged, &records().collect::<Vec<_>>());
    }
    let present: BTreeSet<usize> = records().filter_map(|own| Some(own.shard?.index)).collect();
    let count = first.shard.map_or(0, |shard| shard.count);
    let missing = (1..=count).filter(|index| !present.contains(index)).take(10_000);
    let missing: Vec<String> = missing.map(|index| format!("{index}/{count}")).collect();
    if !missing.is_empty() {
        merged.incomplete = true;
        merged.warn(&Warning::MissingShards { shards: missing });
    }
    Ok(merged)
}

/// What must be equal for the figures to belong together.
fn differences(record: &Record) -> [(&'static str, String); 5] {
    let commits: Vec<&str> = record.commits.iter().map(|commit| commit.hash.as_str()).collect();
    [
        ("commands", record.tool.command.to_string()),
        (
            "commits",
            Some(commits.join("..")).filter(|all| !all.is_empty()).unwrap_or("none".into()),
        ),
        ("configurations", record.config.clone()),
        ("wasmtime versions", record.tool.wasmtime.clone()),
        ("numbers of shards", record.shard.map_or("none".into(), |shard| shard.count.to_string())),
    ]
}

fn merged_cases(parts: &[Named]) -> Result<Vec<Case>> {
    let mut cases: BTreeMap<&str, (&str, Case)> = BTreeMap::new();
    for (name, case) in
        parts.iter().flat_map(|(name, record)| record.cases.iter().map(move |case| (name, case)))
    {
        let (first_name, merged) = cases.entry(&case.name).or_insert_with(|| (name, case.clone()));
        for variant in &case.variants {
            match merged.variant(&variant.role()) {
                Some(known) => ensure!(
                    same(known, variant),
                    "{first_name} and {name} both have {} on {}, with different figures; leave \
                     one of them out, or use `wasmbench compare`",
                    case.name,
                    variant.role()
                ),
                None => merged.variants.push(variant.clone()),
            }
        }
        for comparison in &case.comparisons {
            if !merged.comparisons.iter().any(|known| same(known, comparison)) {
                merged.comparisons.push(comparison.clone());
            }
        }
    }
    Ok(cases.into_values().map(|(_, case)| case).collect())
}

/// A merged record must not pass for one machine's, or `compare` would judge its times.
fn name_machines(merged: &mut Record, records: &[&Record]) {
    let all = |field: fn(&Record) -> &str| {
        let values: Vec<&str> = records.iter().map(|record| field(record)).collect();
        values.iter().any(|value| *value != values[0]).then(|| values.join(", "))
    };
    if let Some(names) = all(|record| &record.machine.name) {
        merged.machine.name = names;
    }
    if let Some(fingerprints) = all(|record| &record.machine.fingerprint) {
        merged.machine.fingerprint = fingerprints;
        merged.machine.cpu = all(|record| record.machine.cpu.as_deref().unwrap_or("unknown"))
            .or(merged.machine.cpu.take());
        merged.warn(&Warning::MixedMachines);
    }
}
