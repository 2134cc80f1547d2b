//! Instantiates a core module, supplying its imports.

use super::engine::{Loader, Replaced};
use super::host::{self, Host, World, fuel_used};
use super::load_fault;
use crate::inspect::Stub;
use crate::inspect::instrument::COUNTS_EXPORT;
use crate::worker::protocol::{Answer, Fault, Reply, Request, Wasm};
use crate::worker::timer::{self, Control, Meter};
use crate::worker::{events, executions, sampler};
use anyhow::Context;
use std::ops::Range;
use wasmtime::{
    Caller, Extern, ExternType, Func, FuncType, ImportType, Instance, Linker, Module, Store, Val,
    bail,
};
use wasmtime_wasi::I32Exit;

pub struct Core {
    pub wasm: Wasm,
    pub loader: Loader,
    pub world: World,
    linker: Linker<Host>,
    module: Option<Module>,
    replaced: Replaced<Module>,
}

pub struct Live {
    pub store: Store<Host>,
    pub instance: Instance,
}

impl Core {
    pub fn new(wasm: &Wasm, loader: Loader, world: World) -> Result<Self, Fault> {
        let mut linker = Linker::<Host>::new(&loader.engine);
        host::enter_runtime()?;
        wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |host| &mut host.wasi)?;
        wasmtime_wasi::p0::add_to_linker_sync(&mut linker, |host| &mut host.wasi)?;
        linker.allow_shadowing(true);
        for wasi in ["wasi_snapshot_preview1", "wasi_unstable"] {
            // wasmtime's own refuses codes from 126 up; a process would keep their low byte.
            linker.func_wrap(wasi, "proc_exit", |code: i32| -> wasmtime::Result<()> {
                Err(I32Exit(code & 0xff).into())
            })?;
        }
        for (module, name, control) in Control::IMPORTS {
            linker.func_wrap(module, name, move |caller: Caller<'_, Host>| {
                timer::control(control, fuel_used(&caller));
            })?;
        }
        super::reports::add_to_linker(&mut linker)?;
        // AssemblyScript seeds `Math.random` with this. A constant makes its results checkable.
        linker.func_wrap("env", "seed", || 1.0f64)?;
        Ok(Self {
            wasm: wasm.clone(),
            loader,
            world,
            linker,
            module: None,
            replaced: Replaced::new(),
        })
    }

    pub fn module(&mut self, recompile: bool) -> Result<Module, Fault> {
        let module = match self.module.take().filter(|_| !recompile) {
            Some(module) => module,
            None => self.loader.load(&self.wasm.module)?,
        };
        sampler::note_wasm_code(module.text());
        Ok(self.module.insert(module).clone())
    }

    pub fn instantiate(&mut self, recompile: bool) -> Result<Live, Fault> {
        let (module, store) = self.new_store(recompile)?;
        self.instantiate_in(&module, store).map_err(load_fault)
    }

    fn new_store(&mut self, recompile: bool) -> Result<(Module, Store<Host>), Fault> {
        events::forget_heap();
        Ok((self.module(recompile)?, self.world.store(&self.loader.engine)?))
    }

    fn instantiate_in(&self, module: &Module, mut store: Store<Host>) -> wasmtime::Result<Live> {
        let imports = module.imports().map(|import| self.supply(&mut store, &import));
        let imports = imports.collect::<wasmtime::Result<Vec<_>>>()?;
        let instance = Instance::new(&mut store, module, &imports)?;
        instance
            .get_shared_memory(&mut store, COUNTS_EXPORT)
            .into_iter()
            .for_each(executions::watch);
        Ok(Live { store, instance })
    }

    /// The requests that do not depend on how the module is driven. `live` is the current instance,
    /// and `initialize` runs a new one's constructors.
    pub fn answer(
        &mut self,
        request: &Request,
        live: &mut Option<Live>,
        initialize: impl FnOnce(&mut Live) -> wasmtime::Result<()>,
    ) -> Reply {
        match request {
            Request::Replace { module } => {
                *live = None;
                self.replaced.keep(self.module.take());
                self.wasm.module = module.clone();
                Ok(Answer::default())
            }
            Request::Seed { seed } => {
                self.world.seed = *seed;
                Ok(Answer::default())
            }
            Request::Keep => {
                // It is to live as long as the worker does.
                std::mem::forget(live.take());
                Ok(Answer::default())
            }
            Request::Survey => {
                let live = live.as_mut().context("nothing is loaded")?;
                let memories = self.memories(live);
                Ok(super::survey(&live.store, Some(memories), self.module(false)?.image_range()))
            }
            Request::Instantiate => {
                *live = None;
                let (module, store) = self.new_store(false)?;
                let (made, timing) = timer::time_alone(&mut Meter::new(), || {
                    initialize(live.insert(self.instantiate_in(&module, store)?))
                })?;
                made.map_err(load_fault)?;
                Ok(Answer { timing, ..Answer::default() })
            }
            _ => super::answer_without_instance(request, &self.loader, &self.wasm),
        }
    }

    fn supply(&self, store: &mut Store<Host>, import: &ImportType) -> wasmtime::Result<Extern> {
        let ExternType::Func(ty) = import.ty() else { return import.ty().default_value(store) };
        if let Some(defined) = self.linker.get_by_import(&mut *store, import) {
            return Ok(defined);
        }
        let name = format!("{}.{}", import.module(), import.name());
        let function = match (name.as_str(), self.wasm.stub) {
            ("env.abort", _) => {
                Func::new(store, ty, |mut caller, args, _| bail!(abort_message(&mut caller, args)))
            }
            ("env.trace" | "env.emscripten_notify_memory_growth", _) | (_, Some(Stub::Zero)) => {
                ty.default_value(store)?
            }
            (_, Some(Stub::Trap)) => trapping(store, ty, name),
            (_, None) => {
                bail!("nothing supplies the import {name}; pass --stub-imports trap or zero")
            }
        };
        Ok(function.into())
    }

    pub fn linear_bytes(&self, live: &mut Live) -> u64 {
        self.memories(live).iter().map(|memory| memory.end - memory.start).sum()
    }

    /// The addresses of each.
    fn memories(&self, live: &mut Live) -> Vec<Range<u64>> {
        let addresses = |name: &String| {
            let (start, size) = match live.instance.get_export(&mut live.store, name)? {
                Extern::Memory(memory) => {
                    (memory.data_ptr(&live.store).addr(), memory.data_size(&live.store))
                }
                Extern::SharedMemory(memory) => (memory.data().as_ptr().addr(), memory.data_size()),
                _ => return None,
            };
            Some(start as u64..(start + size) as u64)
        };
        self.wasm.memories.iter().filter_map(addresses).collect()
    }
}

