//! One service on one partition, driven a batch at a time.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use greenflag_events::secrets::NameKey;
use greenflag_events::{DeadLetter, Source, Time};
use greenflag_machine::{
    Chunks, Context, Envelope, FORMAT_VERSION, Outbox, Outgoing, Service, ServiceName, Store,
    Stream, Writes,
};

use crate::isolation::{IsolatedRecord, Isolation};
use crate::{
    Attempts, Checkpoint, Clock, Error, Result, Services, metrics, service_metrics, timers,
};

const BATCH_BYTES: usize = 8 << 20;

/// One task at a time runs a single record, so that a crash of the process is attributed to it.
static SINGLE_RECORD_LOCK: Mutex<()> = Mutex::new(());

pub struct Record<'a> {
    pub stream: Stream,
    pub source: Source,
    pub payload: &'a [u8],
}

/// What a batch commits.
pub struct Batch {
    /// Includes the checkpoint.
    pub writes: Writes,
    pub outputs: Vec<Outgoing>,
}

/// One task's connection to its input, state and outputs.
pub trait Backend {
    fn chunks(&self) -> &dyn Chunks;

    /// Hands `each` the records after `from` until it breaks, or until the backend ends the batch.
    /// Returns whether the input is drained.
    fn read(
        &self,
        from: &Checkpoint,
        each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<bool>;

    /// All or nothing. An error leaves open which.
    fn commit(&mut self, batch: Batch, checkpoint: &Checkpoint) -> Result<()>;

    fn load_name_key(&self) -> Result<NameKey>;

    fn load_attempts(&self) -> Result<Attempts>;

    /// Takes effect apart from the batch, and survives a crash of the process.
    fn store_attempts(&self, attempts: Attempts) -> Result<()>;
}

pub struct Task {
    name: ServiceName,
    service: Box<dyn Service>,
    checkpoint: Checkpoint,
    /// A batch of input has committed since the restore, so the last crash was not this task's.
    has_committed_input: bool,
    /// Committed, and not yet taken by the backend.
    pub deliveries: Vec<greenflag_machine::Delivery>,
}

impl Task {
    /// `tasks` is how many partitions the service has.
    pub fn restore(
        name: ServiceName,
        services: Services,
        chunks: &dyn Chunks,
        tasks: i32,
    ) -> Result<Self> {
        let mut checkpoint = Checkpoint::load(chunks)?;
        if checkpoint.version > 0 && checkpoint.tasks != tasks {
            return Err(Error::Setup(format!(
                "the {name}'s state was written for {} partitions and its topics now have {tasks}. \
                 State cannot move between partitions: start afresh under another prefix",
                checkpoint.tasks
            )));
        }
        checkpoint.format = FORMAT_VERSION;
        checkpoint.tasks = tasks;
        let service = services(name);
        Ok(Self { name, service, checkpoint, has_committed_input: false, deliveries: Vec::new() })
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// Commits what `amend` changes, without the service.
    pub fn amend(
        &mut self,
        backend: &mut dyn Backend,
        amend: impl FnOnce(&mut Checkpoint, &mut Store, &mut Outbox),
    ) -> Result<()> {
        let mut store = Store::new(backend.chunks());
        let mut outbox = Outbox::default();
        amend(&mut self.checkpoint, &mut store, &mut outbox);
        self.checkpoint.save(&mut store);
        let batch = Batch { writes: store.into_writes(), outputs: outbox.close() };
        backend.commit(batch, &self.checkpoint)
    }

    /// Runs and commits one batch at `reading` of the wall clock, and returns whether there was
    /// anything to do. After an error the task must be dropped, since its service may remember what
    /// was never committed.
    pub fn step(&mut self, backend: &mut dyn Backend, reading: Time) -> Result<bool> {
        let checkpoint_version = self.checkpoint.version;
        let is_suspect = !self.has_committed_input || self.checkpoint.is_isolating();
        let crash_count =
            if is_suspect { backend.load_attempts()?.count_at(checkpoint_version) } else { 0 };
        let mut attempt = Attempt {
            isolation: Isolation::escalate(self.checkpoint.isolation, crash_count),
            crashes: Attempts { checkpoint_version, count: crash_count },
            must_be_counted: is_suspect,
            started: None,
        };
        let _guard = (attempt.isolation.is_single_record())
            .then(|| SINGLE_RECORD_LOCK.lock().unwrap_or_else(PoisonError::into_inner));
        let run = AssertUnwindSafe(|| self.run_batch(backend, reading, &mut attempt));
        let Ok(result) = panic::catch_unwind(run) else { return Err(Error::Panicked(self.name)) };
        if result.is_err() && is_suspect && attempt.started.is_some() {
            // Failed infrastructure is no crash. It may well fail this write too.
            let _ = backend.store_attempts(attempt.crashes);
        }
        result
    }

    fn run_batch(
        &mut self,
        backend: &mut dyn Backend,
        reading: Time,
        attempt: &mut Attempt,
    ) -> Result<bool> {
        let clock = self.checkpoint.advance_clock(reading);
        let mut cx = Context {
            now: clock.now(),
            retention_time: clock.get_retention_time(),
            name_key: backend.load_name_key()?,
            store: Store::for_batch(backend.chunks(), clock.now()),
            outbox: Outbox::default(),
        };
        let is_rewound = cx.now < self.checkpoint.now();
        if is_rewound {
            self.rewind_clock(&mut cx)?;
        }
        let progress = match attempt.isolation.next_message {
            Some(index) => self.process_isolated_message(index, backend, attempt, &mut cx)?,
            None => self.process_input(backend, attempt, &mut cx)?,
        };

        // Deadlines wait for the backlog, which may hold the very answers that they are waiting for.
        let is_due = progress.is_drained && self.checkpoint.is_due(reading);
        if attempt.started.is_none() && !is_due && !is_rewound {
            return Ok(false);
        }
        let started = attempt.started.unwrap_or_else(Instant::now);
        self.service.flush(&mut cx)?;
        if is_due {
            timers::fire_due(&mut *self.service, clock, &mut cx)?;
        }
        self.save_checkpoint(clock, &progress, attempt.isolation, &mut cx.store)?;

        let deliveries = std::mem::take(&mut cx.outbox.deliveries);
        let samples = std::mem::take(&mut cx.outbox.samples);
        let batch = Batch { writes: cx.store.into_writes(), outputs: cx.outbox.close() };
        let tally = metrics::BatchTally::of(&batch, progress.record_count);
        backend.commit(batch, &self.checkpoint)?;
        tally.count(self.name, started.elapsed());
        service_metrics::record(samples);
        self.deliveries = deliveries;
        self.has_committed_input |= attempt.started.is_some();
        Ok(true)
    }

    fn rewind_clock(&mut self, cx: &mut Context) -> Result<()> {
        let previous_now = self.checkpoint.now();
        tracing::warn!(service = %self.name, from = %previous_now, to = %cx.now, "the clock went back");
        self.service.rewind_clock(previous_now, cx)?;
        Ok(greenflag_machine::timers::rewind(&mut cx.store, cx.now)?)
    }

    fn process_input(
        &mut self,
        backend: &dyn Backend,
        attempt: &mut Attempt,
        cx: &mut Context,
    ) -> Result<Progress> {
        let mut progress = Progress::default();
        let mut byte_count = 0;
        let max_records = attempt.isolation.get_max_records();
        let service = &mut *self.service;
        let is_drained = backend.read(&self.checkpoint, &mut |record| {
            if attempt.started.is_none() {
                attempt.start(backend)?;
                cx.store.delete_expired(cx.retention_time)?;
            }
            if attempt.isolation.must_store_record() {
                IsolatedRecord::store(&record, cx);
                attempt.isolation.next_message = Some(0);
            } else {
                apply_record(service, &record, cx)?;
            }
            let Source { partition, offset } = record.source;
            progress.positions.insert((record.stream, partition), offset + 1);
            progress.record_count += 1;
            byte_count += record.payload.len();
            let has_room = progress.record_count < max_records && byte_count < BATCH_BYTES;
            Ok(if has_room { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(Progress { is_drained, ..progress })
    }

    fn process_isolated_message(
        &mut self,
        index: usize,
        backend: &dyn Backend,
        attempt: &mut Attempt,
        cx: &mut Context,
    ) -> Result<Progress> {
        attempt.start(backend)?;
        let crash_count = attempt.crashes.count;
        attempt.isolation.next_message =
            IsolatedRecord::process_message(index, crash_count, self.name, &mut *self.service, cx)?;
        Ok(Progress::default())
    }

    fn save_checkpoint(
        &mut self,
        clock: Clock,
        progress: &Progress,
        isolation: Isolation,
        store: &mut Store,
    ) -> Result<()> {
        let checkpoint = &mut self.checkpoint;
        for (&(stream, partition), &offset) in &progress.positions {
            checkpoint.set_position(stream, partition, offset);
        }
        checkpoint.set_clock(clock);
        checkpoint.next_deadline = timers::find_next_deadline(store, clock)?;
        checkpoint.isolation = isolation.advance(progress.record_count, progress.is_drained);
        checkpoint.save(store);
        Ok(())
    }
}

/// One try at a batch.
struct Attempt {
    isolation: Isolation,
    /// The earlier tries at the same checkpoint.
    crashes: Attempts,
    must_be_counted: bool,
    /// `None` while it has no input.
    started: Option<Instant>,
}

impl Attempt {
    fn start(&mut self, backend: &dyn Backend) -> Result<()> {
        self.started = Some(Instant::now());
        if self.must_be_counted {
            backend.store_attempts(Attempts { count: self.crashes.count + 1, ..self.crashes })?;
        }
        Ok(())
    }
}

/// The input of one batch.
#[derive(Default)]
struct Progress {
    record_count: u64,
    /// The next offset, by stream and partition.
    positions: BTreeMap<(Stream, i32), i64>,
    is_drained: bool,
}

pub(crate) fn apply_record(
    service: &mut dyn Service,
    &Record { stream, source, payload }: &Record,
    cx: &mut Context,
) -> Result<()> {
    match stream {
        Stream::Public(topic) => service.read(topic, source, payload, cx),
        Stream::Inbox(_) => match Envelope::open(payload)? {
            Some(envelope) => service.receive(envelope, cx)?,
            None => {
                let reason = "only greenflag writes to an inbox: send events to the public topics";
                cx.outbox.publish(&DeadLetter::new(&stream.to_string(), source, reason, payload));
            }
        },
    }
    Ok(())
}
