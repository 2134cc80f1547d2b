//! Moves a module's compiled code, by putting functions that nothing calls between its own.

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, Function, FunctionSection, Module};
use wasmparser::{CodeSectionReader, FunctionSectionReader, Parser, Payload, TypeRef};

/// The fillers before each function that start all functions in the middle of a 64-byte line.
/// `function_bytes` are the sizes of their compiled code.
pub fn to_mid_line(function_bytes: &[u32]) -> Vec<u32> {
    // Cranelift starts each function at a multiple of this, and a filler takes just so much.
    const SLOT_BYTES: u32 = 32;
    // An odd number. More than one also moves the code within its pages.
    const IN_FRONT: u32 = 21;
    let after_each = function_bytes.iter().map(|bytes| bytes.div_ceil(SLOT_BYTES) % 2);
    [IN_FRONT].into_iter().chain(after_each).collect()
}

/// Adds whole cache lines at random, which changes how far the functions lie from each other. For
/// every other seed, it also moves them all by half a line.
pub fn scattered(mut fillers: Vec<u32>, seed: u32) -> Vec<u32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.into());
    fillers.iter_mut().for_each(|count| *count += 2 * random.random_range(0..2));
    fillers[0] += seed % 2 + 2 * random.random_range(0..64);
    fillers
}

/// Puts `fillers[i]` small functions that nothing calls before the module's own function `i`,
/// which moves the compiled code. Functions past the end of `fillers` get none.
pub fn insert(binary: &[u8], fillers: &[u32]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    let running_total = |total: &mut u32, count: &u32| {
        *total += count;
        Some(*total)
    };
    let mut shift = Shift {
        imported: 0,
        fillers,
        shifts: fillers.iter().scan(0, running_total).collect(),
        filler_type: 0,
    };
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::TypeSection(groups) => {
                for group in groups {
                    shift.filler_type += group?.types().len() as u32;
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    shift.imported +=
                        u32::from(matches!(import?.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)));
                }
            }
            _ => {}
        }
    }
    shift.parse_core_module(&mut module, Parser::new(0), binary)?;
    Ok(module.finish())
}

struct Shift<'a> {
    imported: u32,
    fillers: &'a [u32],
    /// How many fillers come before each function in all.
    shifts: Vec<u32>,
    filler_type: u32,
}

impl Shift<'_> {
    fn fillers_before(&self, function: usize) -> u32 {
        self.fillers.get(function).copied().unwrap_or(0)
    }
}

type Reencoded<T = ()> = Result<T, reencode::Error>;

impl Reencode for Shift<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Reencoded<u32> {
        let Some(own) = index.checked_sub(self.imported) else { return Ok(index) };
        let shift = self.shifts.get(own as usize).or(self.shifts.last());
        Ok(index.saturating_add(shift.copied().unwrap_or(0)))
    }

    fn parse_type_section(
        &mut self,
        types: &mut wasm_encoder::TypeSection,
        section: wasmparser::TypeSectionReader<'_>,
    ) -> Reencoded {
        reencode::utils::parse_type_section(self, types, section)?;
        types.ty().function([], []);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader<'_>,
    ) -> Reencoded {
        for (index, ty) in section.into_iter().enumerate() {
            for _ in 0..self.fillers_before(index) {
                functions.function(self.filler_type);
            }
            functions.function(ty?);
        }
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader<'_>,
    ) -> Reencoded {
        let mut filler = Function::new([]);
        filler.instructions().end();
        for (index, body) in section.into_iter().enumerate() {
            for _ in 0..self.fillers_before(index) {
                code.function(&filler);
            }
            self.parse_function_body(code, body?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fillers_start_every_function_mid_line_and_keep_the_meaning() {
        let sums = |count| "(global.set 0 (i32.mul (global.get 0) (call $one)))".repeat(count);
        let binary = wat::parse_str(format!(
            r#"(module (table funcref (elem $six)) (global (mut i32) (i32.const 6))
                 (func $one (result i32) i32.const 1)
                 (func $six (result i32) {} global.get 0) (func $a {}) (func $b {}) (func $c {})
                 (func $run (export "run") (result i32)
                   (i32.mul (call_indirect (result i32) (i32.const 0)) (call $six))))"#,
            sums(1),
            sums(2),
            sums(3),
            sums(4)
        ))
        .unwrap();
        let engine = wasmtime::Engine::default();
        let compile = |binary: &[u8]| {
            let module = wasmtime::Module::new(&engine, binary).unwrap();
            let mut store = wasmtime::Store::new(&engine, ());
            let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
            let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
            assert_eq!(run.call(&mut store, ()).unwrap(), 36);
            let own = module.functions().filter(|function| function.name.is_some());
            own.map(|function| (function.offset % 64, function.len as u32)).unzip()
        };
        let (offsets, sizes): (Vec<usize>, Vec<u32>) = compile(&binary);
        let placed = |fillers: &[u32]| compile(&insert(&binary, fillers).unwrap()).0;
        assert_eq!(placed(&to_mid_line(&sizes)), [32; 6]);
        assert_eq!(
            [0, 1].map(|seed| placed(&scattered(to_mid_line(&sizes), seed))),
            [[32; 6], [0; 6]]
        );
        assert_eq!(placed(&[1]), offsets.iter().map(|offset| offset ^ 32).collect::<Vec<_>>());
    }
}
