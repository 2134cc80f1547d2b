//! A pass of many calls on one instance, to see whether its memory keeps growing.

use crate::os;
use crate::record::Leak;
use crate::session::Session;
use crate::stats::{FEWEST_READINGS, Growth};
use crate::stop::Stop;
use crate::worker::protocol::{Called, MOST_OPS};
use std::time::Instant;

const READINGS: f64 = 40.0;
/// By then a leak is plain, and going on could exhaust the machine.
const MOST_GROWTH_BYTES: f64 = 256.0 * 1024.0 * 1024.0;
/// Less growth than a page of linear memory explains nothing.
const PAGE_BYTES: f64 = 64.0 * 1024.0;

/// Of a leak, as in [`crate::record::Memory`].
type Curve = Vec<(f64, f64)>;

#[derive(Clone, Copy)]
struct Reading {
    ops: u64,
    resident_bytes: f64,
    linear_bytes: f64,
}

fn growth(from: Reading, to: Reading) -> f64 {
    (to.resident_bytes - from.resident_bytes).max(to.linear_bytes - from.linear_bytes)
}

/// Makes `ops` more operations. Also returns the nanoseconds that they took.
fn read_after(session: &mut Session, ops: u64, before: u64) -> Result<(Reading, f64), Stop> {
    let batch_ns = if ops > 1 { session.batch(ops - 1, false)?.total_ns } else { 0 };
    // A single call tells the size of linear memory.
    let Called { held, timing, .. } = session.call()?;
    // A JavaScript runtime's resident memory grows for a long time without any leak.
    let resident_bytes = match session.prepared.abilities.loads_modules_itself {
        true => held.heap_bytes,
        false => held
            .footprint
            .or_else(|| os::footprint(session.worker.pid()))
            .map(|all| all.resident_bytes),
    };
    let reading = Reading {
        ops: before + ops,
        resident_bytes: resident_bytes.unwrap_or(0) as f64,
        linear_bytes: held.linear_bytes.unwrap_or(0) as f64,
    };
    Ok((reading, (batch_ns + timing.total_ns) as f64))
}

/// By how many bytes the base and the head grow in an operation, over the same calls. `None` unless
/// the head leaks in a long pass, and its growth differs clearly from the base's.
pub fn beside_base(
    base: &mut Session,
    head: &mut Session,
    budget_ns: f64,
) -> Option<(Leak, [f64; 2])> {
    let mut of_head = Vec::new();
    let leak =
        find_noting(head, budget_ns, &mut of_head).0.filter(|leak| leak.bytes_per_op.is_some())?;
    let (started, mut of_base) = (Instant::now(), Vec::<Reading>::new());
    for reading in &of_head {
        let before = of_base.last().map_or(0, |latest| latest.ops);
        of_base.push(read_after(base, reading.ops - before, before).ok()?.0);
        if started.elapsed().as_nanos() as f64 > 2.0 * budget_ns {
            break;
        }
    }
    // The first quarter is warm-up.
    let last = of_base.len() - 1;
    let first = of_base.iter().rposition(|reading| reading.ops <= of_base[last].ops / 4)?;
    let grown = [&of_base, &of_head].map(|side| growth(side[first], side[last]).max(0.0));
    let ops = (of_base[last].ops - of_base[first].ops) as f64;
    (grown[1] - grown[0] > 2.0 * PAGE_BYTES).then(|| (leak, grown.map(|bytes| bytes / ops)))
}

/// No figure if the calls are too slow for the budget, or there is no probe. A call that fails ends
/// the pass, as when a leak has filled the memory, and the figure is then of the calls before it.
pub fn find(session: &mut Session, budget_ns: f64) -> (Option<Leak>, Curve, Result<(), Stop>) {
    let mut all = Vec::new();
    let (leak, end) = find_noting(session, budget_ns, &mut all);
    let readings = all.iter().filter(|_| leak.is_some_and(|leak| leak.bytes_per_op.is_some()));
    (
        leak,
        readings.map(|reading| (reading.ops as f64, growth(all[0], *reading).max(0.0))).collect(),
        end,
    )
}

