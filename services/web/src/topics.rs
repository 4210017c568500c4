//! Events in and out, as JSON Lines.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse};
use axum::{Extension, Json};
use greenflag_events::{Command, CommandHeader, CommandOutcome, CommandResult, Topic, decode};
use greenflag_runtime::{Cursor, records_in};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::Api;
use crate::access::Access;
use crate::answers::check_answer;
use crate::refusal::{Answer, Refusal};

const PAGE_BYTES: usize = 4 << 20;
pub const JSON_LINES: (header::HeaderName, &str) = (header::CONTENT_TYPE, "application/x-ndjson");

pub fn topic_among(name: &str, topics: &[Topic]) -> Answer<Topic> {
    let names = || topics.iter().map(|topic| topic.name()).collect::<Vec<_>>().join(", ");
    let found = name.parse().ok().filter(|topic| topics.contains(topic));
    found.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("the topics here are {}", names())))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sending {
    /// Events that are sent with one key stay in order.
    key: Option<String>,
}

/// Stores an agent's results or logs, if each of them answers a lease.
async fn send_answers(
    api: Arc<Api>,
    access: Arc<Access>,
    topic: Topic,
    key: Option<String>,
    lines: Bytes,
) -> Answer {
    api.view.refresh(Topic::Assignments, &api.pool).await?;
    let shared = api.clone();
    let checked_and_stored = api.pool.with(move |client| {
        let mut records = Vec::new();
        for (line, record) in records_in(&lines) {
            match check_answer(&shared.view, &access, topic, record) {
                Ok(record) => records.push(record),
                Err(refusal) => return Ok(Err(refusal.at_line(line))),
            }
        }
        client.publish(topic, key.as_deref(), &records.join(&b'\n'))?;
        Ok(Ok(records.len()))
    });
    Ok(Json(json!({"accepted": checked_and_stored.await??})).into_response())
}

pub async fn send(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Path(topic): Path<String>,
    Query(Sending { key }): Query<Sending>,
    lines: Bytes,
) -> Answer {
    let topic = topic_among(&topic, &Topic::INPUTS)?;
    if access.needs_lease(topic) {
        return send_answers(api, access, topic, key, lines).await;
    }
    let checked_and_stored = api.pool.with(move |client| {
        let check = |(line, record)| access.may_send(topic, record).map_err(|it| it.at_line(line));
        match records_in(&lines).try_for_each(check) {
            Ok(()) if topic == Topic::Commands => {
                let signed: Vec<Vec<u8>> = records_in(&lines)
                    .map(|(_, line)| greenflag_upload::signed(line, &access.name))
                    .collect();
                client
                    .publish(topic, key.as_deref(), &signed.join(&b'\n'))
                    .map(|()| Ok(signed.len()))
            }
            Ok(()) => client
                .publish(topic, key.as_deref(), &lines)
                .map(|()| Ok(records_in(&lines).count())),
            Err(refusal) => Ok(Err(refusal)),
        }
    });
    Ok(Json(json!({"accepted": checked_and_stored.await??})).into_response())
}

pub async fn command(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    body: Bytes,
) -> Answer {
    let command = decode(&body).map_err(Refusal::bad)?;
    let result = execute_command(&api, &access, &command, CommandHeader::parse(&body).id).await?;
    Ok(match result.outcome {
        CommandOutcome::Applied => StatusCode::NO_CONTENT.into_response(),
        _ => Json(result).into_response(),
    })
}

/// Fails if the services refuse `command`.
pub async fn execute_command(
    api: &Api,
    access: &Access,
    command: &Command,
    id: Option<String>,
) -> Answer<CommandResult> {
    greenflag_events::Input::validate(command).map_err(Refusal::bad)?;
    let record = greenflag_upload::encode_command(command, id, &access.name);
    access.may_send(Topic::Commands, &record)?;
    let result =
        api.pool.with(move |client| greenflag_upload::send_command(client, &record)).await?;
    if result.outcome == CommandOutcome::Refused {
        return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, result.message));
    }
    Ok(result)
}

pub async fn settle(State(api): State<Arc<Api>>) -> Answer<StatusCode> {
    Ok(api.pool.with(|client| client.settle()).await.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// The last answer's Greenflag-Cursor header, or "end" for nothing but that header. From the start by default.
    #[serde(default)]
    after: String,
    /// Stop after about so many.
    bytes: Option<usize>,
}

pub async fn read(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Path(topic): Path<String>,
    Query(Reading { after, bytes }): Query<Reading>,
) -> Answer {
    let topic = topic_among(&topic, Topic::ALL)?;
    let start = (after != "end")
        .then(|| Cursor::parse(&after).ok_or(Refusal::bad("after: not a cursor")))
        .transpose()?;
    let page = api.pool.with(move |client| {
        let Some(mut cursor): Option<Cursor> = start else {
            return Ok((Vec::new(), client.end(topic)?, false));
        };
        let mut lines = Vec::new();
        let has_more = client.read_some(
            topic,
            &mut cursor,
            bytes.unwrap_or(PAGE_BYTES).clamp(1, PAGE_BYTES),
            &mut |record| {
                if access.may_see(topic, record) {
                    // A Kafka record may span lines, and in JSON a line end is only a space.
                    lines.extend(
                        record
                            .iter()
                            .map(|&byte| if byte == b'\n' { b' ' } else { byte })
                            .chain(*b"\n"),
                    );
                }
                Ok(())
            },
        )?;
        Ok((lines, cursor, has_more))
    });
    let (lines, cursor, has_more) = page.await?;
    Ok((
        [JSON_LINES],
        [("greenflag-cursor", cursor.to_string())],
        AppendHeaders(has_more.then_some(("greenflag-more", "true"))),
        lines,
    )
        .into_response())
}
