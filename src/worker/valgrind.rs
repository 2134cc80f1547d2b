//! Tells valgrind when the timer runs, and what it cannot see of a module's memory. The numbers are
//! those of its client requests.

use super::protocol::VALGRIND_FOLDER_VARIABLE;
use super::tick::Tick;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

const MONITOR_COMMAND: u64 = 0x1202;
const MALLOC_LIKE: u64 = 0x1301;
const DUMP_STATS: u64 = 0x4354_0000;
const ZERO_STATS: u64 = DUMP_STATS + 1;
const TOGGLE_COLLECT: u64 = DUMP_STATS + 2;
const START_INSTRUMENTATION: u64 = DUMP_STATS + 4;

fn request(code: u64, first: u64, second: u64) {
    let arguments = [code, first, second, 0, 0, 0];
    // SAFETY: the rotations add up to a whole turn and the exchange is of a register with itself,
    // so only valgrind, which looks for this sequence and reads the arguments, sees any effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0u64 => _,
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") arguments.as_ptr(), inout("x3") 0u64 => _,
        );
    }
}

/// Each call's figures go to a file of their own.
pub fn follow_for_callgrind(tick: Tick) {
    static IS_COLLECTING: AtomicBool = AtomicBool::new(false);
    match tick {
        Tick::CallBegan => {
            [START_INSTRUMENTATION, ZERO_STATS].into_iter().for_each(|code| request(code, 0, 0))
        }
        Tick::Restarted => request(ZERO_STATS, 0, 0),
        Tick::CallEnded => request(DUMP_STATS, 0, 0),
        Tick::Started | Tick::Stopped => {}
    }
    if IS_COLLECTING.swap(tick.leaves_timer_running(), Relaxed) != tick.leaves_timer_running() {
        request(TOGGLE_COLLECT, 0, 0);
    }
}

/// Marks where the timed part begins and ends, and then saves the whole series.
pub fn follow_for_massif(tick: Tick) {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    match tick {
        Tick::CallBegan => HAS_BEGUN.store(false, Relaxed),
        Tick::Started if HAS_BEGUN.swap(true, Relaxed) => {}
        Tick::Started | Tick::Restarted => massif_writes("snapshot", "begin"),
        Tick::Stopped => massif_writes("snapshot", "end"),
        Tick::CallEnded => massif_writes("all_snapshots", "series"),
    }
}

pub fn massif_writes(what: &str, file: &str) {
    // A command is split at its spaces, so the folder goes by a descriptor.
    static FOLDER: LazyLock<Option<File>> =
        LazyLock::new(|| File::open(std::env::var_os(VALGRIND_FOLDER_VARIABLE)?).ok());
    let Some(folder) = &*FOLDER else { return };
    let command = format!("{what} /proc/self/fd/{}/{file}\0", folder.as_raw_fd());
    request(MONITOR_COMMAND, command.as_ptr().expose_provenance() as u64, 0);
}

/// Massif follows `malloc`, and linear memory does not come from there.
pub fn note_linear_growth(bytes: u64) {
    // It only tells blocks apart by their addresses, and no real one is odd.
    static ADDRESS: AtomicU64 = AtomicU64::new(1);
    if bytes > 0 {
        request(MALLOC_LIKE, ADDRESS.fetch_add(2, Relaxed), bytes);
    }
}
