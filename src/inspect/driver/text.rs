//! The pieces of WAT that a driver is written in.

use crate::inspect::host_calls::HostCall;
use crate::value::{Number, Rule, Type};

pub fn each<T>(items: &[T], text: impl Fn(usize, &T) -> String) -> String {
    items.iter().enumerate().map(|(index, item)| text(index, item)).collect::<Vec<_>>().join(" ")
}

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "i32",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::I64 | Type::Other => "i64",
    }
}

pub fn int(value: impl std::fmt::Display) -> String {
    format!("(i32.const {value})")
}

pub fn constant(number: Number) -> String {
    let integer = format!("(i{}.const {})", number.ty.size() * 8, number.bits);
    match number.ty {
        Type::F32 => format!("(f32.reinterpret_i32 {integer})"),
        Type::F64 => format!("(f64.reinterpret_i64 {integer})"),
        _ => integer,
    }
}

/// Calls the host, and leaves its answer. Arguments that are empty or left out are zeroes.
pub fn ask(call: HostCall, arguments: &[&str]) -> String {
    let zeroes = ["(i32.const 0)", "(i32.const 0)", "(i64.const 0)"];
    let argument = |place: usize, zero: &&str| {
        arguments.get(place).filter(|text| !text.is_empty()).unwrap_or(zero).to_string()
    };
    format!("(call $tell {} {})", int(call as u32), each(&zeroes, argument))
}

pub fn tell(call: HostCall, arguments: &[&str]) -> String {
    format!("(drop {})", ask(call, arguments))
}

/// The local that holds result `index`, as the bits of an i64.
pub fn bits(index: usize, ty: Type) -> String {
    let local = format!("(local.get $r{index})");
    match ty {
        Type::I32 => format!("(i64.extend_i32_u {local})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {local}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {local})"),
        Type::I64 | Type::Other => local,
    }
}

/// Branches to `$wrong` unless result `index` obeys its rule.
pub fn check(index: usize, ty: Type, rule: Rule) -> String {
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

/// The parts of an operation, which a counting pass sees as spans. They lead a driver's texts.
pub const PARTS: [&str; 4] = ["copy in", "call", "copy out", "free"];

/// Takes the text of each of [`PARTS`] that there is.
pub fn in_parts(parts: [&str; 4]) -> String {
    let (mut text, mut leave) = (String::new(), String::new());
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
        let enter = tell(HostCall::EnterPart, &[&int(index)]);
        text += &format!("(if (global.get $shows_parts) (then {leave} {enter})) {part}");
        leave = tell(HostCall::Leave, &[]);
    }
    format!("{text} (if (global.get $shows_parts) (then {leave}))")
}
