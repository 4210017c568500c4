//! Signing in, and what every answer to a browser carries. The cookie is the token itself, so that any
//! replica knows it, and only pages take it.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Deserialize;

use crate::Api;
use crate::body::{UNCHARGED_BYTES, receive_body};
use crate::guard::{refuse_other_sites, text};
use crate::refusal::{Answer, Cause, Refusal};

const COOKIE: &str = "greenflag";
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

#[derive(Template)]
#[template(path = "refusal.html")]
struct RefusalPage<'a> {
    cause: &'a str,
    /// Where to go after signing in, if that is what is wanted.
    back: Option<String>,
}

#[derive(Deserialize)]
pub struct Credentials {
    #[serde(default)]
    token: String,
    #[serde(default)]
    back: String,
}

/// Only to one of this server's own pages.
pub fn back_to(path: &str) -> Redirect {
    let is_own = path.starts_with('/')
        && !path[1..].starts_with(['/', '\\'])
        && path.bytes().all(|byte| byte.is_ascii_graphic());
    Redirect::to(if is_own { path } else { "/" })
}

pub async fn from_cookie(mut request: Request, next: Next) -> Response {
    let cookies = text(request.headers(), header::COOKIE).unwrap_or_default().split(';');
    let token = cookies
        .flat_map(|cookie| form_urlencoded::parse(cookie.trim().as_bytes()))
        .find(|(name, _)| name == COOKIE);
    if let Some(Ok(bearer)) =
        token.map(|(_, token)| HeaderValue::try_from(format!("Bearer {token}")))
    {
        request.headers_mut().entry(header::AUTHORIZATION).or_insert(bearer);
    }
    next.run(request).await
}

/// Anyone may send the sign-in form, so it gets no share of the server's memory.
pub async fn receive_form(State(api): State<Arc<Api>>, request: Request, next: Next) -> Answer {
    let request = receive_body(request, UNCHARGED_BYTES, &api.capacity.general).await?;
    Ok(next.run(request).await)
}

/// An empty token signs out.
pub async fn sign_in(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    Form(Credentials { token, back }): Form<Credentials>,
) -> Answer {
    refuse_other_sites(&headers)?;
    if !token.is_empty()
        && api.tokens.as_ref().and_then(|tokens| tokens.access(token.trim())).is_none()
    {
        return Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "the token is not one of the server's".into(),
        ));
    }
    let pair =
        form_urlencoded::Serializer::new(String::new()).append_pair(COOKIE, token.trim()).finish();
    let is_behind_tls_proxy =
        text(&headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
    let secure = if api.has_tls || is_behind_tls_proxy { "; Secure" } else { "" };
    let lifetime_s = if token.is_empty() { 0 } else { 30 * 24 * 3600 };
    Ok((
        [(
            header::SET_COOKIE,
            format!("{pair}; Path=/; HttpOnly; SameSite=Lax; Max-Age={lifetime_s}{secure}"),
        )],
        back_to(&back),
    )
        .into_response())
}

pub async fn finish(method: Method, uri: Uri, mut response: Response) -> Response {
    if let Some(Cause(cause)) = response.extensions().get() {
        let back = if method == Method::GET {
            uri.path_and_query().map_or("/", |it| it.as_str())
        } else {
            "/"
        };
        let page = RefusalPage {
            cause,
            back: (response.status() == StatusCode::UNAUTHORIZED).then(|| back.to_owned()),
        };
        response = (response.status(), Html(page.render().unwrap_or_default())).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, response).into_response()
}
