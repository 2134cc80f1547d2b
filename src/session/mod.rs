//! A live worker of one variant, whose calls are judged as they come back.

pub mod compile;
pub mod copies;
mod process;
mod surroundings;

pub use process::Wrapper;
pub use surroundings::require_room;

use crate::engine::{Compilation, Valgrind};
use crate::inspect::exchange::Flaw;
use crate::inspect::instrument::JAVASCRIPT;
use crate::inspect::ownership::Ownership;
use crate::inspect::script::Nodes;
use crate::judge::{Call, Evidence, describe};
use crate::limits::Limit;
use crate::os::{self, Silence};
use crate::prepare::{self, Placement, Prepared};
use crate::record::Status;
use crate::stop::Stop;
use crate::suite::expectation::Expected;
use crate::worker::protocol::{
    self, Ask, Batch, Called, Ending, Fault, Held, Instantiate, Load, Pace, Purpose, Replace,
    Request, Start, Timing, WirePath,
};
use crate::worker::tally::Log;
use crate::{files, inspect};
use process::Worker;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use surroundings::UserFiles;

/// The most that a batch's deadline grows by for its further calls.
const LONGEST_BATCH: Duration = Duration::from_secs(600);
/// Added to the timeout where loading includes compiling.
const COMPILE_TIME_PER_BYTE: Duration = Duration::from_micros(20);

const VALGRIND_SLOWDOWN: u32 = 50;
/// What an engine may hold besides its guest's memory.
const RUNTIME_BYTES: u64 = 256 << 20;

pub struct Session {
    pub prepared: Arc<Prepared>,
    pub worker: Worker,
    compiles_on_load: bool,
    /// Only then does the limit on memory apply to the whole worker.
    holds_one_guest: bool,
    /// What the timeout is multiplied by.
    slowdown: u32,
    /// As they were before the worker, until its first call has shown that it leaves them so.
    user_files: Option<UserFiles>,
    /// Of the live instance.
    pub calls: u64,
    /// The slowest that an operation has been, for the deadline of a batch.
    op_cost: Duration,
    /// The guest has used the timer.
    was_controlled: bool,
    /// For a worker that does not add its events up.
    log: Log,
    nodes: Nodes,
    counts_fuel: bool,
}

/// Which code a worker loads.
#[derive(Debug, Clone, Copy)]
pub enum Build {
    /// A placement that has been compiled, on an engine that compiles ahead.
    Placed(Placement),
    /// The copy that counts its instructions, compiled for fuel.
    Instrumented,
    /// The module itself, which the worker compiles.
    Source,
}

impl Build {
    pub const COMPILED: Self = Self::Placed(Placement::AsCompiled);

    pub fn cheapest(prepared: &Prepared) -> Self {
        if prepared.compiled.get().is_some() { Self::COMPILED } else { Self::Source }
    }
}

impl Session {
    fn spawn(prepared: &Arc<Prepared>, wrapper: Option<&Wrapper>) -> Result<Self, Stop> {
        let (job, no_variables) = (&prepared.job, BTreeMap::new());
        let folder =
            prepared.workspace.as_ref().map_or(prepared.case.folder(), |workspace| &workspace.root);
        let env = if prepared.abilities.is_sandboxed { &no_variables } else { &job.guest.env };
        let stack_bytes = prepared.abilities.stack_bytes;
        let worker = Worker::spawn(prepared.folder.path(), folder, env, wrapper, stack_bytes)
            .map_err(|error| {
                prepared.error(anyhow::Error::from(error).context("cannot start a worker"))
            })?;
        Ok(Self {
            prepared: Arc::clone(prepared),
            worker,
            compiles_on_load: false,
            holds_one_guest: false,
            slowdown: 1,
            user_files: UserFiles::at_risk_from(prepared),
            calls: 0,
            op_cost: Duration::ZERO,
            was_controlled: false,
            log: Log::default(),
            nodes: Nodes::default(),
            counts_fuel: false,
        })
    }

