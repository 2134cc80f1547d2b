//! Operations that a host makes: copy bytes in, call, copy bytes out, and free.

mod exchanger;
mod ownership;
mod repeater;

pub use exchanger::{Callee, Exchanger, Guest};
pub use ownership::Ownership;
pub use repeater::{Operation, Repeater};

use super::events::{self, Event};
use super::protocol::{Fault, Job};

pub fn read_payloads(job: &Job) -> Result<Vec<Vec<u8>>, Fault> {
    Ok(job.payloads.iter().map(|file| std::fs::read(file.path())).collect::<Result<_, _>>()?)
}

/// Runs one part of an operation, which a counting pass sees as a span.
#[inline]
pub fn part<T>(name: &str, work: impl FnOnce() -> T) -> T {
    if events::wanted() != 1 {
        return work();
    }
    events::report(Event::Enter(name.as_bytes()));
    let result = work();
    events::report(Event::Leave);
    result
}
