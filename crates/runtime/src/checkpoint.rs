//! A task's progress, stored with its state.

use std::collections::BTreeMap;

use greenflag_events::{Digest, Time};
use greenflag_machine::{Chunks, FORMAT_VERSION, Key, StateError, Store, Stream};
use serde::{Deserialize, Serialize};

use crate::isolation::Isolation;
use crate::{Clock, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(crate) format: u8,
    /// How many tasks share the service's keys.
    pub(crate) tasks: i32,
    /// How many batches have been committed.
    pub version: u64,
    /// The time of the last batch.
    now: Time,
    #[serde(default)]
    clock: Option<Clock>,
    pub next_deadline: Option<Time>,
    /// The next offset to read, by stream and partition.
    positions: BTreeMap<String, BTreeMap<i32, i64>>,
    /// By name, the identity of each topic that the positions and the state belong to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub topic_ids: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) isolation: Option<Isolation>,
}

impl Checkpoint {
    fn key() -> Key {
        Key::new("checkpoint")
    }

    pub fn load(chunks: &dyn Chunks) -> Result<Self> {
        let checkpoint: Self = Store::new(chunks).get(&Self::key())?.unwrap_or_default();
        if checkpoint.format > FORMAT_VERSION {
            return Err(StateError::NewerFormat(checkpoint.format.into()).into());
        }
        Ok(checkpoint)
    }

    /// Stores it as the next version.
    pub(crate) fn save(&mut self, store: &mut Store) {
        self.version += 1;
        store.list_expiring(self.version);
        store.put(Self::key(), self);
    }

    /// `None` before the first record.
    pub fn position(&self, stream: Stream, partition: i32) -> Option<i64> {
        self.positions.get(&stream.to_string())?.get(&partition).copied()
    }

    pub fn set_position(&mut self, stream: Stream, partition: i32, offset: i64) {
        self.positions.entry(stream.to_string()).or_default().insert(partition, offset);
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// `None` before the first batch.
    pub(crate) fn get_clock(&self) -> Option<Clock> {
        self.clock.or((self.now != Time::default()).then(|| Clock::new(self.now)))
    }

    pub(crate) fn set_clock(&mut self, clock: Clock) {
        self.now = clock.now();
        self.clock = Some(clock);
    }

    /// The task's clock after `reading` of the wall clock.
    pub fn advance_clock(&self, reading: Time) -> Clock {
        self.get_clock().map_or(Clock::new(reading), |clock| clock.advance(reading))
    }

    /// Whether the task has work other than input at `reading` of the wall clock.
    pub fn is_due(&self, reading: Time) -> bool {
        let clock = self.advance_clock(reading);
        self.next_deadline.is_some_and(|deadline| deadline <= clock.now())
            || self.get_clock().is_some_and(|previous| clock.must_be_stored(previous))
            || self.has_isolated_record()
    }

    /// Whether the task takes small batches, to find a record that crashed it.
    pub fn is_isolating(&self) -> bool {
        self.isolation.is_some()
    }

    /// Whether the last record before the positions is only partly processed.
    pub fn has_isolated_record(&self) -> bool {
        self.isolation.is_some_and(|isolation| isolation.next_message.is_some())
    }
}
