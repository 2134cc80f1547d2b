//! Links a core module, its driver and the harness into a WASI command that times and checks its own
//! calls, on any runtime.

use super::messages::{Kind, Order};
use crate::inspect::driver::{
    self, DRIVER, GUEST, HOST, Recipe, SUPPLIER, preload_name, supplied_name,
};
use crate::inspect::host_calls::HostCall;
use crate::inspect::imports::WASI_MODULES;
use crate::inspect::link::{self, Linking};
use crate::inspect::{self, Drive, Shape, skeleton};
use crate::worker::protocol::{Driven, WirePath};
use anyhow::{Context, Result};
use std::fs;
use strum::IntoEnumIterator;
use wasm_encoder::MemoryType;
use wasmparser::TypeRef;

const MOST_PAGES: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Harness<'a> {
    pub guest: &'a Shape,
    pub returns_bytes: bool,
    pub checks_returned: bool,
    /// The length of the guest's standard input.
    pub input_bytes: u64,
    pub mark: [u8; 8],
}

/// Why a module cannot be made to time itself, if it cannot.
pub fn obstacle(guest: &Shape, preloads: &[&Shape]) -> Option<&'static str> {
    let has_own_memory = |preload: &Shape| {
        preload.memories.len()
            > preload
                .imports
                .iter()
                .filter(|import| matches!(import.ty, Some(TypeRef::Memory(_))))
                .count()
    };
    let needs_second_wasi = |preload: &&Shape| {
        has_own_memory(preload) && preload.imports.iter().any(|import| import.is_wasi())
    };
    if guest.imports.iter().any(|import| matches!(import.ty, Some(TypeRef::Global(_)))) {
        Some("a runtime's command line cannot supply an imported global")
    } else if guest.memories.first().is_some_and(|memory| memory.memory64) {
        Some("WASI cannot reach a 64-bit memory")
    } else if preloads.iter().any(needs_second_wasi) {
        Some("a runtime's WASI cannot reach a preload's own memory; write the preload in WAT")
    } else {
        None
    }
}

