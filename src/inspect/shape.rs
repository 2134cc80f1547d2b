//! A module's imports and exports, which decide how it is driven.

use super::wrappers;
use crate::value::Type;
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use wasmparser::{
    CompositeInnerType, Encoding, ExternalKind, FuncType, FunctionBody, MemoryType, Operator,
    Parser, Payload, TypeRef, ValType,
};

#[derive(Debug, Clone)]
pub struct Function {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub signature: Signature,
    /// Its body does nothing, so calling it can be left out.
    pub is_empty: bool,
    /// What it returns, if its body is one `i32.const`.
    pub constant: Option<i32>,
}

#[derive(Debug, Clone)]
pub struct Signature {
    pub ty: FuncType,
    /// Its index, if another module can match it only by having the same types.
    pub declared_as: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Import {
    pub module: String,
    /// Empty for a component's imports.
    pub name: String,
    /// `None` for a component's imports.
    pub ty: Option<TypeRef>,
}

#[derive(Debug, Default)]
pub struct Shape {
    pub is_component: bool,
    pub is_go: bool,
    pub imports: Vec<Import>,
    /// The exported functions of a core module.
    pub functions: BTreeMap<String, Function>,
    pub component_exports: Vec<String>,
    /// Of all of a core module's exports.
    pub export_names: BTreeSet<String>,
    pub memories: Vec<MemoryType>,
    /// The initial size of each.
    pub tables: Vec<u64>,
    pub start: Option<u32>,
    /// By index. Those of structs and arrays are `None`.
    pub types: Vec<Option<Signature>>,
    pub memory_exports: Vec<(String, u32)>,
    /// The key and name of each case that is reached through `wasmbench_case`.
    pub listed_cases: Vec<(u64, String)>,
    /// The names of those that its twin lacks.
    pub cases_without_twin: Vec<String>,
    /// Each exported function only puts a call between the constructors and the destructors.
    pub wraps_exports: bool,
}

/// A custom section with a line `KEY NAME` per case.
pub const CASES_SECTION: &str = "wasmbench.cases";
/// One with a line `NAME` for each of them that only the module has.
pub const WASM_ONLY_SECTION: &str = "wasmbench.wasm-only";

/// Turns the contents of a `.wasm` or `.wat` file into the binary form.
pub fn to_binary<'a>(path: &Path, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    if bytes.starts_with(b"\0asm") {
        return Ok(bytes.into());
    }
    files::refuse_lfs_pointer(bytes)?;
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat")) {
        bail!("it does not start with the bytes `\\0asm`");
    }
    let source = text::decode(bytes);
    Ok(wat::Parser::new().parse_str(path.file_name().map(Path::new), source)?.into())
}

