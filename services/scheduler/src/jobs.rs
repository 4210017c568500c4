//! The jobs that are open, and a week's memory of those that are not.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::{Digest, Job, JobId, Purpose};
use greenflag_machine::{Context, Key, Result, Store, timers};
use greenflag_planner::{Estimate, Wish};
use serde::{Deserialize, Serialize};

use crate::health::Errand;
use crate::queue::Queue;

pub const TIMER: &str = "job";
/// How long a job is remembered: until then it waits for a bench, or a repeated request is ignored.
pub const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct OpenJob {
    pub job: Job,
    pub estimate: Estimate,
    /// Its turn of arrival among the open jobs.
    pub turn: u64,
    pub tries: u32,
    /// The tries from before it was opened again, whose answers are of no use.
    pub void_tries: u32,
    /// How often a bench fell silent on it, or could not be readied as its peer.
    pub mishaps: u32,
    /// Benches that it goes to only if no other can run it.
    pub avoid: Vec<String>,
    /// What a probe is for.
    pub errand: Option<Errand>,
    /// The stored suite that it is restored from. Such a job has no record or timer until it is first tried.
    #[serde(default)]
    pub suite: Option<Digest>,
}

impl OpenJob {
    pub fn new(job: Job, estimate: Estimate) -> Self {
        Self {
            job,
            estimate,
            turn: 0,
            tries: 0,
            void_tries: 0,
            mishaps: 0,
            avoid: Vec::new(),
            errand: None,
            suite: None,
        }
    }

    pub fn wish(&self) -> Wish<'_> {
        self.estimate.wish(&self.job, &self.avoid)
    }
}

/// The count of tries outlives a job, so that no lease id is used twice.
#[derive(Default, Serialize, Deserialize)]
struct Closed {
    tries: u32,
    is_done: bool,
}

#[derive(Default)]
pub struct Jobs {
    open: BTreeMap<JobId, Box<OpenJob>>,
    pub queue: Queue,
    /// How many of a build's own jobs are open, by [`Job::group`].
    groups: BTreeMap<Digest, u32>,
    /// The result of [`Jobs::is_ready`] by [`Job::get_dependency_digest`], until a group opens or ends.
    readiness: RefCell<BTreeMap<Digest, bool>>,
    /// How many jobs are open, by [`OpenJob::suite`].
    suite_job_counts: BTreeMap<Digest, u32>,
    turns: u64,
}

fn key(table: &str, id: JobId) -> Key {
    Key::new(table).name(&id.to_string())
}

fn own_group(job: &Job) -> Option<Digest> {
    (job.id.purpose == Purpose::Own).then(|| job.group(job.case.base_name()))
}

/// Returns whether `key` was absent.
fn increment_count(counts: &mut BTreeMap<Digest, u32>, key: Digest) -> bool {
    let count = counts.entry(key).or_default();
    *count += 1;
    *count == 1
}

/// Returns whether `key` was removed.
fn decrement_count(counts: &mut BTreeMap<Digest, u32>, key: Digest) -> bool {
    counts.entry(key).and_modify(|count| *count -= 1);
    counts.extract_if(key..=key, |_, count| *count == 0).next().is_some()
}

impl Jobs {
    pub fn load(store: &Store) -> Result<Self> {
        let mut jobs = Self::default();
        store.all(&Key::new("open"))?.into_iter().for_each(|open| jobs.hold(open));
        Ok(jobs)
    }

    /// Opens a job in memory only.
    pub fn hold(&mut self, open: OpenJob) {
        if own_group(&open.job).is_some_and(|group| increment_count(&mut self.groups, group)) {
            self.readiness.get_mut().clear();
        }
        if let Some(suite) = open.suite {
            increment_count(&mut self.suite_job_counts, suite);
        }
        self.turns = self.turns.max(open.turn);
        self.queue.insert(&open);
        self.open.insert(open.job.id, Box::new(open));
    }

    pub fn get(&self, id: JobId) -> Option<&OpenJob> {
        self.open.get(&id).map(Box::as_ref)
    }

