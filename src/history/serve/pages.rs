//! The dashboard's pages. Their links are relative, so that it works below any path of a proxy.

use super::{Asked, Failure, Server, Shared, required};
use crate::analysis::ratio;
use crate::history::timeline::Timeline;
use crate::history::{RunSet, Scope, view};
use crate::record::{Metric, USUAL_THRESHOLD};
use crate::report::html::{self, plot};
use crate::report::view::rows;
use crate::text::{printable, web_address};
use axum::extract::{Query, State};
use axum::response::{Html, IntoResponse, Response};
use clap::ValueEnum;
use maud::{Markup, html};
use url::form_urlencoded;

type Answer = Result<Response, Failure>;

const LISTED_POINTS: usize = 15;

fn page(title: &str, content: Markup) -> Response {
    let content =
        html! { nav { a href="./" { "Run sets" } " · " a href="changes" { "Changes" } } (content) };
    Html(html::page(title, content)).into_response()
}

pub fn failure(why: &str) -> Response {
    page("wasmbench", html! { p.bad { (printable(why)) } })
}

fn address(route: &str, scope: &Scope, more: &[(&str, &str)]) -> String {
    let scope = [("machine", &scope.machine), ("config", &scope.config), ("branch", &scope.branch)];
    let scope = scope.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
    format!(
        "{route}?{}",
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(more.iter().copied().chain(scope))
            .finish()
    )
}

fn run_set_address(run_set: &RunSet) -> String {
    address("run-set", &Scope::default(), &[("id", &run_set.id)])
}

/// What is stored came from whoever uploaded it, so only a web address becomes a link.
fn link(target: Option<&str>, text: &str) -> Markup {
    html! { @if let Some(url) = target.and_then(web_address) { a href=(url) { (printable(text)) } } @else { (printable(text)) } }
}

fn commit_link(server: &Server, run_set: &RunSet) -> Markup {
    let hash: String = form_urlencoded::byte_serialize(run_set.commit.as_bytes()).collect();
    link(
        server.commit_url.as_ref().map(|pattern| pattern.replace("{}", &hash)).as_deref(),
        &run_set.short_commit(),
    )
}

fn links(run_set: &RunSet) -> Markup {
    let all = [
        ("build", &run_set.links.build),
        ("log", &run_set.links.log),
        ("pull request", &run_set.links.pull_request),
    ];
    html! { @for (text, target) in all { @if target.as_deref().and_then(web_address).is_some() { (link(target.as_deref(), text)) " " } } }
}

fn metric_choice(chosen: Metric) -> Markup {
    html! { label { "Metric " select name="metric" {
        @for metric in Metric::value_variants() { option selected[*metric == chosen] { (metric.name()) } }
    } } }
}

fn scope_form(scope: &Scope, more: Markup) -> Markup {
    html! { form.controls {
        (more)
        @for (name, value) in [("branch", &scope.branch), ("config", &scope.config), ("machine", &scope.machine)] {
            label { (name) " " input name=(name) size="10" value=[value]; }
        }
        button { "Show" }
    } }
}

pub async fn home(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let scope = asked.scope();
    let listed = server.store.list(&scope).await?;
    let cases = if listed.is_empty() {
        Vec::new()
    } else {
        server.store.case_names(&server.store.settle(&scope).await?).await?
    };
    let mut grid = view::list(&listed);
    grid.headings.extend(crate::report::view::Grid::new(&["links", "base", "head"]).headings);
    let table = html::table_with(&grid, |row, column| {
        let own = &listed[row].run_set;
        let choice = |name, usual_row| html! { input type="radio" name=(name) value=(own.id) checked[row == usual_row] aria-label=(name); };
        match column {
            0 => Some(html! { a href=(run_set_address(own)) { (printable(&own.id)) } }),
            1 => Some(commit_link(&server, own)),
            8 => Some(links(own)),
            9 => Some(choice("base", 1)),
            10 => Some(choice("head", 0)),
            _ => None,
        }
    });
    Ok(page(
        "wasmbench history",
        html! {
            (scope_form(&scope, html! {}))
            h2 { "Timelines" }
            ul.names { @for case in &cases { li { a href=(address("timeline", &scope, &[("case", case)])) { (case) } } } }
            h2 { "Run sets" }
            @if listed.is_empty() { p { "There is none. Store one with " code { "wasmbench run PATH --save" } "." } } @else {
                form action="compare" { div.controls { (metric_choice(Metric::Time)) button { "Compare base and head" } } (table) }
                p { a href=(address("./", &scope, &[("last", &(4 * listed.len()).min(5000).to_string())])) { "More" } }
            }
        },
    ))
}

