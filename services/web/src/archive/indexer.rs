//! Follows the topics into the index.

use std::time::Duration;

use greenflag_events::secrets::NameKey;
use greenflag_events::{
    Assignment, Build, Command, Digest, LeaseChange, Log, Outcome, Text, Time, Topic, decode,
    secrets,
};
use greenflag_runtime::{Cause, Client, Clock, Connect, Cursor, Error, wall_clock};
use rusqlite::{Connection, OptionalExtension, params};
use rustc_hash::FxHashMap;
use serde::Deserialize;

const TOPICS: [Topic; 6] = [
    Topic::Builds,
    Topic::Commands,
    Topic::DeadLetters,
    Topic::Assignments,
    Topic::Logs,
    Topic::History,
];
const PRUNE_INTERVAL: Duration = Duration::from_secs(24 * 3600);
const BATCH_BYTES: usize = 16 << 20;
/// A table's rows go this many days after they were last seen. Results go with their build.
const KEPT_DAYS: [(&str, u16); 6] =
    [("builds", 90), ("tests", 92), ("places", 92), ("logs", 14), ("leases", 30), ("records", 365)];
/// The row of `cursors` that holds the [`Clock`].
const CLOCK_ROW: &str = "clock";
const MESSAGE_BYTES: usize = 300;

/// A `history` event.
#[derive(Deserialize)]
struct Columns<'a> {
    project: String,
    build: String,
    #[serde(borrow)]
    id: Vec<Text<'a>>,
    #[serde(borrow)]
    test: Vec<Text<'a>>,
    outcome: Vec<Outcome>,
    #[serde(borrow, default)]
    variant: Vec<Option<Text<'a>>>,
    #[serde(borrow, default)]
    bench: Vec<Option<Text<'a>>>,
    #[serde(borrow, default)]
    message: Vec<Option<Text<'a>>>,
}

pub struct Indexer {
    connection: Connection,
    connect: Connect,
    client: Option<Box<dyn Client + Send>>,
    /// The rows of the names that have been seen today.
    names: FxHashMap<Digest, i64>,
    /// As of the last pruning.
    clock: Option<Clock>,
    /// Of `client`.
    name_key: NameKey,
}

struct Batch<'a> {
    connection: &'a Connection,
    names: &'a mut FxHashMap<Digest, i64>,
    now: i64,
    name_key: NameKey,
}

