//! Finds what an operation costs, and so how many make a batch.

use super::group::Member;
use super::workers::{Calls, Worker};
use crate::record::Status;
use crate::stop::Stop;
use crate::units;
use crate::worker::protocol::{MOST_OPS, Timing};

/// A batch this long shows the cost of an operation well enough.
const TELLING_BATCH_NS: f64 = 5e5;
/// A batch is made long enough for what does not grow with `n` to be this small a part of it.
const FIXED_SHARE: f64 = 0.005;

/// The time of a batch as `fixed + ops × per_op`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Line {
    pub fixed_ns: f64,
    pub per_op_ns: f64,
}

impl Line {
    pub fn through(one_ns: u64, many_ns: u64, ops: f64) -> Self {
        let per_op_ns = (many_ns.saturating_sub(one_ns) as f64 / (ops - 1.0)).max(1e-3);
        Self { fixed_ns: (one_ns as f64 - per_op_ns).max(0.0), per_op_ns }
    }

    pub fn at(self, ops: u64) -> f64 {
        self.fixed_ns + self.per_op_ns * ops as f64
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// With set-up and everything else that the budget pays for.
    pub total: Line,
    pub timed: Line,
}

impl Cost {
    pub fn proportional(timing: &Timing) -> Self {
        let line = |ns: u64| Line {
            fixed_ns: 0.0,
            per_op_ns: ns.max(1) as f64 / timing.ops.max(1) as f64,
        };
        Self { total: line(timing.total_ns), timed: line(timing.ns) }
    }

    pub fn mean(costs: &[Self]) -> Self {
        let count = costs.len().max(1) as f64;
        let line = |of: fn(&Self) -> Line| Line {
            fixed_ns: costs.iter().map(|cost| of(cost).fixed_ns).sum::<f64>() / count,
            per_op_ns: costs.iter().map(|cost| of(cost).per_op_ns).sum::<f64>() / count,
        };
        Self { total: line(|cost| cost.total), timed: line(|cost| cost.timed) }
    }

    /// Operations for a batch of about `target_ns`, or of up to `longest_ns` to dilute a fixed cost.
    pub fn ops_for(&self, target_ns: f64, longest_ns: f64) -> u64 {
        let Self { total, timed } = self;
        let diluting =
            (total.fixed_ns / total.per_op_ns).max(timed.fixed_ns / FIXED_SHARE / timed.per_op_ns);
        let ops = (target_ns / total.per_op_ns).max(diluting.min(longest_ns / total.per_op_ns));
        (ops.round() as u64).clamp(1, MOST_OPS)
    }

    /// Makes ever larger batches.
    pub fn find(member: &mut Member<impl Worker>) -> Result<Self, Stop> {
        let calls = member.subject.calls;
        if calls == Calls::OneLoop {
            return Self::find_for_loop(member);
        }
        let one = quicker_batch(member, 1)?;
        let enough_ns = match calls {
            Calls::OneProcess => TELLING_BATCH_NS + 1.5 * one.total_ns as f64,
            _ => TELLING_BATCH_NS,
        };
        let mut many = one.clone();
        while (many.total_ns as f64) < enough_ns && many.ops < MOST_OPS {
            many = quicker_batch(member, next_size(&many, &one))?;
        }
        let mut cost = Self::proportional(&many);
        if calls == Calls::OneProcess {
            cost.total = Line::through(one.total_ns, many.total_ns, many.ops as f64);
        }
        Ok(cost)
    }

    /// Raises `n` until the time clearly follows it, which also shows that there is a loop.
    fn find_for_loop(member: &mut Member<impl Worker>) -> Result<Self, Stop> {
        let one = quicker_batch(member, 1)?;
        let mut ops = 3;
        loop {
            let many = quicker_batch(member, ops)?;
            let is_long = many.total_ns as f64 >= one.total_ns as f64 + TELLING_BATCH_NS;
            let outgrows = |one: &Timing| many.ns >= 2 * one.ns + 20_000 || many.ns >= 8 * one.ns;
            let is_last = ops >= MOST_OPS || many.total_ns > (64 * one.total_ns).max(2_000_000_000);
            // Asking for n = 1 again keeps a machine that slowed down from passing for a loop.
            let again =
                (is_long && outgrows(&one)).then(|| quicker_batch(member, 1)).transpose()?;
            if let Some(again) = again.filter(outgrows) {
                let one = std::cmp::min_by_key(one, again, |timing| timing.ns);
                return Ok(Self {
                    total: Line::through(one.total_ns, many.total_ns, ops as f64),
                    timed: Line::through(one.ns, many.ns, ops as f64),
                });
            } else if is_last {
                let [small, large] = [one.ns, many.ns].map(|ns| units::duration(ns as f64));
                let evidence = format!("it takes {small} for n = 1 and {large} for n = {ops}");
                return Err(missing_loop(&member.subject.shown, &evidence));
            }
            ops = next_size(&many, &one);
        }
    }
}

/// The quicker of two batches where they are short, since noise only adds.
fn quicker_batch(member: &mut Member<impl Worker>, ops: u64) -> Result<Timing, Stop> {
    const SHORT_NS: u64 = 50_000_000;
    let first = member.batch(ops, false)?;
    let second = if first.total_ns < SHORT_NS { member.batch(ops, false)? } else { first.clone() };
    Ok(std::cmp::min_by_key(first, second, |timing| timing.ns))
}

/// Grows quickly only while the operations are a small part of the batch.
fn next_size(latest: &Timing, one: &Timing) -> u64 {
    let is_mostly_fixed = latest.ops > 1 && latest.total_ns < one.total_ns + one.total_ns / 4;
    let factor = match is_mostly_fixed {
        true => 8.0,
        false => (2.0 * TELLING_BATCH_NS / latest.total_ns.max(1) as f64).clamp(2.0, 8.0),
    };
    ((latest.ops as f64 * factor) as u64).min(MOST_OPS)
}

pub fn missing_loop(shown: &str, evidence: &str) -> Stop {
    let message = format!(
        "missing loop: its cost does not grow with n; {evidence}\nIn {shown}. Do the work n \
         times, in a way that the compiler cannot remove, or take no argument."
    );
    Stop::new(Status::Error, message)
}
