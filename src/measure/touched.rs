//! Finds the functions that a change has touched, among those that one case executes.

use super::fuel::at_once;
use crate::inspect::fingerprint::{Fingerprints, Movable};
use crate::inspect::instrument::{Counter, Detail, JAVASCRIPT};
use crate::prepare::Prepared;
use crate::record::ChangedFunction;
use crate::session::Session;
use crate::session::copies::{self, Counted};
use crate::worker::protocol::{Counts, Timing};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The calls go on for about this long, which takes the place of a long life.
const USUAL_NS: f64 = 1e8;
/// They go on to so many, if those take no longer than this.
const FAR_ENOUGH: (u64, f64) = (21_000, 1e9);
const MOST_OPS: u64 = 1 << 21;
const MOST_NAMED: usize = 20;
/// All of a script's JavaScript stands as one function, whose fuel is its count.
const GLUE: &str = "(JavaScript)";

#[derive(Debug, Clone)]
pub struct Touched {
    /// From the one whose fuel changed most.
    pub functions: Vec<ChangedFunction>,
    /// Then other instances may execute other code than the ones that were counted.
    pub draws_random_numbers: bool,
}

/// One function's part in some calls.
#[derive(Debug, Clone, PartialEq)]
struct Executed {
    name: String,
    fingerprint: u64,
    calls: u64,
    fuel: u64,
}

/// A side's copy that counts, in a worker.
struct Counting {
    session: Session,
    modules: Vec<Counted>,
    counted: Timing,
}

/// `None` where a side cannot be counted. Then nothing is known.
pub fn find([base, head]: [&Arc<Prepared>; 2]) -> Option<Touched> {
    let counters = [base.counter()?, head.counter()?];
    let [of_base, of_head] =
        on_both(counters.each_ref(), |side| copies::with(side, Detail::Functions, Ok).ok())?;
    // A worker ends with the thread that has started it.
    let mut sides =
        [Counting::start(&counters[0], of_base)?, Counting::start(&counters[1], of_head)?];
    let (mut ops, mut more) = (u64::from(base.job.drive.is_command()), 1);
    while more > 0 && !base.job.drive.is_command() {
        let took_ns = on_both(sides.each_mut(), |side| side.count(more))?;
        ops += more;
        more = next_batch(ops, took_ns[0].max(took_ns[1]) as f64 / more as f64);
        // A loop starts anew in each call, so only its last and longest one counts.
        if base.job.drive.loops_itself() && more > 0 {
            sides.iter_mut().for_each(|side| side.counted.counts = Counts::NONE);
            more += std::mem::take(&mut ops);
        }
    }
    let binaries = sides.iter().flat_map(|side| &side.modules).map(|module| &*module.binary);
    let movable = Movable::in_any(binaries).ok()?;
    let [(base, base_draws), (head, head_draws)] =
        on_both(sides.each_ref(), |side| side.executed(movable))?;
    Some(Touched {
        functions: changes([base, head], ops),
        draws_random_numbers: base_draws || head_draws,
    })
}

fn on_both<S: Send, T: Send>(
    sides: [S; 2],
    work: impl Fn(S) -> Option<T> + Sync,
) -> Option<[T; 2]> {
    let [base, head] = at_once(sides, work);
    Some([base?, head?])
}

/// How many more operations to count after `made`. It gets there in steps, as their cost may grow.
fn next_batch(made: u64, op_ns: f64) -> u64 {
    let (far_ops, far_ns) = FAR_ENOUGH;
    let least = if far_ops as f64 * op_ns <= far_ns { far_ops } else { 0 };
    let wanted = ((USUAL_NS / op_ns) as u64).clamp(least, MOST_OPS);
    if made >= least && 2 * made > wanted { 0 } else { (wanted - made).min(15 * made) }
}

impl Counting {
    fn start(prepared: &Arc<Prepared>, modules: Vec<Counted>) -> Option<Self> {
        let mut session = Session::counting(prepared).ok()?;
        let mut counted = session.call().ok()?.timing;
        // An export's first call may fill tables, and is no part of its time.
        if !prepared.job.drive.is_command() {
            counted.counts = Counts::NONE;
        }
        Some(Self { session, modules, counted })
    }

    /// Returns the nanoseconds that it took.
    fn count(&mut self, ops: u64) -> Option<u64> {
        let timing = self.session.batch(ops, false).ok()?;
        let took_ns = timing.total_ns.max(1);
        self.counted.add(timing);
        Some(took_ns)
    }

