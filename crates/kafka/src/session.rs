//! One spell of owning a partition: take it, restore it, and run batches until something fails.
//! There is no abort and rewind, since the next restore finds out whether the last batch committed.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use greenflag_events::secrets::NameKey;
use greenflag_machine::{Chunks, Outgoing, ServiceName, make_state_reset_key};
use greenflag_runtime::{
    Attempts, Backend, Batch, Checkpoint, Daemon, Record, Result, Services, Task, count_restore,
    report_task, wall_clock,
};
use rdkafka::producer::BaseRecord;

use crate::Settings;
use crate::changelog::Changelog;
use crate::input::Input;
use crate::recovery::{TaskTopics, make_lost_state_error};
use crate::registry::{self, Registration};
use crate::writer::Writer;

pub const CHECK_TOPICS_EVERY: Duration = Duration::from_secs(5);
/// A task that keeps up and has nothing to say, like the clusterer on passes, rests between batches. Its
/// commits would otherwise compete at the brokers with those that a verdict waits for.
const SILENT_COMMITS_TO_REST: u32 = 3;
const REST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct TaskId {
    pub service: ServiceName,
    pub partition: i32,
    pub partitions: i32,
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.service, self.partition)
    }
}

struct Session<'a> {
    settings: &'a Settings,
    writer: Writer,
    changelog: Changelog,
    input: Input,
    topics: TaskTopics,
    /// The last value that this process stored, or failed to store. It outlives the session.
    attempts: &'a Cell<Option<Attempts>>,
    silent_commits: u32,
}

impl<'a> Session<'a> {
    /// Fences the last owner, restores the task, and positions its input.
    fn start(
        settings: &'a Settings,
        id: TaskId,
        services: Services,
        attempts: &'a Cell<Option<Attempts>>,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(Self, Task)> {
        let writer = Writer::transactional(settings, &format!("{}{id}", settings.prefix))?;
        let reader = settings.consumer(&[])?;
        let topics = TaskTopics::fetch(settings, &reader, id.service)?;
        let registration = registry::load(settings, &reader, id)?;
        let changelog_topic = settings.changelog(id.service);
        let mut changelog = Changelog::restore(
            changelog_topic.clone(),
            id.partition,
            &writer,
            &reader,
            should_stop,
        )?;

        let checkpoint = Checkpoint::load(&changelog.chunks)?;
        let partitions = topics.locate_input(settings, &reader, id, &checkpoint)?;
        let had_state = registration.is_some() || partitions.iter().any(|input| input.was_consumed);
        // A task that was running may have written part of its state to the new topic.
        let is_partial = topics.is_recreated(&changelog_topic, &checkpoint);
        let is_lost = is_partial || checkpoint.version == 0 && had_state;
        if is_lost && registration != Some(Registration::MayReset) {
            registry::store(settings, &[id], Registration::Lost)?;
            return Err(make_lost_state_error(settings, id));
        }
        if is_partial {
            changelog.clear(&writer)?;
        }

        let mut task = Task::restore(id.service, services, &changelog.chunks, id.partitions)?;
        let input = Input::open(reader, &partitions)?;
        let topic_ids = topics.ids.clone();
        let mut session =
            Session { settings, writer, changelog, input, topics, attempts, silent_commits: 0 };
        let has_lost_input = partitions.iter().any(|input| input.dead_letter.is_some());
        if has_lost_input || task.checkpoint().topic_ids != topic_ids {
            task.amend(&mut session, |checkpoint, store, outbox| {
                checkpoint.topic_ids = topic_ids;
                for input in &partitions {
                    checkpoint.set_position(input.stream, input.partition, input.start);
                    input.dead_letter.iter().for_each(|letter| outbox.publish(letter));
                }
                if is_lost {
                    store.put(make_state_reset_key(), &true);
                }
            })?;
        }
        if registration != Some(Registration::HasState) {
            registry::store(settings, &[id], Registration::HasState)?;
        }
        Ok((session, task))
    }
}

/// Returns when `should_stop` says so, or when a topic has gained partitions or was recreated.
pub fn run(
    settings: &Settings,
    id: TaskId,
    services: Services,
    attempts: &Cell<Option<Attempts>>,
    should_stop: &dyn Fn() -> bool,
    daemon: &Daemon,
) -> Result<()> {
    let started = Instant::now();
    let (mut session, mut task) = Session::start(settings, id, services, attempts, should_stop)?;
    count_restore(id.service, id.partition, started.elapsed());
    tracing::info!(task = %id, bytes = session.changelog.chunks.bytes(), took = ?started.elapsed(), "took a partition");
    daemon.set_ready(&id.to_string());
    let report = |session: &Session| {
        session
            .input
            .lag()
            .map(|lag| report_task(id.service, id.partition, lag, session.changelog.chunks.bytes()))
    };
    report(&session)?;

    let mut checked = Instant::now();
    while !should_stop() {
        let idle_since = Instant::now();
        if !task.step(&mut session, wall_clock())? && idle_since.elapsed() > REST {
            session.silent_commits = 0;
        }
        daemon.deliver(&mut task.deliveries);
        if !task.checkpoint().has_isolated_record() {
            session.input.report_progress()?;
        }
        if session.silent_commits >= SILENT_COMMITS_TO_REST && session.input.is_drained() {
            std::thread::sleep(REST);
        }
        if checked.elapsed() > CHECK_TOPICS_EVERY {
            if TaskTopics::fetch(settings, &session.input.reader, id.service)? != session.topics {
                break;
            }
            session.input.repeat_report();
            report(&session)?;
            checked = Instant::now();
        }
    }
    Ok(())
}

fn send(outputs: &[Outgoing], settings: &Settings, writer: &Writer) -> Result<()> {
    outputs.iter().try_for_each(|Outgoing { stream, key, payload }| {
        writer.send(
            BaseRecord::to(&settings.topic(*stream)).key(key.as_bytes()).payload(&payload[..]),
        )
    })
}

impl Backend for Session<'_> {
    fn chunks(&self) -> &dyn Chunks {
        &self.changelog.chunks
    }

    fn read(
        &self,
        _: &Checkpoint,
        each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        self.input.read(each)
    }

    fn commit(&mut self, batch: Batch, _: &Checkpoint) -> Result<()> {
        self.silent_commits =
            if batch.outputs.is_empty() { self.silent_commits.saturating_add(1) } else { 0 };
        self.writer
            .transaction(|| {
                send(&batch.outputs, self.settings, &self.writer)?;
                self.changelog.write(&batch.writes, &self.writer)
            })
            .map(drop)
    }

    fn load_name_key(&self) -> Result<NameKey> {
        Ok(self.topics.name_key.unwrap_or_default())
    }

    fn load_attempts(&self) -> Result<Attempts> {
        Ok(self.attempts.get().unwrap_or(self.changelog.attempts))
    }

    fn store_attempts(&self, attempts: Attempts) -> Result<()> {
        self.attempts.set(Some(attempts));
        self.changelog.store_attempts(attempts, &self.writer)
    }
}