impl Live {
    pub fn function(&mut self, name: &str) -> Result<Func, Fault> {
        let function = self.instance.get_func(&mut self.store, name);
        function.ok_or_else(|| {
            Fault::Error(format!("it has no function `{name}`; did the file change meanwhile?"))
        })
    }
}

fn trapping(store: &mut Store<Host>, ty: FuncType, name: String) -> Func {
    Func::new(store, ty, move |_, _, _| {
        bail!("it called the stubbed import {name}; try --stub-imports zero")
    })
}

/// AssemblyScript passes a message, a file, a line and a column. Other toolchains pass nothing.
fn abort_message(caller: &mut Caller<'_, Host>, args: &[Val]) -> String {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let memory = memory.map_or(&[][..], |memory| memory.data(&*caller));
    let string = |pointer: i32| {
        // UTF-16, with the length in bytes just before it.
        let (before, text) = memory.split_at_checked(pointer as u32 as usize)?;
        let length = u32::from_le_bytes(*before.last_chunk()?).min(2000) as usize;
        let units: Vec<u16> =
            text.get(..length)?.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some(String::from_utf16_lossy(&units))
    };
    match *args {
        [Val::I32(message), Val::I32(file), Val::I32(line), _] => {
            let [message, file] =
                [message, file].map(|pointer| string(pointer).unwrap_or_default());
            format!("abort: {message} at {file}:{line}")
        }
        _ => "abort".to_owned(),
    }
}
