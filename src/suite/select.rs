//! Which cases to run: `--filter`, `--case` and `--shard`.

use crate::record::Shard;
use crate::text;
use anyhow::{Result, bail};
use regex::Regex;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub filter: Option<Regex>,
    pub names: Vec<String>,
    pub shard: Option<Shard>,
}

impl Selection {
    /// The names that match, over all shards.
    pub fn matching<'a>(&self, all: &BTreeSet<&'a str>) -> Result<Vec<&'a str>> {
        if let Some(unknown) = self.names.iter().find(|name| !all.contains(name.as_str())) {
            bail!("no case is named `{unknown}`{}", text::nearest(unknown, all.iter().copied()));
        }
        let matches = |name: &&str| {
            self.filter.as_ref().is_none_or(|filter| filter.is_match(name))
                && (self.names.is_empty() || self.names.iter().any(|wanted| wanted == name))
        };
        let matching: Vec<&str> = all.iter().copied().filter(matches).collect();
        if matching.is_empty() {
            let names: Vec<String> = all.iter().map(ToString::to_string).collect();
            bail!("no case matches the filter; the cases are: {}", text::some_of(&names));
        }
        Ok(matching)
    }

    /// Deals the sorted names out in turn, so that every machine splits them the same way.
    pub fn own_share(&self, matching: &[&str]) -> BTreeSet<String> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        matching.iter().skip(index - 1).step_by(count).map(ToString::to_string).collect()
    }
}
