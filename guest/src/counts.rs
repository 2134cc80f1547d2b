//! Counters, spans and throughput. wasmbench asks for them in a pass of their own, so in the timed
//! pass each costs one well-predicted branch.

use crate::host;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const EVENTS: u32 = 1;
pub(crate) const ALLOCATIONS: u32 = 2;
const NOT_ASKED: u32 = u32::MAX;

static WANTED: AtomicU32 = AtomicU32::new(NOT_ASKED);

/// Runs `report` if this pass wants reports of this kind.
#[inline(always)]
pub(crate) fn when_wanted(kind: u32, report: impl FnOnce()) {
    #[cold]
    #[inline(never)]
    fn perhaps(kind: u32, report: impl FnOnce()) {
        if WANTED.load(Relaxed) == NOT_ASKED {
            // SAFETY: it takes no arguments.
            WANTED.store(unsafe { host::counting() }, Relaxed);
        }
        if WANTED.load(Relaxed) & kind != 0 {
            report();
        }
    }
    if WANTED.load(Relaxed) != 0 {
        perhaps(kind, report);
    }
}

/// Adds to a named counter, which is reported per operation. It counts while the timer runs.
#[inline]
pub fn count(name: &str, amount: u64) {
    // SAFETY: the pointer and length are those of a string.
    when_wanted(EVENTS, move || unsafe { host::count(name.as_ptr(), name.len(), amount) });
}

/// Says how many bytes an operation handles, which gives MB/s.
#[inline]
pub fn bytes(per_operation: u64) {
    // SAFETY: it takes a plain number.
    when_wanted(EVENTS, move || unsafe { host::bytes(per_operation) });
}

/// Says how many items an operation handles, which gives items/s.
#[inline]
pub fn items(per_operation: u64) {
    // SAFETY: it takes a plain number.
    when_wanted(EVENTS, move || unsafe { host::items(per_operation) });
}

/// A named stretch of work, which ends when this is dropped. Spans nest.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; write `let _span = span(…)`"]
pub struct Span(PhantomData<*const ()>);

/// Begins a named span.
#[inline]
pub fn span(name: &str) -> Span {
    // SAFETY: the pointer and length are those of a string.
    when_wanted(EVENTS, move || unsafe { host::enter(name.as_ptr(), name.len()) });
    Span(PhantomData)
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it takes no arguments.
        when_wanted(EVENTS, || unsafe { host::leave() });
    }
}
