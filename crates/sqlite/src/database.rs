//! Opens the file, and creates or checks its schema.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use greenflag_events::secrets::NameKey;
use greenflag_machine::{FORMAT_VERSION, StateError};
use greenflag_runtime::{Cause, Error, Result};
use rusqlite::{Connection, ErrorCode};

pub const FILE_NAME: &str = "greenflag.db";
const LOCK_NAME: &str = "greenflag.lock";
/// Created after the schema, so it shows that the directory has held a database.
const MARKER_NAME: &str = "greenflag.created";
/// A row of `streams` that is no stream, so that the table is never empty. Its value is the [`NameKey`].
const MARKER_ROW: &str = "INSERT OR IGNORE INTO streams VALUES ('created', random())";
/// Writers take turns a batch at a time, so only a hung process holds the lock this long.
const LOCK_WAIT: Duration = Duration::from_secs(300);

const SCHEMA: &str = "
    CREATE TABLE streams (name TEXT PRIMARY KEY, next_offset INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE records (
        stream TEXT NOT NULL,
        first_offset INTEGER NOT NULL,
        last_offset INTEGER NOT NULL,
        key TEXT,
        written_at_ms INTEGER NOT NULL,
        payload BLOB NOT NULL
    );
    CREATE UNIQUE INDEX records_in_order ON records (stream, last_offset);
    CREATE INDEX records_by_key ON records (stream, key, last_offset) WHERE key IS NOT NULL;
    CREATE TABLE chunks (service TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, UNIQUE (service, key));
";

pub fn open(directory: &Path) -> Result<Connection> {
    let path = &directory.join(FILE_NAME);
    let make_error =
        |cause: Cause| Error::Setup(format!("cannot open {}: {cause}", path.display()));
    // Switching to WAL does not wait for other connections, so first starts must take turns.
    let _lock = lock_directory(directory).map_err(|error| make_error(error.into()))?;
    if path.exists() || directory.join(MARKER_NAME).exists() {
        check_file(directory)?;
    } else {
        create(directory, |_| Ok(())).map_err(make_error)?;
    }
    let (connection, version) = connect(path).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            make_lost_state_error(directory, &error.to_string())
        }
        _ => make_error(error.into()),
    })?;
    check_version(version)?;
    // A new file and a restored copy have the default journal.
    connection.pragma_update(None, "journal_mode", "WAL").map_err(Error::backend)?;
    check_rows(&connection, directory)?;
    Ok(connection)
}

pub fn load_name_key(connection: &Connection) -> Result<NameKey> {
    let query = "SELECT next_offset FROM streams WHERE name = 'created'";
    let mut statement = connection.prepare_cached(query).map_err(Error::backend)?;
    let key: i64 = statement.query_row([], |row| row.get(0)).map_err(Error::backend)?;
    Ok(NameKey(key as u64))
}

pub fn check_version(version: i64) -> Result<(), StateError> {
    if version > FORMAT_VERSION.into() { Err(StateError::NewerFormat(version)) } else { Ok(()) }
}

pub fn make_lost_state_error(directory: &Path, cause: &str) -> Error {
    Error::LostState(format!(
        "data was lost in {}: {cause}. Without its history the gate could ship a broken build. Move \
         the directory away and run `greenflag restore`, or without a backup run `greenflag reset-state`",
        directory.display()
    ))
}

/// Fails if the database file was deleted or truncated.
pub fn check_file(directory: &Path) -> Result<()> {
    let cause = match directory.join(FILE_NAME).metadata() {
        Ok(metadata) if metadata.len() > 0 => return Ok(()),
        Ok(_) => format!("{FILE_NAME} is empty"),
        Err(error) => format!("{FILE_NAME}: {error}"),
    };
    Err(make_lost_state_error(directory, &cause))
}

/// Fails if the tables were dropped or emptied. Adds the markers that are missing.
fn check_rows(connection: &Connection, directory: &Path) -> Result<()> {
    let marker = directory.join(MARKER_NAME);
    let has_schema = connection.table_exists(None, "streams").map_err(Error::backend)?;
    let query = "SELECT EXISTS (SELECT 1 FROM streams)";
    let has_rows = || connection.query_row(query, [], |row| row.get(0)).map_err(Error::backend);
    if !has_schema || marker.exists() && !has_rows()? {
        return Err(make_lost_state_error(directory, &format!("{FILE_NAME} has no rows")));
    }
    if load_name_key(connection).is_err() {
        connection.execute(MARKER_ROW, []).map_err(Error::backend)?;
    }
    if !marker.exists() {
        File::create(&marker).map_err(Error::backend)?;
    }
    Ok(())
}

/// Renames the database and its journal files, and creates one that `initialise` has written to.
pub fn replace(
    directory: &Path,
    initialise: impl FnOnce(&Connection) -> rusqlite::Result<()>,
) -> Result<(), Cause> {
    let _lock = lock_directory(directory)?;
    let prefix = format!("lost-{}-", greenflag_runtime::wall_clock().unix_ms());
    for name in ["", "-wal", "-shm"].map(|suffix| format!("{FILE_NAME}{suffix}")) {
        if directory.join(&name).exists() {
            fs::rename(directory.join(&name), directory.join(format!("{prefix}{name}")))?;
        }
    }
    create(directory, initialise)
}

fn lock_directory(directory: &Path) -> std::io::Result<File> {
    fs::create_dir_all(directory)?;
    let lock = File::create(directory.join(LOCK_NAME))?;
    lock.lock()?;
    Ok(lock)
}

/// The file appears with its schema, so an empty one is never a new one.
fn create(
    directory: &Path,
    initialise: impl FnOnce(&Connection) -> rusqlite::Result<()>,
) -> Result<(), Cause> {
    let temporary_path = directory.join(format!("{FILE_NAME}.new"));
    File::create(&temporary_path)?;
    let connection = Connection::open(&temporary_path)?;
    connection.execute_batch(&format!(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;
         BEGIN; {SCHEMA} {MARKER_ROW}; PRAGMA user_version = {FORMAT_VERSION};"
    ))?;
    initialise(&connection)?;
    connection.execute_batch("COMMIT")?;
    drop(connection);
    Ok(fs::rename(temporary_path, directory.join(FILE_NAME))?)
}

fn connect(path: &Path) -> rusqlite::Result<(Connection, i64)> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;")?;
    Ok((connection, version))
}
