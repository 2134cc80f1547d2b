//! Finds the function of a component that a case calls.

use super::component_call;
use super::world::Host;
use crate::inspect::invocation::Invocation;
use crate::text;
use anyhow::{Context, anyhow};
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::wasm_wave::untyped::UntypedFuncCall;
use wasmtime::component::{Component, Func, Instance, Val};

pub struct Lookup<'a> {
    pub store: &'a mut Store<Host>,
    pub instance: Instance,
    pub component: &'a Component,
}

impl Lookup<'_> {
    pub fn invocation(
        &mut self,
        call: &str,
        payloads: &[Vec<u8>],
    ) -> anyhow::Result<(Func, Vec<Val>)> {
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
    pub fn function(
        &mut self,
        name: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<Func> {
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
