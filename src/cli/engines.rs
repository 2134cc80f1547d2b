//! `engines`.

use super::project::Project;
use super::{Outcome, console};
use crate::engine::Engines;
use crate::report::columns;
use crate::report::view::{Grid, cell};
use crate::suite::EngineDefinition;
use anyhow::Result;
use std::collections::BTreeMap;

pub fn list(definitions: &[(String, EngineDefinition)]) -> Result<Outcome> {
    let manifest = Project::find(None, &[])?.map(|own| own.manifest).unwrap_or_default();
    let engines = Engines::new(
        manifest.engines.iter().chain(definitions.iter().map(|(name, own)| (name, own))),
    )?;
    let mut grid = Grid::new(&["engine", "found", "version", "measures"]);
    let mut lacks: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for engine in engines.all() {
        let (found, version) = match engine.lack() {
            Some(lack) => {
                lacks.entry(lack).or_default().push(engine.name());
                ("no", String::new())
            }
            None if engine.is_embedded() => {
                ("built in", format!("wasmtime {}", wasmtime_environ::VERSION))
            }
            None if engine.runs_twins() => ("built in", String::new()),
            None => ("yes", engine.version().unwrap_or("unknown".into())),
        };
        grid.row([engine.name(), found, &version, engine.measures()].map(cell));
    }
    grid.notes =
        lacks.into_iter().map(|(lack, names)| format!("{}: {lack}", names.join(", "))).collect();
    console::print(&columns(&grid, false))?;
    Ok(Outcome::Fine)
}
