//! What stands before every route: who is calling, whether there is room, and for how long.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Api;
use crate::access::{Access, Role};
use crate::body::receive_body;
use crate::refusal::{Answer, Refusal};

/// Past the time after which a service that makes no progress is named.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(75);
const REFUSAL_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Guard {
    pub api: Arc<Api>,
    /// The caller needs one of them.
    pub roles: &'static [Role],
    pub only_waits: bool,
    pub max_body_bytes: usize,
}

pub fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A page on any website can make the browser send requests here, cookies and all.
pub fn refuse_other_sites(headers: &HeaderMap) -> Answer<()> {
    let is_own = |origin: &HeaderValue| {
        let host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
        host.is_some() && host == text(headers, header::HOST)
    };
    headers.get(header::ORIGIN).is_none_or(is_own).then_some(()).ok_or_else(|| Refusal::forbidden("the request came from another website, or through a proxy that changes the Host header"))
}

/// Another website can point its own host name at loopback.
fn is_from_this_machine(headers: &HeaderMap) -> bool {
    let host = text(headers, header::HOST).map(str::parse::<Authority>);
    host.is_none_or(|host| host.is_ok_and(|host| greenflag_http::is_loopback(host.host())))
}

fn identify(api: &Api, headers: &HeaderMap) -> Answer<Arc<Access>> {
    refuse_other_sites(headers)?;
    let Some(tokens) = &api.tokens else {
        let refusal = || {
            Refusal::forbidden(
                "without tokens, the server answers only those who call it as localhost",
            )
        };
        return is_from_this_machine(headers)
            .then(|| Arc::new(Access::unlimited()))
            .ok_or_else(refusal);
    };
    let credentials = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let secret = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, secret)| secret.trim());
    let cause = if secret.is_some() {
        "the token is not one of the server's"
    } else {
        "a token is needed: set GREENFLAG_TOKEN, or send it as a bearer"
    };
    secret
        .and_then(|secret| tokens.access(secret))
        .ok_or_else(|| Refusal(StatusCode::UNAUTHORIZED, cause.into()))
}

pub async fn guard(
    State(Guard { api, roles, only_waits, max_body_bytes }): State<Guard>,
    mut request: Request,
    next: Next,
) -> Answer {
    let access = identify(&api, request.headers())?;
    access.require(roles)?;
    let quota = if only_waits {
        &api.capacity.long_polls
    } else {
        api.capacity.select_quota(&request, &access)
    };
    request.extensions_mut().insert(access);
    let _admission = quota.admit_request()?;
    let handling = async {
        let request = receive_body(request, max_body_bytes, quota).await?;
        let _worker = quota.acquire_worker().await?;
        Ok::<_, Refusal>(next.run(request).await)
    };
    let late = |_| {
        Refusal(
            StatusCode::GATEWAY_TIMEOUT,
            format!("the request took more than {} s", REQUEST_TIMEOUT.as_secs()),
        )
    };
    let response = tokio::time::timeout(REQUEST_TIMEOUT, handling).await.map_err(late)??;
    let mut response = in_json(response).await;
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// axum refuses a bad query in plain text.
async fn in_json(response: Response) -> Response {
    let is_plain = text(response.headers(), header::CONTENT_TYPE)
        .is_some_and(|kind| kind.starts_with("text/plain"));
    if !is_plain || response.status().is_success() {
        return response;
    }
    let (status, body) =
        (response.status(), axum::body::to_bytes(response.into_body(), REFUSAL_BYTES).await);
    Refusal(status, String::from_utf8_lossy(&body.unwrap_or_default()).into()).into_response()
}
