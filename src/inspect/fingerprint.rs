//! Tells whether two builds have the same code for a function, wherever the linker has put things.

use super::Shape;
use super::census::{self, Function};
use super::imports::RANDOM_NUMBERS;
use anyhow::{Context, Result};
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use wasm_encoder::Encode;
use wasm_encoder::reencode::{self, Reencode};
use wasmparser::Operator;

/// Linkers put no data below this.
const FIRST_ADDRESS: u64 = 1024;

/// The numbers that may be addresses or function pointers, and so move when other code changes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Movable {
    memory_bytes: u64,
    table_elements: u64,
}

impl Movable {
    /// Modules that are to be compared must mask the same numbers.
    pub fn in_any<'a>(binaries: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut all = Self::default();
        for binary in binaries {
            let Shape { memories, tables, .. } = Shape::of(binary)?;
            let bytes = memories.iter().map(|memory| memory.initial.saturating_mul(1 << 16));
            all.memory_bytes = bytes.fold(all.memory_bytes, u64::max);
            all.table_elements = tables.into_iter().fold(all.table_elements, u64::max);
        }
        Ok(all)
    }

    fn is_address(&self, number: u64) -> bool {
        (FIRST_ADDRESS..=self.memory_bytes).contains(&number)
    }

    fn holds(&self, number: u64) -> bool {
        self.is_address(number) || number < self.table_elements
    }
}

pub struct Fingerprints<'a> {
    functions: Vec<Function<'a>>,
    movable: Movable,
}

impl<'a> Fingerprints<'a> {
    pub fn new(binary: &'a [u8], movable: Movable) -> Result<Self> {
        Ok(Self { functions: census::functions(binary)?.pop().context("it has no code")?, movable })
    }

    pub fn name(&self, function: usize) -> &str {
        &self.functions[function].name
    }

    /// Equal for equal code, but only within one process.
    pub fn of(&self, function: usize) -> Result<u64> {
        let (mut bytes, mut hasher) = (Vec::new(), DefaultHasher::new());
        for operator in self.functions[function].operators() {
            self.import_called_by(&operator).hash(&mut hasher);
            match operator {
                Operator::I32Const { value } if self.movable.holds((value as u32).into()) => {}
                Operator::I64Const { value } if self.movable.is_address(value as u64) => {}
                _ => Mask(self.movable).instruction(operator)?.encode(&mut bytes),
            }
        }
        bytes.hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub fn draws_random_numbers(&self, function: usize) -> bool {
        let mut imports = self.functions[function]
            .operators()
            .filter_map(|operator| self.import_called_by(&operator));
        imports.any(|import| RANDOM_NUMBERS.iter().any(|name| import.ends_with(name)))
    }

    fn import_called_by(&self, operator: &Operator) -> Option<&str> {
        let (Operator::Call { function_index } | Operator::ReturnCall { function_index }) =
            operator
        else {
            return None;
        };
        let callee = self.functions.get(*function_index as usize)?;
        callee.body.is_none().then_some(&callee.name)
    }
}

struct Mask(Movable);

macro_rules! masked {
    ($($index:ident),*) => {
        $(fn $index(&mut self, _: u32) -> Result<u32, reencode::Error> { Ok(0) })*
    };
}

impl Reencode for Mask {
    type Error = Infallible;

    masked!(function_index, type_index, global_index, tag_index, data_index, element_index);

    fn mem_arg(
        &mut self,
        access: wasmparser::MemArg,
    ) -> Result<wasm_encoder::MemArg, reencode::Error> {
        let offset = if self.0.is_address(access.offset) { 0 } else { access.offset };
        // What a compiler knows of the alignment depends on the address.
        Ok(wasm_encoder::MemArg { offset, align: 0, memory_index: access.memory })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_linker_moves_is_masked_and_nothing_else() {
        let are_alike = |before: &str, body: &str| {
            let module = |before: &str, body: &str| {
                let imports = r#"(import "a" "one" (func $one)) (import "a" "two" (func $two))"#;
                let rest = "(memory 1) (table 4 funcref) (global $g i32 (i32.const 0)) (func $f)";
                wat::parse_str(format!("(module {imports} {before} {rest} (func {body} call $f global.get $g drop drop))")).unwrap()
            };
            let both = [
                module(
                    "",
                    "call $one (i32.load offset=2048 (i32.const 1)) (i32.mul (i32.const 9))",
                ),
                module(before, body),
            ];
            let movable = Movable::in_any(both.iter().map(Vec::as_slice)).unwrap();
            let [base, head] = both.each_ref().map(|binary| {
                let all = Fingerprints::new(binary, movable).unwrap();
                all.of(all.functions.len() - 1).unwrap()
            });
            base == head
        };
        let more = "(global i32 (i32.const 0)) (func)";
        assert!(are_alike(
            more,
            "call $one (i32.load offset=4000 (i32.const 3)) (i32.mul (i32.const 9))"
        ));
        for other in [
            "call $two (i32.load offset=2048 (i32.const 1)) (i32.mul (i32.const 9))",
            "call $one (i32.load offset=8 (i32.const 1)) (i32.mul (i32.const 9))",
            "call $one (i32.load offset=2048 (i32.const 1)) (i32.mul (i32.const 10))",
            "call $one (i32.load offset=2048 (i32.const 1)) (i32.div_u (i32.const 9))",
        ] {
            assert!(!are_alike("", other), "{other}");
        }
    }
}
