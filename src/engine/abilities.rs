//! What an engine can do with one case. The default is the least that an engine has to offer.

use crate::inspect::host_calls::HostCall;
use crate::record::Phase;

#[derive(Debug, Clone, Default)]
pub struct Abilities {
    pub renewal: Renewal,
    /// How long a new worker has to run before its engine is up to speed, as a JIT may need.
    pub warmup_ns: f64,
    /// A new worker has to run until its calls stop getting quicker, with the instance that it keeps.
    pub must_settle: bool,
    /// Its times include any wait for a core, so its variants cannot share one.
    pub lacks_cpu_clock: bool,
    pub compilation: Compilation,
    pub compiles_in_parallel: bool,
    /// Filler functions move its compiled code by half a cache line each.
    pub can_shift_code: bool,
    /// The stack that its worker needs, if that is more than usual.
    pub stack_bytes: Option<u64>,

    /// Without a sandbox, code sees the real files and environment, and crashes instead of trapping.
    pub is_sandboxed: bool,
    /// Each instance is a cold process, whose sandbox has no folders that are only for reading.
    pub is_command_line: bool,
    /// The program times its own calls and prints their results. Each batch is a new process.
    pub times_itself: bool,
    /// The code runs in the worker's own process, so the worker's memory is the case's.
    pub runs_in_worker: bool,
    /// The code can end its worker by calling `exit`.
    pub can_exit_worker: bool,
    /// The code is JavaScript, which compiles its modules once in each worker.
    pub loads_modules_itself: bool,

    pub counts_fuel: bool,
    pub counts_javascript: bool,
    pub can_speed_up_clock: bool,

    /// What the guest or its driver can report in a counting pass.
    pub reports: Vec<HostCall>,
    /// What being able to count allocations adds to allocating and freeing a block, if much.
    pub allocation_cost_ns: Option<f64>,
    /// In the order in which to measure them.
    pub phases: &'static [Phase],
    pub times_compiler_passes: bool,
    /// It can hold many instances in one worker, and say where the parts of one lie.
    pub surveys_instances: bool,
    /// Why some of its memory cannot be measured, if it cannot.
    pub memory_obstacle: Option<&'static str>,
    /// Why its stack cannot be sampled, if it cannot.
    pub sampling_obstacle: Option<&'static str>,
    /// It samples itself, which takes long to start and to stop.
    pub has_own_profiler: bool,
    pub valgrind: Valgrind,

    /// What to do when the guest runs out of stack, if the engine has a setting for that.
    pub stack_advice: Option<&'static str>,
    /// What to try for a module that it cannot run.
    pub unsupported_advice: Option<&'static str>,
    /// What has to be installed, where a failing worker suggests that it is not.
    pub needs: Option<&'static str>,
}

/// What a fresh round costs an engine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Renewal {
    /// A new instance in a live worker.
    Instance,
    /// The same, in a new process of another runtime.
    Process,
    /// A new worker, since a live one cannot forget what a case did.
    #[default]
    Worker,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compilation {
    /// The code was compiled before wasmbench got it.
    #[default]
    Never,
    /// Each worker compiles the module when it loads it.
    OnLoad,
    /// One worker compiles the module, and others load the result.
    Ahead,
}

/// What valgrind has to run in order to see the case.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Valgrind {
    #[default]
    Impossible,
    Worker,
    /// The program that the worker starts for each call.
    Program,
}