fn find_noting(
    session: &mut Session,
    budget_ns: f64,
    all: &mut Vec<Reading>,
) -> (Option<Leak>, Result<(), Stop>) {
    let stop = match search(session, budget_ns, all) {
        Ok(leak) => return (leak, Ok(())),
        Err(stop) => stop,
    };
    let ends = all.first().copied().zip(all.last().copied());
    let leak = ends.filter(|(first, last)| growth(*first, *last) >= PAGE_BYTES);
    let leak = leak.map(|(first, last)| Leak {
        ops: last.ops,
        bytes_per_op: Some(growth(first, last) / (last.ops - first.ops) as f64),
        bound_bytes_per_op: None,
        per_call: false,
    });
    (leak, Err(stop))
}

/// Each reading also goes into `all`.
fn search(
    session: &mut Session,
    budget_ns: f64,
    all: &mut Vec<Reading>,
) -> Result<Option<Leak>, Stop> {
    let (started, loops_itself) = (Instant::now(), session.prepared.job.drive.loops_itself());
    let abilities = &session.prepared.abilities;
    let has_heap = abilities.loads_modules_itself && abilities.memory_obstacle.is_none();
    let mut read_after =
        |ops, before| read_after(session, ops, before).inspect(|(reading, _)| all.push(*reading));
    let (mut ops, (mut latest, mut batch_ns)) = (1, read_after(1, 0)?);
    // A script's heap is counted from before it was loaded, so that can well be zero.
    let lacks_probe = !has_heap && latest.resident_bytes + latest.linear_bytes == 0.0;
    if batch_ns * FEWEST_READINGS as f64 > budget_ns || lacks_probe {
        return Ok(None);
    }
    // All batches that count have one size, since a `bench_*(n)` may need more for a larger n.
    let (first, mut grew) = (latest, 0.0);
    while 2.0 * batch_ns < budget_ns / READINGS
        && 2.0 * grew < MOST_GROWTH_BYTES / READINGS
        && ops < MOST_OPS
    {
        let before = latest;
        ops *= 2;
        (latest, batch_ns) = read_after(ops, before.ops)?;
        grew = growth(before, latest);
    }
    let mut readings = vec![latest];
    while readings.len() < FEWEST_READINGS && growth(first, latest) < 4.0 * MOST_GROWTH_BYTES
        || (started.elapsed().as_nanos() as f64) < budget_ns
            && growth(first, latest) < MOST_GROWTH_BYTES
    {
        latest = read_after(ops, latest.ops)?.0;
        readings.push(latest);
    }
    let judge = |bytes: fn(&Reading) -> f64| {
        Growth::of(
            &readings
                .iter()
                .map(|reading| (reading.ops as f64, bytes(reading)))
                .collect::<Vec<_>>(),
        )
    };
    let (resident, linear) = (judge(|own| own.resident_bytes), judge(|own| own.linear_bytes));
    // Each reading took two calls, so one more for each repeats half of what a set-up leaked.
    let mut per_call = false;
    if loops_itself && ops >= 8 && matches!(resident, Some(Growth::Steady(_))) {
        let mut after = latest;
        for _ in 1..readings.len() {
            after = read_after(1, after.ops)?.0;
        }
        let grown = |from: Reading, to: Reading| to.resident_bytes - from.resident_bytes;
        per_call = 4.0 * grown(latest, after) > grown(readings[0], latest);
    }
    let leak = |rate: Option<f64>, bound_bytes_per_op| Leak {
        ops: latest.ops,
        bytes_per_op: rate.map(|rate| if per_call { rate * ops as f64 / 2.0 } else { rate }),
        bound_bytes_per_op,
        per_call,
    };
    // Linear memory also shows what is leaked but never touched, though only in steps of 64 KiB.
    Ok(match (resident, linear) {
        (Some(Growth::Steady(touched)), Some(Growth::Steady(all))) if all > 2.0 * touched => {
            Some(leak(Some(all), None))
        }
        (Some(Growth::Steady(rate)), _) | (_, Some(Growth::Steady(rate))) => {
            Some(leak(Some(rate), None))
        }
        (Some(Growth::Below(one)), Some(Growth::Below(other))) => {
            Some(leak(None, Some(one.max(other))))
        }
        // It grew too fast to wait for enough readings.
        _ => Some(leak(Some(growth(first, latest) / (latest.ops - first.ops) as f64), None)),
    })
}
