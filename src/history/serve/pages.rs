//! The dashboard's pages.

use super::layout::{
    address, commit_link, comparison_address, hidden_scope, links, metric_choice, named, page,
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
use std::collections::BTreeSet;

type Answer = Result<Response, Failure>;

const LISTED_POINTS: usize = 15;
/// The overview looks for steps in these trends, within so many run sets of each machine, and shows so many.
const WATCHED: [Trend; 4] =
    [Trend::TIME, Trend::TimeRatio, Trend::Of(Metric::Fuel), Trend::Of(Metric::Memory)];
const WATCHED_RUN_SETS: u16 = 60;
const LARGEST_STEPS: usize = 12;

/// A choice that nothing matches is no error: the page stays, with its form, and says so.
fn or_why_not(content: Result<Markup>) -> Result<Markup> {
    content.or_else(|error| {
        Ok(html! { p { (html::prose(&printable(&error.downcast::<Refusal>()?.0))) } })
    })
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
    let usual = store.settle(&scope).await?;
    let shown =
        Scope { config: scope.config.clone(), last: Some(WATCHED_RUN_SETS), ..usual.clone() };
    let (timelines, mut on_branch) = (
        store.all_timelines(&shown, &WATCHED, USUAL_THRESHOLD).await?,
        store.in_reach(&shown).await?,
    );
    on_branch.retain(RunSet::has_records);
    let steps = view::steps(&timelines);
    let smaller = steps.iter().skip(LARGEST_STEPS).map(|(timeline, _)| timeline.metric.name());
    let smaller: BTreeSet<&str> = smaller.collect();
    let mut by_config = Vec::new();
    for config in on_branch.iter().map(|run_set| &run_set.config).collect::<BTreeSet<_>>() {
        let scope = Scope { config: Some(config.clone()), ..shown.clone() };
        by_config.push((config, store.case_names(&scope).await?, scope));
    }
    by_config.sort_by_key(|(_, _, scope)| scope.config != usual.config);
    let (branch, more) = (
        named(shown.branch.as_deref().unwrap_or_default()),
        (4 * listed.len()).min(5000).to_string(),
    );
    let content = html! {
        (form)
        h2 { "What changed lately" }
        p.faint { "The largest steps on " code { (printable(branch)) } ", in each machine's last " (WATCHED_RUN_SETS) " run sets." }
        (failures(store, &on_branch, &scope).await?)
        (step_table(&steps[..steps.len().min(LARGEST_STEPS)], &timelines, &scope))
        @for metric in smaller { p { a href=(address("changes", &shown, &[("metric", metric)])) { "Smaller changes in " (metric) } } }
        h2 { "Timelines" }
        @for (config, cases, scope) in &by_config {
            @if by_config.len() > 1 { h3 { (printable(config)) } }
            ul.names { @for case in cases { li { a href=(address("timeline", scope, &[("case", case)])) { (case) } } } }
        }
        h2 { "Run sets" }
        form action="compare" {
            (hidden_scope(&scope))
            div.controls { (metric_choice(Trend::TIME, false)) button { "Compare base and head" } }
            (run_set_table(&server, &listed, &scope, usual_pair(&listed, &usual)))
        }
        p { a href=(address("./", &scope, &[("last", &more)])) { "More" } }
    };
    Ok(page("wasmbench history", &scope, content))
}

/// Of the latest commit that each machine has run in each configuration.
async fn failures(store: &Store, on_branch: &[RunSet], scope: &Scope) -> Result<Markup> {
    let newest = on_branch.iter().max_by_key(|run_set| order(run_set));
    // A machine that has run only once may be one of CI's, which get a new name each time.
    let is_in_use = |one: &RunSet| {
        newest.is_some_and(|newest| newest.commit == one.commit)
            || on_branch.iter().any(|other| other.id != one.id && is_alike(one, other))
    };
    let is_latest = |one: &&RunSet| {
        is_in_use(one)
            && !on_branch.iter().any(|other| is_alike(one, other) && order(other) > order(one))
    };
    let mut failed = Vec::new();
    for run_set in on_branch.iter().filter(is_latest) {
        failed.push(store.listed(run_set.clone()).await?);
    }
    Ok(
        html! { @for Listed { run_set, failed, .. } in failed.iter().filter(|listed| listed.failed > 0) { p.bad {
            a href=(run_set_address(run_set, scope)) { "The latest run set" }
            (printable(&format!(" of {} ({}) has failed cases: {failed}.", run_set.machine, run_set.config)))
        } } },
    )
}

/// The latest commit that can be compared with an earlier one, if possible on the usual branch.
fn usual_pair<'a>(listed: &'a [Listed], usual: &Scope) -> Option<[&'a RunSet; 2]> {
    let all = || listed.iter().map(|listed| &listed.run_set).filter(|own| own.has_records());
    let with_base = |head: &'a RunSet| {
        Some([
            all()
                .filter(|base| is_alike(base, head) && order(base) < order(head))
                .max_by_key(|base| order(base))?,
            head,
        ])
    };
    let is_usual = |head: &RunSet| {
        (Some(&head.branch) == usual.branch.as_ref(), Some(&head.config) == usual.config.as_ref())
    };
    all().filter_map(with_base).max_by_key(|[_, head]| (is_usual(head), order(head)))
}

