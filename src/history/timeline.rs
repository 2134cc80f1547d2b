//! One case over time.

use super::change::{self, Change};
use super::point::Point;
use super::run_set::Figures;
use super::{Refusal, RunSet, Scope, Store, Trend};
use crate::record::{TWIN_ENGINE, is_twin};
use crate::stats::SHORTEST_STRETCH;
use crate::text;
use anyhow::Result;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub case: String,
    pub engine: String,
    pub metric: Trend,
    pub points: Vec<Point>,
    pub changes: Vec<Change>,
}

impl Store {
    /// One per trend and engine, and per machine where several were in use side by side.
    pub async fn timelines(
        &self,
        case: &str,
        scope: &Scope,
        trends: &[Trend],
        threshold: f64,
    ) -> Result<Vec<Timeline>> {
        let results = self.results(case, scope).await?;
        if results.is_empty() {
            let hint =
                text::nearest(case, self.case_names(scope).await?.iter().map(String::as_str));
            return Err(
                Refusal(format!("no run set on this branch has a case `{case}`{hint}")).into()
            );
        }
        let mut timelines = Vec::new();
        for &metric in trends {
            for (engine, points) in by_engine(&results, metric) {
                timelines.extend(by_machine(points).into_iter().map(|points| Timeline {
                    case: case.into(),
                    engine: engine.into(),
                    metric,
                    changes: change::find(&points, metric, threshold),
                    points,
                }));
            }
        }
        Ok(timelines)
    }

    /// Those of every case, machine and configuration on a branch. Each machine gets `scope.last` points, or more.
    /// A twin's only say something about its module's.
    pub async fn all_timelines(
        &self,
        scope: &Scope,
        trends: &[Trend],
        threshold: f64,
    ) -> Result<Vec<Timeline>> {
        let scope = Scope { config: scope.config.clone(), ..self.settle(scope).await? };
        let mut by_config: BTreeMap<String, BTreeMap<String, Vec<usize>>> = BTreeMap::new();
        for run_set in self.in_reach(&scope).await? {
            let machines = by_config.entry(run_set.config).or_default();
            let age = 1 + machines.values().map(Vec::len).sum::<usize>();
            machines.entry(run_set.machine).or_default().push(age);
        }
        let mut all = Vec::new();
        for (config, machines) in by_config {
            let reach = |last: u16| {
                let regular = machines.values().filter(|ages| ages.len() >= SHORTEST_STRETCH);
                let oldest = regular.filter_map(|ages| ages.iter().take(last.into()).max()).max();
                oldest.map_or(last, |age| last.max(*age as u16))
            };
            let scope =
                Scope { config: Some(config), last: scope.last.map(reach), ..scope.clone() };
            for case in self.case_names(&scope).await? {
                all.extend(
                    self.timelines(&case, &scope, trends, threshold)
                        .await?
                        .into_iter()
                        .filter(|timeline| !is_twin(&timeline.engine)),
                );
            }
        }
        Ok(all)
    }
}

fn by_engine(
    results: &[(RunSet, BTreeMap<String, Figures>)],
    trend: Trend,
) -> BTreeMap<&str, Vec<Point>> {
    let mut series: BTreeMap<&str, Vec<Point>> = BTreeMap::new();
    for (run_set, engines) in results {
        for (engine, figures) in engines {
            let twin = engines.get(TWIN_ENGINE).filter(|_| engine != TWIN_ENGINE);
            let point = Point::new(run_set, figures, twin, trend);
            let is_kept = point.value.is_some() || point.status.is_failure();
            series.entry(engine).or_default().extend(is_kept.then_some(point));
        }
    }
    series.retain(|_, points| !trend.is_ratio() || points.iter().any(|own| own.value.is_some()));
    series
}

/// A machine that took over from another goes on with its series. One that ran only once or twice
/// takes over only from its like, as CI machines with changing names do. The longest comes first.
fn by_machine(points: Vec<Point>) -> Vec<Vec<Point>> {
    fn latest(series: &[Point]) -> &RunSet {
        &series[series.len() - 1].run_set
    }
    let mut places: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, point) in points.iter().enumerate() {
        places.entry(point.run_set.machine.clone()).or_default().push(index);
    }
    let is_regular = |own: &RunSet| places[&own.machine].len() >= SHORTEST_STRETCH;
    let mut series: Vec<Vec<Point>> = Vec::new();
    for (index, point) in points.into_iter().enumerate() {
        let same = series.iter().position(|own| latest(own).machine == point.run_set.machine);
        let takes_over_from = |own: &RunSet| {
            places[&own.machine].last() < Some(&index)
                && own.commit != point.run_set.commit
                && is_regular(own) == is_regular(&point.run_set)
        };
        match same.or_else(|| series.iter().position(|own| takes_over_from(latest(own)))) {
            Some(own) => series[own].push(point),
            None => series.push(vec![point]),
        }
    }
    series.sort_by_key(|own| Reverse(own.len()));
    series
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a commit, measured on the machine of that name.
    fn series_of(machines: &str) -> Vec<String> {
        let point = |(commit, machine): (usize, char)| Point {
            run_set: RunSet {
                machine: machine.into(),
                commit: commit.to_string(),
                ..RunSet::default()
            },
            ..Point::default()
        };
        let series = by_machine(machines.chars().enumerate().map(point).collect());
        series.iter().map(|own| own.iter().map(|point| &*point.run_set.machine).collect()).collect()
    }

    #[test]
    fn only_a_successor_continues_a_timeline() {
        assert_eq!(series_of("aaabbb"), ["aaabbb"]);
        assert_eq!(series_of("abcdef"), ["abcdef"]);
        assert_eq!(series_of("aaaaaz"), ["aaaaa", "z"]);
        assert_eq!(series_of("zaaaaa"), ["aaaaa", "z"]);
        assert_eq!(series_of("ababab"), ["aaa", "bbb"]);
    }
}
