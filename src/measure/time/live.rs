//! Real workers for the schedule.

use super::schedule::Schedule;
use super::settle::settle;
use super::workers::{Calls, Subject, Worker, Workers};
use crate::analysis::time;
use crate::engine::Compilation;
use crate::measure::variant::Variant;
use crate::os::{self, Pin};
use crate::prepare::{Placement, Prepared};
use crate::record::Scope;
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::worker::protocol::{Purpose, Timing};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Instant;

/// Those that one variant's rounds go through. All variants have equally many.
pub type Placements = Vec<Placement>;

pub struct Live {
    variants: Vec<Option<(Arc<Prepared>, Vec<Timing>)>>,
    placements: Vec<Placements>,
    started: Instant,
    throttles_before: u64,
}

pub struct LiveWorker {
    session: Session,
    placements: Placements,
}

impl Live {
    /// `placements` are per variant, and must have been compiled.
    pub fn new(
        variants: &[Variant],
        first_calls: &[Vec<Timing>],
        placements: Vec<Placements>,
    ) -> Self {
        // Engines that cannot be timed alike are all timed the coarser way.
        let has_command_line = variants
            .iter()
            .flat_map(|variant| &variant.prepared)
            .any(|prepared| prepared.abilities.is_command_line);
        let with_calls = |(variant, calls): (&Variant, &Vec<Timing>)| {
            let prepared = variant.prepared.as_ref()?;
            let as_command = has_command_line.then(|| prepared.as_command()).flatten();
            Some((as_command.map_or_else(|| Arc::clone(prepared), Arc::new), calls.clone()))
        };
        Self {
            variants: variants.iter().zip(first_calls).map(with_calls).collect(),
            placements,
            started: Instant::now(),
            throttles_before: os::throttle_count(),
        }
    }

    fn running(&self, variant: usize) -> Result<&(Arc<Prepared>, Vec<Timing>), Stop> {
        self.variants[variant]
            .as_ref()
            .ok_or_else(|| Stop::skipped("it stopped before it was timed"))
    }
}

impl Schedule<Live> {
    /// Writes the times and their warnings into the records, and stops the variants that failed.
    /// `ratios` are per variant, to one baseline.
    pub fn record(&self, variants: &mut [Variant], ratios: &[Option<f64>]) {
        let live = self.workers();
        let was_throttled = os::throttle_count() > live.throttles_before;
        let mut timed = Vec::new();
        for (index, samples) in self.samples().into_iter().enumerate() {
            let Some(mut samples) =
                variants[index].attempt(|_, _| samples.cloned().map_err(Stop::clone))
            else {
                continue;
            };
            let is_placed = |own: &Arc<Prepared>| own.abilities.compilation == Compilation::Ahead;
            samples.conditions.is_aligned = live.placements[index].contains(&Placement::LineStart)
                && variants[index].prepared.as_ref().is_some_and(is_placed);
            samples.conditions.was_throttled = was_throttled;
            timed.push((index, samples));
        }
        timed.retain(|(_, samples)| !samples.blocks.is_empty());
        let all: Vec<_> = timed.iter().map(|(index, samples)| (samples, ratios[*index])).collect();
        for ((index, samples), (time, warnings)) in timed.iter().zip(time::summarise(&all)) {
            let Variant { record, prepared, whole_op_ns, .. } = &mut variants[*index];
            *whole_op_ns = time.as_ref().map(|time| time.ns_per_op.max(samples.whole_op_ns));
            record.time = time;
            // So that it is never compared with a time that covers something else.
            if let (Some(prepared), Ok((timed, _))) = (prepared, live.running(*index))
                && let Some(method) = record.time.as_mut().and_then(|time| time.method.as_mut())
            {
                *method += if prepared.job.times_instances { "-instance" } else { "" };
                *method += if Arc::ptr_eq(prepared, timed) { "" } else { "-command" };
            }
            for warning in &warnings {
                record.warn(warning);
            }
        }
    }
}

impl Workers for Live {
    type Worker = LiveWorker;

    fn subjects(&self) -> Vec<Result<Subject, Stop>> {
        let subject = |variant: usize| {
            let (prepared, first_calls) = self.running(variant)?;
            let calls = match prepared.natural_scope() {
                _ if prepared.abilities.times_itself => Calls::OneProcess,
                _ if prepared.job.drive.loops_itself() => Calls::OneLoop,
                Scope::Call if prepared.job.times_instances => Calls::InstanceEach,
                Scope::Call => Calls::OfOneInstance,
                Scope::Instance | Scope::Load => Calls::InstanceEach,
            };
            Ok(Subject {
                shown: prepared.shown.clone(),
                calls,
                renewal: prepared.abilities.renewal,
                engine_warmup_ns: prepared.abilities.warmup_ns,
                compiles_late: prepared.abilities.must_settle,
                lacks_cpu_clock: prepared.abilities.lacks_cpu_clock,
                first_calls: first_calls.clone(),
            })
        };
        (0..self.variants.len()).map(subject).collect()
    }

    fn placements(&self) -> usize {
        self.placements.first().map_or(1, Vec::len)
    }

    fn start(&mut self, variant: usize, placement: usize) -> Result<LiveWorker, Stop> {
        let placements = self.placements[variant].clone();
        let build = Build::Placed(placements[placement]);
        Ok(LiveWorker {
            session: Session::loaded(&self.running(variant)?.0, Purpose::Time, build)?,
            placements,
        })
    }

    /// A worker that is done first goes on calling until all are. Otherwise the slowest would have
    /// the caches to itself at the end, and seem less slow than it is.
    fn share_core(&mut self, workers: Vec<LiveWorker>, ops: u64) -> Vec<Result<Timing, Stop>> {
        let count = workers.len();
        let killers: Vec<_> = workers.iter().map(|own| own.session.worker.child.killer()).collect();
        let (ready, killed) = (&Barrier::new(count), &Barrier::new(count + 1));
        std::thread::scope(|scope| {
            let start = |mut worker: LiveWorker| {
                let (sender, receiver) = mpsc::channel();
                worker.session.share_core_among(count as u32);
                scope.spawn(move || {
                    ready.wait();
                    let result = worker.batch(ops, false);
                    let is_sound = result.is_ok();
                    // The receiver outlives this thread.
                    let _ = sender.send(result);
                    while is_sound && worker.batch(ops, false).is_ok() {}
                    // Until then, no other process may get this worker's id.
                    killed.wait();
                });
                receiver
            };
            let receivers: Vec<_> = workers.into_iter().map(start).collect();
            let results = receivers
                .iter()
                .map(|own| own.recv().expect("its thread sends a result"))
                .collect();
            for kill in &killers {
                kill();
            }
            killed.wait();
            results
        })
    }

    fn pin(&self) -> Option<Pin> {
        Pin::to_current_core()
    }

    fn now_ns(&self) -> f64 {
        self.started.elapsed().as_nanos() as f64
    }
}

impl Worker for LiveWorker {
    fn renew(&mut self, placement: usize) -> Result<(), Stop> {
        self.session.renew(self.placements[placement])
    }

    fn batch(&mut self, ops: u64, singly: bool) -> Result<Timing, Stop> {
        if !self.session.is_unused() {
            return self.session.batch(ops, singly);
        }
        let mut timing = self.session.call()?.timing;
        if self.session.must_settle() {
            settle(&timing, |ops| self.session.batch(ops, false))?;
        }
        timing.singles.extend(singly.then_some(timing.ns));
        if ops > 1 {
            timing.add(self.session.batch(ops - 1, singly)?);
        }
        Ok(timing)
    }
}
