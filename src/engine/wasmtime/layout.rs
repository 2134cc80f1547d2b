//! Where a module's functions lie in its compiled code, and what its calls out of wasm are.

use super::compiler::{Artefact, Loader};
use crate::inspect::census::{self, Function};
use crate::inspect::lines;
use crate::record::{Frame, Kind};
use crate::worker::protocol::{Fault, Layout, WirePath};
use std::ops::Range;
use wasmparser::{BinaryReader, Operator, OperatorsReader};
use wasmtime::ModuleFunction;

/// `calls` are offsets in the compiled code, each where a sample fell or within a call.
pub fn of<A: Artefact>(loader: &Loader, module: &WirePath, calls: &[u64]) -> Result<Layout, Fault> {
    let code: A = loader.load(module)?;
    let (compiled, sources) =
        (code.functions(), if calls.is_empty() { Vec::new() } else { code.address_map() });
    let binary = std::fs::read(module.path())?;
    let modules = census::functions(&binary)?;
    let named = |own: &ModuleFunction| {
        let function = modules
            .get(own.module.as_u32() as usize)
            .and_then(|all| all.get(own.index.as_u32() as usize));
        // wasmtime adds modules of its own between a component's.
        let name = function.map_or("(component adapter)".into(), |function| function.name.clone());
        (own.offset as u64..(own.offset + own.len) as u64, name)
    };
    let mut functions: Vec<(Range<u64>, String)> = compiled.iter().map(named).collect();
    functions.sort_by_key(|(range, _)| range.start);
    let source_of = |offset: &u64| {
        let before = sources.partition_point(|(own, _)| *own as u64 <= *offset).checked_sub(1)?;
        Some(sources[before].1? as usize)
    };
    let code_start = lines::code_start(&binary);
    // Spills and moves come from no instruction, and count for the one before them. A prologue
    // counts for the one after it.
    let address = |offset: &u64| {
        let (range, _) =
            functions.get(functions.partition_point(|(range, _)| range.end <= *offset))?;
        let [start, here, end] = [range.start, offset + 1, range.end]
            .map(|edge| sources.partition_point(|(own, _)| (*own as u64) < edge));
        let mut nearest = sources.get(start..here)?.iter().rev().chain(sources.get(here..end)?);
        u64::from(nearest.find_map(|(_, source)| *source)?).checked_sub(code_start? as u64)
    };
    let callee = |offset: &u64| {
        let source = source_of(offset)?;
        let holds = |function: &Function| {
            function.body.as_ref().is_some_and(|body| body.range().contains(&source))
        };
        let module = modules.iter().find(|functions| functions.iter().any(holds))?;
        let (name, kind) =
            match OperatorsReader::new(BinaryReader::new(binary.get(source..)?, source))
                .read()
                .ok()?
            {
                Operator::Call { function_index } => {
                    (&*module.get(function_index as usize)?.name, Kind::Host)
                }
                // They do for a module what `memcpy` and `memset` do for its twin.
                Operator::MemoryCopy { .. } => ("memory.copy", Kind::Libc),
                Operator::MemoryFill { .. } => ("memory.fill", Kind::Libc),
                Operator::MemoryGrow { .. } => ("memory.grow", Kind::Libc),
                _ => return None,
            };
        Some(Frame { name: name.into(), kind })
    };
    Ok(Layout {
        callees: calls.iter().map(callee).collect(),
        addresses: calls.iter().map(address).collect(),
        functions,
    })
}
