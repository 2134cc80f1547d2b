//! The one list of what a guest or a driver can ask of wasmbench.
//!
//! Every such call reaches an engine as `tell(call, at, length, amount)`. For a module, the supplier
//! makes it so. For a twin, `build.rs` writes the same functions in C from this file.

use HostCall::*;
use Slot::{Amount, At, Length};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::FromRepr)]
pub enum HostCall {
    // The order matters up to `End`: these are the timer's, and a component has those before `Elapsed`.
    Start,
    Stop,
    Restart,
    SpanStart,
    SpanEnd,
    Elapsed,
    /// The driver opens the bracket with the number `at`.
    Begin,
    End,
    Suspend,
    Fail,
    /// It gives 1 in a pass for counters and spans, 2 in one for allocations, and otherwise 0.
    Counting,
    Count,
    Enter,
    Leave,
    Bytes,
    Items,
    Allocated,
    Freed,
    /// With AssemblyScript's message, file and line, if it has those.
    Abort,
    Print,
    PrintError,
    /// These three give the bits of a double.
    Seed,
    DateNow,
    PerformanceNow,
    Nothing,
    /// The constructors have run.
    Initialized,
    /// The bits of the next result.
    Returned,
    /// Copies returned bytes out, up to a zero if `length` is all ones. It gives their length, or
    /// -1 if they lie outside the memory.
    Keep,
    /// Checks what was kept. It gives how many operations ago the first wrong one began, or 0.
    Differs,
    /// One that an operation has used, while wasmbench finds out who frees them.
    Block,
    /// The flaw with the number `length`, at `at` and with the length `amount`.
    Malformed,
    /// Enters the span that the driver's text number `at` names.
    EnterPart,
    /// Ends the call as a trap, with the driver's text number `at`.
    Trap,
}

/// Which argument of `tell` a parameter becomes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    At,
    Length,
    Amount,
}

/// Module, name, meaning and parameters. Those from `env` are AssemblyScript's and Emscripten's.
pub const IMPORTS: [(&str, &str, HostCall, &[Slot]); 27] = [
    ("wasmbench", "start", Start, &[]),
    ("wasmbench", "stop", Stop, &[]),
    ("wasmbench", "restart", Restart, &[]),
    ("wasmbench", "elapsed", Elapsed, &[Amount]),
    ("wasmbench", "suspend", Suspend, &[]),
    ("wasmbench", "fail", Fail, &[At, Length]),
    ("wasmbench", "counting", Counting, &[]),
    ("wasmbench", "count", Count, &[At, Length, Amount]),
    ("wasmbench", "enter", Enter, &[At, Length]),
    ("wasmbench", "leave", Leave, &[]),
    ("wasmbench", "bytes", Bytes, &[Amount]),
    ("wasmbench", "items", Items, &[Amount]),
    ("wasmbench", "allocated", Allocated, &[At, Length]),
    ("wasmbench", "freed", Freed, &[At]),
    ("bench", "start", SpanStart, &[]),
    ("bench", "end", SpanEnd, &[]),
    ("env", "abort", Abort, &[]),
    ("env", "seed", Seed, &[]),
    ("env", "Date.now", DateNow, &[]),
    ("env", "performance.now", PerformanceNow, &[]),
    ("env", "console.log", Print, &[At]),
    ("env", "console.info", Print, &[At]),
    ("env", "console.debug", Print, &[At]),
    ("env", "console.warn", PrintError, &[At]),
    ("env", "console.error", PrintError, &[At]),
    ("env", "trace", Nothing, &[]),
    ("env", "emscripten_notify_memory_growth", Nothing, &[]),
];

impl HostCall {
    pub fn imported_as(module: &str, name: &str) -> Option<(Self, &'static [Slot])> {
        IMPORTS.iter().find(|row| (row.0, row.1) == (module, name)).map(|row| (row.2, row.3))
    }

    /// The answer to [`Counting`] in the only pass that wants this call, if it is a report.
    pub fn pass(self) -> Option<u32> {
        match self {
            Count | Enter | EnterPart | Leave | Bytes | Items => Some(1),
            Allocated | Freed => Some(2),
            _ => None,
        }
    }
}
