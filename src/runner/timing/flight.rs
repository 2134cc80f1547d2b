//! What a pilot worker does after its first calls: it finds the cost, takes turns with the others
//! and runs on to its horizon.

use super::calibrate::{Cost, Probe};
use super::first_call::{First, FirstWorker};
use super::plan::{self, Finding, SHORTEST_BATCH_NS, Turn};
use super::review::{self, Habits};
use crate::os::Pin;
use crate::record::{self, Scope};
use crate::runner::memory::{self, Iterations};
use crate::runner::{Stop, Variant};
use crate::stats;
use crate::suite::Settings;
use crate::worker::protocol::Timing;

/// The least warm-up. For some ticks after workers start and end, the kernel cleans up in
/// interrupts, which are charged to whoever runs.
const SETTLING_NS: f64 = 8e6;
const BATCHES_PER_TURN: usize = 3;
/// Turns in a row that must all start cold before that counts as a fact.
const TURNS_TO_JUDGE: usize = 3;
/// However small the budget, the pilot and the memory pass may plan with this much.
pub const LEAST_SHARE_NS: f64 = 1e8;
/// How many operations the pilot's one instance should see, if they take no more than the share
/// of the budget beside them. What happens only every hundredth or thousandth call would otherwise
/// hide behind workers that each make fewer.
const HORIZONS: [(u64, f64); 2] = [(1100, 0.25), (128, 1.0)];

/// One variant's pilot worker.
pub struct Flight {
    pub variant: usize,
    probe: Probe,
    cost: Cost,
    startup_ns: f64,
    /// Where the interleaved batches start in the probe's history.
    interleaved_from: usize,
    /// Per turn, the time of its first batch over that of its last.
    penalties: Vec<f64>,
}

/// Lets the variants take turns until all are steady, and until a batch takes as long at the start
/// of a turn as at its end. Until then, each turn gets a longer lead-in and a longer batch.
pub fn interleave(
    flights: &mut Vec<Flight>,
    variants: &mut [Variant],
    share_ns: f64,
    is_threaded: bool,
) -> Turn {
    let pin = (!is_threaded).then(Pin::to_current_core).flatten();
    for (pin, flight) in pin.iter().cycle().zip(&*flights) {
        pin.bring(flight.probe.session.worker.pid());
    }
    let (mut turn, mut spent_ns) = (Turn::SHORTEST, 0.0);
    while !flights.iter().all(|flight| flight.is_settled()) {
        let costs: Vec<Cost> = flights.iter().map(|flight| flight.cost).collect();
        let sizes: Vec<u64> = costs
            .iter()
            .map(|own| plan::batch_ops(*own, &costs, SHORTEST_BATCH_NS, share_ns))
            .collect();
        let turns_ns = costs
            .iter()
            .zip(&sizes)
            .map(|(cost, ops)| BATCHES_PER_TURN as f64 * cost.total.at(*ops));
        spent_ns += turn.lead_in_ns + turns_ns.fold(0.0, f64::max);
        if spent_ns > share_ns.max(LEAST_SHARE_NS) / 2.0 {
            break;
        }
        let mut sizes = sizes.into_iter();
        flights.retain_mut(|flight| {
            let ops = sizes.next().unwrap_or(1);
            variants[flight.variant].attempt(|_, _| flight.take_turn(turn, ops)).is_some()
        });
        if flights.len() > 1
            && flights.iter().any(Flight::starts_cold)
            && let Some(longer) = turn.longer()
        {
            turn = longer;
            flights.iter_mut().for_each(|flight| flight.penalties.clear());
        }
    }
    turn
}

