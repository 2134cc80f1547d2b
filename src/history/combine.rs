//! The stored records of one commit as one record.

use crate::record::{Command, Record, Side, Status, Time, Variant};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};

/// Where several have a variant, the latest wins, and earlier ones of the same file fill in what it
/// did not measure. The result is `incomplete` unless each command got through all of its cases.
pub fn all(mut records: Vec<Record>) -> Option<Record> {
    records.sort_by(|a, b| a.finished.cmp(&b.finished));
    let mut finished: BTreeMap<(&Command, bool, usize), BTreeSet<usize>> = BTreeMap::new();
    for record in records.iter().filter(|own| !own.incomplete) {
        let (index, count) = record.shard.map_or((1, 1), |shard| (shard.index, shard.count));
        finished.entry((&record.tool.command, record.filtered, count)).or_default().insert(index);
    }
    finished.retain(|(.., count), shards| shards.len() == *count);
    // A whole suite makes up for a filtered part of it, but not the other way round.
    let is_covered = |own: &Record| {
        finished.keys().any(|(command, filtered, _)| {
            **command == own.tool.command && (own.filtered || !filtered)
        })
    };
    let incomplete = !records.iter().all(is_covered);
    Some(Record { incomplete, ..records.into_iter().reduce(two)? })
}

fn two(earlier: Record, mut later: Record) -> Record {
    later.filtered &= earlier.filtered;
    if earlier.tool.command != later.tool.command {
        later.tool.command = Command::Run;
    }
    let mut cases: BTreeMap<String, _> =
        later.cases.into_iter().map(|case| (case.name.clone(), case)).collect();
    for old in earlier.cases {
        let case = cases.entry(old.name.clone()).or_insert_with(|| old.clone());
        let keeps_old_time = |own: &Variant| {
            own.time.is_none()
                && (own.status == Status::Ok || own.lacks_only_an_expectation())
                && old.variant(&own.role()).is_none_or(|old| old.sha256 == own.sha256)
        };
        if case.comparisons.is_empty() && case.variants.iter().all(keeps_old_time) {
            case.comparisons = old.comparisons;
        }
        for old in old.variants.into_iter().filter(|own| own.side != Some(Side::Base)) {
            match case
                .variants
                .iter_mut()
                .find(|own| own.engine == old.engine && own.side != Some(Side::Base))
            {
                Some(own) if own.sha256 != old.sha256 => {}
                Some(own) if own.lacks_only_an_expectation() || own.status == Status::Skipped => {
                    *own = old
                }
                Some(own) if own.status == Status::Ok => {
                    // A time from `compare` stands only where there is none from `run`.
                    let times = [old.time, own.time.take()].into_iter().flatten();
                    own.time = times.max_by_key(Time::is_as_users_get);
                    own.memory = own.memory.take().or(old.memory);
                    own.phases = own.phases.take().or(old.phases);
                    own.counts = filled_in(own.counts.take(), old.counts);
                    let found_by_running = own.size.as_ref().map(|size| size.found_by_running);
                    let old_size =
                        old.size.filter(|size| found_by_running != Some(!size.found_by_running));
                    own.size = filled_in(own.size.take(), old_size);
                }
                Some(_) => {}
                None => case.variants.push(old),
            }
        }
    }
    Record { cases: cases.into_values().collect(), started: earlier.started, shard: None, ..later }
}

/// `later`, with those fields of `earlier` that it lacks.
fn filled_in<T: Serialize + DeserializeOwned>(later: Option<T>, earlier: Option<T>) -> Option<T> {
    let fields = |figures: &Option<T>| serde_json::json!(figures).as_object().cloned();
    let all = fields(&earlier).into_iter().chain(fields(&later)).flatten();
    serde_json::from_value(all.collect()).ok().filter(|_| later.is_some()).or(later).or(earlier)
}
