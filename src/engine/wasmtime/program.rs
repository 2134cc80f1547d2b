//! wasmtime, in any configuration.

mod assemblyscript;
mod collector;
mod command;
mod component;
mod component_call;
mod component_link;
mod engine;
mod export;
mod host;
mod layout;
mod link;
mod phases;
mod plugin;
mod preload;
mod reports;

pub use engine::{check_flags, compile, stack_bytes};

use super::Program;
use super::output::Outputs;
use super::protocol::{Answer, Ending, Fault, Job, Purpose, Reply, Request, Survey, Wasm};
use crate::inspect::Drive;
use std::ops::Range;
use wasmtime::{Store, WasmBacktrace};
use wasmtime_wasi::I32Exit;

pub(super) fn program(
    job: &Job,
    flags: &str,
    is_compiled: bool,
    wasm: &Wasm,
    outputs: &Outputs,
) -> Result<Box<dyn Program>, Fault> {
    match job.purpose {
        Purpose::Collections => collector::watch(),
        Purpose::Instances(_) => crate::os::allow_many_files(),
        _ => {}
    }
    let loader = engine::Loader::new(flags, job.purpose, is_compiled)?;
    let world = host::World::new(job, outputs);
    let is_hosted = job.drive.passes_bytes() || job.times_instances;
    if wasm.is_component {
        let program = component::ComponentProgram::new(job, wasm, loader, world)?;
        return Ok(match is_hosted && matches!(job.drive, Drive::ComponentExport { .. }) {
            true => Box::new(component::ComponentPlugin::new(program, job, outputs)),
            false => Box::new(program),
        });
    }
    let core = link::Core::new(wasm, loader, world)?;
    Ok(match &job.drive {
        Drive::Export(export) if is_hosted => {
            Box::new(plugin::PluginProgram::new(job, core, export, outputs)?)
        }
        Drive::Export(export) => {
            Box::new(export::ExportProgram::new(core, export, job.rules.clone()))
        }
        _ => Box::new(command::CommandProgram::new(core, job)),
    })
}

fn answer_without_instance(request: &Request, loader: &engine::Loader, wasm: &Wasm) -> Reply {
    match request {
        Request::Layout { calls } => layout::of(loader, wasm, calls),
        Request::Phase { phase } => phases::run(loader, wasm, Some(*phase)),
        _ => phases::run(loader, wasm, None),
    }
}

fn survey(
    store: &Store<host::Host>,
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
fn ending_of(error: &wasmtime::Error) -> Ending {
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
fn call_fault(error: wasmtime::Error) -> Fault {
    Fault::Deviated { ending: ending_of(&error), call: 1 }
}

/// What an error from instantiating or from one-time set-up means.
fn load_fault(error: wasmtime::Error) -> Fault {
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
fn answer(
    meter: &super::timer::Meter,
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
