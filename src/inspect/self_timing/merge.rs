//! Makes one module of a guest and the harness, each of which imports functions from the other.
//!
//! The guest's types, tables, globals and segments keep their indices. Its functions stay first and
//! in their order, so that a compiler lays them out as it would without the harness.

use crate::value::Type;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, DataCountSection, DataSection, ElementSection, EntityType, ExportKind,
    ExportSection, Function, FunctionSection, GlobalSection, ImportSection, MemorySection,
    MemoryType, Module, TableSection, TagSection, TypeSection,
};
use wasmparser::{ExternalKind, Import, Parser, Payload, TypeRef};

/// The harness imports the guest's functions from here, by their indices.
pub const GUEST_MODULE: &str = "case";

/// What becomes of a function that the guest imports.
pub enum Supply {
    Runtime,
    /// The harness's export of this name.
    Harness(String),
    /// A function that returns a zero of each type.
    Zeroes(Vec<Type>),
    /// A function that passes the import's index to the harness's export `stubbed`.
    Trap,
}

/// What has to be known of a module before any of it is written.
#[derive(Default)]
pub struct Outline<'a> {
    imported_functions: Vec<(Import<'a>, u32)>,
    pub exported_functions: BTreeMap<&'a str, u32>,
    pub start: Option<u32>,
    types: u32,
    functions: u32,
    tables: u32,
    globals: u32,
    memories: Vec<MemoryType>,
}

impl<'a> Outline<'a> {
    pub fn of(binary: &'a [u8]) -> Result<Self> {
        let mut own = Self::default();
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        own.types += group?.types().len() as u32;
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                                own.imported_functions.push((import, ty))
                            }
                            TypeRef::Memory(ty) => own.memories.push(ty.into()),
                            _ => bail!("it imports a table, global or tag"),
                        }
                    }
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        own.memories.push(memory?.into());
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            own.exported_functions.insert(export.name, export.index);
                        }
                    }
                }
                Payload::FunctionSection(section) => own.functions = section.count(),
                Payload::TableSection(section) => own.tables = section.count(),
                Payload::GlobalSection(section) => own.globals = section.count(),
                Payload::StartSection { func, .. } => own.start = Some(func),
                _ => {}
            }
        }
        Ok(own)
    }

    pub fn has_64_bit_memory(&self) -> bool {
        self.memories.first().is_some_and(|memory| memory.memory64)
    }
}

/// Where one module's items go.
#[derive(Default)]
struct Indices {
    functions: Vec<u32>,
    first_type: u32,
    first_table: u32,
    first_global: u32,
}

impl Reencode for Indices {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.functions.get(index as usize).copied().unwrap_or(u32::MAX))
    }

    fn type_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.first_type + index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.first_table + index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.first_global + index)
    }
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    data_count: Option<u32>,
    code: CodeSection,
    data: DataSection,
}

