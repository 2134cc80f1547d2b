//! What a guest reports in a counting pass: counters, spans, throughput and allocations.
//!
//! Like the timer it is global, and it follows the timer: what happens while that is stopped is
//! left out, and a restart discards what the call has reported so far.

use super::protocol::{Purpose, SpanTally, Tally};
use super::tick::Tick;
use crate::os;
use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::ThreadId;

const MOST_NAMES: usize = 1000;
/// A recursive span has to stop making new nodes somewhere. Deeper ones count for their parent.
const DEEPEST_SPAN: usize = 32;
pub const LONGEST_NAME: usize = 200;
pub const LONGEST_MESSAGE: usize = 2000;

pub enum Event<'a> {
    Count(&'a [u8], u64),
    Enter(&'a [u8]),
    Leave,
    Bytes(u64),
    Items(u64),
    Allocated { address: u64, size: u64 },
    Freed(u64),
}

#[derive(Default)]
struct Log {
    is_running: bool,
    /// When the guest last got control back from us.
    resumed_ns: u64,
    call: Tally,
    total: Tally,
    open_spans: Vec<String>,
    /// How many of the open spans have been counted as calls.
    counted_spans: usize,
    block_sizes: HashMap<u64, u64>,
    live_bytes: u64,
    misuse: Option<String>,
}

struct Pass {
    wanted: u32,
    /// Spans nest only within a thread, so those of a twin's other threads are left out.
    thread: ThreadId,
    log: Mutex<Log>,
}

static PASS: OnceLock<Pass> = OnceLock::new();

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
        log: Mutex::default(),
    });
}

/// The answer to `wasmbench.counting`.
pub fn wanted() -> u32 {
    PASS.get().map_or(0, |pass| pass.wanted)
}

/// Our own time in here belongs to no span.
fn with_log<T>(action: impl FnOnce(&mut Log) -> T) -> Option<T> {
    let pass = PASS.get()?;
    let now_ns = os::wall_ns();
    let log = &mut *pass.log.lock().unwrap_or_else(PoisonError::into_inner);
    log.charge(now_ns);
    let result = action(log);
    log.resumed_ns = os::wall_ns();
    Some(result)
}

pub fn report(event: Event) {
    let is_span = matches!(event, Event::Enter(_) | Event::Leave);
    if PASS.get().is_some_and(|pass| !is_span || pass.thread == std::thread::current().id()) {
        with_log(|log| log.report(event));
    }
}

/// Like [`report`], for an event whose name first has to be fetched, which no span should pay for.
pub fn report_named<E>(
    fetch: impl FnOnce() -> Result<Vec<u8>, E>,
    event: impl FnOnce(&[u8]) -> Event,
) -> Result<(), E> {
    with_log(|log| fetch().map(|name| log.report(event(&name)))).unwrap_or(Ok(()))
}

pub fn follow(tick: Tick) {
    with_log(|log| log.follow(tick));
}

/// What the calls since the last `take` reported, in a counting pass.
pub fn take() -> Option<Result<Tally, String>> {
    with_log(|log| {
        let tally = std::mem::take(&mut log.total);
        log.misuse.take().map_or(Ok(tally), Err)
    })
}

impl Log {
    fn charge(&mut self, now_ns: u64) {
        if self.is_running && !self.open_spans.is_empty() {
            let spent_ns = now_ns.saturating_sub(self.resumed_ns);
            self.span(self.open_spans.len().min(DEEPEST_SPAN)).exclusive_ns += spent_ns;
        }
    }

    fn span(&mut self, depth: usize) -> &mut SpanTally {
        self.call.span(&self.open_spans[..depth])
    }

    /// A span counts as a call once the timer runs inside it.
    fn count_open_spans(&mut self) {
        if self.is_running {
            for depth in self.counted_spans + 1..=self.open_spans.len().min(DEEPEST_SPAN) {
                self.span(depth).calls += 1;
            }
            self.counted_spans = self.open_spans.len();
        }
    }

