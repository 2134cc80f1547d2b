//! A copy of a core module that counts its own fuel, by wasmtime's rules, on any engine.
//!
//! The counters are globals. A function gathers fuel in a local, and adds that to them whenever
//! control may leave it.

use super::census::{self, Classes};
use super::sections::Sections;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, Encode, ExportKind, ExportSection, GlobalSection, GlobalType,
    ImportSection, InstructionSink, Module, SectionId, ValType,
};
use wasmparser::{
    BinaryReader, FuncValidator, FunctionBody, Operator, Parser, Payload, TypeRef, ValidPayload,
    Validator, ValidatorResources, WasmFeatures,
};

/// A counter's export is this and its place among the counters.
pub const EXPORT_PREFIX: &str = "wasmbench.count.";
// The places of the counters that every copy has.
pub const FUEL: usize = 0;
pub const BULK_FUEL: usize = 1;
/// Only a script has it. Its modules' other counters come next.
pub const JAVASCRIPT: usize = 2;
const COUNTER: GlobalType = GlobalType { val_type: ValType::I64, mutable: true, shared: false };

#[derive(Debug, Clone, Copy)]
pub enum Detail<'a> {
    Total,

    Functions,
    /// Of these functions.
    Runs(&'a BTreeSet<usize>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Counter {
    Fuel,
    /// The part of it for the bytes and elements of `memory.copy` and its like.
    BulkFuel,
    /// Without that of its callees.
    FuelOf(usize),
    CallsOf(usize),
    /// Those that do not go through a table.
    CallsOfImport(usize),
    /// Of any of the module's functions, by anyone.
    Entries,
    /// Those among them that the module itself has made.
    InnerCalls,
    Run(Run),
}

/// Instructions that are executed together. A call ends a run, since it may never return.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub function: usize,
    pub classes: Classes,
}

/// How a host reaches the counters.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Exported,
    /// From the module [`EXPORT_PREFIX`], so that all of a script's instances share them, and none
    /// has to be kept alive. Those that only this module has start at this place.
    Imported(usize),
}

pub struct Instrumented {
    pub binary: Vec<u8>,
    /// Each with its place.
    pub counters: Vec<(usize, Counter)>,
}

pub fn instrument(binary: &[u8], detail: Detail, access: Access) -> Result<Instrumented> {
    ensure!(!Parser::is_component(binary), "the modules inside a component cannot be instrumented");
    let (mut validator, mut bodies) =
        (Validator::new_with_features(WasmFeatures::all()), Vec::new());
    let mut counters =
        Counters { all: vec![Counter::Fuel, Counter::BulkFuel], ..Counters::default() };
    for payload in Parser::new(0).parse_all(binary) {
        let payload = payload?;
        if let Payload::ImportSection(imports) = &payload {
            for import in imports.clone().into_imports() {
                counters.note_import(import?.ty);
            }
        }
        match validator.payload(&payload)? {
            ValidPayload::Func(function, body) => bodies.push((function, body)),
            ValidPayload::End(types) => counters.first_global = types.as_ref().global_count(),
            _ => {}
        }
    }
    if access != Access::Exported {
        counters.boundary =
            Some([Counter::Entries, Counter::InnerCalls].map(|counter| counters.add(counter)));
    }
    let mut code = CodeSection::new();
    for (function, body) in bodies {
        let validator = function.into_validator(Default::default());
        code.raw(&counting_body(binary, &body, validator, detail, &mut counters)?);
    }
    let mut sections = Sections::of(binary)?;
    // These point into the code.
    let is_stale = |contents: &[u8]| {
        let name = BinaryReader::new(contents, 0).read_string().unwrap_or_default();
        name.starts_with(".debug_") || name.starts_with("metadata.code.")
    };
    sections.retain(|id, contents| id != SectionId::Custom as u8 || !is_stale(contents));
    sections.remove(SectionId::Code);
    sections.append(&code)?;
    let place = |index| match access {
        Access::Imported(first) if index >= JAVASCRIPT => first + index - JAVASCRIPT,
        _ => index,
    };
    let places: Vec<usize> = (0..counters.all.len()).map(place).collect();
    let binary = match access {
        Access::Exported => counters.export(sections)?,
        Access::Imported(_) => counters.import(&sections.finish(), &places)?,
    };
    Ok(Instrumented { binary, counters: places.into_iter().zip(counters.all).collect() })
}