    /// A worker with its engine ready and nothing loaded.
    pub fn start(prepared: &Arc<Prepared>, purpose: Purpose, build: Build) -> Result<Self, Stop> {
        Self::start_under(None, prepared, purpose, build)
    }

    pub fn start_under(
        wrapper: Option<&Wrapper>,
        prepared: &Arc<Prepared>,
        purpose: Purpose,
        build: Build,
    ) -> Result<Self, Stop> {
        // If the trial fails, the real call will show why.
        let ownership = *prepared
            .ownership
            .get_or_init(|| Self::find_ownership(prepared, build).unwrap_or_default());
        Self::start_with(wrapper, prepared, purpose, build, ownership)
    }

    /// In a worker of its own, since it leaves the guest with blocks that nobody frees.
    fn find_ownership(prepared: &Arc<Prepared>, build: Build) -> Option<Ownership> {
        prepared.job.drive.export()?.exchange.as_ref()?;
        let purpose =
            if matches!(build, Build::Instrumented) { Purpose::Fuel } else { Purpose::Time };
        let mut session =
            Self::start_with(None, prepared, purpose, build, Ownership::UNKNOWN).ok()?;
        session.load(false).ok()?;
        let blocks =
            (0..Ownership::OPERATIONS).map(|_| Some(session.bare_call().ok()?.timing.blocks));
        Some(Ownership::of(&blocks.collect::<Option<Vec<_>>>()?))
    }

    fn start_with(
        mut wrapper: Option<&Wrapper>,
        prepared: &Arc<Prepared>,
        purpose: Purpose,
        build: Build,
        ownership: Ownership,
    ) -> Result<Self, Stop> {
        let mut job = Box::new(prepared.job.clone());
        (job.purpose, job.ownership) = (purpose, ownership);
        job.times_instances &= ownership != Ownership::UNKNOWN;
        let compiled = match build {
            Build::Placed(placement) => Some(prepared.placed_path(placement)),
            Build::Instrumented => Some(prepared.instrumented_path()),
            Build::Source => None,
        };
        if let Some(module) = &compiled {
            job.setup.use_compiled(module);
        }
        let wraps_program = prepared.abilities.valgrind == Valgrind::Program;
        if let Some(Wrapper { program, args, .. }) = wrapper.take_if(|_| wraps_program) {
            job.run_under(program, args);
        }
        if purpose == Purpose::Fuel {
            // Copying its own name costs a guest fuel, which must not depend on the file's name.
            job.guest.args[0] = "module.wasm".into();
            job.setup.use_copies(&copies::known(prepared));
        }
        let mut session = Self::spawn(prepared, wrapper)?;
        session.counts_fuel = purpose == Purpose::Fuel;
        let is_under_valgrind = matches!(purpose, Purpose::Cachegrind | Purpose::Massif);
        session.slowdown = if is_under_valgrind { VALGRIND_SLOWDOWN } else { 1 };
        session.compiles_on_load = match prepared.abilities.compilation {
            Compilation::Never => false,
            Compilation::OnLoad => true,
            Compilation::Ahead => compiled.is_none(),
        };
        session.holds_one_guest = !is_under_valgrind && !matches!(purpose, Purpose::Instances(_));
        session.restore_files()?;
        job.returned = WirePath::new(&session.worker.returned);
        session.ask_engine(Start { job })?;
        Ok(session)
    }

    pub fn loaded(prepared: &Arc<Prepared>, purpose: Purpose, build: Build) -> Result<Self, Stop> {
        let mut session = Self::start(prepared, purpose, build)?;
        session.load(false)?;
        Ok(session)
    }

