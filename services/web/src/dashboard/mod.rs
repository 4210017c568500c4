//! Pages for people. They are made on the server, by templates that escape whatever users wrote.

mod actions;
mod builds;
mod clusters;
mod experiments;
mod fleet;
mod records;
mod session;
mod tests;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{get, post};
use greenflag_events::Topic::{Clusters, Culprits, Flakes, Fleet, Races};
use greenflag_events::limits;
use visit::page;

use crate::Api;
use crate::guard::{Guard, guard};

pub fn router(api: &Arc<Api>) -> Router<Arc<Api>> {
    let guarded = Guard {
        api: api.clone(),
        roles: crate::access::READERS,
        only_waits: false,
        max_body_bytes: limits::RECORD_BYTES,
    };
    Router::new()
        .route("/", page(&[Clusters, Culprits], builds::overview))
        .route("/build", page(&[Clusters, Culprits], builds::build))
        .route("/clusters", page(&[Clusters, Culprits], clusters::list))
        .route("/cluster", page(&[Clusters, Culprits], clusters::cluster))
        .route("/log", page(&[], clusters::log))
        .route("/grid", page(&[], tests::grid))
        .route("/test", page(&[Flakes], tests::history))
        .route("/quarantine", page(&[Flakes], tests::quarantine))
        .route("/culprits", page(&[Culprits], experiments::searches))
        .route("/culprit", page(&[Culprits], experiments::search))
        .route("/races", page(&[Races], experiments::races))
        .route("/fleet", page(&[Fleet], fleet::fleet))
        .route("/dead-letters", page(&[], records::dead_letters))
        .route("/actions", page(&[], records::actions))
        .route("/find", page(&[Clusters], records::find))
        .route("/act", post(actions::act))
        .route_layer(from_fn_with_state(guarded, guard))
        .route_layer(from_fn_with_state((), session::from_cookie))
        .route(
            "/sign-in",
            post(session::sign_in)
                .route_layer(from_fn_with_state(api.clone(), session::receive_form)),
        )
        .route(
            "/style.css",
            get(([(CONTENT_TYPE, "text/css")], include_str!("../../assets/style.css"))),
        )
        .route(
            "/live.js",
            get(([(CONTENT_TYPE, "text/javascript")], include_str!("../../assets/live.js"))),
        )
        .layer(map_response(session::finish))
}
