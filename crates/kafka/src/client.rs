//! Commands' access to services that run on Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use greenflag_events::Topic;
use greenflag_events::secrets::NameKey;
use greenflag_machine::ServiceName;
use greenflag_machine::Stream;
use greenflag_runtime::{Client, Cursor, Error, Result, await_position, records_in};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::input::group_offset;
use crate::settings::{REQUEST_TIMEOUT, Reader};
use crate::topic_ids::fetch_topic_ids;
use crate::writer::Writer;
use crate::{Settings, topics};

const POLL: Duration = Duration::from_millis(5);
/// In offsets.
const FIRST_REACH: i64 = 32;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct KafkaClient {
    settings: Settings,
    writer: Writer,
    reader: Reader,
    /// Sees past open transactions, which would hide records committed behind them.
    prober: Reader,
}

impl KafkaClient {
    pub fn connect(settings: Settings) -> Result<Self> {
        let prober = settings.consumer(&[("isolation.level", "read_uncommitted")])?;
        topics::reach(&prober)
            .and_then(|_| {
                topics::partition_count(&prober, &settings.topic(Stream::Public(Topic::Results)))
            })
            .map_err(|error| Error::Setup(format!("Kafka at {}: {error}", settings.brokers)))?;
        let reader = settings.consumer(&[("fetch.wait.max.ms", "10")])?;
        Ok(Self { writer: Writer::plain(&settings)?, reader, prober, settings })
    }

    /// The first and the next offset of each partition.
    fn watermarks(&self, topic: &str) -> Result<BTreeMap<i32, (i64, i64)>> {
        (0..topics::partition_count(&self.prober, topic)?)
            .map(|partition| {
                Ok((
                    partition,
                    self.prober
                        .fetch_watermarks(topic, partition, REQUEST_TIMEOUT)
                        .map_err(Error::backend)?,
                ))
            })
            .collect()
    }

    fn bind_cursor(&self, cursor: &mut Cursor, topic: &str) -> Result<()> {
        if let Some((_, id)) = fetch_topic_ids(&self.prober, &[topic.to_owned()])?.pop_first() {
            cursor.bind_topic((id.0 >> 1) as i64);
        }
        Ok(())
    }

    fn await_processed(&self, service: ServiceName, topic: &str) -> Result<()> {
        for (partition, (_, end)) in
            self.watermarks(topic)?.into_iter().filter(|(_, (low, high))| low < high)
        {
            await_position(service, topic, end, || group_offset(&self.prober, topic, partition))?;
        }
        Ok(())
    }

    /// Returns whether it stopped at `max_bytes`.
    fn scan(
        &self,
        topic: Topic,
        cursor: &mut Cursor,
        mut max_bytes: usize,
        each: &mut dyn FnMut(&BorrowedMessage) -> Result<()>,
    ) -> Result<bool> {
        let topic = self.settings.topic(Stream::Public(topic));
        self.bind_cursor(cursor, &topic)?;
        let (mut assignment, mut ends) = (TopicPartitionList::new(), BTreeMap::new());
        for (partition, (low, high)) in self.watermarks(&topic)? {
            // A cursor with no `topic_id` can still show, by its offset, that it is of a former topic.
            let offset = cursor.offsets.get(&partition).filter(|&&offset| offset <= high);
            let start = offset.map_or(low, |&offset| offset.max(low));
            if start < high {
                assignment
                    .add_partition_offset(&topic, partition, Offset::Offset(start))
                    .map_err(Error::backend)?;
                ends.insert(partition, high);
            }
        }
        if ends.is_empty() {
            return Ok(false);
        }
        // Without the leaders, the reader would wait for its next look at the metadata.
        topics::partition_count(&self.reader, &topic)?;
        self.reader.assign(&assignment).map_err(Error::backend)?;
        let mut heard_at = Instant::now();
        while !ends.is_empty() && max_bytes > 0 {
            match self.reader.poll(POLL) {
                Some(Ok(record)) => {
                    if ends.get(&record.partition()).is_some_and(|&end| record.offset() < end) {
                        each(&record)?;
                        cursor.offsets.insert(record.partition(), record.offset() + 1);
                        max_bytes = max_bytes.saturating_sub(record.payload_len());
                        heard_at = Instant::now();
                        continue;
                    }
                }
                None | Some(Err(KafkaError::PartitionEOF(_))) if heard_at.elapsed() < PATIENCE => {}
                None => {
                    return Err(Error::backend(format!(
                        "{topic} could not be read for {} s",
                        PATIENCE.as_secs()
                    )));
                }
                Some(Err(error)) => return Err(Error::backend(error)),
            }
            for position in self.reader.position().map_err(Error::backend)?.elements() {
                let partition = position.partition();
                if let Some(&end) =
                    ends.get(&partition).filter(|&&end| position.offset().to_raw() >= Some(end))
                {
                    cursor.offsets.insert(partition, end);
                    ends.remove(&partition);
                }
            }
        }
        self.reader.unassign().map(|()| max_bytes == 0).map_err(Error::backend)
    }
}

