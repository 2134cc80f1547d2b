//! The tables of history, for the terminal and the dashboard.

use super::Trend;
use super::change::{Cause, Change};
use super::point::Point;
use super::query::{Listed, NO_BRANCH};
use super::timeline::Timeline;
use crate::report::view::{self, Grid, Tone, cell, optional, rows, toned};
use crate::stats;
use crate::text;
use itertools::Itertools;
use std::time::{Duration, SystemTime};

const SPARKLINE_LENGTH: usize = 60;

pub fn date(seconds: i64) -> String {
    // Beyond the year 9999 there is no such text.
    let time =
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, 253_402_300_799) as u64);
    humantime::format_rfc3339_seconds(time).to_string()[..16].replace('T', " ")
}

pub fn list(listed: &[Listed]) -> Grid {
    let mut grid = Grid::new(&[
        "run set",
        "commit",
        "branch",
        "commit date",
        "machine",
        "config",
        ">cases",
        ">failed",
    ]);
    for Listed { run_set: own, cases, failed, .. } in listed {
        let texts = [
            &own.id,
            &own.short_commit(),
            &own.branch,
            &date(own.commit_time),
            &own.machine,
            &own.config,
            &cases.to_string(),
        ];
        grid.row(texts.map(cell).into_iter().chain([toned(
            &failed.to_string(),
            if *failed > 0 { Tone::Bad } else { Tone::Plain },
        )]));
    }
    grid
}

fn machines(timeline: &Timeline) -> String {
    let mut names: Vec<&str> = timeline.points.iter().map(|own| &*own.run_set.machine).collect();
    names.dedup();
    if names.len() > 2 {
        format!("{} machines in turn", names.len())
    } else {
        names.join(" and then ")
    }
}

pub fn title(timeline: &Timeline) -> String {
    let latest = timeline.points.last().map(|point| &point.run_set).cloned().unwrap_or_default();
    let branch = if latest.branch.is_empty() { NO_BRANCH } else { &latest.branch };
    format!(
        "{} on {}: {} ({}, {branch}, {})",
        timeline.case,
        timeline.engine,
        timeline.metric.name(),
        machines(timeline),
        latest.config
    )
}

/// The latest `most` points, below a sparkline of them all.
pub fn timeline(timeline: &Timeline, most: usize) -> Grid {
    let mut grid = Grid::new(&[
        "commit",
        "commit date",
        "result",
        ">value",
        "",
        ">vs native",
        "step",
        "run set",
    ])
    .titled(title(timeline));
    let figure = timeline.metric.unit();
    for (index, point) in
        timeline.points.iter().enumerate().skip(timeline.points.len().saturating_sub(most))
    {
        let Point { run_set, status, value, interval, ratio_to_twin, .. } = point;
        let step = timeline.changes.iter().find(|change| change.at == index);
        grid.row([
            cell(run_set.short_commit()),
            cell(date(run_set.commit_time)),
            toned(status.name(), if status.is_failure() { Tone::Bad } else { Tone::Plain }),
            optional(value.map(figure)),
            optional(
                interval.filter(|(low, _)| *low > 0.0).map(|interval| rows::margin(Some(interval))),
            ),
            optional(ratio_to_twin.map(rows::factor)),
            step.map_or(cell(""), size),
            cell(&run_set.id),
        ]);
    }
    let values: Vec<f64> = timeline.points.iter().filter_map(|point| point.value).collect();
    if let Some(spread) = stats::Spread::of(&values) {
        // A range below a tenth should look like the noise that it probably is.
        let line = view::sparkline(&values, spread.min / 10.0, SPARKLINE_LENGTH);
        grid.notes.push(format!(
            "{line}  {} to {} over {}",
            figure(spread.min),
            figure(spread.max),
            text::count(values.len(), "run set")
        ));
    }
    grid
}

fn size(change: &Change) -> view::Cell {
    toned(&rows::percent(change.ratio, 1), if change.ratio > 1.0 { Tone::Bad } else { Tone::Good })
}

