//! The child process that holds one variant.

mod batch;
pub mod events;
mod fault;
pub mod host;
mod job;
pub mod operation;
pub mod output;
mod program;
pub mod protocol;
pub mod returned;
pub mod sampler;
mod scatter;
pub mod tally;
mod tick;
pub mod timer;
mod timing;
pub mod valgrind;
mod watchers;

pub use program::Program;

use crate::limits::{self, Limit};
use crate::os;
use anyhow::{Result, anyhow};
use batch::Caller;
use output::Outputs;
use protocol::{
    Ask, CodeSizes, Compile, Encoded, Fault, Job, PADDING_VARIABLE, Purpose, Request, Setup,
};
use scatter::Scatter;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

pub type MakeProgram = fn(&Job, &Outputs) -> Result<Box<dyn Program>, Fault>;

/// What the engines add to a worker.
#[derive(Clone, Copy)]
pub struct Engines {
    pub program: MakeProgram,
    pub compile: fn(&Compile) -> Result<CodeSizes, Fault>,
}

pub fn main(engines: Engines) -> Result<()> {
    os::die_with_parent();
    let changed = std::env::var(limits::VARIABLE).unwrap_or_default();
    limits::set(changed.split(' ').filter_map(|word| limits::parse(word).ok()).collect());
    os::be_expendable();
    let padding = std::env::var_os(PADDING_VARIABLE).map_or(0, |padding| padding.len());
    for variable in [PADDING_VARIABLE, limits::VARIABLE] {
        // SAFETY: no other thread reads the environment yet.
        unsafe { std::env::remove_var(variable) };
    }
    serve(Scatter::by(padding), engines)
}

fn serve(mut scatter: Scatter, engines: Engines) -> Result<()> {
    // The copy is closed on exec, so a twin's children cannot keep the socket open.
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut caller = None;
    for line in BufReader::new(&socket).lines() {
        let request = serde_json::from_str(&line?)?;
        let ends_instance = matches!(request, Request::Replace(_));
        let Encoded { is_fault, mut line } = scatter.run(|| handle(request, &mut caller, engines));
        if ends_instance {
            scatter.renew();
        }
        if is_fault {
            os::flush_c_streams();
        }
        line.push(b'\n');
        (&socket).write_all(&line)?;
    }
    Ok(())
}

fn handle(request: Request, caller: &mut Option<Caller>, engines: Engines) -> Encoded {
    match (request, caller) {
        (Request::Compile(asked), _) => asked.reply((engines.compile)(&asked)),
        (Request::Start(asked), caller) => {
            asked.reply(start(&asked.job, engines).map(|started| *caller = Some(started)))
        }
        (Request::Load(asked), Some(caller)) => asked.reply(caller.program.load(asked.recompile)),
        (Request::Call(asked), Some(caller)) => asked.reply(caller.call()),
        (Request::Batch(asked), Some(caller)) => asked.reply(caller.batch(&asked)),
        (Request::SampleEvery(asked), _) => {
            sampler::set_interval(asked.interval_ns);
            asked.reply(Ok(()))
        }
        (request, Some(caller)) => caller.program.answer(request),
        (_, None) => Encoded::fault(anyhow!("the worker has not been started").into()),
    }
}

fn start(job: &Job, engines: Engines) -> Result<Caller, Fault> {
    os::limit_files(largest_file(job));
    os::confine_writes(&job.folder.path());
    watchers::install(job.purpose);
    if job.purpose == Purpose::FastClock {
        timer::distrust_guest_clock();
    }
    let outputs = Outputs::new(&job.returned.path())?;
    let caller = Caller::new(job.clone(), (engines.program)(job, &outputs)?, outputs);
    rustix::stdio::dup2_stdin(job.open_stdin()?)?;
    if job.purpose.samples_memory() {
        os::settle_memory();
    }
    if job.purpose == Purpose::Massif {
        valgrind::massif_writes("snapshot", "baseline");
    }
    Ok(caller)
}

/// The kernel counts the image of a module's initial memory as a file too. That takes up to 16 MiB,
/// or twice the module's data.
fn largest_file(job: &Job) -> u64 {
    let module_bytes = match &job.setup {
        Setup::Wasmtime { wasm, .. } => wasm.module.path().metadata().map_or(0, |own| own.len()),
        _ => 0,
    };
    Limit::Output.get().saturating_add(1).max(32 << 20).max(3 * module_bytes)
}

/// Runs a command with the job's input. It inherits the worker's output, folder and environment.
pub fn observe(
    command: &mut std::process::Command,
    job: &Job,
    sampler: Option<os::Sampler>,
) -> Result<os::Observed, Fault> {
    os::run_observed(command.stdin(job.open_stdin()?), job.purpose == Purpose::Memory, sampler)
        .map_err(|error| {
            Fault::Error(format!(
                "cannot run it: {error}. Check that it was built for this machine"
            ))
        })
}