    /// Also says whether it has drawn random numbers, if only in its set-up.
    fn executed(&self, movable: Movable) -> Option<(Vec<Executed>, bool)> {
        let (mut all, mut draws) = (Vec::new(), false);
        let Timing { counts, total_counts, .. } = &self.counted;
        for Counted { binary, counters } in &self.modules {
            let code = Fingerprints::new(binary, movable).ok()?;
            for (place, counter) in counters {
                let Counter::FuelOf(function) = *counter else { continue };
                draws |= total_counts.at(*place) > 0 && code.draws_random_numbers(function);
                // The counter of its calls comes next.
                let (fuel, calls) = (counts.at(*place), counts.at(place + 1));
                if fuel > 0 {
                    let (name, fingerprint) = (code.name(function).into(), code.of(function).ok()?);
                    all.push(Executed { name, fingerprint, calls, fuel });
                }
            }
        }
        if let Some(glue) = &self.session.prepared.glue {
            let fingerprint = u64::from_str_radix(glue.sha256.get(..16)?, 16).ok()?;
            all.push(Executed {
                name: GLUE.into(),
                fingerprint,
                calls: 0,
                fuel: counts.at(JAVASCRIPT),
            });
        }
        Some((all, draws))
    }
}

/// Functions pair up by their code, since names may be missing or may have changed.
fn changes([mut base, mut head]: [Vec<Executed>; 2], ops: u64) -> Vec<ChangedFunction> {
    let key = |function: &Executed| (function.fingerprint, function.calls, function.fuel);
    base.retain(|before| {
        let equal = head.iter().position(|after| key(after) == key(before));
        equal.map(|place| head.swap_remove(place)).is_none()
    });
    let mut by_name: BTreeMap<&str, ChangedFunction> = BTreeMap::new();
    for (side, (functions, others)) in [(&base, &head), (&head, &base)].into_iter().enumerate() {
        for function in functions {
            let alike = others.iter().filter(|other| other.fingerprint == function.fingerprint);
            let alike = alike.max_by_key(|other| other.name == function.name);
            let name = &alike.filter(|_| side == 0).unwrap_or(function).name;
            let changed = by_name.entry(name).or_default();
            changed.name.clone_from(name);
            changed.fuel_per_op[side] += function.fuel as f64 / ops as f64;
            changed.calls_per_op[side] += function.calls as f64 / ops as f64;
            changed.has_other_code |= alike.is_none();
        }
    }
    let weight = |ChangedFunction { fuel_per_op: [base, head], .. }: &ChangedFunction| {
        [(head - base).abs(), *head]
    };
    let mut all: Vec<_> = by_name.into_values().collect();
    all.sort_by(|one, other| weight(other).partial_cmp(&weight(one)).expect("counts are finite"));
    all.truncate(MOST_NAMED);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_pair_by_code_and_come_by_their_change_in_fuel() {
        let side = |all: &[(&str, u64, u64)]| {
            all.iter()
                .map(|&(name, fingerprint, fuel)| Executed {
                    name: name.into(),
                    fingerprint,
                    calls: 2,
                    fuel,
                })
                .collect()
        };
        let base =
            side(&[("renamed", 1, 50), ("func[7]", 2, 10), ("edited", 3, 900), ("gone", 4, 8)]);
        let head = side(&[("new_name", 1, 50), ("func[8]", 2, 70), ("edited", 5, 900)]);
        let changed = changes([base, head], 2);
        let seen: Vec<_> =
            changed.iter().map(|one| (&*one.name, one.fuel_per_op, one.has_other_code)).collect();
        assert_eq!(
            seen,
            [
                ("func[8]", [5.0, 35.0], false),
                ("gone", [4.0, 0.0], true),
                ("edited", [450.0; 2], true)
            ]
        );
    }

    #[test]
    fn counting_reaches_rare_work_where_that_is_quick_and_always_ends() {
        for (op_ns, least, most) in
            [(2.0, 1 << 20, MOST_OPS), (4e4, 21_000, 21_000), (1e6, 50, 100), (1e9, 1, 1)]
        {
            let mut made = 1;
            while let more @ 1.. = next_batch(made, op_ns) {
                made += more;
            }
            assert!((least..=most).contains(&made), "{op_ns}: {made}");
        }
    }
}
