//! How commands reach the services, whatever the backend.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use greenflag_events::secrets::NameKey;
use greenflag_events::{Time, Topic};
use greenflag_machine::ServiceName;
use serde::de::DeserializeOwned;

use crate::{Cursor, Error, Result};

/// Returns once `progress` says that `service` has read its `stream` up to `end`. A daemon must be running it.
pub fn await_position(
    service: ServiceName,
    stream: &str,
    end: i64,
    mut progress: impl FnMut() -> Result<Option<i64>>,
) -> Result<()> {
    /// Long enough for a dead replica's partitions to be taken over.
    const PATIENCE: Duration = Duration::from_secs(60);
    let (mut reached, mut moved_at) = (None, Instant::now());
    loop {
        let offset = progress()?;
        if offset.unwrap_or(0) >= end {
            return Ok(());
        } else if offset > reached {
            (reached, moved_at) = (offset, Instant::now());
        } else if moved_at.elapsed() > PATIENCE {
            let cause =
                format!("the {service} has read nothing of {stream} for {} s", PATIENCE.as_secs());
            return Err(Error::backend(format!(
                "{cause}: is it running? What was published is safely stored"
            )));
        }
        std::thread::sleep(
            (moved_at.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(20)),
        );
    }
}

pub trait Client {
    /// Appends each line that is not blank to an input topic, durably. Lines with one key stay in order.
    fn publish(&mut self, topic: Topic, key: Option<&str>, lines: &[u8]) -> Result<()>;

    /// Returns once the services have processed everything published so far.
    fn settle(&mut self) -> Result<()>;

    /// Lets deadlines pass where no daemon may be there to do it. It waits for no other process.
    fn catch_up(&mut self) -> Result<()> {
        self.settle()
    }

    /// Hands `each` the committed records from `cursor` on, until about `max_bytes` or the present end,
    /// and moves the cursor there. Returns whether it stopped short of the end.
    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool>;

    fn read(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while self.read_some(topic, cursor, usize::MAX, each)? {}
        Ok(())
    }

    /// `None` if it has passed its retention.
    fn record(
        &mut self,
        topic: Topic,
        source: greenflag_events::Source,
    ) -> Result<Option<Vec<u8>>> {
        let (mut cursor, mut found) = (self.end(topic)?, None);
        cursor.offsets.insert(source.partition, source.offset);
        self.read_some(topic, &mut cursor, 1, &mut |record| {
            found.get_or_insert_with(|| record.to_vec());
            Ok(())
        })?;
        Ok(found.filter(|_| cursor.offsets[&source.partition] == source.offset + 1))
    }

    /// The key with which `publish` masks names.
    fn load_name_key(&mut self) -> Result<NameKey>;

    /// The cursor of the topic's present end.
    fn end(&mut self, topic: Topic) -> Result<Cursor>;

    /// The last record of each of `keys` that has one, in any order.
    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>>;

    /// When a service next wants to be woken, on a virtual clock.
    fn next_deadline(&self) -> Option<Time> {
        None
    }

    /// Moves a virtual clock. Backends on the real one ignore it.
    fn advance_clock(&mut self, _to: Time) {}
}

/// The same calls, on decoded events.
pub trait ClientExt: Client {
    fn read_events<E: DeserializeOwned>(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
    ) -> Result<Vec<E>> {
        let mut events = Vec::new();
        self.read(topic, cursor, &mut |record| {
            events.push(decode(record)?);
            Ok(())
        })?;
        Ok(events)
    }

    fn latest_events<E: DeserializeOwned>(
        &mut self,
        topic: Topic,
        keys: &[String],
    ) -> Result<Vec<E>> {
        self.latest(topic, keys)?.iter().map(|record| decode(record)).collect()
    }
}

impl<C: Client + ?Sized> ClientExt for C {}

fn decode<E: DeserializeOwned>(record: &[u8]) -> Result<E> {
    serde_json::from_slice(record).map_err(Error::backend)
}

/// The records in a block of JSON Lines, each with the number of its line, from 0.
pub fn records_in(lines: &[u8]) -> impl Iterator<Item = (i64, &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', lines).chain([lines.len()]);
    let all = ends.map(move |end| &lines[std::mem::replace(&mut start, end + 1)..end]);
    (0..).zip(all.map(<[u8]>::trim_ascii_end)).filter(|(_, line)| !line.is_empty())
}

/// One client for many callers, in turn.
impl<C: Client> Client for Arc<Mutex<C>> {
    fn publish(&mut self, topic: Topic, key: Option<&str>, lines: &[u8]) -> Result<()> {
        turn(self).publish(topic, key, lines)
    }

    fn settle(&mut self) -> Result<()> {
        turn(self).settle()
    }

    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        turn(self).read_some(topic, cursor, max_bytes, each)
    }

    fn load_name_key(&mut self) -> Result<NameKey> {
        turn(self).load_name_key()
    }

    fn end(&mut self, topic: Topic) -> Result<Cursor> {
        turn(self).end(topic)
    }

    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        turn(self).latest(topic, keys)
    }

    fn next_deadline(&self) -> Option<Time> {
        turn(self).next_deadline()
    }

    fn advance_clock(&mut self, to: Time) {
        turn(self).advance_clock(to)
    }
}

fn turn<C>(client: &Mutex<C>) -> MutexGuard<'_, C> {
    client.lock().unwrap_or_else(PoisonError::into_inner)
}
