//! Drives an export of a core module: single calls from the host, batches from the driver module.

use super::answers::{answer, ending_of, load_fault};
use super::link::{Core, Live, Suspended};
use super::world::{Host, fuel_used};
use crate::inspect::drive::FIND;
use crate::inspect::{Export, Hook};
use crate::value::{Number, Rule, Type, Value};
use crate::worker::batch::obeys;
use crate::worker::protocol::{Answer, Ending, Fault, Reply, Request, Timing};
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{LOOP_FLOOR_NS, Pace, Program, events};
use anyhow::Context;
use wasmtime::{Extern, Func, Instance, Module, Store, Val};

/// What a dynamically typed call from the host costs.
const HOST_CALL_FLOOR_NS: u64 = 150;

pub struct ExportProgram {
    core: Core,
    export: Export,
    rules: Option<Vec<Rule>>,
    meter: Meter,
    live: Option<Live>,
    driver: Option<Instance>,
}

impl ExportProgram {
    pub fn new(core: Core, export: &Export, rules: Option<Vec<Rule>>) -> Self {
        Self { core, export: export.clone(), rules, meter: Meter::new(), live: None, driver: None }
    }

    /// Made on first use, so that it is no part of the memory figures.
    fn driver(&mut self) -> Result<Option<Instance>, Fault> {
        if let (None, Some(path), Some(live)) =
            (self.driver, &self.core.wasm.driver, &mut self.live)
        {
            let module: Module = self.core.loader.load(path)?;
            let mut imports: Vec<Extern> = vec![live.function(&self.export.name)?.into()];
            for hook in self.export.setup_each.iter().chain(&self.export.teardown_each) {
                imports.push(live.function(&hook.name)?.into());
            }
            imports.push(Func::wrap(&mut live.store, || timer::begin(Bracket::Call, 0)).into());
            imports.push(Func::wrap(&mut live.store, || timer::end(0)).into());
            self.driver = Some(Instance::new(&mut live.store, &module, &imports)?);
        }
        Ok(self.driver)
    }

    /// Where fuel is counted, the driver's own instructions would count too.
    fn repeat_from_host(&mut self, calls: u64) -> Result<Timing, Fault> {
        let (export, live) = (&self.export, self.live.as_mut().context("nothing is loaded")?);
        let function = live.function(&export.name)?;
        let args: Vec<Val> = export.args.iter().copied().map(val).collect();
        let fuel_before = fuel_used(&live.store);
        self.meter.start(0);
        for call in 1..=calls {
            let ending = call_with_hooks(live, export, function, &args);
            if !obeys(&ending, self.rules.as_deref(), None) {
                return Err(Fault::Deviated { ending, call });
            }
        }
        Ok(Timing { total_fuel: fuel_used(&live.store) - fuel_before, ..self.meter.finish(calls)? })
    }

    fn run_driver(&mut self, driver: Instance, calls: u64, pace: Pace) -> Result<Timing, Fault> {
        let store = &mut self.live.as_mut().context("nothing is loaded")?.store;
        let name = if pace == Pace::Together { "together" } else { "singly" };
        let run = driver.get_typed_func::<u32, ()>(&mut *store, name)?;
        self.meter.start(pace.singles(calls));
        if pace == Pace::Together {
            timer::begin(Bracket::Calls, 0);
        }
        let result = run.call(&mut *store, calls as u32);
        timer::end(0);
        let timing = self.meter.finish(calls);

        let mut global = |name: &str| {
            let global = driver.get_global(&mut *store, name);
            global.map_or(0, |global| number(&global.get(&mut *store)).bits)
        };
        let left = global("left");
        let ending = match result {
            Ok(()) if left == 0 => {
                return timing.map(|timing| Timing {
                    floor_ns: timing.floor_ns + calls * LOOP_FLOOR_NS,
                    ..timing
                });
            }
            Ok(()) => {
                let results = self.export.results.iter().enumerate();
                let result = |(i, ty): (usize, &Type)| {
                    Value::Number(Number::new(*ty, global(&format!("result{i}"))))
                };
                Ending::Returned(results.map(result).collect())
            }
            Err(error) => ending_of(&error),
        };
        Err(Fault::Deviated { ending, call: calls - left + 1 })
    }
}

