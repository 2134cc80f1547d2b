//! What a plug-in needs besides its module: payloads, preloads, and perhaps a fresh instance per call.

use super::cache::Cache;
use crate::engine::Input;
use crate::files;
use crate::inspect::Drive;
use crate::inspect::invocation::Word;
use crate::suite::Case;
use crate::value::Number;

use anyhow::{Context, Result};
use std::path::Path;
use std::sync::Arc;

/// The arguments that are bytes, in their order.
pub fn payloads(case: &Case, drive: &Drive) -> Result<Vec<Vec<u8>>> {
    let words =
        case.invocation.iter().filter(|_| drive.passes_bytes()).flat_map(|call| &call.words);
    let read = |word: &Word| match word {
        Word::File(file) => files::read_file(file)
            .with_context(|| format!("cannot read its payload {}", case.shown(file))),
        Word::Literal(_) => Ok(word.text().unwrap_or_default().into_bytes()),
    };
    words.filter(|word| word.is_bytes()).map(read).collect()
}

pub fn preloads(case: &Case, cache: &Cache, scratch: &Path) -> Result<Vec<(String, Arc<Input>)>> {
    let read = |(name, file): (&String, &std::path::PathBuf)| {
        let input = cache
            .input(file, scratch)
            .with_context(|| format!("cannot read its preload {}", case.shown(file)))?;
        Ok((name.clone(), input))
    };
    case.settings.preload.iter().map(read).collect()
}

/// With an instance for each call, a `bench_*(n)` makes one operation a call.
pub fn for_fresh_instances(mut drive: Drive) -> Drive {
    if let Drive::Export(export) = &mut drive {
        export.args.extend(export.count_type.take().map(|ty| Number::new(ty, 1)));
    }
    drive
}
