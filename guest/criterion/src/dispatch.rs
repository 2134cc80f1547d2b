//! Decides what becomes of each benchmark as the groups offer it.
//!
//! Benchmarks get their names at run time, so the only way to reach one is to run the function that
//! offers it. A key holds that function's number, and a hash of the benchmark's name: both sides
//! then run the same benchmark, even if one of them offers others besides.

use crate::{Bencher, Throughput};
use std::cell::Cell;

const NAME_BITS: u32 = 47;

#[derive(Clone, Copy, PartialEq)]
enum Task {
    List,
    Run { key: u64, n: u64 },
    Done,
    TryEach,
}

thread_local! {
    static TASK: Cell<Task> = const { Cell::new(Task::TryEach) };
    static TARGET: Cell<u64> = const { Cell::new(0) };
}

fn perform(task: Task, groups: fn()) {
    TASK.set(task);
    TARGET.set(0);
    groups();
}

pub fn list(groups: fn()) {
    perform(Task::List, groups);
}

pub fn run(groups: fn(), key: u64, n: u64) {
    perform(Task::Run { key, n }, groups);
    assert!(TASK.get() == Task::Done, "this build does not offer that benchmark");
}

pub fn try_each(groups: fn()) {
    perform(Task::TryEach, groups);
    println!("Nothing was timed. To measure these benchmarks, run `wasmbench run .`");
}

pub fn wants_next_target() -> bool {
    TARGET.set(TARGET.get() + 1);
    match TASK.get() {
        Task::Run { key, .. } => key >> NAME_BITS == TARGET.get(),
        task => task != Task::Done,
    }
}

pub fn offer<M>(name: &str, throughput: Option<&Throughput>, run: impl FnOnce(&mut Bencher<M>)) {
    let own_key = TARGET.get() << NAME_BITS | wasmbench_guest::digest(name) >> (64 - NAME_BITS);
    let n = match TASK.get() {
        // Set-up code may have left a line open.
        Task::List => return println!("\nwasmbench-case {own_key} {}", name.replace('\n', " ")),
        Task::Run { key, n } if key == own_key => {
            TASK.set(Task::Done);
            n
        }
        Task::TryEach => {
            println!("Trying {name}");
            1
        }
        Task::Run { .. } | Task::Done => return,
    };
    throughput.into_iter().for_each(Throughput::declare);
    let mut bencher = Bencher::new(n);
    run(&mut bencher);
    assert!(bencher.has_iterated(), "{name} never called `iter`, so there is nothing to time");
}
