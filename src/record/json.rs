//! The record as JSON, out and in.

use super::{FORMAT, Reason, Record, Variant};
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
    let mut record: Record = serde_json::from_str(source).with_context(not_a_record)?;
    record.cases.iter_mut().flat_map(|case| &mut case.variants).for_each(add_reason);
    Ok(record)
}

/// A record from before that field has only the message.
fn add_reason(variant: &mut Variant) {
    let starts = [
        ("no expectation", Reason::NoExpectation),
        ("wasmbench.toml leaves it out", Reason::LeftOut),
    ];
    let message = variant.message.as_deref().unwrap_or_default();
    let found = starts.into_iter().find(|(start, _)| message.starts_with(start));
    variant.reason = variant.reason.or(found.map(|(_, reason)| reason));
}
