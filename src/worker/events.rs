//! The counting pass of this worker, if it makes one. Like the timer, it is global.

use super::job::Purpose;
use super::tally::{Event, Log, Tally};
use super::tick::Tick;
use crate::os;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::ThreadId;

struct Pass {
    wanted: u32,
    /// Spans nest only within a thread, so those of a twin's other threads are left out.
    thread: ThreadId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    log: Log,
    /// What we have spent on events, which belongs to no span.
    overhead_ns: u64,
    /// The time of a guest that runs in another process.
    guests_clock_ns: Option<u64>,
}

static PASS: OnceLock<Pass> = OnceLock::new();

fn state() -> Option<MutexGuard<'static, State>> {
    Some(PASS.get()?.state.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn begin_pass(purpose: Purpose) {
    // Reporting each allocation would slow the spans, so they never share a pass.
    let wanted = match purpose {
        Purpose::Events => 1,
        Purpose::Allocations => 2,
        _ => return,
    };
    PASS.get_or_init(|| Pass {
        wanted,
        thread: std::thread::current().id(),
        state: Mutex::default(),
    });
}

/// The answer to `wasmbench.counting`.
pub fn wanted() -> u32 {
    PASS.get().map_or(0, |pass| pass.wanted)
}

/// `event` is asked only in a counting pass, and no span pays for it.
pub fn report(event: impl FnOnce() -> Option<Event>) {
    let Some(pass) = PASS.get() else { return };
    let (began_ns, event) = (os::wall_ns(), event());
    let is_span = matches!(event, Some(Event::Enter(_) | Event::Leave));
    if let (Some(event), Some(mut state)) = (event, state())
        && (!is_span || pass.thread == std::thread::current().id())
    {
        let now_ns = state.guests_clock_ns.unwrap_or(began_ns.saturating_sub(state.overhead_ns));
        state.log.add(now_ns, event);
        state.overhead_ns += os::wall_ns() - began_ns;
    }
}

/// Runs one part of an operation, which a counting pass sees as a span.
#[inline]
pub fn part<T>(name: &str, work: impl FnOnce() -> T) -> T {
    if wanted() != 1 {
        return work();
    }
    report(|| Some(Event::Enter(name.into())));
    let result = work();
    report(|| Some(Event::Leave));
    result
}

pub fn follow(tick: Tick) {
    report(|| Some(Event::Tick(tick)));
}

pub fn set_guests_clock(now_ns: u64) {
    state().into_iter().for_each(|mut state| state.guests_clock_ns = Some(now_ns));
}

/// What the calls since the last `take` reported, in a counting pass.
pub fn take() -> Result<Option<Tally>, String> {
    state().map(|mut state| state.log.take()).transpose()
}
