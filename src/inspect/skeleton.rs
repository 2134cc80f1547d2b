//! Writes a file that defines a module's missing imports, for the user to fill in.

use super::Shape;
use std::collections::BTreeMap;
use wasmparser::{FuncType, ValType};

/// By the module that they are imported from, and then by name.
pub type Missing<'a> = BTreeMap<&'a str, BTreeMap<&'a str, FuncType>>;

pub fn missing(shape: &Shape) -> Missing<'_> {
    let mut missing = Missing::new();
    for (import, signature) in shape.imported_functions() {
        if !import.is_wasi() && import.host_call().is_none() {
            missing.entry(&import.module).or_default().insert(&import.name, signature.ty.clone());
        }
    }
    missing
}

/// A module's names may hold anything, and must stay text.
pub fn wat_string(name: &str) -> String {
    quoted(name, |byte| format!("\\{byte:02x}"))
}

fn quoted(name: &str, escape: fn(u8) -> String) -> String {
    let byte = |byte: u8| match byte {
        b'"' | b'\\' | b'?' | ..b' ' | 0x7f.. => escape(byte),
        _ => char::from(byte).into(),
    };
    format!("\"{}\"", name.bytes().map(byte).collect::<String>())
}

pub fn in_wat(functions: &BTreeMap<&str, FuncType>, has_memory: bool) -> String {
    let mut text = "(module\n".to_owned();
    if has_memory {
        text += "  ;; Any other export of the guest can be imported like this, such as its allocator.\n";
        text += "  (import \"guest\" \"memory\" (memory 0))\n";
    }
    for (name, ty) in functions {
        text += &format!("\n  (func (export {})", wat_string(name));
        for (kind, types) in [("param", ty.params()), ("result", ty.results())] {
            if !types.is_empty() {
                text += &format!(
                    " ({kind}{})",
                    types.iter().map(|ty| format!(" {ty}")).collect::<String>()
                );
            }
        }
        let zero = |ty: &ValType| match ty {
            ValType::V128 | ValType::Ref(_) => "\n    (unreachable)".to_owned(),
            _ => format!("\n    ({ty}.const 0)"),
        };
        text += &(ty.results().iter().map(zero).collect::<String>() + ")\n");
    }
    text + ")\n"
}

const C_PREAMBLE: &str = r#"#include <stdint.h>

/* This file has a memory of its own. These two copy from and to the guest's. */
__attribute__((import_module("wasmbench"), import_name("guest_read")))
void guest_read(void *to, uint32_t from, uint32_t length);
__attribute__((import_module("wasmbench"), import_name("guest_write")))
void guest_write(uint32_t to, const void *from, uint32_t length);
"#;

/// `None` if C has no way to write one of the types.
pub fn in_c(functions: &BTreeMap<&str, FuncType>) -> Option<String> {
    let type_name = |ty: &ValType| match ty {
        ValType::I32 => Some("uint32_t"),
        ValType::I64 => Some("uint64_t"),
        ValType::F32 => Some("float"),
        ValType::F64 => Some("double"),
        ValType::V128 | ValType::Ref(_) => None,
    };
    let mut text = C_PREAMBLE.to_owned();
    for (number, (name, ty)) in functions.iter().enumerate() {
        let param = |(index, ty)| Some(format!("{} p{index}", type_name(ty)?));
        let params = ty.params().iter().enumerate().map(param).collect::<Option<Vec<_>>>()?;
        let params = if params.is_empty() { "void".into() } else { params.join(", ") };
        let (result, body) = match ty.results() {
            [] => ("void", ""),
            [only] => (type_name(only)?, "  return 0;\n"),
            _ => return None,
        };
        let name = quoted(name, |byte| format!("\\{byte:03o}"));
        text += &format!(
            "\n__attribute__((export_name({name})))\n{result} import_{number}({params}) {{\n{body}}}\n"
        );
    }
    Some(text)
}
