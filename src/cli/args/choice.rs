//! Which cases run.

use crate::cli::record_file;
use crate::record::{self, Shard};
use crate::suite::Selection;
use anyhow::Result;
use clap::Args;
use regex::Regex;
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Which cases")]
pub struct Cases {
    /// Only cases whose name holds a match
    #[arg(long, value_name = "REGEX")]
    pub(super) filter: Option<Regex>,
    /// Only this case (repeatable)
    #[arg(long = "case", value_name = "NAME")]
    pub names: Vec<String>,
    /// Only part K of N
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
    /// Balance the shards by how long each case took in this record
    #[arg(long, value_name = "RECORD", requires = "shard")]
    durations: Option<PathBuf>,

    /// Use the built-in suite
    #[arg(long, conflicts_with = "paths")]
    pub builtin: bool,
    /// Run this shell command first
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Let native code and scripts from a bundle run; they have no sandbox
    #[arg(long)]
    pub trust: bool,
}

impl Cases {
    pub fn is_filtered(&self) -> bool {
        self.filter.is_some() || !self.names.is_empty()
    }

    pub fn selection(&self) -> Result<Selection> {
        let earlier = self.durations.as_deref().map(record_file::read).transpose()?;
        let seconds = |case: record::Case| {
            let measured = case
                .variants
                .iter()
                .filter_map(|own| own.time.as_ref())
                .map(|time| time.ns_per_op * time.ops as f64 / 1e9);
            let seconds = case.seconds.unwrap_or(measured.sum());
            (case.name, seconds)
        };
        let durations = earlier.into_iter().flat_map(|record| record.cases).map(seconds).collect();
        Ok(Selection {
            filter: self.filter.clone(),
            names: self.names.clone(),
            shard: self.shard,
            durations,
        })
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let shard = numbers.map(|(index, count)| Shard { index, count });
    shard
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or("write K/N with K from 1 to N, as in 2/4")
}
