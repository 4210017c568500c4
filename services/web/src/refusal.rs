//! An answer that is not a success.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub struct Refusal(pub StatusCode, pub String);

pub type Answer<T = Response> = Result<T, Refusal>;

impl Refusal {
    pub fn bad(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub fn forbidden(cause: impl ToString) -> Self {
        Self(StatusCode::FORBIDDEN, cause.to_string())
    }

    pub fn busy() -> Self {
        Self(StatusCode::TOO_MANY_REQUESTS, "the server is busy: try again shortly".into())
    }

    /// Names the record that is refused, by its index among the request's lines. Agents rely on the prefix.
    pub fn at_line(self, line_index: i64) -> Self {
        Self(self.0, format!("line {}: {}", line_index + 1, self.1))
    }
}

impl From<greenflag_runtime::Error> for Refusal {
    fn from(error: greenflag_runtime::Error) -> Self {
        tracing::warn!(%error, "a request failed");
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        greenflag_runtime::Error::backend(error).into()
    }
}

/// Goes with the response, so that a page can say it in its own way.
#[derive(Clone)]
pub struct Cause(pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response =
            (self.0, axum::Extension(Cause(self.1.clone())), Json(json!({"error": self.1})))
                .into_response();
        response.headers_mut().extend(match self.0 {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                Some((header::RETRY_AFTER, HeaderValue::from_static("1")))
            }
            _ => None,
        });
        response
    }
}
