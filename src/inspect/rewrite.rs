//! Changes to a core module that leave its code as it is.

use super::Shape;
use anyhow::Result;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, Module, RawSection,
    SectionId,
};
use wasmparser::{CodeSectionReader, FunctionSectionReader, Parser, Payload};

/// Exports every memory, so that its size can be read, and the first as `memory`, which WASI needs.
/// Returns the new module, unless nothing changed, and one export name per memory.
pub fn export_memories(binary: &[u8], shape: &Shape) -> Result<(Option<Vec<u8>>, Vec<String>)> {
    let name_of = |index| shape.memory_exports.iter().find(|(_, exported)| *exported == index);
    let needs_memory = !shape.export_names.contains("memory") && !shape.imports.is_empty();
    let (mut names, mut added) = (Vec::new(), Vec::new());
    for index in 0..shape.memory_count {
        let name = match name_of(index) {
            _ if index == 0 && needs_memory => "memory".to_owned(),
            Some((name, _)) => {
                names.push(name.clone());
                continue;
            }
            None => {
                let mut name = format!("wasmbench.memory.{index}");
                while shape.export_names.contains(&name) {
                    name.push('_');
                }
                name
            }
        };
        names.push(name.clone());
        added.push((name, index));
    }
    let rewritten = (!added.is_empty()).then(|| add_memory_exports(binary, &added)).transpose()?;
    Ok((rewritten, names))
}

pub fn add_memory_exports(binary: &[u8], added: &[(String, u32)]) -> Result<Vec<u8>> {
    use SectionId::{Code, Data, DataCount, Element, Start};
    let mut module = Module::new();
    let mut pending = Some(ExportSection::new());
    for payload in Parser::new(0).parse_all(binary) {
        let payload = payload?;
        if let (Payload::ExportSection(existing), Some(exports)) = (&payload, &mut pending) {
            RoundtripReencoder.parse_export_section(exports, existing.clone())?;
            continue;
        }
        let section = payload.as_section();
        let follows_exports = matches!(payload, Payload::End(_))
            || [Start, Element, DataCount, Code, Data]
                .iter()
                .any(|later| section.as_ref().is_some_and(|(id, _)| *id == *later as u8));
        if let Some(mut exports) = pending.take_if(|_| follows_exports) {
            for (name, index) in added {
                exports.export(name, ExportKind::Memory, *index);
            }
            module.section(&exports);
        }
        if let Some((id, range)) = section {
            module.section(&RawSection { id, data: &binary[range] });
        }
    }
    Ok(module.finish())
}

/// Puts `fillers` small functions that nothing calls in front of the module's own, which moves all
/// compiled code to other addresses within its pages and cache lines.
pub fn shift_code(binary: &[u8], shape: &Shape, fillers: u32) -> Result<Vec<u8>> {
    let mut module = Module::new();
    let mut shift =
        Shift { imported: shape.imported_functions().count() as u32, fillers, filler_type: 0 };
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

struct Shift {
    imported: u32,
    fillers: u32,
    filler_type: u32,
}

type Reencoded<T = ()> = Result<T, reencode::Error>;

impl Reencode for Shift {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Reencoded<u32> {
        Ok(if index < self.imported { index } else { index.saturating_add(self.fillers) })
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
        for _ in 0..self.fillers {
            functions.function(self.filler_type);
        }
        reencode::utils::parse_function_section(self, functions, section)
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader<'_>,
    ) -> Reencoded {
        let mut filler = Function::new([]);
        filler.instructions().end();
        for _ in 0..self.fillers {
            code.function(&filler);
        }
        reencode::utils::parse_code_section(self, code, section)
    }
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
        let (rewritten, names) = export_memories(&binary, &shape).unwrap();
        let rewritten = rewritten.unwrap();
        wasmparser::validate(&rewritten).unwrap();
        assert_eq!(names, ["memory", "second", "wasmbench.memory.2"]);
        let after = Shape::of(&rewritten).unwrap();
        assert_eq!((after.memory_exports.len(), after.functions.len()), (3, 1));
    }

    #[test]
    fn shifting_moves_the_compiled_code_and_keeps_its_meaning() {
        let (binary, shape) = module(
            r#"(module (table funcref (elem $six))
                 (func $six (result i32) i32.const 6)
                 (func (export "run") (result i32)
                   (i32.mul (call_indirect (result i32) (i32.const 0)) (call $six))))"#,
        );
        let engine = wasmtime::Engine::default();
        let offset_of_six = |binary: &[u8]| {
            let module = wasmtime::Module::new(&engine, binary).unwrap();
            let mut store = wasmtime::Store::new(&engine, ());
            let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
            let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
            assert_eq!(run.call(&mut store, ()).unwrap(), 36);
            module.functions().find(|f| f.name.as_deref() == Some("six")).unwrap().offset
        };
        let moved =
            offset_of_six(&shift_code(&binary, &shape, 3).unwrap()) - offset_of_six(&binary);
        assert_ne!(moved % 64, 0);
    }
}