impl Harness<'_> {
    pub fn link(&self, module: &WirePath, driven: &Driven) -> Result<Vec<u8>> {
        let preloads =
            driven.preloads.iter().enumerate().map(|(index, file)| (preload_name(index), file));
        let supplier = driven.supplier.iter().map(|file| (SUPPLIER.into(), file));
        let files = [(GUEST.into(), module)]
            .into_iter()
            .chain(supplier)
            .chain(preloads)
            .chain([(DRIVER.into(), &driven.driver)]);
        let mut modules = files
            .map(|(name, file)| Ok((name, fs::read(file.path())?)))
            .collect::<Result<Vec<_>>>()?;
        let memory = driven
            .memories
            .first()
            .map(|name| format!(r#"(import "{GUEST}" {} (memory 1))"#, skeleton::wat_string(name)));
        for preload in (0..driven.preloads.len()).map(preload_name) {
            let binary =
                &modules.iter().find(|(name, _)| *name == preload).context("it is there")?.1;
            if Shape::of(binary)?.imports.iter().any(|import| import.name.starts_with("guest_")) {
                modules.push((
                    format!("{preload} copier"),
                    copier(memory.as_deref().unwrap_or_default(), &preload)?,
                ));
            }
        }
        self.link_all(modules, memory)
    }

    /// One that does nothing, to see the runtime on its own.
    pub fn link_nothing(&self) -> Result<Vec<u8>> {
        let guest = &Shape::default();
        let generated = driver::generate(&Recipe {
            read_guest: &|| Ok(Vec::new()),
            guest,
            memory: None,
            drive: &Drive::Load,
            rules: &[],
            payloads: &[],
            preloads: &[],
            stub: None,
            shows_call: false,
            is_linked_statically: true,
        })?;
        Harness { guest, returns_bytes: false, ..*self }
            .link_all(vec![(DRIVER.into(), generated.driver)], None)
    }

    /// `memory` is the import of the guest's.
    fn link_all(
        &self,
        mut modules: Vec<(String, Vec<u8>)>,
        memory: Option<String>,
    ) -> Result<Vec<u8>> {
        modules.push((HOST.into(), wat::parse_str(self.text(memory))?));
        let sources = |importer: &str, module: &str, name: &str| {
            let mut sources = vec![
                (SUPPLIER.into(), supplied_name(importer, module, name)),
                (module.into(), name.into()),
            ];
            sources.extend(
                (module == "wasmbench").then(|| (format!("{importer} copier"), name.into())),
            );
            let is_taken_over = importer != HOST && WASI_MODULES.contains(&module);
            sources.extend(is_taken_over.then(|| (HOST.into(), format!("wasi.{name}"))));
            sources
        };
        let first_memory = |memory: MemoryType| {
            let maximum = memory
                .maximum
                .map(|pages| if self.returns_bytes { MOST_PAGES } else { pages.max(1) });
            MemoryType { minimum: memory.minimum.max(1), maximum, ..memory }
        };
        let linked = link::link(&Linking {
            modules: &modules,
            sources: &sources,
            first_memory: &first_memory,
            main: HOST,
        })?;
        inspect::validate(&linked)
            .map_err(anyhow::Error::msg)
            .context("check the types of its imports against the manual's")?;
        Ok(linked)
    }

    fn text(&self, memory: Option<String>) -> String {
        let only_if = |is_wanted: bool, text: &'static str| if is_wanted { text } else { "" };
        let opens_files =
            self.guest.imports.iter().any(|import| import.is_wasi() && import.name == "path_open");
        // Imports must come before definitions.
        let (path_open, kept) = (
            only_if(opens_files, include_str!("path_open.wat")),
            only_if(self.returns_bytes, include_str!("kept.wat")),
        );
        let parts = memory.map_or(format!("{path_open} (memory 1) {kept}"), |memory| {
            format!("{memory} {path_open} {kept}")
        });
        let keeping = "(if (i32.eq (local.get $call) (i32.const @Call.Keep)) (then (return (call $keep (local.get $at) (local.get $length)))))
            (if (i32.eq (local.get $call) (i32.const @Call.Differs)) (then (return (call $differs))))";
        // Some runtimes refuse a module that imports from both.
        let wasi = WASI_MODULES.into_iter().find(|name| self.guest.imports_from(name));
        let most_pages = self.guest.memories.first().and_then(|memory| memory.maximum);
        let words = [
            ("parts", parts),
            ("keeping", only_if(self.returns_bytes, keeping).into()),
            ("judge_kept", only_if(self.returns_bytes, "(call $judge_kept)").into()),
            (
                "guest_pages",
                if self.returns_bytes { "call $guest_pages" } else { "memory.size" }.into(),
            ),
            ("most_pages", most_pages.unwrap_or(MOST_PAGES).to_string()),
            ("checks_returned", u8::from(self.checks_returned).to_string()),
            ("mark", u64::from_le_bytes(self.mark).to_string()),
            ("input_bytes", self.input_bytes.to_string()),
            ("wasi", wasi.unwrap_or(WASI_MODULES[0]).into()),
            ("driver", DRIVER.into()),
        ];
        // With the bracket, no name is the start of another.
        let orders = Order::iter().map(|order| (format!("Order.{order:?})"), order as u8));
        let kinds = Kind::iter().map(|kind| (format!("Kind.{kind:?})"), kind as u8));
        let calls = HostCall::iter().map(|call| (format!("Call.{call:?})"), call as u8));
        let numbers =
            orders.chain(kinds).chain(calls).map(|(word, number)| (word, format!("{number})")));
        let words = words.map(|(word, text)| (word.to_owned(), text)).into_iter().chain(numbers);
        words.fold(include_str!("harness.wat").into(), |all, (word, text)| {
            all.replace(&format!("@{word}"), &text)
        })
    }
}

/// `guest_read` and `guest_write`, for a preload that has a memory of its own.
fn copier(guests_memory: &str, preload: &str) -> Result<Vec<u8>> {
    let function = |name: &str, to_and_from: &str| {
        format!(
            r#"(func (export "{name}") (param i32 i32 i32) (memory.copy {to_and_from} (local.get 0) (local.get 1) (local.get 2)))"#
        )
    };
    let (read, write) = (function("guest_read", "1 0"), function("guest_write", "0 1"));
    Ok(wat::parse_str(format!(
        r#"(module {guests_memory} (import "{preload}" "memory" (memory 0)) {read} {write})"#
    ))?)
}
