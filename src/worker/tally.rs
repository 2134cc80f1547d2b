//! The sum of what a guest reported during some calls.

use super::tick::Tick;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

const MOST_NAMES: usize = 1000;
/// A recursive span has to stop making new nodes somewhere. Deeper ones count for their parent.
const DEEPEST_SPAN: usize = 32;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub counters: BTreeMap<String, f64>,
    /// In the order in which they were first entered.
    pub spans: Vec<SpanTally>,
    pub bytes_per_op: Option<u64>,
    pub items_per_op: Option<u64>,
    pub alloc_calls: u64,
    pub alloc_bytes: f64,
    pub peak_heap_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SpanTally {
    /// The names of the spans around it, and then its own.
    pub path: Vec<String>,
    pub calls: u64,
    pub exclusive_ns: u64,
}

impl Tally {
    pub fn span(&mut self, path: &[String]) -> &mut SpanTally {
        let index = self.spans.iter().position(|span| span.path == path).unwrap_or_else(|| {
            self.spans.push(SpanTally { path: path.to_vec(), ..SpanTally::default() });
            self.spans.len() - 1
        });
        &mut self.spans[index]
    }

    pub fn add(&mut self, other: Self) {
        for (name, amount) in other.counters {
            *self.counters.entry(name).or_default() += amount;
        }
        for other in other.spans {
            let span = self.span(&other.path);
            span.calls += other.calls;
            span.exclusive_ns += other.exclusive_ns;
        }
        self.bytes_per_op = other.bytes_per_op.or(self.bytes_per_op);
        self.items_per_op = other.items_per_op.or(self.items_per_op);
        self.alloc_calls += other.alloc_calls;
        self.alloc_bytes += other.alloc_bytes;
        self.peak_heap_bytes = self.peak_heap_bytes.max(other.peak_heap_bytes);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    Tick(Tick),
    Count(String, u64),
    Enter(String),
    Leave,
    Bytes(u64),
    Items(u64),
    Allocated {
        address: u64,
        size: u64,
    },
    Freed(u64),
    /// The heap of the last instance is gone with it, and what constructors allocate differs between
    /// the two sides' libraries.
    Initialized,
}

/// Adds events up. It follows the timer: what happens while that is stopped is left out, and a
/// restart discards what the call has reported so far.
#[derive(Default)]
pub struct Log {
    is_running: bool,
    latest_ns: u64,
    call: Tally,
    total: Tally,
    open_spans: Vec<String>,
    /// How many of the open spans have been counted as calls.
    counted_spans: usize,
    block_sizes: HashMap<u64, u64>,
    live_bytes: u64,
    misuse: Option<String>,
}

impl Log {
    /// `now_ns` is by a clock that stands still while wasmbench deals with an event.
    pub fn add(&mut self, now_ns: u64, event: Event) {
        self.charge(now_ns);
        self.latest_ns = now_ns;
        self.report(event);
    }

    /// What the calls since the last time have reported.
    pub fn take(&mut self) -> Result<Tally, String> {
        let tally = std::mem::take(&mut self.total);
        self.misuse.take().map_or(Ok(tally), Err)
    }

    fn charge(&mut self, now_ns: u64) {
        if self.is_running && !self.open_spans.is_empty() {
            let spent_ns = now_ns.saturating_sub(self.latest_ns);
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
        match event {
            Event::Tick(tick) => self.follow(tick),
            Event::Initialized => (self.block_sizes, self.live_bytes) = Default::default(),
            _ if self.misuse.is_some() => {}
            Event::Count(name, amount) if self.is_running => {
                *self.call.counters.entry(name).or_default() += amount as f64;
            }
            Event::Count(..) => {}
            Event::Enter(name) => {
                self.open_spans.push(name);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_happens_inside_the_timer_counts() {
        let mut log = Log::default();
        let set_up = |log: &mut Log| {
            log.report(Event::Count("hits".into(), 100));
            log.report(Event::Enter("set-up".into()));
            log.report(Event::Leave);
        };
        [Tick::CallBegan, Tick::Started].into_iter().for_each(|tick| log.follow(tick));
        log.report(Event::Enter("all".into()));
        log.report(Event::Allocated { address: 8, size: 1000 });
        set_up(&mut log);
        log.follow(Tick::Restarted);
        log.report(Event::Count("hits".into(), 3));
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