impl Program for ExportProgram {
    fn load(&mut self, recompile: bool) -> Reply {
        (self.live, self.driver) = (None, None);
        let live = self.live.insert(self.core.instantiate(recompile)?);
        set_up(live, &self.export)?;
        let timing = Timing { total_fuel: fuel_used(&live.store), ..Timing::default() };
        Ok(Answer { timing, ..Answer::default() })
    }

    fn call(&mut self, ops: u64) -> Reply {
        let (export, live) = (&self.export, self.live.as_mut().context("nothing is loaded")?);
        let function = live.function(&export.name)?;
        let count = export.count_type.map(|ty| Number::new(ty, ops));
        let args: Vec<Val> = export.args.iter().copied().chain(count).map(val).collect();
        let fuel_before = fuel_used(&live.store);
        self.meter.start(0);
        let ending = call_with_hooks(live, export, function, &args);
        let mut answer = answer(&self.meter, ops, ending, self.core.linear_bytes(live))?;
        answer.timing.floor_ns += HOST_CALL_FLOOR_NS;
        answer.timing.total_fuel = fuel_used(&live.store) - fuel_before;
        Ok(answer)
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let initialize = |live: &mut Live| call_hook(live, self.export.initialize.as_ref());
        self.core.answer(request, &mut self.live, initialize)
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        if self.core.world.counts_fuel {
            return Some(self.repeat_from_host(calls));
        }
        self.driver().transpose().map(|driver| self.run_driver(driver?, calls, pace))
    }
}

/// All that comes between instantiating and the first call.
pub fn set_up(live: &mut Live, export: &Export) -> Result<(), Fault> {
    call_hook(live, export.initialize.as_ref()).map_err(load_fault)?;
    events::forget_heap();
    call_hook(live, export.setup_once.as_ref()).map_err(load_fault)?;
    let Some(key) = export.key_to_find else { return Ok(()) };
    let found = live.function(FIND)?.call(&mut live.store, &[val(key)], &mut []);
    found.or_else(|error| if error.is::<Suspended>() { Ok(()) } else { Err(load_fault(error)) })
}

fn call_with_hooks(live: &mut Live, export: &Export, function: Func, args: &[Val]) -> Ending {
    let mut results = vec![Val::I32(0); export.results.len()];
    let result = call_hook(live, export.setup_each.as_ref())
        .and_then(|()| timed_call(&mut live.store, function, args, &mut results))
        .and_then(|()| call_hook(live, export.teardown_each.as_ref()));
    match result {
        Ok(()) => Ending::Returned(results.iter().map(number).map(Value::Number).collect()),
        Err(error) => ending_of(&error),
    }
}

fn timed_call(
    store: &mut Store<Host>,
    function: Func,
    args: &[Val],
    results: &mut [Val],
) -> wasmtime::Result<()> {
    timer::begin(Bracket::Call, fuel_used(&*store));
    let result = function.call(&mut *store, args, results);
    timer::end(fuel_used(&*store));
    result
}

pub fn call_hook(live: &mut Live, hook: Option<&Hook>) -> wasmtime::Result<()> {
    let Some(hook) = hook else { return Ok(()) };
    let function = live.instance.get_func(&mut live.store, &hook.name);
    let function = function.ok_or_else(|| wasmtime::format_err!("no export `{}`", hook.name))?;
    let zeroes: Vec<Val> = hook.params.iter().map(|ty| val(Number::new(*ty, 0))).collect();
    function.call(&mut live.store, &zeroes, &mut vec![Val::I32(0); hook.results.len()])
}

fn val(number: Number) -> Val {
    match number.ty {
        Type::I32 => Val::I32(number.bits as i32),
        Type::F32 => Val::F32(number.bits as u32),
        Type::F64 => Val::F64(number.bits),
        Type::I64 | Type::Other => Val::I64(number.bits as i64),
    }
}

fn number(val: &Val) -> Number {
    match *val {
        Val::I32(value) => Number::new(Type::I32, value as u64),
        Val::I64(value) => Number::new(Type::I64, value as u64),
        Val::F32(bits) => Number::new(Type::F32, bits.into()),
        Val::F64(bits) => Number::new(Type::F64, bits),
        _ => Number::new(Type::Other, 0),
    }
}
