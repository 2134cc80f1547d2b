//! Has the variants take turns at being sampled.

use super::frames::Namer;
use crate::files;
use crate::inspect::lines::{EXTENSION, Spot};
use crate::measure::time::settle::settle;
use crate::measure::turns::Turns;
use crate::measure::variant::Variant;
use crate::os::Pin;
use crate::prepare::Prepared;
use crate::record::Stack;
use crate::session::{Build, Session};
use crate::stats;
use crate::stop::Stop;
use crate::worker::protocol::{MOST_OPS, Place, Purpose, SampleEvery};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

const BATCH_NS: f64 = 8e6;
/// An engine's own profiler takes longer than that to start and to stop.
const OWN_PROFILER_BATCH_NS: f64 = 1.5e8;
/// So many turns may go into finding out how long a batch should be.
const SIZING_TURNS: usize = 3;
/// Fewer say nothing about shares.
pub const FEWEST_SAMPLES: u64 = 20;

#[derive(Clone, Copy)]
pub struct Sampling {
    /// Over all variants. Each makes at least one batch.
    budget_ns: f64,
    interval_ns: u64,
    /// Every so many batches, one is not sampled, which shows what sampling costs.
    plain_every: Option<usize>,
    /// Otherwise neither an engine's own profiler nor line tables are worth their time.
    is_thorough: bool,
}

impl Sampling {
    /// The intervals are primes, so as not to keep step with the kernel's tick or a case's loop.
    pub fn for_profile(budget_ns: f64) -> Self {
        Self {
            budget_ns: 1.5 * budget_ns,
            interval_ns: 997_001,
            plain_every: Some(6),
            is_thorough: true,
        }
    }

    /// Enough to tell a half from a tenth. Here it does not matter how much it slows the case.
    pub const FOR_AUDIT: Self =
        Self { budget_ns: 3e7, interval_ns: 199_999, plain_every: None, is_thorough: false };
}

pub struct Sampled {
    pub stacks: Vec<Stack>,
    pub slowdown: Option<f64>,
    /// The samples that fell in the twin's own code, by address.
    pub twin_addresses: BTreeMap<u64, u64>,
    /// The samples by the innermost line of the user's.
    pub spots: BTreeMap<Spot, u64>,
    /// The functions that were seen inlined.
    pub inlined: BTreeSet<String>,
}

struct Pass {
    session: Session,
    batch_ns: f64,
    ops: u64,
    samples: BTreeMap<Vec<Place>, u64>,
    latest_ns: f64,
    slowdowns: Vec<f64>,
}

/// One result per variant.
pub fn take(variants: &[Variant], sampling: Sampling) -> Vec<Result<Sampled, Stop>> {
    let is_threaded =
        variants.iter().any(|own| own.record.time.as_ref().is_some_and(|time| time.threaded));
    let _pin = (!is_threaded).then(Pin::to_current_core);
    let mut turns = Turns::new(variants.iter().map(|own| Pass::start(own, sampling)));
    let mut started = Instant::now();
    for turn in 1usize.. {
        let is_plain = sampling.plain_every.is_some_and(|every| turn.is_multiple_of(every));
        let interval_ns = if is_plain { 0 } else { sampling.interval_ns };
        turns.pass(|_, pass| pass.batch(interval_ns));
        let lacks_samples =
            turns.running().any(|pass| pass.samples.values().sum::<u64>() < FEWEST_SAMPLES);
        if turn <= SIZING_TURNS && lacks_samples {
            // The first turn also reads the unwind tables.
            started = Instant::now();
        }
        if started.elapsed().as_nanos() as f64 > sampling.budget_ns
            || turns.running().next().is_none()
        {
            break;
        }
    }
    let twin = variants
        .iter()
        .filter_map(|variant| variant.prepared.as_ref()?.twin.as_deref())
        .next_back();
    turns.into_workers().into_iter().map(|pass| pass?.finish(twin, sampling)).collect()
}

/// The file that has a variant's DWARF, if it has any.
pub fn tables_of(prepared: &Prepared) -> Vec<u8> {
    let file = prepared.workload.code.file();
    files::read_file(&file.with_added_extension(EXTENSION))
        .or_else(|_| files::read_file(file))
        .unwrap_or_default()
}

