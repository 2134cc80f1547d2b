//! Counts fuel in passes of their own, with nothing in them that varies from run to run.

use super::time::missing_loop;
use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::inspect::instrument::{BULK_FUEL, Counter, Detail, FUEL, JAVASCRIPT};
use crate::inspect::{Import, Shape};
use crate::prepare::Prepared;
use crate::record::{self, Reason, Side, Status};
use crate::session::copies::{self, Counted};
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::suite::Settings;
use crate::worker::protocol::{Called, Counts, MOST_OPS, Purpose, Seed, Timing};
use anyhow::{anyhow, ensure};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The operations that `fuel_per_op` is the mean of, unless they are very long.
pub const USUAL_OPS: u64 = 100;
/// A long run doubles its count until it has burnt this much, which takes about a second.
const LONG_RUN_FUEL: u64 = 1 << 31;
/// It goes on to so many operations, if those burn no more than four times that.
const WORTHWHILE_OPS: u64 = 1 << 15;
/// A call from the host takes a microsecond, however little fuel it burns.
const MOST_CALLS: u64 = 1 << 17;
/// A script's calls also cost what no count shows.
const MOST_SCRIPT_CALLS: u64 = 1 << 13;
/// Its long run ends at so much fuel, where a node of JavaScript counts as ten.
const LONG_SCRIPT_RUN: f64 = (1 << 28) as f64;
const MOST_LOOP_TURNS: u64 = 1 << 22;
const MOST_INSTANCES: u64 = 512;
const MOST_OPS_PER_INSTANCE: u64 = 16;
/// Sleeping and host calls burn no fuel. A long run that they would stretch beyond this is given
/// up whole, so that no figure depends on time.
const LONGEST_RUN: Duration = Duration::from_secs(30);

/// Does nothing for a twin. `ops` overrides the number of operations counted.
pub fn count(
    prepared: &Arc<Prepared>,
    record: &mut record::Variant,
    ops: Option<u64>,
) -> Result<(), Stop> {
    let Some(prepared) = &prepared.counter() else { return Ok(()) };
    let pass = || first_operations(prepared, |fuel| ops.unwrap_or(affordable_ops(fuel)));
    let (modules, (total, counted), counts_javascript) =
        copies::with(prepared, Detail::Total, |modules| {
            if !prepared.abilities.loads_modules_itself {
                return Ok((modules, pass()?, false));
            }
            let [first, second] = at_once([(); 2], |()| pass());
            let (first, second) = (first?, second?);
            let agree = require_steady(prepared, &modules, [&first.0, &second.0])
                .map_err(|cause| prepared.error(cause))?;
            Ok((modules, first, agree && prepared.abilities.counts_javascript))
        })?;
    if ops.is_none() && counted < USUAL_OPS && !prepared.job.drive.is_command() {
        record.warn(&Warning::FewFuelCalls { ops: counted, usual_ops: USUAL_OPS });
    }
    let (counts, per_op) =
        (record.counts.get_or_insert_default(), |place| total.at(place) as f64 / counted as f64);
    (counts.fuel_per_op, counts.fuel_ops) = (Some(per_op(FUEL)), Some(counted));
    counts.javascript_per_op = counts_javascript.then(|| per_op(JAVASCRIPT));
    counts.glue_sha256 = prepared.glue.as_ref().map(|glue| glue.sha256.clone());
    counts.import_calls_per_op = import_calls(&modules, per_op);
    let sum = |wanted: Counter| {
        let all = modules.iter().flat_map(|module| &module.counters);
        all.filter(|(_, counter)| *counter == wanted)
            .map(|(place, _)| per_op(*place))
            .reduce(|sum, more| sum + more)
    };
    counts.bulk_fuel_per_op = sum(Counter::BulkFuel).map(|_| per_op(BULK_FUEL));
    let from_outside = sum(Counter::Entries).zip(sum(Counter::InnerCalls));
    counts.export_calls_per_op = from_outside
        .map(|(all, inner)| ((all - inner).max(0.0) * counted as f64).round() / counted as f64);
    Ok(())
}

