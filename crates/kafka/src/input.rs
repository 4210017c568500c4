//! The partitions that one task reads.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use greenflag_events::Source;
use greenflag_machine::Stream;
use greenflag_runtime::{Error, Record, Result};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::recovery::InputPartition;
use crate::settings::{REQUEST_TIMEOUT, Reader};

/// How long an idle task waits for a record before it looks at its deadlines.
const IDLE_WAIT: Duration = Duration::from_millis(200);
/// How long a batch waits for a fetch while there is a backlog.
const BACKLOG_WAIT: Duration = Duration::from_millis(10);
/// Every hop adds up to this much to a verdict's latency under load.
const LONGEST_BATCH: Duration = Duration::from_millis(80);
const RECORDS_PER_CLOCK_CHECK: u32 = 64;

pub struct Input {
    pub reader: Reader,
    topics: Vec<(String, Stream)>,
    is_drained: Cell<bool>,
    /// How far each partition has been processed, and whether the lag group has been told.
    progress: BTreeMap<(String, i32), i64>,
    is_reported: bool,
}

impl Input {
    /// Starts each of `partitions` at its `start`.
    pub fn open(reader: Reader, partitions: &[InputPartition]) -> Result<Self> {
        let mut assignment = TopicPartitionList::new();
        let mut topics = Vec::new();
        let mut progress = BTreeMap::new();
        for InputPartition { topic, stream, partition, start, .. } in partitions {
            assignment
                .add_partition_offset(topic, *partition, Offset::Offset(*start))
                .map_err(Error::backend)?;
            progress.insert((topic.clone(), *partition), *start);
            topics.push((topic.clone(), *stream));
        }
        topics.dedup();
        reader.assign(&assignment).map_err(Error::backend)?;
        Ok(Self { reader, topics, is_drained: Cell::new(false), progress, is_reported: false })
    }

    /// Reads one batch, and returns whether the input is drained.
    pub fn read(&self, each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>) -> Result<bool> {
        let (mut started, mut records) = (None, 0_u32);
        loop {
            let wait = match started {
                None => IDLE_WAIT,
                Some(_) if self.is_drained.get() => Duration::ZERO,
                Some(_) => BACKLOG_WAIT,
            };
            let message = match self.reader.poll(wait) {
                None => return Ok(self.is_drained.get()),
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.is_drained.set(true);
                    started.get_or_insert_with(Instant::now);
                    continue;
                }
                Some(message) => message.map_err(Error::backend)?,
            };
            // Fetches for the changelog may still trickle in after the restore.
            let topic = message.topic();
            let Some(&(_, stream)) = self.topics.iter().rfind(|(name, ..)| name == topic) else {
                continue;
            };
            self.is_drained.set(false);
            let started = *started.get_or_insert_with(Instant::now);
            let source = Source { partition: message.partition(), offset: message.offset() };
            let flow =
                each(Record { stream, source, payload: message.payload().unwrap_or_default() })?;
            records += 1;
            if flow.is_break()
                || records.is_multiple_of(RECORDS_PER_CLOCK_CHECK)
                    && started.elapsed() > LONGEST_BATCH
            {
                return Ok(false);
            }
        }
    }

    pub fn is_drained(&self) -> bool {
        self.is_drained.get()
    }

    /// Tells the lag group how far processing has come. Call it only between batches.
    pub fn report_progress(&mut self) -> Result<()> {
        for position in self.reader.position().map_err(Error::backend)?.elements() {
            if let (Offset::Offset(offset), Some(known)) = (
                position.offset(),
                self.progress.get_mut(&(position.topic().to_owned(), position.partition())),
            ) {
                self.is_reported &= std::mem::replace(known, offset) == offset;
            }
        }
        if !self.is_reported && !self.progress.is_empty() {
            let mut offsets = TopicPartitionList::new();
            for ((topic, partition), &offset) in &self.progress {
                offsets
                    .add_partition_offset(topic, *partition, Offset::Offset(offset))
                    .map_err(Error::backend)?;
            }
            self.reader.commit(&offsets, CommitMode::Async).map_err(Error::backend)?;
        }
        self.is_reported = true;
        Ok(())
    }

    /// Transaction markers count too, so a few offsets of lag may be no record at all.
    pub fn lag(&self) -> Result<i64> {
        let behind = |((topic, partition), reached): (&(String, i32), &i64)| {
            let (_, end) = self
                .reader
                .fetch_watermarks(topic, *partition, REQUEST_TIMEOUT)
                .map_err(Error::backend)?;
            Ok((end - reached).max(0))
        };
        self.progress.iter().map(behind).sum()
    }

    /// A report can be lost on its way, so it is repeated now and then.
    pub fn repeat_report(&mut self) {
        self.is_reported = false;
    }
}

/// How far the services have reported processing a partition.
pub fn group_offset(reader: &Reader, topic: &str, partition: i32) -> Result<Option<i64>> {
    let mut query = TopicPartitionList::new();
    query.add_partition(topic, partition);
    let offsets = reader.committed_offsets(query, REQUEST_TIMEOUT).map_err(Error::backend)?;
    Ok(offsets
        .elements()
        .first()
        .and_then(|element| element.offset().to_raw())
        .filter(|&offset| offset >= 0))
}