impl Batch<'_> {
    fn run(&self, statement: &str, values: impl rusqlite::Params) -> rusqlite::Result<()> {
        self.connection.prepare_cached(statement)?.execute(values).map(drop)
    }

    /// `scope` is the digest of the table and the project.
    fn number(
        &mut self,
        table: &str,
        project: &str,
        scope: Digest,
        name: &str,
    ) -> rusqlite::Result<i64> {
        if let Some(&known) = self.names.get(&scope.and(name)) {
            return Ok(known);
        }
        let upsert = format!(
            "INSERT INTO {table} (project, name, seen) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET seen = ?3 RETURNING id"
        );
        let number = self
            .connection
            .prepare_cached(&upsert)?
            .query_row(params![project, name, self.now], |row| row.get(0))?;
        self.names.insert(scope.and(name), number);
        Ok(number)
    }

    fn build(&self, build: &Build) -> rusqlite::Result<i64> {
        let upsert = "INSERT INTO builds (project, build, commit_id, branch, at, seen, pull_request) VALUES (?1, ?2, ?3, ?4, coalesce(?5, ?6), ?6, ?7)
            ON CONFLICT DO UPDATE SET commit_id = max(commit_id, ?3), branch = coalesce(branch, ?4), at = min(at, coalesce(?5, at)),
            pull_request = coalesce(min(pull_request, ?7), pull_request, ?7) RETURNING id";
        let at = build.at.map(|at| at.unix_ms()).or(build.backfill.then_some(0));
        self.connection.prepare_cached(upsert)?.query_row(
            params![
                build.project,
                build.build,
                build.commit,
                build.branch,
                at,
                self.now,
                build.pull_request
            ],
            |row| row.get(0),
        )
    }

    fn results(
        &mut self,
        Columns { project, build, id, test, outcome, variant, bench, message }: Columns,
    ) -> rusqlite::Result<()> {
        let build = self.build(&Build { project: project.clone(), build, ..Build::default() })?;
        let [tests, places] = ["tests", "places"].map(|table| Digest::of(table).and(&project));
        let mut insert = self
            .connection
            .prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        for (index, ((id, test), outcome)) in id.iter().zip(&test).zip(outcome).enumerate() {
            let [variant, bench, message] = [&variant, &bench, &message]
                .map(|column| column.get(index).and_then(|it| it.as_deref()).unwrap_or_default());
            let test = self.number("tests", &project, tests, test)?;
            let [variant, bench] =
                [variant, bench].map(|name| self.number("places", &project, places, name));
            let message = (outcome != Outcome::Pass)
                .then(|| greenflag_events::text::head(message, MESSAGE_BYTES));
            insert.execute(params![
                build,
                test,
                variant?,
                Digest::of(&**id).0 as i64,
                outcome as u8,
                bench?,
                message
            ])?;
            if outcome >= Outcome::Infra {
                self.run("INSERT OR IGNORE INTO troubles VALUES (?, ?)", [build, test])?;
            }
        }
        Ok(())
    }

    fn lease(
        &self,
        Assignment { bench, at, change, id, job, .. }: &Assignment,
    ) -> rusqlite::Result<()> {
        let last = "UPDATE leases SET ended = ?2 WHERE ended IS NULL AND rowid = (SELECT rowid FROM leases WHERE bench = ?1 ORDER BY seen DESC, rowid DESC LIMIT 1)";
        self.run(last, params![bench, at.unix_ms()])?;
        if *change != LeaseChange::Leased {
            return Ok(());
        }
        self.run(
            "INSERT INTO leases VALUES (?, ?, NULL, ?, ?, ?)",
            params![bench, at.unix_ms(), job.project, id.job.purpose.to_string(), job.case.name],
        )
    }

    /// A record that does not decode has its dead letter.
    fn add(&mut self, topic: Topic, record: &[u8]) -> rusqlite::Result<()> {
        let record = &*secrets::mask_record(topic, record, self.name_key);
        let keep = |batch: &Self| {
            batch.run(
                "INSERT INTO records VALUES (?, ?, ?)",
                params![topic.name(), batch.now, record],
            )
        };
        match topic {
            Topic::History => {
                serde_json::from_slice(record).map_or(Ok(()), |columns| self.results(columns))
            }
            Topic::Builds => decode(record).map_or(Ok(()), |build| self.build(&build).map(drop)),
            Topic::Assignments => {
                serde_json::from_slice(record).map_or(Ok(()), |assignment| self.lease(&assignment))
            }
            Topic::Logs => {
                let Ok(Log { project, result, .. }) = decode(record) else { return Ok(()) };
                self.run(
                    "INSERT OR IGNORE INTO logs VALUES (?, ?, ?, ?)",
                    params![&*project, Digest::of(&*result).0 as i64, self.now, record],
                )
            }
            Topic::Commands => match decode(record) {
                Ok(Command::SetPolicy { project, version, .. }) => {
                    // The gate gives a command without a version the next one, or the time.
                    let upsert = "INSERT INTO policies VALUES (?1, coalesce(?2, ?4), ?3) ON CONFLICT DO UPDATE
                        SET version = coalesce(?2, max(version + 1, ?4)), event = ?3 WHERE ?2 IS NULL OR version <= ?2";
                    let version = version.map(|version| version as f64);
                    self.run(upsert, params![project, version, record, self.now])
                        .and_then(|()| keep(self))
                }
                Ok(Command::Delivered { .. } | Command::SetRoutes { .. }) | Err(_) => Ok(()),
                Ok(_) => keep(self),
            },
            _ => keep(self),
        }
    }
}

impl Indexer {
    pub fn new(connection: Connection, connect: Connect) -> Self {
        Self {
            connection,
            connect,
            client: None,
            names: FxHashMap::default(),
            clock: None,
            name_key: NameKey::default(),
        }
    }

    fn load_cursor_row(&self, name: &str) -> rusqlite::Result<Option<String>> {
        let mut query =
            self.connection.prepare_cached("SELECT cursor FROM cursors WHERE topic = ?")?;
        query.query_row([name], |row| row.get(0)).optional()
    }

