//! What a guest sees of the world: WASI with captured output, and for fuel a world that never
//! varies.

use crate::inspect::instrument::EXPORT_PREFIX;
use crate::limits::Limit;
use crate::worker::output::{Capture, Outputs};
use crate::worker::protocol::{Counts, Guest, Job, Purpose};
use anyhow::{Context, Result};
use bytes::Bytes;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};
use tokio::io::AsyncWrite;
use wasmtime::{AsContextMut, Engine, Extern, Global, Instance, ResourceLimiter, Store};
use wasmtime_wasi::cli::{InputFile, IsTerminal, StdoutStream};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{
    FsPerms, HostMonotonicClock, HostWallClock, WasiCtxBuilder, WasiCtxView, WasiView,
};

/// More than any guest can burn, with room for wasmtime's signed arithmetic.
const ALL_FUEL: u64 = 1 << 62;

pub struct Host {
    pub wasi: WasiP1Ctx,
    /// The guest's first.
    pub memory: Option<Extern>,
    counting: Option<Arc<Counting>>,
    clock: Option<SteppingClock>,
    /// Of the memories and the GC heap.
    grown_bytes: u64,
    pub table_elements: u64,
}

struct Counting {
    /// By the instances that are gone.
    earlier: Counts,
    /// Of an instrumented module. A component has none, and wasmtime counts for it.
    counters: Vec<Global>,
}

pub struct World {
    guest: Guest,
    outputs: Outputs,
    counts_fuel: bool,
    clock_step_ns: Option<u64>,
    /// Chooses the random numbers that a guest gets while fuel is counted.
    pub seed: u64,
}

impl World {
    pub fn new(job: &Job, outputs: &Outputs) -> Self {
        Self {
            guest: job.guest.clone(),
            outputs: outputs.clone(),
            counts_fuel: job.purpose == Purpose::Fuel,
            clock_step_ns: match job.purpose {
                // A guest that waits for the clock still ends.
                Purpose::Fuel | Purpose::Allocations => Some(1_000_000),
                Purpose::FastClock => Some(3_600_000_000_000),
                _ => None,
            },
            seed: 0,
        }
    }

    /// Its counts go on from `earlier`.
    pub fn store(&self, engine: &Engine, earlier: Counts) -> Result<Store<Host>> {
        let mut wasi = WasiCtxBuilder::new();
        let [stdout, stderr, _] = self.outputs.0.clone();
        wasi.allow_blocking_current_thread(true).allow_tcp(false).allow_udp(false);
        wasi.max_random_size(Limit::Memory.get());
        wasi.args(&self.guest.args).envs(&self.guest.env.iter().collect::<Vec<_>>());
        wasi.stdout(stdout).stderr(stderr);
        if let Some(path) = &self.guest.stdin {
            wasi.stdin(InputFile::new(File::open(path.path())?));
        }
        for dir in &self.guest.dirs {
            let access = if dir.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let opened = wasi
                .preopened_dir(dir.host.path(), &dir.guest, access)
                .map_err(anyhow::Error::from);
            opened.with_context(|| format!("cannot open {}", dir.host.path().display()))?;
        }
        if let Some(step_ns) = self.clock_step_ns {
            let clock = || SteppingClock::new(step_ns);
            wasi.wall_clock(clock()).monotonic_clock(clock());
        }
        if self.clock_step_ns.is_some() {
            let [first, second, third] = [1, 2, 3].map(|stream| 3 * self.seed + stream);
            let random = Xoshiro256PlusPlus::seed_from_u64;
            wasi.secure_random(random(first)).insecure_random(random(second));
            wasi.insecure_random_seed(third.into());
        }
        let host = Host {
            wasi: wasi.build_p1(),
            memory: None,
            counting: self
                .counts_fuel
                .then(|| Arc::new(Counting { earlier, counters: Vec::new() })),
            clock: self.clock_step_ns.map(SteppingClock::new),
            grown_bytes: 0,
            table_elements: 0,
        };
        let mut store = Store::new(engine, host);
        store.limiter(|host| host);
        // By default, WASI refuses a read or write of over 128 MiB, which a twin can make.
        store.set_hostcall_fuel(Limit::Memory.get().max(128 << 20) as usize);
        never_interrupt(&mut store)?;
        Ok(store)
    }
}

