//! Works for the scheduler on one bench. It runs only the commands in its own configuration: what the
//! server sends reaches them as variables, and never as code.

mod config;
mod outcome;
mod spool;
mod upload;
mod work;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use greenflag_events::{Assignment, Bench, Digest, LeaseChange, Topic, to_json};
use greenflag_http::Server;
use greenflag_runtime::Client;
use tokio::sync::watch;

pub use config::Config;

use spool::Spool;
use work::Workbench;

const LONG_POLL: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// Says once that the server is away, and once that it is back.
struct Link {
    what: &'static str,
    retry: Duration,
    trouble: Option<String>,
}

impl Link {
    /// After a failure it pauses, so that the caller can simply try again.
    fn check<T>(&mut self, outcome: Result<T, impl ToString>) -> Option<T> {
        let trouble = outcome.as_ref().err().map(ToString::to_string);
        match &trouble {
            Some(error) if trouble != self.trouble => {
                tracing::warn!(error, "cannot {}, and will keep trying", self.what)
            }
            None if self.trouble.is_some() => tracing::info!("can {} again", self.what),
            _ => {}
        }
        thread::sleep(if trouble.is_some() { self.retry } else { Duration::ZERO });
        self.trouble = trouble;
        outcome.ok()
    }
}

fn register(server: &mut Server, bench: &Bench) -> greenflag_runtime::Result<()> {
    server.publish(Topic::Benches, Some(&bench.name), &to_json(bench))
}

/// Until SIGINT or SIGTERM.
pub fn run(config: Config, server: Server) -> Result<()> {
    let spool =
        Arc::new(Spool::open(&config.state).with_context(|| config.state.display().to_string())?);
    let agent = Some(spool.agent_id(&config.bench)?);
    let (mut server, bench, beat) =
        (server.without_retries(), Bench { agent, ..config.bench.clone() }, config.heartbeat);
    // A wrong token is a mistake to report, where an absent server is one to wait for.
    if let Err(refusal) =
        server.request("topics/benches", &[("key", &bench.name)], Some(&to_json(&bench)))
        && matches!(refusal.status, Some(401 | 403 | 404))
    {
        return Err(refusal.into());
    }
    let link = |what| Link { what, retry: beat.min(LONGEST_RETRY), trouble: None };
    let (orders, wanted) = watch::channel(None::<Assignment>);
    let (stop, stopping) = std::sync::mpsc::channel::<()>();

    let (mut own, mut heart, beating) = (server.clone(), link("send heartbeats"), bench.clone());
    let heartbeats = thread::spawn(move || {
        let mut is_heard = false;
        while stopping.recv_timeout(if is_heard { beat } else { Duration::ZERO })
            == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
        {
            is_heard = heart.check(register(&mut own, &beating)).is_some();
        }
    });
    let (own, mut polls, name) = (server.clone(), link("ask for work"), bench.name.clone());
    thread::spawn(move || {
        while !orders.is_closed() {
            let after = orders.borrow().as_ref().map(|known| known.event_id);
            polls
                .check(own.assignment(&name, after, LONG_POLL))
                .flatten()
                .map(|news| orders.send_replace(Some(news)));
        }
    });
    let (own, mut uploads, waiting) = (server.clone(), link("upload results"), spool.clone());
    thread::spawn(move || {
        loop {
            uploads
                .check(waiting.upload(&own).map_err(|error| format!("{error:#}")))
                .inspect(|()| waiting.await_more());
        }
    });

    tracing::info!(bench = bench.name, "ready for work");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let interruption = greenflag_process::interruption()?;
        tokio::select! {
            () = interruption => Ok(()),
            outcome = work(Workbench::new(config), agent, wanted, &spool) => outcome,
        }
    });
    // The last heartbeat must not come after the farewell.
    drop((runtime, stop));
    let _ = heartbeats.join();
    if spool.upload(&server).is_err()
        || register(&mut server, &Bench { offline: true, ..bench }).is_err()
    {
        tracing::warn!("stopping without a word to the server. Any results stay on disk");
    }
    outcome
}

/// The bench's latest event says what it should be doing, so any news ends the case in hand.
async fn work(
    mut bench: Workbench,
    agent: Option<Digest>,
    mut wanted: watch::Receiver<Option<Assignment>>,
    spool: &Spool,
) -> Result<()> {
    wanted.changed().await?;
    loop {
        let order = wanted.borrow_and_update().clone();
        let order = order.filter(|it| it.change == LeaseChange::Leased);
        if order.as_ref().is_some_and(|it| it.agent.is_some() && it.agent != agent) {
            tracing::warn!("another agent has this bench's name, and gets its work");
        } else if let Some(assignment) = order.filter(|it| !spool.was_last(it)) {
            tracing::info!(case = assignment.job.case.name, commit = assignment.job.commit, lease = %assignment.id, "starting");
            tokio::select! {
                biased;
                ended = bench.run(&assignment) => {
                    let ended = ended.unwrap_or_else(|error| outcome::Ended::infra(format!("the agent failed: {error:#}"), String::new()));
                    tracing::info!(outcome = ?ended.attempt.outcome, detail = ended.attempt.message, "ended");
                    spool.put(&assignment, &ended).context("cannot keep a result on disk")?;
                }
                changed = wanted.changed() => {
                    changed?;
                    tracing::info!(lease = %assignment.id, "the lease is gone, so its case was killed");
                    continue;
                }
            }
        }
        wanted.changed().await?;
    }
}
