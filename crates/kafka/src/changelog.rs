//! A task's partition of a compacted topic, from which its state is restored. A chunk is
//! stored in numbered pieces, so that no chunk is too large for a record.

use std::time::Duration;

use greenflag_machine::{Chunks, Writes, codec};
use greenflag_runtime::{Attempts, Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::settings::Reader;
use crate::state::State;
use crate::writer::Writer;

const PIECE_BYTES: usize = 512 * 1024;
/// Shorter than a piece's number, so it is the key of no piece.
const BARRIER: &[u8] = b"!";
/// As short as `BARRIER`.
const ATTEMPTS: &[u8] = b"#";
const POLL: Duration = Duration::from_millis(100);

pub struct Changelog {
    topic: String,
    partition: i32,
    pub chunks: State,
    /// As restored.
    pub attempts: Attempts,
}

impl Changelog {
    /// Commits a barrier and reads up to it. Watermarks cannot tell where the state ends, since
    /// markers and aborted records take offsets too.
    pub fn restore(
        topic: String,
        partition: i32,
        writer: &Writer,
        reader: &Reader,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let barrier = writer.transaction(|| {
            writer.send(BaseRecord::to(&topic).partition(partition).key(BARRIER).payload(BARRIER))
        })?;
        let mut assignment = TopicPartitionList::new();
        assignment
            .add_partition_offset(&topic, partition, Offset::Beginning)
            .map_err(Error::backend)?;
        reader.assign(&assignment).map_err(Error::backend)?;

        let mut chunks = State::default();
        let mut attempts = Attempts::default();
        loop {
            if give_up() {
                return Err(Error::backend("the restore was abandoned"));
            }
            let record = match reader.poll(POLL) {
                None | Some(Err(KafkaError::PartitionEOF(_))) => continue,
                Some(record) => record.map_err(Error::backend)?,
            };
            if record.topic() != topic {
                continue;
            }
            if record.offset() >= barrier {
                break;
            }
            if record.key() == Some(ATTEMPTS) {
                attempts = codec::decode(record.payload().unwrap_or_default())?;
            } else if let Some((key, number)) = record.key().and_then(<[u8]>::split_last_chunk::<4>)
            {
                chunks.set(key, u32::from_be_bytes(*number), record.payload())?;
            }
        }
        Ok(Self { topic, partition, chunks, attempts })
    }

    /// In a transaction of its own.
    pub fn store_attempts(&self, attempts: Attempts, writer: &Writer) -> Result<()> {
        let payload = codec::encode(&attempts);
        let record = BaseRecord::to(&self.topic).partition(self.partition).key(ATTEMPTS);
        writer.transaction(|| writer.send(record.payload(&payload[..]))).map(drop)
    }

    /// Deletes every chunk, in a transaction of its own.
    pub fn clear(&mut self, writer: &Writer) -> Result<()> {
        let deletions: Writes = self.chunks.list_keys().map(|key| (key.clone(), None)).collect();
        writer.transaction(|| self.write(&deletions, writer)).map(drop)
    }

    /// Sends `writes` in the open transaction. They show in the state at once, since a failed commit ends the session.
    pub fn write(&mut self, writes: &Writes, writer: &Writer) -> Result<()> {
        for (key, value) in writes {
            if value.is_some() && self.chunks.get(key)? == *value {
                continue;
            }
            let mut pieces = value.as_deref().unwrap_or_default().chunks(PIECE_BYTES);
            for number in 0..pieces.len().max(self.chunks.count_pieces(key)) as u32 {
                let (numbered, payload) =
                    ([key, &number.to_be_bytes()[..]].concat(), pieces.next());
                let record =
                    BaseRecord::to(&self.topic).partition(self.partition).key(&numbered[..]);
                writer.send(BaseRecord { payload, ..record })?;
                self.chunks.set(key, number, payload)?;
            }
        }
        Ok(())
    }
}