impl Shape {
    pub fn of(binary: &[u8]) -> Result<Self> {
        let mut shape = Self::default();

        let (mut function_types, mut empty_bodies, mut exports) = (vec![], vec![], vec![]);
        let (mut depth, mut only_calls, mut constants) = (0, Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::Version { encoding, .. } => {
                    depth += 1;
                    shape.is_component |= encoding == Encoding::Component;
                }
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::TypeSection(groups) => {
                    for group in groups {
                        let group = group?;
                        let is_alone = group.types().len() == 1;
                        for ty in group.into_types() {
                            let is_final = ty.is_final && ty.supertype_idx.is_none();
                            let index = shape.types.len() as u32;
                            shape.types.push(match ty.composite_type.inner {
                                CompositeInnerType::Func(ty) => {
                                    let is_plain = is_alone && is_final && !names_a_type(&ty);
                                    Some(Signature {
                                        ty,
                                        declared_as: (!is_plain).then_some(index),
                                    })
                                }
                                _ => None,
                            });
                        }
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                                function_types.push(ty);
                                empty_bodies.push(false);
                            }
                            TypeRef::Memory(ty) => shape.memories.push(ty),
                            TypeRef::Table(ty) => shape.tables.push(ty.initial),
                            _ => {}
                        }

                        shape.imports.push(Import {
                            module: import.module.into(),
                            name: import.name.into(),
                            ty: Some(import.ty),
                        });
                    }
                }
                Payload::FunctionSection(functions) => {
                    function_types.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                Payload::TableSection(tables) => {
                    for table in tables {
                        shape.tables.push(table?.ty.initial);
                    }
                }
                Payload::MemorySection(memories) => {
                    shape.memories.extend(memories.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                Payload::StartSection { func, .. } => shape.start = Some(func),
                Payload::ExportSection(section) => {
                    exports = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::CodeSectionEntry(body) => {
                    constants.push(constant_of(&body));
                    only_calls.push(wrappers::calls_of(&body));
                    let mut operators = body.get_operators_reader()?.into_iter();
                    empty_bodies.push(operators.all(|operator| {
                        matches!(operator, Ok(Operator::Nop | Operator::Return | Operator::End))
                    }));
                }
                Payload::CustomSection(section) if section.name() == CASES_SECTION => {
                    for line in String::from_utf8_lossy(section.data()).lines() {
                        let case = line.split_once(' ');
                        let case =
                            case.and_then(|(key, name)| Some((key.parse().ok()?, name.into())));
                        shape.listed_cases.push(case.with_context(|| {
                            format!("its {CASES_SECTION} section has a line that is not `KEY NAME`")
                        })?);
                    }
                }
                Payload::CustomSection(section) if section.name() == WASM_ONLY_SECTION => {
                    shape
                        .cases_without_twin
                        .extend(String::from_utf8_lossy(section.data()).lines().map(str::to_owned));
                }
                Payload::CustomSection(section) => shape.is_go |= section.name() == "go:buildid",
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        let module = import?.name.name.into();
                        shape.imports.push(Import { module, name: String::new(), ty: None });
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        shape.component_exports.push(export?.name.name.into());
                    }
                }
                _ => {}
            }
        }
        // The engine will not see it as a start function, and so cannot refuse it.
        if let Some(start) = shape.start {
            let signature = function_types.get(start as usize).and_then(|ty| shape.signature(*ty));
            let ty = &signature.context("unknown function as the start function")?.ty;
            ensure!(
                ty.params().is_empty() && ty.results().is_empty(),
                "invalid start function type"
            );
        }
        let imported = shape.imported_functions().count();
        let exported = exports.iter().filter(|export| export.kind == ExternalKind::Func);
        let calls = exported.map(|export| {
            only_calls.get((export.index as usize).checked_sub(imported)?)?.as_deref()
        });
        shape.wraps_exports = calls
            .collect::<Option<Vec<_>>>()
            .is_some_and(|all| wrappers::are_wrappers(&all, binary));
        let constant = |index: usize| *constants.get(index.checked_sub(imported)?)?;
        let wrapped_constant = |index: usize| {
            let calls = only_calls.get(index.checked_sub(imported)?)?.as_ref()?;
            calls.iter().find_map(|callee| constant(*callee as usize))
        };
        for export in exports {
            shape.export_names.insert(export.name.into());
            let index = export.index as usize;
            if export.kind == ExternalKind::Memory {
                shape.memory_exports.push((export.name.into(), export.index));
            } else if export.kind == ExternalKind::Func {
                let signature = function_types.get(index).and_then(|ty| shape.signature(*ty));
                let signature = signature
                    .with_context(|| format!("export `{}` names no function", export.name))?;
                let function = Function {
                    params: signature.ty.params().iter().map(value_type).collect(),
                    results: signature.ty.results().iter().map(value_type).collect(),
                    signature: signature.clone(),
                    is_empty: empty_bodies.get(index) == Some(&true),
                    constant: constant(index).or_else(|| wrapped_constant(index)),
                };
                shape.functions.insert(export.name.into(), function);
            }
        }
        Ok(shape)
    }

    pub fn signature(&self, type_index: u32) -> Option<&Signature> {
        self.types.get(type_index as usize)?.as_ref()
    }

    pub fn imported_functions(&self) -> impl Iterator<Item = (&Import, &Signature)> {
        self.imports.iter().filter_map(|import| match import.ty? {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => Some((import, self.signature(ty)?)),
            _ => None,
        })
    }

    pub fn imports_from(&self, module: &str) -> bool {
        self.imports.iter().any(|import| import.module == module)
    }
}

fn constant_of(body: &FunctionBody) -> Option<i32> {
    let mut operators = body.get_operators_reader().ok()?;
    match (operators.read().ok()?, operators.read().ok()?) {
        (Operator::I32Const { value }, Operator::End | Operator::Return) => Some(value),
        _ => None,
    }
}

fn names_a_type(ty: &FuncType) -> bool {
    let mut references =
        ty.params().iter().chain(ty.results()).filter_map(ValType::as_reference_type);
    references.any(|reference| reference.type_index().is_some())
}

pub fn value_type(ty: &ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 | ValType::Ref(_) => Type::Other,
    }
}