    pub fn load(&mut self, recompile: bool) -> Result<Held, Stop> {
        let source = self.prepared.module.as_ref().filter(|_| self.compiles_on_load);
        let size = source.and_then(|module| module.metadata().ok());
        let allowance = COMPILE_TIME_PER_BYTE * size.map_or(0, |size| size.len() as u32);
        let allowance = allowance.min(Duration::from_secs(Limit::Compile.get()));
        (self.calls, self.op_cost) = (0, Duration::ZERO);
        let held = self.ask(Load { recompile }, self.timeout(allowance), 0)?;
        if let Some(Expected::Refusal(_)) =
            self.prepared.workload.expectation.as_ref().map(|expectation| &expectation.ending)
        {
            let message = format!(
                "expected it to be refused, but it loads\nCorrect {} or its .result file.",
                self.prepared.shown
            );
            return Err(Stop::new(Status::Wrong, message));
        }
        Ok(held)
    }

    /// Replaces the instance with a new one, whose code lies elsewhere if the engine can move it.
    pub fn renew(&mut self, placement: Placement) -> Result<(), Stop> {
        if self.prepared.abilities.compilation == Compilation::Ahead {
            let module = WirePath::new(&self.prepared.placed_path(placement));
            self.ask_engine(Replace { module })?;
        }
        self.restore_files()?;
        self.load(false).map(drop)
    }

    /// Whether the instance has yet to make the call that is judged in full.
    pub fn is_unused(&self) -> bool {
        self.calls == 0
    }

    /// Allows for calls that get only a share of their core.
    pub fn share_core_among(&mut self, workers: u32) {
        self.slowdown *= workers;
    }

    /// `None` if the call showed no result at all.
    pub fn evidence(&self, called: &Called) -> Option<Evidence> {
        Evidence::of(&self.prepared, &self.worker.captured, &called.ending)
    }

    /// A request that runs no guest code.
    pub fn ask_engine<R: Ask>(&mut self, request: R) -> Result<R::Reply, Stop> {
        let timeout = Duration::from_secs(Limit::Compile.get()) * self.slowdown;
        self.ask(request, Some(timeout), 0).map_err(|stop| match stop.status {
            Status::TimedOut => Stop {
                message: format!(
                    "{}: compiling it is past {}",
                    self.prepared.shown,
                    Limit::Compile.advice()
                ),
                ..stop
            },
            _ => stop,
        })
    }

    /// Returns the nanoseconds that it took.
    pub fn instantiate(&mut self) -> Result<u64, Stop> {
        Ok(self.ask(Instantiate {}, self.timeout(Duration::ZERO), 0)?.ns)
    }

    /// One operation, not yet judged.
    pub fn bare_call(&mut self) -> Result<Called, Stop> {
        if self.prepared.job.drive.is_command() {
            self.restore_files()?;
        }
        let called = self.ask(protocol::Call {}, self.timeout(Duration::ZERO), 1);
        if let Some(files) = self.user_files.take() {
            files.require_unchanged(&self.prepared)?;
        }
        let mut called = called?;
        self.note(&mut called.timing, 1)?;
        Ok(called)
    }

    fn note(&mut self, timing: &mut Timing, ops: u64) -> Result<(), Stop> {
        self.was_controlled |= timing.was_controlled;
        self.op_cost = Duration::from_nanos(timing.total_ns / ops + 1);
        if !timing.new_modules.is_empty() {
            copies::note(&self.prepared, &timing.new_modules)
                .map_err(|error| self.prepared.error(error))?;
            if self.counts_fuel {
                return Err(self
                    .prepared
                    .error(anyhow::anyhow!("it compiled a module that is not counted")));
            }
        }
        for (address, start, end, times) in timing.coverage.drain(..) {
            let nodes = self.nodes.between(&address, start, end) as i64;
            // The sum is never negative, though some of its terms are.
            timing
                .counts
                .0
                .get_mut(JAVASCRIPT)
                .into_iter()
                .for_each(|sum| *sum = sum.wrapping_add_signed(times * nodes));
        }
        if !timing.events.is_empty() {
            timing.events.drain(..).for_each(|(ns, event)| self.log.add(ns, event));
            timing.tally = Some(
                self.log.take().map_err(|misuse| self.prepared.error(anyhow::anyhow!(misuse)))?,
            );
        }
        if let Some(tally) = &mut timing.tally {
            tally.bytes_per_op = tally.bytes_per_op.or(self.prepared.payload_bytes);
        }
        Ok(())
    }

