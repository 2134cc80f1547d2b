//! Finds what an operation costs, and so how many make a batch.

use super::plan::PEER_FACTOR;
use super::round::SINGLE_CALL_NS;
use crate::record::Status;
use crate::runner::Stop;
use crate::runner::prepare::Prepared;
use crate::runner::session::Session;
use crate::units;
use crate::worker::protocol::{Code, Timing};

/// The most that fits the `n` of any `bench_*(n)`, and the driver's counter.
pub const MOST_OPS: u64 = 1 << 30;
/// A batch is made long enough for what does not grow with `n` to be this small a part of it.
const FIXED_SHARE: f64 = 0.005;

/// The time of a batch as `fixed + ops × per_op`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Line {
    pub fixed_ns: f64,
    pub per_op_ns: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// With set-up and everything else that the budget pays for.
    pub total: Line,
    pub timed: Line,
}

impl Line {
    fn through(one_ns: u64, many_ns: u64, ops: u64) -> Self {
        let per_op_ns = (many_ns.saturating_sub(one_ns) as f64 / (ops - 1) as f64).max(1e-3);
        Self { fixed_ns: (one_ns as f64 - per_op_ns).max(0.0), per_op_ns }
    }

    pub fn at(self, ops: u64) -> f64 {
        self.fixed_ns + self.per_op_ns * ops as f64
    }
}

impl Cost {
    pub fn proportional(timing: &Timing) -> Self {
        let line = |ns: u64| Line {
            fixed_ns: 0.0,
            per_op_ns: ns.max(1) as f64 / timing.ops.max(1) as f64,
        };
        Self { total: line(timing.total_ns), timed: line(timing.ns) }
    }

    pub fn mean(costs: &[Self]) -> Option<Self> {
        let mean =
            |of: &dyn Fn(&Self) -> f64| costs.iter().map(of).sum::<f64>() / costs.len() as f64;
        let line = |of: fn(&Self) -> Line| Line {
            fixed_ns: mean(&|cost| of(cost).fixed_ns),
            per_op_ns: mean(&|cost| of(cost).per_op_ns),
        };
        (!costs.is_empty())
            .then(|| Self { total: line(|cost| cost.total), timed: line(|cost| cost.timed) })
    }

    /// Follows a case that changes speed, but leans to the quickest seen: batches sized by a cost
    /// with cold caches would be too short ever to warm them.
    pub fn update(&mut self, timing: &Timing) {
        let (known_ns, latest) = (self.total.per_op_ns, Self::proportional(timing));
        if self.total.fixed_ns == 0.0
            && !(known_ns..PEER_FACTOR * known_ns).contains(&latest.total.per_op_ns)
        {
            *self = latest;
        }
    }

    /// Operations for a batch of about `target_ns`, or of up to `longest_ns` to dilute a fixed
    /// cost.
    pub fn ops_for(&self, target_ns: f64, longest_ns: f64) -> u64 {
        let Self { total, timed } = self;
        let diluting =
            (total.fixed_ns / total.per_op_ns).max(timed.fixed_ns / FIXED_SHARE / timed.per_op_ns);
        let ops = (target_ns / total.per_op_ns).max(diluting.min(longest_ns / total.per_op_ns));
        (ops.round() as u64).clamp(1, MOST_OPS)
    }
}

/// A session that remembers every batch, for judging warm-up afterwards.
pub struct Probe {
    pub session: Session,
    pub history: Vec<Timing>,
}

impl Probe {
    /// Keeps single calls where they are long enough, since a batch would dilute a pause.
    pub fn batch(&mut self, ops: u64) -> Result<Timing, Stop> {
        let is_long = self.history.last().is_some_and(|last| last.ns_per_op() > SINGLE_CALL_NS);
        self.batch_as(ops, is_long && !self.session.prepared.job.drive.loops_itself())
    }

    pub fn batch_as(&mut self, ops: u64, singly: bool) -> Result<Timing, Stop> {
        let timing = self.session.batch(ops, singly)?;
        self.history.push(timing.clone());
        Ok(timing)
    }

