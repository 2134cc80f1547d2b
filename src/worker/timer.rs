//! The timer that brackets each call, and that a guest can stop and start.
//!
//! It is global because native code reaches it through plain C functions.

use super::protocol::{Counts, Fault, Span, Timing};
use super::tick::Tick;
use super::{events, sampler, watchers};
use crate::inspect::Drive;
use crate::inspect::host_calls::HostCall;
use crate::os::{self, ThreadProbe, Usage};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub const NEVER_STARTED: &str = "it never called bench.start, so there is nothing to time";

/// What to say when one of the timer's controls comes out of turn.
pub fn misuse(control: HostCall) -> &'static str {
    match control {
        HostCall::Stop => {
            "wasmbench.stop was called while the timer was stopped. Pair each stop with a start"
        }
        HostCall::SpanStart => "bench.start was called twice without bench.end",
        HostCall::SpanEnd => "bench.end was called without bench.start",
        _ => {
            "wasmbench.start was called while the timer was running. The timer runs on entry: \
             call stop first, or restart to discard the time so far"
        }
    }
}

/// What lies between [`begin`] and [`end`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Bracket {
    /// One call, timed from its entry.
    Call = 1,
    /// One call, timed from `bench.start`.
    CallWithSpan,
    /// Many calls. If one uses the timer, they have to be timed again, singly.
    Calls,
}

impl Bracket {
    pub fn of(drive: &Drive) -> Self {
        if matches!(drive, Drive::Command { span: true }) { Self::CallWithSpan } else { Self::Call }
    }
}

struct Reading {
    cpu_ns: u64,
    wall_ns: u64,
    counts: Counts,
}

struct Tally {
    span: Span,
    stretches: u64,
    counts: Counts,
}

const NOTHING: Tally =
    Tally { span: Span { wall_ns: 0, running_ns: 0 }, stretches: 0, counts: Counts::NONE };

struct Timer {
    bracket: Option<Bracket>,
    running_since: Option<Reading>,
    call: Tally,
    total: Tally,
    singles: Option<Vec<Span>>,
    was_controlled: bool,
    trusts_guest_clock: bool,
    misuse: Option<&'static str>,
}

static TIMER: Mutex<Timer> = Mutex::new(Timer {
    bracket: None,
    running_since: None,
    call: NOTHING,
    total: NOTHING,
    singles: None,
    was_controlled: false,
    trusts_guest_clock: true,
    misuse: None,
});

fn timer() -> MutexGuard<'static, Timer> {
    TIMER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Timer {
    fn start(&mut self, counts: Counts, tick: Tick) {
        // The CPU clock is a system call, so it is read outside the wall clock on both ends.
        let cpu_ns = os::thread_cpu_ns();
        watchers::follow(tick);
        self.running_since = Some(Reading { counts, cpu_ns, wall_ns: os::wall_ns() });
    }

    fn stop(&mut self, wall_ns: u64, counts: Counts) -> bool {
        let Some(since) = self.running_since.take() else { return false };
        watchers::follow(Tick::Stopped);
        let cpu_ns = os::thread_cpu_ns().saturating_sub(since.cpu_ns);
        self.call.span.add(Span::new(wall_ns.saturating_sub(since.wall_ns), cpu_ns));
        self.call.stretches += 1;
        self.call.counts.add(&counts.since(&since.counts));
        true
    }

    fn complain(&mut self, misuse: &'static str) {
        self.misuse.get_or_insert(misuse);
    }
}

/// `counts`, here and below, are what the guest has counted so far.
pub fn begin(bracket: Bracket, counts: Counts) {
    let mut timer = timer();
    (timer.bracket, timer.call, timer.running_since) = (Some(bracket), NOTHING, None);
    watchers::follow(Tick::CallBegan);
    if bracket != Bracket::CallWithSpan {
        timer.start(counts, Tick::Started);
    }
}

pub fn end(counts: Counts) {
    let wall_ns = os::wall_ns();
    let timer = &mut *timer();
    timer.stop(wall_ns, counts);
    let Some(bracket) = timer.bracket.take() else { return };
    watchers::follow(Tick::CallEnded);
    if bracket == Bracket::CallWithSpan && timer.call.stretches == 0 {
        timer.complain(NEVER_STARTED);
    }
    timer.total.span.add(timer.call.span);
    timer.total.stretches += timer.call.stretches;
    timer.total.counts.add(&timer.call.counts);
    if let Some(singles) = &mut timer.singles {
        singles.push(timer.call.span);
    }
}

