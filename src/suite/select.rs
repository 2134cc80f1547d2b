//! Which cases to run: `--filter`, `--case` and `--shard`.

use super::case::module_names;
use crate::record::Shard;
use crate::text;
use anyhow::{Result, bail};
use regex::Regex;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub filter: Option<Regex>,
    pub names: Vec<String>,
    pub shard: Option<Shard>,
    /// The seconds that cases took before.
    pub durations: BTreeMap<String, f64>,
}

impl Selection {
    pub fn picks(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.is_match(name))
            && (self.names.is_empty() || self.names.iter().any(|wanted| wanted == name))
    }

    /// The names that match, over all shards. A `broken` module may hold any case, so it matches too.
    pub fn matching<'a>(&self, all: &BTreeSet<&'a str>, broken: &[&str]) -> Result<Vec<&'a str>> {
        let is_in =
            |name: &str, module: &str| module_names(name).any(|candidate| candidate == module);
        let is_known =
            |name: &str| all.contains(name) || broken.iter().any(|module| is_in(name, module));
        if let Some(unknown) = self.names.iter().find(|name| !is_known(name)) {
            bail!("no case is named `{unknown}`{}", text::nearest(unknown, all.iter().copied()));
        }
        let matches = |name: &&str| {
            let may_hold =
                || self.names.is_empty() || self.names.iter().any(|wanted| is_in(wanted, name));
            self.picks(name) || broken.contains(name) && may_hold()
        };
        let matching: Vec<&str> = all.iter().copied().filter(matches).collect();
        if matching.is_empty() {
            let names: Vec<String> = all.iter().map(ToString::to_string).collect();
            bail!("no case matches the filter; the cases are: {}", text::some_of(&names));
        }
        Ok(matching)
    }

    /// Gives each case, the longest first, to the shard that has least so far, so that every machine
    /// splits them the same way. Without durations, that deals the sorted names out in turn.
    pub fn own_share(&self, matching: &[&str]) -> BTreeSet<String> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        // Whole numbers add up to the same everywhere.
        let known =
            |name: &str| self.durations.get(name).map(|seconds| ((seconds * 1e3) as u32).max(1));
        let mut all: Vec<u32> = matching.iter().filter_map(|name| known(name)).collect();
        all.sort_unstable();
        let usual = all.get(all.len() / 2).copied().unwrap_or(1);
        let mut cases: Vec<(u32, &str)> =
            matching.iter().map(|name| (known(name).unwrap_or(usual), *name)).collect();
        cases.sort_by_key(|(ms, _)| Reverse(*ms));
        let mut loads: BTreeSet<(u64, usize)> =
            (1..=count.min(cases.len())).map(|shard| (0, shard)).collect();
        cases.retain(|(ms, _)| {
            let (load, shard) = loads.pop_first().unwrap_or_default();
            loads.insert((load + u64::from(*ms), shard));
            shard == index
        });
        cases.into_iter().map(|(_, name)| name.to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn shards_share_out_every_case_evenly(seconds in prop::collection::vec(1..100u32, 1..40), count in 1..6usize) {
            let durations: BTreeMap<String, f64> = seconds.iter().zip(100..).map(|(own, name)| (name.to_string(), f64::from(*own))).collect();
            let names: Vec<&str> = durations.keys().map(String::as_str).collect();
            let share = |index, durations| Selection { shard: Some(Shard { index, count }), durations, ..Selection::default() }.own_share(&names);
            let shares: Vec<_> = (1..=count).map(|index| share(index, durations.clone())).collect();
            let mut all: Vec<&String> = shares.iter().flatten().collect();
            all.sort();
            prop_assert_eq!(all, names.clone());
            let loads: Vec<u32> = shares.iter().map(|own| own.iter().map(|name| durations[name] as u32).sum()).collect();
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= *seconds.iter().max().unwrap());
            prop_assert!(share(count, BTreeMap::new()).iter().eq(names.iter().skip(count - 1).step_by(count)));
        }
    }
}
