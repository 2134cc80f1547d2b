//! The record as JSON, out and in.

use crate::record::{FORMAT, Record};
use crate::text;
use anyhow::{Context, Result, ensure};
use std::path::Path;

pub fn render(record: &Record) -> Result<String> {
    Ok(serde_json::to_string(record)? + "\n")
}

pub fn read(path: &Path) -> Result<Record> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }
    let source = text::read_text(path)?;
    let not_a_record =
        || format!("{} is not a record from `wasmbench run --output FILE.json`", path.display());
    let Header { format } = serde_json::from_str(&source).with_context(not_a_record)?;
    ensure!(
        format <= FORMAT,
        "{} has format {format}, which is newer than this wasmbench; upgrade it",
        path.display()
    );
    serde_json::from_str(&source).with_context(not_a_record)
}