    /// One operation, judged in full. A worker's first must be made this way.
    pub fn call(&mut self) -> Result<Called, Stop> {
        let called = self.bare_call()?;
        let when = format!("call {}", self.calls);
        self.ended(&called.ending, &when).judge().map_err(|stop| self.or_full_disk(stop))?;
        Ok(called)
    }

    /// Whether it is to be warmed up by the clock after its first call. The user's count wins.
    pub fn must_settle(&self) -> bool {
        self.prepared.abilities.must_settle
            && self.prepared.case.settings.warmup_iterations.is_none()
    }

    pub fn batch(&mut self, ops: u64, singly: bool) -> Result<Timing, Stop> {
        let (drive, expectation) = (&self.prepared.job.drive, &self.prepared.workload.expectation);
        let is_one_call = drive.loops_itself() && !singly;
        let checks_files =
            expectation.as_ref().is_some_and(|expectation| !expectation.files.is_empty());
        let is_harness = self.prepared.abilities.times_itself;
        if self.prepared.workspace.is_some()
            && (drive.is_command() || checks_files)
            && !is_one_call
            && !is_harness
        {
            // Only we can check and restore the files.
            let mut total = Timing::default();
            for _ in 0..ops {
                let timing = self.call()?.timing;
                total.add(Timing {
                    singles: singly.then_some(timing.ns).into_iter().collect(),
                    ..timing
                });
            }
            return Ok(total);
        }
        // The timeout is for one call; the others get what they usually take, with room to spare.
        let allowance = self.op_cost.mul_f64(4.0 * (ops - 1) as f64).min(LONGEST_BATCH);
        let (calls, n) = if is_one_call { (1, ops) } else { (ops, 1) };
        let pace = self.pace(singly);
        let mut timing =
            self.ask(Batch { calls, n, pace, keeps_each: singly }, self.timeout(allowance), calls)?;
        self.note(&mut timing, ops)?;
        // A guest that has only now used the timer could not stop it.
        if pace != self.pace(singly) { self.batch(ops, singly) } else { Ok(timing) }
    }

    /// The cheapest that still checks every call.
    fn pace(&self, singly: bool) -> Pace {
        let (drive, [prints, prints_errors, _]) =
            (&self.prepared.job.drive, self.prepared.job.watched);
        let is_command = drive.is_command() && !self.prepared.abilities.times_itself;
        if prints || prints_errors || is_command || drive.loops_itself() {
            Pace::Alone
        } else if singly
            || self.was_controlled
            || drive.export().is_some_and(|export| export.has_hooks_per_call())
        {
            Pace::Singly
        } else {
            Pace::Together
        }
    }

    fn restore_files(&self) -> Result<(), Stop> {
        self.prepared
            .workspace
            .iter()
            .try_for_each(|workspace| workspace.restore())
            .map_err(|error| self.prepared.error(error))
    }

    fn timeout(&self, allowance: Duration) -> Option<Duration> {
        self.prepared
            .case
            .settings
            .call_timeout()
            .map(|timeout| timeout * self.slowdown + allowance)
    }

