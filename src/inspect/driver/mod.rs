//! Generates the modules that drive a core module, which every engine runs alike.
//!
//! An engine instantiates the supplier, the guest, each preload and the driver, in that order. It
//! then calls only the driver's exports:
//!
//! | Export | Does |
//! |---|---|
//! | `attach(ownership)` | What a real host would not have to, such as starting the preloads. |
//! | `initialize()`, `set_up()` | The guest's start function and constructors; its one-time set-up. |
//! | `before()`, `perform(n)`, `after()` | One call, which tells its results, and its hooks. |
//! | `repeat(calls, per_span, bracket)` | Many calls, each checked. It is not for a command or a `bench_*(n)`. |
//!
//! `repeat` stops at a wrong result. The global `left` then holds the calls that were not completed.

mod payloads;
mod recipe;
mod supplier;
mod text;

pub use recipe::{DRIVER, GUEST, HOST, Recipe, STUB_SUFFIX, SUPPLIER, preload_name, supplied_name};
pub use text::PARTS;

use super::drive::FIND;
use super::host_calls::HostCall;
use super::rewrite::START;
use super::sections::Sections;
use super::shape::Signature;
use super::skeleton::wat_string;
use super::{Drive, Export, Shape};
use crate::value::{Number, Type};
use anyhow::{Context, Result, ensure};
use payloads::Payloads;
use text::{ask, bits, check, constant, each, in_parts, tell, type_name};
use wasm_encoder::{DataSection, SectionId};

pub struct Generated {
    pub supplier: Option<Vec<u8>>,
    pub driver: Vec<u8>,
    /// The names of spans and the messages of traps, which the modules know by number.
    pub texts: Vec<String>,
}

pub fn generate(recipe: &Recipe) -> Result<Generated> {
    let mut texts = Vec::from(PARTS.map(String::from));
    let supplier = supplier::generate(recipe, &mut texts)?;
    let mut driver =
        Driver { recipe, imports: String::new(), definitions: String::new(), needs_types: false };
    driver.attach(supplier.is_some())?;
    let export = recipe.drive.export();
    let payloads = export.and_then(|export| export.exchange.as_ref());
    let payloads =
        payloads.map(|exchange| Payloads { exchange, blocks: exchange.blocks(recipe.payloads) });
    driver.hooks(export)?;
    driver.operation(export, payloads.as_ref())?;
    let binary = wat::parse_str(driver.text()?)?;

    let (mut sections, mut data) = (Sections::of(&binary)?, DataSection::new());
    for block in payloads.into_iter().flat_map(|payloads| payloads.blocks) {
        data.passive(block.content);
    }
    sections.remove(SectionId::Data);
    sections.append(&data)?;
    Ok(Generated { supplier, driver: sections.finish(), texts })
}

struct Driver<'a> {
    recipe: &'a Recipe<'a>,
    imports: String,
    definitions: String,
    /// It names types of the guest's by their indices.
    needs_types: bool,
}

