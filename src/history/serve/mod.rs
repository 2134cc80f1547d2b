//! `serve`: the dashboard and its JSON API.

mod api;
mod guard;
mod layout;
mod pages;

pub use guard::{Access, is_loopback};

use super::{Refusal, Scope, Store, Trend};
use crate::analysis::stored;
use crate::limits::Limit;
use crate::os::interrupt;
use crate::record::Record;
use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use serde::Deserialize;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub struct Server {
    pub store: Store,
    pub access: Access,
    /// With `{}` for the hash.
    pub commit_url: Option<String>,
    /// Hears of faults on our side.
    pub complain: fn(&str),
}

type Shared = axum::extract::State<Arc<Server>>;

/// Serves until it is interrupted. `ready` hears where.
pub async fn serve(
    server: Server,
    address: SocketAddr,
    ready: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let server = Arc::new(server);
    let routes = Router::new()
        .route("/", get(pages::home))
        .route("/run-set", get(pages::run_set))
        .route("/timeline", get(pages::timeline))
        .route("/changes", get(pages::changes))
        .route("/compare", get(pages::compare))
        .route("/api/run-sets", get(api::run_sets))
        .route("/api/run-sets/{id}", get(api::run_set))
        .route("/api/timeline", get(api::timeline))
        .route("/api/changes", get(api::changes))
        .route("/api/compare", get(api::compare))
        .route("/api/records", post(api::save))
        .layer(DefaultBodyLimit::max(Limit::Request.get() as usize))
        .layer(middleware::from_fn_with_state(Arc::clone(&server), guard::guard))
        .with_state(server);
    ready(listener.local_addr()?)?;
    let interrupted = async {
        while !interrupt::requested() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    // A write that is cut short here was never acknowledged, and is rolled back.
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => Ok(served?),
        () = interrupted => Ok(()),
    }
}

/// Every parameter that a route can have.
#[derive(Deserialize)]
struct Asked {
    id: Option<String>,
    case: Option<String>,
    base: Option<String>,
    head: Option<String>,
    run_set: Option<String>,
    metric: Option<Trend>,
    machine: Option<String>,
    config: Option<String>,
    branch: Option<String>,
    last: Option<u16>,
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, Refusal> {
    value.as_deref().ok_or_else(|| Refusal(format!("the parameter `{name}` is missing")))
}

impl Asked {
    /// A form sends its empty fields too.
    fn scope(&self) -> Scope {
        let [machine, config, branch] = [&self.machine, &self.config, &self.branch]
            .map(|own| own.clone().filter(|text| !text.is_empty()));
        // Finding steps takes time that grows with the square of this.
        Scope { machine, config, branch, last: self.last.map(|last| last.min(5000)) }
    }

    fn trend(&self) -> Trend {
        self.metric.unwrap_or(Trend::TIME)
    }

    async fn comparison(&self, store: &Store) -> Result<Record> {
        let Trend::Of(metric) = self.trend() else {
            let why = "only a timeline has ratios to the twin; compare `time` or `memory`";
            return Err(Refusal(why.into()).into());
        };
        let base = store.combined(&[required(&self.base, "base")?]).await?;
        let head = store.combined(&[required(&self.head, "head")?]).await?;
        Ok(stored::compare_whole(&base, &head, metric))
    }
}

/// A status and what to say. The guard gives it the form that the route's client expects.
#[derive(Clone)]
struct Failure(StatusCode, String);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = if error.is::<Refusal>() {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Self(status, format!("{error:#}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, axum::Extension(self)).into_response()
    }
}
