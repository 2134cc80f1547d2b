//! The dashboard's pages.

use super::layout::{
    address, commit_link, comparison_address, hidden_scope, links, metric_choice, page,
    run_set_address, scope_form, scope_of,
};
use super::{Asked, Failure, Server, Shared, required};
use crate::analysis::ratio;
use crate::history::query::Listed;
use crate::history::timeline::Timeline;
use crate::history::view::{self, Step};
use crate::history::{Point, Refusal, RunSet, Scope, Store, Trend};
use crate::record::{Metric, Record, TWIN_ENGINE, USUAL_THRESHOLD, Unit};
use crate::report::html::{self, timeline::Mark};
use crate::report::view::{Grid, rows};
use crate::text::printable;
use anyhow::Result;
use axum::extract::{Query, State};
use axum::response::Response;
use maud::{Markup, html};
use std::cmp::Reverse;

type Answer = Result<Response, Failure>;

const LISTED_POINTS: usize = 15;
/// The overview looks for steps in these trends, within so many run sets, and shows so many.
const WATCHED: [Trend; 4] =
    [Trend::TIME, Trend::TimeRatio, Trend::Of(Metric::Fuel), Trend::Of(Metric::Memory)];
const WATCHED_RUN_SETS: u16 = 60;
const LATEST_STEPS: usize = 12;

/// A choice that nothing matches is no error: the page stays, with its form, and says so.
fn or_why_not(content: Result<Markup>) -> Result<Markup> {
    content.or_else(|error| Ok(html! { p { (printable(&error.downcast::<Refusal>()?.0)) } }))
}

/// With the branch and configuration that a timeline gets, if any run set matches.
async fn settled(store: &Store, chosen: Scope) -> Result<Scope> {
    match store.settle(&chosen).await {
        Err(error) if error.is::<Refusal>() => Ok(chosen),
        settled => settled,
    }
}

pub async fn home(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let (store, scope) = (&server.store, asked.scope());
    let (form, listed) = (scope_form(store, &scope, html! {}).await?, store.list(&scope).await?);
    if listed.is_empty() {
        let advice = html! { p { "No run set matches. Store one with " code { "wasmbench run PATH --save" } "." } };
        return Ok(page("wasmbench history", &scope, html! { (form) (advice) }));
    }
    let lately = Scope { last: Some(WATCHED_RUN_SETS), ..store.settle(&scope).await? };
    let timelines = store.changes(&lately, &WATCHED, USUAL_THRESHOLD).await?;
    let steps = latest_first(&timelines);
    let cases = store.case_names(&lately).await?;
    let [branch, config] =
        [&lately.branch, &lately.config].map(|own| own.as_deref().unwrap_or_default());
    let more = (4 * listed.len()).min(5000).to_string();
    let content = html! {
        (form)
        h2 { "What changed lately" }
        p.faint { (printable(&format!("In the last {WATCHED_RUN_SETS} run sets of the branch `{branch}` and the configuration `{config}`."))) }
        @if let Some(latest) = listed.first().filter(|own| own.failed > 0) {
            p.bad { a href=(run_set_address(&latest.run_set, &scope)) { "The latest run set" } " has failed cases: " (latest.failed) "." }
        }
        (step_table(&steps[..steps.len().min(LATEST_STEPS)], &lately))
        @if steps.len() > LATEST_STEPS { p { a href=(address("changes", &lately, &[])) { "Earlier changes" } } }
        h2 { "Timelines" }
        ul.names { @for case in &cases { li { a href=(address("timeline", &lately, &[("case", case)])) { (case) } } } }
        h2 { "Run sets" }
        form action="compare" {
            (hidden_scope(&scope))
            div.controls { (metric_choice(Trend::TIME, false)) button { "Compare base and head" } }
            (run_set_table(&server, &listed, &scope))
        }
        p { a href=(address("./", &scope, &[("last", &more)])) { "More" } }
    };
    Ok(page("wasmbench history", &scope, content))
}

