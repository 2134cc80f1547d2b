//! Another runtime, started by its command line.

use super::{component, core_module};
use crate::worker::Program;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Fault, Job, OnRuntime};

pub fn program(job: &Job, code: &OnRuntime, outputs: &Outputs) -> Result<Box<dyn Program>, Fault> {
    code.command_line.require_room_for(&job.guest, code.opens_files)?;
    Ok(match code.mark {
        Some(mark) => Box::new(core_module::CoreModule::new(job, code, mark, outputs)),
        None => Box::new(component::Component::new(job, code, outputs)),
    })
}
