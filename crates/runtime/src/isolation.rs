//! Narrows down the input that crashes a service, and sets it aside.
//!
//! Repeated crashes at one checkpoint shrink the batch to a single record. That record is then
//! copied into the state, and each of its messages gets a batch of its own.

use greenflag_events::{DeadLetter, Source, Topic, to_json};
use greenflag_machine::commands::Effect;
use greenflag_machine::{Context, Envelope, Key, Message, Outbox, Service, ServiceName, Stream};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;

use crate::task::{Record, apply_record};
use crate::{Error, Result};

/// The records in a batch, by level. Each crash raises the level by one. One crash may be a SIGKILL.
const BATCH_RECORDS: [u64; 4] = [100_000, 100_000, 256, 1];
const FIRST_REDUCED_LEVEL: usize = 2;
const SINGLE_RECORD_LEVEL: usize = 3;
/// Of one message in a batch of its own.
const CRASHES_TO_SET_ASIDE: usize = 2;

/// How many batches were started at a checkpoint and neither committed nor failed with an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    pub checkpoint_version: u64,
    pub count: usize,
}

impl Attempts {
    pub fn count_at(self, checkpoint_version: u64) -> usize {
        if self.checkpoint_version == checkpoint_version { self.count } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Isolation {
    level: usize,
    /// The input that the crashing batch may have covered.
    remaining_records: u64,
    /// The index of the next message of the [`IsolatedRecord`], while there is one.
    pub next_message: Option<usize>,
}

impl Isolation {
    /// The state for a batch that follows `crash_count` crashes at one checkpoint.
    pub fn escalate(stored: Option<Self>, crash_count: usize) -> Self {
        let stored = stored.unwrap_or_default();
        if crash_count == 0 || stored.next_message.is_some() {
            return stored;
        }
        let level = stored.level + crash_count;
        let remaining_records = BATCH_RECORDS[level.min(SINGLE_RECORD_LEVEL) - 1];
        Self { level, remaining_records, next_message: None }
    }

    pub fn get_max_records(self) -> u64 {
        BATCH_RECORDS[self.level.min(SINGLE_RECORD_LEVEL)]
    }

    /// Whether a crash of this batch is attributed to its record.
    pub fn is_single_record(self) -> bool {
        self.level >= SINGLE_RECORD_LEVEL
    }

    pub fn must_store_record(self) -> bool {
        self.level > SINGLE_RECORD_LEVEL
    }

    /// The state after a batch of `record_count` records has succeeded.
    pub fn advance(self, record_count: u64, is_drained: bool) -> Option<Self> {
        let remaining_records = self.remaining_records.saturating_sub(record_count);
        let is_searching =
            self.level >= FIRST_REDUCED_LEVEL && remaining_records > 0 && !is_drained;
        let level = self.level.min(SINGLE_RECORD_LEVEL);
        (is_searching || self.next_message.is_some()).then_some(Self {
            level,
            remaining_records,
            ..self
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IsolatedRecord {
    /// `None` for the service's inbox.
    topic: Option<String>,
    source: Source,
    payload: ByteBuf,
}

fn make_key() -> Key {
    Key::new("isolated_record")
}

impl IsolatedRecord {
    pub fn store(record: &Record, cx: &mut Context) {
        let topic = match record.stream {
            Stream::Public(topic) => Some(topic.to_string()),
            Stream::Inbox(_) => None,
        };
        let payload = ByteBuf::from(record.payload);
        cx.store.put(make_key(), &Self { topic, source: record.source, payload });
    }

    /// Applies the message at `index` of the stored record, or sets it aside after `crash_count`
    /// crashes. Returns the index of the next message, if there is one.
    pub fn process_message(
        index: usize,
        crash_count: usize,
        name: ServiceName,
        service: &mut dyn Service,
        cx: &mut Context,
    ) -> Result<Option<usize>> {
        let Self { topic, source, payload } = cx.store.get(&make_key())?.ok_or_else(|| {
            Error::Setup(format!("the state of service {name} lacks its isolated record"))
        })?;
        let topic = topic.and_then(|topic| topic.parse().ok());
        let stream = topic.map_or(Stream::Inbox(name), Stream::Public);
        let record = Record { stream, source, payload: &payload };
        let envelope = if topic.is_none() { Envelope::open(&payload)? } else { None };
        let message_count = envelope.as_ref().map_or(1, |envelope| envelope.messages.len());

        let must_set_aside = crash_count >= CRASHES_TO_SET_ASIDE;
        let reason = format!("the record crashed service {name} repeatedly and was set aside");
        let mut set_aside = None;
        match envelope {
            Some(Envelope { project, mut messages }) => {
                let message = messages.swap_remove(index);
                if must_set_aside {
                    set_aside =
                        set_aside_message(project, &message, &record, &reason, &mut cx.outbox);
                } else {
                    service.receive(Envelope { project, messages: vec![message] }, cx)?;
                }
            }
            None if must_set_aside => {
                set_aside = set_aside_record(&record, &reason, &mut cx.outbox)
            }
            None => apply_record(service, &record, cx)?,
        }
        if let Some(letter) = set_aside {
            // Through its own inbox, the gate could ship the build first. If this crashes too, it does use it.
            let holds_directly = name == ServiceName::Gate && crash_count == CRASHES_TO_SET_ASIDE;
            publish_and_hold(&letter, holds_directly.then_some(service), cx)?;
        }
        let next_index = Some(index + 1).filter(|&next_index| next_index < message_count);
        if next_index.is_none() {
            cx.store.delete(make_key());
        }
        Ok(next_index)
    }
}

/// Refuses a command. For any other record, returns its dead letter.
fn set_aside_record(record: &Record, reason: &str, outbox: &mut Outbox) -> Option<DeadLetter> {
    if record.stream == Stream::Public(Topic::Commands) {
        Effect::refused(reason).publish(record.payload, record.source, outbox);
        return None;
    }
    Some(DeadLetter::new(&record.stream.to_string(), record.source, reason, record.payload))
}

/// As [`set_aside_record`]. The dead letter names the public record where it can, for a replay.
fn set_aside_message(
    project: &str,
    message: &Message,
    record: &Record,
    reason: &str,
    outbox: &mut Outbox,
) -> Option<DeadLetter> {
    if let Message::Command { record, source, .. } = message {
        Effect::refused(reason).publish(record.as_bytes(), *source, outbox);
        return None;
    }
    let (stream, source) = match message.get_origin() {
        Some((topic, source)) => (Stream::Public(topic), source),
        None => (record.stream, record.source),
    };
    let payload = to_json(&json!({"project": project, "build": message.get_build()}));
    Some(DeadLetter::new(&stream.to_string(), source, reason, &payload))
}

fn publish_and_hold(
    letter: &DeadLetter,
    gate: Option<&mut dyn Service>,
    cx: &mut Context,
) -> Result<()> {
    tracing::error!(letter.topic, letter.offset, letter.reason, "set a record aside");
    cx.outbox.publish(letter);
    let (Some(project), Some(build)) = (&letter.project, &letter.build) else { return Ok(()) };
    let reason = format!("dead letter {} on {}: {}", letter.event_id, letter.topic, letter.reason);
    let hold = Message::Hold { build, reason: &reason };
    match gate {
        Some(gate) => gate.receive(Envelope { project, messages: vec![hold] }, cx)?,
        None => cx.outbox.send(project, &hold),
    }
    Ok(())
}
