//! The parent: it prepares variants, owns workers and deadlines, and turns answers into records.

mod agreement;
mod audit;
mod bless;
pub mod check;
pub mod compare;
mod compile;
mod counts;
mod difference;
mod engine;
mod fuel;
mod judge;
pub mod memory;
pub mod phases;
mod prepare;
mod process;
pub mod profile;
pub mod run;
mod session;
mod staging;
mod timing;
mod workspace;

pub use engine::Engines;

use crate::record::{self, Side, Status};
use crate::suite::Case;
use crate::text;
use engine::Engine;
use prepare::Prepared;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub struct Runner {
    engines: Engines,
    machine_name: String,
    /// A private folder that outlives the runner.
    scratch: PathBuf,
    /// Tells the user of something that will take a while.
    announce: fn(&str),
    cache: Arc<compile::Cache>,
}

/// Why nothing more is done with a variant. The status is `Ok` after an expected trap, say.
#[derive(Debug, Clone)]
struct Stop {
    status: Status,
    message: String,
}

impl Stop {
    fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// A case on an engine, and what is known of it so far.
struct Variant {
    record: record::Variant,
    /// `None` once it has stopped.
    prepared: Option<Rc<Prepared>>,
}

impl Variant {
    /// Runs one step, unless an earlier one stopped the variant.
    fn attempt<T>(
        &mut self,
        step: impl FnOnce(&Rc<Prepared>, &mut record::Variant) -> Result<T, Stop>,
    ) -> Option<T> {
        let result = step(self.prepared.as_ref()?, &mut self.record);
        result.map_err(|stop| self.stop(stop)).ok()
    }

    fn stop(&mut self, Stop { status, message }: Stop) {
        self.prepared = None;
        let record = &mut self.record;
        (record.status, record.message) = (status, Some(text::clipped(&message)));
        record.checked &= matches!(status, Status::Ok | Status::Wrong);
        // A wrong result yields no figures.
        (record.time, record.memory, record.counts, record.phases) = (None, None, None, None);
    }
}

impl Runner {
    pub fn new(engines: Engines, machine_name: String, scratch: &Path, announce: fn(&str)) -> Self {
        Self { engines, machine_name, scratch: scratch.to_owned(), announce, cache: Arc::default() }
    }

    /// One variant per engine, the twin first. Where no engines are named, `with_twin` decides
    /// whether the twin is one of them.
    fn variants(&self, case: &Case, side: Option<Side>, with_twin: bool) -> Vec<Variant> {
        let engines = self.engines.for_case(case, with_twin);
        engines.into_iter().map(|engine| self.variant(case, engine, side)).collect()
    }

    fn variant(&self, case: &Case, engine: Engine, side: Option<Side>) -> Variant {
        let record =
            record::Variant { engine: engine.name.clone(), side, ..record::Variant::default() };
        let mut variant = Variant { record, prepared: None };
        match prepare::prepare(self, case, engine, &mut variant.record) {
            Ok(prepared) => variant.prepared = Some(Rc::new(prepared)),
            Err(stop) => variant.stop(stop),
        }
        variant
    }

    /// What would run, without running it.
    pub fn list(&self, case: &Case) -> record::Case {
        let mut variants = self.variants(case, None, true);
        for variant in variants.iter_mut().filter(|variant| variant.record.status == Status::Ok) {
            variant.stop(Stop::new(Status::Skipped, "listed only"));
        }
        case_record(case, variants)
    }
}

fn case_record(case: &Case, variants: Vec<Variant>) -> record::Case {
    record::Case {
        name: case.name.clone(),
        drive: case.drive.as_ref().ok().map(ToString::to_string),
        twin: case.twin().map(|path| case.shown(path)),
        expectation: case.companions.expectation_file().map(|path| case.shown(path)),
        variants: variants.into_iter().map(|variant| variant.record).collect(),
        ..record::Case::default()
    }
}
