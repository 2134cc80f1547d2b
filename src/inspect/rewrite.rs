//! Changes to a core module that leave its code as it is.

use super::Shape;
use super::sections::Sections;
use anyhow::Result;
use wasm_encoder::{ExportKind, ExportSection, SectionId};
use wasmparser::{Parser, Payload};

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
}
