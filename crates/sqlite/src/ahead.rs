//! Intake's next batch, made on a second core while the other services work on its last. It keeps no
//! state, so little is wasted when another process commits that batch first.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc::Receiver;

use greenflag_events::Time;
use greenflag_events::secrets::NameKey;
use greenflag_machine::{Chunks, ServiceName};
use greenflag_runtime::{
    Attempts, Backend, Batch, Checkpoint, Error, Record, Result, Services, Task,
};
use rusqlite::Connection;

use crate::records;
use crate::turn::{StoredChunks, Turn};

/// A turn that takes the write lock only to commit.
struct Ahead<'a> {
    turn: Turn<'a>,
    others: Receiver<()>,
    is_overtaken: bool,
}

/// It commits once `others` hangs up. Waiting for SQLite's lock instead would oversleep.
pub fn step(
    connection: &Connection,
    directory: &Path,
    services: Services,
    now: Time,
    others: Receiver<()>,
) -> Result<()> {
    let chunks = StoredChunks { connection, service: ServiceName::Intake };
    let mut task = Task::restore(chunks.service, services, &chunks, 1)?;
    let mut ahead = Ahead { turn: Turn { chunks, directory }, others, is_overtaken: false };
    match task.step(&mut ahead, now) {
        Err(error) if !ahead.is_overtaken => Err(error),
        _ => Ok(()),
    }
}

impl Backend for Ahead<'_> {
    fn chunks(&self) -> &dyn Chunks {
        self.turn.chunks()
    }

    fn read(
        &self,
        from: &Checkpoint,
        each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        self.turn.read(from, each)
    }

    fn commit(&mut self, mut batch: Batch, checkpoint: &Checkpoint) -> Result<()> {
        records::compress(&mut batch.outputs);
        let _ = self.others.recv();
        self.turn.chunks.connection.execute_batch("BEGIN IMMEDIATE").map_err(Error::backend)?;
        self.is_overtaken = Checkpoint::load(self.chunks())?.version + 1 != checkpoint.version;
        if self.is_overtaken {
            return Err(Error::backend("another process took this input first"));
        }
        self.turn.write(&batch, checkpoint).map_err(Error::backend)
    }

    fn load_name_key(&self) -> Result<NameKey> {
        self.turn.load_name_key()
    }

    fn load_attempts(&self) -> Result<Attempts> {
        self.turn.load_attempts()
    }

    fn store_attempts(&self, attempts: Attempts) -> Result<()> {
        self.turn.store_attempts(attempts)
    }
}
