//! Instructions per function: those in the code, and those that an operation executes.

use crate::engine::Compilation;
use crate::files;
use crate::inspect::census::{self, Classes};
use crate::inspect::instrument;
use crate::inspect::native::Image;
use crate::measure::fuel;
use crate::prepare::{Placement, Prepared};
use crate::record::{self, Class};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::worker::protocol::{Purpose, Request};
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
        let layout = Session::start(prepared, Purpose::Time, Build::COMPILED)?.layout(Vec::new())?;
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
    let (copy, runs) = instrument::instrument(&binary, &all).map_err(failed)?;
    fs::write(prepared.instrumented_path(), copy).map_err(|error| prepared.error(error))?;
    compile::for_fuel(prepared, prepared.instrumented_path())?;
    let mut session = Session::loaded(prepared, Purpose::Fuel, Build::Instrumented)?;
    let per_op = executions_per_op(&mut session, runs.len())?;

    let mut totals: BTreeMap<&str, (f64, [f64; size_of::<Classes>() / 8])> = BTreeMap::new();
    let mut host_calls = BTreeMap::new();
    for (run, times) in runs.iter().zip(per_op).filter(|(_, times)| *times > 0.0) {
        let (calls, classes) = totals.entry(&all[run.function].name).or_default();
        *calls += if run.is_entry { times } else { 0.0 };
        classes
            .iter_mut()
            .zip(run.classes)
            .for_each(|(total, count)| *total += times * count as f64);
        let import =
            run.callee.and_then(|index| all.get(index)).filter(|callee| callee.body.is_none());
        if let Some(import) = import.filter(|import| {
            !import.name.starts_with("wasmbench.") && !import.name.starts_with("bench.")
        }) {
            *host_calls.entry(import.name.clone()).or_default() += times;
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

/// Over the same operations as fuel: a command's one, or those after an export's first.
fn executions_per_op(session: &mut Session, runs: usize) -> Result<Vec<f64>, Stop> {
    let take = |session: &mut Session| {
        let mut counts = vec![0.0; runs];
        for (run, count) in session.ask_engine(&Request::Executions)?.executions {
            counts.get_mut(run).into_iter().for_each(|slot| *slot = count as f64);
        }
        Ok::<_, Stop>(counts)
    };
    session.call()?;
    let first = take(session)?;
    if session.prepared.job.drive.is_command() {
        return Ok(first);
    }
    // Counting makes the code several times as slow, and burns that much more fuel.
    let ops = fuel::affordable_ops(10 * session.call()?.timing.fuel);
    if session.prepared.job.drive.loops_itself() {
        let single = take(session)?;
        session.batch(1 + ops, false)?;
        return Ok(take(session)?
            .iter()
            .zip(single)
            .map(|(many, one)| (many - one).max(0.0) / ops as f64)
            .collect());
    }
    (1..ops).try_for_each(|_| session.call().map(drop))?;
    Ok(take(session)?.into_iter().map(|count| count / ops as f64).collect())
}
