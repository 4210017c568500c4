//! The SQLite backend: topics, state and checkpoints in one file that several processes share.
//! Whoever has published runs the services, so commands need no daemon and work beside one.

mod ahead;
mod attempts;
mod database;
mod records;
mod turn;
mod upkeep;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use greenflag_events::secrets::NameKey;
use greenflag_events::{Time, Topic};
use greenflag_machine::{ServiceName, Stream};
use greenflag_runtime::{
    Checkpoint, Client, Cursor, Daemon, Error, Result, Services, Task, await_position,
    count_restore, report_task, wall_clock,
};
use rusqlite::{Connection, TransactionBehavior};

use turn::{StoredChunks, Turn};

const IDLE_POLL: Duration = Duration::from_millis(50);
/// So many unread records are worth a second thread.
const BACKLOG: i64 = 10_000;
/// The services read state at random, while a daemon has many clients that only append and scan.
const WORKING_CACHE_KB: i64 = 32_000;
const CLIENT_CACHE_KB: i64 = 1000;
const REPORT_EVERY: Duration = Duration::from_secs(30);
/// More than it takes to set a record aside.
const MAX_CONSECUTIVE_PANICS: u32 = 10;
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Sqlite {
    connection: Connection,
    directory: PathBuf,
    services: Services,
    tasks: BTreeMap<ServiceName, Task>,
    /// The daemon in this process that runs the services, if they are left to one.
    daemon: Option<Arc<Daemon>>,
    /// A virtual clock, in place of the real one.
    clock: Option<Time>,
}

impl Sqlite {
    /// Creates the directory and the database where they are missing.
    pub fn open(directory: &Path, services: Services) -> Result<Self> {
        let connection = database::open(directory)?;
        connection.pragma_update(None, "cache_size", -WORKING_CACHE_KB).map_err(Error::backend)?;
        Ok(Self {
            connection,
            directory: directory.to_owned(),
            services,
            tasks: BTreeMap::new(),
            daemon: None,
            clock: None,
        })
    }

    /// Running the services on a second connection would only make the daemon's caches stale.
    pub fn leaving_the_work_to(self, daemon: Arc<Daemon>) -> Result<Self> {
        self.connection
            .pragma_update(None, "cache_size", -CLIENT_CACHE_KB)
            .map_err(Error::backend)?;
        Ok(Self { daemon: Some(daemon), ..self })
    }

    pub fn on_virtual_clock(self, start: Time) -> Self {
        Self { clock: Some(start), ..self }
    }

    fn now(&self) -> Time {
        self.clock.unwrap_or_else(wall_clock)
    }

    fn checkpoint(&self, service: ServiceName) -> Result<Checkpoint> {
        Checkpoint::load(&StoredChunks { connection: &self.connection, service })
    }

    pub fn exists(directory: &Path) -> bool {
        directory.join(database::FILE_NAME).exists()
    }

    /// Runs the services until the daemon stops, and then finishes what was published.
    pub fn serve(&mut self, daemon: &Daemon) -> Result<()> {
        daemon.set_unready("sqlite", "starting");
        ServiceName::ALL.iter().for_each(|&name| count_restore(name, 0, Duration::ZERO));
        let mut reported_at: Option<Instant> = None;
        while !daemon.is_stopping() {
            database::check_file(&self.directory)?;
            let is_report_due = reported_at.is_none_or(|at| at.elapsed() > REPORT_EVERY);
            reported_at = is_report_due.then(Instant::now).or(reported_at);
            match self.round(ServiceName::ALL).and_then(|worked| {
                if is_report_due { self.report().map(|()| worked) } else { Ok(worked) }
            }) {
                Ok(worked) => {
                    self.tasks.values_mut().for_each(|task| daemon.deliver(&mut task.deliveries));
                    daemon.set_ready("sqlite");
                    daemon.pause(if worked { Duration::ZERO } else { IDLE_POLL });
                }
                Err(error) if error.is_permanent() => return Err(error),
                Err(error) => {
                    tracing::error!(directory = %self.directory.display(), %error, "a batch failed and will be tried again");
                    daemon.set_unready("sqlite", error);
                    daemon.pause(RETRY_AFTER);
                }
            }
        }
        self.settle()
    }

    fn report(&mut self) -> Result<()> {
        for &name in ServiceName::ALL {
            let query = "SELECT total(length(key) + length(value)) FROM chunks WHERE service = ?";
            let bytes: f64 = self
                .connection
                .query_row(query, [name.name()], |row| row.get(0))
                .map_err(Error::backend)?;
            report_task(name, 0, self.lag(name, &self.checkpoint(name)?)?, bytes as usize);
        }
        self.prune_if_due()
    }

