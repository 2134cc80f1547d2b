//! The child process that holds one variant.

pub mod batch;
pub mod events;
pub mod executions;
pub mod output;
pub mod plugin;
pub mod protocol;
pub mod sampler;
mod scatter;
mod tally;
mod tick;
pub mod timer;
mod timing;
pub mod valgrind;
mod watchers;

use crate::limits::{self, Limit};
use crate::os;
use anyhow::{Result, anyhow};
use batch::Caller;
use output::Outputs;
use protocol::{Answer, Code, Fault, Job, PADDING_VARIABLE, Purpose, Reply, Request, Timing};
use scatter::Scatter;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

/// What one turn of a checking loop and its indirect call cost, in wasm or native code.
pub const LOOP_FLOOR_NS: u64 = 2;

/// Code on an engine. A new engine, or a new way of driving a module, implements this and gets a
/// line in `engine/serve.rs`.
pub trait Program {
    fn load(&mut self, recompile: bool) -> Reply;

    /// One call of `ops` operations, which is 1 unless the export loops by itself.
    fn call(&mut self, ops: u64) -> Reply;

    /// The requests that only some engines know.
    fn answer(&mut self, request: &Request) -> Reply {
        Err(Fault::Unsupported(format!("it has no {request:?}")))
    }

    /// Makes many calls in a loop that checks each result, if this program has such a loop.
    fn repeat(&mut self, _calls: u64, _pace: Pace) -> Option<Result<Timing, Fault>> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// All calls in one span.
    Together,
    /// A span per call, with the hooks outside.
    Singly { keep_each: bool },
}

impl Pace {
    /// How many single times a loop of `calls` has to keep.
    pub fn singles(self, calls: u64) -> u64 {
        if self == (Self::Singly { keep_each: true }) { calls } else { 0 }
    }
}

/// What the engines add to a worker.
#[derive(Clone, Copy)]
pub struct Engines {
    pub program: fn(&Job, &Outputs) -> Result<Box<dyn Program>, Fault>,
    pub compile: fn(&str, Purpose, &[protocol::WirePath]) -> Reply,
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
    let outputs = Outputs::new()?;
    let mut caller = None;
    for line in BufReader::new(&socket).lines() {
        let request = serde_json::from_str(&line?)?;
        let ends_instance = matches!(request, Request::Replace { .. });
        let reply = scatter.run(|| handle(request, &mut caller, &outputs, engines));
        if ends_instance {
            scatter.renew();
        }
        if reply.is_err() {
            os::flush_c_streams();
        }
        let mut message = serde_json::to_vec(&reply)?;
        message.push(b'\n');
        (&socket).write_all(&message)?;
    }
    Ok(())
}

fn handle(
    request: Request,
    caller: &mut Option<Caller>,
    outputs: &Outputs,
    engines: Engines,
) -> Reply {
    match (request, caller) {
        (Request::Compile { flags, purpose, modules }, _) => {
            (engines.compile)(&flags, purpose, &modules)
        }
        (Request::Start(job), caller) => {
            os::limit_files(largest_file(&job));
            os::confine_writes(&job.folder.path());
            watchers::install(job.purpose);
            if job.purpose == Purpose::FastClock {
                timer::distrust_guest_clock();
            }
            let program = (engines.program)(&job, outputs)?;
            rustix::stdio::dup2_stdin(open_stdin(&job)?)?;
            if job.purpose.samples_memory() {
                os::settle_memory();
            }
            if job.purpose == Purpose::Massif {
                valgrind::massif_writes("snapshot", "baseline");
            }
            *caller = Some(Caller::new(*job, program, outputs.clone()));
            Ok(Answer::default())
        }
        (Request::Load { recompile }, Some(caller)) => caller.load(recompile),
        (Request::Call, Some(caller)) => {
            let _ticker = sampler::start()?;
            caller.call()
        }
        (Request::Batch { ops, singly }, Some(caller)) => {
            let _ticker = sampler::start()?;
            caller.batch(ops, singly)
        }
        (Request::SampleEvery { interval_ns }, _) => {
            sampler::set_interval(interval_ns);
            Ok(Answer::default())
        }
        (Request::Executions, _) => {
            Ok(Answer { executions: executions::take(), ..Answer::default() })
        }
        (request, Some(caller)) => caller.answer(&request),
        (_, None) => Err(anyhow!("the worker has not been started").into()),
    }
}

/// The kernel counts the image of a module's initial memory as a file too. That takes up to 16 MiB,
/// or twice the module's data.
fn largest_file(job: &Job) -> u64 {
    let module_bytes = match &job.code {
        Code::Wasmtime { wasm, .. } => wasm.module.path().metadata().map_or(0, |own| own.len()),
        _ => 0,
    };
    Limit::Output.get().saturating_add(1).max(32 << 20).max(3 * module_bytes)
}

pub fn open_stdin(job: &Job) -> std::io::Result<File> {
    File::open(job.guest.stdin.as_ref().map_or("/dev/null".into(), protocol::WirePath::path))
}

/// Runs a command with the job's input. It inherits the worker's output, folder and environment.
pub fn observe(
    command: &mut std::process::Command,
    job: &Job,
    sampler: Option<os::Sampler>,
) -> Result<os::Observed, Fault> {
    os::run_observed(command.stdin(open_stdin(job)?), job.purpose == Purpose::Memory, sampler)
        .map_err(|error| {
            Fault::Error(format!(
                "cannot run it: {error}. Check that it was built for this machine"
            ))
        })
}