/// A script has no sandbox, so something that varies may reach it. Returns whether its JavaScript
/// did the same in both passes too.
fn require_steady(
    prepared: &Prepared,
    modules: &[Counted],
    [first, second]: [&Counts; 2],
) -> anyhow::Result<bool> {
    // A harness's file has rivals in plain JavaScript beside its wasm.
    let counts_without = prepared.abilities.counts_javascript || prepared.job.drive.is_listed();
    ensure!(
        !modules.is_empty() || counts_without,
        "it compiles no module, so it has no fuel; measure its time"
    );
    ensure!(
        first.fuel() == second.fuel(),
        "it has no count, since two passes burnt {} and {} fuel. Its work depends on something \
         besides clocks and random numbers, such as a timer, a file or the garbage collector",
        first.fuel(),
        second.fuel()
    );
    Ok(first.at(JAVASCRIPT) == second.at(JAVASCRIPT))
}

/// By the import's name, without those of wasmbench.
pub fn import_calls(modules: &[Counted], per_op: impl Fn(usize) -> f64) -> BTreeMap<String, f64> {
    let mut calls = BTreeMap::new();
    for Counted { binary, counters } in modules {
        let Ok(shape) = Shape::of(binary) else { continue };
        let imports: Vec<_> = shape.imported_functions().map(|(import, _)| import).collect();
        for (place, counter) in counters.iter().filter(|(place, _)| per_op(*place) > 0.0) {
            if let Counter::CallsOfImport(index) = counter
                && let Import { module, name, .. } = imports[*index]
                && !["wasmbench", "bench"].contains(&module.as_str())
            {
                *calls.entry(format!("{module}.{name}")).or_default() += per_op(*place);
            }
        }
    }
    calls
}

/// Counts do not depend on what else the machine does, so two passes can run at once.
pub fn at_once<S: Send, T: Send>([first, second]: [S; 2], work: impl Fn(S) -> T + Sync) -> [T; 2] {
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(second));
        [work(first), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
    })
}

/// What the compiled copy counts over some operations, and how many those are. `choose` gets the
/// fuel of one.
pub fn first_operations(
    prepared: &Arc<Prepared>,
    choose: impl FnOnce(u64) -> u64,
) -> Result<(Counts, u64), Stop> {
    let mut session = Session::counting(prepared)?;
    let first = session.call()?.timing.counts;
    // Every instance of a command does exactly the same. An export's first call may fill tables.
    if prepared.job.drive.is_command() {
        return Ok((first, 1));
    }
    let mut total = session.call()?.timing.counts;
    let ops = choose(total.fuel()).min(MOST_OPS);
    if prepared.job.drive.loops_itself() {
        total = of_loop(&mut session, ops, &total)?.counts;
        if total.fuel() == 0 {
            return Err(missing_loop(&prepared.shown, "its fuel is the same for any n"));
        }
    } else if ops > 1 {
        total.add(&session.batch(ops - 1, false)?.counts);
    }
    Ok((total, ops))
}

/// Makes single calls, from the first on. Returns the most fuel that one burnt, and the last one.
pub fn single_calls(prepared: &Arc<Prepared>, most_calls: u64) -> Result<(u64, Called), Stop> {
    copies::with(prepared, Detail::Total, |_| {
        let mut session = Session::loaded(prepared, Purpose::Fuel, Build::Instrumented)?;
        let (started, mut most, mut burnt) = (Instant::now(), 0, 0);
        loop {
            let called = session.call()?;
            let fuel = called.timing.counts.fuel();
            (most, burnt) = (most.max(fuel), burnt + fuel);
            let is_spent = burnt >= LONG_RUN_FUEL || started.elapsed() > LONGEST_RUN;
            if prepared.job.drive.is_command()
                || session.calls >= if is_spent { 2 } else { most_calls }
            {
                return Ok((most, called));
            }
        }
    })
}

