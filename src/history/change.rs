//! The steps in a timeline, and what caused each.

use super::Trend;
use super::point::Point;
use crate::analysis::fuel::LEAST_FUEL;
use crate::analysis::ratio::RESIDENT_STEP_BYTES;
use crate::record::{Metric, Unit};
use crate::stats::{self, Sensitivity};
use serde::Serialize;
use std::ops::Range;

/// Less of a change in fuel is no reason for a change in time.
const LEAST_FUEL_CHANGE: f64 = 0.005;

const NEAREST: usize = 3;

#[derive(Debug, Serialize)]
pub struct Change {
    /// The new level over the old.
    pub ratio: f64,
    /// Indices of points: it came after the first, by the second, and most probably at the third.
    pub after: usize,
    pub by: usize,
    pub at: usize,
    /// What differs within that range: `module`, `machine`, `method`, `engine` (its version or flags),
    /// `wasmtime` or another product.
    pub changed: Vec<String>,
    /// How those moved, as ratios.
    pub ratio_to_twin: Option<f64>,
    pub fuel: Option<f64>,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Code,
    Engine,
    /// wasmbench's way of measuring time.
    Method,
    Machine,
    /// Arguments or data.
    Input,
    /// Without fuel, the two look alike.
    MachineOrInput,
    Unknown,
}

/// The places and values of the points that count.
pub fn series(points: &[Point], trend: Trend) -> (Vec<usize>, Vec<f64>) {
    // Growth from nothing has no ratio, so nothing counts as this much.
    let least = match trend.metric().unit() {
        Unit::Bytes if !trend.is_ratio() => 1.0,
        _ => LEAST_FUEL,
    };
    // An uncommitted experiment is not its commit's doing, but some builds always change a file.
    let has_clean = points.iter().any(|point| !point.run_set.dirty);
    let counted = points.iter().enumerate().filter(|(_, point)| !has_clean || !point.run_set.dirty);
    counted.filter_map(|(index, point)| Some((index, point.value?.max(least)))).unzip()
}

pub fn find(points: &[Point], trend: Trend, threshold: f64) -> Vec<Change> {
    let (metric, (indices, values)) = (trend.metric(), series(points, trend));
    let level = |range: &Range<usize>, of: fn(&Point) -> Option<f64>| {
        let values: Vec<f64> =
            indices[range.clone()].iter().filter_map(|index| of(&points[*index])).collect();
        Some(stats::median(&values)).filter(|level| *level > 0.0)
    };
    // Resident memory wanders by a few pages, which is many percent of a small program's.
    let differs = |before: &Range<usize>, after: &Range<usize>| {
        let has_moved = |of: fn(&Point) -> Option<f64>| {
            let [before, after] = [before, after].map(|range| level(range, of).unwrap_or(0.0));
            (after - before).abs() > RESIDENT_STEP_BYTES
        };
        metric != Metric::Memory
            || has_moved(|point| point.own)
            || trend.is_ratio() && has_moved(|point| Some(point.own? / point.ratio_to_twin?))
    };
    let trusts_last_two = metric.unit() != Unit::Nanoseconds;
    let sensitivity =
        Sensitivity { trusts_last_two, differs: &differs, ..Sensitivity::above(threshold) };
    let change = |step: stats::Step| {
        let (after, by) = (indices[step.plausible.start() - 1], indices[*step.plausible.end()]);
        let fuel = points[by]
            .fuel
            .zip(points[after].fuel)
            .map(|(new, old)| new / old)
            .filter(|shift| shift.is_normal());
        // A ratio is noisy, so the nearest points with the same module have a say too.
        let near = |end: usize, places: &mut dyn Iterator<Item = &usize>| {
            let alike = places
                .take(NEAREST)
                .map(|place| &points[*place])
                .take_while(|point| point.sha256 == points[end].sha256);
            Some(stats::median(&Vec::from_iter(alike.filter_map(|point| point.ratio_to_twin))))
                .filter(|ratio| *ratio > 0.0)
        };
        let old = near(after, &mut indices[..*step.plausible.start()].iter().rev());
        let ratio_to_twin = near(by, &mut indices[*step.plausible.end()..].iter())
            .zip(old)
            .map(|(new, old)| new / old);
        let within = &indices[step.plausible.start() - 1..=*step.plausible.end()];
        let changed = changed_within(&Vec::from_iter(within.iter().map(|index| &points[*index])));
        let cause = cause(step.ratio, metric, ratio_to_twin, fuel, &changed);
        Change {
            ratio: step.ratio,
            after,
            by,
            at: indices[step.at],
            changed,
            ratio_to_twin,
            fuel,
            cause,
        }
    };
    // A size that was found in another way is of other modules.
    let is_step =
        |change: &Change| !metric.is_file_size() || !change.changed.contains(&"method".into());
    stats::steps(&values, sensitivity).into_iter().map(change).filter(is_step).collect()
}

