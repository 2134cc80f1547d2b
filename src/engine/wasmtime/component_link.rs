//! Supplies a component's imports: WASI preview 2, `bench`, and stubs for the rest.

use super::world::{self, Host};
use crate::inspect::Stub;
use crate::inspect::host_calls::{HostCall, IMPORTS};
use crate::inspect::imports::missing_message;
use crate::worker::protocol::Fault;
use crate::worker::timer;
use wasmtime::component::types::{ComponentItem, Type};
use wasmtime::component::{Component, InstancePre, Linker, LinkerInstance, ResourceType, Val};
use wasmtime::{Engine, bail};

const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

pub fn base_linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::<Host>::new(engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    for instance_name in ["bench", "wasmbench"] {
        let mut instance = linker.instance(instance_name)?;
        let is_control = |call| (call as u32) < HostCall::Elapsed as u32;
        for (_, name, control, _) in
            IMPORTS.into_iter().filter(|row| row.0 == instance_name && is_control(row.2))
        {
            instance.func_wrap(name, move |store, (): ()| {
                timer::control(control, world::counts(store));
                Ok(())
            })?;
        }
    }
    Ok(linker)
}

pub fn link(
    base: &Linker<Host>,
    component: &Component,
    stub: Option<Stub>,
) -> Result<InstancePre<Host>, Fault> {
    let mut linker = base.clone();
    let mut stubs =
        Stubs { engine: base.engine(), stub, functions: Vec::new(), resources: Vec::new() };
    for (name, import) in component.component_type().imports(base.engine()) {
        if is_supplied(name) {
            stubs.note_resources(&import.ty);
        } else {
            stubs.define(&mut linker.root(), name, name, import.ty)?;
        }
    }
    if stub.is_none() && !stubs.functions.is_empty() {
        return Err(Fault::Error(missing_message(&stubs.functions)));
    }
    linker.instantiate_pre(component).map_err(super::faults::of_load)
}

fn is_supplied(name: &str) -> bool {
    let package = name.strip_prefix("wasi:").and_then(|rest| rest.split_once('/'));
    let is_wasi = package
        .is_some_and(|(package, rest)| WASI_PACKAGES.contains(&package) && rest.contains("@0.2"));
    is_wasi || name == "bench" || name == "wasmbench"
}

struct Stubs<'a> {
    engine: &'a Engine,
    stub: Option<Stub>,
    functions: Vec<String>,
    /// Resources that already have a definition, which a later import may only repeat.
    resources: Vec<ResourceType>,
}

impl Stubs<'_> {
    fn note_resources(&mut self, item: &ComponentItem) {
        if let ComponentItem::ComponentInstance(instance) = item {
            for (_, export) in instance.exports(self.engine) {
                if let ComponentItem::Resource(resource) = export.ty {
                    self.resources.push(resource);
                }
            }
        }
    }

    fn define(
        &mut self,
        linker: &mut LinkerInstance<Host>,
        name: &str,
        path: &str,
        item: ComponentItem,
    ) -> wasmtime::Result<()> {
        match item {
            ComponentItem::ComponentInstance(instance) => {
                let mut inner = linker.instance(name)?;
                for (name, export) in instance.exports(self.engine) {
                    self.define(&mut inner, name, &format!("{path}#{name}"), export.ty)?;
                }
            }
            ComponentItem::ComponentFunc(_) => {
                self.functions.push(path.to_owned());
                let (path, stub) = (path.to_owned(), self.stub);
                linker.func_new(name, move |_, ty, _, results| {
                    if stub != Some(Stub::Zero) {
                        bail!("it called the stubbed import {path}; try --stub-imports zero");
                    }
                    for (slot, ty) in results.iter_mut().zip(ty.results()) {
                        let Some(zero) = zero(&ty) else {
                            bail!("the stubbed import {path} returns a type that has no zero")
                        };
                        *slot = zero;
                    }
                    Ok(())
                })?;
            }
            ComponentItem::Resource(resource) if !self.resources.contains(&resource) => {
                self.resources.push(resource);
                linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The value that all-zero bits stand for.
fn zero(ty: &Type) -> Option<Val> {
    let payload = |ty: Option<Type>| ty.map_or(Some(None), |ty| Some(Some(Box::new(zero(&ty)?))));
    Some(match ty {
        Type::Bool => Val::Bool(false),
        Type::S8 => Val::S8(0),
        Type::U8 => Val::U8(0),
        Type::S16 => Val::S16(0),
        Type::U16 => Val::U16(0),
        Type::S32 => Val::S32(0),
        Type::U32 => Val::U32(0),
        Type::S64 => Val::S64(0),
        Type::U64 => Val::U64(0),
        Type::Float32 => Val::Float32(0.0),
        Type::Float64 => Val::Float64(0.0),
        Type::Char => Val::Char('\0'),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Flags(_) => Val::Flags(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Result(result) => Val::Result(Ok(payload(result.ok())?)),
        Type::Enum(cases) => Val::Enum(cases.names().next()?.to_owned()),
        Type::Variant(variant) => {
            let first = variant.cases().next()?;
            Val::Variant(first.name.to_owned(), payload(first.ty)?)
        }
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|ty| zero(&ty)).collect::<Option<_>>()?),
        Type::Record(record) => {
            let fields =
                record.fields().map(|field| Some((field.name.to_owned(), zero(&field.ty)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