fn order(run_set: &RunSet) -> (i64, u32, i64) {
    (run_set.commit_time, run_set.commit_rank, run_set.created_ms)
}

fn run_set_table(
    server: &Server,
    listed: &[Listed],
    scope: &Scope,
    chosen: Option<[&RunSet; 2]>,
) -> Markup {
    let mut grid = view::list(listed);
    grid.headings.extend(Grid::new(&["links", "base", "head"]).headings);
    html::table_with(&grid, |row, heading| {
        let own = &listed[row].run_set;
        let choice = |is_usual| html! { input type="radio" name=(heading) value=(own.id) checked[is_usual] required aria-label=(heading); };
        match heading {
            "run set" => {
                Some(html! { a href=(run_set_address(own, scope)) { (printable(&own.id)) } })
            }
            "commit" => Some(commit_link(server, own)),
            "links" => Some(links(own)),
            "base" => Some(choice(chosen.is_some_and(|[base, _]| base.id == own.id))),
            "head" => Some(choice(chosen.is_some_and(|[_, head]| head.id == own.id))),
            _ => None,
        }
    })
}

fn is_alike(one: &RunSet, other: &RunSet) -> bool {
    (&one.machine, &one.config, &one.branch) == (&other.machine, &other.config, &other.branch)
}

fn step_table(steps: &[Step], timelines: &[Timeline], scope: &Scope) -> Markup {
    let grid = view::changes(steps);
    let table = html::table_with(&grid, |row, heading| {
        let (timeline, change) = steps[row];
        let ends = [change.after, change.by].map(|index| &timeline.points[index].run_set);
        let scope = &scope_of(ends[1], scope);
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
    });
    html! {
        @if !steps.is_empty() { (table) }
        @if let Some(why) = view::why_no_step(timelines) { p.faint { (why[..1].to_uppercase()) (why[1..]) "." } }
    }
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

    let others = server.store.run_sets(&alike).await?;
    let previous = others
        .iter()
        .filter(|other| other.has_records() && order(other) < order(&own))
        .max_by_key(|other| order(other));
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
        @let alone = std::slice::from_ref(timeline);
        (step_table(&view::steps(alone), alone, scope))
        details { summary { "The latest run sets" } (table) }
    }
}

pub async fn changes(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let (store, trend) = (&server.store, asked.trend());
    let scope = Scope { config: asked.scope().config, ..settled(store, asked.scope()).await? };
    let timelines = store.all_timelines(&scope, &[trend], USUAL_THRESHOLD).await;
    let steps = timelines.map(|all| step_table(&view::steps(&all), &all, &scope));
    let form = scope_form(store, &scope, metric_choice(trend, true)).await?;
    Ok(page("Changes", &scope, html! { (form) (or_why_not(steps)?) }))
}
