//! An executable as the twin of a WASI command: a process per call, timed from entry to exit.

use crate::worker::protocol::{Called, Fault, Held, Job, Span, Timing};
use crate::worker::{Program, observe, sampler};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

/// What resuming and stopping the traced process adds to its time.
const TRACING_FLOOR_NS: u64 = 5_000;

pub struct Executable {
    job: Job,
    path: PathBuf,
}

impl Executable {
    pub fn new(job: &Job, path: PathBuf) -> Self {
        Self { job: job.clone(), path }
    }
}

impl Program for Executable {
    fn call(&mut self, ops: u64) -> Result<Called, Fault> {
        let mut command = Command::new(&self.path);
        if let [name, args @ ..] = self.job.guest.args.as_slice() {
            command.arg0(name).args(args);
        }
        let mut samples = sampler::OfChild::default();
        let mut add = |pid, registers| samples.add(pid, registers);
        let observed =
            observe(&mut command, &self.job, sampler::interval_ns().map(|ns| (ns, &mut add as _)))?;
        let whole_ns = observed.whole_ns;
        let timing = match observed.program {
            Some(usage) => {
                let timing = Timing::of(ops, Span::new(usage.wall_ns, usage.cpu_ns), &[], usage);
                let startup_ns = whole_ns.saturating_sub(usage.wall_ns);
                Timing {
                    startup_ns,
                    total_ns: timing.total_ns + startup_ns,
                    floor_ns: TRACING_FLOOR_NS,
                    ..timing
                }
            }
            None => Timing { includes_startup: true, ..Timing::by_wall(ops, whole_ns) },
        };
        let timing = Timing { stacks: samples.take(), ..timing };
        let held = Held { footprint: observed.footprint, ..Held::default() };
        Ok(Called { held, ..Called::new(observed.status.into(), timing) })
    }
}
