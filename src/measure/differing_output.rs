//! Shows where a wrong output differs from that of a variant which is right.

use super::variant::Variant;
use crate::judge;
use crate::prepare::Prepared;
use crate::session::{Build, Session};
use crate::worker::protocol::Purpose;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

/// Adds to the message of each variant that has stopped for its output.
pub fn explain(variants: &mut [Variant]) {
    for index in 0..variants.len() {
        let Some(wrong) = variants[index].wrong_output.take() else { continue };
        let against = |other: &Variant| {
            let right = kept_output(other.prepared.as_ref()?, wrong.name.as_deref())?;
            let (expected, actual) = (fs::read(&right).ok()?, File::open(&wrong.kept).ok()?);
            let line = judge::first_differing_line(&expected, actual, None).ok()?;
            let line = line.unwrap_or("only line endings or blank lines at the end differ".into());
            Some(format!(
                "\nAgainst {}, {line}\nTo see all: diff {} {}",
                other.record.role(),
                right.display(),
                wrong.kept.display()
            ))
        };
        let right = variants.iter().find(|other| other.prepared.is_some());
        let more = right.and_then(against);
        let more = more.unwrap_or(format!("\nWhat it gave is in {}.", wrong.kept.display()));
        variants[index].record.message.get_or_insert_default().push_str(&more);
    }
}

/// Makes a call. `name` is a file that the guest writes, in place of its standard output.
pub fn kept_output(prepared: &Arc<Prepared>, name: Option<&str>) -> Option<PathBuf> {
    let mut session = Session::loaded(prepared, Purpose::Time, Build::cheapest(prepared)).ok()?;
    session.call().ok()?;
    match name {
        Some(name) => {
            judge::keep(&File::open(prepared.workspace.as_ref()?.written_file(name)?).ok()?)
        }
        None => judge::keep(session.worker.captured.result(prepared).ok()?),
    }
}