/// The library closes a consumer in polls of 100 ms, which every command would wait out.
impl Drop for KafkaClient {
    fn drop(&mut self) {
        for consumer in [&self.reader, &self.prober] {
            if consumer.close_queue().is_ok() {
                while !consumer.closed() {
                    consumer.poll(Duration::from_millis(1));
                }
            }
        }
    }
}

impl Client for KafkaClient {
    fn publish(&mut self, topic: Topic, key: Option<&str>, lines: &[u8]) -> Result<()> {
        let (lines, topic) = (
            greenflag_events::secrets::mask_records(topic, lines, || self.load_name_key())?,
            self.settings.topic(Stream::Public(topic)),
        );
        for (_, line) in records_in(&lines) {
            self.writer.send(BaseRecord {
                key: key.map(str::as_bytes),
                ..BaseRecord::to(&topic).payload(line)
            })?;
        }
        self.writer.flush()
    }

    fn settle(&mut self) -> Result<()> {
        for service in ServiceName::HOPS {
            service.inputs().into_iter().try_for_each(|stream| {
                self.await_processed(service, &self.settings.topic(stream))
            })?;
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        Ok(())
    }

    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        self.scan(topic, cursor, max_bytes, &mut |record| {
            each(record.payload().unwrap_or_default())
        })
    }

    fn load_name_key(&mut self) -> Result<NameKey> {
        topics::fetch_name_key(&self.settings, &self.prober)
    }

    fn end(&mut self, topic: Topic) -> Result<Cursor> {
        let (topic, mut cursor) = (self.settings.topic(Stream::Public(topic)), Cursor::new());
        self.bind_cursor(&mut cursor, &topic)?;
        let watermarks = self.watermarks(&topic)?.into_iter();
        cursor.offsets.extend(watermarks.map(|(partition, (_, high))| (partition, high)));
        Ok(cursor)
    }

    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        let requested_keys: BTreeSet<&[u8]> = keys.iter().map(String::as_bytes).collect();
        let (end, mut latest) = (self.end(topic)?, BTreeMap::new());
        // What is asked for is nearly always recent, so the topic is read from ever further back.
        for reach in std::iter::successors(Some(FIRST_REACH), |reach: &i64| reach.checked_mul(16)) {
            let mut cursor = end.clone();
            cursor.offsets.values_mut().for_each(|offset| *offset -= reach);
            self.scan(topic, &mut cursor, usize::MAX, &mut |record| {
                if let Some(key) = record.key().and_then(|key| requested_keys.get(key)) {
                    latest.insert(key, record.payload().unwrap_or_default().to_vec());
                }
                Ok(())
            })?;
            if latest.len() == requested_keys.len() || end.offsets.values().all(|&end| end <= reach)
            {
                break;
            }
        }
        Ok(latest.into_values().collect())
    }
}
