//! Receives a request's body within limits of size, speed and memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use crate::capacity::Quota;
use crate::refusal::{Answer, Refusal};

/// So much of a body takes no memory from its quota, so that a heartbeat or a query always gets in.
pub const UNCHARGED_BYTES: usize = 16 << 10;
/// A body has stalled if `PROGRESS_BYTES` more of it do not arrive within `PROGRESS_TIMEOUT`.
const PROGRESS_BYTES: usize = 16 << 10;
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(10);

/// Holds its memory until the last use of the bytes, which may outlast the request.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    memory: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Buffer {
    /// Memory is charged as bytes arrive, so a declared length reserves none.
    fn append(&mut self, chunk: &[u8], quota: &Quota) -> Answer<()> {
        let charged_bytes = self.memory.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let due_bytes = (self.bytes.len() + chunk.len()).saturating_sub(UNCHARGED_BYTES);
        let permit = quota.reserve_memory(due_bytes - charged_bytes)?;
        match &mut self.memory {
            Some(memory) => memory.merge(permit),
            None => self.memory = Some(permit),
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

fn check_size(byte_count: u64, max_bytes: usize) -> Answer<()> {
    if byte_count <= max_bytes as u64 {
        return Ok(());
    }
    let cause = format!("the request's body is over the limit of {max_bytes} bytes");
    Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, cause))
}

fn refuse_stalled() -> Refusal {
    let cause = format!(
        "the request's body stalled: under {PROGRESS_BYTES} bytes arrived in {} s",
        PROGRESS_TIMEOUT.as_secs()
    );
    Refusal(StatusCode::REQUEST_TIMEOUT, cause)
}

/// Returns `request` with all of its body in memory.
pub async fn receive_body(request: Request, max_bytes: usize, quota: &Quota) -> Answer<Request> {
    let (head, mut body) = request.into_parts();
    check_size(body.size_hint().lower(), max_bytes)?;
    let mut buffer = Buffer::default();
    let mut deadline = Instant::now() + PROGRESS_TIMEOUT;
    let mut expected_bytes = PROGRESS_BYTES;
    while let Some(frame) =
        timeout_at(deadline, body.frame()).await.map_err(|_| refuse_stalled())?
    {
        let chunk = frame.map_err(Refusal::bad)?.into_data().unwrap_or_default();
        check_size((buffer.bytes.len() + chunk.len()) as u64, max_bytes)?;
        buffer.append(&chunk, quota)?;
        if buffer.bytes.len() >= expected_bytes {
            deadline = Instant::now() + PROGRESS_TIMEOUT;
            expected_bytes = buffer.bytes.len() + PROGRESS_BYTES;
        }
    }
    Ok(Request::from_parts(head, Body::from(Bytes::from_owner(buffer))))
}
