//! Runs a component as a command, and times the whole process.

use super::last_words::LastWords;
use crate::os;
use crate::record::Phase;
use crate::worker::Program;
use crate::worker::output::Outputs;
use crate::worker::protocol::{Called, Ending, Fault, Guest, Job, OnRuntime, Timing, WirePath};
use anyhow::Context;

pub struct Component {
    job: Job,
    code: OnRuntime,
    outputs: Outputs,
}

impl Component {
    pub fn new(job: &Job, code: &OnRuntime, outputs: &Outputs) -> Self {
        Self { job: job.clone(), code: code.clone(), outputs: outputs.clone() }
    }

    fn run(&self, component: &WirePath, guest: Option<&Guest>) -> Result<(LastWords, u64), Fault> {
        let OnRuntime { command_line, opens_files, .. } = &self.code;
        let mut command =
            command_line.command(&component.path(), guest, *opens_files, &self.job.folder.path());
        let started_ns = os::wall_ns();
        let status = command
            .stdin(self.job.open_stdin()?)
            .status()
            .with_context(|| format!("cannot start {}", command_line.program.path().display()))?;
        let ns = os::wall_ns() - started_ns;
        let mut printed = Vec::new();
        if !status.success() {
            self.outputs.0[1].read(|all| all.read_to_end(&mut printed))?;
        }
        Ok((LastWords { status, printed: String::from_utf8_lossy(&printed).into_owned() }, ns))
    }
}

impl Program for Component {
    fn call(&mut self, ops: u64) -> Result<Called, Fault> {
        let (words, ns) = self.run(&self.code.module, Some(&self.job.guest))?;
        // A refusal would otherwise pass for the component's own exit code.
        if !words.status.success() && !self.run(&self.code.empty_module, None)?.0.status.success() {
            return Err(Fault::Unsupported(format!("it runs no components. The runtime {words}")));
        }
        // A component can exit only with 0 or 1.
        let trap = words.trap().filter(|_| words.status.code() != Some(1));
        let timing = Timing { includes_startup: true, ..Timing::by_wall(ops, ns) };
        let called = Called::new(trap.map_or(words.status.into(), Ending::Trapped), timing);
        Ok(Called { phase_ns: [(Phase::FirstResult, ns)].into(), ..called })
    }
}
