//! Reads the records that a command line names.

use crate::files;
use crate::limits::Limit;
use crate::record::{Record, json};
use anyhow::Result;
use std::path::Path;

pub fn source(path: &Path) -> Result<String> {
    files::read_text_within(Limit::Record, path)
}

pub fn read(path: &Path) -> Result<Record> {
    json::parse(&source(path)?, &path.display().to_string())
}
