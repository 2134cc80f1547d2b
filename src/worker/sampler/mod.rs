//! Samples the stack of code that has no instrumentation, while the timer runs.

mod unwind;

use super::protocol::Place;
use crate::os::{self, Registers, Ticker};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};
use unwind::{DEEPEST, Walker};

/// Room for the samples of one request. When it is full, every other sample is dropped from then on
/// and from those so far, so that a long call is still sampled evenly.
const MOST_ADDRESSES: usize = 1 << 20;
/// More than any stack, and less than the gap that the kernel leaves below it.
const DEEPEST_STACK_BYTES: u64 = 64 << 20;

/// The time between samples during this request, or 0.
static INTERVAL_NS: AtomicU64 = AtomicU64::new(0);
static IS_TIMED: AtomicBool = AtomicBool::new(false);
static WASM: Mutex<Range<u64>> = Mutex::new(0..0);
/// The signal handler only tries this lock, so it cannot wait for the code that it interrupted.
static LOG: Mutex<Option<Log>> = Mutex::new(None);

struct Log {
    walker: Walker,
    /// Each stack, followed by a zero. It never grows beyond its capacity.
    addresses: Vec<u64>,
    /// Where the current call's samples start, which a restart discards.
    call_start: usize,
    ticks: u64,
    keeps_every: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Log {
    fn of(pid: u32) -> Self {
        let walker = Walker::new(&os::code_mappings(pid).unwrap_or_default());
        Self {
            walker,
            addresses: Vec::with_capacity(MOST_ADDRESSES),
            call_start: 0,
            ticks: 0,
            keeps_every: 1,
        }
    }

    fn add(&mut self, at: Registers, wasm: &[u8], read: impl FnMut(u64) -> Option<u64>) {
        self.ticks += 1;
        if !self.ticks.is_multiple_of(self.keeps_every) {
            return;
        }
        if self.addresses.len() + DEEPEST + 1 > MOST_ADDRESSES {
            let mut is_kept = true;
            self.addresses.retain(|address| {
                let keeps = is_kept;
                is_kept ^= *address == 0;
                keeps
            });
            (self.keeps_every, self.call_start) = (2 * self.keeps_every, 0);
        }
        self.walker.walk(at, wasm, read, |address| self.addresses.push(address));
        self.addresses.push(0);
    }

    fn take(&mut self) -> Vec<Vec<Place>> {
        let own_file = std::env::current_exe().unwrap_or_default();
        let (own_file, wasm) = (own_file.to_string_lossy(), lock(&WASM).clone());
        let stacks =
            self.addresses.split(|address| *address == 0).filter(|stack| !stack.is_empty());
        let places = stacks.map(|stack| self.walker.places(stack, &own_file, &wasm)).collect();
        self.addresses.clear();
        (self.call_start, self.keeps_every) = (0, 1);
        places
    }
}

pub fn note_wasm_code(text: &[u8]) {
    let range = text.as_ptr_range();
    *lock(&WASM) = range.start.expose_provenance() as u64..range.end.addr() as u64;
}

/// For the requests that follow; 0 turns sampling off.
pub fn set_interval(interval_ns: u64) {
    INTERVAL_NS.store(interval_ns, Relaxed);
}

pub fn interval_ns() -> Option<u64> {
    Some(INTERVAL_NS.load(Relaxed)).filter(|interval| *interval > 0)
}

/// Samples this thread until the ticker is dropped, if the request wants that.
pub fn start() -> std::io::Result<Option<Ticker>> {
    let Some(interval_ns) = interval_ns() else { return Ok(None) };
    lock(&LOG).get_or_insert_with(|| Log::of(std::process::id()));
    Ticker::start(interval_ns, on_tick).map(Some)
}

/// A forked child has loaded a library that its parent has not.
pub fn start_in_child() -> std::io::Result<Option<Ticker>> {
    *lock(&LOG) = None;
    start()
}

fn on_tick(at: Registers) {
    let Ok(mut log) = LOG.try_lock() else { return };
    let Some(log) = log.as_mut().filter(|_| IS_TIMED.load(Relaxed)) else { return };
    let end = log.walker.stack_end;
    let is_on_stack = at.sp < end && end - at.sp < DEEPEST_STACK_BYTES;
    let wasm = WASM.try_lock().ok().filter(|code| code.contains(&at.pc)).map_or(&[][..], |code| {
        let start = std::ptr::with_exposed_provenance(code.start as usize);
        // SAFETY: this thread is executing that code, so its module is loaded and it is readable.
        unsafe { std::slice::from_raw_parts(start, (code.end - code.start) as usize) }
    });
    log.add(at, wasm, |address| {
        // SAFETY: all of the main stack is mapped, from its pointer and the red zone below that up.
        let read = || unsafe {
            std::ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned()
        };
        (is_on_stack && (at.sp - 128..=end - 8).contains(&address)).then(read)
    });
}

pub fn follow(tick: super::tick::Tick) {
    use super::tick::Tick;
    IS_TIMED.store(false, Relaxed);
    if let Some(log) = lock(&LOG).as_mut() {
        match tick {
            Tick::CallBegan => log.call_start = log.addresses.len(),
            Tick::Restarted => log.addresses.truncate(log.call_start),
            _ => {}
        }
    }
    IS_TIMED.store(tick.leaves_timer_running(), Relaxed);
}

/// The stacks since the last time, each from its innermost frame on.
pub fn take() -> Vec<Vec<Place>> {
    interval_ns().and_then(|_| Some(lock(&LOG).as_mut()?.take())).unwrap_or_default()
}

/// Samples another process, each time that it is stopped for us.
#[derive(Default)]
pub struct OfChild(Option<(Log, std::fs::File)>);

impl OfChild {
    pub fn add(&mut self, pid: u32, at: Registers) {
        if self.0.is_none() {
            self.0 = std::fs::File::open(format!("/proc/{pid}/mem"))
                .ok()
                .map(|memory| (Log::of(pid), memory));
        }
        let Some((log, memory)) = &mut self.0 else { return };
        log.add(at, &[], |address| {
            let mut word = [0; 8];
            memory.read_exact_at(&mut word, address).ok().map(|()| u64::from_ne_bytes(word))
        });
    }

    pub fn take(self) -> Vec<Vec<Place>> {
        self.0.map(|(mut log, _)| log.take()).unwrap_or_default()
    }
}
