//! Times garbage collections. wasmtime has no API for that, but logs where each begins and ends.

use crate::os;
use crate::record::Collections;
use log::{LevelFilter, Log, Metadata, Record};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

const SOURCE: &str = "wasmtime::runtime::store::gc";

/// The lines logged so far, and what a thousand cost. The collector logs for each object.
static LINES: AtomicU64 = AtomicU64::new(0);
static NS_PER_THOUSAND_LINES: AtomicU64 = AtomicU64::new(0);
/// The clock and the lines when the current collection began, and the finished collections.
static SEEN: Mutex<(Option<(u64, u64)>, Collections)> =
    Mutex::new((None, Collections { ops: 0, count: 0, total_ns: 0, longest_ns: 0 }));

struct Watcher;

impl Log for Watcher {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == SOURCE
    }

    fn log(&self, record: &Record) {
        // Only the guest's thread logs much, so this need not be one atomic step.
        let lines = LINES.load(Relaxed) + 1;
        LINES.store(lines, Relaxed);
        if !self.enabled(record.metadata()) {
            return;
        }
        let (now_ns, line) = (os::thread_cpu_ns(), record.args().to_string());
        let (began, seen) = &mut *SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        if line.contains("Begin GC") {
            *began = Some((os::thread_cpu_ns(), lines));
        } else if let Some((then_ns, lines_then)) = began.take_if(|_| line.contains("End GC")) {
            let logging_ns = (lines - lines_then) * NS_PER_THOUSAND_LINES.load(Relaxed) / 1000;
            let ns = now_ns.saturating_sub(then_ns + logging_ns);
            (seen.count, seen.total_ns, seen.longest_ns) =
                (seen.count + 1, seen.total_ns + ns, seen.longest_ns.max(ns));
        }
    }

    fn flush(&self) {}
}

pub fn watch() {
    // A worker starts only once, so no other logger can be there.
    let _ = log::set_logger(&Watcher);
    log::set_max_level(LevelFilter::Trace);
    let thousand_lines = |_| {
        let before_ns = os::wall_ns();
        (0..1000).for_each(|line| log::trace!("{line}"));
        os::wall_ns() - before_ns
    };
    NS_PER_THOUSAND_LINES.store((0..5).map(thousand_lines).min().unwrap_or(0), Relaxed);
}

pub fn collections() -> Collections {
    SEEN.lock().unwrap_or_else(PoisonError::into_inner).1
}