pub async fn run_set(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let run_set = server.store.run_set(required(&asked.id, "id")?).await?;
    let mut record = server.store.combined(&[&run_set.id]).await?;
    record.geomeans = ratio::geomeans(&record.cases);
    let content = html! { p { "Commit " (commit_link(&server, &run_set)) " " (links(&run_set)) } (html::report(&record)) };
    Ok(page(&format!("Run set {}", run_set.id), content))
}

pub async fn compare(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    Ok(page("Two run sets", html::report(&asked.comparison(&server.store).await?)))
}

pub async fn timeline(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let (case, scope) =
        (required(&asked.case, "case")?, server.store.settle(&asked.scope()).await?);
    let mut timelines =
        server.store.timelines(case, &scope, asked.metric(), USUAL_THRESHOLD).await?;
    timelines.sort_by_key(|timeline| timeline.engine == crate::record::TWIN_ENGINE);
    Ok(page(
        case,
        html! {
            (scope_form(&scope, html! { input type="hidden" name="case" value=(case); (metric_choice(asked.metric())) }))
            @for timeline in &timelines { (one_timeline(&server, timeline)) }
            @if timelines.is_empty() { p { "No run set has this metric." } }
        },
    ))
}

fn one_timeline(server: &Server, timeline: &Timeline) -> Markup {
    let figure = rows::unit_of(timeline.metric);
    let mark = |point: &crate::history::timeline::Point| plot::Mark {
        value: point.value,
        interval: point.interval,
        label: point.run_set.short_commit(),
        detail: point.value.map_or(point.status.name().into(), figure),
        link: run_set_address(&point.run_set),
    };
    let marks: Vec<plot::Mark> = timeline.points.iter().map(mark).collect();
    let steps: Vec<_> =
        timeline.changes.iter().map(|change| (change.at, rows::percent(change.ratio, 1))).collect();
    let mut grid = view::timeline(timeline, LISTED_POINTS);
    (grid.title, grid.notes) = Default::default();
    let listed = &timeline.points[timeline.points.len() - grid.rows.len()..];
    html! {
        h2 { (printable(&view::title(timeline))) }
        (plot::timeline(&marks, &steps, figure))
        @if !steps.is_empty() { (html::table(&view::changes(std::slice::from_ref(timeline)))) }
        details { summary { "The latest run sets" } (html::table_with(&grid, |row, column| match (column, &listed[row].run_set) {
            (0, own) => Some(commit_link(server, own)),
            (7, own) => Some(html! { a href=(run_set_address(own)) { (printable(&own.id)) } " " (links(own)) }),
            _ => None,
        })) }
    }
}

pub async fn changes(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let scope = server.store.settle(&asked.scope()).await?;
    let grid = view::changes(&server.store.changes(&scope, asked.metric(), USUAL_THRESHOLD).await?);
    let to_timeline = |case: &str| html! { a href=(address("timeline", &scope, &[("case", case), ("metric", asked.metric().name())])) { (case) } };
    Ok(page(
        "Changes",
        html! {
            (scope_form(&scope, metric_choice(asked.metric())))
            @if grid.rows.is_empty() { p { "No step was found." } }
            @else { (html::table_with(&grid, |row, column| (column == 0).then(|| to_timeline(&grid.rows[row][0].text)))) }
        },
    ))
}