/// Fails the variants whose dearest call is over `--max-fuel`. A mean would hide it.
pub fn hold_to_budget(variants: &mut [Variant], settings: &Settings) {
    let Some(budget) = settings.max_fuel else { return };
    for variant in variants
        .iter_mut()
        .filter(|one| one.record.side != Some(Side::Base) && !one.record.is_twin())
    {
        variant.attempt(|prepared, record| {
            let counter = prepared.counter().ok_or_else(|| {
                prepared.error(anyhow!("it has no fuel, so --max-fuel cannot be checked"))
            })?;
            let (most, _) = single_calls(&counter, MOST_SCRIPT_CALLS)?;
            if most > budget && record.status == Status::Ok {
                record.fail(
                    Reason::OverBudget,
                    format!("over budget: a call burns {most} fuel, and --max-fuel is {budget}"),
                );
            }
            Ok(())
        });
    }
}

/// It follows from fuel and not from time, so that it too is the same on every machine.
pub fn affordable_ops(fuel_per_op: u64) -> u64 {
    match fuel_per_op {
        ..=200_000_000 => USUAL_OPS,
        200_000_001..=2_000_000_000 => 10,
        _ => 1,
    }
}

/// What `ops` turns of a `bench_*(n)` add to a call with n = 1, which counts `single`. The
/// call's other costs drop out of the difference, as they do out of the time.
fn of_loop(session: &mut Session, ops: u64, single: &Counts) -> Result<Timing, Stop> {
    let timing = session.batch(1 + ops, false)?;
    Ok(Timing { counts: timing.counts.since(single), ..timing })
}

/// Adds the figures that show rare work and a slow instance now and then. It follows [`count`],
/// and makes at least as many operations.
pub fn count_long_run(
    prepared: &Arc<Prepared>,
    record: &mut record::Variant,
    least_ops: u64,
) -> Result<(), Stop> {
    let Some(counts) = &mut record.counts else { return Ok(()) };
    let Some(least_ops) = counts.fuel_ops.map(|ops| ops.max(least_ops)) else { return Ok(()) };
    let Some(prepared) = &prepared.counter() else { return Ok(()) };
    let by_ops = match prepared.job.drive.is_command() {
        true => Some(Default::default()),
        false if prepared.abilities.loads_modules_itself => {
            let affordable = LONG_SCRIPT_RUN
                / (counts.fuel_per_op.unwrap_or(0.0)
                    + 10.0 * counts.javascript_per_op.unwrap_or(0.0));
            let most = (affordable as u64).min(MOST_SCRIPT_CALLS);
            copies::with(prepared, Detail::Total, |_| by_ops(prepared, least_ops, most))?
        }
        false => by_ops(prepared, least_ops, MOST_CALLS)?,
    };
    let by_instances = match prepared.case.uses.random_numbers {
        true => by_instances(prepared, counts.fuel_per_op.unwrap_or(0.0))?,
        false => Some(Vec::new()),
    };
    let is_whole = by_ops.is_some() && by_instances.is_some();
    [counts.fuel_by_ops, counts.javascript_by_ops] = by_ops.unwrap_or_default();
    counts.javascript_by_ops.retain(|_| counts.javascript_per_op.is_some());
    counts.fuel_by_instances = by_instances.unwrap_or_default();
    (counts.long_run_fuel_ops, counts.long_run_fuel_per_op) =
        counts.fuel_by_ops.last().copied().unzip();
    if !is_whole {
        record.warn(&Warning::NoLongRunFuel);
    }
    Ok(())
}

/// A count at each power of two, and the mean cost up to there.
type Curve = Vec<(u64, f64)>;

fn curve_at(place: usize, totals: &[(u64, Counts)], ops_each: u64) -> Curve {
    totals
        .iter()
        .map(|(count, total)| (*count, total.at(place) as f64 / (count * ops_each) as f64))
        .collect()
}

