//! The latest event of each entity, and every recent lease, in a temporary SQLite file. A topic is read up to its end whenever
//! somebody asks about it, so an answer is never older than its question.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use greenflag_events::{
    Alert, Assignment, BenchStatus, Cluster, Culprit, Flakes, Output, Topic, Verdict,
};
use greenflag_runtime::{Client, Cursor, Error, Result};
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::leases::{self, Lease};
use crate::pool::Pool;

pub const TOPICS: [Topic; 8] = [
    Topic::Races,
    Topic::Verdicts,
    Topic::Flakes,
    Topic::Clusters,
    Topic::Culprits,
    Topic::Assignments,
    Topic::Fleet,
    Topic::Alerts,
];
/// How often a topic is read while anyone waits for news of it.
const POLL: Duration = Duration::from_millis(40);
const BATCH_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 4 << 20;

const SCHEMA: &str = "
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE entities (topic TEXT, key TEXT, project TEXT, event BLOB, UNIQUE (topic, key));
    CREATE INDEX by_project ON entities (topic, project, key);
";

struct Follower {
    /// Held while reading, with the number of the last reading that was begun and completed.
    cursor: Arc<tokio::sync::Mutex<(Cursor, u64)>>,
    begun: AtomicU64,
    /// The keys that have changed.
    news: broadcast::Sender<Arc<str>>,
    /// Held by the one waiter that reads for all.
    polling: tokio::sync::Mutex<()>,
}

pub struct View {
    database: Arc<Mutex<Connection>>,
    followers: BTreeMap<Topic, Follower>,
}

/// An event, and its project unless it is the whole fleet's.
pub type Entity = (Option<String>, Vec<u8>);

/// `None` for a record that greenflag did not write.
fn identify(topic: Topic, record: &[u8]) -> Option<(String, Option<String>)> {
    fn of<E: Output + DeserializeOwned>(
        record: &[u8],
        project: fn(E) -> Option<String>,
    ) -> Option<(String, Option<String>)> {
        serde_json::from_slice(record).ok().map(|event: E| (event.key(), project(event)))
    }
    match topic {
        Topic::Verdicts => of(record, |it: Verdict| Some(it.project)),
        Topic::Flakes => of(record, |it: Flakes| Some(it.project)),
        Topic::Clusters => of(record, |it: Cluster| Some(it.project)),
        Topic::Culprits => of(record, |it: Culprit| Some(it.project)),
        Topic::Assignments => of(record, |it: Assignment| Some(it.job.project)),
        Topic::Races => of(record, |it: greenflag_events::RaceStatus| Some(it.project)),
        Topic::Alerts => of(record, |it: Alert| it.project),
        _ => of(record, |_: BenchStatus| None),
    }
}

fn lock(database: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    database.lock().unwrap_or_else(PoisonError::into_inner)
}

fn follow(
    client: &mut dyn Client,
    topic: Topic,
    cursor: &mut Cursor,
    database: &Mutex<Connection>,
    news: &broadcast::Sender<Arc<str>>,
) -> Result<()> {
    loop {
        let (mut latest, mut reached) = (BTreeMap::new(), cursor.clone());
        let mut assignments = Vec::<Assignment>::new();
        let has_more = client.read_some(topic, &mut reached, BATCH_BYTES, &mut |record| {
            if topic == Topic::Assignments {
                assignments.extend(serde_json::from_slice(record));
            }
            latest.extend(
                identify(topic, record).map(|(key, project)| (key, (project, record.to_vec()))),
            );
            Ok(())
        })?;
        let store = || {
            let mut database = lock(database);
            let transaction = database.transaction()?;
            for (key, (project, event)) in &latest {
                let put = "INSERT OR REPLACE INTO entities (topic, key, project, event) VALUES (?, ?, ?, ?)";
                transaction.prepare_cached(put)?.execute(params![
                    topic.name(),
                    key,
                    project,
                    event
                ])?;
            }
            for assignment in &assignments {
                leases::insert_lease(&transaction, assignment)?;
            }
            transaction.commit()
        };
        store().map_err(Error::backend)?;
        *cursor = reached;
        latest.into_keys().for_each(|key| drop(news.send(key.into())));
        if !has_more {
            return Ok(());
        }
    }
}

impl View {
    pub fn new() -> Result<Self> {
        // SQLite makes an empty name a private file, which it deletes itself.
        let database = Connection::open("").map_err(Error::backend)?;
        for schema in [SCHEMA, leases::SCHEMA] {
            database.execute_batch(schema).map_err(Error::backend)?;
        }
        let follower = || Follower {
            cursor: Arc::default(),
            begun: AtomicU64::new(0),
            news: broadcast::channel(4096).0,
            polling: Default::default(),
        };
        Ok(Self {
            database: Arc::new(Mutex::new(database)),
            followers: TOPICS.map(|topic| (topic, follower())).into(),
        })
    }

