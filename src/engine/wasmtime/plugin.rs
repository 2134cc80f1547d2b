//! Drives a core module's export as a host does: with bytes, or with a fresh instance for each call.

use super::answers::call_fault;
use super::export::{call_hook, set_up};
use super::link::{Core, Live};
use super::world::fuel_used;
use crate::inspect::Export;
use crate::inspect::exchange::{Exchange, Helper};
use crate::value::{Type, Value};
use crate::worker::output::Outputs;
use crate::worker::plugin::{
    Callee, Exchanger, Guest, Operation, Ownership, Repeater, part, read_payloads,
};
use crate::worker::protocol::{Answer, Fault, Job, Reply, Request, Timing};
use crate::worker::{Pace, Program};
use anyhow::Context;
use std::path::PathBuf;
use wasmtime::{Func, Memory, ValRaw};

pub struct PluginProgram {
    folder: PathBuf,
    repeater: Repeater,
    operation: CoreOperation,
}

struct CoreOperation {
    core: Core,
    export: Export,
    exchanger: Exchanger,
    renews_instance: bool,
    live: Option<Live>,
    exports: Exports,
    /// By the instances that are gone.
    earlier_fuel: u64,
}

/// Those of the current instance.
#[derive(Default)]
struct Exports {
    /// By `Callee`, each with the types of its results.
    functions: [Option<(Func, Vec<Type>)>; 4],
    memory: Option<Memory>,
    slots: Vec<ValRaw>,
}

struct Instance<'a> {
    live: &'a mut Live,
    exports: &'a mut Exports,
}

impl PluginProgram {
    pub fn new(job: &Job, core: Core, export: &Export, outputs: &Outputs) -> Result<Self, Fault> {
        if export.results.contains(&Type::Other) {
            return Err(Fault::Unsupported(
                "a fresh instance cannot return a vector or reference".into(),
            ));
        }
        let exchange =
            export.exchange.clone().unwrap_or(Exchange::of_numbers(&export.args, &export.results));
        let operation = CoreOperation {
            core,
            export: export.clone(),
            exchanger: Exchanger::new(exchange, read_payloads(job)?),
            renews_instance: job.times_instances,
            live: None,
            exports: Exports::default(),
            earlier_fuel: 0,
        };
        Ok(Self { folder: job.folder.path(), repeater: Repeater::new(job, outputs), operation })
    }
}

impl CoreOperation {
    fn instantiate(&mut self, recompile: bool) -> Result<(), Fault> {
        self.earlier_fuel += self.live.take().map_or(0, |live| fuel_used(&live.store));
        let live = self.live.insert(self.core.instantiate(recompile)?);
        set_up(live, &self.export)?;
        let Exchange { results, allocate, free, post_return, .. } = self.exchanger.exchange();
        let export = Some((live.function(&self.export.name)?, results.clone()));
        let mut helper = |own: &Option<Helper>| {
            own.as_ref()
                .map(|own| live.function(&own.name).map(|function| (function, vec![Type::I32])))
                .transpose()
        };
        self.exports.functions = [export, helper(allocate)?, helper(free)?, helper(post_return)?];
        self.exports.memory = self
            .core
            .wasm
            .memories
            .first()
            .and_then(|name| live.instance.get_memory(&mut live.store, name));
        if self.exports.memory.is_none() && self.export.exchange.is_some() {
            return Err(Fault::Unsupported("bytes cannot pass through a shared memory".into()));
        }
        self.exchanger.forget_instance();
        Ok(())
    }

    fn find_ownership(&mut self) -> Result<Ownership, Fault> {
        self.instantiate(false)?;
        let live = self.live.as_mut().context("nothing is loaded")?;
        let found =
            self.exchanger.find_ownership(&mut Instance { live, exports: &mut self.exports });
        self.live = None;
        found
    }
}

impl Operation for CoreOperation {
    type Results = Vec<u64>;

    fn perform(&mut self, results: &mut Vec<u64>, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        if self.renews_instance {
            // The last instance goes first, so that the parent can sample each one's memory.
            part("instantiate", || self.instantiate(false))?;
        }
        let live = self.live.as_mut().context("nothing is loaded")?;
        call_hook(live, self.export.setup_each.as_ref()).map_err(call_fault)?;
        self.exchanger.perform(
            &mut Instance { live, exports: &mut self.exports },
            results,
            bytes,
        )?;
        call_hook(live, self.export.teardown_each.as_ref()).map_err(call_fault)
    }

    fn values(&self, results: &Vec<u64>) -> Vec<Value> {
        self.exchanger.values(results)
    }

    fn fuel_used(&self) -> u64 {
        self.earlier_fuel + self.live.as_ref().map_or(0, |live| fuel_used(&live.store))
    }
}

impl Guest for Instance<'_> {
    const POINTER_BYTES: u64 = 4;

    #[inline]
    fn call(&mut self, callee: Callee, args: &[u64], results: &mut Vec<u64>) -> Result<(), Fault> {
        let Exports { functions, slots, .. } = &mut *self.exports;
        let (function, types) =
            functions[callee as usize].as_ref().context("it lacks a function")?;
        slots.clear();
        slots.extend(args.iter().copied().map(ValRaw::u64));
        slots.resize(args.len().max(types.len()), ValRaw::u64(0));
        // SAFETY: the exchange was planned from this module's types, which are all numbers, and
        // there is a slot for each parameter and each result.
        unsafe { function.call_unchecked(&mut self.live.store, slots.as_mut_slice()) }
            .map_err(call_fault)?;
        results.clear();
        results.extend(slots.iter().zip(types).map(|(slot, ty)| slot.get_u64() & ty.mask()));
        Ok(())
    }

    #[inline]
    fn memory(&mut self, at: u64, length: u64) -> Option<&mut [u8]> {
        self.exports
            .memory?
            .data_mut(&mut self.live.store)
            .get_mut(at as usize..(at + length) as usize)
    }

    fn c_string_length(&mut self, at: u64) -> Option<u64> {
        let rest = self.exports.memory?.data(&self.live.store).get(at as usize..)?;
        memchr::memchr(0, rest).map(|length| length as u64)
    }
}

impl Program for PluginProgram {
    fn load(&mut self, recompile: bool) -> Reply {
        let operation = &mut self.operation;
        operation.live = None;
        if operation.export.exchange.is_some() {
            operation.exchanger.ownership = Ownership::remembered(&self.folder, |file| {
                if let Ok(ownership) = operation.find_ownership() {
                    ownership.save(file);
                }
            });
        }
        operation.core.module(recompile)?;
        if operation.renews_instance {
            operation.core.link_ahead()?;
        }
        operation.earlier_fuel = 0;
        operation.instantiate(false)?;
        let timing = Timing { total_fuel: operation.fuel_used(), ..Timing::default() };
        Ok(Answer { timing, ..Answer::default() })
    }

    fn call(&mut self, _ops: u64) -> Reply {
        let answer = self.repeater.call(&mut self.operation)?;
        let CoreOperation { core, live, .. } = &mut self.operation;
        Ok(Answer { linear_bytes: live.as_mut().map(|live| core.linear_bytes(live)), ..answer })
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let CoreOperation { core, live, export, exports, .. } = &mut self.operation;
        if matches!(request, Request::Instantiate) {
            // They belong to the store that is about to go.
            *exports = Exports::default();
        }
        core.answer(request, live, |live| call_hook(live, export.initialize.as_ref()))
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        Some(self.repeater.repeat(&mut self.operation, calls, pace))
    }
}
