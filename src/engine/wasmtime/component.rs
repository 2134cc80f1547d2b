//! Drives a component, as a command or through one export. Every call comes from the host.

use super::answers::{answer, call_fault, ending_of, load_fault};
use super::compiler::{Loader, Replaced};
use super::component_call::{self, TypedCall};
use super::component_link;
use super::world::{self, Host, World, fuel_used};
use crate::inspect::invocation::Invocation;
use crate::inspect::{COMPONENT_RUN_PREFIX, Drive};
use crate::text;
use crate::value::{Number, Rule, Type, Value};
use crate::worker::batch::obeys;
use crate::worker::output::Outputs;
use crate::worker::plugin::{Operation, Repeater, part, read_payloads};
use crate::worker::protocol::{Answer, Ending, Fault, Job, Reply, Request, Timing, Wasm};
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{Pace, Program};
use anyhow::{Context, anyhow};
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::wasm_wave::untyped::UntypedFuncCall;
use wasmtime::component::wasm_wave::{self};
use wasmtime::component::{Component, Func, Instance, InstancePre, Linker, Val};

/// What a call through the component model costs before any argument is copied.
const CALL_FLOOR_NS: u64 = 250;
/// What the host takes to convert, check and drop one value of the arguments or results.
const VALUE_FLOOR_NS: u64 = 25;

pub struct ComponentProgram {
    wasm: Wasm,
    drive: Drive,
    rules: Option<Vec<Rule>>,
    loader: Loader,
    world: World,
    linker: Linker<Host>,
    meter: Meter,
    linked: Option<InstancePre<Host>>,
    replaced: Replaced<InstancePre<Host>>,
    live: Option<Live>,
    payloads: Vec<Vec<u8>>,
    renews_instance: bool,
    /// By the instances that are gone.
    earlier_fuel: u64,
}

/// The same, where a call passes bytes or gets a fresh instance.
pub struct ComponentPlugin {
    program: ComponentProgram,
    repeater: Repeater,
}

struct Live {
    store: Store<Host>,
    function: Option<Func>,
    args: Vec<Val>,
    typed: Option<TypedCall>,
    /// Those of the last single call.
    results: Vec<Val>,
}

impl ComponentProgram {
    pub fn new(job: &Job, wasm: &Wasm, loader: Loader, world: World) -> Result<Self, Fault> {
        world::enter_runtime()?;
        Ok(Self {
            wasm: wasm.clone(),
            drive: job.drive.clone(),
            rules: job.rules.clone(),
            linker: component_link::base_linker(&loader.engine)?,
            loader,
            world,
            meter: Meter::new(),
            linked: None,
            replaced: Replaced::new(),
            live: None,
            payloads: read_payloads(job)?,
            renews_instance: job.times_instances,
            earlier_fuel: 0,
        })
    }

    fn link(&mut self, recompile: bool) -> Result<InstancePre<Host>, Fault> {
        self.live = None;
        let linked = match self.linked.take().filter(|_| !recompile) {
            Some(linked) => linked,
            None => {
                let component: Component = self.loader.load(&self.wasm.module)?;
                crate::worker::sampler::note_wasm_code(component.text());
                component_link::link(&self.linker, &component, self.wasm.stub)?
            }
        };
        Ok(self.linked.insert(linked).clone())
    }

    fn instantiate(&mut self) -> Result<u64, Fault> {
        self.live = None;
        let linked = self.linked.as_ref().context("nothing is loaded")?;
        let mut store = self.world.store(&self.loader.engine)?;
        let instance = linked.instantiate(&mut store).map_err(load_fault)?;
        let mut lookup = Lookup { store: &mut store, instance, component: linked.component() };
        let (function, args) = match &self.drive {
            Drive::ComponentExport { call, .. } => lookup
                .invocation(call, &self.payloads)
                .map(|(function, args)| (Some(function), args))?,
            Drive::Command { .. } => {
                let is_run = |interface: &str| interface.starts_with(COMPONENT_RUN_PREFIX);
                (Some(lookup.function("run", is_run)?), Vec::new())
            }
            _ => (None, Vec::new()),
        };
        let results = vec![
            Val::Bool(false);
            function.map_or(0, |function| function.ty(&store).results().len())
        ];
        let linear_bytes = world::linear_bytes(&store);
        let typed = function
            .filter(|_| self.drive.passes_bytes())
            .and_then(|own| component_call::typed(&store, own, &args));
        self.live = Some(Live { store, function, args, typed, results });
        Ok(linear_bytes)
    }

