//! Retention, backup, restore and the reset after a loss.

use std::fs;
use std::path::Path;
use std::time::Duration;

use greenflag_events::{Retention, Time, Topic};
use greenflag_machine::{ServiceName, Stream, codec, make_state_reset_key};
use greenflag_runtime::{Cause, Clock, Error, Result, Services};
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use crate::{Sqlite, check_first_start, database};

const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// The row of `chunks` that holds the [`Clock`] of the last pruning.
const LOAD_CLOCK: &str = "SELECT value FROM chunks WHERE service = 'retention' AND key = x''";
const STORE_CLOCK: &str = "INSERT OR REPLACE INTO chunks VALUES ('retention', x'', ?)";

fn prune(
    connection: &Connection,
    stream: Stream,
    retention: Retention,
    read_to: i64,
    now: Time,
) -> rusqlite::Result<usize> {
    let before = |days: u16| now.days_before(days).unix_ms();
    connection.execute(
        "DELETE FROM records AS old WHERE stream = ?1 AND last_offset < ?2 AND written_at_ms < ?3 AND (written_at_ms < ?4
         OR EXISTS (SELECT 1 FROM records WHERE stream = ?1 AND key = old.key AND last_offset > old.last_offset))",
        params![stream.to_string(), read_to, before(retention.days), before(retention.latest_days.unwrap_or(retention.days))],
    )
}

impl Sqlite {
    fn load_retention_clock(&self) -> Result<Option<Clock>> {
        let mut statement = self.connection.prepare_cached(LOAD_CLOCK).map_err(Error::backend)?;
        let stored: Option<Vec<u8>> =
            statement.query_row([], |row| row.get(0)).optional().map_err(Error::backend)?;
        Ok(stored.as_deref().map(codec::decode).transpose()?)
    }

    /// Input that intake has not read is kept, however old.
    pub(crate) fn prune_if_due(&mut self) -> Result<()> {
        let intake = self.checkpoint(ServiceName::Intake)?;
        let clock = match self.load_retention_clock()? {
            Some(previous) => {
                let clock = previous.advance(self.now());
                if !clock.is_due_after(previous, PRUNE_EVERY) {
                    return Ok(());
                }
                clock
            }
            None => intake.advance_clock(self.now()),
        };
        let now = clock.get_retention_time();
        let mut prune_all = || {
            let transaction = self
                .connection
                .transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            for &topic in Topic::ALL {
                let read_to = if topic.is_input() {
                    intake.position(Stream::Public(topic), 0).unwrap_or(0)
                } else {
                    i64::MAX
                };
                prune(&transaction, Stream::Public(topic), topic.retention(), read_to, now)?;
            }
            // Only a daemon reads it, and there may never be one.
            prune(
                &transaction,
                Stream::Inbox(ServiceName::Notifier),
                Topic::Alerts.retention(),
                i64::MAX,
                now,
            )?;
            transaction.execute(STORE_CLOCK, [codec::encode(&clock)])?;
            transaction.commit()
        };
        prune_all().map_err(Error::backend)
    }

    /// One moment's copy, while others go on writing.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        copy(&self.connection, to)
            .map_err(|cause| Error::Setup(format!("cannot write {}: {cause}", to.display())))
    }

    /// If data was lost, sets the database aside and creates one whose gate holds builds that have
    /// no history. Returns whether it did.
    pub fn reset_lost_state(directory: &Path, services: Services) -> Result<bool> {
        let check_state = || {
            let sqlite = Self::open(directory, services)?;
            for &name in ServiceName::ALL {
                if sqlite.checkpoint(name)?.version == 0 {
                    check_first_start(&sqlite.connection, directory, name)?;
                }
            }
            Ok(())
        };
        match check_state() {
            Err(Error::LostState(_)) => {}
            result => return result.map(|()| false),
        }
        let mark_reset = |connection: &Connection| {
            let (key, value) = (make_state_reset_key(), codec::encode(&true));
            let row = params![ServiceName::Gate.to_string(), key.as_bytes(), value];
            connection.execute("INSERT INTO chunks VALUES (?, ?, ?)", row).map(drop)
        };
        database::replace(directory, mark_reset).map_err(Error::Backend)?;
        Ok(true)
    }

    pub fn restore(backup: &Path, directory: &Path) -> Result<()> {
        let restore = || -> Result<(), Cause> {
            let source = Connection::open_with_flags(backup, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let finding: String =
                source.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
            if finding != "ok" || !source.table_exists(None, "chunks")? {
                return Err("it is damaged, or is no backup of greenflag's".into());
            }
            database::check_version(
                source.pragma_query_value(None, "user_version", |row| row.get(0))?,
            )?;
            fs::create_dir_all(directory)?;
            copy(&source, &directory.join(database::FILE_NAME))?;
            // From its first opening, a loss of the file is detected.
            Ok(database::open(directory).map(drop)?)
        };
        restore().map_err(|cause| {
            Error::Setup(format!(
                "cannot restore {} into {}: {cause}",
                backup.display(),
                directory.display()
            ))
        })
    }
}

/// The file appears only once it is whole, and replaces nothing.
fn copy(source: &Connection, to: &Path) -> Result<(), Cause> {
    if to.exists() || Path::new(&format!("{}-wal", to.display())).exists() {
        return Err("a database is there already".into());
    }
    let file = tempfile::NamedTempFile::new_in(
        std::path::absolute(to)?.parent().ok_or("it has no directory")?,
    )?;
    source.execute("VACUUM INTO ?", [file.path().to_string_lossy()])?;
    file.as_file().sync_all()?;
    Ok(file.persist_noclobber(to).map(drop)?)
}