impl Flight {
    /// Finishes the memory pass, then calibrates.
    pub fn board(
        first: First,
        record: &mut record::Variant,
        iterations: Iterations,
    ) -> Result<Self, Stop> {
        let mut history = first.calls;
        let session = match first.worker {
            FirstWorker::Plain(session) => session,
            FirstWorker::Sampled(mut sampler) => {
                while (history.len() as u64) < iterations.warmup + iterations.result {
                    history.push(sampler.iterate(true)?.timing);
                }
                sampler
                    .samples
                    .iter_mut()
                    .skip(iterations.warmup as usize)
                    .for_each(|sample| sample.warmup = false);
                record.memory = memory::summarise(
                    memory::natural_scope(&sampler.session.prepared),
                    sampler.samples,
                );
                sampler.session
            }
        };
        let mut probe = Probe { session, history };
        let cost = probe.calibrate(SHORTEST_BATCH_NS)?;
        let interleaved_from = probe.history.len();
        Ok(Self {
            variant: first.variant,
            probe,
            cost,
            startup_ns: first.startup_ns,
            interleaved_from,
            penalties: Vec::new(),
        })
    }

    fn take_turn(&mut self, turn: Turn, ops: u64) -> Result<(), Stop> {
        if turn.lead_in_ns > 0.0 {
            self.probe.batch(self.cost.ops_for(turn.lead_in_ns, 0.0))?;
        }
        let batches =
            (0..BATCHES_PER_TURN).map(|_| self.probe.batch(ops)).collect::<Result<Vec<_>, _>>()?;
        self.penalties.push(batches[0].ns_per_op() / batches[BATCHES_PER_TURN - 1].ns_per_op());
        batches
            .iter()
            .min_by_key(|timing| timing.total_ns)
            .into_iter()
            .for_each(|best| self.cost.update(best));
        Ok(())
    }

    pub fn is_threaded(&self) -> bool {
        self.probe.history.iter().any(|timing| timing.threaded)
    }

    pub fn starts_cold(&self) -> bool {
        let latest = self.penalties.last_chunk::<TURNS_TO_JUDGE>();
        latest.is_some_and(|penalties| penalties.iter().all(|penalty| *penalty > 1.02))
    }

    fn interleaved(&self) -> Vec<f64> {
        self.probe.history[self.interleaved_from..].iter().map(Timing::ns_per_op).collect()
    }

    fn is_settled(&self) -> bool {
        self.penalties.len() >= TURNS_TO_JUDGE && stats::is_steady(&self.interleaved())
    }

    /// `horizon` is the operations that its one instance is to see.
    pub fn finding(mut self, settings: &Settings, horizon: u64) -> Result<Finding, Stop> {
        const FEWEST_TO_JUDGE: u64 = 24;
        let never_settled = self.penalties.len() > TURNS_TO_JUDGE && !self.is_settled();
        let batch_ops = self.cost.ops_for(SHORTEST_BATCH_NS, 0.0);
        while self.probe.ops() < horizon {
            self.probe.batch(batch_ops)?;
        }
        // Long calls leave the pilot too few to judge by, and gain little from more than one.
        let habits = match self.probe.ops() {
            ..FEWEST_TO_JUDGE => Habits { warmup_ops: 1, period_ops: None },
            _ => review::habits(&mut self.probe, batch_ops)?,
        };
        let found_ops = habits.warmup_ops.max(1 + (SETTLING_NS / self.cost.total.per_op_ns) as u64);
        let warmup_ops = settings.warmup_iterations.unwrap_or(found_ops);
        let period_ops = habits.period_ops.filter(|_| warmup_ops > 0);
        Ok(Finding {
            cost: self.cost,
            startup_ns: self.startup_ns,
            pilot_ops: self.probe.ops(),
            warmup_curve: review::curve(&self.probe.history),
            never_settled,
            warmup_ops,
            period_ops,
        })
    }
}

/// A command starts afresh for every call, so it has nothing to hide.
pub fn horizon(flights: &[Flight], settings: &Settings, share_ns: f64) -> u64 {
    let lasting = flights
        .iter()
        .filter(|flight| memory::natural_scope(&flight.probe.session.prepared) == Scope::Call);
    let Some(slowest_ns) = lasting.map(|flight| flight.cost.total.per_op_ns).reduce(f64::max)
    else {
        return 0;
    };
    let is_due = |(ops, share): &(u64, f64)| *ops as f64 * slowest_ns <= share * share_ns;
    let affordable = HORIZONS.into_iter().find(is_due).map_or(0, |(ops, _)| ops);
    affordable.max(settings.iterations.unwrap_or(0).min(HORIZONS[0].0))
}
