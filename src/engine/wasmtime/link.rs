//! Instantiates a core module, supplying its imports.

use super::answers::load_fault;
use super::assemblyscript;
use super::compiler::{Loader, Replaced};
use super::preload::{self, Preloads, RawFunction};
use super::world::{self, Host, World, fuel_used};
use crate::inspect::instrument::COUNTS_EXPORT;
use crate::worker::protocol::{Answer, Fault, Reply, Request, Wasm};
use crate::worker::timer::{self, Control, Meter};
use crate::worker::{events, executions, sampler};
use anyhow::Context;
use std::ops::Range;
use wasmtime::{
    Caller, Extern, ExternType, Func, FuncType, ImportType, Instance, InstancePre, Linker, Module,
    Store,
};
use wasmtime_wasi::I32Exit;

pub struct Core {
    pub wasm: Wasm,
    pub loader: Loader,
    pub world: World,
    linker: Linker<Host>,
    preloads: Preloads,
    module: Option<Module>,
    /// The module with its imports, where instances are made so often that it matters.
    linked: Option<InstancePre<Host>>,
    replaced: Replaced<Module>,
}

pub struct Live {
    pub store: Store<Host>,
    pub instance: Instance,
}

enum Supplied {
    Ready(Extern),
    Raw(RawFunction),
}

/// What leaves a module that calls `wasmbench.suspend`.
#[derive(Debug)]
pub struct Suspended;

impl std::fmt::Display for Suspended {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it called wasmbench.suspend outside wasmbench_find")
    }
}

impl std::error::Error for Suspended {}

impl Core {
    pub fn new(wasm: &Wasm, loader: Loader, world: World) -> Result<Self, Fault> {
        let mut linker = Linker::<Host>::new(&loader.engine);
        world::enter_runtime()?;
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
        preload::add_to_linker(&mut linker)?;
        linker.func_wrap("wasmbench", "suspend", || -> wasmtime::Result<()> {
            Err(Suspended.into())
        })?;
        linker.func_wrap("wasmbench", "elapsed", |caller: Caller<'_, Host>, ns: u64| {
            timer::replace_time(ns, fuel_used(&caller));
        })?;
        Ok(Self {
            wasm: wasm.clone(),
            preloads: Preloads::compile(&loader.engine, wasm)?,
            linked: None,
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
            None => {
                self.linked = None;
                self.loader.load(&self.wasm.module)?
            }
        };
        sampler::note_wasm_code(module.text());
        Ok(self.module.insert(module).clone())
    }

    /// Looks the imports up once, as a host does that makes an instance for each request. A module
    /// that imports anything but functions goes without.
    pub fn link_ahead(&mut self) -> Result<(), Fault> {
        let (module, mut linker) = (self.module(false)?, self.linker.clone());
        let mut store = self.world.store(&self.loader.engine)?;
        for (index, import) in module.imports().enumerate() {
            if let ExternType::Func(ty) = import.ty()
                && let Supplied::Raw(function) =
                    self.supply_function(&mut store, index, &import, &ty).map_err(load_fault)?
            {
                // SAFETY: the function was made for this type.
                unsafe { linker.func_new_unchecked(import.module(), import.name(), ty, function) }?;
            }
        }
        self.linked = linker.instantiate_pre(&module).ok();
        Ok(())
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
        let instance = match &self.linked {
            Some(linked) => linked.instantiate(&mut store)?,
            None => {
                let imports = module
                    .imports()
                    .enumerate()
                    .map(|(index, import)| self.supply(&mut store, index, &import));
                let imports = imports.collect::<wasmtime::Result<Vec<_>>>()?;
                Instance::new(&mut store, module, &imports)?
            }
        };
        self.preloads.instantiate(
            &mut store,
            &self.linker,
            (module, instance),
            self.wasm.memories.first(),
        )?;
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
                Ok(super::answers::survey(
                    &live.store,
                    Some(memories),
                    self.module(false)?.image_range(),
                ))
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
            _ => super::answers::answer_without_instance(request, &self.loader, &self.wasm),
        }
    }

    fn supply(
        &self,
        store: &mut Store<Host>,
        index: usize,
        import: &ImportType,
    ) -> wasmtime::Result<Extern> {
        let ExternType::Func(ty) = import.ty() else { return import.ty().default_value(store) };
        Ok(match self.supply_function(store, index, import, &ty)? {
            Supplied::Ready(function) => function,
            // SAFETY: the function was made for this type.
            Supplied::Raw(function) => unsafe { Func::new_unchecked(store, ty, function) }.into(),
        })
    }

    fn supply_function(
        &self,
        store: &mut Store<Host>,
        index: usize,
        import: &ImportType,
        ty: &FuncType,
    ) -> wasmtime::Result<Supplied> {
        if let Some(function) = self.preloads.forwarder(index, import, ty)? {
            return Ok(Supplied::Raw(function));
        } else if let Some(defined) = self.linker.get_by_import(&mut *store, import) {
            return Ok(Supplied::Ready(defined));
        }
        let name = format!("{}.{}", import.module(), import.name());
        Ok(match assemblyscript::function(store, &name, ty, &self.world) {
            Some(function) => Supplied::Ready(function.into()),
            None if matches!(
                name.as_str(),
                "env.trace" | "env.emscripten_notify_memory_growth"
            ) =>
            {
                Supplied::Ready(ty.default_value(store)?.into())
            }
            None => Supplied::Raw(self.preloads.stub(name, ty)?),
        })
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
