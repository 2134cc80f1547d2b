//! Holds many live instances in one worker, to find what one more costs.

use crate::os::{self, Holdings, Room};
use crate::prepare::Prepared;
use crate::record::{Instances, Scope, Status};
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::units;
use crate::worker::protocol::{KeepInstance, MOST_OPS, Purpose};
use std::sync::Arc;
use std::time::Instant;

const GIB: u64 = 1 << 30;
/// As many instances are warmed up as so many budgets allow, but no fewer than the next.
const WARMING_BUDGETS: f64 = 4.0;
const LEAST_WARMED: u64 = 4;

/// The worker with some instances in it.
#[derive(Clone, Copy)]
struct Reading {
    count: u64,
    holdings: Holdings,
}

/// `None` for a twin that is a command, on an engine that cannot tell, or without a probe. Without
/// `warmup_ops`, each instance is called until its memory has settled.
pub fn measure(
    prepared: &Arc<Prepared>,
    count: u64,
    warmup_ops: Option<u64>,
    budget_ns: f64,
) -> Result<Option<Instances>, Stop> {
    let is_process = prepared.twin.is_some() && prepared.abilities.runs_in_worker;
    if !prepared.abilities.surveys_instances && !is_process {
        return Ok(None);
    }
    let warmed_calls = match prepared.natural_scope() {
        Scope::Load => 0,
        Scope::Instance => 1,
        Scope::Call => warmup_ops.map_or_else(
            || calls_to_settle(prepared, budget_ns),
            |ops| Ok(ops.saturating_add(1)),
        )?,
    };
    if is_process {
        return of_process(prepared, warmed_calls);
    }
    let mut session =
        Session::start(prepared, Purpose::Instances(count), Build::cheapest(prepared))?;
    let pid = session.worker.pid();
    let whole = || Some(os::footprint(pid)?.resident_bytes + os::holdings(pid)?.page_table_bytes);
    let (Some(room), Some(baseline)) = (os::room(), whole()) else { return Ok(None) };
    let read = |count| Some(Reading { count, holdings: os::holdings(pid)? });
    let started = Instant::now();
    add_instance(&mut session, warmed_calls)?;
    // The rest only show whether so many fit in a process.
    let warmed = ((WARMING_BUDGETS * budget_ns) as u64
        / started.elapsed().as_nanos().max(1) as u64)
        .max(LEAST_WARMED)
        .min(count);
    let (Some(first), Some(with_first)) = (read(1), whole()) else { return Ok(None) };
    let (mut latest, mut last_warm) = (first, first);
    for held in 1..count {
        let calls = if held < warmed { warmed_calls } else { warmed_calls.min(1) };
        add_instance(&mut session, calls)
            .map_err(|stop| explain(stop, held, first, latest, room))?;
        if (held + 1).is_power_of_two() || [warmed, count].contains(&(held + 1)) {
            latest = read(held + 1).unwrap_or(latest);
            if held < warmed || warmed_calls <= 1 {
                last_warm = latest;
            }
            let each = per_instance(first, latest, |own| own.private_bytes + own.page_table_bytes);
            // A few pages that are touched only once would overstate what a few instances cost.
            if each.saturating_mul(count.min(16 * latest.count)) > room.memory_bytes {
                let [each, free] =
                    [each, room.memory_bytes].map(|bytes| units::bytes(bytes as f64));
                let message = format!(
                    "{count} instances of {each} each do not fit in the {free} that are free; \
                     lower --instances"
                );
                return Err(Stop::new(Status::Error, message));
            }
        }
    }
    let private_bytes = per_instance(first, last_warm, |own| own.private_bytes);
    let page_table_bytes = per_instance(first, last_warm, |own| own.page_table_bytes);
    let (first_bytes, marginal_bytes) =
        (with_first.saturating_sub(baseline), private_bytes + page_table_bytes);
    let per_gib = per_gib(first_bytes, marginal_bytes);
    let most_per_process =
        limits(first, latest, room).into_iter().min().filter(|most| *most < per_gib);
    Ok(Some(Instances {
        count,
        calls: Some(warmed_calls),
        first_bytes,
        marginal_bytes,
        private_bytes,
        page_table_bytes,
        per_gib,
        most_per_process,
    }))
}

fn per_gib(first_bytes: u64, marginal_bytes: u64) -> u64 {
    GIB.checked_sub(first_bytes).map_or(0, |left| 1 + left / marginal_bytes.max(1))
}

fn add_instance(session: &mut Session, calls: u64) -> Result<(), Stop> {
    load_and_call(session, calls)?;
    session.ask_engine(KeepInstance {})
}

