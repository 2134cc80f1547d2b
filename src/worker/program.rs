//! What an engine's half in the worker supplies.

use super::protocol::{Batch, Called, Encoded, Fault, Held, Request, Timing};

/// Code on an engine. Code that runs in the worker itself needs only an
/// `Operation`.
pub trait Program {
    fn load(&mut self, _recompile: bool) -> Result<Held, Fault> {
        Ok(Held::default())
    }

    /// One call, of `n` operations if the export loops by itself.
    fn call(&mut self, n: u64) -> Result<Called, Fault>;

    /// Many calls in a loop that checks each result, if it has such a loop.
    fn repeat(&mut self, _batch: &Batch) -> Option<Result<Timing, Fault>> {
        None
    }

    /// The requests that only some engines know.
    fn answer(&mut self, request: Request) -> Encoded {
        request.unsupported()
    }
}