impl Pass {
    fn start(variant: &Variant, sampling: Sampling) -> Result<Self, Stop> {
        let (prepared, op_ns) = variant
            .prepared
            .as_ref()
            .zip(variant.whole_op_ns)
            .ok_or_else(|| Stop::skipped("it has no time"))?;
        if let Some(obstacle) = prepared.abilities.sampling_obstacle {
            return Err(Stop::skipped(obstacle));
        }
        let batch_ns = match prepared.abilities.has_own_profiler {
            true if !sampling.is_thorough => {
                return Err(Stop::skipped("it is not worth it"));
            }
            true => OWN_PROFILER_BATCH_NS,
            false => BATCH_NS,
        };
        let mut session = Session::loaded(prepared, Purpose::Samples, Build::cheapest(prepared))?;
        let first = session.call()?.timing;
        if session.must_settle() {
            settle(&first, |ops| session.batch(ops, false))?;
        }
        // A loop's set-up is paid once per batch.
        let ops = match prepared.job.drive.loops_itself() {
            true => batch_ns.max(first.total_ns as f64) / op_ns,
            false => batch_ns / first.total_ns as f64,
        };
        let ops = (ops as u64).clamp(1, MOST_OPS);
        Ok(Self {
            session,
            batch_ns,
            ops,
            samples: BTreeMap::new(),
            latest_ns: 0.0,
            slowdowns: Vec::new(),
        })
    }

    fn batch(&mut self, interval_ns: u64) -> Result<(), Stop> {
        self.session.ask_engine(SampleEvery { interval_ns })?;
        let timing = self.session.batch(self.ops, false)?;
        if !self.session.prepared.job.drive.loops_itself()
            && (timing.total_ns as f64) < self.batch_ns / 2.0
        {
            self.ops = ((self.batch_ns * self.ops as f64 / timing.total_ns.max(1) as f64) as u64)
                .min(MOST_OPS);
        }
        match interval_ns {
            0 => self.slowdowns.push(self.latest_ns / timing.ns_per_op() - 1.0),
            _ => self.latest_ns = timing.ns_per_op(),
        }
        timing.stacks.into_iter().for_each(|stack| *self.samples.entry(stack).or_default() += 1);
        Ok(())
    }

    /// `twin` helps to tell a module's own functions from its C library's.
    fn finish(
        mut self,
        twin: Option<&std::path::Path>,
        sampling: Sampling,
    ) -> Result<Sampled, Stop> {
        let prepared = Arc::clone(&self.session.prepared);
        if self.samples.is_empty() {
            let why = "no sample fell while the timer ran; raise --seconds. An executable also \
                       needs ptrace";
            return Err(Stop::skipped(why));
        }
        let tables = if sampling.is_thorough { tables_of(&prepared) } else { Vec::new() };
        let mut namer = Namer::new(
            &mut self.session,
            self.samples.keys(),
            prepared.twin.as_deref().or(twin),
            &tables,
        )?;
        let (mut spots, mut inlined) = (BTreeMap::new(), BTreeSet::new());
        let (mut stacks, mut twin_addresses) = (BTreeMap::new(), BTreeMap::new());
        for (places, samples) in &self.samples {
            *stacks.entry(namer.frames(places)).or_default() += samples;
            let mut from_innermost =
                places.iter().flat_map(|place| namer.spots(place).iter().rev());
            inlined.extend(
                from_innermost
                    .clone()
                    .filter(|spot| spot.is_inlined)
                    .map(|spot| spot.function.clone()),
            );
            if let Some(spot) = from_innermost.next() {
                *spots.entry(spot.clone()).or_default() += samples;
            }
            if let Some(address) = places.first().and_then(|place| namer.in_twin(place)) {
                *twin_addresses.entry(address).or_default() += samples;
            }
        }
        Ok(Sampled {
            stacks: stacks.into_iter().map(|(frames, samples)| Stack { frames, samples }).collect(),
            slowdown: (self.slowdowns.len() >= stats::MIN_ROUNDS)
                .then(|| stats::median(&self.slowdowns)),
            twin_addresses,
            spots,
            inlined,
        })
    }
}
