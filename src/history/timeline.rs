//! One case over time, and the steps in it.

use super::run_set::Figures;
use super::{Refusal, RunSet, Scope, Store};
use crate::record::{Metric, Status, TWIN_ENGINE};
use crate::{stats, text};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;

/// Less of a change in fuel is no reason for a change in time.
const LEAST_FUEL_CHANGE: f64 = 0.005;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub case: String,
    pub engine: String,
    pub metric: Metric,
    pub points: Vec<Point>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub run_set: RunSet,
    pub status: Status,
    pub sha256: Option<String>,
    pub value: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub ratio_to_twin: Option<f64>,
    pub fuel: Option<f64>,
    /// How a time was measured. The first method has no name.
    pub method: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    /// The new level over the old.
    pub ratio: f64,
    /// Indices of points: it came after the first, by the second, and most probably at the third.
    pub after: usize,
    pub by: usize,
    pub at: usize,
    /// What differs within that range: `module`, `machine`, `method`, `wasmtime` or another product.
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

impl Store {
    /// One per engine, and per machine where several were in use side by side.
    pub async fn timelines(
        &self,
        case: &str,
        scope: &Scope,
        metric: Metric,
        threshold: f64,
    ) -> Result<Vec<Timeline>> {
        let mut by_engine: BTreeMap<String, Vec<Point>> = BTreeMap::new();
        for (run_set, engines) in self.results(case, scope).await? {
            for (
                engine,
                Figures { status, sha256, values, time_interval, ratio_to_twin, method },
            ) in engines
            {
                let [value, fuel] =
                    [metric, Metric::Fuel].map(|own| values.get(own.name()).copied());
                let interval = time_interval.filter(|_| metric == Metric::Time);
                let point = Point {
                    run_set: run_set.clone(),
                    status,
                    sha256,
                    value,
                    interval,
                    ratio_to_twin,
                    fuel,
                    method: method.filter(|_| metric == Metric::Time),
                };
                by_engine
                    .entry(engine)
                    .or_default()
                    .extend((value.is_some() || status.is_failure()).then_some(point));
            }
        }
        if by_engine.is_empty() {
            let hint =
                text::nearest(case, self.case_names(scope).await?.iter().map(String::as_str));
            return Err(
                Refusal(format!("no run set on this branch has a case `{case}`{hint}")).into()
            );
        }
        let series = by_engine.into_iter().flat_map(|(engine, points)| {
            by_machine(points).into_iter().map(move |own| (engine.clone(), own))
        });
        let timeline = |(engine, points): (String, Vec<Point>)| Timeline {
            case: case.into(),
            engine,
            metric,
            changes: changes(&points, metric, threshold),
            points,
        };
        Ok(series.map(timeline).collect())
    }

    /// The timelines that have a step. A twin's only say something about its module's.
    pub async fn changes(
        &self,
        scope: &Scope,
        metric: Metric,
        threshold: f64,
    ) -> Result<Vec<Timeline>> {
        let mut all = Vec::new();
        for case in self.case_names(scope).await? {
            let timelines = self.timelines(&case, scope, metric, threshold).await?;
            all.extend(
                timelines
                    .into_iter()
                    .filter(|own| !own.changes.is_empty() && own.engine != TWIN_ENGINE),
            );
        }
        Ok(all)
    }
}

/// A machine that took over from another goes on with its series.
fn by_machine(points: Vec<Point>) -> Vec<Vec<Point>> {
    fn latest(series: &[Point]) -> &RunSet {
        &series[series.len() - 1].run_set
    }
    let last_index: BTreeMap<String, usize> = points
        .iter()
        .enumerate()
        .map(|(index, own)| (own.run_set.machine.clone(), index))
        .collect();
    let mut series: Vec<Vec<Point>> = Vec::new();
    for (index, point) in points.into_iter().enumerate() {
        let same = series.iter().position(|own| latest(own).machine == point.run_set.machine);
        let has_retired =
            |own: &RunSet| last_index[&own.machine] < index && own.commit != point.run_set.commit;
        match same.or_else(|| series.iter().position(|own| has_retired(latest(own)))) {
            Some(own) => series[own].push(point),
            None => series.push(vec![point]),
        }
    }
    series
}

