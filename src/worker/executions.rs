//! Collects the counts of a module that `inspect::instrument` has made count its instructions.

use super::tick::Tick;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use wasmtime::SharedMemory;

/// The current instance's counts, and the totals of finished calls by run.
static COUNTS: Mutex<(Option<SharedMemory>, BTreeMap<usize, u64>)> =
    Mutex::new((None, BTreeMap::new()));

fn counts() -> MutexGuard<'static, (Option<SharedMemory>, BTreeMap<usize, u64>)> {
    COUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn watch(memory: SharedMemory) {
    counts().0 = Some(memory);
}

pub fn follow(tick: Tick) {
    let (Some(memory), totals) = &mut *counts() else { return };
    let bytes = memory.data();
    // SAFETY: the bytes are page-aligned cells, which the memory keeps alive. Only this thread uses
    // them, and its guest is not running just now.
    let words =
        unsafe { std::slice::from_raw_parts_mut(bytes.as_ptr() as *mut u64, bytes.len() / 8) };
    match tick {
        Tick::CallBegan | Tick::Restarted => words.fill(0),
        Tick::CallEnded => {
            for (run, count) in words[1..].iter().enumerate().filter(|(_, count)| **count > 0) {
                *totals.entry(run).or_default() += u64::from_le(*count);
            }
        }
        Tick::Started | Tick::Stopped => {}
    }
    words[0] = u64::from(tick.leaves_timer_running()).to_le();
}

pub fn take() -> Vec<(usize, u64)> {
    std::mem::take(&mut counts().1).into_iter().collect()
}
