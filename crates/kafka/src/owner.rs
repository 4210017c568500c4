//! Shares a service's partitions among its replicas, with a thread for each one owned. The consumer
//! group only hands out numbers: it is the transactional id that keeps two owners from both writing.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use greenflag_machine::ServiceName;
use greenflag_runtime::{Daemon, Error, Result, Services};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;

use crate::session::{self, TaskId};
use crate::{Settings, topics};

const POLL: Duration = Duration::from_millis(200);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// Runs `names` until the daemon stops, or until something fails that waiting cannot mend.
pub fn serve(
    settings: &Settings,
    names: &[ServiceName],
    services: Services,
    daemon: &Daemon,
) -> Result<()> {
    let executor = tokio::runtime::Builder::new_current_thread().build().map_err(Error::backend)?;
    daemon.set_unready("kafka", "checking the topics");
    names.iter().for_each(|name| daemon.set_unready(name.name(), "not in its consumer group yet"));
    let prepare = || executor.block_on(topics::prepare(settings));
    let Some(tasks) = persist("kafka", daemon, &|| daemon.is_stopping(), prepare)? else {
        return Ok(());
    };
    daemon.set_ready("kafka");
    thread::scope(|scope| {
        let owners: Vec<_> = (names.iter().map(|&service| (service, tasks[&service])))
            .map(|(service, partitions)| {
                scope.spawn(move || {
                    fatal(daemon, || own(settings, service, partitions, services, daemon))
                })
            })
            .collect();
        let monitoring = fatal(daemon, || monitor_topics(settings, daemon));
        owners.into_iter().try_for_each(join).and(monitoring)
    })
}

/// Reports the daemon as not ready while a topic is missing, until it stops.
fn monitor_topics(settings: &Settings, daemon: &Daemon) -> Result<()> {
    let reader = settings.consumer(&[])?;
    daemon.pause(session::CHECK_TOPICS_EVERY);
    while !daemon.is_stopping() {
        match topics::check_existence(settings, &reader) {
            Ok(()) => daemon.set_ready("topics"),
            Err(error) => daemon.set_unready("topics", error),
        }
        daemon.pause(session::CHECK_TOPICS_EVERY);
    }
    Ok(())
}

fn join(thread: ScopedJoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Stops the whole daemon if `work` fails or panics, so that no partition is left silently unserved.
fn fatal(daemon: &Daemon, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    if !matches!(outcome, Ok(Ok(()))) {
        daemon.stop();
    }
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Tries `work` until it succeeds, fails for good, or is no longer wanted.
fn persist<T>(
    part: &str,
    daemon: &Daemon,
    should_stop: &dyn Fn() -> bool,
    mut work: impl FnMut() -> Result<T>,
) -> Result<Option<T>> {
    let mut backoff = FIRST_BACKOFF;
    while !should_stop() {
        let started = std::time::Instant::now();
        match work() {
            Ok(done) => return Ok(Some(done)),
            Err(error) if error.is_permanent() => return Err(error),
            Err(_) if should_stop() => break,
            Err(error) => {
                tracing::warn!(part, %error, "failed, and will try again");
                daemon.set_unready(part, error);
                backoff = if started.elapsed() > LONGEST_BACKOFF {
                    FIRST_BACKOFF
                } else {
                    LONGEST_BACKOFF.min(backoff * 2)
                };
                daemon.pause(backoff);
            }
        }
    }
    Ok(None)
}

fn own(
    settings: &Settings,
    service: ServiceName,
    partitions: i32,
    services: Services,
    daemon: &Daemon,
) -> Result<()> {
    let group = format!("{}owners.{service}", settings.prefix);
    let options = [
        ("group.id", group.as_str()),
        ("partition.assignment.strategy", "cooperative-sticky"),
        ("auto.offset.reset", "latest"),
    ];
    let member = settings.consumer(&options)?;
    member.subscribe(&[&settings.changelog(service)]).map_err(Error::backend)?;

    thread::scope(|scope| {
        let mut running: BTreeMap<i32, (Arc<AtomicBool>, ScopedJoinHandle<Result<()>>)> =
            BTreeMap::new();
        let mut outcome = Ok(());
        while !daemon.is_stopping() || !running.is_empty() {
            if let Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) = member.poll(POLL) {
                daemon.stop();
                outcome = Err(Error::backend(error));
            }
            let has_joined = member.context().has_joined();
            let assignment = member.assignment().unwrap_or_default();
            let assigned: BTreeSet<i32> =
                assignment.elements().iter().map(|element| element.partition()).collect();
            for (partition, (revoked, _)) in &running {
                revoked.fetch_or(!assigned.contains(partition), Ordering::Relaxed);
            }
            for (_, (_, thread)) in running.extract_if(.., |_, (_, thread)| thread.is_finished()) {
                outcome = outcome.and(join(thread));
            }
            for &partition in assigned.iter().filter(|_| !daemon.is_stopping()) {
                running.entry(partition).or_insert_with(|| {
                    // Nothing is wanted of the records. Were pausing to fail, they would be dropped above.
                    let _ = member.pause(&assignment);
                    let (id, revoked) = (
                        TaskId { service, partition, partitions },
                        Arc::new(AtomicBool::new(false)),
                    );
                    daemon.set_unready(&id.to_string(), "restoring");
                    (
                        revoked.clone(),
                        scope.spawn(move || {
                            fatal(daemon, || run_task(settings, id, services, daemon, &revoked))
                        }),
                    )
                });
            }
            if has_joined {
                daemon.set_ready(service.name());
            }
        }
        outcome
    })
}

fn run_task(
    settings: &Settings,
    id: TaskId,
    services: Services,
    daemon: &Daemon,
    revoked: &AtomicBool,
) -> Result<()> {
    let part = id.to_string();
    if id.partition >= id.partitions {
        return Err(Error::Setup(format!(
            "{} has gained partitions, and state cannot move",
            settings.changelog(id.service)
        )));
    }
    let should_stop = || daemon.is_stopping() || revoked.load(Ordering::Relaxed);
    let attempts = Cell::new(None);
    let outcome = persist(&part, daemon, &should_stop, || {
        while !should_stop() {
            session::run(settings, id, services, &attempts, &should_stop, daemon)?;
        }
        Ok(())
    });
    greenflag_runtime::forget_task(id.service, id.partition);
    tracing::info!(task = part, "released a partition");
    daemon.set_ready(&part);
    outcome.map(drop)
}
