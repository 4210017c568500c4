//! The in-memory backend, with virtual time and seeded faults. A seed reproduces a whole run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use greenflag_events::secrets::NameKey;
use greenflag_events::{Source, Time, Topic};
use greenflag_machine::{ChunkMap, Chunks, ServiceName, Stream};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Attempts, Backend, Batch, Checkpoint, Client, Cursor, Error, Record, Result, Services, Task,
    records_in,
};

#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// The chance that a task dies at a commit. Half of those commits succeed unbeknown to it.
    pub crash_rate: f64,
    /// Cuts batches to random sizes up to this, and runs tasks and reads topics in random order.
    pub jitter_records: Option<usize>,
    /// The chance that the wall clock is wrong from one call of `advance_clock` to the next.
    pub clock_jump_rate: f64,
}

/// A day, a month and 400 days fast, six hours and 400 days slow, and unset.
const CLOCK_ERRORS_HOURS: [i64; 6] = [24, 720, 9600, -6, -9600, -1_000_000];

type Logs = BTreeMap<Stream, Vec<(String, Vec<u8>)>>;

pub struct Simulator {
    services: Services,
    faults: Faults,
    rng: ChaCha8Rng,
    now: Time,
    /// What the services are told. It differs from `now` during a clock jump.
    clock_reading: Time,
    pub clock_jump_count: u64,
    logs: Logs,
    /// All that the notifier has handed over.
    pub deliveries: Vec<greenflag_machine::Delivery>,
    tasks: BTreeMap<ServiceName, (Option<Task>, ChunkMap, Cell<Attempts>)>,
}

/// One task's view of the simulator for one batch, with its faults already drawn.
struct Turn<'a> {
    logs: &'a mut Logs,
    chunks: &'a mut ChunkMap,
    attempts: &'a Cell<Attempts>,
    inputs: Vec<Stream>,
    most_records: usize,
    commits: bool,
    crashes: bool,
}

impl Backend for Turn<'_> {
    fn chunks(&self) -> &dyn Chunks {
        self.chunks
    }

    fn read(
        &self,
        from: &Checkpoint,
        each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let mut left = self.most_records;
        for &stream in &self.inputs {
            let start = from.position(stream, 0).unwrap_or(0);
            for (offset, (_, payload)) in
                (start..).zip(self.logs.get(&stream).map_or(&[][..], |log| &log[start as usize..]))
            {
                if left == 0
                    || each(Record { stream, source: Source { partition: 0, offset }, payload })?
                        .is_break()
                {
                    return Ok(false);
                }
                left -= 1;
            }
        }
        Ok(true)
    }

    fn commit(&mut self, batch: Batch, _: &Checkpoint) -> Result<()> {
        if self.commits {
            self.chunks.apply(batch.writes);
            for output in batch.outputs {
                self.logs.entry(output.stream).or_default().push((output.key, output.payload));
            }
        }
        if self.crashes { Err(Error::backend("a simulated crash")) } else { Ok(()) }
    }

    fn load_name_key(&self) -> Result<NameKey> {
        Ok(NameKey::default())
    }

    fn load_attempts(&self) -> Result<Attempts> {
        Ok(self.attempts.get())
    }

    fn store_attempts(&self, attempts: Attempts) -> Result<()> {
        self.attempts.set(attempts);
        Ok(())
    }
}

