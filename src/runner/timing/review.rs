//! Reads a case's own warm-up and pauses from the pilot's calls.
//!
//! Workers are short-lived and all start from the same state. Unless rounds are fitted to a pause
//! such as a collection every hundredth call, each would miss it, or meet it at the same point,
//! and all would agree on a wrong time. Noise looks like warm-up and pauses too, but it does not
//! strike a second worker at the same calls.

use super::calibrate::Probe;
use crate::runner::Stop;
use crate::runner::session::{Build, Session};
use crate::stats::{Course, Stretch};
use crate::worker::protocol::{Purpose, Timing};

#[derive(Debug, Clone, Copy)]
pub struct Habits {
    pub warmup_ops: u64,
    /// It pauses every so many operations.
    pub period_ops: Option<u64>,
}

pub fn habits(probe: &mut Probe, batch_ops: u64) -> Result<Habits, Stop> {
    let mut course = Course::of(&stretches(&probe.history));
    // So short a warm-up costs less than confirming it would.
    if course.cold_ops > batch_ops || !course.pauses.is_empty() {
        let mut session =
            Session::loaded(&probe.session.prepared, Purpose::Time, Build::Compiled(0))?;
        let mut second = Probe { history: vec![session.call()?.timing], session };
        course = course_of_both(probe, &mut second)?;
        if let [only] = course.pauses[..] {
            while probe.ops() < only * 9 / 4 {
                probe.batch(batch_ops)?;
            }
            course = course_of_both(probe, &mut second)?;
        }
    }
    Ok(match course.pauses[..] {
        [] => Habits { warmup_ops: course.cold_ops, period_ops: None },
        // What comes only once is part of warming up.
        [only] => Habits { warmup_ops: only, period_ops: None },
        [first, .., last] => Habits {
            warmup_ops: course.cold_ops,
            period_ops: Some((last - first) / (course.pauses.len() as u64 - 1)),
        },
    })
}

/// Has the second worker catch up, and takes the quicker of the two at every point.
fn course_of_both(first: &Probe, second: &mut Probe) -> Result<Course, Stop> {
    for timing in &first.history[second.history.len()..] {
        second.batch_as(timing.ops, !timing.singles.is_empty())?;
    }
    let pairs = stretches(&first.history).into_iter().zip(stretches(&second.history));
    Ok(Course::of(
        &pairs.map(|(one, other)| Stretch { ns: one.ns.min(other.ns), ..one }).collect::<Vec<_>>(),
    ))
}

/// The time per operation as a worker goes on, in steps that grow by half each.
pub fn curve(history: &[Timing]) -> Vec<(u64, f64)> {
    let (mut points, mut ops, mut step) = (Vec::new(), 0, Stretch { ops: 0, ns: 0.0 });
    for stretch in stretches(history) {
        step = Stretch { ops: step.ops + stretch.ops, ns: step.ns + stretch.ns };
        if 2 * step.ops >= ops {
            ops += step.ops;
            points.push((ops, step.ns.max(1.0) / step.ops.max(1) as f64));
            step = Stretch { ops: 0, ns: 0.0 };
        }
    }
    points
}

/// Single calls where they were kept, and otherwise batches.
fn stretches(history: &[Timing]) -> Vec<Stretch> {
    let split = |timing: &Timing| match timing.singles.as_slice() {
        [] => vec![Stretch { ops: timing.ops, ns: timing.ns as f64 }],
        singles => singles.iter().map(|ns| Stretch { ops: 1, ns: *ns as f64 }).collect(),
    };
    history.iter().flat_map(split).collect()
}
