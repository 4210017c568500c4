//! The `tasks` topic, which records that a task has state. It is apart from the state, so it shows
//! the difference between a first start and a deleted state topic.

use greenflag_machine::ServiceName;
use greenflag_runtime::{Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::session::TaskId;
use crate::settings::{REQUEST_TIMEOUT, Reader};
use crate::writer::Writer;
use crate::{Settings, topics};

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Registration {
    HasState,
    /// The task has found that its state is lost.
    Lost,
    /// An operator allows the task to start again if its state is lost.
    MayReset,
}

pub fn load(settings: &Settings, reader: &Reader, id: TaskId) -> Result<Option<Registration>> {
    let topic = settings.get_registry_topic();
    // Without the leader, the reader would wait for its next metadata refresh.
    topics::partition_count(reader, &topic)?;
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(&topic, 0, Offset::Beginning).map_err(Error::backend)?;
    reader.assign(&assignment).map_err(Error::backend)?;
    let key = id.to_string();
    let mut registration = None;
    loop {
        match reader.poll(REQUEST_TIMEOUT) {
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(registration),
            Some(Err(error)) => return Err(Error::backend(error)),
            None => return Err(Error::backend(format!("timed out reading {topic}"))),
            Some(Ok(record)) if record.key() == Some(key.as_bytes()) => {
                registration = record.payload_view::<str>().and_then(|text| text.ok()?.parse().ok())
            }
            Some(Ok(_)) => {}
        }
    }
}

/// Outside any transaction, since an open one would hide later records from `load`.
pub fn store(settings: &Settings, ids: &[TaskId], registration: Registration) -> Result<()> {
    let topic = settings.get_registry_topic();
    let writer = Writer::plain(settings)?;
    let payload: &str = registration.into();
    for id in ids {
        let key = id.to_string();
        writer.send(
            BaseRecord::to(&topic).partition(0).key(key.as_bytes()).payload(payload.as_bytes()),
        )?;
    }
    writer.flush()
}

/// If a task of `service` has found its state lost, lets each such task start again. Returns whether
/// one has. A task with state is unaffected.
pub fn allow_state_reset(settings: &Settings, service: ServiceName) -> Result<bool> {
    let reader = settings.consumer(&[])?;
    topics::reach(&reader)?;
    topics::partition_count(&reader, &settings.get_registry_topic())?;
    let partitions = topics::partition_count(&reader, &settings.changelog(service))?;
    let ids: Vec<TaskId> =
        (0..partitions).map(|partition| TaskId { service, partition, partitions }).collect();
    // The first task to find a loss stops the daemon, perhaps before the others have looked.
    for &id in &ids {
        if matches!(load(settings, &reader, id)?, Some(Registration::Lost | Registration::MayReset))
        {
            return store(settings, &ids, Registration::MayReset).map(|()| true);
        }
    }
    Ok(false)
}
