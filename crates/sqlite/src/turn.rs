//! One batch of one service, inside an open write transaction.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use greenflag_events::secrets::NameKey;
use greenflag_machine::{Chunks, ServiceName, StateError, Stream};
use greenflag_runtime::{Attempts, Backend, Batch, Checkpoint, Error, Record, Result};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{attempts, database, records};

pub struct StoredChunks<'a> {
    pub connection: &'a Connection,
    pub service: ServiceName,
}

fn unavailable(error: rusqlite::Error) -> StateError {
    StateError::Unavailable(error.into())
}

impl Chunks for StoredChunks<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StateError> {
        let query = "SELECT value FROM chunks WHERE service = ? AND key = ?";
        let mut statement = self.connection.prepare_cached(query).map_err(unavailable)?;
        statement
            .query_row(params![self.service.name(), key], |row| row.get(0))
            .optional()
            .map_err(unavailable)
    }

    fn scan(
        &self,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<BTreeMap<Vec<u8>, Vec<u8>>, StateError> {
        let scan = || {
            let query = "SELECT key, value FROM chunks WHERE service = ? AND key >= ? ORDER BY key";
            let mut statement = self.connection.prepare_cached(query)?;
            let mut rows = statement.query(params![self.service.name(), start])?;
            let mut chunks = BTreeMap::new();
            while chunks.len() < limit
                && let Some(row) = rows.next()?
                && row.get_ref(0)?.as_blob()?.starts_with(prefix)
            {
                chunks.insert(row.get(0)?, row.get(1)?);
            }
            Ok(chunks)
        };
        scan().map_err(unavailable)
    }
}

pub struct Turn<'a> {
    pub chunks: StoredChunks<'a>,
    pub directory: &'a Path,
}

impl Turn<'_> {
    /// Its outputs must be compressed.
    pub fn write(&self, batch: &Batch, checkpoint: &Checkpoint) -> rusqlite::Result<()> {
        let StoredChunks { connection, service } = self.chunks;
        let inbox = Stream::Inbox(service);
        records::delete_before(connection, inbox, checkpoint.position(inbox, 0).unwrap_or(0))?;
        let mut put = connection.prepare_cached(
            "INSERT INTO chunks VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3",
        )?;
        let mut delete =
            connection.prepare_cached("DELETE FROM chunks WHERE service = ? AND key = ?")?;
        for (key, value) in &batch.writes {
            match value {
                Some(value) => put.execute(params![service.name(), key, value])?,
                None => delete.execute(params![service.name(), key])?,
            };
        }
        batch
            .outputs
            .iter()
            .try_for_each(|output| records::append_output(connection, output, checkpoint.now()))?;
        connection.execute_batch("COMMIT")
    }
}

impl Backend for Turn<'_> {
    fn chunks(&self) -> &dyn Chunks {
        &self.chunks
    }

    fn read(
        &self,
        from: &Checkpoint,
        each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        for stream in self.chunks.service.inputs() {
            if records::read(
                self.chunks.connection,
                stream,
                from.position(stream, 0).unwrap_or(0),
                each,
            )?
            .is_break()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn commit(&mut self, mut batch: Batch, checkpoint: &Checkpoint) -> Result<()> {
        records::compress(&mut batch.outputs);
        self.write(&batch, checkpoint).map_err(Error::backend)
    }

    fn load_name_key(&self) -> Result<NameKey> {
        database::load_name_key(self.chunks.connection)
    }

    fn load_attempts(&self) -> Result<Attempts> {
        attempts::load(self.directory, self.chunks.service)
    }

    fn store_attempts(&self, attempts: Attempts) -> Result<()> {
        attempts::store(self.directory, self.chunks.service, attempts)
    }
}