impl Driver<'_> {
    fn signature(&mut self, Signature { ty, declared_as }: &Signature) -> String {
        self.needs_types |= declared_as.is_some();
        let [params, results] =
            [ty.params(), ty.results()].map(|types| each(types, |_, ty| ty.to_string()));
        declared_as.map_or(format!("(param {params}) (result {results})"), |index| {
            format!("(type {index})")
        })
    }

    fn import(&mut self, module: &str, name: &str, item: &str) {
        self.imports += &format!(r#"(import "{module}" {} {item})"#, wat_string(name));
    }

    /// Imports a function of the guest's as `$role`.
    fn import_as(&mut self, role: &str, name: &str) -> Result<String> {
        let function = self
            .recipe
            .guest
            .functions
            .get(name)
            .with_context(|| format!("it has no function `{name}`"))?;
        let signature = self.signature(&function.signature);
        self.import(GUEST, name, &format!("(func ${role} {signature})"));
        Ok(signature)
    }

    /// The call of a hook with zeroes, if there is that hook.
    fn hook(&mut self, role: &str, name: Option<&String>) -> Result<String> {
        let Some(name) = name else { return Ok(String::new()) };
        self.import_as(role, name)?;
        let function = &self.recipe.guest.functions[name];
        let zeroes = each(&function.params, |_, ty| constant(Number::new(*ty, 0)));
        Ok(format!("(call ${role} {zeroes}) {}", "(drop)".repeat(function.results.len())))
    }

    /// The call of a module's start function, if it has one.
    fn start(&mut self, module: &str, shape: &Shape) -> String {
        let Some(_) = shape.start else { return String::new() };
        self.import(module, START, &format!("(func $start-{module})"));
        format!("(call $start-{module})")
    }

    fn attach(&mut self, has_supplier: bool) -> Result<()> {
        let (recipe, mut calls, mut slots) = (self.recipe, String::new(), String::new());
        match has_supplier {
            true => self.import(SUPPLIER, "counting", "(global $counting (mut i32))"),
            false => self.definitions += "(global $counting (mut i32) (i32.const 0))",
        }
        for (index, (import, signature)) in recipe.guest.imported_functions().enumerate() {
            let Some(preload) = recipe.preload_for(import) else { continue };
            ensure!(
                recipe.preloads[preload].1.functions[&import.name].signature.ty == signature.ty,
                "its preload defines {}.{}, but not as the {} that it imports",
                import.module,
                import.name,
                signature.ty
            );
            let item = format!("(func $slot{index} {})", self.signature(signature));
            self.import(&preload_name(preload), &import.name, &item);
            slots += &format!(" $slot{index}");
        }
        if !slots.is_empty() {
            self.import(SUPPLIER, "preloaded", "(table $preloaded 0 funcref)");
            self.definitions += &format!("(elem (table $preloaded) (i32.const 0) func {slots})");
        }
        for (index, (_, preload)) in recipe.preloads.iter().enumerate() {
            calls += &self.start(&preload_name(index), preload);
            if preload.functions.contains_key("_initialize") {
                self.import(
                    &preload_name(index),
                    "_initialize",
                    &format!("(func $initialize{index})"),
                );
                calls += &format!("(call $initialize{index})");
            }
        }
        self.definitions += &format!(
            r#"(func (export "attach") (param $guests i32)
                (global.set $guests (local.get $guests))
                (global.set $counting (i32.wrap_i64 {}))
                (global.set $shows_parts (i32.eq (global.get $counting) (i32.const 1))) {calls})"#,
            ask(HostCall::Counting, &[])
        );
        Ok(())
    }

    fn hooks(&mut self, export: Option<&Export>) -> Result<()> {
        let name =
            |of: fn(&Export) -> &Option<String>| export.and_then(|export| of(export).as_ref());
        let start = self.start(GUEST, self.recipe.guest);
        let initialize = self.hook("initialize", name(|export| &export.initialize))?;
        let mut set_up = self.hook("setup_once", name(|export| &export.setup_once))?;
        if let Some(key) = export.and_then(|export| export.key_to_find) {
            self.import_as("find", FIND)?;
            set_up += &format!("(call $find {}) (return)", constant(key));
        }
        let before = self.hook("setup_each", name(|export| &export.setup_each))?;
        let after = self.hook("teardown_each", name(|export| &export.teardown_each))?;
        let initialized = tell(HostCall::Initialized, &[]);
        self.definitions += &format!(
            r#"(func (export "initialize") {start} {initialize} (if (global.get $counting) (then {initialized})))
            (func (export "set_up") {set_up})
            (func $before (export "before") {before})
            (func $after (export "after") {after})"#
        );
        Ok(())
    }

    /// The text of the call, which leaves each result `i` in the local `$r{i}`; and their types.
    fn call(&mut self, name: &str, arguments: &str) -> Result<(String, Vec<Type>)> {
        let signature = self.import_as("run", name)?;
        let results = self.recipe.guest.functions[name].results.clone();
        let mut call = format!("(call $run {arguments})");
        if self.recipe.is_linked_statically {
            self.definitions += "(table $callee funcref (elem $run))";
            call = format!("(call_indirect $callee {signature} {arguments} (i32.const 0))");
        }
        for (index, ty) in results.iter().enumerate().rev() {
            call += &if *ty == Type::Other {
                "(drop)".into()
            } else {
                format!("(local.set $r{index})")
            };
        }
        Ok((call, results))
    }

    fn operation(&mut self, export: Option<&Export>, payloads: Option<&Payloads>) -> Result<()> {
        let (call, results) = match (export, payloads) {
            (Some(export), Some(payloads)) => self.call(&export.name, &payloads.arguments())?,
            (Some(export), None) => {
                let count = match export.count_type {
                    Some(Type::I32) => "(local.get $n)",
                    Some(_) => "(i64.extend_i32_u (local.get $n))",
                    None => "",
                };
                self.call(&export.name, &(each(&export.args, |_, arg| constant(*arg)) + count))?
            }
            _ if matches!(self.recipe.drive, Drive::Load) => Default::default(),
            _ => self.call("_start", "")?,
        };
        let mut locals =
            each(&results, |index, ty| format!("(local $r{index} {})", type_name(*ty)));
        let operation = match payloads {
            Some(payloads) => {
                self.import_for(payloads)?;
                locals += payloads::LOCALS;
                payloads.around(&call)
            }
            None if self.recipe.shows_call => in_parts(["", &call, "", ""]),
            None => call,
        };
        let results = export.map_or(&results, |export| &export.results);
        let tell_results =
            each(results, |index, ty| tell(HostCall::Returned, &["", "", &bits(index, *ty)]));
        self.definitions += &format!(
            r#"(func (export "perform") (param $n i32) {locals} {operation} {tell_results})"#
        );

        let Some(export) = export.filter(|export| export.count_type.is_none()) else {
            self.definitions += r#"(func (export "repeat") (param i32 i32 i32) unreachable)"#;
            return Ok(());
        };
        let rules = self.recipe.rules;
        let checks = each(rules, |index, rule| check(index, results[index], *rule));
        let [before, after] = ["before", "after"].map(|name| match export.has_hooks_per_call() {
            true => format!("(call ${name})"),
            false => String::new(),
        });
        let (begin, end) =
            (tell(HostCall::Begin, &["(local.get $bracket)"]), tell(HostCall::End, &[]));
        let differs = match self.recipe.drive.returns_bytes() {
            true => format!("(i32.wrap_i64 {})", ask(HostCall::Differs, &[])),
            false => "(i32.const 0)".into(),
        };
        self.definitions += &format!(
            r#"(func (export "repeat") (param $calls i32) (param $per_span i32) (param $bracket i32)
                (local $last i32) (local $since_wrong i32) {locals}
                (block $wrong
                    (loop $span
                        (local.set $last (select (i32.sub (local.get $calls) (local.get $per_span)) (i32.const 0)
                            (i32.gt_u (local.get $calls) (local.get $per_span))))
                        (global.set $left (local.get $calls))
                        {before} {begin}
                        (loop $next
                            (global.set $left (local.get $calls))
                            {operation} {checks}
                            (local.set $calls (i32.sub (local.get $calls) (i32.const 1)))
                            (br_if $next (i32.ne (local.get $calls) (local.get $last))))
                        {end}
                        (if (local.tee $since_wrong {differs}) (then
                            (global.set $left (i32.add (local.get $calls) (local.get $since_wrong)))
                            (br $wrong)))
                        {after}
                        (br_if $span (local.get $calls)))
                    (global.set $left (i32.const 0))
                    (return))
                {tell_results})"#
        );
        Ok(())
    }

    fn import_for(&mut self, payloads: &Payloads) -> Result<()> {
        let exchange = payloads.exchange;
        let helpers = [
            ("allocate", &exchange.allocate),
            ("free", &exchange.free),
            ("post_return", &exchange.post_return),
        ];
        for (role, helper) in helpers {
            helper.as_ref().map(|helper| self.import_as(role, &helper.name)).transpose()?;
        }
        let is_shared = self.recipe.guest.memories.first().is_some_and(|memory| memory.shared);
        let memory = if is_shared { "(memory 0 65536 shared)" } else { "(memory 0)" };
        self.import(GUEST, self.recipe.memory.context("it has no memory")?, memory);
        self.definitions += &payloads.definitions();
        Ok(())
    }

    fn text(&self) -> Result<String> {
        let mut types = String::new();
        if self.needs_types {
            let binary = (self.recipe.read_guest)()?;
            let mut sections = Sections::of(&binary)?;
            sections.retain(|id, _| id == SectionId::Type as u8);
            types =
                wasmprinter::print_bytes(sections.finish())?.trim_end().replacen("(module", "", 1);
            types.pop();
        }
        let Self { imports, definitions, .. } = self;
        Ok(format!(
            r#"(module ${DRIVER} {types}
                (import "{HOST}" "tell" (func $tell (param i32 i32 i32 i64) (result i64)))
                {imports}
                (global $left (export "left") (mut i32) (i32.const 0))
                (global $guests (mut i32) (i32.const 0))
                (global $shows_parts (mut i32) (i32.const 0))
                {definitions})"#
        ))
    }
}
