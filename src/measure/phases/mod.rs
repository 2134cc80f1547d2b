//! `phases`: what it costs to validate, compile, load and first call a module.

pub mod gate;
mod repeater;

use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::engine::Compilation;
use crate::inspect::Drive;
use crate::os;
use crate::prepare::Prepared;
use crate::record::{self, Collections, Phase, PhaseTime, Phases, Status};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::suite::Settings;
use crate::worker::protocol::{MOST_OPS, Purpose, SurveyInstance, TimePasses};
use repeater::{Repeater, pin_for, summarise};
use std::sync::{Arc, Mutex};
use std::time::Instant;

const WARMUP_RUNS: u64 = 100;
const MEASURED_RUNS: u64 = 50;
/// So many are made whatever the budget, unless each takes over a second.
const FEWEST_RUNS: usize = 3;
/// How many shares of the budget compiling gets, where each other phase gets one.
const COMPILE_SHARES: f64 = 4.0;

/// What has been measured of each module on each engine, which all its cases share.
#[derive(Default)]
pub struct Modules(Mutex<Vec<record::Variant>>);

pub fn each(variants: &mut [Variant], settings: &Settings, modules: &Modules) {
    let share_ns = settings.budget_ns() / variants.len() as f64;
    for variant in variants {
        let phases = variant.prepared.as_ref().map_or(0, |own| own.abilities.phases.len());
        let mut budget = Budget { left_ns: share_ns, shares: phases as f64 - 1.0 + COMPILE_SHARES };
        variant.attempt(|prepared, record| of_module(prepared, record, &mut budget, modules));
        // What the module costs stands, even if its case fails.
        let of_module = variant.record.phases.clone();
        of_instance(variant, &mut budget, share_ns);
        variant.record.phases = variant.record.phases.take().or(of_module);
    }
}

struct Budget {
    left_ns: f64,
    shares: f64,
}

impl Budget {
    fn measure(
        &mut self,
        prepared: &Arc<Prepared>,
        phase: Phase,
    ) -> Result<Option<PhaseTime>, Stop> {
        let shares = if phase == Phase::Compile { COMPILE_SHARES } else { 1.0 };
        let started = Instant::now();
        let time = measure(prepared, phase, self.left_ns.max(0.0) * shares / self.shares);
        self.left_ns -= started.elapsed().as_nanos() as f64;
        self.shares -= shares;
        time
    }
}

fn of_module(
    prepared: &Arc<Prepared>,
    record: &mut record::Variant,
    budget: &mut Budget,
    modules: &Modules,
) -> Result<(), Stop> {
    if prepared.abilities.phases.is_empty() {
        return Err(Stop::skipped("this engine shows no phases"));
    }
    compile::module(prepared, record)?;
    let mut known = modules.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    // Each case of a script may compile other modules.
    let is_same = |other: &&record::Variant| {
        other.sha256 == record.sha256
            && other.engine == record.engine
            && !prepared.abilities.loads_modules_itself
    };
    if let Some(same) = known.iter().find(is_same) {
        (record.phases, budget.shares) = (same.phases.clone(), 2.0);
        return Ok(());
    }
    let mut phases = Phases::default();
    for phase in prepared.abilities.phases.iter().copied().filter(|own| own.is_of_module()) {
        phases.times.extend(budget.measure(prepared, phase)?.map(|time| (phase, time)));
    }
    let compile = record.size.as_ref().zip(phases.times.get(&Phase::Compile));
    phases.compile_bytes_per_second =
        compile.map(|(size, time)| size.bytes as f64 * 1e9 / time.mean_ns);

    if prepared.abilities.compilation == Compilation::Ahead {
        let mut session = Session::start(prepared, Purpose::Memory, Build::Source)?;
        let pid = session.worker.pid();
        let baseline = os::footprint(pid).filter(|_| os::reset_peak(pid));
        phases.passes = session.ask_engine(TimePasses {})?;
        phases.compile_peak_bytes =
            baseline.and_then(|baseline| Some(os::footprint(pid)?.beyond(baseline).peak_bytes));
        phases.passes.retain(|_| prepared.abilities.times_compiler_passes);
    }
    record.phases = Some(phases);
    known.push(record.clone());
    Ok(())
}

fn of_instance(variant: &mut Variant, budget: &mut Budget, share_ns: f64) {
    variant.attempt(|prepared, record| {
        let phases = record.phases.get_or_insert_default();
        let calls = !matches!(prepared.job.drive, Drive::Load);
        let is_wanted = |own: &Phase| !own.is_of_module() && (calls || !own.needs_a_call());
        let mut rest = || {
            for phase in prepared.abilities.phases.iter().copied().filter(is_wanted) {
                phases.times.extend(budget.measure(prepared, phase)?.map(|time| (phase, time)));
            }
            if calls {
                phases.gc = collections(prepared, share_ns / 4.0)?;
            }
            Ok::<(), Stop>(())
        };
        match rest() {
            // Nothing says that it should run at all.
            Err(stop) if !record.checked && stop.status != Status::Wrong => {
                record.warn(&Warning::PhasesMissing { cause: stop.headline().into() });
                Ok(())
            }
            result => result,
        }
    });
}

fn measure(
    prepared: &Arc<Prepared>,
    phase: Phase,
    budget_ns: f64,
) -> Result<Option<PhaseTime>, Stop> {
    let Settings { iterations, warmup_iterations, .. } = *prepared.case.settings;
    let _pin = pin_for(prepared);
    let mut repeater = Repeater::start(prepared, phase)?;
    let started = Instant::now();
    let cold_ns = repeater.run()?;
    let has_time = |share: f64| (started.elapsed().as_nanos() as f64) < budget_ns * share;
    let (mut warmup, mut runs) = (Vec::new(), Vec::new());
    let loads_itself = prepared.abilities.loads_modules_itself;
    if loads_itself && cold_ns <= 1.0 && phase != Phase::FirstCall {
        // It loads no module.
        return Ok(None);
    }
    // Each run of a script has a new worker, which no earlier run can warm up.
    let warmup_iterations = if loads_itself { Some(0) } else { warmup_iterations };
    while (warmup.len() as u64) < warmup_iterations.unwrap_or(WARMUP_RUNS)
        && (warmup_iterations.is_some() || has_time(0.5))
    {
        warmup.push(repeater.run()?);
    }
    let fewest = if cold_ns < 1e9 { FEWEST_RUNS } else { 1 };
    while (runs.len() as u64) < iterations.unwrap_or(MEASURED_RUNS)
        && (iterations.is_some() || runs.len() < fewest || has_time(1.0))
    {
        runs.push(repeater.run()?);
    }
    Ok(summarise(cold_ns, &warmup, runs))
}

/// `None` for a module that has no GC heap. Watching the collector slows it, hence a pass apart.
fn collections(prepared: &Arc<Prepared>, budget_ns: f64) -> Result<Option<Collections>, Stop> {
    if !prepared.abilities.surveys_instances {
        return Ok(None);
    }
    let mut session = Session::loaded(prepared, Purpose::Collections, Build::COMPILED)?;
    let started = Instant::now();
    session.call()?;
    if session.ask_engine(SurveyInstance {})?.gc_heap_bytes == 0 {
        return Ok(None);
    }
    let mut ops = 1;
    while (started.elapsed().as_nanos() as f64) < budget_ns / 2.0 && ops < MOST_OPS {
        ops += session.batch(ops, false)?.ops;
    }
    Ok(Some(Collections { ops, ..session.ask_engine(SurveyInstance {})?.collections }))
}
