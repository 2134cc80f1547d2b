//! The bytes that calls return. They are copied out, as a host would, and wait to be checked until
//! the timed span is over.

use super::output::Capture;
use std::cell::RefCell;
use std::io;

/// Short operations share a span, so that reading the clock is little of their time. Their outputs
/// have to fit the first-level cache, as a host's one output would.
const WAITING_BYTES: usize = 16 << 10;
const MOST_WAITING: usize = 64;

#[derive(Default)]
struct Returned {
    /// Of the call that the parent judged.
    judged: Vec<u8>,
    waiting: Vec<u8>,
    ends: Vec<usize>,
}

thread_local! {
    static RETURNED: RefCell<Returned> = RefCell::default();
}

#[inline]
pub fn keep(bytes: &[u8]) {
    RETURNED.with_borrow_mut(|Returned { waiting, ends, .. }| {
        waiting.extend_from_slice(bytes);
        ends.push(waiting.len());
    });
}

/// What waits goes to the parent, and is what later calls are held to.
pub fn hand_over(file: &Capture) -> io::Result<()> {
    RETURNED.with_borrow_mut(|Returned { judged, waiting, ends }| {
        if !std::mem::take(ends).is_empty() {
            // One buffer serves single calls, so that it counts only once in their memory.
            *judged = std::mem::take(waiting);
            file.replace(judged)?;
        }
        Ok(())
    })
}

/// To be called before a single call.
pub fn forget() {
    RETURNED.with_borrow_mut(|Returned { judged, waiting, ends }| {
        *waiting = std::mem::take(judged);
        waiting.clear();
        ends.clear();
    });
}

/// How many operations may share a span.
pub fn most_per_span() -> u64 {
    RETURNED.with_borrow(|returned| {
        (WAITING_BYTES / returned.judged.len().max(1)).clamp(1, MOST_WAITING) as u64
    })
}

/// How many operations ago the first wrong one began, or 0. Its bytes go to the parent. Without a
/// file, all are right.
pub fn check(file: Option<&Capture>) -> io::Result<u64> {
    RETURNED.with_borrow_mut(|Returned { judged, waiting, ends }| {
        let starts = [0].into_iter().chain(ends.iter().copied());
        let mut each = starts.zip(&*ends).map(|(start, end)| &waiting[start..*end]).enumerate();
        let mut since_wrong = 0;
        if let Some(file) = file
            && let Some((place, bytes)) = each.find(|(_, bytes)| bytes != judged)
        {
            file.replace(bytes)?;
            since_wrong = ends.len() - place;
        }
        waiting.clear();
        ends.clear();
        Ok(since_wrong as u64)
    })
}
