//! Counts fuel in a pass of its own, with nothing in it that varies from run to run.

use super::prepare::Prepared;
use super::session::{Build, Session};
use super::timing::{MOST_OPS, missing_loop};
use super::{Stop, compile};
use crate::record;
use crate::worker::protocol::Purpose;
use std::rc::Rc;

/// The operations that a pass counts, unless they are very long.
pub const USUAL_OPS: u64 = 100;

/// Does nothing on engines that have no fuel. `ops` overrides the number of operations counted.
pub fn count(
    prepared: &Rc<Prepared>,
    record: &mut record::Variant,
    ops: Option<u64>,
) -> Result<(), Stop> {
    let Some((_, wasm)) = prepared.wasmtime() else { return Ok(()) };
    compile::for_fuel(prepared, wasm.module.path())?;
    let mut session = Session::loaded(prepared, Purpose::Fuel, Build::Compiled(0))?;
    let first = session.call()?.timing.fuel;
    let drive = &prepared.job.drive;
    // Every instance of a command does exactly the same. An export's first call may fill tables.
    let (fuel, ops) = if drive.is_command() {
        (first, 1)
    } else {
        let second = session.call()?.timing.fuel;
        let counted = ops.unwrap_or(affordable_ops(second)).min(MOST_OPS);
        if ops.is_none() && counted < USUAL_OPS {
            record.warnings.push(format!(
                "its calls are so long that fuel was counted over only {counted}; if they differ \
                 from each other, use `compare --metric fuel --iterations {USUAL_OPS}`"
            ));
        }
        let more = if drive.loops_itself() {
            // What the call costs besides its loop drops out of the difference, as it does out of
            // the time.
            let more = session.batch(1 + counted, false)?.fuel.saturating_sub(second);
            Some(more)
                .filter(|more| *more > 0)
                .ok_or_else(|| missing_loop(prepared, "its fuel is the same for any n"))?
        } else {
            second
                + (1..counted)
                    .map(|_| Ok(session.call()?.timing.fuel))
                    .sum::<Result<u64, Stop>>()?
        };
        (more, counted)
    };
    let counts = record.counts.get_or_insert_default();
    (counts.fuel_per_op, counts.fuel_ops) = (Some(fuel as f64 / ops as f64), Some(ops));
    Ok(())
}

/// It follows from fuel and not from time, so that it too is the same on every machine.
pub fn affordable_ops(fuel_per_op: u64) -> u64 {
    match fuel_per_op {
        ..=200_000_000 => USUAL_OPS,
        200_000_001..=2_000_000_000 => 10,
        _ => 1,
    }
}
