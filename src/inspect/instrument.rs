//! A copy of a core module that counts how often each straight run of its instructions is executed.
//!
//! The counts lie in a memory of their own, added after the module's so that no index changes. Its
//! first word is what each run adds to its count: the host makes that 0 while the timer is stopped.

use super::census::{self, Classes, Function};
use super::{Shape, rewrite};
use anyhow::{Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, InstructionSink, MemArg, MemorySection, MemoryType, Module, RawSection, SectionId,
};
use wasmparser::{FunctionBody, Operator, Parser, Payload};

pub const COUNTS_EXPORT: &str = "wasmbench.counts";

/// Instructions that are executed together. A call ends a run, since it may never return.
#[derive(Default)]
pub struct Run {
    pub function: usize,
    pub is_entry: bool,
    pub classes: Classes,
    /// The function that it ends by calling.
    pub callee: Option<usize>,
}

/// Run `i` is counted in word `i + 1`.
pub fn instrument(binary: &[u8], functions: &[Function]) -> Result<(Vec<u8>, Vec<Run>)> {
    let shape = Shape::of(binary)?;
    ensure!(!shape.is_component, "the modules inside a component cannot be instrumented");
    let (mut code, mut runs) = (CodeSection::new(), Vec::new());
    for (index, function) in functions.iter().enumerate() {
        if let Some(body) = &function.body {
            code.raw(&counting_body(binary, body, index, shape.memory_count, &mut runs)?);
        }
    }
    let pages = (8 * (runs.len() as u64 + 1)).div_ceil(1 << 16);
    // The host can reach a shared memory without the store, which is busy while the guest runs.
    let counts = MemoryType {
        minimum: pages,
        maximum: Some(pages),
        memory64: false,
        shared: true,
        page_size_log2: None,
    };

    let (mut module, mut pending) = (Module::new(), Some(MemorySection::new()));
    for payload in Parser::new(0).parse_all(binary) {
        let payload = payload?;
        if let (Payload::MemorySection(existing), Some(memories)) = (&payload, &mut pending) {
            RoundtripReencoder.parse_memory_section(memories, existing.clone())?;
            continue;
        }
        let section = payload.as_section();
        let follows_memories =
            section.as_ref().is_some_and(|(id, _)| *id > SectionId::Memory as u8);
        if let Some(mut memories) =
            pending.take_if(|_| follows_memories || matches!(payload, Payload::End(_)))
        {
            module.section(memories.memory(counts));
        }
        match (payload, section) {
            (Payload::CodeSectionStart { .. }, _) => _ = module.section(&code),
            // Others, such as branch hints, point into the code.
            (Payload::CustomSection(custom), _) if custom.name() != "name" => {}
            (_, Some((id, range))) => {
                module.section(&RawSection { id, data: &binary[range] });
            }
            _ => {}
        }
    }
    Ok((
        rewrite::add_memory_exports(
            &module.finish(),
            &[(COUNTS_EXPORT.into(), shape.memory_count)],
        )?,
        runs,
    ))
}

fn counting_body(
    binary: &[u8],
    body: &FunctionBody,
    function: usize,
    memory: u32,
    runs: &mut Vec<Run>,
) -> Result<Vec<u8>> {
    let mut reader = body.get_operators_reader()?;
    let mut from = reader.original_position();
    let mut bytes = binary[body.range().start..from].to_vec();
    let mut run = Run { function, is_entry: true, ..Run::default() };
    while !reader.eof() {
        let operator = reader.read()?;
        let before = run.classes;
        census::count(&operator, &mut run.classes);
        if let Operator::Call { function_index } | Operator::ReturnCall { function_index } =
            operator
        {
            run.callee = Some(function_index as usize);
        }
        if !ends_run(&operator, &before, &run.classes) {
            continue;
        }
        let run = std::mem::replace(&mut run, Run { function, ..Run::default() });
        if run.is_entry || run.classes != Classes::default() {
            runs.push(run);
            let word =
                |index: usize| MemArg { offset: 8 * index as u64, align: 3, memory_index: memory };
            let mut sink = InstructionSink::new(&mut bytes);
            sink.i32_const(0).i32_const(0).i64_load(word(runs.len()));
            sink.i32_const(0).i64_load(word(0)).i64_add().i64_store(word(runs.len()));
        }
        bytes.extend(&binary[from..reader.original_position()]);
        from = reader.original_position();
    }
    Ok(bytes)
}

fn ends_run(operator: &Operator, before: &Classes, after: &Classes) -> bool {
    use crate::record::Class::{Branches, Calls, IndirectCalls};
    use Operator::{Else, End, Loop, Return, Throw, ThrowRef, Unreachable};
    matches!(operator, Loop { .. } | Else | End | Return | Unreachable | Throw { .. } | ThrowRef)
        || [Branches, Calls, IndirectCalls]
            .into_iter()
            .any(|class| before[class as usize] != after[class as usize])
}
