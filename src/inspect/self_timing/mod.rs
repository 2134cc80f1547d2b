//! Turns a core module into a WASI command that times and checks its own calls, on any runtime.

mod merge;
mod messages;

pub use messages::{Kind, Mark, Order, Signal};

use super::drive::FIND;
use super::driver::{self, CallText};
use super::imports::{CONSOLE, is_supplied};
use super::shape::ImportKind;
use super::{Drive, Export, Hook, Import, Shape, Stub};
use crate::value::{Rule, Type};
use anyhow::{Context, Result};
use merge::{GUEST_MODULE, Outline, Supply};

const WASI_MODULES: [&str; 2] = ["wasi_snapshot_preview1", "wasi_unstable"];

pub struct Recipe<'a> {
    pub drive: &'a Drive,
    pub rules: &'a [Rule],
    pub stub: Option<Stub>,
    /// The length of the guest's standard input.
    pub input_bytes: u64,
    pub mark: Mark,
}

/// Why a module cannot be made to time itself, if it cannot.
pub fn obstacle(binary: &[u8], shape: &Shape, drive: &Drive) -> Option<&'static str> {
    let prints_utf16 =
        |own: &Import| own.module == "env" && CONSOLE.iter().any(|(name, _)| *name == own.name);
    let is_definable =
        |own: &Import| matches!(own.kind, ImportKind::Function(_) | ImportKind::Memory { .. });
    if !shape.imports.iter().all(is_definable) {
        Some("a runtime's command line cannot supply an imported table, global or tag")
    } else if shape.imports.iter().any(prints_utf16) {
        Some("a runtime's command line has no `console`; build it with AssemblyScript's WASI shim")
    } else if drive.export().is_some_and(|export| export.results.contains(&Type::Other)) {
        Some("a runtime's command line cannot return a vector or reference to us")
    } else if Outline::of(binary).is_ok_and(|own| own.has_64_bit_memory()) {
        Some("WASI cannot reach a 64-bit memory")
    } else {
        None
    }
}

pub fn rewrite(binary: &[u8], shape: &Shape, recipe: &Recipe) -> Result<Vec<u8>> {
    let mut parts = Parts { guest: Outline::of(binary)?, ..Parts::default() };
    if let Some(start) = parts.guest.start {
        parts.imports += &format!(r#"(import "{GUEST_MODULE}" "{start}" (func $start))"#);
        parts.load += "(call $start)";
    }
    match recipe.drive {
        Drive::Export(export) => parts.drive_export(export, recipe.rules)?,
        Drive::Command { .. } => parts.drive_command(shape)?,
        _ => {}
    }
    let opens_files =
        |own: &Import| WASI_MODULES.contains(&&*own.module) && own.name == "path_open";
    if shape.imported_functions().any(opens_files) {
        parts.imports += include_str!("path_open.wat");
    }
    // Some runtimes refuse a module that imports from both.
    let wasi = WASI_MODULES.into_iter().find(|name| shape.imports_from(name));
    let has_span = matches!(recipe.drive, Drive::Command { span: true });
    let words = [
        ("mark", u64::from_le_bytes(recipe.mark.0).to_string()),
        ("input_bytes", recipe.input_bytes.to_string()),
        ("bracket", if has_span { "2" } else { "1" }.to_owned()),
        ("imports", parts.imports),
        ("wasi", wasi.unwrap_or(WASI_MODULES[0]).to_owned()),
        ("load", parts.load),
        ("call", parts.call),
        ("together", parts.together),
        ("singly", parts.singly),
        ("definitions", parts.definitions),
    ];
    let orders = Order::ALL.map(|own| (format!("{own:?}"), (own as u8).to_string()));
    let kinds = Kind::ALL.map(|own| (format!("{own:?}"), (own as u8).to_string()));
    let words =
        words.map(|(word, text)| (word.to_owned(), text)).into_iter().chain(orders).chain(kinds);
    let fill =
        |all: String, (word, text): (String, String)| all.replace(&format!("@{word}"), &text);
    let harness = wat::parse_str(words.fold(include_str!("harness.wat").to_owned(), fill))?;
    let supplies: Vec<Supply> =
        shape.imported_functions().map(|own| supply(own, recipe.stub)).collect();
    let merged = merge::merge(binary, &harness, &supplies)?;
    super::validate(&merged)
        .map_err(anyhow::Error::msg)
        .context("check the types of its imports against the manual's")?;
    Ok(merged)
}

fn supply(import: &Import, stub: Option<Stub>) -> Supply {
    let Import { module, name, kind } = import;
    let results =
        if let ImportKind::Function(results) = kind { results.clone() } else { Vec::new() };
    match (module.as_str(), name.as_str()) {
        (wasi, "fd_read" | "fd_close" | "path_open" | "proc_exit")
            if WASI_MODULES.contains(&wasi) =>
        {
            Supply::Harness(format!("wasi.{name}"))
        }
        (wasi, _) if WASI_MODULES.contains(&wasi) => Supply::Runtime,
        ("wasmbench", "start" | "stop" | "restart" | "elapsed" | "suspend" | "fail")
        | ("bench", "start" | "end")
        | ("env", "seed" | "Date.now" | "performance.now") => {
            Supply::Harness(format!("{module}.{name}"))
        }
        ("env", "abort") => Supply::Trap,
        _ if is_supplied(module, name) || stub == Some(Stub::Zero) => Supply::Zeroes(results),
        _ => Supply::Trap,
    }
}

/// The text that depends on how the guest is driven.
#[derive(Default)]
struct Parts<'a> {
    guest: Outline<'a>,
    imports: String,
    definitions: String,
    // What each order does.
    load: String,
    call: String,
    together: String,
    singly: String,
}

