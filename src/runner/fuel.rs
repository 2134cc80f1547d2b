//! Counts fuel in a pass of its own, with nothing in it that varies from run to run.

use super::Stop;
use super::prepare::Prepared;
use super::session::{self, Build, Session};
use crate::record::Counts;
use crate::worker::protocol::Purpose;
use std::rc::Rc;

/// The most operations that a pass makes.
pub const MOST_OPS: u64 = 100;

/// `None` on engines that have no fuel. `ops` overrides the number of operations counted, which
/// otherwise follows from the fuel of the first call.
pub fn count(prepared: &Rc<Prepared>, ops: Option<u64>) -> Result<Option<Counts>, Stop> {
    let Some((_, wasm)) = prepared.wasmtime() else { return Ok(None) };
    session::compile_files(prepared, Purpose::Fuel, vec![wasm.module.clone()])?;
    let mut session = Session::loaded(prepared, Purpose::Fuel, Build::Compiled(0))?;
    let first = session.call()?.timing.fuel;
    let drive = &prepared.job.drive;
    let ops = match (ops, first) {
        // Every instance of a command does exactly the same.
        _ if drive.is_command() => return Ok(Some(counts(first, 1))),
        (Some(ops), _) => ops,
        (None, ..=2_000_000) => MOST_OPS,
        (None, ..=20_000_000) => 10,
        (None, _) => 1,
    };
    if !drive.loops_itself() {
        let fuel = (0..ops).map(|_| Ok(session.call()?.timing.fuel)).sum::<Result<u64, Stop>>()?;
        return Ok(Some(counts(fuel, ops)));
    }
    // What the call costs besides its loop drops out of the difference, as it does out of the time.
    let (one, more) =
        (session.batch(1, false)?.fuel, session.batch(1 + ops.min(1 << 30), false)?.fuel);
    if more <= one {
        return Err(super::timing::missing_loop(prepared, "its fuel is the same for any n"));
    }
    Ok(Some(counts(more - one, ops)))
}

fn counts(fuel: u64, ops: u64) -> Counts {
    Counts { fuel_per_op: Some(fuel as f64 / ops as f64), fuel_ops: Some(ops) }
}

/// About how many operations [`count`] makes in a case whose operation takes this long.
pub fn likely_ops(ns_per_op: f64) -> f64 {
    // Few guests that compute burn less than one unit per nanosecond.
    if ns_per_op < 2e6 { MOST_OPS as f64 } else { 10.0 }
}
