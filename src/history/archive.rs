//! All of a history as JSON lines: a header, and then a run set with its records on each line.

use super::{RunSet, Store};
use crate::limits::Limit;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, Read, Write};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    wasmbench_history: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    run_set: RunSet,
    records: Vec<serde_json::Value>,
}

pub async fn line(store: &Store, id: &str) -> Result<Line> {
    let (run_set, sources) = (store.run_set(id).await?, store.sources(id).await?);
    let mut records: Vec<serde_json::Value> =
        sources.iter().map(|source| serde_json::from_str(source)).collect::<Result<_, _>>()?;
    // An export then does not depend on the way that a record came in.
    records.iter_mut().for_each(serde_json::Value::sort_all_objects);
    Ok(Line { run_set, records })
}

/// Both return the number of run sets.
pub async fn export(store: &Store, mut target: impl Write) -> Result<usize> {
    writeln!(target, "{}", serde_json::to_string(&Header { wasmbench_history: FORMAT })?)?;
    let ids = store.all_ids().await?;
    for id in &ids {
        writeln!(target, "{}", serde_json::to_string(&line(store, id).await?)?)?;
        ensure!(!crate::os::interrupt::requested(), "interrupted");
    }
    target.flush()?;
    Ok(ids.len())
}

pub async fn import(store: &Store, mut source: impl BufRead) -> Result<usize> {
    let mut next_line = || {
        let mut line = String::new();
        while line.trim().is_empty() {
            let length =
                source.by_ref().take(Limit::Record.get().saturating_add(1)).read_line(&mut line)?;
            Limit::Record.check(length as u64, "a run set in it")?;
            if length == 0 {
                break;
            }
        }
        Ok::<_, std::io::Error>(
            Some(line.trim_start_matches('\u{feff}').trim().to_owned())
                .filter(|line| !line.is_empty()),
        )
    };
    let header = next_line().ok().flatten().and_then(|line| serde_json::from_str(&line).ok());
    let Header { wasmbench_history: format } =
        header.context("it is not from `wasmbench history export`")?;
    ensure!(
        format <= FORMAT,
        "it has format {format}, which is newer than this wasmbench; upgrade it"
    );
    let mut count = 0;
    while let Some(line) = next_line()? {
        let failed = || {
            format!(
                "run set number {} is at fault; those before it are stored, and importing again \
                 is safe",
                count + 1
            )
        };
        let Line { run_set, records } = serde_json::from_str(&line).with_context(failed)?;
        store
            .create(&run_set, &records.iter().map(ToString::to_string).collect::<Vec<_>>())
            .await
            .with_context(failed)?;
        count += 1;
        ensure!(!crate::os::interrupt::requested(), "interrupted");
    }
    Ok(count)
}
