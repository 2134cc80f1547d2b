//! The worker's half: a core module or a component, ready to be loaded.

use super::compiler::Loader;
use super::component::ComponentOperation;
use super::core::Core;
use super::holder::Holder;
use super::{collector, world};
use crate::worker::operation::InProcess;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job, Purpose, Wasm, WasmKind};
use crate::worker::{Program, host};

pub fn program(
    job: &Job,
    flags: &str,
    is_compiled: bool,
    Wasm { module, kind }: &Wasm,
    outputs: &Outputs,
) -> Result<Box<dyn Program>, Fault> {
    match job.purpose {
        Purpose::Collections => collector::watch(),
        Purpose::Instances(_) => crate::os::allow_many_files(),
        _ => {}
    }
    let loader =
        Loader::new(flags, job.purpose, is_compiled, matches!(kind, WasmKind::Component { .. }))?;
    let world = world::World::new(job, outputs);
    world::enter_runtime()?;
    Ok(match kind {
        WasmKind::Core(driven) => {
            host::install(job, &driven.texts, outputs);
            InProcess::program(
                job,
                Core::new(job, driven, Holder::new(job, module, loader, world))?,
            )
        }
        WasmKind::Component { stub } => {
            host::install(job, &[], outputs);
            InProcess::program(
                job,
                ComponentOperation::new(job, *stub, Holder::new(job, module, loader, world))?,
            )
        }
    })
}
