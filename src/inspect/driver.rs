//! Generates the module that calls an export in a loop and checks each result.
//!
//! A call from wasm costs about as much as a native call through a pointer; a call from the host
//! costs several times that.
//!
//! Imports: `case.run`, `case.setup`, `case.teardown` (the last two only if the case has them),
//! `timer.begin` and `timer.end`. Exports: `together(n)` makes n calls; `singly(n)` does too, with
//! the hooks and the timer around each. Both stop at a wrong result. The global `left` holds the
//! calls not yet completed, and `result0`… hold the bits of a wrong result.

use super::{Export, Hook};
use crate::value::{Number, Rule, Type};
use anyhow::Result;

/// `None` where the results cannot be handled in wasm, so that the host has to make the calls.
pub fn generate(export: &Export, rules: &[Rule]) -> Result<Option<Vec<u8>>> {
    if export.count_type.is_some()
        || export.exchange.is_some()
        || export.results.contains(&Type::Other)
    {
        return Ok(None);
    }
    let text = CallText::of(export);
    let import = |role: &str, hook: &Option<Hook>| {
        let import = |own: &Hook| {
            format!(
                r#"(import "case" "{role}" (func ${role} {}))"#,
                signature(&own.params, &own.results)
            )
        };
        hook.as_ref().map(import).unwrap_or_default()
    };
    Ok(Some(wat::parse_str(format!(
        r#"(module $wasmbench-driver
             (import "case" "run" (func $run {}))
             {} {}
             (import "timer" "begin" (func $begin))
             (import "timer" "end" (func $end))
             {} {})"#,
        text.signature,
        import("setup", &export.setup_each),
        import("teardown", &export.teardown_each),
        text.globals,
        text.loops(export, rules),
    ))?))
}

/// The pieces of text that a call of an export is made of. A count is the local `$n`.
pub(super) struct CallText {
    pub signature: String,
    /// The instruction that calls it.
    pub callee: String,
    pub args: String,
    /// They hold the results.
    pub locals: String,
    pub globals: String,
    /// Copies the results from the locals to the globals.
    pub keep: String,
    pub setup: String,
    pub teardown: String,
    take: String,
}

impl CallText {
    pub fn of(export: &Export) -> Self {
        let params: Vec<Type> =
            export.args.iter().map(|arg| arg.ty).chain(export.count_type).collect();
        let count = match export.count_type {
            Some(Type::I32) => "(local.get $n)",
            Some(_) => "(i64.extend_i32_u (local.get $n))",
            None => "",
        };
        let results = &export.results;
        let global =
            |i, _: &Type| format!(r#"(global $r{i} (export "result{i}") (mut i64) (i64.const 0))"#);
        Self {
            signature: signature(&params, results),
            callee: "call $run".into(),
            args: each(&export.args, |_, arg| constant(*arg)) + count,
            locals: each(results, |i, ty| format!("(local $r{i} {})", name(*ty))),
            globals: each(results, global)
                + r#"(global $left (export "left") (mut i32) (i32.const 0))"#,
            keep: each(results, |i, ty| format!("(global.set $r{i} {})", bits(i, *ty))),
            setup: call_of_hook("setup", export.setup_each.as_ref()),
            teardown: call_of_hook("teardown", export.teardown_each.as_ref()),
            take: (0..results.len()).rev().map(|i| format!("(local.set $r{i})")).collect(),
        }
    }

    pub fn call(&self) -> String {
        format!("({} {}) {}", self.callee, self.args, self.take)
    }

    /// The functions `$together` and `$singly`.
    pub fn loops(&self, export: &Export, rules: &[Rule]) -> String {
        let (Self { locals, keep, setup, teardown, .. }, call) = (self, self.call());
        let check = each(rules, |i, rule| reject(i, export.results[i], *rule));
        let looping = |name: &str, before: &str, after: &str, last: &str| {
            format!(
                r#"(func ${name} (export "{name}") (param $n i32) {locals}
                     (block $wrong
                       (loop $next
                         (global.set $left (local.get $n))
                         {before} {call} {after} {check} {last}
                         (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
                       (global.set $left (i32.const 0))
                       (return))
                     {keep})"#
            )
        };
        looping("together", "", "", "")
            + &looping("singly", &format!("{setup} (call $begin)"), "(call $end)", teardown)
    }
}

fn each<T>(items: &[T], text: impl Fn(usize, &T) -> String) -> String {
    items.iter().enumerate().map(|(i, item)| text(i, item)).collect::<Vec<_>>().join(" ")
}

fn name(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "i32",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::I64 | Type::Other => "i64",
    }
}

pub(super) fn signature(params: &[Type], results: &[Type]) -> String {
    let [params, results] = [params, results].map(|types| each(types, |_, ty| name(*ty).into()));
    format!("(param {params}) (result {results})")
}

pub(super) fn call_of_hook(role: &str, hook: Option<&Hook>) -> String {
    let Some(hook) = hook else { return String::new() };
    let zeroes = each(&hook.params, |_, ty| constant(Number::new(*ty, 0)));
    format!("(call ${role} {zeroes}) {}", "(drop)".repeat(hook.results.len()))
}

pub(super) fn constant(number: Number) -> String {
    let integer = format!("(i{}.const {})", number.ty.size() * 8, number.bits);
    match number.ty {
        Type::F32 => format!("(f32.reinterpret_i32 {integer})"),
        Type::F64 => format!("(f64.reinterpret_i64 {integer})"),
        _ => integer,
    }
}

/// Result `index` as the bits of an i64.
fn bits(index: usize, ty: Type) -> String {
    let local = format!("(local.get $r{index})");
    match ty {
        Type::I32 => format!("(i64.extend_i32_u {local})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {local}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {local})"),
        Type::I64 | Type::Other => local,
    }
}

/// Leaves the loop unless result `index` obeys its rule.
fn reject(index: usize, ty: Type, rule: Rule) -> String {
    let local = format!("(local.get $r{index})");
    let wide = if ty == Type::F32 { format!("(f64.promote_f32 {local})") } else { local.clone() };
    let double = |value: f64| constant(Number::new(Type::F64, value.to_bits()));
    let is_wrong = match rule {
        Rule::Any => return String::new(),
        Rule::Equal(number) if ty == Type::I32 => format!("(i32.ne {local} {})", constant(number)),
        Rule::Equal(number) => format!("(i64.ne {} (i64.const {}))", bits(index, ty), number.bits),
        Rule::Nan => format!("(f64.eq {wide} {wide})"),
        Rule::Between { low, high } => format!(
            "(i32.eqz (i32.and (f64.ge {wide} {}) (f64.le {wide} {})))",
            double(low),
            double(high)
        ),
    };
    format!("(br_if $wrong {is_wrong})")
}