    fn run_loop(&mut self, calls: u64) -> Result<Timing, Fault> {
        let Some(Live { store, function: Some(function), args, results: judged, .. }) =
            &mut self.live
        else {
            return Err(anyhow!("nothing is loaded").into());
        };
        let (mut results, judged_ending) = (judged.clone(), returned(judged));
        self.meter.start(0);
        timer::begin(Bracket::Calls, fuel_used(&*store));
        for call in 1..=calls {
            let ending = match function.call(&mut *store, args, &mut results) {
                Ok(()) if results == *judged || self.rules.as_ref().is_some_and(Vec::is_empty) => {
                    continue;
                }
                Ok(()) => returned(&results),
                Err(error) => ending_of(&error),
            };
            if !obeys(&ending, self.rules.as_deref(), Some(&judged_ending)) {
                return Err(Fault::Deviated { ending, call });
            }
        }
        timer::end(fuel_used(&*store));
        Ok(Timing { floor_ns: calls * floor_ns(args, &results), ..self.meter.finish(calls)? })
    }
}

impl Program for ComponentProgram {
    fn load(&mut self, recompile: bool) -> Reply {
        self.link(recompile)?;
        let linear_bytes = (!self.drive.is_command()).then(|| self.instantiate()).transpose()?;
        Ok(Answer { linear_bytes, ..Answer::default() })
    }

    fn call(&mut self, ops: u64) -> Reply {
        self.meter.start(0);
        if self.renews_instance {
            timer::begin(Bracket::of(&self.drive), 0);
        }
        if self.drive.is_command() {
            self.instantiate()?;
        }
        let Some(Live { store, function: Some(function), args, results, .. }) = &mut self.live
        else {
            return Err(anyhow!("nothing is loaded").into());
        };
        if !self.renews_instance {
            timer::begin(Bracket::of(&self.drive), fuel_used(&*store));
        }
        let result = function.call(&mut *store, args, results);
        timer::end(fuel_used(&*store));
        let ending = match result {
            Ok(()) if self.drive.is_command() => {
                Ending::Exited(i32::from(!matches!(results[..], [Val::Result(Ok(_))])))
            }
            Ok(()) => returned(results),
            Err(error) => ending_of(&error),
        };
        let floor_ns = floor_ns(args, results);
        let mut answer = answer(&self.meter, ops, ending, world::linear_bytes(store))?;
        answer.timing.floor_ns += floor_ns;
        Ok(answer)
    }

    fn answer(&mut self, request: &Request) -> Reply {
        match request {
            Request::Replace { module } => {
                self.live = None;
                self.replaced.keep(self.linked.take());
                self.wasm.module = module.clone();
                Ok(Answer::default())
            }
            Request::Seed { seed } => {
                self.world.seed = *seed;
                Ok(Answer::default())
            }
            Request::Keep => {
                // It is to live as long as the worker does.
                std::mem::forget(self.live.take());
                Ok(Answer::default())
            }
            Request::Survey => {
                let (live, linked) =
                    self.live.as_ref().zip(self.linked.as_ref()).context("nothing is loaded")?;
                Ok(super::answers::survey(&live.store, None, linked.component().image_range()))
            }
            Request::Instantiate => {
                let (linked, mut store) =
                    (self.link(false)?, self.world.store(&self.loader.engine)?);
                let (made, timing) =
                    timer::time_alone(&mut self.meter, || linked.instantiate(&mut store))?;
                made.map_err(load_fault)?;
                Ok(Answer { timing, ..Answer::default() })
            }
            _ => super::answers::answer_without_instance(request, &self.loader, &self.wasm),
        }
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        (pace == Pace::Together && !self.drive.is_command()).then(|| self.run_loop(calls))
    }
}

