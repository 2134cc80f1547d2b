//! Holds many live instances in one worker, to find what one more costs.

use crate::inspect::Drive;
use crate::os::{self, Holdings, Room};
use crate::prepare::Prepared;
use crate::record::{Instances, Status};
use crate::session::{Build, Session};
use crate::stop::Stop;
use crate::units;
use crate::worker::protocol::Purpose;
use std::sync::Arc;

const GIB: u64 = 1 << 30;

/// The worker with some instances in it.
#[derive(Clone, Copy)]
struct Reading {
    count: u64,
    holdings: Holdings,
}

/// `None` on an engine whose instances are processes, or without a probe.
pub fn measure(prepared: &Arc<Prepared>, count: u64) -> Result<Option<Instances>, Stop> {
    if !prepared.abilities.surveys_instances {
        return Ok(None);
    }
    let mut session =
        Session::start(prepared, Purpose::Instances(count), Build::cheapest(prepared))?;
    let pid = session.worker.pid();
    let whole = || Some(os::footprint(pid)?.resident_bytes + os::holdings(pid)?.page_table_bytes);
    let (Some(room), Some(baseline)) = (os::room(), whole()) else { return Ok(None) };
    let read = |count| Some(Reading { count, holdings: os::holdings(pid)? });
    add_instance(&mut session)?;
    let (Some(first), Some(with_first)) = (read(1), whole()) else { return Ok(None) };
    let mut latest = first;
    for held in 1..count {
        add_instance(&mut session).map_err(|stop| explain(stop, held, first, latest, room))?;
        if (held + 1).is_power_of_two() || held + 1 == count {
            latest = read(held + 1).unwrap_or(latest);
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
    let private_bytes = per_instance(first, latest, |own| own.private_bytes);
    let page_table_bytes = per_instance(first, latest, |own| own.page_table_bytes);
    let (first_bytes, marginal_bytes) =
        (with_first.saturating_sub(baseline), private_bytes + page_table_bytes);
    let per_gib = GIB.checked_sub(first_bytes).map_or(0, |left| 1 + left / marginal_bytes.max(1));
    let most_per_process =
        limits(first, latest, room).into_iter().min().filter(|most| *most < per_gib);
    Ok(Some(Instances {
        count,
        first_bytes,
        marginal_bytes,
        private_bytes,
        page_table_bytes,
        per_gib,
        most_per_process,
    }))
}

fn add_instance(session: &mut Session) -> Result<(), Stop> {
    session.load(false)?;
    if !matches!(session.prepared.job.drive, Drive::Load) {
        session.call()?;
    }
    session.keep_instance()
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
