//! Generates the module that defines what a guest imports, besides WASI: wasmbench's own functions,
//! stubs, memories and the like, and a way to the preloads.
//!
//! A preload imports the guest's memory, and so comes after the guest. Calls reach it through the
//! supplier's table, which the driver fills in the order of the imports.

use super::recipe::{GUEST, HOST, Recipe, STUB_SUFFIX, SUPPLIER, preload_name, supplied_name};
use crate::inspect::host_calls::{HostCall, Slot};
use crate::inspect::shape::Signature;
use crate::inspect::{Import, Stub};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, GlobalSection, GlobalType, ImportSection, InstructionSink, MemorySection,
    Module, NameSection, RefType, TableSection, TableType, TagSection, TypeSection, ValType,
};
use wasmparser::{FuncType, Parser, Payload, TypeRef};

// The first of their kinds.
const TELL: u32 = 0;
const COUNTING: u32 = 0;
const PRELOADED: u32 = 0;

#[derive(Default)]
struct Supplier {
    types: TypeSection,
    type_count: u32,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    names: BTreeSet<String>,
    code: CodeSection,
    texts: Vec<String>,
}

/// `None` if nothing is to be supplied. It adds to the `texts` that the host is told the numbers of.
pub fn generate(recipe: &Recipe, texts: &mut Vec<String>) -> Result<Option<Vec<u8>>> {
    let mut supplier = Supplier::new(recipe, std::mem::take(texts))?;
    let mut slots = 0..;
    for import in &recipe.guest.imports {
        let signature = match import.ty {
            Some(TypeRef::Func(ty) | TypeRef::FuncExact(ty)) => recipe.guest.signature(ty),
            _ => None,
        };
        let (kind, index) = match signature {
            None => supplier.item(recipe, import)?,
            Some(signature) if recipe.preload_for(import).is_some() => {
                supplier.forwarder(import, signature, slots.next().unwrap_or_default())?
            }
            Some(_) if import.is_standard_wasi() || import.is_wasi() && recipe.stub.is_none() => {
                continue;
            }
            Some(signature) => match host_function(import, &signature.ty) {
                Some(body) => supplier.function(signature, &body)?,
                None => supplier.stub(import, signature, recipe.stub)?,
            },
        };
        supplier.export(GUEST, import, kind, index);
    }
    for (index, (_, preload)) in recipe.preloads.iter().enumerate() {
        // The host would look for a text in the guest's memory.
        let shares_memory =
            preload.imports.iter().any(|import| matches!(import.ty, Some(TypeRef::Memory(_))));
        for (import, Signature { ty, .. }) in preload.imported_functions() {
            if let Some(body) =
                host_function(import, ty).filter(|_| shares_memory || ty.params().len() < 2)
            {
                let (kind, function) =
                    supplier.function(&Signature { ty: ty.clone(), declared_as: None }, &body)?;
                supplier.export(&preload_name(index), import, kind, function);
            }
        }
    }
    *texts = std::mem::take(&mut supplier.texts);
    Ok((!supplier.names.is_empty()).then(|| supplier.finish()))
}

impl Supplier {
    fn new(recipe: &Recipe, texts: Vec<String>) -> Result<Self> {
        let mut supplier = Self { texts, ..Self::default() };
        // Each function type costs a trampoline, so the guest's are taken only where they are needed.
        if recipe.guest.types.iter().any(|ty| ty.as_ref().is_none_or(|ty| ty.declared_as.is_some()))
        {
            for payload in Parser::new(0).parse_all(&(recipe.read_guest)()?) {
                if let Payload::TypeSection(types) = payload? {
                    RoundtripReencoder.parse_type_section(&mut supplier.types, types)?;
                }
            }
            supplier.type_count = recipe.guest.types.len() as u32;
        }
        let counting = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        supplier.globals.global(counting, &ConstExpr::i32_const(0));
        supplier.exports.export("counting", ExportKind::Global, COUNTING);
        if !recipe.preloads.is_empty() {
            let (element_type, minimum) = (RefType::FUNCREF, recipe.guest.imports.len() as u64);
            let table = TableType {
                element_type,
                minimum,
                maximum: Some(minimum),
                table64: false,
                shared: false,
            };
            supplier.tables.table(table);
            supplier.exports.export("preloaded", ExportKind::Table, PRELOADED);
        }
        Ok(supplier)
    }

