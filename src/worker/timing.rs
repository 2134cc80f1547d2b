//! What calls cost, without the time spent waiting for a core.

use super::tally::{Event, Tally};
use crate::inspect::instrument::FUEL;
use crate::os::Usage;
use crate::record::{Batch, Frame};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The counters of an instrumented module, or only a component's fuel. Timed code has none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts(pub Vec<u64>);

impl Counts {
    pub const NONE: Self = Self(Vec::new());

    pub fn fuel(&self) -> u64 {
        self.at(FUEL)
    }

    pub fn at(&self, place: usize) -> u64 {
        self.0.get(place).copied().unwrap_or(0)
    }

    pub fn add(&mut self, more: &Self) {
        self.0.resize(self.0.len().max(more.0.len()), 0);
        self.0.iter_mut().zip(&more.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        self.0.iter_mut().zip(&earlier.0).for_each(|(now, then)| *now = now.saturating_sub(*then));
        self
    }
}

/// What some calls cost. Only `total_ns` includes what lies outside the timed spans.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    pub ops: u64,
    /// Wall time, less the time spent waiting for a core.
    pub ns: u64,
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// Like `ns`, but with set-up, tear-down and instantiation.
    pub total_ns: u64,
    /// About how much of `ns` is the harness's own doing.
    pub floor_ns: u64,
    /// What it cost to start and end processes.
    pub startup_ns: u64,
    /// Start-up could not be told from the program, and is part of `ns`.
    pub includes_startup: bool,
    pub counts: Counts,
    /// All that was counted since the last timing, also outside the timed spans.
    pub total_counts: Counts,
    /// In base64, those that a script has compiled and that it had no counting copy of.
    pub new_modules: Vec<String>,
    /// A script's address and a range of its text, with how much more often that ran than the text
    /// around it.
    pub coverage: Vec<(String, u32, u32, i64)>,
    /// The guest has used the timer, now or before, so its calls cannot share a span.
    pub was_controlled: bool,
    /// Other threads did some of the work.
    pub threaded: bool,
    pub singles: Vec<u64>,
    /// Only in a counting pass.
    pub tally: Option<Tally>,
    /// In its place, from a worker that does not add them up: each event with its nanosecond.
    pub events: Vec<(u64, Event)>,
    /// Those of the last operation, while their ownership is unknown.
    pub blocks: Vec<Range<u64>>,
    /// The samples, each from its innermost frame on.
    pub stacks: Vec<Vec<Place>>,
}

/// Where one frame of a sampled stack is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Place {
    /// An offset in the module's compiled code.
    Wasm(u64),
    /// A native file, and an address counted from its start.
    File(String, u64),
    /// The worker itself, or whatever it calls for a module.
    Host,
    /// An engine's own profiler has named it.
    Named(Frame),
}

/// A timed stretch.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    pub wall_ns: u64,
    /// The part of it that the thread was on a core.
    pub running_ns: u64,
}

impl Timing {
    /// Takes the waiting for a core out of some spans, by the evidence of the `usage` around them.
    pub fn of(ops: u64, spans: Span, singles: &[Span], usage: Usage) -> Self {
        let other_threads_ns = usage.process_cpu_ns.saturating_sub(usage.cpu_ns);
        let has_helpers = other_threads_ns > (usage.cpu_ns / 20).max(20_000);
        // Helpers that are mostly idle, as Go's are, neither run beside this thread nor replace it.
        let threaded = has_helpers
            && (4 * usage.process_cpu_ns > 5 * usage.wall_ns
                || other_threads_ns > 4 * usage.cpu_ns);
        let helpers_ns = if has_helpers { other_threads_ns } else { 0 };
        let off_core_ns = usage.wall_ns.saturating_sub(usage.cpu_ns);
        // A thread that never slept was off its core only because others were on it.
        let asleep_ns =
            if usage.sleeps == 0 { 0 } else { off_core_ns.saturating_sub(usage.waited_ns) };
        let own_share = match threaded {
            true => 1.0,
            false => asleep_ns.max(helpers_ns).min(off_core_ns) as f64 / off_core_ns.max(1) as f64,
        };
        let own_ns = |span: &Span| {
            span.running_ns + ((span.wall_ns - span.running_ns) as f64 * own_share) as u64
        };
        Self {
            ops,
            ns: own_ns(&spans),
            wall_ns: spans.wall_ns,
            cpu_ns: spans.running_ns + helpers_ns,
            // A guest that reports its own time can report more than has passed.
            total_ns: own_ns(&Span::new(usage.wall_ns, usage.cpu_ns)).max(own_ns(&spans)),
            threaded,
            singles: singles.iter().map(own_ns).collect(),
            ..Self::default()
        }
    }