fn changed_within(points: &[&Point]) -> Vec<String> {
    let differs = |same: &dyn Fn(&Point, &Point) -> bool| {
        points.windows(2).any(|pair| !same(pair[0], pair[1]))
    };
    let machine = |own: &Point| (own.run_set.machine.clone(), own.run_set.fingerprint.clone());
    let module = differs(&|a, b| a.sha256 == b.sha256).then(|| "module".into());
    let products = points[points.len() - 1].run_set.products.keys();
    let is_embedded = points.iter().all(|own| own.engine_version.is_none());
    let products = products.filter(|name| is_embedded || *name != "wasmtime").filter(|name| {
        differs(&|a, b| a.run_set.products.get(*name) == b.run_set.products.get(*name))
    });
    module
        .into_iter()
        .chain(products.cloned())
        .chain(differs(&|a, b| machine(a) == machine(b)).then(|| "machine".into()))
        .chain(differs(&have_one_engine).then(|| "engine".into()))
        .chain(differs(&|a, b| a.method == b.method).then(|| "method".into()))
        .collect()
}

/// Older results lack the version and the flags.
fn have_one_engine(one: &Point, other: &Point) -> bool {
    let pairs =
        [(&one.engine_version, &other.engine_version), (&one.engine_flags, &other.engine_flags)];
    pairs.iter().all(|(one, other)| one.is_none() || other.is_none() || one == other)
}

