//! What the dashboard's pages share. Links are relative, so that it works below any path of a proxy.

use super::Server;
use crate::history::query::NO_BRANCH;
use crate::history::{RunSet, Scope, Store, Trend};
use crate::report::html;
use crate::text::{printable, web_address};
use anyhow::Result;
use axum::response::{Html, IntoResponse, Response};
use clap::ValueEnum;
use maud::{Markup, html};
use std::collections::BTreeSet;
use url::form_urlencoded;

/// The form offers the branches, configurations and machines of so many run sets.
const OFFERED_RUN_SETS: u16 = 1000;

pub fn page(title: &str, scope: &Scope, content: Markup) -> Response {
    // A page may be about one configuration or branch that nobody has asked to stay with.
    let scope = &Scope { machine: scope.machine.clone(), ..Scope::default() };
    let content = html! {
        nav { a href=(address("./", scope, &[])) { "Overview" } " · " a href=(address("changes", scope, &[])) { "Changes" } }
        (content)
    };
    Html(html::page(title, content)).into_response()
}

/// `path` is the one that was asked for.
pub fn failure(why: &str, path: &str) -> Response {
    let top = format!("./{}", "../".repeat(path.matches('/').count().saturating_sub(1)));
    let content =
        html! { nav { a href=(top) { "Overview" } } p.bad { (html::prose(&printable(why))) } };
    Html(html::page("wasmbench", content)).into_response()
}

/// Only a branch can be empty, and in a form that would mean any.
pub fn named(value: &str) -> &str {
    if value.is_empty() { NO_BRANCH } else { value }
}

pub fn address(route: &str, scope: &Scope, more: &[(&str, &str)]) -> String {
    let scope = [("machine", &scope.machine), ("config", &scope.config), ("branch", &scope.branch)];
    let scope =
        scope.into_iter().filter_map(|(name, value)| Some((name, named(value.as_deref()?))));
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!("{route}?{}", query.extend_pairs(more.iter().copied().chain(scope)).finish())
}

pub fn run_set_address(run_set: &RunSet, scope: &Scope) -> String {
    address("run-set", scope, &[("id", &run_set.id)])
}

pub fn comparison_address([base, head]: [&RunSet; 2], trend: Trend, scope: &Scope) -> String {
    let metric = trend.metric().name();
    address("compare", scope, &[("base", &base.id), ("head", &head.id), ("metric", metric)])
}

/// The choices that led to a run set's page, with its own in place of those left open.
pub fn scope_of(run_set: &RunSet, chosen: &Scope) -> Scope {
    Scope {
        branch: Some(run_set.branch.clone()),
        config: Some(run_set.config.clone()),
        machine: chosen.machine.clone(),
        last: None,
    }
}

/// What is stored came from whoever uploaded it, so only a web address becomes a link.
fn link(target: Option<&str>, text: &str) -> Markup {
    html! { @if let Some(url) = target.and_then(web_address) { a href=(url) { (printable(text)) } } @else { (printable(text)) } }
}

pub fn commit_link(server: &Server, run_set: &RunSet) -> Markup {
    let hash: String = form_urlencoded::byte_serialize(run_set.commit.as_bytes()).collect();
    link(
        server.commit_url.as_ref().map(|pattern| pattern.replace("{}", &hash)).as_deref(),
        &run_set.short_commit(),
    )
}

pub fn links(run_set: &RunSet) -> Markup {
    let all = [
        ("build", &run_set.links.build),
        ("log", &run_set.links.log),
        ("pull request", &run_set.links.pull_request),
    ];
    html! { @for (text, target) in all { @if target.as_deref().and_then(web_address).is_some() { (link(target.as_deref(), text)) " " } } }
}

pub fn metric_choice(chosen: Trend, has_ratios: bool) -> Markup {
    let offered = Trend::value_variants().iter().filter(|own| has_ratios || !own.is_ratio());
    html! { label { "metric " select name="metric" {
        @for trend in offered { option selected[*trend == chosen] { (trend.name()) } }
    } } }
}

pub fn hidden_scope(scope: &Scope) -> Markup {
    html! { @for (name, value) in [("branch", &scope.branch), ("config", &scope.config), ("machine", &scope.machine)] {
        @if let Some(value) = value { input type="hidden" name=(name) value=(named(value)); }
    } }
}

/// Offers what the stored run sets have. `more` comes first in it.
pub async fn scope_form(store: &Store, scope: &Scope, more: Markup) -> Result<Markup> {
    let all = store.run_sets(&Scope { last: Some(OFFERED_RUN_SETS), ..Scope::default() }).await?;
    let choice = |name: &str, chosen: &Option<String>, of: fn(&RunSet) -> &String| {
        let offered: BTreeSet<&str> =
            all.iter().map(of).chain(chosen).map(|value| named(value)).collect();
        html! { label { (name) " " select name=(name) {
            option value="" { "any" }
            @for own in offered { option value=(own) selected[chosen.as_deref().map(named) == Some(own)] { (printable(own)) } }
        } } }
    };
    Ok(html! { form.controls {
        (more)
        (choice("branch", &scope.branch, |own| &own.branch))
        (choice("config", &scope.config, |own| &own.config))
        (choice("machine", &scope.machine, |own| &own.machine))
        button { "Show" }
    } })
}
