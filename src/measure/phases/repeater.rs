//! Runs one phase again and again.

use crate::os::Pin;
use crate::prepare::Prepared;
use crate::record::{Phase, PhaseTime};
use crate::session::{Build, Session};
use crate::stats::{self, Spread};
use crate::stop::Stop;
use crate::worker::protocol::{Purpose, TimePhase};
use std::sync::Arc;

/// A fresh worker that runs one phase again and again.
pub struct Repeater {
    session: Session,
    phase: Phase,
}

impl Repeater {
    pub fn start(prepared: &Arc<Prepared>, phase: Phase) -> Result<Self, Stop> {
        Ok(Self { session: Session::start(prepared, Purpose::Phases, Build::COMPILED)?, phase })
    }

    pub fn run(&mut self) -> Result<f64, Stop> {
        let ns = match self.phase {
            phase if self.session.prepared.abilities.loads_modules_itself => {
                // A script is loaded only once in a worker.
                if !self.session.is_unused() {
                    *self = Self::start(&Arc::clone(&self.session.prepared), phase)?;
                }
                self.load_and_call()?
            }
            phase if phase.is_of_module() => self.session.ask_engine(TimePhase { phase })?.ns,
            Phase::Instantiate => self.session.instantiate()?,
            _ => self.load_and_call()?,
        };
        Ok(ns.max(1) as f64)
    }

    /// The phase's time where the worker reports it, and otherwise the call's.
    fn load_and_call(&mut self) -> Result<u64, Stop> {
        let answer = self.session.load(false).and_then(|_| self.session.call())?;
        Ok(answer.phase_ns.get(&self.phase).copied().unwrap_or(answer.timing.ns))
    }
}

/// An engine that compiles on several threads must not be held to one core.
pub fn pin_for(prepared: &Prepared) -> Option<Pin> {
    (!prepared.abilities.compiles_in_parallel).then(Pin::to_current_core).flatten()
}

pub fn summarise(cold_ns: f64, warmup: &[f64], runs: Vec<f64>) -> Option<PhaseTime> {
    let Spread { mean, min, max, stddev, p50, p90 } = Spread::of(&runs)?;
    Some(PhaseTime {
        cold_ns,
        warmup_ns: (!warmup.is_empty()).then(|| stats::mean(warmup)),
        warmup_runs: warmup.len(),
        mean_ns: mean,
        min_ns: min,
        max_ns: max,
        stddev_ns: stddev,
        p50_ns: p50,
        p90_ns: p90,
        runs,
    })
}
