//! Reads what a plug-in needs besides its module.

use super::prepared::Site;
use crate::engine::Input;
use crate::files;
use crate::suite::Case;
use crate::suite::workload::{File, Inputs, Payload};
use anyhow::{Context, Result};
use std::sync::Arc;

pub fn payloads(case: &Case, inputs: &Inputs) -> Result<Vec<Vec<u8>>> {
    let read = |payload: &Payload| match payload {
        Payload::File(File(file)) => files::read_file(file)
            .with_context(|| format!("cannot read its payload {}", case.shown(file))),
        Payload::Text(text) => Ok(text.clone().into_bytes()),
    };
    inputs.payloads.iter().map(read).collect()
}

pub fn preloads(case: &Case, inputs: &Inputs, site: &Site) -> Result<Vec<(String, Arc<Input>)>> {
    let read = |(name, File(file)): (&String, &File)| {
        let input = site.cache.input(file, &site.scratch);
        Ok((
            name.clone(),
            input.with_context(|| format!("cannot read its preload {}", case.shown(file)))?,
        ))
    };
    inputs.preloads.iter().map(read).collect()
}
