//! The stored records of one commit as one record.

use crate::record::{Command, Record, Side, Status, Time, Variant};
use std::collections::{BTreeMap, BTreeSet};

/// Where several have a variant, the latest wins, and earlier ones of the same file fill in what it
/// did not measure. The result is `incomplete` unless each command got through all of its cases.
pub fn all(mut records: Vec<Record>) -> Option<Record> {
    records.sort_by(|a, b| a.finished.cmp(&b.finished));
    let mut finished: BTreeMap<(&Command, usize), BTreeSet<usize>> = BTreeMap::new();
    for record in records.iter().filter(|own| !own.incomplete) {
        let (index, count) = record.shard.map_or((1, 1), |shard| (shard.index, shard.count));
        finished.entry((&record.tool.command, count)).or_default().insert(index);
    }
    finished.retain(|(_, count), shards| shards.len() == *count);
    let whole: BTreeSet<&Command> = finished.into_keys().map(|(command, _)| command).collect();
    let incomplete = records.iter().any(|own| !whole.contains(&own.tool.command));
    Some(Record { incomplete, ..records.into_iter().reduce(two)? })
}

fn two(earlier: Record, mut later: Record) -> Record {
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
                Some(own) if own.lacks_only_an_expectation() => *own = old,
                Some(own) if own.status == Status::Ok => {
                    // A time from `compare` stands only where there is none from `run`.
                    let times = [old.time, own.time.take()].into_iter().flatten();
                    own.time = times.max_by_key(Time::is_as_users_get);
                    own.memory = own.memory.take().or(old.memory);
                    (own.counts, own.phases) =
                        (own.counts.take().or(old.counts), own.phases.take().or(old.phases));
                }
                Some(_) => {}
                None => case.variants.push(old),
            }
        }
    }
    Record { cases: cases.into_values().collect(), started: earlier.started, shard: None, ..later }
}
