//! An index of what the dashboard looks up in bulk: results, logs, leases and records. It is filled from the
//! topics, and outlasts them. A thread of low priority fills it, so that no verdict waits for it.

mod indexer;
mod queries;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use greenflag_runtime::{Cause, Connect, Daemon, Error, Result};
pub use queries::{BuildRow, Cell, Lease, Reader};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::watch;

/// A page waits this long for the index to catch up, and then shows what there is.
const PATIENCE: Duration = Duration::from_millis(40);
const IDLE_POLL: Duration = Duration::from_secs(10);

const SCHEMA: &str = "
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS cursors (topic TEXT PRIMARY KEY, cursor TEXT);
CREATE TABLE IF NOT EXISTS builds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, build TEXT, commit_id TEXT, branch TEXT, at INTEGER, seen INTEGER, UNIQUE (project, build)
);
CREATE INDEX IF NOT EXISTS builds_by_time ON builds (project, at);
CREATE TABLE IF NOT EXISTS tests (id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, name TEXT, seen INTEGER, UNIQUE (project, name));
CREATE TABLE IF NOT EXISTS places (id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, name TEXT, seen INTEGER, UNIQUE (project, name));
CREATE TABLE IF NOT EXISTS results (
    build INTEGER, test INTEGER, variant INTEGER, result INTEGER, outcome INTEGER, bench INTEGER, message TEXT,
    PRIMARY KEY (build, test, variant, result)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS troubles (build INTEGER, test INTEGER, PRIMARY KEY (build, test)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS logs (project TEXT, result INTEGER, seen INTEGER, event BLOB, UNIQUE (project, result));
CREATE TABLE IF NOT EXISTS leases (bench TEXT, seen INTEGER, ended INTEGER, project TEXT, purpose TEXT, name TEXT);
CREATE INDEX IF NOT EXISTS leases_by_bench ON leases (bench, seen);
CREATE TABLE IF NOT EXISTS records (topic TEXT, seen INTEGER, event BLOB);
CREATE INDEX IF NOT EXISTS records_by_topic ON records (topic);
CREATE TABLE IF NOT EXISTS policies (project TEXT PRIMARY KEY, version REAL, event BLOB);
";

/// Adds the columns that `SCHEMA` lacks, to a new index and to an existing one alike.
fn add_missing_columns(connection: &mut Connection) -> rusqlite::Result<()> {
    let query = "SELECT count(*) FROM pragma_table_info('builds') WHERE name = 'pull_request'";
    let has_column =
        |connection: &Connection| connection.query_row(query, [], |row| row.get::<_, bool>(0));
    if has_column(connection)? {
        return Ok(());
    }
    // Checked again under the write lock, since several servers may open one index at once.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if !has_column(&transaction)? {
        transaction.execute_batch("ALTER TABLE builds ADD COLUMN pull_request TEXT")?;
    }
    transaction.commit()
}

pub struct Archive {
    path: PathBuf,
    idle: Mutex<Vec<Reader>>,
    waker: Arc<Daemon>,
    /// Changes each time that the indexer has caught up.
    rounds: watch::Receiver<()>,
}

impl Archive {
    pub fn open(directory: &Path, connect: Connect) -> Result<Self> {
        let path = directory.join(format!("dashboard-{}.db", greenflag_machine::FORMAT_VERSION));
        fs::create_dir_all(directory).map_err(|error| {
            Error::Setup(format!("cannot create {} (see --index): {error}", directory.display()))
        })?;
        let open = || -> Result<_, Cause> {
            let mut connection = Connection::open(&path)?;
            connection.execute_batch(SCHEMA)?;
            add_missing_columns(&mut connection)?;
            connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8000; PRAGMA journal_size_limit = 67108864;")?;
            Ok((connection, File::create(directory.join("dashboard.lock"))?))
        };
        let (connection, lock) = open().map_err(|cause| {
            Error::Setup(format!("cannot open {}, which may be deleted: {cause}", path.display()))
        })?;
        let (waker, (caught_up, rounds)) = (Arc::new(Daemon::default()), watch::channel(()));
        let woken = waker.clone();
        std::thread::spawn(move || {
            // Elsewhere a priority is the whole process's.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            // Of several servers on one directory, one fills the index.
            let (_turn, mut indexer) = (lock.lock(), indexer::Indexer::new(connection, connect));
            while !caught_up.is_closed() {
                match indexer.round() {
                    Ok(true) => continue,
                    Ok(false) => caught_up.send_replace(()),
                    Err(error) => tracing::debug!(%error, "the dashboard's index will try again"),
                }
                woken.pause(IDLE_POLL);
            }
        });
        Ok(Self { path, idle: Mutex::default(), waker, rounds })
    }

    /// Returns whether the index has caught up.
    pub async fn refresh(&self) -> bool {
        let mut rounds = self.rounds.clone();
        rounds.mark_unchanged();
        self.waker.nudge();
        tokio::time::timeout(PATIENCE, rounds.changed()).await.is_ok()
    }

    pub fn read<T, E: From<rusqlite::Error>>(
        &self,
        work: impl FnOnce(&Reader) -> Result<T, E>,
    ) -> Result<T, E> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().pop();
        let reader = found.map_or_else(|| Connection::open(&self.path).map(Reader), Ok)?;
        let outcome = work(&reader);
        idle().push(reader);
        outcome
    }
}
