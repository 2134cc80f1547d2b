//! Makes one module of several that import from each other.
//!
//! The first one's items come first and stay in their order, so that a compiler lays them out as it
//! would without the others. Start functions are left out.

use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, DataCountSection, DataSection, ElementSection, EntityType, ExportKind,
    ExportSection, FunctionSection, GlobalSection, ImportSection, Instruction, MemorySection,
    MemoryType, Module, TableSection, TagSection, TypeSection,
};
use wasmparser::{ExternalKind, Import, Operator, Parser, Payload, TypeRef};

/// A module's name, and one of its exports.
pub type Export = (String, String);

pub struct Linking<'a> {
    /// Each with its name.
    pub modules: &'a [(String, Vec<u8>)],
    /// Takes an importer's name and an import's two. It gives the exports that may stand for the
    /// import, the best first. A function that none stands for stays an import.
    pub sources: &'a dyn Fn(&str, &str, &str) -> Vec<Export>,
    pub first_memory: &'a dyn Fn(MemoryType) -> MemoryType,
    /// Its export `_start` is that of the whole. If it exports `memory.size` and `memory.grow`, the
    /// others call those for the first memory.
    pub main: &'a str,
}

// The kinds of item that can be imported.
const FUNCTION: usize = 0;
const TABLE: usize = 1;
const MEMORY: usize = 2;
const GLOBAL: usize = 3;
const TAG: usize = 4;

/// What has to be known of a module before any of it is written.
#[derive(Default)]
struct Outline<'a> {
    name: &'a str,
    /// By kind.
    imports: [Vec<Import<'a>>; 5],
    defined: [u32; 5],
    /// Each one's kind and index.
    exports: BTreeMap<&'a str, (usize, u32)>,
    types: u32,
    elements: u32,
    data: u32,
}

impl<'a> Outline<'a> {
    fn of((name, binary): &'a (String, Vec<u8>)) -> Result<Self> {
        let mut outline = Self { name, ..Self::default() };
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        outline.types += group?.types().len() as u32;
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        let kind = match import.ty {
                            TypeRef::Func(_) | TypeRef::FuncExact(_) => FUNCTION,
                            TypeRef::Table(_) => TABLE,
                            TypeRef::Memory(_) => MEMORY,
                            TypeRef::Global(_) => GLOBAL,
                            TypeRef::Tag(_) => TAG,
                        };
                        outline.imports[kind].push(import);
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        let kind = match export.kind {
                            ExternalKind::Func | ExternalKind::FuncExact => FUNCTION,
                            ExternalKind::Table => TABLE,
                            ExternalKind::Memory => MEMORY,
                            ExternalKind::Global => GLOBAL,
                            ExternalKind::Tag => TAG,
                        };
                        outline.exports.insert(export.name, (kind, export.index));
                    }
                }
                Payload::FunctionSection(section) => outline.defined[FUNCTION] = section.count(),
                Payload::TableSection(section) => outline.defined[TABLE] = section.count(),
                Payload::MemorySection(section) => outline.defined[MEMORY] = section.count(),
                Payload::GlobalSection(section) => outline.defined[GLOBAL] = section.count(),
                Payload::TagSection(section) => outline.defined[TAG] = section.count(),
                Payload::ElementSection(section) => outline.elements = section.count(),
                Payload::DataSection(section) => outline.data = section.count(),
                _ => {}
            }
        }
        Ok(outline)
    }
}

/// A module's place in the list, a kind, and an index in that module.
type Item = (usize, usize, u32);

struct Linker<'a> {
    linking: &'a Linking<'a>,
    outlines: Vec<Outline<'a>>,
    /// The imports that stay.
    kept: Vec<Item>,
}

impl Linker<'_> {
    fn exported(&self, (module, name): &Export) -> Option<Item> {
        let place = self.outlines.iter().position(|outline| outline.name == module)?;
        self.outlines[place].exports.get(name.as_str()).map(|(kind, index)| (place, *kind, *index))
    }

    /// What an import stands for, if that is in one of the modules.
    fn source(&self, (place, kind, index): Item) -> Option<Item> {
        let outline = &self.outlines[place];
        let import = outline.imports[kind].get(index as usize)?;
        let sources = (self.linking.sources)(outline.name, import.module, import.name);
        sources.iter().find_map(|export| self.exported(export)).filter(|item| item.1 == kind)
    }

    fn sum_before(&self, place: usize, count: impl Fn(&Outline) -> u32) -> u32 {
        self.outlines[..place].iter().map(count).sum()
    }

    /// An item's index in the whole.
    fn index(&self, item: Item) -> Result<u32> {
        let chain = std::iter::successors(Some(item), |item| self.source(*item));
        let item @ (place, kind, index) =
            chain.take(self.outlines.len() + 1).last().unwrap_or(item);
        let imports = &self.outlines[place].imports[kind];
        if let Some(Import { module, name, .. }) = imports.get(index as usize) {
            let kept = self.kept.iter().position(|kept| *kept == item);
            return Ok(kept
                .with_context(|| format!("nothing supplies the import {module}.{name}"))?
                as u32);
        }
        let first = if kind == FUNCTION { self.kept.len() as u32 } else { 0 };
        Ok(first + self.sum_before(place, |outline| outline.defined[kind]) + index
            - imports.len() as u32)
    }

    fn of_main(&self, name: &str) -> Result<Option<u32>> {
        self.exported(&(self.linking.main.into(), name.into()))
            .map(|item| self.index(item))
            .transpose()
    }

    fn indices(&self, place: usize) -> Result<Indices> {
        let outline = &self.outlines[place];
        let mut indices = Indices {
            first_type: self.sum_before(place, |outline| outline.types),
            first_element: self.sum_before(place, |outline| outline.elements),
            first_data: self.sum_before(place, |outline| outline.data),
            size_and_grow: self
                .of_main("memory.size")?
                .zip(self.of_main("memory.grow")?)
                .filter(|_| outline.name != self.linking.main),
            items: Default::default(),
        };
        for (kind, items) in indices.items.iter_mut().enumerate() {
            let all = 0..outline.imports[kind].len() as u32 + outline.defined[kind];
            *items = all.map(|index| self.index((place, kind, index))).collect::<Result<_>>()?;
        }
        Ok(indices)
    }
}