    fn note_peak(&mut self) {
        if self.is_running {
            self.call.peak_heap_bytes = self.call.peak_heap_bytes.max(self.live_bytes);
        }
    }

    fn report(&mut self, event: Event) {
        let text = |name| String::from_utf8_lossy(name).into_owned();
        match event {
            _ if self.misuse.is_some() => {}
            Event::Count(name, amount) if self.is_running => {
                *self.call.counters.entry(text(name)).or_default() += amount as f64;
            }
            Event::Count(..) => {}
            Event::Enter(name) => {
                self.open_spans.push(text(name));
                self.count_open_spans();
            }
            Event::Leave => {
                if self.open_spans.pop().is_none() {
                    self.misuse = Some("it left a span that it had not entered".into());
                }
                self.counted_spans = self.counted_spans.min(self.open_spans.len());
            }
            Event::Bytes(bytes) => self.total.bytes_per_op = Some(bytes),
            Event::Items(items) => self.total.items_per_op = Some(items),
            Event::Allocated { address, size } => {
                self.report(Event::Freed(address));
                self.block_sizes.insert(address, size);
                self.live_bytes = self.live_bytes.saturating_add(size);
                self.call.alloc_calls += u64::from(self.is_running);
                self.call.alloc_bytes += if self.is_running { size as f64 } else { 0.0 };
                self.note_peak();
            }
            Event::Freed(address) => {
                let size = self.block_sizes.remove(&address).unwrap_or(0);
                self.live_bytes = self.live_bytes.saturating_sub(size);
            }
        }
        if self.call.counters.len() + self.call.spans.len() > MOST_NAMES {
            self.misuse = Some(format!("it has over {MOST_NAMES} counters and spans; use fewer"));
        }
    }

    fn follow(&mut self, tick: Tick) {
        self.is_running = tick.leaves_timer_running();
        match tick {
            Tick::CallBegan | Tick::Restarted => {
                (self.call, self.counted_spans) = Default::default()
            }
            Tick::CallEnded => {
                self.total.add(std::mem::take(&mut self.call));
                // A command may exit from inside its spans.
                (self.open_spans, self.counted_spans) = Default::default();
            }
            Tick::Started | Tick::Stopped => {}
        }
        self.count_open_spans();
        self.note_peak();
    }
}

/// The heap of the last instance is gone with it, and what constructors allocate differs between the
/// two sides' libraries.
pub fn forget_heap() {
    with_log(|log| (log.block_sizes, log.live_bytes) = Default::default());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_happens_inside_the_timer_counts() {
        let mut log = Log::default();
        let set_up = |log: &mut Log| {
            log.report(Event::Count(b"hits", 100));
            log.report(Event::Enter(b"set-up"));
            log.report(Event::Leave);
        };
        [Tick::CallBegan, Tick::Started].into_iter().for_each(|tick| log.follow(tick));
        log.report(Event::Enter(b"all"));
        log.report(Event::Allocated { address: 8, size: 1000 });
        set_up(&mut log);
        log.follow(Tick::Restarted);
        log.report(Event::Count(b"hits", 3));
        log.report(Event::Allocated { address: 16, size: 24 });
        log.report(Event::Freed(16));
        log.charge(50);
        log.follow(Tick::Stopped);
        log.report(Event::Allocated { address: 16, size: 5000 });
        set_up(&mut log);
        log.follow(Tick::CallEnded);

        let total = log.total;
        assert_eq!(total.counters["hits"], 3.0);
        assert_eq!((total.alloc_calls, total.alloc_bytes, total.peak_heap_bytes), (1, 24.0, 1024));
        let [span] = &total.spans[..] else { panic!("{:?}", total.spans) };
        assert_eq!((&span.path[..], span.calls, span.exclusive_ns), (&["all".into()][..], 1, 50));
    }
}
