//! What stands for history in a build without that feature.

use super::labels::Database;
use crate::record::{Metric, Record};
use anyhow::{Result, bail};
use std::path::Path;

fn refuse<T>() -> Result<T> {
    bail!("this wasmbench was built without history; install it with its default features")
}

pub fn baseline(_: &str, _: &Record, _: &[Metric], _: &[&str], _: &Database) -> Result<Record> {
    refuse()
}

pub fn is_run_set(_: &Path) -> bool {
    false
}

impl Database {
    pub fn record(&self, _: &str) -> Result<Record> {
        refuse()
    }

    pub fn check(&self, _: &Record, _: Option<&str>) -> Result<()> {
        refuse()
    }

    pub fn save(&self, _: &Record, _: Option<&str>) -> Result<()> {
        refuse()
    }
}