    fn export(&mut self, importer: &str, import: &Import, kind: ExportKind, index: u32) {
        let name = supplied_name(importer, &import.module, &import.name);
        if self.names.insert(name.clone()) {
            self.exports.export(&name, kind, index);
        }
    }

    fn type_of(&mut self, signature: &Signature) -> Result<u32> {
        if let Some(index) = signature.declared_as {
            return Ok(index);
        }
        self.types.ty().func_type(&RoundtripReencoder.func_type(signature.ty.clone())?);
        self.type_count += 1;
        Ok(self.type_count - 1)
    }

    fn text(&mut self, text: String) -> i32 {
        self.texts.push(text);
        self.texts.len() as i32 - 1
    }

    fn function(&mut self, signature: &Signature, body: &Function) -> Result<(ExportKind, u32)> {
        let ty = self.type_of(signature)?;
        self.functions.function(ty);
        self.code.function(body);
        Ok((ExportKind::Func, TELL + self.functions.len()))
    }

    fn forwarder(
        &mut self,
        import: &Import,
        signature: &Signature,
        slot: i32,
    ) -> Result<(ExportKind, u32)> {
        let (name, ty) =
            (self.text(format!("{}.{}", import.module, import.name)), self.type_of(signature)?);
        let mut body = Function::new([]);
        let code = &mut body.instructions();
        report(code, HostCall::EnterPart, |code| code.i32_const(name).i32_const(0).i64_const(0));
        for param in 0..signature.ty.params().len() {
            code.local_get(param as u32);
        }
        code.i32_const(slot).call_indirect(PRELOADED, ty);
        report(code, HostCall::Leave, |code| code.i32_const(0).i32_const(0).i64_const(0));
        code.end();
        self.function(signature, &body)
    }

    fn stub(
        &mut self,
        import: &Import,
        signature: &Signature,
        stub: Option<Stub>,
    ) -> Result<(ExportKind, u32)> {
        let (name, ty) = (format!("{}.{}", import.module, import.name), &signature.ty);
        let body = match stub {
            None => bail!(
                "nothing supplies the import {name} as {ty}; check its type against the manual's, or pass --stub-imports trap or zero"
            ),
            Some(Stub::Trap) => {
                let text = self
                    .text(format!("it called the stubbed import {name}; try --stub-imports zero"));
                let mut body = Function::new([]);
                let code = &mut body.instructions();
                code.i32_const(HostCall::Trap as i32).i32_const(text).i32_const(0).i64_const(0);
                code.call(TELL).unreachable().end();
                body
            }
            Some(Stub::Zero) => {
                let has_zeroes = ty.results().iter().all(wasmparser::ValType::is_defaultable);
                ensure!(has_zeroes, "the import {name} returns a type that has no zero");
                let text = self.text(name + STUB_SUFFIX);
                returning_zeroes(ty, |code| {
                    report(code, HostCall::EnterPart, |code| {
                        code.i32_const(text).i32_const(0).i64_const(0)
                    });
                    report(code, HostCall::Leave, |code| {
                        code.i32_const(0).i32_const(0).i64_const(0)
                    });
                })?
            }
        };
        self.function(signature, &body)
    }

    /// A memory, table, global or tag, as it is when nothing has been done to it.
    fn item(&mut self, recipe: &Recipe, import: &Import) -> Result<(ExportKind, u32)> {
        let (kind, count) = match import.ty {
            Some(TypeRef::Memory(ty)) => {
                (ExportKind::Memory, self.memories.memory(ty.into()).len())
            }
            Some(TypeRef::Table(ty)) => {
                (ExportKind::Table, self.tables.table(RoundtripReencoder.table_type(ty)?).len())
            }
            Some(TypeRef::Global(ty)) => {
                let ty = RoundtripReencoder.global_type(ty)?;
                let zero = match ty.val_type {
                    ValType::I32 => ConstExpr::i32_const(0),
                    ValType::I64 => ConstExpr::i64_const(0),
                    ValType::F32 => ConstExpr::f32_const(0.0.into()),
                    ValType::F64 => ConstExpr::f64_const(0.0.into()),
                    ValType::V128 => ConstExpr::v128_const(0),
                    ValType::Ref(ty) if ty.nullable => ConstExpr::ref_null(ty.heap_type),
                    ValType::Ref(_) => bail!(
                        "the import {}.{} has a type that has no zero",
                        import.module,
                        import.name
                    ),
                };
                (ExportKind::Global, self.globals.global(ty, &zero).len())
            }
            Some(TypeRef::Tag(tag)) if let Some(ty) = recipe.guest.signature(tag.func_type_idx) => {
                let tag = wasm_encoder::TagType {
                    kind: wasm_encoder::TagKind::Exception,
                    func_type_idx: self.type_of(ty)?,
                };
                (ExportKind::Tag, self.tags.tag(tag).len())
            }
            _ => bail!("the import {}.{} has no valid type", import.module, import.name),
        };
        Ok((kind, count - 1))
    }

