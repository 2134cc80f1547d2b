//! Instructions per function: those in the code, and those that an operation executes.

use crate::engine::Compilation;
use crate::files;
use crate::inspect::census::{self, Classes};
use crate::inspect::instrument::{Counter, Detail};
use crate::inspect::native::Image;
use crate::measure::fuel;
use crate::prepare::{Placement, Prepared};
use crate::record::{self, Class};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::worker::protocol::{LayOut, Purpose};
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

/// A variant's functions by name, while they are being filled in.
pub type Functions = BTreeMap<String, record::Function>;

/// Runs nothing.
pub fn in_code(prepared: &Arc<Prepared>, record: &mut record::Variant) -> Result<Functions, Stop> {
    let mut functions = Functions::new();
    let mut compiled: Vec<(String, u64)> = Vec::new();
    if let Some(twin) = &prepared.twin {
        compiled.extend(
            Image::of(&files::read_file(twin).map_err(|error| prepared.error(error))?).functions(),
        );
    } else if prepared.abilities.compilation == Compilation::Ahead {
        compile::module(prepared, record)?;
        let layout = Session::start(prepared, Purpose::Time, Build::COMPILED)?
            .ask_engine(LayOut { calls: Vec::new() })?;
        compiled.extend(
            layout.functions.into_iter().map(|(range, name)| (name, range.end - range.start)),
        );
    }
    for (name, bytes) in compiled {
        *functions.entry(name).or_default().code_bytes.get_or_insert(0) += bytes;
    }
    // A twin or a script has no module.
    let Some(Ok(binary)) = prepared.module.as_ref().map(fs::read) else { return Ok(functions) };
    for own in census::functions(&binary).map_err(|error| prepared.error(error))?.iter().flatten() {
        let Some(body) = &own.body else { continue };
        let function = functions.entry(own.name.clone()).or_default();
        *function.size_bytes.get_or_insert(0) += body.range().len() as u64;
        for (class, count) in census::by_class(own.classes()) {
            *function.instructions.entry(class).or_default() += count;
        }
    }
    Ok(functions)
}

/// Adds the counts of an instrumented copy, whose results are checked like any other's, and which
/// sees the unvarying world that fuel is counted in. Returns the calls of each import.
pub fn executed(
    prepared: &Arc<Prepared>,
    functions: &mut Functions,
) -> Result<BTreeMap<String, f64>, Stop> {
    let failed = |error: anyhow::Error| prepared.error(error);
    let binary = fs::read(prepared.placed_path(Placement::AsCompiled))
        .map_err(|error| prepared.error(error))?;
    let all = census::functions(&binary).map_err(failed)?.into_iter().next().unwrap_or_default();
    let counters = compile::counting(prepared, Detail::Runs(&(0..all.len()).collect()))?;
    // Counting each run makes the code several times as slow.
    let (counts, ops) = fuel::first_operations(prepared, |fuel| fuel::affordable_ops(10 * fuel))?;

    let mut totals: BTreeMap<&str, (f64, [f64; size_of::<Classes>() / 8])> = BTreeMap::new();
    let mut host_calls = BTreeMap::new();
    for (counter, count) in counters.iter().zip(counts.0).filter(|(_, count)| *count > 0) {
        let times = count as f64 / ops as f64;
        match counter {
            Counter::CallsOf(function) => {
                totals.entry(&all[*function].name).or_default().0 += times
            }
            Counter::Run(run) => {
                let classes = &mut totals.entry(&all[run.function].name).or_default().1;
                classes
                    .iter_mut()
                    .zip(run.classes)
                    .for_each(|(total, count)| *total += times * count as f64);
                let is_users =
                    |name: &String| !name.starts_with("wasmbench.") && !name.starts_with("bench.");
                let import = run
                    .callee
                    .map(|index| &all[index])
                    .filter(|callee| callee.body.is_none() && is_users(&callee.name));
                if let Some(import) = import {
                    *host_calls.entry(import.name.clone()).or_default() += times;
                }
            }
            _ => {}
        }
    }
    for (name, function) in
        functions.iter_mut().filter(|(_, own)| own.instructions.contains_key(&Class::All))
    {
        let counted = totals.get(name.as_str());
        function.calls_per_op = Some(counted.map_or(0.0, |(calls, _)| *calls));
        function.executed_per_op =
            counted.map(|(_, classes)| census::by_class(*classes)).unwrap_or_default();
    }
    Ok(host_calls)
}
