//! Changes to a core module that leave its code as it is.

use super::Shape;
use super::sections::Sections;
use anyhow::Result;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, Module, SectionId,
};
use wasmparser::{CodeSectionReader, FunctionSectionReader, Parser, Payload};

/// The export that a module's start function becomes.
pub const START: &str = "wasmbench.start";

/// Exports every memory, so that its size can be read, and the first as `memory`, which WASI needs.
/// The start function is left for the driver to call, once all modules are there.
///
/// Returns the new module, unless nothing changed, and one export name per memory.
pub fn expose(binary: &[u8], shape: &Shape) -> Result<(Option<Vec<u8>>, Vec<String>)> {
    let name_of = |index| shape.memory_exports.iter().find(|(_, exported)| *exported == index);
    let needs_memory = !shape.export_names.contains("memory") && !shape.imports.is_empty();
    let (mut names, mut added) = (Vec::new(), ExportSection::new());
    for index in 0..shape.memories.len() as u32 {
        let mut name = match name_of(index) {
            _ if index == 0 && needs_memory => "memory".to_owned(),
            Some((name, _)) => {
                names.push(name.clone());
                continue;
            }
            None => format!("wasmbench.memory.{index}"),
        };
        while shape.export_names.contains(&name) {
            name.push('_');
        }
        added.export(&name, ExportKind::Memory, index);
        names.push(name);
    }
    if let Some(start) = shape.start {
        added.export(START, ExportKind::Func, start);
    }
    if added.is_empty() {
        return Ok((None, names));
    }
    let mut sections = Sections::of(binary)?;
    sections.remove(SectionId::Start);
    sections.append(&added)?;
    Ok((Some(sections.finish()), names))
}

/// The fillers before each function that start all functions in the middle of a 64-byte line.
/// `function_bytes` are the sizes of their compiled code.
pub fn fillers_to_mid_line(function_bytes: &[u32]) -> Vec<u32> {
    // Cranelift starts each function at a multiple of this, and a filler takes just so much.
    const SLOT_BYTES: u32 = 32;
    // An odd number. More than one also moves the code within its pages.
    const IN_FRONT: u32 = 21;
    let after_each = function_bytes.iter().map(|bytes| bytes.div_ceil(SLOT_BYTES) % 2);
    [IN_FRONT].into_iter().chain(after_each).collect()
}

/// Puts `fillers[i]` small functions that nothing calls before the module's own function `i`,
/// which moves the compiled code. Functions past the end of `fillers` get none.
pub fn insert_fillers(binary: &[u8], shape: &Shape, fillers: &[u32]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    let running_total = |total: &mut u32, count: &u32| {
        *total += count;
        Some(*total)
    };
    let mut shift = Shift {
        imported: shape.imported_functions().count() as u32,
        fillers,
        shifts: fillers.iter().scan(0, running_total).collect(),
        filler_type: 0,
    };
    let mut type_count = 0;
    for payload in Parser::new(0).parse_all(binary) {
        if let Payload::TypeSection(groups) = payload? {
            for group in groups {
                type_count += group?.types().len() as u32;
            }
        }
    }
    shift.filler_type = type_count;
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

/// The sections of a module or component that can change what it does, and so none that hold
/// names, producers or debug information.
pub fn working_sections(binary: &[u8]) -> Result<Vec<&[u8]>> {
    let only_describes = |name: &str| {
        let names = [
            "name",
            "component-name",
            "producers",
            "build_id",
            "sourceMappingURL",
            "external_debug_info",
        ];
        names.contains(&name) || name.starts_with(".debug_")
    };
    let mut sections = Vec::new();
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::CustomSection(section) if only_describes(section.name()) => {}
            // The parser goes on to the sections within these.
            Payload::ModuleSection { .. } | Payload::ComponentSection { .. } => {}
            Payload::Version { range, .. } => sections.push(&binary[range]),
            payload => {
                sections.extend(payload.as_section().and_then(|(_, range)| binary.get(range)))
            }
        }
    }
    Ok(sections)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(source: &str) -> (Vec<u8>, Shape) {
        let binary = wat::parse_str(source).unwrap();
        let shape = Shape::of(&binary).unwrap();
        (binary, shape)
    }

    #[test]
    fn hidden_and_imported_memories_get_exports() {
        let (binary, shape) = module(
            r#"(module (import "a" "f" (func)) (import "a" "m" (memory 1))
                 (memory (export "second") 1) (memory 1) (func (export "run")))"#,
        );
        let (rewritten, names) = expose(&binary, &shape).unwrap();
        let rewritten = rewritten.unwrap();
        wasmparser::validate(&rewritten).unwrap();
        assert_eq!(names, ["memory", "second", "wasmbench.memory.2"]);
        let after = Shape::of(&rewritten).unwrap();
        assert_eq!((after.memory_exports.len(), after.functions.len()), (3, 1));
    }

    #[test]
    fn fillers_start_every_function_mid_line_and_keep_the_meaning() {
        let sums = |count| "(global.set 0 (i32.mul (global.get 0) (call $one)))".repeat(count);
        let (binary, shape) = module(&format!(
            r#"(module (table funcref (elem $six)) (global (mut i32) (i32.const 6))
                 (func $one (result i32) i32.const 1)
                 (func $six (result i32) {} global.get 0) (func $a {}) (func $b {}) (func $c {})
                 (func $run (export "run") (result i32)
                   (i32.mul (call_indirect (result i32) (i32.const 0)) (call $six))))"#,
            sums(1),
            sums(2),
            sums(3),
            sums(4)
        ));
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
        let placed =
            |fillers: &[u32]| compile(&insert_fillers(&binary, &shape, fillers).unwrap()).0;
        assert_eq!(placed(&fillers_to_mid_line(&sizes)), [32; 6]);
        assert_eq!(placed(&[1]), offsets.iter().map(|offset| offset ^ 32).collect::<Vec<_>>());
    }
}