    pub fn ops(&self) -> u64 {
        self.history.iter().map(|timing| timing.ops).sum()
    }

    /// The quicker of two batches where they are short, since noise only adds.
    fn best_batch(&mut self, ops: u64) -> Result<Timing, Stop> {
        let first = self.batch(ops)?;
        let second = if first.total_ns < 50_000_000 { self.batch(ops)? } else { first.clone() };
        Ok(std::cmp::min_by_key(first, second, |timing| timing.ns))
    }

    pub fn calibrate(&mut self, target_ns: f64) -> Result<Cost, Stop> {
        let job = &self.session.prepared.job;
        if job.drive.loops_itself() {
            return self.calibrate_loop(target_ns);
        }
        let has_fixed_cost = matches!(job.code, Code::Harness { .. });
        let one = match self.history.last().filter(|_| !has_fixed_cost) {
            Some(last) if self.history.len() > 1 => last.clone(),
            _ => self.batch(1)?,
        };
        let enough_ns =
            if has_fixed_cost { target_ns + 1.5 * one.total_ns as f64 } else { target_ns / 2.0 };
        let mut latest = one.clone();
        while (latest.total_ns as f64) < enough_ns && latest.ops < MOST_OPS {
            latest = self.batch(next_size(&latest, &one, enough_ns))?;
        }
        let mut cost = Cost::proportional(&latest);
        if has_fixed_cost && latest.ops > 1 {
            cost.total = Line::through(one.total_ns, latest.total_ns, latest.ops);
        }
        Ok(cost)
    }

    /// Raises `n` until the time clearly follows it, which also shows that there is a loop.
    fn calibrate_loop(&mut self, target_ns: f64) -> Result<Cost, Stop> {
        let one = self.best_batch(1)?;
        let mut ops = 3;
        loop {
            let many = self.best_batch(ops)?;
            let is_long = many.total_ns as f64 >= one.total_ns as f64 + target_ns / 2.0;
            let outgrows = |one: &Timing| many.ns >= 2 * one.ns + 20_000 || many.ns >= 8 * one.ns;
            let is_last = ops >= MOST_OPS || many.total_ns > (64 * one.total_ns).max(2_000_000_000);
            // Asking for n = 1 again keeps a machine that slowed down from passing for a loop.
            let again = (is_long && outgrows(&one)).then(|| self.best_batch(1)).transpose()?;
            if let Some(again) = again.filter(outgrows) {
                let one = std::cmp::min_by_key(one, again, |timing| timing.ns);
                return Ok(Cost {
                    total: Line::through(one.total_ns, many.total_ns, ops),
                    timed: Line::through(one.ns, many.ns, ops),
                });
            } else if is_last {
                let [small, large] = [one.ns, many.ns].map(|ns| units::duration(ns as f64));
                return Err(missing_loop(
                    &self.session.prepared,
                    &format!("it takes {small} for n = 1 and {large} for n = {ops}"),
                ));
            }
            ops = next_size(&many, &one, target_ns);
        }
    }
}

/// Grows quickly only while the operations are a small part of the batch.
fn next_size(latest: &Timing, one: &Timing, target_ns: f64) -> u64 {
    let is_mostly_fixed = latest.ops > 1 && latest.total_ns < one.total_ns + one.total_ns / 4;
    let factor = if is_mostly_fixed {
        8.0
    } else {
        (1.2 * target_ns / latest.total_ns.max(1) as f64).clamp(2.0, 8.0)
    };
    ((latest.ops as f64 * factor) as u64).min(MOST_OPS)
}

pub fn missing_loop(prepared: &Prepared, evidence: &str) -> Stop {
    let message = format!(
        "missing loop: its cost does not grow with n; {evidence}\nIn {}. Do the work n times, in \
         a way that the compiler cannot remove, or take no argument.",
        prepared.shown
    );
    Stop::new(Status::Error, message)
}