/// The code has them as globals after the module's own.
#[derive(Default)]
struct Counters {
    all: Vec<Counter>,
    first_global: u32,
    imported_globals: u32,
    imported_functions: u32,
    /// The globals of [`Counter::Entries`] and [`Counter::InnerCalls`].
    boundary: Option<[u32; 2]>,
}

/// Moves the counters in front of the module's own globals, where imports must be.
impl Reencode for Counters {
    type Error = Infallible;

    fn global_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(match index.checked_sub(self.first_global) {
            Some(counter) => self.imported_globals + counter,
            None if index >= self.imported_globals => index + self.all.len() as u32,
            None => index,
        })
    }
}

impl Counters {
    fn note_import(&mut self, ty: TypeRef) {
        match ty {
            TypeRef::Global(_) => self.imported_globals += 1,
            TypeRef::Func(_) | TypeRef::FuncExact(_) => {
                self.all.push(Counter::CallsOfImport(self.imported_functions as usize));
                self.imported_functions += 1;
            }
            _ => {}
        }
    }

    /// The global that counts this instruction, if it is a call that has one.
    fn of_call(&self, operator: &Operator) -> Option<u32> {
        use Operator::*;
        match *operator {
            Call { function_index } | ReturnCall { function_index }
                if function_index < self.imported_functions =>
            {
                Some(self.global(BULK_FUEL + 1) + function_index)
            }
            Call { .. } | CallIndirect { .. } | CallRef { .. } => Some(self.boundary?[1]),
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                Some(self.boundary?[1])
            }
            _ => None,
        }
    }

    fn export(&self, mut sections: Sections) -> Result<Vec<u8>> {
        let (mut globals, mut exports) = (GlobalSection::new(), ExportSection::new());
        for place in 0..self.all.len() {
            globals.global(COUNTER, &ConstExpr::i64_const(0));
            exports.export(
                &format!("{EXPORT_PREFIX}{place}"),
                ExportKind::Global,
                self.global(place),
            );
        }
        sections.append(&globals).and(sections.append(&exports)).map(|()| sections.finish())
    }

    fn import(&mut self, binary: &[u8], places: &[usize]) -> Result<Vec<u8>> {
        let (mut moved, mut imports) = (Module::new(), ImportSection::new());
        self.parse_core_module(&mut moved, Parser::new(0), binary)?;
        for place in places {
            imports.import(EXPORT_PREFIX, &place.to_string(), COUNTER);
        }
        let mut sections = Sections::of(moved.as_slice())?;
        sections.append(&imports).map(|()| sections.finish())
    }
    fn global(&self, place: usize) -> u32 {
        self.first_global + place as u32
    }

    /// Returns its global.
    fn add(&mut self, counter: Counter) -> u32 {
        self.all.push(counter);
        self.global(self.all.len() - 1)
    }
}

