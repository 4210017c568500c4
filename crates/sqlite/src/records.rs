//! Streams as rows. An input topic keeps a block of JSON Lines in a row, with an offset for each
//! line, since a row for each result would cost more than judging it. Other streams keep one record.
//! Payloads are LZ4 blocks: compressing a byte costs less than writing it to the log and then the file.

use std::ops::ControlFlow;

use greenflag_events::{Source, Time, Topic, secrets};
use greenflag_machine::{Outgoing, ServiceName, Stream};
use greenflag_runtime::{Error, Record, Result, records_in};
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};
use rusqlite::{Connection, OptionalExtension, params};

fn append(
    connection: &Connection,
    stream: Stream,
    key: Option<&str>,
    offsets: i64,
    payload: &[u8],
    now: Time,
) -> rusqlite::Result<()> {
    let stream = stream.to_string();
    let next: i64 = connection
        .prepare_cached(
            "INSERT INTO streams VALUES (?1, ?2)
             ON CONFLICT DO UPDATE SET next_offset = next_offset + ?2 RETURNING next_offset",
        )?
        .query_row(params![stream, offsets], |row| row.get(0))?;
    connection
        .prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![stream, next - offsets, next - 1, key, now.unix_ms(), payload])
        .map(drop)
}

pub fn append_lines(connection: &Connection, topic: Topic, lines: &[u8], now: Time) -> Result<()> {
    let lines =
        &secrets::mask_records(topic, lines, || crate::database::load_name_key(connection))?;
    let Some((last, _)) = records_in(lines).last() else { return Ok(()) };
    append(connection, Stream::Public(topic), None, last + 1, &compress_prepend_size(lines), now)
        .map_err(Error::backend)
}

pub fn compress(outputs: &mut [Outgoing]) {
    outputs.iter_mut().for_each(|output| output.payload = compress_prepend_size(&output.payload));
}

fn decompress(payload: &[u8]) -> Result<Vec<u8>> {
    decompress_size_prepended(payload)
        .map_err(|error| Error::Setup(format!("a stored record is damaged: {error}")))
}

/// It must have been through [`compress`].
pub fn append_output(
    connection: &Connection,
    Outgoing { stream, key, payload }: &Outgoing,
    now: Time,
) -> rusqlite::Result<()> {
    append(connection, *stream, matches!(stream, Stream::Public(_)).then_some(key), 1, payload, now)
}

/// The offset that the next record will get.
pub fn end(connection: &Connection, stream: Stream) -> Result<i64> {
    let query = || {
        let mut statement =
            connection.prepare_cached("SELECT next_offset FROM streams WHERE name = ?")?;
        statement.query_row([stream.to_string()], |row| row.get(0)).optional()
    };
    Ok(query().map_err(Error::backend)?.unwrap_or(0))
}

/// How many offsets from `from` on still have records.
pub fn unread(connection: &Connection, stream: Stream, from: i64) -> Result<i64> {
    let query = || {
        let mut statement =
            connection.prepare_cached("SELECT max(last_offset) FROM records WHERE stream = ?")?;
        statement.query_row([stream.to_string()], |row| row.get::<_, Option<i64>>(0))
    };
    Ok(query().map_err(Error::backend)?.map_or(0, |last| (last + 1 - from).max(0)))
}

/// Whether `service` has ever committed a batch of its inbox, which deletes those records. The
/// notifier's are also deleted unread.
pub fn has_consumed_inbox(connection: &Connection, service: ServiceName) -> Result<bool> {
    let inbox = Stream::Inbox(service);
    if service == ServiceName::Notifier || end(connection, inbox)? == 0 {
        return Ok(false);
    }
    let query = "SELECT NOT EXISTS (SELECT 1 FROM records WHERE stream = ? AND last_offset = 0)";
    connection.query_row(query, [inbox.to_string()], |row| row.get(0)).map_err(Error::backend)
}

/// Hands `each` the records from offset `from` on.
pub fn read(
    connection: &Connection,
    stream: Stream,
    from: i64,
    each: &mut dyn FnMut(Record) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    let query = "SELECT first_offset, payload FROM records WHERE stream = ? AND last_offset >= ? ORDER BY last_offset";
    let mut statement = connection.prepare_cached(query).map_err(Error::backend)?;
    let mut rows = statement.query(params![stream.to_string(), from]).map_err(Error::backend)?;
    while let Some(row) = rows.next().map_err(Error::backend)? {
        let first: i64 = row.get(0).map_err(Error::backend)?;
        let payload = row.get_ref(1).map_err(Error::backend)?.as_blob().map_err(Error::backend)?;
        let payload = &decompress(payload)?[..];
        let is_block = matches!(stream, Stream::Public(topic) if topic.is_input());
        let lines = is_block.then(|| records_in(payload)).into_iter().flatten();
        for (line, payload) in lines.chain((!is_block).then_some((0, payload))) {
            let offset = first + line;
            if offset >= from
                && each(Record { stream, source: Source { partition: 0, offset }, payload })?
                    .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

pub fn latest(connection: &Connection, topic: Topic, key: &str) -> Result<Option<Vec<u8>>> {
    let query = "SELECT payload FROM records WHERE stream = ? AND key = ? ORDER BY last_offset DESC LIMIT 1";
    let mut statement = connection.prepare_cached(query).map_err(Error::backend)?;
    let stored: Option<Vec<u8>> = statement
        .query_row([topic.name(), key], |row| row.get(0))
        .optional()
        .map_err(Error::backend)?;
    stored.as_deref().map(decompress).transpose()
}

pub fn delete_before(connection: &Connection, stream: Stream, offset: i64) -> rusqlite::Result<()> {
    let mut statement =
        connection.prepare_cached("DELETE FROM records WHERE stream = ? AND last_offset < ?")?;
    statement.execute(params![stream.to_string(), offset]).map(drop)
}
