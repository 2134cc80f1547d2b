//! Interrupts this thread at a steady rate, on Linux. It needs no privilege and no perf.

use super::Registers;
use std::io;
use std::sync::OnceLock;

static HANDLER: OnceLock<fn(Registers)> = OnceLock::new();

/// While it lives, the thread that made it is interrupted.
pub struct Ticker(libc::timer_t);

impl Ticker {
    /// `handler` runs in a signal handler. Only the first one that a process gives is used.
    pub fn start(interval_ns: u64, handler: fn(Registers)) -> io::Result<Self> {
        HANDLER.get_or_init(|| handler);
        let interval = libc::timespec { tv_sec: 0, tv_nsec: interval_ns as _ };
        // A batch that is shorter than the interval must get its share too.
        let first = libc::timespec { tv_sec: 0, tv_nsec: rand::random_range(1..=interval_ns) as _ };
        // SAFETY: all zeroes are valid for these C structures, each call gets pointers to locals,
        // and `on_signal` has the signature that `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            let mut timer = std::mem::zeroed();
            let schedule = libc::itimerspec { it_interval: interval, it_value: first };
            // The CPU-time clocks would fire only on the kernel's tick, some 250 times a second.
            let is_started = libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut()) == 0
                && libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0
                && libc::timer_settime(timer, 0, &schedule, std::ptr::null_mut()) == 0;
            if is_started { Ok(Self(timer)) } else { Err(io::Error::last_os_error()) }
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: `start` made this timer, and nothing else deletes it.
        unsafe { libc::timer_delete(self.0) };
    }
}

extern "C" fn on_signal(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: with `SA_SIGINFO`, the kernel passes the interrupted context.
    let context = unsafe { &(*context).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let [pc, sp, fp] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
        .map(|index| context.gregs[index as usize] as u64);
    #[cfg(target_arch = "x86_64")]
    let registers = Registers { pc, sp, fp, lr: 0 };
    #[cfg(target_arch = "aarch64")]
    let registers =
        Registers { pc: context.pc, sp: context.sp, fp: context.regs[29], lr: context.regs[30] };
    HANDLER.get().into_iter().for_each(|handler| handler(registers));
}

/// Of a child that is stopped under `ptrace`.
pub(super) fn registers_of(pid: u32) -> Option<Registers> {
    // SAFETY: all zeroes are valid registers, and the kernel writes no more than the vector's length.
    let all = unsafe {
        let mut all: libc::user_regs_struct = std::mem::zeroed();
        let mut vector =
            libc::iovec { iov_base: (&raw mut all).cast(), iov_len: size_of_val(&all) };
        (libc::ptrace(libc::PTRACE_GETREGSET, pid, libc::NT_PRSTATUS as usize, &raw mut vector)
            == 0)
            .then_some(all)?
    };
    #[cfg(target_arch = "x86_64")]
    return Some(Registers { pc: all.rip, sp: all.rsp, fp: all.rbp, lr: 0 });
    #[cfg(target_arch = "aarch64")]
    return Some(Registers { pc: all.pc, sp: all.sp, fp: all.regs[29], lr: all.regs[30] });
}

/// Has SIGALRM sent to this process at a steady rate, which goes on after an `exec`. It is blocked
/// until [`allow_alarms`], since nobody would let a child go on that stopped before its `exec`.
pub(super) fn start_alarms(interval_ns: u64) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: (interval_ns / 1000) as _ };
    // Starting at a point that the clock picks gives short programs their share.
    let first = libc::timeval {
        tv_usec: 1 + (super::wall_ns() % (interval_ns / 1000)) as libc::suseconds_t,
        ..interval
    };
    let schedule = libc::itimerval { it_interval: interval, it_value: first };
    // SAFETY: all zeroes are an empty signal set, and each call gets pointers to locals.
    unsafe {
        let mut alarm = std::mem::zeroed();
        libc::sigaddset(&mut alarm, libc::SIGALRM);
        libc::sigprocmask(libc::SIG_BLOCK, &alarm, std::ptr::null_mut());
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_REAL, &raw const schedule, 0usize);
    }
}

/// For a child that is stopped under `ptrace`. If this fails, there are no samples.
pub(super) fn allow_alarms(pid: u32) {
    const SET_SIGNAL_MASK: u32 = 0x420b;
    let none = 0u64;
    // SAFETY: the kernel reads one mask of that size.
    unsafe { libc::ptrace(SET_SIGNAL_MASK as _, pid, size_of_val(&none), &raw const none) };
}
