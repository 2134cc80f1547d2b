//! Runs a core module through its driver.

use super::holder::Holder;
use super::world::{self, Host};
use super::{faults, imports};
use crate::inspect::Drive;
use crate::inspect::driver::{DRIVER, GUEST, SUPPLIER, preload_name, supplied_name};
use crate::inspect::ownership::Ownership;
use crate::worker::events::part;
use crate::worker::host::{self, SUSPENDED};
use crate::worker::operation::{Operation, Spans};
use crate::worker::protocol::{
    Ask, Counts, Driven, Encoded, Ending, Fault, Held, Job, Request, Timing,
};
use crate::worker::timer::{self, Meter};
use anyhow::Context;
use std::ops::Range;
use wasmtime::{
    Extern, ImportType, Instance, InstancePre, Linker, Module, Store, TypedFunc, format_err,
};

/// What a call from the host into the driver, and back for each result, costs.
const HOST_CALL_FLOOR_NS: u64 = 50;

/// Its imports are looked up ahead, as a host does that makes many instances, where all are the host's.
pub type CoreHolder = Holder<Module, Option<InstancePre<Host>>>;

pub struct Core {
    holder: CoreHolder,
    linker: Linker<Host>,
    supplier: Option<Module>,
    /// The preloads and then the driver, each with its name.
    after_guest: Vec<(String, Module)>,
    memories: Vec<String>,
    drive: Drive,
    ownership: Ownership,
    /// Of the holder's store.
    exports: Option<Exports>,
}

struct Exports {
    guest: Instance,
    driver: Instance,
    set_up: TypedFunc<(), ()>,
    before: TypedFunc<(), ()>,
    perform: TypedFunc<u32, ()>,
    after: TypedFunc<(), ()>,
}