    fn ended<'a>(&'a self, ending: &'a Ending, when: &'a str) -> Call<'a> {
        Call { prepared: &self.prepared, captured: &self.worker.captured, ending, when }
    }

    /// Sends a request that makes `calls` calls.
    fn ask<R: Ask>(
        &mut self,
        request: R,
        timeout: Option<Duration>,
        calls: u64,
    ) -> Result<R::Reply, Stop> {
        let (request, before): (Request, _) = (request.into(), self.calls);
        self.calls += calls;
        let when = |call: Option<u64>| match (call, calls) {
            (Some(0), _) | (None, 0) => "while loading and setting up".to_owned(),
            (None, 2..) => format!("one of calls {} to {}", before + 1, before + calls),
            (call, _) => format!("call {}", before + call.unwrap_or(1)),
        };
        let prepared = Arc::clone(&self.prepared);
        // What a compiler needs is not the guest's.
        let only_runs_guest =
            calls > 0 || matches!(request, Request::Load(_)) && !self.compiles_on_load;
        let group = (self.holds_one_guest && only_runs_guest).then(|| self.worker.pid());
        let watch = || {
            // wasmtime's limiter sees no shared memory, twin or Node.
            let held = group.map_or(0, os::held_by_group);
            Limit::Memory.check(held.saturating_sub(RUNTIME_BYTES), "its memory")?;
            prepared.workspace.iter().try_for_each(|workspace| workspace.check_size())
        };
        let reply = self.worker.ask(&request, timeout, watch);
        surroundings::require_same_code(&prepared)?;
        let stop = match reply {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(Fault::Deviated { ending, call })) => self.deviation(&ending, &when(Some(call))),
            Ok(Err(Fault::Malformed { flaw, at, length, call })) => Stop::new(
                Status::Wrong,
                format!(
                    "{} ({})\nIn {}. Check that --returns and --allocator suit it.",
                    Flaw::from_repr(flaw as usize).unwrap_or(Flaw::Output).describe(at, length),
                    when(Some(call)),
                    prepared.shown
                ),
            ),
            Ok(Err(Fault::Invalid(cause))) => {
                prepare::invalid(&prepared.shown, prepared.workload.expectation.as_ref(), &cause)
            }
            Ok(Err(Fault::Unsupported(cause))) => unsupported(&prepared, &cause),
            Ok(Err(Fault::Error(cause))) => prepared.error(anyhow::anyhow!(cause)),
            Err(Silence::Died(status)) => match Ending::from(status) {
                Ending::Exited(code) if !prepared.abilities.can_exit_worker => {
                    self.ended(&Ending::Exited(code), &when(None)).worker_failed(code)
                }
                ending => self.deviation(&ending, &when(None)),
            },
            Err(Silence::TimedOut) => Stop::new(
                Status::TimedOut,
                format!(
                    "no result after {:.1} s ({})\nIn {}. Look for an endless loop or a sleep, or \
                     raise --timeout.",
                    timeout.unwrap_or_default().as_secs_f64(),
                    when(None),
                    prepared.shown
                ),
            ),
            Err(Silence::Failed(error)) => prepared.error(error),
            Err(Silence::Interrupted) => Stop::new(Status::Error, "interrupted"),
        };
        Err(self.or_full_disk(stop))
    }

    fn or_full_disk(&self, stop: Stop) -> Stop {
        require_room(&self.prepared).err().unwrap_or(stop)
    }

    fn deviation(&self, ending: &Ending, when: &str) -> Stop {
        let call = self.ended(ending, when);
        let changed = || {
            call.wrong(&format!(
                "the result or output changed between calls, ending with {}",
                describe(ending)
            ))
        };
        let is_set_up = self.calls == 0
            && self.prepared.job.drive.export().is_some_and(|export| export.setup_once.is_some());
        match call.judge() {
            Err(stop) if stop.status == Status::Ok && is_set_up => call.wrong(&format!(
                "expected the fault in a call, but got {} before any",
                describe(ending)
            )),
            // A trap or exit that was expected of every call came only after others had returned.
            Err(stop) if stop.status != Status::Ok || self.op_cost.is_zero() => stop,
            _ => changed(),
        }
    }
}

fn unsupported(prepared: &Prepared, cause: &str) -> Stop {
    // A runtime may have one error for a module that is invalid and for one that it merely lacks.
    for (file, _) in
        prepared.in_place.iter().filter(|(file, _)| files::has_extension(file, &["wasm"]))
    {
        if let Ok(Err(flaw)) = files::read_file(file).map(|bytes| inspect::validate(&bytes)) {
            return prepare::invalid(&prepared.case.shown(file), None, &flaw);
        }
    }
    let advice = prepared.abilities.unsupported_advice.map(|advice| format!(". {advice}"));
    Stop::skipped(format!("this engine cannot run it: {cause}{}", advice.unwrap_or_default()))
}
