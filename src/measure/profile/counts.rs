//! Instructions per function: those in the code, and those that an operation executes.

use crate::engine::Compilation;
use crate::files;
use crate::inspect::census::{self, Classes};
use crate::inspect::instrument::{Counter, Detail};
use crate::inspect::native::Image;
use crate::measure::fuel;
use crate::prepare::Prepared;
use crate::record::{self, Class};
use crate::session::copies::{self, Counted};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::worker::protocol::{LayOut, Purpose};
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

/// A variant's functions by name, while they are being filled in.
pub type Functions = BTreeMap<String, record::Function>;

/// Runs nothing but a script, to find its modules.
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
    let read = |file| fs::read(file).map_err(|error| prepared.error(error));
    let binaries =
        copies::modules(prepared)?.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let modules =
        binaries.iter().map(|binary| census::functions(binary)).collect::<Result<Vec<_>, _>>();
    for own in modules.map_err(|error| prepared.error(error))?.iter().flatten().flatten() {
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
    // Counting each run makes the code several times as slow, and takes a counter for each.
    let count = |modules| {
        Ok((modules, fuel::first_operations(prepared, |fuel| fuel::affordable_ops(10 * fuel))?))
    };
    let (modules, (counts, _)) = copies::with(prepared, Detail::Functions, count)?;
    let counters = modules.iter().flat_map(|module: &Counted| &module.counters);
    let executed = counters.filter_map(|(place, counter)| match counter {
        Counter::FuelOf(function) if counts.at(*place) > 0 => Some(*function),
        _ => None,
    });
    let (modules, (counts, ops)) =
        copies::with(prepared, Detail::Runs(&executed.collect()), count)?;

    let per_op = |place| counts.at(place) as f64 / ops as f64;
    let mut totals: BTreeMap<String, (f64, [f64; size_of::<Classes>() / 8])> = BTreeMap::new();
    for Counted { binary, counters } in &modules {
        let all = census::functions(binary)
            .map_err(|error| prepared.error(error))?
            .pop()
            .unwrap_or_default();
        for (place, counter) in counters.iter().filter(|(place, _)| counts.at(*place) > 0) {
            match counter {
                Counter::CallsOf(function) => {
                    totals.entry(all[*function].name.clone()).or_default().0 += per_op(*place)
                }
                Counter::Run(run) => {
                    let classes = &mut totals.entry(all[run.function].name.clone()).or_default().1;
                    classes
                        .iter_mut()
                        .zip(run.classes)
                        .for_each(|(total, count)| *total += per_op(*place) * count as f64);
                }
                _ => {}
            }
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
    Ok(fuel::import_calls(&modules, per_op))
}
