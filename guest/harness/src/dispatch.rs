//! Decides what becomes of each benchmark as a bench's `main` offers it.
//!
//! Benchmarks get their names at run time, so the only way to reach one is to run `main`. A key is
//! made of hashes of names. Both sides then run the same benchmark, even if one offers others too.
//!
//! `main` runs once per instance, and is suspended where it offers the wanted benchmark. So the
//! benchmark sees what `main` had set up by then, and nothing of what would come later.

use crate::timer::{skip, Timer};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use wasmbench_guest::__private::{report_panic, run_until_suspended, suspend_for_good};
use wasmbench_guest::digest;

/// From its low end, a key has the hash of the name, a count of its repeats, and the target's hash.
const NAME_BITS: u32 = 39;
const TARGET_SHIFT: u32 = 49;

#[derive(Clone, Copy, PartialEq)]
enum Task {
    List,
    Find {
        key: u64,
    },
    /// Outside wasmbench.
    TryEach,
}

type Benchmark = *mut dyn FnMut(&mut Timer);

thread_local! {
    static FOUND: Cell<Option<Benchmark>> = const { Cell::new(None) };
    static TASK: Cell<Task> = const { Cell::new(Task::TryEach) };
    static TARGET: Cell<u64> = const { Cell::new(0) };
    static REPEATS: RefCell<BTreeMap<u64, u64>> = const { RefCell::new(BTreeMap::new()) };
}

/// Keeps a benchmark out of the list, by a regular expression that wasmbench applies to `text`.
pub struct Filter<'a> {
    pub pattern: &'a str,
    pub text: &'a str,
    pub must_match: bool,
}

pub fn list(main: extern "C" fn()) {
    TASK.set(Task::List);
    main();
}

pub fn find(main: extern "C" fn(), key: u64) {
    std::panic::set_hook(Box::new(|info| on_panic(&info.to_string())));
    TASK.set(Task::Find { key });
    run_until_suspended(main);
}

pub fn run(n: u64) {
    match FOUND.get() {
        // SAFETY: the frame that owns it is suspended for good, and no call overlaps another.
        Some(benchmark) => time(unsafe { &mut *benchmark }, n),
        None if cfg!(target_family = "wasm") => skip("only the native build offers it"),
        None => panic!("it was listed, but is not offered now; give it a name that never varies"),
    }
}

fn time(benchmark: &mut dyn FnMut(&mut Timer), n: u64) {
    let mut timer = Timer::new(n);
    benchmark(&mut timer);
    assert!(timer.has_run(), "it never started its loop, so there is nothing to time");
}

fn on_panic(message: &str) {
    if cfg!(target_family = "wasm") && message.contains("failed to spawn thread") {
        skip("it starts a thread, which wasm cannot");
    } else if message.contains("there is no reactor running") {
        skip(crate::executor::NEEDS_REACTOR);
    }
    report_panic(&message);
}

/// Runs a function that offers benchmarks. Later ones may need what it sets up, so none is left out.
pub fn within_target(name: &str, target: impl FnOnce()) {
    let outer = TARGET.replace(digest(name) >> (TARGET_SHIFT + 1));
    target();
    TARGET.set(outer);
}

pub fn offer(name: &str, filters: &[Filter], mut run: impl FnMut(&mut Timer)) {
    let first_key = TARGET.get() << TARGET_SHIFT | digest(name) >> (64 - NAME_BITS);
    let count = |repeats: &mut BTreeMap<u64, u64>| {
        *repeats.entry(first_key).and_modify(|count| *count += 1).or_default()
    };
    let own_key = first_key | REPEATS.with_borrow_mut(count) << NAME_BITS;
    match TASK.get() {
        Task::List => print_line(own_key, name, filters),
        Task::Find { key } if key == own_key => {
            let benchmark: &mut dyn FnMut(&mut Timer) = &mut run;
            // SAFETY: it only lengthens a lifetime, and this frame never ends.
            unsafe {
                FOUND.set(Some(std::mem::transmute::<&mut dyn FnMut(&mut Timer), Benchmark>(
                    benchmark,
                )));
            }
            suspend_for_good();
        }
        Task::Find { .. } => {}
        Task::TryEach => {
            println!("Trying {name}, untimed. To measure it, run `wasmbench run .`");
            time(&mut run, 1);
        }
    }
}

fn print_line(key: u64, name: &str, filters: &[Filter]) {
    let one_line = |text: &str| text.replace(['\n', '\r', '\t'], " ");
    let print = |line: String| match cfg!(target_family = "wasm") {
        // While it lists a module, wasmbench prints what is reported.
        true => report_panic(&line),
        // Set-up code may have left a line open.
        false => println!("\n{line}"),
    };
    for Filter { pattern, text, must_match } in filters {
        let word = if *must_match { "only" } else { "unless" };
        print(format!("wasmbench-{word} {}\t{}", one_line(pattern), one_line(text)));
    }
    print(format!("wasmbench-case {key} {}", one_line(name)));
}
