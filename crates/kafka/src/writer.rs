//! A producer that waits for its deliveries, with or without transactions.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use greenflag_runtime::{Error, Result};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Message};

use crate::Settings;
use crate::settings::{Logged, REQUEST_TIMEOUT};

const NAP: Duration = Duration::from_micros(200);
/// About what one request carries. librdkafka's thread spins while records queue behind a request
/// in flight, so the next are held back until it is answered.
const WINDOW_BYTES: usize = 900_000;
/// Past the transaction's own timeout, so that the broker gives up first.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Deliveries {
    last_offset: AtomicI64,
    failure: OnceLock<KafkaError>,
}

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        Logged::default().error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        match result {
            Ok(record) => self.last_offset.store(record.offset(), Ordering::Relaxed),
            Err((error, _)) => drop(self.failure.set(error.clone())),
        }
    }
}

/// Useless after its first error.
pub struct Writer {
    producer: BaseProducer<Deliveries>,
    unflushed_bytes: Cell<usize>,
}

impl Writer {
    fn new(producer: BaseProducer<Deliveries>) -> Self {
        Self { producer, unflushed_bytes: Cell::new(0) }
    }

    /// For input, which may repeat. An idempotent producer can wait half a second for its id.
    pub fn plain(settings: &Settings) -> Result<Self> {
        let options = [
            ("enable.idempotence", "false"),
            ("acks", "all"),
            ("max.in.flight", "1"),
            ("message.timeout.ms", "30000"),
        ];
        settings.producer(&options, Deliveries::default()).map(Self::new)
    }

    /// Fences whoever held `id` before, and aborts or completes the transaction that they left.
    pub fn transactional(settings: &Settings, id: &str) -> Result<Self> {
        // A transaction left open by a crash stalls committed readers for this long.
        let options = [("transactional.id", id), ("transaction.timeout.ms", "10000")];
        let producer: BaseProducer<_> = settings.producer(&options, Deliveries::default())?;
        producer.init_transactions(REQUEST_TIMEOUT).map_err(Error::backend)?;
        Ok(Self::new(producer))
    }

    pub fn send(&self, mut record: BaseRecord<[u8], [u8]>) -> Result<()> {
        let bytes = record.payload.map_or(0, <[u8]>::len);
        if self.unflushed_bytes.get() + bytes > WINDOW_BYTES {
            self.flush()?;
        }
        self.unflushed_bytes.update(|unflushed| unflushed + bytes);
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                    self.flush()?;
                    record = unsent;
                }
                Err((error, _)) => return Err(Error::backend(error)),
            }
        }
    }

    /// Naps between polls: the library's own flush sleeps for 100 ms, and a short poll spins.
    pub fn flush(&self) -> Result<()> {
        let mut in_flight = self.producer.in_flight_count();
        while in_flight > 0 {
            self.producer.poll(Duration::ZERO);
            if std::mem::replace(&mut in_flight, self.producer.in_flight_count()) == in_flight {
                thread::sleep(NAP);
            }
        }
        self.unflushed_bytes.set(0);
        self.producer
            .context()
            .failure
            .get()
            .map_or(Ok(()), |error| Err(Error::backend(error.clone())))
    }

    /// Commits all that `write` sends, and returns the offset of the last record delivered.
    pub fn transaction(&self, write: impl FnOnce() -> Result<()>) -> Result<i64> {
        self.producer.begin_transaction().map_err(Error::backend)?;
        write()?;
        self.flush()?;
        self.producer.commit_transaction(COMMIT_TIMEOUT).map_err(Error::backend)?;
        Ok(self.producer.context().last_offset.load(Ordering::Relaxed))
    }
}