pub fn control(control: HostCall, counts: Counts) {
    let wall_ns = os::wall_ns();
    let mut timer = timer();
    let is_span = matches!(control, HostCall::SpanStart | HostCall::SpanEnd);
    match timer.bracket {
        None => return,
        Some(bracket) if is_span && bracket != Bracket::CallWithSpan => return,
        Some(_) => timer.was_controlled = true,
    }
    let is_running = timer.running_since.is_some();
    match control {
        _ if timer.bracket == Some(Bracket::Calls) => {}
        HostCall::Start | HostCall::SpanStart if is_running => timer.complain(misuse(control)),
        HostCall::Stop | HostCall::SpanEnd if !is_running => timer.complain(misuse(control)),
        HostCall::Start | HostCall::SpanStart => timer.start(counts, Tick::Started),
        HostCall::Stop | HostCall::SpanEnd => drop(timer.stop(wall_ns, counts)),
        _ => {
            timer.call = NOTHING;
            timer.start(counts, Tick::Restarted);
        }
    }
}

/// Stops the timer, and takes `reported_ns` for this call's time so far.
pub fn replace_time(reported_ns: u64, counts: Counts) {
    /// A day. Sums of such times cannot overflow.
    const MOST_NS: u64 = 86_400_000_000_000;
    let wall_ns = os::wall_ns();
    let mut timer = timer();
    timer.was_controlled |= timer.bracket.is_some();
    if timer.bracket.is_none_or(|bracket| bracket == Bracket::Calls) {
        return;
    }
    timer.stop(wall_ns, counts);
    if timer.trusts_guest_clock {
        // The guest's clock ran on while the thread had no core, for about the same share as ours.
        let (Span { wall_ns, running_ns }, reported_ns) =
            (timer.call.span, reported_ns.min(MOST_NS));
        let share = running_ns.max(1) as f64 / wall_ns.max(1) as f64;
        timer.call.span = Span::new(reported_ns, (reported_ns as f64 * share) as u64);
    }
}

/// Runs some work of ours that no real host would have, with the timer stopped.
pub fn untimed<T>(counts: Counts, work: impl FnOnce() -> T) -> T {
    let was_running = timer().stop(os::wall_ns(), counts.clone());
    let result = work();
    if was_running {
        timer().start(counts, Tick::Started);
    }
    result
}

/// For a guest whose clock is made up.
pub fn distrust_guest_clock() {
    timer().trusts_guest_clock = false;
}

/// Times some work of the engine's, during which a guest's use of the timer has no effect.
pub fn time_alone<T>(meter: &mut Meter, work: impl FnOnce() -> T) -> Result<(T, Timing), Fault> {
    meter.start(0);
    begin(Bracket::Calls, Counts::NONE);
    let output = work();
    end(Counts::NONE);
    let timing = meter.finish(1)?;
    Ok((output, timing))
}

/// Turns the brackets between its `start` and `finish` into a [`Timing`].
pub struct Meter {
    probe: ThreadProbe,
    before: Usage,
    clock_read_ns: u64,
}

impl Meter {
    pub fn new() -> Self {
        let one_read = |_| {
            let before = os::wall_ns();
            os::wall_ns() - before
        };
        let clock_read_ns = (0..16).map(one_read).min().unwrap_or(0);
        Self { probe: ThreadProbe::new(), before: Usage::default(), clock_read_ns }
    }

    /// Keeps the time of each of `singles` calls, if that is not 0.
    pub fn start(&mut self, singles: u64) {
        let mut timer = timer();
        (timer.bracket, timer.total, timer.misuse) = (None, NOTHING, None);
        timer.singles = (singles > 0).then(|| Vec::with_capacity(singles as usize));
        self.before = self.probe.read();
    }

    pub fn finish(&self, ops: u64) -> Result<Timing, Fault> {
        let usage = self.probe.read().since(self.before);
        let timer = timer();
        if let Some(misuse) = timer.misuse {
            return Err(Fault::Error(misuse.to_owned()));
        }
        let singles = timer.singles.as_deref().unwrap_or_default();
        Ok(Timing {
            floor_ns: timer.total.stretches * self.clock_read_ns,
            counts: timer.total.counts.clone(),
            was_controlled: timer.was_controlled,
            stacks: sampler::take(),
            tally: events::take().map_err(Fault::Error)?,
            ..Timing::of(ops, timer.total.span, singles, usage)
        })
    }
}