fn run_set_table(server: &Server, listed: &[Listed], scope: &Scope) -> Markup {
    let mut grid = view::list(listed);
    grid.headings.extend(Grid::new(&["links", "base", "head"]).headings);
    let usual_base = listed.iter().skip(1).find(|own| is_alike(&own.run_set, &listed[0].run_set));
    html::table_with(&grid, |row, heading| {
        let own = &listed[row].run_set;
        let choice = |is_usual| html! { input type="radio" name=(heading) value=(own.id) checked[is_usual] required aria-label=(heading); };
        match heading {
            "run set" => {
                Some(html! { a href=(run_set_address(own, scope)) { (printable(&own.id)) } })
            }
            "commit" => Some(commit_link(server, own)),
            "links" => Some(links(own)),
            "base" => Some(choice(usual_base.is_some_and(|base| base.run_set.id == own.id))),
            "head" => Some(choice(row == 0)),
            _ => None,
        }
    })
}

fn is_alike(one: &RunSet, other: &RunSet) -> bool {
    (&one.machine, &one.config) == (&other.machine, &other.config)
}

fn latest_first(timelines: &[Timeline]) -> Vec<Step<'_>> {
    let mut steps = view::steps(timelines);
    steps.sort_by_key(|(timeline, change)| {
        let own = &timeline.points[change.at].run_set;
        Reverse((own.commit_time, own.commit_rank))
    });
    steps
}

fn step_table(steps: &[Step], scope: &Scope) -> Markup {
    if steps.is_empty() {
        return html! { p { "No step was found." } };
    }
    let grid = view::changes(steps);
    html::table_with(&grid, |row, heading| {
        let (timeline, change) = steps[row];
        let ends = [change.after, change.by].map(|index| &timeline.points[index].run_set);
        let to_timeline = [("case", &*timeline.case), ("metric", timeline.metric.name())];
        match heading {
            "case" => Some(
                html! { a href=(address("timeline", scope, &to_timeline)) { (timeline.case) } },
            ),
            "commits" => Some(html! { a href=(comparison_address(ends, timeline.metric, scope)) {
                (ends[0].short_commit()) ".." (ends[1].short_commit())
            } }),
            _ => None,
        }
    })
}

/// A line that names a run set, with links to all that belongs to it.
fn heading(server: &Server, role: &str, run_set: &RunSet, scope: &Scope) -> Markup {
    html! { p {
        (role) " " (commit_link(server, run_set))
        (printable(&format!(" ({}, {}, {}), in the run set ", run_set.branch, run_set.machine, run_set.config)))
        a href=(run_set_address(run_set, scope)) { (printable(&run_set.id)) } " " (links(run_set))
    } }
}

fn report(record: &Record, trend: Trend, scope: &Scope) -> Markup {
    let timeline_of = |case: &str| {
        address("timeline", scope, &[("case", &printable(case)), ("metric", trend.name())])
    };
    html::report(record, html::Options { timeline_of: Some(&timeline_of), verbose: false })
}

pub async fn run_set(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let own = server.store.run_set(required(&asked.id, "id")?).await?;
    let mut record = server.store.combined(&[&own.id]).await?;
    record.geomeans = ratio::geomeans(&record.cases);
    let scope = scope_of(&own, &asked.scope());
    let alike = Scope { machine: Some(own.machine.clone()), last: Some(1000), ..scope.clone() };
    let order = |own: &RunSet| (own.commit_time, own.commit_rank, own.created_ms);
    let others = server.store.run_sets(&alike).await?;
    let previous =
        others.iter().filter(|other| order(other) < order(&own)).max_by_key(|other| order(other));
    let content = html! {
        (heading(&server, "Commit", &own, &scope))
        @if let Some(previous) = previous {
            p { a href=(comparison_address([previous, &own], Trend::TIME, &scope)) { "Compare with the one before" } }
        }
        (report(&record, Trend::TIME, &scope))
    };
    Ok(page(&format!("Run set {}", own.id), &scope, content))
}

