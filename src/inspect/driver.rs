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
    if export.count_type.is_some() || export.results.contains(&Type::Other) {
        return Ok(None);
    }
    let params = each(&export.args, |_, arg| name(arg.ty).into());
    let results = each(&export.results, |_, ty| name(*ty).into());
    let locals = each(&export.results, |i, ty| format!("(local $r{i} {})", name(*ty)));
    let globals = each(&export.results, |i, _| {
        format!(r#"(global $r{i} (export "result{i}") (mut i64) (i64.const 0))"#)
    });
    let (import_setup, setup) = hook("setup", export.setup_each.as_ref());
    let (import_teardown, teardown) = hook("teardown", export.teardown_each.as_ref());

    let args = each(&export.args, |_, arg| constant(*arg));
    let take: String =
        (0..export.results.len()).rev().map(|i| format!("(local.set $r{i})")).collect();
    let check = each(rules, |i, rule| reject(i, export.results[i], *rule));
    let keep = each(&export.results, |i, ty| format!("(global.set $r{i} {})", bits(i, *ty)));
    let looping = |name: &str, before: &str, after: &str, last: &str| {
        format!(
            r#"(func (export "{name}") (param $n i32) {locals}
                 (block $wrong
                   (loop $next
                     (global.set $left (local.get $n))
                     {before} (call $run {args}) {take} {after} {check} {last}
                     (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
                   (global.set $left (i32.const 0))
                   (return))
                 {keep})"#
        )
    };
    let together = looping("together", "", "", "");
    let singly = looping("singly", &format!("{setup} (call $begin)"), "(call $end)", &teardown);
    Ok(Some(wat::parse_str(format!(
        r#"(module $wasmbench-driver
             (import "case" "run" (func $run (param {params}) (result {results})))
             {import_setup} {import_teardown}
             (import "timer" "begin" (func $begin))
             (import "timer" "end" (func $end))
             (global $left (export "left") (mut i32) (i32.const 0))
             {globals} {together} {singly})"#
    ))?))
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

/// A hook's import and its call, or nothing twice.
fn hook(role: &str, hook: Option<&Hook>) -> (String, String) {
    let Some(hook) = hook else { return Default::default() };
    let params = each(&hook.params, |_, ty| name(*ty).into());
    let results = each(&hook.results, |_, ty| name(*ty).into());
    let zeroes = each(&hook.params, |_, ty| constant(Number::new(*ty, 0)));
    (
        format!(r#"(import "case" "{role}" (func ${role} (param {params}) (result {results})))"#),
        format!("(call ${role} {zeroes}) {}", "(drop)".repeat(hook.results.len())),
    )
}

fn constant(number: Number) -> String {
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
