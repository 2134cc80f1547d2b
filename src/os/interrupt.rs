//! Ctrl-C and its relatives only raise a flag, so that finished cases can still be written.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn install() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Under `nohup`, a hang-up is meant to be ignored.
        if signal != SIGHUP || !is_ignored(signal) {
            signal_hook::flag::register_usize(signal, Arc::clone(&SIGNAL), signal as usize)?;
        }
    }
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signal that asked us to stop, if one has.
pub fn signal() -> Option<u8> {
    u8::try_from(SIGNAL.load(Ordering::Relaxed)).ok().filter(|&signal| signal != 0)
}

/// Lets `work` run although a signal has come. Another one still stops it.
pub fn postponed<T>(work: impl FnOnce() -> T) -> T {
    let signal = SIGNAL.swap(0, Ordering::Relaxed);
    let done = work();
    SIGNAL.fetch_max(signal, Ordering::Relaxed);
    done
}

pub fn requested() -> bool {
    signal().is_some()
}
