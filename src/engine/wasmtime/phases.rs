//! Times the steps from a module's bytes to its code, one at a time.

use super::compiler::{Artefact, Loader};
use crate::os;
use crate::record::{Pass, Phase};
use crate::worker::protocol::{Fault, Purpose, Timing, WirePath, compiled_path};
use crate::worker::timer::{self, Meter};
use cranelift_codegen::timing::{self, Profiler};
use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;

pub fn time<A: Artefact>(
    loader: &Loader,
    module: &WirePath,
    phase: Phase,
) -> Result<Timing, Fault> {
    let (engine, path) = (&loader.engine, module.path());
    let compiled = compiled_path(&path, Purpose::Time);
    // Reading the input and dropping the output stay outside the span.
    match phase {
        Phase::Validate => timed(fs::read(path)?, |binary| A::validate(engine, binary)),
        Phase::Compile => timed(fs::read(path)?, |binary| A::compile(engine, binary)),
        Phase::Serialise => timed(loader.load::<A>(module)?, A::serialise),
        // SAFETY: our compile worker wrote this file into a folder that only we can write to.
        Phase::Deserialise => {
            timed(fs::read(&compiled)?, |bytes| unsafe { A::deserialise(engine, bytes) })
        }
        // SAFETY: as above.
        _ => timed((), |()| unsafe { A::restore(engine, &compiled, true) }),
    }
}

pub fn time_passes<A: Artefact>(loader: &Loader, module: &WirePath) -> Result<Vec<Pass>, Fault> {
    let binary = fs::read(module.path())?;
    timing::set_thread_profiler(Box::new(PassClock));
    let whole = PassTimer::start("Outside Cranelift's passes");
    A::compile(&loader.engine, &binary)?;
    drop(whole);
    let passes = PASSES.take().own_ns.into_iter().map(|(name, ns)| Pass { name: name.into(), ns });
    let mut passes: Vec<Pass> = passes.collect();
    passes.sort_by_key(|pass| std::cmp::Reverse(pass.ns));
    Ok(passes)
}

fn timed<I, T>(input: I, step: impl FnOnce(&I) -> wasmtime::Result<T>) -> Result<Timing, Fault> {
    let (output, timing) = timer::time_alone(&mut Meter::new(), || step(&input))?;
    output?;
    Ok(timing)
}

#[derive(Default)]
struct Passes {
    open: Vec<&'static str>,
    since_ns: u64,
    own_ns: BTreeMap<&'static str, u64>,
}

thread_local! {
    static PASSES: RefCell<Passes> = RefCell::default();
}

/// Gives the time since the last change to the innermost pass, and then makes a change.
fn switch(change: impl FnOnce(&mut Vec<&'static str>)) {
    PASSES.with_borrow_mut(|passes| {
        // By the CPU clock, other work on the machine cannot inflate one pass.
        let now_ns = os::thread_cpu_ns();
        if let Some(name) = passes.open.last() {
            *passes.own_ns.entry(name).or_default() += now_ns - passes.since_ns;
        }
        change(&mut passes.open);
        passes.since_ns = now_ns;
    });
}

struct PassClock;

impl Profiler for PassClock {
    fn start_pass(&self, pass: timing::Pass) -> Box<dyn Any> {
        Box::new(PassTimer::start(pass.description()))
    }
}

struct PassTimer;

impl PassTimer {
    fn start(name: &'static str) -> Self {
        switch(|open| open.push(name));
        Self
    }
}

impl Drop for PassTimer {
    fn drop(&mut self) {
        switch(|open| open.truncate(open.len().saturating_sub(1)));
    }
}