impl Operation for ComponentProgram {
    type Results = Vec<Val>;

    fn perform(&mut self, results: &mut Vec<Val>, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        if self.renews_instance {
            self.earlier_fuel = self.fuel_used();
            part("instantiate", || self.instantiate())?;
        }
        let Some(Live { store, function: Some(function), args, typed, results: model }) =
            &mut self.live
        else {
            return Err(anyhow!("nothing is loaded").into());
        };
        // The component model copies and frees within the call.
        if let Some(typed) = typed {
            return part("call", || typed(store, bytes)).map_err(call_fault);
        }
        results.clone_from(model);
        part("call", || function.call(store, args, results)).map_err(call_fault)?;
        if self.drive.passes_bytes()
            && let Some(returned) = results.first().and_then(component_call::bytes_of)
        {
            (*bytes, *results) = (returned, Vec::new());
        }
        Ok(())
    }

    fn values(&self, results: &Vec<Val>) -> Vec<Value> {
        results.iter().map(value_of).collect()
    }

    fn fuel_used(&self) -> u64 {
        self.earlier_fuel + self.live.as_ref().map_or(0, |live| fuel_used(&live.store))
    }
}

impl ComponentPlugin {
    pub fn new(program: ComponentProgram, job: &Job, outputs: &Outputs) -> Self {
        Self { program, repeater: Repeater::new(job, outputs) }
    }

    fn with_floor(&self, timing: Timing) -> Timing {
        let untyped = self.program.live.iter().filter(|live| live.typed.is_none());
        let floor_ns: u64 = untyped.map(|live| timing.ops * floor_ns(&live.args, &[])).sum();
        Timing { floor_ns: timing.floor_ns + floor_ns, ..timing }
    }
}

impl Program for ComponentPlugin {
    fn load(&mut self, recompile: bool) -> Reply {
        self.program.load(recompile)
    }

    fn call(&mut self, _ops: u64) -> Reply {
        let answer = self.repeater.call(&mut self.program)?;
        let linear_bytes = self.program.live.as_ref().map(|live| world::linear_bytes(&live.store));
        Ok(Answer { linear_bytes, timing: self.with_floor(answer.timing.clone()), ..answer })
    }

    fn answer(&mut self, request: &Request) -> Reply {
        self.program.answer(request)
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        Some(self.repeater.repeat(&mut self.program, calls, pace).map(|own| self.with_floor(own)))
    }
}

struct Lookup<'a> {
    store: &'a mut Store<Host>,
    instance: Instance,
    component: &'a Component,
}

