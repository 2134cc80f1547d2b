//! Drives a component, as a command or through one export. Every call comes from the host.

use super::component_call::{self, TypedCall};
use super::component_lookup::Lookup;
use super::holder::Holder;
use super::world::{self, Host};
use super::{component_link, faults};
use crate::inspect::{COMPONENT_RUN_PREFIX, Drive, Stub};
use crate::value::{Number, Type, Value};
use crate::worker::events::part;
use crate::worker::operation::Operation;
use crate::worker::protocol::{Ask, Counts, Encoded, Ending, Fault, Held, Job, Request, Timing};
use crate::worker::returned;
use crate::worker::timer::{self, Meter};
use anyhow::Context;
use wasmtime::component::{Component, Func, InstancePre, Linker, Val, wasm_wave};

/// What a call through the component model costs before any argument is copied.
const CALL_FLOOR_NS: u64 = 250;
/// What the host takes to convert, check and drop one value of the arguments or results.
const VALUE_FLOOR_NS: u64 = 25;

pub type ComponentHolder = Holder<Component, InstancePre<Host>>;

pub struct ComponentOperation {
    holder: ComponentHolder,
    linker: Linker<Host>,
    stub: Option<Stub>,
    drive: Drive,
    payloads: Vec<Vec<u8>>,
    /// Of the holder's store.
    callee: Option<Callee>,
}

struct Callee {
    function: Func,
    args: Vec<Val>,
    typed: Option<TypedCall>,
    result_count: usize,
    /// Known from the first call.
    floor_ns: Option<u64>,
}

impl ComponentOperation {
    pub fn new(job: &Job, stub: Option<Stub>, holder: ComponentHolder) -> Result<Self, Fault> {
        let (linker, payloads) =
            (component_link::base_linker(&holder.loader.engine)?, job.read_payloads()?);
        Ok(Self { holder, linker, stub, drive: job.drive.clone(), payloads, callee: None })
    }

    fn load_code(&mut self, recompile: bool) -> Result<(), Fault> {
        self.holder
            .load(recompile, |component| component_link::link(&self.linker, component, self.stub))
    }

    fn renew(&mut self) -> Result<(), Fault> {
        self.holder.renew_store()?;
        let floor_ns = self.callee.take().and_then(|callee| callee.floor_ns);
        let (store, component, linked) = self.holder.live()?;
        let instance = linked.instantiate(&mut *store).map_err(faults::of_load)?;
        let mut lookup = Lookup { store, instance, component };
        let (function, args) = match &self.drive {
            Drive::ComponentExport { call, .. } => lookup.invocation(call, &self.payloads)?,
            Drive::Command { .. } => (
                lookup.function("run", |interface| interface.starts_with(COMPONENT_RUN_PREFIX))?,
                Vec::new(),
            ),
            _ => return Ok(()),
        };
        let typed = self
            .drive
            .passes_bytes()
            .then(|| component_call::typed(store, function, &args))
            .flatten();
        let result_count = function.ty(store).results().len();
        self.callee = Some(Callee { function, args, typed, result_count, floor_ns });
        Ok(())
    }

    fn time_instantiating(&mut self) -> Result<Timing, Fault> {
        self.load_code(false)?;
        self.holder.renew_store()?;
        let (store, _, linked) = self.holder.live()?;
        let (made, timing) = timer::time_alone(&mut Meter::new(), || linked.instantiate(store))?;
        made.map(|_| timing).map_err(faults::of_load)
    }
}

impl Operation for ComponentOperation {
    type Results = Vec<Val>;

    fn load(&mut self, recompile: bool) -> Result<(), Fault> {
        self.load_code(recompile)?;
        if self.drive.is_command() { Ok(()) } else { self.renew() }
    }

    fn before(&mut self) -> Result<(), Fault> {
        if self.holder.renews_before_call { self.renew() } else { Ok(()) }
    }

    fn perform(&mut self, _n: u64, results: &mut Vec<Val>) -> Result<(), Fault> {
        if self.holder.times_instances {
            part("instantiate", || self.renew())?;
        }
        let Callee { function, args, typed, result_count, floor_ns } =
            self.callee.as_mut().context("nothing is loaded")?;
        let store = self.holder.live()?.0;
        // The component model copies and frees within the call.
        if let Some(typed) = typed {
            return part("call", || typed(store)).map_err(faults::of_call);
        }
        results.resize(*result_count, Val::Bool(false));
        part("call", || function.call(store, args, results)).map_err(faults::of_call)?;
        if let Some(bytes) =
            results.first().filter(|_| self.drive.passes_bytes()).and_then(component_call::bytes_of)
        {
            returned::keep(&bytes);
            results.clear();
        }
        floor_ns.get_or_insert_with(|| {
            CALL_FLOOR_NS
                + VALUE_FLOOR_NS * args.iter().chain(&*results).map(values_in).sum::<u64>()
        });
        Ok(())
    }

    fn ending(&self, results: &Vec<Val>) -> Ending {
        match self.drive.is_command() {
            true => Ending::Exited(i32::from(!matches!(results[..], [Val::Result(Ok(_))]))),
            false => Ending::Returned(results.iter().map(value_of).collect()),
        }
    }

    fn counts(&mut self) -> Counts {
        self.holder.counts()
    }

    fn floor_ns(&self) -> u64 {
        self.callee.as_ref().and_then(|callee| callee.floor_ns).unwrap_or(0)
    }

    fn held(&mut self) -> Held {
        let linear_bytes = self.holder.live().ok().map(|(store, ..)| world::linear_bytes(store));
        Held { linear_bytes, ..Held::default() }
    }

    fn answer(&mut self, request: Request) -> Encoded {
        match request {
            Request::Instantiate(asked) => asked.reply(self.time_instantiating()),
            Request::SurveyInstance(asked) => asked.reply(self.holder.survey(None)),
            other => self.holder.answer(other),
        }
    }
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
