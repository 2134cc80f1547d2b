//! GraalWasm's `<stem>.opts`, a Java properties file. Most of its keys are about that engine.

use super::Settings;
use crate::text;
use anyhow::{Context, Result};
use java_properties::PropertiesIter;
use std::path::Path;

/// `None` if no key has a meaning here. Standard input is written to `input_file`.
pub fn settings(file: &[u8], input_file: &Path) -> Result<Option<Settings>> {
    let mut properties = Vec::new();
    PropertiesIter::new_with_encoding(text::decode(file).as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| properties.push((key.to_ascii_lowercase(), value)))?;
    let mut found: Option<Settings> = None;
    for (key, value) in properties {
        let words = value.split_whitespace().map(str::to_owned);
        match key.as_str() {
            "command-line-args" => found.get_or_insert_default().args = Some(words.collect()),
            "env" => {
                for word in words {
                    let unnamed = || format!("in `env`, `{word}` is not NAME=VALUE");
                    let (name, value) = word.split_once('=').with_context(unnamed)?;
                    found.get_or_insert_default().env.push((name.into(), value.into()));
                }
            }
            "stdin" => {
                std::fs::create_dir_all(input_file.with_file_name(""))?;
                std::fs::write(input_file, value)?;
                found.get_or_insert_default().stdin = Some(input_file.to_owned());
            }
            _ => {}
        }
    }
    Ok(found)
}
