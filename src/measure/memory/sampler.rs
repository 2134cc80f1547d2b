//! A worker that makes one iteration at a time, with a sample of its memory after each.

use super::breakdown;
use crate::engine::Renewal;
use crate::os::{self, Footprint};
use crate::prepare::Prepared;
use crate::record::{Breakdown, MemorySample, Scope};
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::worker::protocol::{Called, Purpose, Survey, SurveyInstance};
use std::sync::Arc;

pub struct Sampler {
    pub session: Session,
    pub samples: Vec<MemorySample>,
    pub scope: Scope,
    /// `None` without a probe, or where the code runs in a child of the worker.
    pub baseline: Option<Footprint>,
    /// Of each linear memory in the latest sample, where the engine says.
    pub each_linear_bytes: Vec<u64>,
    /// Another runtime's baseline.
    pub runtime_bytes: Option<u64>,
}

impl Sampler {
    pub fn start(prepared: &Arc<Prepared>, build: Build, scope: Scope) -> Result<Self, Stop> {
        let session = Session::start(prepared, Purpose::Memory, build)?;
        let baseline =
            os::footprint(session.worker.pid()).filter(|_| prepared.abilities.runs_in_worker);
        Ok(Self {
            session,
            samples: Vec::new(),
            scope,
            baseline,
            each_linear_bytes: Vec::new(),
            runtime_bytes: None,
        })
    }

    /// Of the latest sample. `None` where the engine does not say what lies where.
    pub fn break_down(&mut self) -> Result<Option<Breakdown>, Stop> {
        let prepared = Arc::clone(&self.session.prepared);
        let (survey, twin) = match &prepared.twin {
            _ if prepared.abilities.surveys_instances => {
                (self.session.ask_engine(SurveyInstance {})?, None)
            }
            Some(twin) if self.baseline.is_some() => (Survey::default(), twin.canonicalize().ok()),
            _ => return Ok(None),
        };
        let resident_bytes = self.samples.last().and_then(|sample| sample.resident_bytes);
        let (mappings, twin) = (
            os::mappings(self.session.worker.pid()),
            twin.as_ref().map(|path| path.to_string_lossy()),
        );
        Ok(resident_bytes
            .zip(mappings)
            .map(|(bytes, mappings)| breakdown::of(bytes, &mappings, &survey, twin.as_deref())))
    }

    /// By how much linear memory has grown with each of the samples, if it has with all.
    pub fn steady_growth(&self) -> Option<f64> {
        let sizes: Vec<u64> = self.samples.iter().filter_map(|own| own.linear_bytes).collect();
        let is_steady = sizes.len() > 2 && sizes.is_sorted_by(|before, after| before < after);
        is_steady.then(|| (sizes[sizes.len() - 1] - sizes[0]) as f64 / (sizes.len() - 1) as f64)
    }

    /// One iteration, and its sample. Returns its call, if its scope has one.
    pub fn iterate(&mut self, warmup: bool) -> Result<Option<Called>, Stop> {
        let prepared = Arc::clone(&self.session.prepared);
        let is_first = self.samples.is_empty();
        let renews = self.scope != Scope::Call && !prepared.job.drive.is_command();
        let needs_new_worker = prepared.abilities.renewal == Renewal::Worker;
        if renews && !is_first && needs_new_worker {
            *self = Self {
                samples: std::mem::take(&mut self.samples),
                ..Self::start(&prepared, Build::Source, self.scope)?
            };
        }
        let pid = self.session.worker.pid();
        let knows_peak = os::reset_peak(pid) || self.baseline.is_none();
        let loaded = (is_first || renews)
            .then(|| self.session.load(self.scope == Scope::Load))
            .transpose()?;
        let called = (self.scope != Scope::Load).then(|| self.session.call()).transpose()?;
        let loaded = loaded.unwrap_or_default();
        let held = called.as_ref().map_or(&loaded, |called| &called.held);
        let footprint = self
            .baseline
            .and_then(|baseline| Some(os::footprint(pid)?.beyond(baseline)))
            .or(held.footprint);
        self.samples.push(MemorySample {
            warmup,
            resident_bytes: footprint.map(|footprint| footprint.resident_bytes),
            peak_bytes: footprint.filter(|_| knows_peak).map(|footprint| footprint.peak_bytes),
            linear_bytes: held.linear_bytes,
            js_heap_bytes: held.heap_bytes,
        });
        self.each_linear_bytes.clone_from(&held.memory_bytes);
        self.runtime_bytes = held.runtime_bytes;
        Ok(called)
    }
}