/// Of fuel, and of JavaScript.
fn by_ops(
    prepared: &Arc<Prepared>,
    least_ops: u64,
    most_calls: u64,
) -> Result<Option<[Curve; 2]>, Stop> {
    let mut session = Session::counting(prepared)?;
    session.call()?;
    let curve = if prepared.job.drive.loops_itself() {
        let single = session.call()?.timing.counts;
        doubling(least_ops, MOST_LOOP_TURNS, |_, ops| of_loop(&mut session, ops, &single))?
    } else {
        let mut total = Timing::default();
        doubling(least_ops, most_calls, |made, ops| {
            total.add(session.batch(ops - made, false)?);
            Ok(total.clone())
        })?
    };
    Ok(curve.map(|mut totals| {
        totals.retain(|(ops, _)| *ops >= least_ops.min(USUAL_OPS));
        [FUEL, JAVASCRIPT].map(|place| curve_at(place, &totals, 1))
    }))
}

/// Each instance draws other random numbers, and makes a few operations.
fn by_instances(prepared: &Arc<Prepared>, fuel_per_op: f64) -> Result<Option<Curve>, Stop> {
    let drive = &prepared.job.drive;
    let is_cheap =
        fuel_per_op * ((MOST_INSTANCES * MOST_OPS_PER_INSTANCE) as f64) < LONG_RUN_FUEL as f64;
    let ops = if is_cheap && !drive.is_command() { MOST_OPS_PER_INSTANCE } else { 1 };
    let mut session = Session::start(prepared, Purpose::Fuel, Build::Instrumented)?;
    let mut total = Timing::default();
    let curve = doubling(1, MOST_INSTANCES, |made, instances| {
        for seed in made..instances {
            session.ask_engine(Seed { seed })?;
            session.load(false)?;
            let first = session.call()?.timing;
            if drive.is_command() {
                total.add(first);
                continue;
            }
            total.total_counts.add(&first.total_counts);
            if drive.loops_itself() {
                let single = session.call()?.timing.counts;
                total.total_counts.add(&single);
                total.add(of_loop(&mut session, ops, &single)?);
            } else {
                total.add(session.batch(ops, false)?);
            }
        }
        Ok(total.clone())
    })?;
    Ok(curve.map(|totals| curve_at(FUEL, &totals, ops)))
}

/// `reach` goes on from one count to the next, and returns what that many cost in all. `None` if
/// it would take too long.
fn doubling(
    least: u64,
    most: u64,
    mut reach: impl FnMut(u64, u64) -> Result<Timing, Stop>,
) -> Result<Option<Vec<(u64, Counts)>>, Stop> {
    // So early, one slow call would be taken for the pace of all.
    const PACE_IS_KNOWN: Duration = Duration::from_secs(1);
    let (started, mut curve, mut count) = (Instant::now(), Vec::new(), 1);
    loop {
        let total = reach(count / 2, count)?;
        curve.push((count, total.counts.clone()));
        let burnt = total.counts.fuel().max(total.total_counts.fuel()).max(1);
        let gets_there = burnt.saturating_mul(WORTHWHILE_OPS / count) <= 4 * LONG_RUN_FUEL;
        let is_spent = burnt >= LONG_RUN_FUEL && !(count < WORTHWHILE_OPS && gets_there);
        if count >= least.min(MOST_OPS / 2) && (is_spent || count >= most) {
            return Ok(Some(curve));
        }
        let times_as_many = (LONG_RUN_FUEL / burnt).min(most / count).max(1);
        let elapsed = started.elapsed();
        if elapsed > PACE_IS_KNOWN
            && count >= least.min(8)
            && elapsed.mul_f64(times_as_many as f64) > LONGEST_RUN
            && times_as_many > 1
        {
            return Ok(None);
        }
        count *= 2;
    }
}