impl Simulator {
    pub fn new(services: Services, seed: u64, faults: Faults) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self {
            services,
            faults,
            rng,
            now: Time::default(),
            clock_reading: Time::default(),
            clock_jump_count: 0,
            logs: Logs::new(),
            deliveries: Vec::new(),
            tasks: BTreeMap::new(),
        }
    }

    /// Makes the wall clock wrong, until the next call of `advance_clock`.
    pub fn set_wrong_clock(&mut self, reading: Time) {
        self.clock_jump_count += 1;
        self.clock_reading = reading;
    }

    /// Appends one record, whatever its bytes.
    pub fn append(&mut self, stream: Stream, record: &[u8]) {
        self.logs.entry(stream).or_default().push((String::new(), record.to_vec()));
    }

    /// Every record that was ever appended to `stream`.
    pub fn list_records(&self, stream: Stream) -> impl Iterator<Item = &[u8]> {
        self.logs.get(&stream).into_iter().flatten().map(|(_, record)| &record[..])
    }

    /// The size of a service's stored state.
    pub fn state_bytes(&self, service: ServiceName) -> usize {
        self.tasks.get(&service).map_or(0, |(_, chunks, _)| chunks.bytes())
    }

    fn log(&self, topic: Topic) -> &[(String, Vec<u8>)] {
        self.logs.get(&Stream::Public(topic)).map_or(&[], Vec::as_slice)
    }

    fn step(&mut self, name: ServiceName) -> Result<bool> {
        let (slot, chunks, attempts) = self.tasks.entry(name).or_default();
        let mut task = match slot.take() {
            Some(task) => task,
            None => Task::restore(name, self.services, chunks, 1)?,
        };
        let crashes = self.rng.random_bool(self.faults.crash_rate);
        let commits = !crashes || self.rng.random();
        let mut turn = Turn {
            logs: &mut self.logs,
            chunks,
            attempts,
            inputs: name.inputs(),
            most_records: usize::MAX,
            commits,
            crashes,
        };
        if let Some(most) = self.faults.jitter_records {
            turn.inputs.shuffle(&mut self.rng);
            turn.most_records = self.rng.random_range(1..=most);
        }
        match task.step(&mut turn, self.clock_reading) {
            Err(Error::Backend(_)) => Ok(true),
            Err(error) => Err(error),
            worked => {
                self.deliveries.append(&mut task.deliveries);
                *slot = Some(task);
                worked
            }
        }
    }
}

impl Client for Simulator {
    fn publish(&mut self, topic: Topic, _: Option<&str>, lines: &[u8]) -> Result<()> {
        records_in(&greenflag_events::secrets::mask_records(topic, lines, || {
            self.load_name_key()
        })?)
        .for_each(|(_, record)| self.append(Stream::Public(topic), record));
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let mut order = ServiceName::ALL.to_vec();
        loop {
            if self.faults.jitter_records.is_some() {
                order.shuffle(&mut self.rng);
            }
            let mut worked = false;
            for &name in &order {
                worked |= self.step(name)?;
            }
            if !worked {
                return Ok(());
            }
        }
    }

    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let (next, mut bytes) = (cursor.offsets.entry(0).or_default(), 0);
        while bytes < max_bytes
            && let Some((_, record)) = self.log(topic).get(*next as usize)
        {
            each(record)?;
            (*next, bytes) = (*next + 1, bytes + record.len());
        }
        Ok(bytes >= max_bytes)
    }

    fn load_name_key(&mut self) -> Result<NameKey> {
        Ok(NameKey::default())
    }

    fn end(&mut self, topic: Topic) -> Result<Cursor> {
        Ok(Cursor::from_offset(self.log(topic).len() as i64))
    }

    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        let last = |wanted| {
            self.log(topic)
                .iter()
                .rev()
                .find(|(key, _)| key == wanted)
                .map(|(_, record)| record.clone())
        };
        Ok(keys.iter().filter_map(last).collect())
    }

    fn next_deadline(&self) -> Option<Time> {
        self.tasks.values().filter_map(|(task, ..)| task.as_ref()?.checkpoint().next_deadline).min()
    }

    fn advance_clock(&mut self, to: Time) {
        let was_correct = self.clock_reading == self.now && self.now != Time::default();
        self.now = self.now.max(to);
        self.clock_reading = self.now;
        let rate = self.faults.clock_jump_rate;
        if was_correct && rate > 0.0 && self.rng.random_bool(rate) {
            let error_hours =
                CLOCK_ERRORS_HOURS[self.rng.random_range(0..CLOCK_ERRORS_HOURS.len())];
            let reading_ms = self.now.unix_ms() + error_hours * 3_600_000;
            self.set_wrong_clock(Time::from_unix_ms(reading_ms.max(0)));
        }
    }
}
