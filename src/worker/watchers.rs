//! Tells whatever counts or samples in this worker what the timer does.

use super::protocol::Purpose;
use super::tick::Tick;
use super::{events, sampler, valgrind};
use std::sync::OnceLock;

static WATCHER: OnceLock<fn(Tick)> = OnceLock::new();

pub fn install(purpose: Purpose) {
    events::begin_pass(purpose);
    let watcher = match purpose {
        Purpose::Events | Purpose::Allocations => events::follow,

        Purpose::Samples => sampler::follow,
        Purpose::Cachegrind => valgrind::follow_for_callgrind,
        Purpose::Massif => valgrind::follow_for_massif,
        _ => return,
    };
    WATCHER.get_or_init(|| watcher);
}

#[inline]
pub fn follow(tick: Tick) {
    WATCHER.get().into_iter().for_each(|watcher| watcher(tick));
}
