//! The current state of builds, clusters, searches and benches.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use greenflag_events::{Decision, Topic, Verdict, to_json};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::Access;
use crate::refusal::{Answer, Refusal};
use crate::topics::{JSON_LINES, topic_among};
use crate::{Api, view};

const LONGEST_WAIT_S: f64 = 50.0;
const USUAL_PAGE: usize = 100;
const LONGEST_PAGE: usize = 1000;
const MOST_KEYS: usize = 200;

pub fn json(body: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn patience(wait_s: Option<f64>) -> Answer<Duration> {
    let seconds =
        Some(wait_s.unwrap_or(0.0)).filter(|seconds| (0.0..=LONGEST_WAIT_S).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or(Refusal::bad(format!("wait_s: must be from 0 to {LONGEST_WAIT_S}")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    project: Option<String>,
    /// From 1 to 1,000. 100 by default.
    limit: Option<usize>,
    /// The last answer's `next`.
    #[serde(default)]
    after: String,
}

pub async fn page(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Path(topic): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer {
    let topic = topic_among(&topic, &view::TOPICS)?;
    let most =
        Some(paging.limit.unwrap_or(USUAL_PAGE)).filter(|most| (1..=LONGEST_PAGE).contains(most));
    let most = most.ok_or(Refusal::bad(format!("limit: must be from 1 to {LONGEST_PAGE}")))?;
    paging.project.iter().try_for_each(|project| access.require_project(project))?;
    api.view.refresh(topic, &api.pool).await?;
    let (events, next) =
        api.view.page(topic, paging.project.as_deref(), &paging.after, most, |project| {
            access.covers(project)
        })?;
    Ok(json(
        [&b"{\"items\":["[..], &events.join(&b','), b"],\"next\":", &to_json(&next), b"}"].concat(),
    ))
}

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// Up to 200 record keys.
    keys: Vec<String>,
}

pub async fn look_up(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Path(topic): Path<String>,
    body: Bytes,
) -> Answer {
    let topic = topic_among(&topic, &view::TOPICS)?;
    let Keys { keys } = serde_json::from_slice(&body).map_err(Refusal::bad)?;
    if keys.len() > MOST_KEYS {
        return Err(Refusal::bad(format!("keys: over the limit of {MOST_KEYS}")));
    }
    // A refusal must not depend on whether the entity exists, or it would tell.
    keys.iter()
        .filter_map(|key| topic.project_of_key(key))
        .try_for_each(|project| access.require_project(&project))?;
    api.view.refresh(topic, &api.pool).await?;
    let mut lines = Vec::new();
    for key in keys {
        let visible = api
            .view
            .get(topic, &key)?
            .filter(|(project, _)| project.as_ref().is_none_or(|it| access.covers(it)));
        lines.extend(visible.into_iter().flat_map(|(_, event)| event.into_iter().chain(*b"\n")));
    }
    Ok(([JSON_LINES], lines).into_response())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Awaited {
    project: String,
    build: String,
    /// Wait up to this many seconds, 50 at most, while the verdict is pending.
    wait_s: Option<f64>,
}

pub async fn verdict(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Query(Awaited { project, build, wait_s }): Query<Awaited>,
) -> Answer {
    access.require_project(&project)?;
    let is_decided = |event: &[u8]| {
        serde_json::from_slice(event).is_ok_and(|it: Verdict| it.verdict != Decision::Pending)
    };
    let event = api
        .view
        .wait_for(
            Topic::Verdicts,
            &Verdict::key_of(&project, &build),
            patience(wait_s)?,
            &api.pool,
            is_decided,
        )
        .await?;
    Ok(json(event.unwrap_or_else(|| to_json(&Verdict::unheard_of(&project, &build)))))
}
