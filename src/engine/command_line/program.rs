//! Another runtime, started by its command line.

mod command_line;
mod component;
mod core_module;
mod last_words;
mod process;

pub use command_line::MODULE;

use super::Program;
use super::output::Outputs;
use super::protocol::{Fault, Job, OnRuntime};

pub(super) fn program(
    job: &Job,
    code: &OnRuntime,
    outputs: &Outputs,
) -> Result<Box<dyn Program>, Fault> {
    code.command_line.require_room_for(&job.guest, code.opens_files)?;
    Ok(match code.mark {
        Some(mark) => Box::new(core_module::CoreModule::new(job, code, mark, outputs)),
        None => Box::new(component::Component::new(job, code, outputs)),
    })
}