/// Where one module's items go.
struct Indices {
    items: [Vec<u32>; 5],
    first_type: u32,
    first_element: u32,
    first_data: u32,
    size_and_grow: Option<(u32, u32)>,
}

type Reencoded<T = u32> = Result<T, reencode::Error>;

impl Indices {
    /// Validation then refuses an index that the module lacks.
    fn item(&self, kind: usize, index: u32) -> Reencoded {
        Ok(self.items[kind].get(index as usize).copied().unwrap_or(u32::MAX))
    }
}

#[rustfmt::skip]
impl Reencode for Indices {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Reencoded { self.item(FUNCTION, index) }
    fn table_index(&mut self, index: u32) -> Reencoded { self.item(TABLE, index) }
    fn memory_index(&mut self, index: u32) -> Reencoded { self.item(MEMORY, index) }
    fn global_index(&mut self, index: u32) -> Reencoded { self.item(GLOBAL, index) }
    fn tag_index(&mut self, index: u32) -> Reencoded { self.item(TAG, index) }
    fn type_index(&mut self, index: u32) -> Reencoded { Ok(self.first_type + index) }
    fn element_index(&mut self, index: u32) -> Reencoded { Ok(self.first_element + index) }
    fn data_index(&mut self, index: u32) -> Reencoded { Ok(self.first_data + index) }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Reencoded<Instruction<'a>> {
        Ok(match (reencode::utils::instruction(self, operator)?, self.size_and_grow) {
            (Instruction::MemorySize(0), Some((size, _))) => Instruction::Call(size),
            (Instruction::MemoryGrow(0), Some((_, grow))) => Instruction::Call(grow),
            (instruction, _) => instruction,
        })
    }
}

#[derive(Default)]
struct Whole {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: Vec<MemoryType>,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
    has_data_count: bool,
}

impl Whole {
    fn append(&mut self, binary: &[u8], to: &mut Indices) -> Result<()> {
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::TypeSection(section) => to.parse_type_section(&mut self.types, section)?,
                Payload::FunctionSection(section) => {
                    to.parse_function_section(&mut self.functions, section)?
                }
                Payload::TableSection(section) => {
                    to.parse_table_section(&mut self.tables, section)?
                }
                Payload::MemorySection(section) => {
                    for memory in section {
                        self.memories.push(memory?.into());
                    }
                }
                Payload::TagSection(section) => to.parse_tag_section(&mut self.tags, section)?,
                Payload::GlobalSection(section) => {
                    to.parse_global_section(&mut self.globals, section)?
                }
                Payload::ElementSection(section) => {
                    to.parse_element_section(&mut self.elements, section)?
                }
                Payload::CodeSectionEntry(body) => to.parse_function_body(&mut self.code, body)?,
                Payload::DataCountSection { .. } => self.has_data_count = true,
                Payload::DataSection(section) => to.parse_data_section(&mut self.data, section)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(self) -> Vec<u8> {
        let (mut module, mut memories) = (Module::new(), MemorySection::new());
        for memory in self.memories {
            memories.memory(memory);
        }
        module.section(&self.types).section(&self.imports).section(&self.functions);
        module.section(&self.tables).section(&memories);
        // A runtime that lacks their proposals refuses even an empty one of these.
        if !self.tags.is_empty() {
            module.section(&self.tags);
        }
        module.section(&self.globals).section(&self.exports).section(&self.elements);
        if self.has_data_count {
            module.section(&DataCountSection { count: self.data.len() });
        }
        module.section(&self.code).section(&self.data);
        module.finish()
    }
}

/// The whole exports its first memory as `memory`.
pub fn link(linking: &Linking) -> Result<Vec<u8>> {
    let outlines = linking.modules.iter().map(Outline::of).collect::<Result<_>>()?;
    let (mut linker, mut whole) =
        (Linker { linking, outlines, kept: Vec::new() }, Whole::default());
    for (place, outline) in linker.outlines.iter().enumerate() {
        for (import, index) in outline.imports[FUNCTION].iter().zip(0..) {
            if let (None, TypeRef::Func(ty)) = (linker.source((place, FUNCTION, index)), import.ty)
            {
                let ty = linker.sum_before(place, |outline| outline.types) + ty;
                whole.imports.import(import.module, import.name, EntityType::Function(ty));
                linker.kept.push((place, FUNCTION, index));
            }
        }
    }
    for (place, (module, binary)) in linking.modules.iter().enumerate() {
        let mut indices = linker.indices(place)?;
        whole.append(binary, &mut indices)?;
        // `ref.func` may rely on these. Under their own names, a runtime might call them.
        for (name, (kind, index)) in &linker.outlines[place].exports {
            if *kind == FUNCTION && place == 0 {
                whole.exports.export(
                    &format!("{module}.{name}"),
                    ExportKind::Func,
                    indices.item(*kind, *index)?,
                );
            }
        }
    }
    let (Some(start), Some(memory)) = (linker.of_main("_start")?, whole.memories.first_mut())
    else {
        bail!("there is no `_start`, or no memory");
    };
    *memory = (linking.first_memory)(*memory);
    whole.exports.export("memory", ExportKind::Memory, 0).export("_start", ExportKind::Func, start);
    Ok(whole.finish())
}