impl Lookup<'_> {
    fn invocation(&mut self, call: &str, payloads: &[Vec<u8>]) -> anyhow::Result<(Func, Vec<Val>)> {
        let words: Invocation = call.parse().map_err(anyhow::Error::msg)?;
        let in_wave =
            if payloads.is_empty() { call.to_owned() } else { format!("{}()", words.name) };
        let call = UntypedFuncCall::parse(&in_wave)
            .context("--invoke is not a call in WAVE, such as 'greet(\"you\", 2)'")?;
        let item = call.item_name()?;
        let wanted = item.instance_name();
        let is_wanted = |interface: &str| {
            let unversioned = interface.split('@').next().unwrap_or(interface);
            let names = [Some(interface), Some(unversioned), unversioned.rsplit('/').next()];
            wanted.is_none() || names.contains(&wanted.as_deref())
        };
        let function = self.function(&item.name, is_wanted)?;
        let types: Vec<_> = function.ty(&*self.store).params().map(|(_, ty)| ty).collect();
        let args = match call.to_wasm_params(&types) {
            Ok(args) if payloads.is_empty() => Ok(args),
            _ => component_call::arguments(&words, &types, payloads),
        };
        let args = args.context("the arguments in --invoke do not fit the export")?;
        Ok((function, args))
    }

    /// The one function called `name`, at the top (interface "") or in an exported interface.
    fn function(&mut self, name: &str, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Func> {
        let (engine, ty) = (self.component.engine(), self.component.component_type());
        let mut all = Vec::new();
        for (outer, export) in ty.exports(engine) {
            match export.ty {
                ComponentItem::ComponentFunc(_) => all.push(("", outer.to_owned())),
                ComponentItem::ComponentInstance(interface) => {
                    all.extend(
                        interface.exports(engine).map(|(inner, _)| (outer, inner.to_owned())),
                    );
                }
                _ => {}
            }
        }
        let matches: Vec<_> =
            all.iter().filter(|(interface, own)| own == name && is_wanted(interface)).collect();
        let (([(interface, _)], _) | (_, Some((interface, _)))) =
            (matches.as_slice(), matches.iter().find(|(interface, _)| interface.is_empty()))
        else {
            let names: Vec<String> =
                all.iter().map(|(interface, own)| spelling(interface, own)).collect();
            let problem = if matches.is_empty() { "no export is" } else { "several exports are" };
            return Err(anyhow!(
                "{problem} named `{name}`; choose from: {}",
                text::some_of(&names)
            ));
        };
        let outer = self.component.get_export_index(None, *interface);
        let index = self.component.get_export_index(outer.as_ref(), name);
        index
            .and_then(|index| self.instance.get_func(&mut *self.store, index))
            .context("the export is not a function")
    }
}

/// A function's full name as WAVE writes it, with the version last.
fn spelling(interface: &str, function: &str) -> String {
    match interface.split_once('@') {
        Some((unversioned, version)) => format!("{unversioned}.{function}@{version}"),
        None if interface.is_empty() => function.to_owned(),
        None => format!("{interface}.{function}"),
    }
}

fn floor_ns(args: &[Val], results: &[Val]) -> u64 {
    CALL_FLOOR_NS + VALUE_FLOOR_NS * args.iter().chain(results).map(values_in).sum::<u64>()
}

fn values_in(value: &Val) -> u64 {
    // A string is copied whole.
    const BYTES_PER_VALUE: u64 = 128;
    1 + match value {
        Val::List(items) | Val::Tuple(items) => items.iter().map(values_in).sum(),
        Val::Record(fields) => fields.iter().map(|(_, field)| values_in(field)).sum(),
        Val::Option(Some(inner))
        | Val::Variant(_, Some(inner))
        | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => values_in(inner),
        Val::String(text) => text.len() as u64 / BYTES_PER_VALUE,
        _ => 0,
    }
}

fn returned(results: &[Val]) -> Ending {
    Ending::Returned(results.iter().map(value_of).collect())
}

fn value_of(result: &Val) -> Value {
    let (ty, bits) = match *result {
        Val::S32(value) => (Type::I32, value as u64),
        Val::U32(value) => (Type::I32, value.into()),
        Val::S16(value) => (Type::I32, value as u64),
        Val::U16(value) => (Type::I32, value.into()),
        Val::S8(value) => (Type::I32, value as u64),
        Val::U8(value) => (Type::I32, value.into()),
        Val::S64(value) => (Type::I64, value as u64),
        Val::U64(value) => (Type::I64, value),
        Val::Float32(value) => (Type::F32, value.to_bits().into()),
        Val::Float64(value) => (Type::F64, value.to_bits()),
        Val::Resource(_) => (Type::Other, 0),
        _ => {
            return Value::Wave(
                wasm_wave::to_string(result).unwrap_or_else(|_| format!("{result:?}")),
            );
        }
    };
    Value::Number(Number::new(ty, bits))
}