fn load_and_call(session: &mut Session, calls: u64) -> Result<(), Stop> {
    session.load(false)?;
    if calls > 0 {
        session.call()?;
    }
    if calls > 1 {
        session.batch((calls - 1).min(MOST_OPS), false)?;
    }
    Ok(())
}

/// After how many operations an instance holds about all that it ever does within the budget. A
/// collector's heap can take thousands.
fn calls_to_settle(prepared: &Arc<Prepared>, budget_ns: f64) -> Result<u64, Stop> {
    const SLACK_BYTES: u64 = 32 << 10;
    let mut session = Session::start(prepared, Purpose::Memory, Build::cheapest(prepared))?;
    let (pid, started) = (session.worker.pid(), Instant::now());
    let held = || os::holdings(pid).map_or(0, |own| own.private_bytes);
    load_and_call(&mut session, 1)?;
    let (mut calls, mut series) = (1, vec![(1, held())]);
    while (started.elapsed().as_nanos() as f64) < budget_ns / 2.0 && calls < MOST_OPS {
        session.batch(calls, false)?;
        calls *= 2;
        series.push((calls, held()));
    }
    let most = series.iter().map(|(_, bytes)| *bytes).max().unwrap_or(0);
    let slack = SLACK_BYTES.max((most - series[0].1) / 20);
    Ok(series.iter().find(|(_, bytes)| bytes + slack >= most).map_or(calls, |(calls, _)| *calls))
}

/// A twin cannot have two instances in a process. A worker stands in for one, less its own heap.
fn of_process(prepared: &Arc<Prepared>, calls: u64) -> Result<Option<Instances>, Stop> {
    let mut session = Session::start(prepared, Purpose::Memory, Build::Source)?;
    let pid = session.worker.pid();
    let read = || os::holdings(pid).zip(os::footprint(pid));
    let before = read();
    load_and_call(&mut session, calls)?;
    Ok(before.zip(read()).map(|((empty, baseline), (holdings, footprint))| {
        let private_bytes = holdings.private_bytes.saturating_sub(empty.private_bytes);
        let page_table_bytes = holdings.page_table_bytes;
        let marginal_bytes = private_bytes + page_table_bytes;
        let first_bytes =
            marginal_bytes.max(footprint.beyond(baseline).resident_bytes + page_table_bytes);
        Instances {
            count: 1,
            calls: Some(calls),
            first_bytes,
            marginal_bytes,
            private_bytes,
            page_table_bytes,
            per_gib: per_gib(first_bytes, marginal_bytes),
            most_per_process: None,
        }
    }))
}

fn per_instance(first: Reading, latest: Reading, figure: fn(Holdings) -> u64) -> u64 {
    let more = figure(latest.holdings).saturating_sub(figure(first.holdings));
    (more as f64 / (latest.count - 1).max(1) as f64).round() as u64
}

/// How many instances the address space allows, and how many the mappings do.
fn limits(first: Reading, latest: Reading, room: Room) -> [u64; 2] {
    let most = |limit: u64, figure: fn(Holdings) -> u64| {
        let more = limit
            .saturating_sub(figure(first.holdings))
            .checked_div(per_instance(first, latest, figure));
        more.map_or(u64::MAX, |more| 1 + more)
    };
    [most(room.address_bytes, |own| own.address_bytes), most(room.mappings, |own| own.mappings)]
}

/// A process that is out of room fails in whatever it tries next, so its own words rarely say why.
fn explain(stop: Stop, held: u64, first: Reading, latest: Reading, room: Room) -> Stop {
    let [by_addresses, by_mappings] = limits(first, latest, room);
    let is_near = |most: u64| held + held / 10 + 2 >= most;
    let (what, remedy) = if stop.status == Status::Wrong {
        return stop;
    } else if is_near(by_mappings) {
        ("memory mappings", "raise the sysctl vm.max_map_count")
    } else if is_near(by_addresses) || stop.message.contains("mmap failed") {
        (
            "address space",
            "raise `ulimit -v`, or define an engine with `-O \
             memory-reservation=0,memory-reservation-for-growth=0`",
        )
    } else if stop.message.contains("Too many open files") {
        ("file descriptors", "raise `ulimit -Hn`")
    } else if stop.message.contains("maximum concurrent") {
        ("slots in the pool", "raise the engine's `-O pooling-total-…`")
    } else {
        return stop;
    };
    Stop::new(
        Status::Error,
        format!("ran out of {what} after {held} instances\nLower --instances, or {remedy}."),
    )
}