impl Parts<'_> {
    fn import(&mut self, role: &str, name: &str, signature: &str) -> Result<()> {
        let index = self
            .guest
            .exported_functions
            .get(name)
            .with_context(|| format!("it has no function `{name}`"))?;
        self.imports +=
            &format!(r#"(import "{GUEST_MODULE}" "{index}" (func ${role} {signature}))"#);
        Ok(())
    }

    /// Returns its call.
    fn import_hook(&mut self, role: &str, hook: Option<&Hook>) -> Result<String> {
        if let Some(hook) = hook {
            self.import(role, &hook.name, &driver::signature(&hook.params, &hook.results))?;
        }
        Ok(driver::call_of_hook(role, hook))
    }

    fn drive_command(&mut self, shape: &Shape) -> Result<()> {
        // Some toolchains let `_start` return the exit code.
        let results = shape.functions.get("_start").map_or(&[][..], |own| &own.results);
        self.import("run", "_start", &driver::signature(&[], results))?;
        let code = if results.is_empty() { "(i32.const 0)" } else { "" };
        self.call = format!(
            "(call $begin) (i32.const @Exited) (call $run) {code} (call $end) (call $tell)"
        );
        Ok(())
    }

    fn drive_export(&mut self, export: &Export, rules: &[Rule]) -> Result<()> {
        let mut text = CallText::of(export);
        self.import("run", &export.name, &text.signature)?;
        self.import_hook("setup", export.setup_each.as_ref())?;
        self.import_hook("teardown", export.teardown_each.as_ref())?;
        for (role, hook) in [("initialize", &export.initialize), ("setup_once", &export.setup_once)]
        {
            let call = self.import_hook(role, hook.as_ref())?;
            self.load += &call;
        }
        if let Some(key) = export.key_to_find {
            self.import("find", FIND, "(param i64)")?;
            self.load += &format!("(call $find {})", driver::constant(key));
        }
        // Through a table, so that no compiler can inline the call and move it out of the loop.
        text.callee = format!("call_indirect {} ", text.signature);
        text.args += "(i32.const 0)";
        let CallText { locals, globals, setup, teardown, keep, .. } = &text;
        let send: String = (0..export.results.len())
            .map(|index| {
                format!("(call $signal (i32.const @Returned) (global.get $r{index}) (i64.const 0))")
            })
            .collect();
        self.definitions = format!(
            "(table funcref (elem $run)) {globals} {}
             (func $once (param $n i32) {locals}
               {setup} (call $begin) {} (call $end) {teardown} {keep} {send})
             (func $tell_if_wrong
               (if (global.get $left) (then {send} (call $tell (i32.const @Deviated) (global.get $left)))))",
            text.loops(export, rules),
            text.call(),
        );
        self.call = "(call $once (local.get $count))".into();
        self.together = "(call $open (i32.const 3)) (call $together (local.get $count)) (call $end) (call $tell_if_wrong)".into();
        self.singly = "(call $singly (local.get $count)) (call $tell_if_wrong)".into();
        Ok(())
    }
}