/// A configuration may turn fuel or epochs on to show what they cost. Neither should stop the guest.
pub fn never_interrupt<T>(store: &mut Store<T>) -> Result<()> {
    store.set_epoch_deadline(1);
    if store.get_fuel().is_ok() {
        store.set_fuel(ALL_FUEL)?;
    }
    Ok(())
}

/// Left to itself, WASI would start a thread per core in the middle of the first timed call.
pub fn enter_runtime() -> Result<()> {
    // Sleeping needs a thread that drives the timers, so a current-thread runtime will not do.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    // On a busy machine the thread might otherwise start during a call, which would look threaded.
    runtime.block_on(runtime.spawn(async {}))?;
    std::mem::forget(Box::leak(Box::new(runtime)).enter());
    Ok(())
}

/// A component's memories cannot be reached, so their growth is added up instead.
pub fn linear_bytes(store: &Store<Host>) -> u64 {
    store.data().grown_bytes.saturating_sub(store.gc_heap_capacity() as u64)
}

/// From now on, the store's counts are those of this instance's counters.
pub fn follow_counters(store: &mut Store<Host>, instance: Instance) {
    let Some(earlier) = store.data().counting.as_ref().map(|counting| counting.earlier.clone())
    else {
        return;
    };
    let counters = (0..)
        .map_while(|place| instance.get_global(&mut *store, &format!("{EXPORT_PREFIX}{place}")));
    let counters = counters.collect();
    store.data_mut().counting = Some(Arc::new(Counting { earlier, counters }));
}

#[inline]
pub fn counts(mut store: impl AsContextMut<Data = Host>) -> Counts {
    let Some(counting) = store.as_context().data().counting.clone() else { return Counts::NONE };
    let mut counts = Counts(match &counting.counters[..] {
        [] => vec![ALL_FUEL - store.as_context().get_fuel().unwrap_or(ALL_FUEL)],
        all => all.iter().map(|counter| counter.get(&mut store).unwrap_i64() as u64).collect(),
    });
    counts.add(&counting.earlier);
    counts
}

impl Host {
    /// The time since 1970, on a clock that is made up where WASI's is.
    pub fn now(&self) -> Duration {
        self.clock
            .as_ref()
            .map_or_else(|| UNIX_EPOCH.elapsed().unwrap_or_default(), HostWallClock::now)
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

/// Whether the module's own maximum allows it, and how much is then added.
fn growth(current: usize, desired: usize, most: Option<usize>) -> (bool, u64) {
    let fits = most.is_none_or(|most| desired <= most);
    (fits, if fits { (desired - current) as u64 } else { 0 })
}

impl ResourceLimiter for Host {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let (fits, more) = growth(current, desired, most);
        // The collector goes on after a refusal, which must then not count.
        Limit::Memory.check(self.grown_bytes.saturating_add(more), "its memory")?;
        self.grown_bytes += more;
        crate::worker::valgrind::note_linear_growth(more);
        Ok(fits)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let (fits, more) = growth(current, desired, most);
        self.table_elements = self.table_elements.saturating_add(more);
        Limit::Table.check(self.table_elements, "its table")?;
        Ok(fits)
    }
}

/// Advances only when it is read.
struct SteppingClock {
    step_ns: u64,
    readings: AtomicU64,
}

impl SteppingClock {
    fn new(step_ns: u64) -> Self {
        Self { step_ns, readings: AtomicU64::new(0) }
    }
}

impl HostMonotonicClock for SteppingClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        (self.readings.fetch_add(1, Ordering::Relaxed) + 1).saturating_mul(self.step_ns)
    }
}

impl HostWallClock for SteppingClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_secs(1_700_000_000) + Duration::from_nanos(HostMonotonicClock::now(self))
    }
}

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        unreachable!("only WASI preview 3 asks for it")
    }

    // The default would hand every write to another thread.
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes)
            .map_err(|error| StreamError::trap(&format!("cannot capture the output: {error}")))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(1 << 20)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}
