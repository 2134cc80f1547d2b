//! What a wasmtime error or instance has to say.

use super::{collector, compiler, layout, phases, world};
use crate::worker::protocol::{Answer, Ending, Fault, Reply, Request, Survey, Wasm};
use std::ops::Range;
use wasmtime::{Store, WasmBacktrace};
use wasmtime_wasi::I32Exit;

pub fn answer_without_instance(request: &Request, loader: &compiler::Loader, wasm: &Wasm) -> Reply {
    match request {
        Request::Layout { calls } => layout::of(loader, wasm, calls),
        Request::Phase { phase } => phases::run(loader, wasm, Some(*phase)),
        _ => phases::run(loader, wasm, None),
    }
}

pub fn survey(
    store: &Store<world::Host>,
    memories: Option<Vec<Range<u64>>>,
    code: Range<*const u8>,
) -> Answer {
    let survey = Survey {
        memories,
        code: Some(code.start.addr() as u64..code.end.addr() as u64),
        table_bytes: store.data().table_elements.saturating_mul(size_of::<usize>() as u64),
        gc_heap_bytes: store.gc_heap_capacity() as u64,
        collections: collector::collections(),
    };
    Answer { survey: Some(survey), ..Answer::default() }
}

/// What an error from running wasm means.
pub fn ending_of(error: &wasmtime::Error) -> Ending {
    if let Some(I32Exit(code)) = error.downcast_ref() {
        return Ending::Exited(*code);
    }
    let cause = error.root_cause().to_string();
    let backtrace =
        error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
    let frames = backtrace.lines().skip(1).map(str::trim);
    let frames =
        frames.filter(|line| !line.contains("wasmbench-driver") && !line.starts_with("note:"));
    let lines: Vec<&str> =
        [cause.trim_start_matches("wasm trap: ")].into_iter().chain(frames).collect();
    Ending::Trapped(lines.join("\n"))
}

#[cold]
pub fn call_fault(error: wasmtime::Error) -> Fault {
    Fault::Deviated { ending: ending_of(&error), call: 1 }
}

/// What an error from instantiating or from one-time set-up means.
pub fn load_fault(error: wasmtime::Error) -> Fault {
    if error.is::<wasmtime::Trap>() || error.is::<WasmBacktrace>() || error.is::<I32Exit>() {
        return Fault::Deviated { ending: ending_of(&error), call: 0 };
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

/// A trap says more than the timer that it left in disorder.
pub fn answer(
    meter: &crate::worker::timer::Meter,
    ops: u64,
    ending: Ending,
    linear_bytes: u64,
) -> Result<Answer, Fault> {
    let timing = match (meter.finish(ops), &ending) {
        (Err(_), Ending::Trapped(_) | Ending::Exited(1..)) => Default::default(),
        (timing, _) => timing?,
    };
    Ok(Answer {
        ending: Some(ending),
        timing,
        linear_bytes: Some(linear_bytes),
        ..Answer::default()
    })
}