/// A change, and the timeline that it is in.
pub type Step<'a> = (&'a Timeline, &'a Change);

/// The largest first.
pub fn steps(timelines: &[Timeline]) -> Vec<Step<'_>> {
    let mut all: Vec<Step> = timelines
        .iter()
        .flat_map(|timeline| timeline.changes.iter().map(move |change| (timeline, change)))
        .collect();
    all.sort_by(|one, other| other.1.ratio.ln().abs().total_cmp(&one.1.ratio.ln().abs()));
    all
}

/// Why the timelines without a step have none.
pub fn why_no_step(timelines: &[Timeline]) -> Option<String> {
    /// A timeline that could hide a larger step is not called level.
    const LEVEL: f64 = 0.1;
    let flat = timelines.iter().filter(|timeline| timeline.changes.is_empty());
    let all = flat.map(|timeline| super::change::series(&timeline.points, timeline.metric).1);
    let why = |values: Vec<f64>| match stats::least_visible_step(&values) {
        None => "with too few points, since a step needs three run sets on each side",
        Some(step) if step > LEVEL => "too noisy to show a step of 10%",
        _ if (values[values.len() - 1] / stats::median(&values)).ln().abs() > LEVEL => {
            "moved lately, which takes three run sets to confirm"
        }
        _ => "level",
    };
    let reasons = Vec::from_iter(all.filter(|values| !values.is_empty()).map(why).sorted());
    let said =
        reasons.iter().dedup_with_count().map(|(count, why)| format!("{count} {why}")).join("; ");
    (!reasons.is_empty())
        .then(|| format!("no step was found in {}: {said}", text::count(reasons.len(), "timeline")))
}

/// It has a column for the machine and the configuration where the steps differ in those.
pub fn changes(steps: &[Step]) -> Grid {
    type Label = fn(&Step) -> String;
    let metric = |(timeline, _): &Step| timeline.metric.name().to_owned();
    let machine = |(timeline, change): &Step| timeline.points[change.by].run_set.machine.clone();
    let varies = |of: Label| steps.iter().any(|own| of(own) != of(&steps[0]));
    let config = |(timeline, change): &Step| timeline.points[change.by].run_set.config.clone();
    let is_all_time = steps.iter().all(|(timeline, _)| timeline.metric == Trend::TIME);
    let labels: [(&str, Label); 3] = [("metric", metric), ("machine", machine), ("config", config)];
    let labels: Vec<_> = labels
        .into_iter()
        .filter(|(name, of)| varies(*of) || *name == "metric" && !is_all_time)
        .collect();
    let mut headings = vec!["case", "engine"];
    headings.extend(labels.iter().map(|(heading, _)| heading));
    headings.extend([">step", "commits", "cause", "changed there", ">vs native", ">fuel"]);
    let mut grid = Grid::new(&headings);
    for step @ (timeline, change) in steps {
        let [after, by] =
            [change.after, change.by].map(|index| timeline.points[index].run_set.short_commit());
        let changed =
            if change.changed.is_empty() { "nothing".into() } else { change.changed.join(", ") };
        let mut row = vec![cell(&timeline.case), cell(&timeline.engine)];
        row.extend(labels.iter().map(|(_, of)| cell(of(step))));
        row.extend([
            size(change),
            cell(format!("{after}..{by}")),
            cell(in_words(change.cause)),
            cell(changed),
        ]);
        row.extend(
            [change.ratio_to_twin, change.fuel]
                .map(|shift| optional(shift.map(|shift| rows::percent(shift, 1)))),
        );
        grid.row(row);
    }
    grid
}

fn in_words(cause: Cause) -> &'static str {
    match cause {
        Cause::Code => "the code",
        Cause::Engine => "the engine",
        Cause::Method => "the measuring method",
        Cause::Machine => "the machine",
        Cause::Input => "its input",
        Cause::MachineOrInput => "the machine or its input",
        Cause::Unknown => "cannot tell",
    }
}