fn counting_body(
    binary: &[u8],
    body: &FunctionBody,
    mut validator: FuncValidator<ValidatorResources>,
    detail: Detail,
    counters: &mut Counters,
) -> Result<Vec<u8>> {
    validator.read_locals(&mut body.get_binary_reader())?;
    let (function, mut operators) = (validator.index() as usize, body.get_operators_reader()?);
    let mut bytes = with_more_locals(&binary[body.range().start..operators.original_position()])?;
    let [gathered, length_64, length_32] = [0, 1, 2].map(|more| validator.len_locals() + more);
    let increment = |bytes: &mut Vec<u8>, global: u32| {
        InstructionSink::new(bytes).global_get(global).i64_const(1).i64_add().global_set(global);
    };
    if let Some([entries, _]) = counters.boundary {
        increment(&mut bytes, entries);
    }
    let mut totals = vec![counters.global(FUEL)];
    let counts_runs = matches!(detail, Detail::Runs(wanted) if wanted.contains(&function));
    if counts_runs || matches!(detail, Detail::Functions) {
        totals.push(counters.add(Counter::FuelOf(function)));
        increment(&mut bytes, counters.add(Counter::CallsOf(function)));
    }
    // Entering a function costs one.
    let (mut fuel, mut run) = (1, Run { function, ..Run::default() });
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        fuel += cost(&operator);
        if counts_runs {
            census::count(&operator, &mut run.classes);
        }
        let flow = flow(&operator, validator.control_stack_height() - 1)?;
        let mut code = InstructionSink::new(&mut bytes);
        if takes_a_length(&operator) {
            // In code that cannot be reached, the operand has no type.
            if let Some(Some(ty)) = validator.get_operand_type(0) {
                match ty {
                    wasmparser::ValType::I64 => code.local_tee(length_64),
                    _ => code
                        .local_tee(length_32)
                        .local_get(length_32)
                        .i64_extend_i32_u()
                        .local_set(length_64),
                };
                let bulk = counters.global(BULK_FUEL);
                code.global_get(bulk).local_get(length_64).i64_add().global_set(bulk);
                code.local_get(gathered).local_get(length_64).i64_add().local_set(gathered);
            }
        } else if flow != Flow::Straight {
            if fuel > 0 {
                code.local_get(gathered)
                    .i64_const(std::mem::take(&mut fuel))
                    .i64_add()
                    .local_set(gathered);
            }
            if flow == Flow::MayLeave {
                for total in &totals {
                    code.global_get(*total).local_get(gathered).i64_add().global_set(*total);
                }
                code.i64_const(0).local_set(gathered);
            }
            if run.classes != Classes::default() {
                let classes = std::mem::take(&mut run.classes);
                increment(&mut bytes, counters.add(Counter::Run(Run { function, classes })));
            }
        }
        if let Some(calls) = counters.of_call(&operator) {
            increment(&mut bytes, calls);
        }
        validator.op(start, &operator)?;
        bytes.extend(&binary[start..operators.original_position()]);
    }
    Ok(bytes)
}

/// Takes the declarations of a function's locals, and adds two i64 and an i32.
fn with_more_locals(declarations: &[u8]) -> Result<Vec<u8>> {
    let (mut reader, mut bytes) = (BinaryReader::new(declarations, 0), Vec::new());
    (reader.read_var_u32()? + 2).encode(&mut bytes);
    bytes.extend(reader.read_bytes(reader.bytes_remaining())?);
    for (count, ty) in [(2u32, ValType::I64), (1, ValType::I32)] {
        count.encode(&mut bytes);
        ty.encode(&mut bytes);
    }
    Ok(bytes)
}

fn cost(operator: &Operator) -> i64 {
    use Operator::{Block, Drop, Else, End, Loop, Nop, Return, Unreachable};
    i64::from(!matches!(
        operator,
        Nop | Drop | Block { .. } | Loop { .. } | Unreachable | Return | Else | End
    ))
}

/// Each of these costs one more for each byte or element, whose count is its last operand.
#[rustfmt::skip]
fn takes_a_length(operator: &Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. }
            | TableCopy { .. } | TableFill { .. } | TableInit { .. } | TableGrow { .. }
            | ArrayNew { .. } | ArrayNewDefault { .. } | ArrayNewData { .. } | ArrayNewElem { .. }
            | ArrayCopy { .. } | ArrayFill { .. } | ArrayInitData { .. } | ArrayInitElem { .. }
    )
}

#[derive(PartialEq)]
enum Flow {
    Straight,
    /// It ends a run, and stays in the function.
    Branches,
    MayLeave,
}

/// A branch to the label `outermost` returns.
fn flow(operator: &Operator, outermost: u32) -> Result<Flow> {
    use Operator::*;
    let leaves = match operator {
        Call { .. } | CallIndirect { .. } | CallRef { .. } => true,
        Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => true,
        Unreachable | Throw { .. } | ThrowRef | Rethrow { .. } => true,
        End => outermost == 0,
        Br { relative_depth }
        | BrIf { relative_depth }
        | BrOnNull { relative_depth }
        | BrOnNonNull { relative_depth }
        | BrOnCast { relative_depth, .. }
        | BrOnCastFail { relative_depth, .. } => *relative_depth == outermost,
        BrTable { targets } => {
            targets.default() == outermost
                || targets.targets().collect::<Result<Vec<_>, _>>()?.contains(&outermost)
        }
        Loop { .. } | If { .. } | Else | Catch { .. } | CatchAll | Delegate { .. } => false,
        _ => return Ok(Flow::Straight),
    };
    Ok(if leaves { Flow::MayLeave } else { Flow::Branches })
}

