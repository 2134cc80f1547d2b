//! The JSON routes, as `docs/history.md` gives them.

use super::{Asked, Failure, Shared, required};
use crate::history::archive;
use crate::record::USUAL_THRESHOLD;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

type Answer = Result<Response, Failure>;

pub fn json(value: &impl serde::Serialize) -> Response {
    ([(CONTENT_TYPE, "application/json")], serde_json::to_string(value).unwrap_or_default())
        .into_response()
}

pub async fn run_sets(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    Ok(json(&server.store.list(&asked.scope()).await?))
}

pub async fn run_set(State(server): Shared, Path(id): Path<String>) -> Answer {
    Ok(json(&archive::line(&server.store, &id).await?))
}

pub async fn timeline(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let scope = server.store.settle(&asked.scope()).await?;
    Ok(json(
        &server
            .store
            .timelines(required(&asked.case, "case")?, &scope, &[asked.trend()], USUAL_THRESHOLD)
            .await?,
    ))
}

pub async fn changes(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    let mut all =
        server.store.all_timelines(&asked.scope(), &[asked.trend()], USUAL_THRESHOLD).await?;
    all.retain(|timeline| !timeline.changes.is_empty());
    Ok(json(&all))
}

pub async fn compare(State(server): Shared, Query(asked): Query<Asked>) -> Answer {
    Ok(json(&asked.comparison(&server.store).await?))
}

pub async fn save(State(server): Shared, Query(asked): Query<Asked>, body: String) -> Answer {
    let saved = server.store.save(&body, asked.run_set.as_deref()).await?;
    Ok((if saved.is_new { StatusCode::CREATED } else { StatusCode::OK }, json(&saved))
        .into_response())
}