    fn store_cursor_row(&self, name: &str, value: &str) -> rusqlite::Result<()> {
        let mut insert =
            self.connection.prepare_cached("INSERT OR REPLACE INTO cursors VALUES (?, ?)")?;
        insert.execute([name, value]).map(drop)
    }

    fn cursor(&self, topic: Topic) -> rusqlite::Result<Cursor> {
        let text = self.load_cursor_row(topic.name())?;
        Ok(text.and_then(|text| Cursor::parse(&text)).unwrap_or_default())
    }

    /// An index that is ahead of `history` is of other data, as after a restore. One that is ahead
    /// of another topic, or whose topic was recreated, keeps its rows and reads that topic again.
    fn connect(&mut self) -> Result<Box<dyn Client + Send>, Cause> {
        let mut client = (self.connect)()?;
        self.names.clear();
        self.name_key = client.load_name_key()?;
        for topic in TOPICS {
            let (mut cursor, end) = (self.cursor(topic)?, client.end(topic)?);
            if let Some(topic_id) = end.topic_id {
                cursor.bind_topic(topic_id);
            }
            let is_ahead = |(partition, offset)| end.offsets.get(partition) < Some(offset);
            if !cursor.offsets.iter().any(is_ahead) {
                continue;
            }
            if topic == Topic::History {
                let tables = KEPT_DAYS.iter().map(|(table, _)| *table);
                let tables = tables.chain(["cursors", "results", "troubles", "policies"]);
                let deletions: String =
                    tables.map(|table| format!("DELETE FROM {table};")).collect();
                self.connection.execute_batch(&format!("BEGIN; {deletions} COMMIT;"))?;
            } else {
                self.store_cursor_row(topic.name(), "")?;
            }
        }
        Ok(client)
    }

    /// Prunes once a day, and returns the time. A wrong wall clock prunes nothing early.
    fn advance_clock(&mut self) -> Result<Time, Cause> {
        if self.clock.is_none() {
            let stored = self.load_cursor_row(CLOCK_ROW)?;
            self.clock = stored.as_deref().map(serde_json::from_str).transpose()?;
        }
        let reading = wall_clock();
        let clock = self.clock.map_or(Clock::new(reading), |previous| previous.advance(reading));
        if self.clock.is_none_or(|previous| clock.is_due_after(previous, PRUNE_INTERVAL)) {
            self.prune(clock.get_retention_time())?;
            self.store_cursor_row(CLOCK_ROW, &serde_json::to_string(&clock)?)?;
            self.clock = Some(clock);
        }
        Ok(clock.now())
    }

    fn prune(&mut self, now: Time) -> rusqlite::Result<()> {
        for table in ["results", "troubles"] {
            self.connection.execute(
                &format!(
                    "DELETE FROM {table} WHERE build IN (SELECT id FROM builds WHERE seen < ?)"
                ),
                [now.days_before(KEPT_DAYS[0].1).unix_ms()],
            )?;
        }
        for (table, days) in KEPT_DAYS {
            self.connection.execute(
                &format!("DELETE FROM {table} WHERE seen < ?"),
                [now.days_before(days).unix_ms()],
            )?;
        }
        self.names.clear();
        Ok(())
    }

    /// A batch of each topic. Returns whether more is waiting.
    pub fn round(&mut self) -> Result<bool, Cause> {
        let mut client = self.client.take().map_or_else(|| self.connect(), Ok)?;
        let now = self.advance_clock()?;
        let mut has_more = false;
        for topic in TOPICS {
            let (start, transaction) =
                (self.cursor(topic)?, self.connection.unchecked_transaction()?);
            let (mut cursor, mut batch) = (
                start.clone(),
                Batch {
                    connection: &self.connection,
                    names: &mut self.names,
                    now: now.unix_ms(),
                    name_key: self.name_key,
                },
            );
            has_more |= client.read_some(topic, &mut cursor, BATCH_BYTES, &mut |record| {
                batch.add(topic, record).map_err(Error::backend)
            })?;
            if cursor != start {
                self.store_cursor_row(topic.name(), &cursor.to_string())?;
            }
            transaction.commit()?;
        }
        self.client = Some(client);
        Ok(has_more)
    }
}