    /// For a span that only the wall clock has seen.
    pub fn by_wall(ops: u64, ns: u64) -> Self {
        Self { ops, ns, wall_ns: ns, cpu_ns: ns, total_ns: ns, ..Self::default() }
    }

    pub fn add(&mut self, other: Self) {
        self.ops += other.ops;
        self.ns += other.ns;
        self.wall_ns += other.wall_ns;
        self.cpu_ns += other.cpu_ns;
        self.total_ns += other.total_ns;
        self.floor_ns += other.floor_ns;
        self.startup_ns += other.startup_ns;
        self.includes_startup |= other.includes_startup;
        self.counts.add(&other.counts);
        self.was_controlled |= other.was_controlled;
        self.total_counts.add(&other.total_counts);
        self.threaded |= other.threaded;
        self.singles.extend(other.singles);
        self.stacks.extend(other.stacks);
        other.tally.into_iter().for_each(|tally| self.tally.get_or_insert_default().add(tally));
    }

    pub fn batch(&self) -> Batch {
        Batch { ops: self.ops, ns: self.ns, wall_ns: self.wall_ns, cpu_ns: self.cpu_ns }
    }

    pub fn ns_per_op(&self) -> f64 {
        self.ns.max(1) as f64 / self.ops.max(1) as f64
    }
}

impl Span {
    /// The CPU clock is read outside the wall clock, so it is the smaller only after a pause.
    pub fn new(wall_ns: u64, cpu_ns: u64) -> Self {
        // A virtual machine's CPU clock now and then stands still for a whole span.
        Self { wall_ns, running_ns: if cpu_ns == 0 { wall_ns } else { wall_ns.min(cpu_ns) } }
    }

    pub fn add(&mut self, other: Self) {
        self.wall_ns += other.wall_ns;
        self.running_ns += other.running_ns;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms_of_a_ten_ms_span(cpu: u64, waited: u64, sleeps: u64, other_threads: u64) -> u64 {
        const MS: u64 = 1_000_000;
        let (wall_ns, cpu_ns) = (10 * MS, cpu * MS);
        let process_cpu_ns = cpu_ns + other_threads * MS;
        let usage = Usage { wall_ns, cpu_ns, process_cpu_ns, waited_ns: waited * MS, sleeps };
        Timing::of(1, Span::new(wall_ns, cpu_ns), &[], usage).ns / MS
    }

    #[test]
    fn waiting_for_a_core_is_taken_out_and_sleeping_is_not() {
        assert_eq!(ms_of_a_ten_ms_span(4, 6, 0, 0), 4, "preempted");
        assert_eq!(ms_of_a_ten_ms_span(4, 0, 0, 0), 4, "stolen by the hypervisor");
        assert_eq!(ms_of_a_ten_ms_span(2, 0, 1, 0), 10, "asleep");
        assert_eq!(ms_of_a_ten_ms_span(2, 4, 1, 0), 6, "asleep and preempted");
        assert_eq!(ms_of_a_ten_ms_span(2, 4, 1, 9), 10, "threaded");
        assert_eq!(ms_of_a_ten_ms_span(4, 6, 0, 1), 5, "preempted, partly by its own helper");
    }

    #[test]
    fn only_helpers_that_do_much_of_the_work_make_a_case_threaded() {
        let is_threaded = |cpu_ns, helpers_ns: u64| {
            let process_cpu_ns = cpu_ns + helpers_ns;
            let usage = Usage { wall_ns: 1_000_000, cpu_ns, process_cpu_ns, ..Usage::default() };
            Timing::of(1, Span::new(usage.wall_ns, cpu_ns), &[], usage).threaded
        };
        assert!(is_threaded(900_000, 900_000), "side by side");
        assert!(is_threaded(50_000, 900_000), "in its place");
        assert!(!is_threaded(900_000, 90_000), "mostly idle");
    }
}