/// Fuel moves only with the code, and a slower machine slows the twin too.
fn cause(
    ratio: f64,
    metric: Metric,
    to_twin: Option<f64>,
    fuel: Option<f64>,
    changed: &[String],
) -> Cause {
    let [module, wasmtime, other_engine, machine, method] =
        ["module", "wasmtime", "engine", "machine", "method"]
            .map(|what| changed.iter().any(|own| own == what));
    let engine = wasmtime || other_engine;
    let part_of_step = |shift: f64| shift.ln() / ratio.ln();
    let does_other_work = fuel
        .filter(|_| !engine)
        .map(|fuel| fuel.ln().abs() > LEAST_FUEL_CHANGE && part_of_step(fuel) > 0.1);
    let twin_moved_too =
        to_twin.filter(|_| metric == Metric::Time).map(|shift| part_of_step(shift) < 0.5);
    let outside = if machine || fuel.is_some() { Cause::Machine } else { Cause::MachineOrInput };
    match (module, engine, machine) {
        (true, ..) if does_other_work == Some(true) => Cause::Code,
        (false, ..) if does_other_work == Some(true) => Cause::Input,
        _ if method => Cause::Method,
        (false, ..) if twin_moved_too == Some(true) => outside,
        (true, _, true) if twin_moved_too == Some(true) && does_other_work == Some(false) => {
            Cause::Machine
        }
        // The same instructions can miss the cache more, on both sides.
        (true, false, false)
            if twin_moved_too == Some(false) || metric.unit() != Unit::Nanoseconds =>
        {
            Cause::Code
        }
        (false, true, false) => Cause::Engine,
        (false, false, _) if metric.is_noisy() => outside,
        _ => Cause::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps_in_memory(kib: &[u32]) -> Vec<(usize, usize)> {
        let point = |kib: &u32| {
            let bytes = Some(f64::from(kib * 1024));
            Point { value: bytes, own: bytes, ..Point::default() }
        };
        let points: Vec<Point> = kib.iter().map(point).collect();
        find(&points, Trend::Of(Metric::Memory), 0.02)
            .iter()
            .map(|own| (own.after, own.by))
            .collect()
    }

    #[test]
    fn a_jump_in_memory_is_placed_exactly_and_a_page_more_is_none() {
        assert_eq!(steps_in_memory(&[56, 56, 52, 56, 52, 56, 52, 56, 1080, 1080]), [(7, 8)]);
        assert_eq!(steps_in_memory(&[56, 56, 56, 52, 52, 52, 52, 52, 1080, 1080, 1080]), [(7, 8)]);
        assert_eq!(steps_in_memory(&[20, 20, 20, 20, 20, 24, 20, 20]), []);
        assert_eq!(steps_in_memory(&[20, 20, 20, 20, 24, 24, 24, 24]), []);
        assert_eq!(steps_in_memory(&[20, 20, 20, 20, 20, 20, 20, 900]), []);
    }

    #[test]
    fn a_size_that_was_found_in_another_way_is_no_step() {
        let steps = |method: Option<&str>| {
            let point = |bytes, method: Option<&str>| Point {
                value: Some(bytes),
                method: method.map(Into::into),
                ..Point::default()
            };
            let points = [vec![point(1e4, None); 5], vec![point(9e4, method); 5]].concat();
            find(&points, Trend::Of(Metric::Size), 0.02).len()
        };
        assert_eq!([steps(None), steps(Some("running"))], [1, 0]);
    }

    #[test]
    fn a_step_has_the_fuel_of_its_own_two_commits() {
        let point = |(ns, fuel): (f64, f64)| Point {
            value: Some(ns),
            fuel: Some(fuel),
            sha256: Some(fuel.to_string()),
            ..Point::default()
        };
        let costs = [vec![(100.0, 1.0); 8], vec![(150.0, 1.0); 2], vec![(150.0, 2.0); 8]].concat();
        let found = find(&Vec::from_iter(costs.into_iter().map(point)), Trend::TIME, 0.02);
        assert_eq!(
            (found.len(), found[0].by, found[0].fuel, found[0].cause),
            (1, 8, Some(1.0), Cause::Machine)
        );
    }

    #[test]
    fn a_failed_run_at_a_step_is_no_change_of_method() {
        let timed =
            |ns| Point { value: Some(ns), method: Some("run-2".into()), ..Point::default() };
        let points =
            [vec![timed(100.0); 5], vec![Point::default()], vec![timed(150.0); 5]].concat();
        assert_eq!(find(&points, Trend::TIME, 0.02)[0].changed, [""; 0]);
    }

    #[test]
    fn a_cause_is_named_only_on_evidence() {
        let of = |to_twin, fuel, changed: &[&str]| {
            cause(
                1.1,
                Metric::Time,
                to_twin,
                fuel,
                &changed.iter().map(ToString::to_string).collect::<Vec<_>>(),
            )
        };
        assert_eq!(of(Some(1.0), Some(1.1), &["module"]), Cause::Code);
        assert_eq!(of(Some(1.1), Some(1.0), &["module"]), Cause::Code);
        assert_eq!(of(Some(1.0), Some(1.0), &[]), Cause::Machine);
        assert_eq!(of(Some(1.0), Some(1.0), &["wasmtime"]), Cause::Machine);
        assert_eq!(of(Some(1.1), Some(1.0), &["wasmtime"]), Cause::Engine);
        assert_eq!(of(Some(1.1), None, &["engine"]), Cause::Engine);
        assert_eq!(of(Some(1.1), None, &["module", "engine"]), Cause::Unknown);
        assert_eq!(of(Some(1.0), Some(1.0), &["module"]), Cause::Unknown);
        assert_eq!(of(Some(1.0), Some(1.1), &[]), Cause::Input);
        assert_eq!(of(Some(1.0), None, &[]), Cause::MachineOrInput);
        assert_eq!(of(Some(1.1), Some(1.0), &["module", "method"]), Cause::Method);
        assert_eq!(of(None, None, &["module", "machine"]), Cause::Unknown);
    }
}
