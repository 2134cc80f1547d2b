//! The imports that the user supplies: functions of preloaded modules, and stubs.

use super::world::{Host, fuel_used};
use crate::inspect::Stub;
use crate::worker::plugin::part;
use crate::worker::protocol::{Fault, STUB_SUFFIX, Wasm};
use crate::worker::timer;
use std::mem::MaybeUninit;
use wasmtime::{
    Caller, Engine, Extern, ExternType, FuncType, ImportType, Instance, Linker, Module, Result,
    Store, ValRaw, bail, format_err,
};

/// A preload imports the guest's exports from here.
const GUEST: &str = "guest";

/// A host function that takes its arguments from the slots, and leaves its results there.
pub type RawFunction =
    Box<dyn Fn(Caller<'_, Host>, &mut [MaybeUninit<ValRaw>]) -> Result<()> + Send + Sync>;

pub struct Preloads {
    modules: Vec<(String, Module)>,
    stub: Option<Stub>,
}

impl Preloads {
    pub fn compile(engine: &Engine, wasm: &Wasm) -> Result<Self, Fault> {
        let mut modules = Vec::new();
        for (name, file) in &wasm.preloads {
            let module = Module::from_binary(engine, &std::fs::read(file.path())?);
            modules.push((
                name.clone(),
                module.map_err(|error| {
                    Fault::Unsupported(format!(
                        "in the preload for `{name}`, {}",
                        error.root_cause()
                    ))
                })?,
            ));
        }
        Ok(Self { modules, stub: wasm.stub })
    }

    /// The function for the guest's import number `index`, if a preload defines it.
    pub fn forwarder(
        &self,
        index: usize,
        import: &ImportType,
        ty: &FuncType,
    ) -> Result<Option<RawFunction>> {
        let name = format!("{}.{}", import.module(), import.name());
        let preload = self.modules.iter().find(|(own, _)| own == import.module());
        match preload.and_then(|(_, module)| module.get_export(import.name())) {
            None => return Ok(None),
            Some(ExternType::Func(own)) if own.matches(ty) => {}
            Some(_) => bail!("its preload defines {name}, but not as the {ty} that it imports"),
        }
        Ok(Some(Box::new(move |mut caller, slots| {
            let Some(Some(function)) = caller.data().preloaded.get(index).copied() else {
                bail!("its start function called {name}, before the preload had its memory");
            };
            // A real host's work burns no fuel.
            let fuel = caller.data().counts_fuel.then(|| caller.get_fuel()).transpose()?;
            // SAFETY: the function's type matches the import's, whose arguments the slots hold,
            // with room for the results. Both belong to this store.
            part(&name, || unsafe {
                function.call_unchecked(&mut caller, std::ptr::from_mut(slots) as *mut [ValRaw])
            })?;
            fuel.map_or(Ok(()), |fuel| caller.set_fuel(fuel))
        })))
    }

    pub fn stub(&self, name: String, ty: &FuncType) -> Result<RawFunction> {
        let has_zeroes = ty.results().all(|own| own.as_ref().is_none_or(|own| own.is_nullable()));
        let (results, span) = (ty.results().len(), format!("{name}{STUB_SUFFIX}"));
        Ok(match self.stub {
            None => bail!("nothing supplies the import {name}; pass --stub-imports trap or zero"),
            Some(Stub::Trap) => Box::new(move |_, _| {
                bail!("it called the stubbed import {name}; try --stub-imports zero")
            }),
            Some(Stub::Zero) if !has_zeroes => {
                bail!("the import {name} returns a type that has no zero")
            }
            Some(Stub::Zero) => Box::new(move |_, slots| {
                part(&span, || slots[..results].fill(MaybeUninit::new(ValRaw::v128(0))));
                Ok(())
            }),
        })
    }

    /// They come after the guest, since they import its memory.
    pub fn instantiate(
        &self,
        store: &mut Store<Host>,
        linker: &Linker<Host>,
        guest: (&Module, Instance),
        memory: Option<&String>,
    ) -> Result<()> {
        if self.modules.is_empty() {
            return Ok(());
        }
        timer::untimed(fuel_used(&*store), || {
            let fuel = store.get_fuel().ok();
            let (guest_module, guest) = guest;
            let memory = memory.and_then(|name| guest.get_export(&mut *store, name));
            store.data_mut().guest_memory = memory.clone().and_then(Extern::into_memory);
            store.data_mut().preloaded = vec![None; guest_module.imports().len()];
            for (name, module) in &self.modules {
                let supply = |import: ImportType| {
                    let found = match (import.module(), import.name()) {
                        (GUEST, "memory") => memory.clone(),
                        (GUEST, export) => guest.get_export(&mut *store, export),
                        _ => linker.get_by_import(&mut *store, &import),
                    };
                    found.ok_or_else(|| {
                        format_err!(
                            "the preload for `{name}` imports {}.{}, which nothing supplies",
                            import.module(),
                            import.name()
                        )
                    })
                };
                let imports = module.imports().map(supply).collect::<Result<Vec<_>>>()?;
                let instance = Instance::new(&mut *store, module, &imports)?;
                if let Ok(initialize) =
                    instance.get_typed_func::<(), ()>(&mut *store, "_initialize")
                {
                    initialize.call(&mut *store, ())?;
                }
                for (index, import) in
                    guest_module.imports().enumerate().filter(|(_, own)| own.module() == name)
                {
                    store.data_mut().preloaded[index] =
                        instance.get_func(&mut *store, import.name());
                }
            }
            fuel.map_or(Ok(()), |fuel| store.set_fuel(fuel))
        })
    }
}

/// For a preload that has a memory of its own, as one in C has.
pub fn add_to_linker(linker: &mut Linker<Host>) -> Result<()> {
    for (name, reads_guest) in [("guest_read", true), ("guest_write", false)] {
        linker.func_wrap(
            "wasmbench",
            name,
            move |mut caller: Caller<'_, Host>, to: u32, from: u32, length: u32| {
                let own = caller.get_export("memory").and_then(Extern::into_memory);
                let (own, guest) = own.zip(caller.data().guest_memory).ok_or_else(|| {
                    format_err!("{name} needs a preload and a guest that each have a memory")
                })?;
                let (source, target) = if reads_guest { (guest, own) } else { (own, guest) };
                let [to, from, length] = [to, from, length].map(|own| own as usize);
                if from + length > source.data_size(&caller)
                    || to + length > target.data_size(&caller)
                {
                    bail!("out of bounds memory access in {name}");
                }
                // SAFETY: both ranges lie in their memories, which no wasm code is using just now.
                unsafe {
                    std::ptr::copy(
                        source.data_ptr(&caller).add(from),
                        target.data_ptr(&caller).add(to),
                        length,
                    )
                };
                Ok(())
            },
        )?;
    }
    Ok(())
}