impl Sections {
    /// All but the imports, memories, exports and start function.
    fn append(&mut self, binary: &[u8], indices: &mut Indices) -> Result<()> {
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::TypeSection(own) => indices.parse_type_section(&mut self.types, own)?,
                Payload::FunctionSection(own) => {
                    indices.parse_function_section(&mut self.functions, own)?
                }
                Payload::TableSection(own) => indices.parse_table_section(&mut self.tables, own)?,
                Payload::TagSection(own) => indices.parse_tag_section(&mut self.tags, own)?,
                Payload::GlobalSection(own) => {
                    indices.parse_global_section(&mut self.globals, own)?
                }
                Payload::ElementSection(own) => {
                    indices.parse_element_section(&mut self.elements, own)?
                }
                Payload::DataCountSection { count, .. } => self.data_count = Some(count),
                Payload::CodeSectionEntry(own) => {
                    indices.parse_function_body(&mut self.code, own)?
                }
                Payload::DataSection(own) => indices.parse_data_section(&mut self.data, own)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(self) -> Vec<u8> {
        let mut module = Module::new();
        module.section(&self.types).section(&self.imports).section(&self.functions);
        module.section(&self.tables).section(&self.memories);
        // A runtime that lacks their proposals refuses even an empty one of these.
        if !self.tags.is_empty() {
            module.section(&self.tags);
        }
        module.section(&self.globals).section(&self.exports).section(&self.elements);
        if let Some(count) = self.data_count {
            module.section(&DataCountSection { count });
        }
        module.section(&self.code).section(&self.data);
        module.finish()
    }
}

/// There is one supply for each function that the guest imports.
pub fn merge(guest_binary: &[u8], harness_binary: &[u8], supplies: &[Supply]) -> Result<Vec<u8>> {
    let (guest, harness) = (Outline::of(guest_binary)?, Outline::of(harness_binary)?);
    let mut sections = Sections::default();
    let mut import = |import: &Import, ty: u32| {
        sections.imports.import(import.module, import.name, EntityType::Function(ty));
        sections.imports.len() - 1
    };
    let guest_imports = guest.imported_functions.iter().zip(supplies);
    let kept_by_guest: Vec<Option<u32>> = guest_imports
        .clone()
        .map(|((own, ty), supply)| matches!(supply, Supply::Runtime).then(|| import(own, *ty)))
        .collect();
    let kept_by_harness: Vec<Option<u32>> = (harness.imported_functions.iter())
        .map(|(own, ty)| (own.module != GUEST_MODULE).then(|| import(own, guest.types + ty)))
        .collect();

    let first_of_guest = sections.imports.len();
    let first_of_harness = first_of_guest + guest.functions;
    let first_stub = first_of_harness + harness.functions;
    let exported = |name: &str| {
        let index = harness.exported_functions.get(name).context("the harness lacks an export")?;
        anyhow::Ok(first_of_harness + index - harness.imported_functions.len() as u32)
    };
    let (mut of_guest, mut stubs) = (Indices::default(), Vec::new());
    for (index, ((_, ty), supply)) in guest_imports.enumerate() {
        let mut stub = |body: Function| {
            stubs.push((*ty, body));
            first_stub + stubs.len() as u32 - 1
        };
        of_guest.functions.push(match supply {
            Supply::Runtime => kept_by_guest[index].unwrap_or_default(),
            Supply::Harness(name) => exported(name)?,
            Supply::Zeroes(types) => stub(zeroes(types)),
            Supply::Trap => stub(trap(index, exported("stubbed")?)),
        });
    }
    of_guest.functions.extend(first_of_guest..first_of_harness);
    let mut of_harness = Indices {
        functions: Vec::new(),
        first_type: guest.types,
        first_table: guest.tables,
        first_global: guest.globals,
    };
    for ((own, _), kept) in harness.imported_functions.iter().zip(kept_by_harness) {
        let of_guest = || of_guest.functions.get(own.name.parse::<usize>().ok()?).copied();
        of_harness.functions.push(kept.or_else(of_guest).context("the guest lacks a function")?);
    }
    of_harness.functions.extend(first_of_harness..first_stub);

    sections.append(guest_binary, &mut of_guest)?;
    sections.append(harness_binary, &mut of_harness)?;
    for (ty, body) in &stubs {
        sections.functions.function(*ty);
        sections.code.function(body);
    }
    let first = guest.memories.first().unwrap_or(&harness.memories[0]);
    let maximum = first.maximum.map(|pages| pages.max(1));
    sections.memories.memory(MemoryType { minimum: first.minimum.max(1), maximum, ..*first });
    for memory in guest.memories.iter().skip(1) {
        sections.memories.memory(*memory);
    }
    sections.exports.export("memory", ExportKind::Memory, 0);
    sections.exports.export("_start", ExportKind::Func, exported("_start")?);
    // `ref.func` may rely on these. Under their own names, a runtime might call them.
    for (name, index) in guest.exported_functions {
        let index = of_guest.function_index(index)?;
        sections.exports.export(&format!("{GUEST_MODULE}.{name}"), ExportKind::Func, index);
    }
    Ok(sections.finish())
}

fn zeroes(types: &[Type]) -> Function {
    let mut function = Function::new([]);
    let mut code = function.instructions();
    for ty in types {
        match ty {
            Type::I32 => code.i32_const(0),
            Type::I64 => code.i64_const(0),
            Type::F32 => code.f32_const(0.0.into()),
            Type::F64 => code.f64_const(0.0.into()),
            Type::Other => code.unreachable(),
        };
    }
    code.end();
    function
}

fn trap(import: usize, report: u32) -> Function {
    let mut function = Function::new([]);
    function.instructions().i32_const(import as i32).call(report).unreachable().end();
    function
}
