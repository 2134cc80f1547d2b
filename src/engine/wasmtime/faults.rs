//! What an error from running wasm means.

use crate::inspect::driver::{DRIVER, SUPPLIER};
use crate::worker::protocol::{Ending, Fault};
use wasmtime::WasmBacktrace;
use wasmtime_wasi::I32Exit;

/// Carries a fault of ours out through the guest's frames.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
struct Carried(Fault);

/// A trap gets the guest's backtrace on its way out.
#[cold]
pub fn into_error(fault: Fault) -> wasmtime::Error {
    match fault {
        Fault::Deviated { ending: Ending::Trapped(cause), .. } => wasmtime::Error::msg(cause),
        other => Carried(other).into(),
    }
}

#[cold]
pub fn of_call(error: wasmtime::Error) -> Fault {
    if let Some(Carried(fault)) = error.downcast_ref() {
        return fault.clone();
    } else if let Some(I32Exit(code)) = error.downcast_ref() {
        return Fault::Deviated { ending: Ending::Exited(*code), call: 1 };
    }
    let cause = error.root_cause().to_string();
    let backtrace =
        error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
    let frames = backtrace.lines().skip(1).map(str::trim);
    let frames = frames.filter(|line| {
        !(line.contains(DRIVER) || line.contains(SUPPLIER) || line.starts_with("note:"))
    });
    let lines: Vec<&str> =
        [cause.trim_start_matches("wasm trap: ")].into_iter().chain(frames).collect();
    Fault::trap(lines.join("\n"))
}

/// For instantiating, and for one-time set-up.
pub fn of_load(error: wasmtime::Error) -> Fault {
    if error.is::<wasmtime::Trap>() || error.is::<WasmBacktrace>() || error.is::<I32Exit>() {
        return of_call(error).numbered(0);
    }
    let cause = format!("{error:#}");
    let next = match cause.contains("mmap failed") {
        true => {
            "Raise `ulimit -v`, or define an engine with `-O \
             memory-reservation=0,memory-reservation-for-growth=0`"
        }
        false if cause.contains("--limit") => "Check that it should need so much",
        false => "Check its imports against the manual's",
    };
    Fault::Error(format!("cannot instantiate it: {cause}. {next}"))
}
