//! Divides the server's capacity between kinds of request, so that none can starve another.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use greenflag_events::limits;
use greenflag_http::AGENT_REQUEST_BYTES;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::access::{Access, Role};
use crate::refusal::{Answer, Refusal};

const MAX_WORKERS: usize = 32;
const MAX_GENERAL_REQUESTS: usize = 2000;
const MAX_LONG_POLLS: usize = 10_000;
const GENERAL_MEMORY_BYTES: usize = 256 << 20;
const AGENT_MEMORY_BYTES: usize = 64 << 20;
const WORKER_TIMEOUT: Duration = Duration::from_secs(5);
const AGENT_PATHS: [&str; 3] = ["/v1/topics/benches", "/v1/topics/logs", "/v1/topics/results"];

/// What one kind of request may use.
pub struct Quota {
    /// From the arrival of a request's head.
    requests: Semaphore,
    /// From the arrival of all of its body, so that a slow sender holds none.
    workers: Semaphore,
    /// One permit for each byte of a body.
    memory: Arc<Semaphore>,
}

impl Quota {
    fn new(request_count: usize, worker_count: usize, memory_bytes: usize) -> Self {
        Self {
            requests: Semaphore::new(request_count),
            workers: Semaphore::new(worker_count),
            memory: Arc::new(Semaphore::new(memory_bytes)),
        }
    }

    pub fn admit_request(&self) -> Answer<SemaphorePermit<'_>> {
        self.requests.try_acquire().map_err(|_| Refusal::busy())
    }

    /// It never waits, since bodies that each hold a part of the memory would wait for each other.
    pub fn reserve_memory(&self, byte_count: usize) -> Answer<OwnedSemaphorePermit> {
        self.memory.clone().try_acquire_many_owned(byte_count as u32).map_err(|_| Refusal::busy())
    }

    pub async fn acquire_worker(&self) -> Answer<SemaphorePermit<'_>> {
        match tokio::time::timeout(WORKER_TIMEOUT, self.workers.acquire()).await {
            Ok(Ok(worker)) => Ok(worker),
            _ => Err(Refusal::busy()),
        }
    }
}

pub struct Capacity {
    pub general: Quota,
    /// For heartbeats, results and logs, whose delay would let leases expire.
    agents: Quota,
    pub long_polls: Quota,
}

impl Capacity {
    pub fn new() -> Self {
        Self {
            general: Quota::new(MAX_GENERAL_REQUESTS, MAX_WORKERS, GENERAL_MEMORY_BYTES),
            agents: Quota::new(limits::BENCHES, MAX_WORKERS, AGENT_MEMORY_BYTES),
            long_polls: Quota::new(MAX_LONG_POLLS, MAX_LONG_POLLS, 0),
        }
    }

    /// For a request that is no long poll. Size tells agents from bulk uploads where both use one token, or none.
    pub fn select_quota(&self, request: &Request, access: &Access) -> &Quota {
        let declared_bytes = request.body().size_hint().exact();
        let is_small =
            declared_bytes.is_some_and(|bytes| (1..=AGENT_REQUEST_BYTES as u64).contains(&bytes));
        let is_agent = access.has(Role::Agent) && AGENT_PATHS.contains(&request.uri().path());
        if is_agent && is_small { &self.agents } else { &self.general }
    }
}
