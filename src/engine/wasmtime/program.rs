//! The worker's half: which program drives a job, and what its faults mean.

use super::{collector, command, compiler, component, export, link, plugin, world};
use crate::inspect::Drive;
use crate::worker::Program;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job, Purpose, Wasm};

pub fn program(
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
    let loader = compiler::Loader::new(flags, job.purpose, is_compiled)?;
    let world = world::World::new(job, outputs);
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
