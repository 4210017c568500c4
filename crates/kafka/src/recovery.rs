//! Compares a restored checkpoint with the topics as they are now, to find lost state, recreated
//! topics and input that expired unread.

use std::collections::BTreeMap;

use greenflag_events::secrets::NameKey;
use greenflag_events::{DeadLetter, Digest, Source};
use greenflag_machine::{ServiceName, Stream};
use greenflag_runtime::{Checkpoint, Error, Result};
use rdkafka::consumer::Consumer;

use crate::input::group_offset;
use crate::session::TaskId;
use crate::settings::{REQUEST_TIMEOUT, Reader};
use crate::topic_ids::fetch_topic_ids;
use crate::{Settings, topics};

/// The topics of one task. A session ends when they change.
#[derive(PartialEq)]
pub struct TaskTopics {
    /// Of the changelog and the inputs, by name.
    pub ids: BTreeMap<String, Digest>,
    /// With the partition count of each.
    inputs: Vec<(Stream, i32)>,
    /// Only intake has one.
    pub name_key: Option<NameKey>,
}

pub struct InputPartition {
    pub topic: String,
    pub stream: Stream,
    pub partition: i32,
    /// The offset to read from.
    pub start: i64,
    /// Describes the input that is lost before `start`, if any.
    pub dead_letter: Option<DeadLetter>,
    /// Some of its records were processed, as far as the brokers know.
    pub was_consumed: bool,
}

impl TaskTopics {
    pub fn fetch(settings: &Settings, reader: &Reader, service: ServiceName) -> Result<Self> {
        let mut names = vec![settings.changelog(service)];
        let mut inputs = Vec::new();
        for stream in service.inputs() {
            let topic = settings.topic(stream);
            inputs.push((stream, topics::partition_count(reader, &topic)?));
            names.push(topic);
        }
        let ids = fetch_topic_ids(reader, &names)?;
        let is_intake = service == ServiceName::Intake;
        let name_key = is_intake.then(|| topics::fetch_name_key(settings, reader)).transpose()?;
        match names.iter().find(|name| !ids.contains_key(*name)) {
            Some(missing) => Err(topics::make_missing_topic_error(missing)),
            None => Ok(Self { ids, inputs, name_key }),
        }
    }

    pub fn is_recreated(&self, topic: &str, checkpoint: &Checkpoint) -> bool {
        checkpoint.topic_ids.get(topic).is_some_and(|stored_id| *stored_id != self.ids[topic])
    }

    /// Task N of M reads the partitions that are N modulo M.
    pub fn locate_input(
        &self,
        settings: &Settings,
        reader: &Reader,
        id: TaskId,
        checkpoint: &Checkpoint,
    ) -> Result<Vec<InputPartition>> {
        let mut located = Vec::new();
        for &(stream, partition_count) in &self.inputs {
            let topic = settings.topic(stream);
            let is_recreated = self.is_recreated(&topic, checkpoint);
            for partition in (id.partition..partition_count).step_by(id.partitions as usize) {
                let position = checkpoint.position(stream, partition);
                located.push(locate(reader, &topic, stream, partition, position, is_recreated)?);
            }
        }
        Ok(located)
    }
}

fn locate(
    reader: &Reader,
    topic: &str,
    stream: Stream,
    partition: i32,
    position: Option<i64>,
    is_recreated: bool,
) -> Result<InputPartition> {
    let (low, high) =
        reader.fetch_watermarks(topic, partition, REQUEST_TIMEOUT).map_err(Error::backend)?;
    // The lag group's offset is past any transaction markers, whose loss is no loss.
    let reported_offset = match position {
        Some(position) if position >= low => None,
        _ => group_offset(reader, topic, partition)?.filter(|&offset| offset <= high),
    };
    let (start, loss) = match position {
        _ if is_recreated || position > Some(high) => {
            let reason = format!(
                "the topic was recreated or truncated, so it is read again from offset {low}. \
                 Unread records of the former topic are lost"
            );
            (low, Some(reason))
        }
        Some(position) if position < low && reported_offset < Some(low) => {
            let reason =
                format!("offsets {position} to {} were deleted before they were read", low - 1);
            (low, Some(reason))
        }
        Some(position) => (position.max(low), None),
        None => (reported_offset.unwrap_or(low).max(low), None),
    };
    let dead_letter = loss.map(|reason| {
        tracing::error!(topic, partition, reason, "input was lost");
        let source = Source { partition, offset: position.unwrap_or(low) };
        DeadLetter::new(&stream.to_string(), source, &reason, &[])
    });
    // The lag group's offsets expire, and a trimmed inbox of the gate is lost history either way.
    let is_trimmed_gate_inbox = stream == Stream::Inbox(ServiceName::Gate) && low > 0;
    let was_consumed = reported_offset > Some(0) || is_trimmed_gate_inbox;
    Ok(InputPartition { topic: topic.into(), stream, partition, start, dead_letter, was_consumed })
}

pub fn make_lost_state_error(settings: &Settings, id: TaskId) -> Error {
    let TaskId { service, partition, .. } = id;
    Error::LostState(format!(
        "the state of service {service} is lost: partition {partition} of {} was deleted or recreated. \
         See \"Lost state\" in docs/operations.md, and then run `greenflag reset-state {service}`",
        settings.changelog(service)
    ))
}
