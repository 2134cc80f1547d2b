//! The record as JSON, out and in.

use super::{FORMAT, Record};
use anyhow::{Context, Result, ensure};

pub fn render(record: &Record) -> Result<String> {
    Ok(serde_json::to_string(record)? + "\n")
}

/// `name` stands for it in messages.
pub fn parse(source: &str, name: &str) -> Result<Record> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }
    let not_a_record = || format!("{name} is not a record from `wasmbench run --output FILE.json`");
    let Header { format } = serde_json::from_str(source).with_context(not_a_record)?;
    ensure!(
        format <= FORMAT,
        "{name} has format {format}, which is newer than this wasmbench; upgrade it"
    );
    serde_json::from_str(source).with_context(not_a_record)
}
