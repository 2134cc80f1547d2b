//! What the cases of one command share, and the commands that need little else.

use crate::analysis::outcome;
use crate::engine::{Engine, Engines};
use crate::measure::phases::{self, Modules};
use crate::measure::profile::Profiling;
use crate::measure::time::{Live, Schedule};
use crate::measure::{Variant, fuel, memory, size};
use crate::prepare::{self, Site};
use crate::record::{self, Reason, Side, Status};
use crate::stop::Stop;
use crate::suite::{Case, Settings};
use crate::units;
use std::path::Path;
use std::sync::Arc;

/// What only flags can ask for, of all cases.
#[derive(Clone, Default)]
pub struct Asked {
    pub profiling: Option<Profiling>,
    /// Sides with the same workload are measured like any others.
    pub always_measure: bool,
    /// In `compare`, the base runs on this engine, and not on the head's.
    pub base_engine: Option<String>,
    pub bless: bool,
}

pub struct Runner {
    pub(super) engines: Engines,
    pub(super) site: Arc<Site>,
    pub(super) asked: Asked,
    /// Tells the user of something that will take a while.
    announce: fn(&str),
    modules: Modules,
}

impl Runner {
    pub fn new(
        engines: Engines,
        asked: Asked,
        machine_name: String,
        scratch: &Path,
        announce: fn(&str),
    ) -> Self {
        let site = Site {
            machine_name,
            scratch: scratch.to_owned(),
            cache: Default::default(),
            is_blessing: asked.bless,
        };
        Self { engines, site: Arc::new(site), asked, announce, modules: Modules::default() }
    }

    /// One variant per engine, the twin first. Where no engines are named, `with_twin` decides
    /// whether the twin is one of them.
    pub(super) fn variants(
        &self,
        case: &Case,
        side: Option<Side>,
        with_twin: bool,
    ) -> Vec<Variant> {
        let engines = self.engines.for_case(case, with_twin);
        engines.into_iter().map(|engine| self.variant(case, engine, side)).collect()
    }

    pub(super) fn variant(
        &self,
        case: &Case,
        engine: Arc<dyn Engine>,
        side: Option<Side>,
    ) -> Variant {
        let as_twin = engine.twin_of().and(case.companions.for_script_twin());
        let as_twin = as_twin.map(|companions| Case { companions, ..case.clone() });
        let case = as_twin.as_ref().unwrap_or(case);
        let (name, twin_of) = (engine.name().into(), engine.twin_of().map(str::to_owned));
        let record = record::Variant { engine: name, twin_of, side, ..record::Variant::default() };
        let mut variant = Variant { record, prepared: None, wrong_output: None, whole_op_ns: None };
        match prepare::prepare(&self.site, case, engine, &mut variant.record) {
            Ok(prepared) => variant.prepared = Some(Arc::new(prepared)),
            Err(stop) => variant.stop(stop),
        }
        variant
    }

    pub(super) fn announce_if_slow(&self, case: &Case, schedule: &Schedule<Live>) {
        if schedule.is_slow() {
            let rest = units::duration(schedule.least_ns());
            (self.announce)(&format!(
                "{}: one call outlasts the time budget; about {rest} to go",
                case.name
            ));
        }
    }

    /// What would run, without running it.
    pub fn list(&self, case: &Case) -> record::Case {
        let mut variants = self.variants(case, None, true);
        size::hold_to_budget(&mut variants, &case.settings);
        for variant in variants.iter_mut().filter(|variant| variant.record.status == Status::Ok) {
            variant.stop(Stop::skipped("listed only").because(Reason::Listed));
        }
        case_record(case, variants)
    }

    pub fn memory(&self, case: &Case) -> record::Case {
        let mut variants = self.variants(case, None, true);
        memory::in_depth(&mut variants, &case.settings);
        hold_to_budgets(&mut variants, &case.settings);
        case_record(case, variants)
    }

    pub fn phases(&self, case: &Case) -> record::Case {
        let mut variants = self.variants(case, None, false);
        phases::each(&mut variants, &case.settings, &self.modules);
        hold_to_budgets(&mut variants, &case.settings);
        case_record(case, variants)
    }
}

pub(super) fn call_in_words(case: &Case) -> Option<String> {
    let drive = case.drive.as_ref().ok()?;
    let is_fresh = case.settings.times_instances() && !drive.is_listed();
    Some(format!("{drive}{}", if is_fresh { record::ON_FRESH_INSTANCE } else { "" }))
}

pub(super) fn case_record(case: &Case, variants: Vec<Variant>) -> record::Case {
    let mut variants: Vec<_> = variants.into_iter().map(|variant| variant.record).collect();
    outcome::require_an_engine(&mut variants);
    record::Case {
        name: case.name.clone(),
        drive: call_in_words(case),
        twin: case.twin().or(case.companions.script_twin.as_ref()).map(|path| case.shown(path)),
        baseline: case.drive.as_ref().ok().and_then(|drive| drive.baseline().cloned()),
        expectation: case.companions.expectation_file().map(|path| case.shown(path)),
        variants,
        ..record::Case::default()
    }
}

pub(super) fn hold_to_budgets(variants: &mut [Variant], settings: &Settings) {
    memory::hold_to_budget(variants, settings);
    size::hold_to_budget(variants, settings);
    fuel::hold_to_budget(variants, settings);
}