pub async fn compare(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let record = asked.comparison(&server.store).await?;
    let base = server.store.run_set(required(&asked.base, "base")?).await?;
    let head = server.store.run_set(required(&asked.head, "head")?).await?;
    let scope = scope_of(&head, &asked.scope());
    let content = html! {
        (heading(&server, "Base:", &base, &scope))
        (heading(&server, "Head:", &head, &scope))
        form.controls {
            input type="hidden" name="base" value=(base.id);
            input type="hidden" name="head" value=(head.id);
            (hidden_scope(&scope)) (metric_choice(asked.trend(), false)) button { "Show" }
        }
        (report(&record, asked.trend(), &scope))
    };
    Ok(page(&format!("{} against {}", head.short_commit(), base.short_commit()), &scope, content))
}

pub async fn timeline(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let (store, case) = (&server.store, required(&asked.case, "case")?);
    let scope = settled(store, asked.scope()).await?;
    // The ratio is the headline, so it comes with the time unless another metric is chosen.
    let trends = match asked.trend() {
        Trend::TIME => vec![Trend::TimeRatio, Trend::TIME],
        other => vec![other],
    };
    let plots = store.timelines(case, &scope, &trends, USUAL_THRESHOLD).await.map(|mut all| {
        all.sort_by_key(|timeline| timeline.engine == TWIN_ENGINE);
        html! {
            @for timeline in &all { (one_timeline(&server, timeline, &scope)) }
            @if all.is_empty() { p { "No run set has this metric." } }
        }
    });
    let more = html! { input type="hidden" name="case" value=(case); (metric_choice(asked.trend(), true)) };
    let form = scope_form(store, &scope, more).await?;
    Ok(page(case, &scope, html! { (form) (or_why_not(plots)?) }))
}

fn one_timeline(server: &Server, timeline: &Timeline, scope: &Scope) -> Markup {
    let figure = timeline.metric.unit();
    let mark = |point: &Point| Mark {
        value: point.value,
        interval: point.interval,
        label: point.run_set.short_commit(),
        detail: point.value.map_or(point.status.name().into(), figure),
        link: run_set_address(&point.run_set, scope),
    };
    let marks: Vec<Mark> = timeline.points.iter().map(mark).collect();
    let steps: Vec<_> =
        timeline.changes.iter().map(|change| (change.at, rows::percent(change.ratio, 1))).collect();
    let mut grid = view::timeline(timeline, LISTED_POINTS);
    (grid.title, grid.notes) = Default::default();
    let listed = &timeline.points[timeline.points.len() - grid.rows.len()..];
    let table = html::table_with(&grid, |row, heading| match (heading, &listed[row].run_set) {
        ("commit", own) => Some(commit_link(server, own)),
        ("run set", own) => Some(
            html! { a href=(run_set_address(own, scope)) { (printable(&own.id)) } " " (links(own)) },
        ),
        _ => None,
    });
    html! {
        h2 { (printable(&view::title(timeline))) }
        (html::timeline::render(&marks, &steps, figure, !timeline.metric.is_ratio() && timeline.metric.metric().unit() == Unit::Bytes))
        @if !steps.is_empty() { (step_table(&latest_first(std::slice::from_ref(timeline)), scope)) }
        details { summary { "The latest run sets" } (table) }
    }
}

pub async fn changes(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let (store, trend) = (&server.store, asked.trend());
    let scope = settled(store, asked.scope()).await?;
    let timelines = store.changes(&scope, &[trend], USUAL_THRESHOLD).await?;
    let form = scope_form(store, &scope, metric_choice(trend, true)).await?;
    Ok(page("Changes", &scope, html! { (form) (step_table(&latest_first(&timelines), &scope)) }))
}