fn changes(points: &[Point], metric: Metric, threshold: f64) -> Vec<Change> {
    // An uncommitted experiment is not its commit's doing, but some builds always change a file.
    let has_clean = points.iter().any(|point| !point.run_set.dirty);
    let counts = |point: &&Point| !has_clean || !point.run_set.dirty;
    let measured = points
        .iter()
        .enumerate()
        .filter(|(_, point)| counts(point))
        .filter_map(|(index, point)| Some((index, point.value?.max(1e-3))));
    let (indices, values): (Vec<usize>, Vec<f64>) = measured.unzip();
    let change = |step: stats::Step| {
        let (after, by) = (indices[step.plausible.start() - 1], indices[*step.plausible.end()]);
        let shift = |of: fn(&Point) -> Option<f64>| {
            let level = |range: &Range<usize>| {
                let values: Vec<f64> =
                    indices[range.clone()].iter().filter_map(|index| of(&points[*index])).collect();
                Some(stats::median(&values)).filter(|level| *level > 0.0)
            };
            Some(level(&step.after)? / level(&step.before)?)
        };
        let (ratio_to_twin, fuel) = (shift(|point| point.ratio_to_twin), shift(|point| point.fuel));
        let changed = changed_within(&points[after..=by].iter().filter(counts).collect::<Vec<_>>());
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
    stats::steps(&values, threshold).into_iter().map(change).collect()
}

fn changed_within(points: &[&Point]) -> Vec<String> {
    let differs = |same: &dyn Fn(&Point, &Point) -> bool| {
        points.windows(2).any(|pair| !same(pair[0], pair[1]))
    };
    let machine = |own: &Point| (own.run_set.machine.clone(), own.run_set.fingerprint.clone());
    let module = differs(&|a, b| a.sha256 == b.sha256).then(|| "module".into());
    let products = points[points.len() - 1].run_set.products.keys();
    let products = products.filter(|name| {
        differs(&|a, b| a.run_set.products.get(*name) == b.run_set.products.get(*name))
    });
    module
        .into_iter()
        .chain(products.cloned())
        .chain(differs(&|a, b| machine(a) == machine(b)).then(|| "machine".into()))
        .chain(differs(&|a, b| a.method == b.method).then(|| "method".into()))
        .collect()
}

/// Fuel moves only with the code, and a slower machine slows the twin too.
fn cause(
    ratio: f64,
    metric: Metric,
    to_twin: Option<f64>,
    fuel: Option<f64>,
    changed: &[String],
) -> Cause {
    let [module, wasmtime, machine, method] = ["module", "wasmtime", "machine", "method"]
        .map(|what| changed.iter().any(|own| own == what));
    let part_of_step = |shift: f64| shift.ln() / ratio.ln();
    let does_other_work = fuel
        .filter(|_| !wasmtime)
        .map(|fuel| fuel.ln().abs() > LEAST_FUEL_CHANGE && part_of_step(fuel) > 0.1);
    let twin_moved_too =
        to_twin.filter(|_| metric == Metric::Time).map(|shift| part_of_step(shift) < 0.5);
    let outside = if machine || fuel.is_some() { Cause::Machine } else { Cause::MachineOrInput };
    match (module, wasmtime, machine) {
        (true, ..) if does_other_work == Some(true) => Cause::Code,
        (false, ..) if does_other_work == Some(true) => Cause::Input,
        _ if method => Cause::Method,
        (false, ..) if twin_moved_too == Some(true) => outside,
        (true, _, true) if twin_moved_too == Some(true) && does_other_work == Some(false) => {
            Cause::Machine
        }
        // The same instructions can miss the cache more, on both sides.
        (true, false, false) if twin_moved_too == Some(false) || metric != Metric::Time => {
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
        assert_eq!(of(Some(1.0), Some(1.0), &["module"]), Cause::Unknown);
        assert_eq!(of(Some(1.0), Some(1.1), &[]), Cause::Input);
        assert_eq!(of(Some(1.0), None, &[]), Cause::MachineOrInput);
        assert_eq!(of(Some(1.1), Some(1.0), &["module", "method"]), Cause::Method);
        assert_eq!(of(None, None, &["module", "machine"]), Cause::Unknown);
    }
}