    /// Callers that come at once share one reading.
    pub async fn refresh(&self, topic: Topic, pool: &Pool) -> Result<()> {
        let follower = &self.followers[&topic];
        let asked_after = follower.begun.load(Ordering::SeqCst);
        let mut held = follower.cursor.clone().lock_owned().await;
        if held.1 > asked_after {
            return Ok(());
        }
        let number = follower.begun.fetch_add(1, Ordering::SeqCst) + 1;
        let (database, news) = (self.database.clone(), follower.news.clone());
        pool.with(move |client| {
            follow(client, topic, &mut held.0, &database, &news).map(|()| held.1 = number)
        })
        .await
    }

    pub fn get(&self, topic: Topic, key: &str) -> Result<Option<Entity>> {
        let database = lock(&self.database);
        let query = database
            .prepare_cached("SELECT project, event FROM entities WHERE topic = ? AND key = ?");
        query
            .and_then(|mut it| it.query_row([topic.name(), key], |row| row.try_into()).optional())
            .map_err(Error::backend)
    }

    pub fn find_leases(&self, id: &str) -> rusqlite::Result<Vec<Lease>> {
        leases::find_leases(&lock(&self.database), id)
    }

    /// The latest to change first.
    pub fn recent(
        &self,
        topic: Topic,
        project: &str,
        skip: u32,
        most: u32,
    ) -> rusqlite::Result<Vec<Vec<u8>>> {
        let rows = "SELECT rowid FROM entities WHERE topic = ? AND project = ? ORDER BY rowid DESC LIMIT ? OFFSET ?";
        let database = lock(&self.database);
        let mut query = database.prepare_cached(&format!(
            "SELECT event FROM entities WHERE rowid IN ({rows}) ORDER BY rowid DESC"
        ))?;
        query.query_map(params![topic.name(), project, most, skip], |row| row.get(0))?.collect()
    }

    pub fn projects(&self) -> rusqlite::Result<Vec<String>> {
        let database = lock(&self.database);
        let mut query = database.prepare_cached("SELECT DISTINCT project FROM entities WHERE topic IN ('verdicts', 'races') ORDER BY project")?;
        query.query_map([], |row| row.get(0))?.collect()
    }

    /// Up to `most` events in the order of their keys, and the key to go on after if there may be more.
    pub fn page(
        &self,
        topic: Topic,
        project: Option<&str>,
        after: &str,
        most: usize,
        is_visible: impl Fn(&str) -> bool,
    ) -> Result<(Vec<Vec<u8>>, Option<String>)> {
        let read = || {
            let database = lock(&self.database);
            let filter = if project.is_some() { "project = ?3" } else { "?3 IS NULL" };
            let mut query = database.prepare_cached(&format!("SELECT key, project, event FROM entities WHERE topic = ?1 AND key > ?2 AND {filter} ORDER BY key"))?;
            let mut rows = query.query(params![topic.name(), after, project])?;
            let (mut events, mut bytes, mut last) = (Vec::<Vec<u8>>::new(), 0, None);
            while let Some(row) = rows.next()? {
                if row.get_ref(1)?.as_str_or_null()?.is_none_or(&is_visible) {
                    if events.len() == most || bytes >= PAGE_BYTES {
                        return Ok((events, last));
                    }
                    let event: Vec<u8> = row.get(2)?;
                    (last, bytes) = (Some(row.get(0)?), bytes + event.len());
                    events.push(event);
                }
            }
            Ok((events, None))
        };
        read().map_err(|error: rusqlite::Error| Error::backend(error))
    }

    /// The entity's event as soon as it `is_awaited`, or as it is when `patience` runs out.
    pub async fn wait_for(
        &self,
        topic: Topic,
        key: &str,
        patience: Duration,
        pool: &Pool,
        is_awaited: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<Vec<u8>>> {
        let (follower, until) = (&self.followers[&topic], Instant::now() + patience);
        let mut news = follower.news.subscribe();
        self.refresh(topic, pool).await?;
        let mut polling = std::pin::pin!(async {
            let _turn = follower.polling.lock().await;
            loop {
                tokio::time::sleep(POLL).await;
                if let Err(error) = self.refresh(topic, pool).await {
                    return error;
                }
            }
        });
        loop {
            let event = self.get(topic, key)?.map(|(_, event)| event);
            if event.as_deref().is_some_and(&is_awaited) {
                return Ok(event);
            }
            // A waiter that has fallen behind the news looks again, in case it missed its own.
            let changed =
                async { while news.recv().await.is_ok_and(|changed| *changed != *key) {} };
            tokio::select! {
                () = changed => {}
                error = &mut polling => return Err(error),
                () = tokio::time::sleep_until(until) => return Ok(event),
            }
        }
    }
}