/// The instances of one store, each with the name of its module.
struct Made<'a>(&'a Linker<Host>, Vec<(&'a str, Instance)>);

impl<'a> Made<'a> {
    fn imports(
        &self,
        store: &mut Store<Host>,
        importer: &str,
        module: &Module,
    ) -> wasmtime::Result<Vec<Extern>> {
        let supply = |import: ImportType| {
            let (module, name) = (import.module(), import.name());
            let mut exported = |module: &str, name: &str| {
                self.1.iter().find(|(made, _)| *made == module)?.1.get_export(&mut *store, name)
            };
            let found = exported(SUPPLIER, &supplied_name(importer, module, name))
                .or_else(|| exported(module, name));
            let found = found.or_else(|| self.0.get_by_import(&mut *store, &import));
            found.ok_or_else(|| format_err!("nothing supplies the import {module}.{name}"))
        };
        module.imports().map(supply).collect()
    }

    fn add(
        &mut self,
        store: &mut Store<Host>,
        name: &'a str,
        module: &Module,
    ) -> wasmtime::Result<Instance> {
        let imports = self.imports(store, name, module)?;
        let instance = Instance::new(store, module, &imports)?;
        self.1.push((name, instance));
        Ok(instance)
    }
}

impl Core {
    pub fn new(job: &Job, driven: &Driven, holder: CoreHolder) -> Result<Self, Fault> {
        let preloads =
            driven.preloads.iter().enumerate().map(|(index, file)| (preload_name(index), file));
        let after_guest = preloads.chain([(DRIVER.into(), &driven.driver)]);
        let after_guest = after_guest.map(|(name, file)| Ok((name, holder.loader.load(file)?)));
        Ok(Self {
            linker: imports::linker(&holder.loader.engine)?,
            supplier: driven.supplier.as_ref().map(|file| holder.loader.load(file)).transpose()?,
            after_guest: after_guest.collect::<Result<_, Fault>>()?,
            memories: driven.memories.clone(),
            drive: job.drive.clone(),
            ownership: job.ownership,
            exports: None,
            holder,
        })
    }

    fn load_code(&mut self, recompile: bool) -> Result<(), Fault> {
        let linker = self.supplier.is_none().then_some(&self.linker);
        self.holder.load(recompile, |module| {
            Ok(linker.and_then(|linker| linker.instantiate_pre(module).ok()))
        })
    }

    /// In the holder's new store. What a real host would not have to do stays outside the time.
    fn instantiate(&mut self) -> Result<(), Fault> {
        self.exports = None;
        let (store, module, linked) = self.holder.live()?;
        let mut made = Made(&self.linker, Vec::new());
        let mut instantiate = || {
            let guest = match linked {
                Some(linked) => linked.instantiate(&mut *store)?,
                None => {
                    let (counts, imports_memory) = (
                        world::counts(&mut *store),
                        module.imports().any(|import| import.ty().memory().is_some()),
                    );
                    let mut supply = || {
                        self.supplier
                            .as_ref()
                            .map(|supplier| made.add(store, SUPPLIER, supplier))
                            .transpose()?;
                        made.imports(store, GUEST, module)
                    };
                    let imports =
                        if imports_memory { supply() } else { timer::untimed(counts, supply) }?;
                    Instance::new(&mut *store, module, &imports)?
                }
            };
            world::follow_counters(store, guest);
            let (initialize, exports) = timer::untimed(world::counts(&mut *store), || {
                made.1.push((GUEST, guest));
                store.data_mut().memory =
                    self.memories.first().and_then(|name| guest.get_export(&mut *store, name));
                let driver = self
                    .after_guest
                    .iter()
                    .try_fold(guest, |_, (name, module)| made.add(store, name, module))?;
                driver
                    .get_typed_func::<u32, ()>(&mut *store, "attach")?
                    .call(&mut *store, self.ownership.0)?;
                let perform = driver.get_typed_func(&mut *store, "perform")?;
                let mut hook = |name| driver.get_typed_func(&mut *store, name);
                let (initialize, set_up, before, after) =
                    (hook("initialize")?, hook("set_up")?, hook("before")?, hook("after")?);
                let exports = Exports { guest, driver, set_up, before, perform, after };
                wasmtime::error::Ok((initialize, exports))
            })?;
            initialize.call(&mut *store, ()).map(|()| exports)
        };
        self.exports = Some(instantiate().map_err(faults::of_load)?);
        Ok(())
    }

    #[inline]
    fn call(
        &mut self,
        function: impl FnOnce(&Exports, &mut Store<Host>) -> wasmtime::Result<()>,
    ) -> Result<(), Fault> {
        function(self.exports.as_ref().context("nothing is loaded")?, self.holder.live()?.0)
            .map_err(faults::of_call)
    }

    fn renew(&mut self) -> Result<(), Fault> {
        self.holder.renew_store()?;
        self.instantiate()?;
        let may_suspend = self.drive.export().is_some_and(|export| export.key_to_find.is_some());
        match self.call(|exports, store| exports.set_up.call(store, ())) {
            Err(Fault::Deviated { ending: Ending::Trapped(cause), .. })
                if may_suspend && cause.starts_with(SUSPENDED) =>
            {
                Ok(())
            }
            outcome => outcome.map_err(|fault| fault.numbered(0)),
        }
    }

    fn time_instantiating(&mut self) -> Result<Timing, Fault> {
        self.load_code(false)?;
        self.holder.renew_store()?;
        let (outcome, timing) = timer::time_alone(&mut Meter::new(), || self.instantiate())?;
        outcome.map(|()| timing)
    }

    /// The addresses of each.
    fn memories(&mut self) -> Option<Vec<Range<u64>>> {
        let (store, guest) = (self.holder.live().ok()?.0, self.exports.as_ref()?.guest);
        let addresses = |name: &String| {
            let (start, size) = match guest.get_export(&mut *store, name)? {
                Extern::Memory(memory) => {
                    (memory.data_ptr(&*store).addr(), memory.data_size(&*store))
                }
                Extern::SharedMemory(memory) => (memory.data().as_ptr().addr(), memory.data_size()),
                _ => return None,
            };
            Some(start as u64..(start + size) as u64)
        };
        Some(self.memories.iter().filter_map(addresses).collect())
    }
}

impl Operation for Core {
    type Results = Vec<u64>;

    fn load(&mut self, recompile: bool) -> Result<(), Fault> {
        self.load_code(recompile)?;
        if self.drive.is_command() { Ok(()) } else { self.renew() }
    }

    fn before(&mut self) -> Result<(), Fault> {
        match self.holder.times_instances {
            true => Ok(()),
            false if self.holder.renews_before_call => self.renew(),
            false => self.call(|exports, store| exports.before.call(store, ())),
        }
    }

    fn perform(&mut self, n: u64, results: &mut Vec<u64>) -> Result<(), Fault> {
        if self.holder.times_instances {
            part("instantiate", || self.renew())?;
            self.call(|exports, store| exports.before.call(store, ()))?;
        }
        self.call(|exports, store| exports.perform.call(store, n as u32))?;
        host::take_results(results);
        Ok(())
    }

    fn after(&mut self) -> Result<(), Fault> {
        self.call(|exports, store| exports.after.call(store, ()))
    }

    fn ending(&self, results: &Vec<u64>) -> Ending {
        Ending::of(&self.drive, results)
    }

    fn repeat(&mut self, Spans { calls, per_span, bracket }: Spans) -> Option<Result<(), Fault>> {
        let driver = self.exports.as_ref().filter(|_| !self.holder.times_instances)?.driver;
        let store = self.holder.live().ok()?.0;
        let repeat = driver.get_typed_func::<(u32, u32, u32), ()>(&mut *store, "repeat").ok()?;
        let outcome = repeat.call(&mut *store, (calls as u32, per_span as u32, bracket as u32));
        let left = driver.get_global(&mut *store, "left")?.get(&mut *store).unwrap_i32() as u64;
        let (call, mut results) = (calls - left + 1, Vec::new());
        host::take_results(&mut results);
        Some(match outcome {
            Ok(()) if left == 0 => Ok(()),
            Ok(()) => Err(Fault::Deviated { ending: self.ending(&results), call }),
            Err(error) => Err(faults::of_call(error).numbered(call)),
        })
    }

    fn counts(&mut self) -> Counts {
        self.holder.counts()
    }

    fn floor_ns(&self) -> u64 {
        HOST_CALL_FLOOR_NS
    }

    fn held(&mut self) -> Held {
        let linear_bytes =
            self.memories().map(|all| all.iter().map(|memory| memory.end - memory.start).sum());
        Held { linear_bytes, ..Held::default() }
    }

    fn answer(&mut self, request: Request) -> Encoded {
        match request {
            Request::Instantiate(asked) => asked.reply(self.time_instantiating()),
            Request::SurveyInstance(asked) => {
                let memories = self.memories();
                asked.reply(self.holder.survey(memories))
            }
            other => self.holder.answer(other),
        }
    }
}
