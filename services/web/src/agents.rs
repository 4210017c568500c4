//! How an agent learns what its bench should be doing.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use greenflag_events::{Assignment, Digest, Topic};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Api;
use crate::access::Access;
use crate::queries::{json, patience};
use crate::refusal::Answer;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Polling {
    bench: String,
    /// The `event_id` that the agent has already.
    after: Option<Digest>,
    /// Wait up to this many seconds, 50 at most, for another.
    wait_s: Option<f64>,
}

pub async fn assignment(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Query(Polling { bench, after, wait_s }): Query<Polling>,
) -> Answer {
    access.require_bench(&bench)?;
    let is_news = |event: &[u8]| {
        serde_json::from_slice(event).is_ok_and(|it: Assignment| Some(it.event_id) != after)
    };
    let event = api
        .view
        .wait_for(Topic::Assignments, &bench, patience(wait_s)?, &api.pool, is_news)
        .await?;
    Ok(event.filter(|event| is_news(event)).map_or(StatusCode::NO_CONTENT.into_response(), json))
}