    fn finish(mut self) -> Vec<u8> {
        use ValType::{I32, I64};
        self.types.ty().function([I32, I32, I32, I64], [I64]);
        let (mut module, mut imports, mut names) =
            (Module::new(), ImportSection::new(), NameSection::new());
        imports.import(HOST, "tell", EntityType::Function(self.type_count));
        names.module(SUPPLIER);
        module.section(&self.types).section(&imports).section(&self.functions);
        module.section(&self.tables).section(&self.memories);
        // A runtime that lacks exceptions refuses even an empty one.
        if !self.tags.is_empty() {
            module.section(&self.tags);
        }
        module.section(&self.globals).section(&self.exports).section(&self.code).section(&names);
        module.finish()
    }
}

/// Tells the host, if that is a pass which wants to know.
fn report<'a, 'b>(
    code: &'b mut InstructionSink<'a>,
    call: HostCall,
    arguments: impl FnOnce(&'b mut InstructionSink<'a>) -> &'b mut InstructionSink<'a>,
) {
    code.global_get(COUNTING).i32_const(call.pass().unwrap_or(0) as i32).i32_eq();
    arguments(code.if_(BlockType::Empty).i32_const(call as i32)).call(TELL).drop().end();
}

fn returning_zeroes(ty: &FuncType, work: impl FnOnce(&mut InstructionSink)) -> Result<Function> {
    let locals = ty.results().iter().map(|ty| RoundtripReencoder.val_type(*ty));
    let mut body = Function::new_with_locals_types(locals.collect::<Result<Vec<_>, _>>()?);
    let code = &mut body.instructions();
    work(code);
    for result in 0..ty.results().len() {
        code.local_get((ty.params().len() + result) as u32);
    }
    code.end();
    Ok(body)
}

/// `None` unless the import is one of wasmbench's own, with its type.
fn host_function(import: &Import, ty: &FuncType) -> Option<Function> {
    use wasmparser::ValType::{F64, I32, I64};
    let (call, slots) = HostCall::imported_as(&import.module, &import.name)?;
    let results: &[_] = match call {
        HostCall::Counting => &[I32],
        HostCall::Seed | HostCall::DateNow | HostCall::PerformanceNow => &[F64],
        _ => &[],
    };
    let params = slots.iter().map(|slot| if *slot == Slot::Amount { I64 } else { I32 });
    let takes_any = matches!(call, HostCall::Abort | HostCall::Nothing);
    if !(takes_any || ty.params().iter().copied().eq(params) && ty.results() == results) {
        return None;
    }
    let place =
        |wanted: Slot| slots.iter().position(|slot| *slot == wanted).map(|place| place as u32);
    let arguments = |code: &mut InstructionSink| {
        if call == HostCall::Abort && ty.params() == [I32; 4] {
            code.local_get(0).local_get(1).local_get(2).i64_extend_i32_u();
            return;
        }
        for slot in [Slot::At, Slot::Length, Slot::Amount] {
            match (place(slot), slot) {
                (Some(local), _) => code.local_get(local),
                (None, Slot::Amount) => code.i64_const(0),
                (None, _) => code.i32_const(0),
            };
        }
    };
    let work = |code: &mut InstructionSink| match call {
        HostCall::Nothing => {}
        HostCall::Counting => _ = code.global_get(COUNTING).return_(),
        _ if call.pass().is_some() => report(code, call, |code| {
            arguments(code);
            code
        }),
        _ => {
            arguments(code.i32_const(call as i32));
            match results {
                [] => code.call(TELL).drop(),
                _ => code.call(TELL).f64_reinterpret_i64().return_(),
            };
        }
    };
    returning_zeroes(ty, work).ok()
}