    fn run_until_idle(&mut self) -> Result<()> {
        let mut consecutive_panics = 0;
        loop {
            // The notifier is left to a daemon, since a command has no courier.
            match self.round(&ServiceName::ALL[..ServiceName::Notifier as usize]) {
                Ok(false) => return Ok(()),
                Ok(true) => consecutive_panics = 0,
                Err(Error::Panicked(_)) if consecutive_panics < MAX_CONSECUTIVE_PANICS => {
                    consecutive_panics += 1
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// One batch of each service. Returns whether any had work.
    fn round(&mut self, names: &[ServiceName]) -> Result<bool> {
        let (intake, others) = (ServiceName::Intake, &names[1..]);
        if names[0] != intake || !self.should_run_intake_ahead()? {
            return names.iter().try_fold(false, |worked, &name| Ok(self.step(name)? | worked));
        }
        let (second, services, now) = (database::open(&self.directory)?, self.services, self.now());
        let (at_work, others_are_done) = mpsc::channel();
        let directory = self.directory.clone();
        thread::scope(|scope| {
            let intake = scope
                .spawn(move || ahead::step(&second, &directory, services, now, others_are_done));
            let outcome = self.round(others);
            drop(at_work);
            let taken_in = intake.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.and(taken_in).map(|()| true)
        })
    }

    /// Without the write lock, concurrent attempts would count as crashes, so a crash ends it.
    fn should_run_intake_ahead(&self) -> Result<bool> {
        let intake = ServiceName::Intake;
        let checkpoint = self.checkpoint(intake)?;
        Ok(self.lag(intake, &checkpoint)? > BACKLOG
            && !checkpoint.is_isolating()
            && attempts::load(&self.directory, intake)?.count_at(checkpoint.version) == 0)
    }

    fn step(&mut self, name: ServiceName) -> Result<bool> {
        if !self.has_work(name)? {
            return Ok(false);
        }
        let now = self.now();
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(Error::backend)?;
        let chunks = StoredChunks { connection: &transaction, service: name };
        // Another process may have run the service since, which makes our caches stale.
        let version = Checkpoint::load(&chunks)?.version;
        if version == 0 {
            check_first_start(&transaction, &self.directory, name)?;
        }
        let mut task =
            match self.tasks.remove(&name).filter(|task| task.checkpoint().version == version) {
                Some(task) => task,
                None => Task::restore(name, self.services, &chunks, 1)?,
            };
        let worked = task.step(&mut Turn { chunks, directory: &self.directory }, now)?;
        self.tasks.insert(name, task);
        Ok(worked)
    }

    /// Looks without the write lock, so that idle services hold up no one.
    fn has_work(&self, name: ServiceName) -> Result<bool> {
        let checkpoint = self.checkpoint(name)?;
        Ok(self.lag(name, &checkpoint)? > 0 || checkpoint.is_due(self.now()))
    }

    /// The notifier's inbox may have been pruned unread.
    fn lag(&self, name: ServiceName, checkpoint: &Checkpoint) -> Result<i64> {
        name.inputs()
            .into_iter()
            .map(|stream| {
                records::unread(
                    &self.connection,
                    stream,
                    checkpoint.position(stream, 0).unwrap_or(0),
                )
            })
            .sum()
    }
}

/// For a service without a checkpoint.
fn check_first_start(connection: &Connection, directory: &Path, name: ServiceName) -> Result<()> {
    if records::has_consumed_inbox(connection, name)? {
        let cause = format!("the state of service {name} is missing");
        return Err(database::make_lost_state_error(directory, &cause));
    }
    Ok(())
}

impl Client for Sqlite {
    fn publish(&mut self, topic: Topic, _: Option<&str>, lines: &[u8]) -> Result<()> {
        // With an unset clock, the records would be past their retention at once.
        let now = self.checkpoint(ServiceName::Intake)?.advance_clock(self.now()).now();
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(Error::backend)?;
        records::append_lines(&transaction, topic, lines, now)?;
        transaction.commit().map_err(Error::backend)?;
        self.daemon.iter().for_each(|daemon| daemon.nudge());
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        if self.daemon.is_none() {
            self.run_until_idle()?;
            return self.prune_if_due();
        }
        for service in ServiceName::HOPS {
            for stream in service.inputs() {
                let end = records::end(&self.connection, stream)?;
                await_position(service, &stream.to_string(), end, || {
                    let checkpoint = self.checkpoint(service)?;
                    Ok(checkpoint.position(stream, 0).filter(|_| !checkpoint.has_isolated_record()))
                })?;
            }
        }
        Ok(())
    }

    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        mut max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let next = cursor.offsets.entry(0).or_default();
        let read = records::read(&self.connection, Stream::Public(topic), *next, &mut |record| {
            (*next, max_bytes) =
                (record.source.offset + 1, max_bytes.saturating_sub(record.payload.len()));
            each(record.payload).map(|()| {
                if max_bytes == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        Ok(read?.is_break())
    }

    fn advance_clock(&mut self, to: Time) {
        self.clock = self.clock.map(|now| now.max(to));
    }

    fn load_name_key(&mut self) -> Result<NameKey> {
        database::load_name_key(&self.connection)
    }

    fn end(&mut self, topic: Topic) -> Result<Cursor> {
        Ok(Cursor::from_offset(records::end(&self.connection, Stream::Public(topic))?))
    }

    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        keys.iter()
            .filter_map(|key| records::latest(&self.connection, topic, key).transpose())
            .collect()
    }
}
