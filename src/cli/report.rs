//! `report`: stored records, merged and rendered.

use super::args::Reporting;
use super::{Outcome, console, publish, record_file};
use crate::analysis::{merge, ratio};
use anyhow::{Result, ensure};
use std::path::PathBuf;

pub fn report(paths: &[PathBuf], strict: bool, reporting: &Reporting) -> Result<Outcome> {
    reporting.check_outputs()?;
    let read = |path: &PathBuf| Ok((path.display().to_string(), record_file::read(path)?));
    let mut record = merge::merge(paths.iter().map(read).collect::<Result<_>>()?)?;
    record.geomeans = ratio::geomeans(&record.cases);
    record.warnings.iter().for_each(|warning| console::warning(warning));
    publish::publish(&record, reporting)?;
    if !strict {
        return Ok(Outcome::Fine);
    }
    ensure!(!record.incomplete, "cases are missing from these records, and --strict was given");
    let has_regressed =
        record.comparisons().any(|own| crate::report::regression(&record, own).is_some());
    Outcome::of(&record, has_regressed)
}