    pub fn all(&self) -> impl Iterator<Item = &OpenJob> {
        self.open.values().map(Box::as_ref)
    }

    pub fn get_next_turn(&self) -> u64 {
        self.turns + 1
    }

    pub fn has_open_jobs(&self, suite: Digest) -> bool {
        self.suite_job_counts.contains_key(&suite)
    }

    /// Whether the job is open, or has been closed with a record.
    pub fn has_record(&self, id: JobId, store: &Store) -> Result<bool> {
        Ok(self.open.contains_key(&id) || store.get::<Closed>(&key("closed", id))?.is_some())
    }

    /// Whether the job is open or done, so that a request for it is a repeat.
    pub fn is_known(&self, id: JobId, store: &Store) -> Result<bool> {
        Ok(self.open.contains_key(&id)
            || store.get(&key("closed", id))?.is_some_and(|closed: Closed| closed.is_done))
    }

    /// Opens a job, even one that was done.
    pub fn open(&mut self, mut open: OpenJob, cx: &mut Context) -> Result<()> {
        let id = open.job.id;
        if !self.open.contains_key(&id) {
            match cx.store.get::<Closed>(&key("closed", id))? {
                Some(closed) => (open.tries, open.void_tries) = (closed.tries, closed.tries),
                None => timers::set(&mut cx.store, cx.now + LIFETIME, TIMER, &id.to_string()),
            }
            open.turn = self.get_next_turn();
            cx.store.put(key("open", id), &open);
            self.hold(open);
        }
        Ok(())
    }

    /// For a job that is not in the queue.
    pub fn change(
        &mut self,
        id: JobId,
        store: &mut Store,
        change: impl FnOnce(&mut OpenJob),
    ) -> Option<&OpenJob> {
        let open = self.open.get_mut(&id)?;
        change(open);
        store.put(key("open", id), open);
        Some(open)
    }

    /// Out of the queue.
    pub fn take(&mut self, id: JobId) {
        self.open.get(&id).inspect(|open| self.queue.remove(open));
    }

    pub fn put_back(&mut self, id: JobId) {
        self.open.get(&id).inspect(|open| self.queue.insert(open));
    }

    /// One that is not `done` may be asked for again.
    pub fn close(&mut self, id: JobId, is_done: bool, cx: &mut Context) -> Option<OpenJob> {
        self.take(id);
        let open = *self.open.remove(&id)?;
        if own_group(&open.job).is_some_and(|group| decrement_count(&mut self.groups, group)) {
            self.readiness.get_mut().clear();
        }
        if let Some(suite) = open.suite {
            decrement_count(&mut self.suite_job_counts, suite);
            // It is cancelled only with the rest of its suite, which is then never restored.
            if open.tries == 0 && !is_done {
                return Some(open);
            }
            timers::set(&mut cx.store, cx.now + LIFETIME, TIMER, &id.to_string());
        }
        cx.store.delete(key("open", id));
        cx.store.put(key("closed", id), &Closed { tries: open.tries, is_done });
        Some(open)
    }

    /// For a job that is not open: it was answered before it was asked for.
    pub fn mark_done(id: JobId, cx: &mut Context) -> Result<()> {
        let closed: Option<Closed> = cx.store.get(&key("closed", id))?;
        if closed.is_none() {
            timers::set(&mut cx.store, cx.now + LIFETIME, TIMER, &id.to_string());
        }
        cx.store.put(key("closed", id), &Closed { is_done: true, ..closed.unwrap_or_default() });
        Ok(())
    }

    pub fn forget(id: JobId, store: &mut Store) {
        store.delete(key("closed", id));
    }

    /// Whether all that it comes after has ended.
    pub fn is_ready(&self, open: &OpenJob) -> bool {
        let job = &open.job;
        if job.id.purpose != Purpose::Own || job.case.after.is_empty() {
            return true;
        }
        let is_open = |name: &String| self.groups.contains_key(&job.group(name));
        let mut readiness = self.readiness.borrow_mut();
        let is_ready = readiness.entry(job.get_dependency_digest());
        *is_ready.or_insert_with(|| !job.case.after.iter().any(is_open))
    }
}
