//! The HTTP API and the dashboard. It reaches the services only through the public topics, so it is the same on every
//! backend and any replica can serve any request.

mod access;
mod agents;
mod answers;
mod archive;
mod body;
mod capacity;
mod dashboard;
mod guard;
mod leases;
mod openapi;
mod pool;
mod queries;
mod refusal;
mod reports;
mod routes;
mod tokens;
mod topics;
mod view;

use std::sync::Arc;

use axum::Router;
use greenflag_runtime::{Connect, Result};

pub use tokens::Tokens;

use capacity::Capacity;
use pool::Pool;
use view::View;

struct Api {
    /// Without them, only programs on this machine get in.
    tokens: Option<Tokens>,
    pool: Pool,
    view: View,
    archive: archive::Archive,
    capacity: Capacity,
    has_tls: bool,
}

/// `index` is a folder for the dashboard. `metrics` names projects, so it is guarded like the API's own routes.
pub fn router(
    connect: Connect,
    tokens: Option<Tokens>,
    has_tls: bool,
    index: &std::path::Path,
    metrics: axum::routing::MethodRouter,
) -> Result<Router> {
    Ok(routes::router(
        Arc::new(Api {
            tokens,
            archive: archive::Archive::open(index, connect.clone())?,
            pool: Pool::new(connect),
            view: View::new()?,
            capacity: Capacity::new(),
            has_tls,
        }),
        metrics,
    ))
}
