//! The one table of routes, from which both the router and the OpenAPI document are made.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use greenflag_events::{Topic, limits};
use schemars::{Schema, schema_for};

use crate::access::{Access, READERS, Role};
use crate::guard::{Guard, guard};
use crate::refusal::Refusal;
use crate::{Api, agents, openapi, queries, reports, topics, view};

const EVENT_BYTES: usize = 16 << 20;
const REPORT_BYTES: usize = 32 << 20;
const ANYONE: &[Role] = &[Role::Read, Role::Submit, Role::Agent, Role::Operate];

/// What a request or an answer carries.
#[derive(Clone)]
pub enum Content {
    Nothing,
    Event(Topic),
    /// Of the topic in the path.
    EventLines,
    Json(Schema),
    Report,
}

#[derive(Clone)]
pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub roles: &'static [Role],
    /// What `{topic}` may be.
    pub topics: &'static [Topic],
    pub query: Option<Schema>,
    pub takes: Content,
    pub gives: Content,
    pub max_bytes: usize,
    only_waits: bool,
    handler: MethodRouter<Arc<Api>>,
}

fn routes() -> Vec<Route> {
    let route = |method, path, summary, handler| Route {
        method,
        path,
        summary,
        roles: READERS,
        topics: &[],
        query: None,
        takes: Content::Nothing,
        gives: Content::Nothing,
        max_bytes: limits::RECORD_BYTES,
        only_waits: false,
        handler,
    };
    let object = |properties| {
        Content::Json(schemars::json_schema!({"type": "object", "properties": properties}))
    };
    let count = || serde_json::json!({"type": "integer"});
    vec![
        Route {
            roles: &[Role::Submit, Role::Agent, Role::Operate],
            topics: &Topic::INPUTS,
            query: Some(schema_for!(topics::Sending)),
            takes: Content::EventLines,
            gives: object(serde_json::json!({"accepted": count()})),
            max_bytes: EVENT_BYTES,
            ..route(
                "post",
                "/v1/topics/{topic}",
                "Append events, durably. Invalid ones become dead letters.",
                post(topics::send),
            )
        },
        Route {
            topics: Topic::ALL,
            query: Some(schema_for!(topics::Reading)),
            gives: Content::EventLines,
            ..route(
                "get",
                "/v1/topics/{topic}",
                "Read about 4 MB of a topic. A Greenflag-More header says that there is more.",
                get(topics::read),
            )
        },
        route(
            "post",
            "/v1/settle",
            "Wait until the services have processed everything sent so far.",
            post(topics::settle),
        ),
        Route {
            roles: &[Role::Submit],
            query: Some(schema_for!(reports::Uploading)),
            takes: Content::Report,
            gives: object(
                serde_json::json!({"format": {"type": "string"}, "passed": count(), "failed": count(), "skipped": count(), "infra": count()}),
            ),
            max_bytes: REPORT_BYTES,
            ..route(
                "post",
                "/v1/reports",
                "Upload a test report, gzipped or not, and wait until it is processed.",
                post(reports::upload),
            )
        },
        Route {
            roles: &[Role::Operate],
            takes: Content::Event(Topic::Commands),
            ..route(
                "post",
                "/v1/commands",
                "Send an operator's command and wait: 204 if it is applied, 200 with its result if it changes nothing.",
                post(topics::command),
            )
        },
        Route {
            query: Some(schema_for!(queries::Awaited)),
            gives: Content::Event(Topic::Verdicts),
            only_waits: true,
            ..route(
                "get",
                "/v1/verdict",
                "A build's latest verdict. One that is unheard of is pending at revision 0.",
                get(queries::verdict),
            )
        },
        Route {
            topics: &view::TOPICS,
            query: Some(schema_for!(queries::Paging)),
            gives: object(
                serde_json::json!({"items": {"type": "array"}, "next": {"type": ["string", "null"]}}),
            ),
            ..route(
                "get",
                "/v1/current/{topic}",
                "A page of the latest event of each entity, in the order of their keys.",
                get(queries::page),
            )
        },
        Route {
            topics: &view::TOPICS,
            takes: Content::Json(schema_for!(queries::Keys)),
            gives: Content::EventLines,
            ..route(
                "post",
                "/v1/current/{topic}",
                "The latest event of each of some entities.",
                post(queries::look_up),
            )
        },
        Route {
            roles: &[Role::Agent],
            query: Some(schema_for!(agents::Polling)),
            gives: Content::Event(Topic::Assignments),
            only_waits: true,
            ..route(
                "get",
                "/v1/assignment",
                "A bench's latest assignment event, or 204 if there is no new one.",
                get(agents::assignment),
            )
        },
    ]
}

pub fn router(api: Arc<Api>, metrics: MethodRouter) -> Router {
    let guarded = |roles, only_waits, max_body_bytes| {
        from_fn_with_state(Guard { api: api.clone(), roles, only_waits, max_body_bytes }, guard)
    };
    let document = Json(openapi::document(&routes()));
    let mut router =
        Router::new().route("/v1/openapi.json", get(document).layer(guarded(ANYONE, true, 0)));
    for Route { path, roles, max_bytes, only_waits, handler, .. } in routes() {
        router = router.route(
            path,
            handler
                .route_layer(DefaultBodyLimit::disable())
                .route_layer(guarded(roles, only_waits, max_bytes)),
        );
    }
    let for_all_projects =
        async |Extension(access): Extension<Arc<Access>>, request: Request, next: Next| {
            access.require_fleet()?;
            Ok::<_, Refusal>(next.run(request).await)
        };
    let metrics =
        metrics.route_layer(from_fn(for_all_projects)).route_layer(guarded(READERS, true, 0));
    let unknown = async || {
        Refusal(StatusCode::NOT_FOUND, "no such route: /v1/openapi.json lists them".into())
    };
    router
        .merge(crate::dashboard::router(&api))
        .with_state(api)
        .route("/metrics", metrics)
        .fallback(unknown)
}
