//! Instantiates a core module, supplying its imports.

use super::engine::Loader;
use super::host::{self, Host, World, fuel_used};
use super::load_fault;
use crate::suite::Stub;
use crate::worker::events;
use crate::worker::protocol::{Fault, Wasm};
use crate::worker::timer::{self, Control};
use wasmtime::{
    Caller, Extern, ExternType, Func, FuncType, ImportType, Instance, Linker, Module, Store, Val,
    bail,
};
use wasmtime_wasi::I32Exit;

pub struct Core {
    pub wasm: Wasm,
    pub loader: Loader,
    world: World,
    linker: Linker<Host>,
    module: Option<Module>,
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
        Ok(Self { wasm: wasm.clone(), loader, world, linker, module: None })
    }

    pub fn module(&mut self, recompile: bool) -> Result<Module, Fault> {
        let module = match self.module.take().filter(|_| !recompile) {
            Some(module) => module,
            None => self.loader.load(&self.wasm.module)?,
        };
        Ok(self.module.insert(module).clone())
    }

    pub fn instantiate(&mut self, recompile: bool) -> Result<Live, Fault> {
        let module = self.module(recompile)?;
        events::forget_heap();
        let mut store = self.world.store(&self.loader.engine)?;
        let imports = module.imports().map(|import| self.supply(&mut store, &import));
        let imports = imports.collect::<wasmtime::Result<Vec<_>>>().map_err(load_fault)?;
        let instance = Instance::new(&mut store, &module, &imports).map_err(load_fault)?;
        Ok(Live { store, instance })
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
        let size = |name: &String| match live.instance.get_export(&mut live.store, name) {
            Some(Extern::Memory(memory)) => memory.data_size(&live.store) as u64,
            Some(Extern::SharedMemory(memory)) => memory.data_size() as u64,
            _ => 0,
        };
        self.wasm.memories.iter().map(size).sum()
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