#[cfg(test)]
mod tests {
    use super::*;
    use wasmtime::{Config, Engine, Instance, Module, Store};

    /// The fuel of a call by wasmtime's own count, and then each counter of the instrumented copy.
    fn both_counts(source: &str, argument: i32) -> (u64, Vec<(Counter, u64)>) {
        let engine = Engine::new(Config::new().consume_fuel(true)).unwrap();
        let run = |binary: &[u8]| {
            let mut store = Store::new(&engine, ());
            store.set_fuel(1 << 40).unwrap();
            let instance =
                Instance::new(&mut store, &Module::new(&engine, binary).unwrap(), &[]).unwrap();
            let before = store.get_fuel().unwrap();
            instance
                .get_typed_func::<i32, i32>(&mut store, "run")
                .unwrap()
                .call(&mut store, argument)
                .unwrap();
            (before - store.get_fuel().unwrap(), store, instance)
        };
        let binary = wat::parse_str(source).unwrap();
        let copy = instrument(&binary, Detail::Functions, Access::Exported).unwrap();
        let (_, mut store, instance) = run(&copy.binary);
        let read = |(place, counter)| {
            let global =
                instance.get_global(&mut store, &format!("{EXPORT_PREFIX}{place}")).unwrap();
            (counter, global.get(&mut store).unwrap_i64() as u64)
        };
        (run(&binary).0, copy.counters.into_iter().map(read).collect())
    }

    #[test]
    fn it_counts_what_wasmtime_does() {
        let source = r#"(module (memory 1) (memory $wide i64 1) (table 2 funcref) (tag $tag (param i32))
            (type $bytes (array (mut i8))) (data $data "0123456789")
            (func $fib (param i32) (result i32)
                (drop (br_if 0 (i32.const 1) (i32.lt_u (local.get 0) (i32.const 2))))
                (i32.add (call $fib (i32.sub (local.get 0) (i32.const 1))) (call $fib (i32.sub (local.get 0) (i32.const 2)))))
            (func $switch (param i32) (block (block (br_table 0 1 2 (local.get 0))) (nop) (return)) (drop (i32.const 1)))
            (func $throws (param i32) (if (local.get 0) (then (throw $tag (local.get 0))) (else (nop))))
            (func $tail (param i32) (result i32) (return_call $fib (local.get 0)) (memory.fill) (unreachable))
            (func (export "run") (param $n i32) (result i32)
                (loop $next
                    (call $switch (local.get $n))
                    (drop (block $caught (result i32)
                        (try_table (catch $tag $caught) (call $throws (i32.and (local.get $n) (i32.const 1))))
                        (i32.const 0)))
                    (memory.copy (i32.const 0) (i32.const 64) (local.get $n))
                    (memory.copy (i32.const 0) (i32.const 64) (i32.const 16))
                    (memory.fill $wide (i64.const 0) (i32.const 1) (i64.const 300))
                    (memory.init $data (i32.const 0) (i32.const 0) (i32.const 10))
                    (drop (memory.grow (i32.const 1)))
                    (drop (table.grow (ref.null func) (local.get $n)))
                    (drop (array.new_default $bytes (local.get $n)))
                    (br_if $next (i32.ge_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
                (call $tail (i32.const 9))))"#;
        for argument in [0, 1, 7] {
            let (fuel, counts) = both_counts(source, argument);
            let of_functions =
                counts.iter().filter(|(counter, _)| matches!(counter, Counter::FuelOf(_)));
            assert_eq!((counts[FUEL].1, of_functions.map(|(_, fuel)| fuel).sum()), (fuel, fuel));
            let turns = argument as u64 + 1;
            assert_eq!(counts[BULK_FUEL].1, 326 * turns + 3 * turns * (turns - 1) / 2);
            assert!(counts.contains(&(Counter::CallsOf(0), 109)), "{counts:?}");
        }
    }
}
