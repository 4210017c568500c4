//! Turns suites into jobs. A suite is stored once, as its event, and is expanded again after a restart.
//! One that does not fit in memory beside the open ones waits until it does.

mod budget;
mod capacity;

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Build, Digest, Job};
use greenflag_machine::{Context, Key, Result, Store, codec, timers};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::builds::id_of;
use crate::fleet::Fleet;
use crate::jobs::{Jobs, LIFETIME, OpenJob};
use crate::learning;
use capacity::{Usage, estimate_memory};

pub const TIMER: &str = "suite";
/// Only starts a batch.
const CONTINUE_TIMER: &str = "expand";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Waiting,
    /// Its job at index `i` has the turn `first_turn + i`.
    Open {
        first_turn: u64,
    },
}

/// A suite that is waiting or has open jobs.
#[derive(Clone, Serialize, Deserialize)]
struct Suite {
    /// The digest of its event.
    id: Digest,
    /// Its order of arrival.
    sequence: u64,
    project: Digest,
    build: Digest,
    memory_bytes: usize,
    stage: Stage,
}

/// What a budget made of each job, by index: its priority, or `None` if it is left out.
type Selection = Vec<Option<i32>>;

pub struct Suites {
    by_sequence: BTreeMap<u64, Suite>,
    /// The memory of the suites that this batch expanded, including those that have ended again.
    batch_bytes: usize,
    /// Suites that end are subtracted only by [`Suites::measure_usage`].
    usage: Usage,
}

const SUITE_TABLE: &str = "suite";
const EVENT_TABLE: &str = "suite_event";
const SELECTION_TABLE: &str = "suite_selection";
/// Outlasts the others, so that a repeat of the event is ignored.
const SEEN_TABLE: &str = "suite_seen";

fn make_key(table: &str, id: Digest) -> Key {
    Key::new(table).number(id.0)
}

impl Suites {
    /// Adds to `jobs` those of the open suites that have no record of their own.
    pub fn load(jobs: &mut Jobs, store: &Store) -> Result<Self> {
        let suites: Vec<Suite> = store.all(&Key::new(SUITE_TABLE))?;
        let by_sequence: BTreeMap<u64, Suite> =
            suites.into_iter().map(|suite| (suite.sequence, suite)).collect();
        for suite in by_sequence.values() {
            let Stage::Open { first_turn } = suite.stage else { continue };
            let build: Build = store.get(&make_key(EVENT_TABLE, suite.id))?.unwrap_or_default();
            let selection: Option<Selection> = store.get(&make_key(SELECTION_TABLE, suite.id))?;
            for (index, mut job) in Job::all_of(&build).enumerate() {
                if let Some(selection) = &selection {
                    let Some(priority) = selection[index] else { continue };
                    job.case.priority = priority;
                }
                if !jobs.has_record(job.id, store)? {
                    let estimate = learning::load(&job, store)?.estimate;
                    let turn = first_turn + index as u64;
                    jobs.hold(OpenJob {
                        turn,
                        suite: Some(suite.id),
                        ..OpenJob::new(job, estimate)
                    });
                }
            }
        }
        let mut suites = Self { by_sequence, batch_bytes: 0, usage: Usage::default() };
        suites.measure_usage(jobs);
        Ok(suites)
    }

    pub fn count_waiting(&self) -> usize {
        self.by_sequence.values().filter(|suite| suite.stage == Stage::Waiting).count()
    }

    fn save(&mut self, suite: Suite, store: &mut Store) {
        store.put(make_key(SUITE_TABLE, suite.id), &suite);
        self.by_sequence.insert(suite.sequence, suite);
    }

    /// Returns the builds of the suites that it removed.
    fn remove_where(&mut self, matches: impl Fn(&Suite) -> bool, store: &mut Store) -> Vec<Digest> {
        let mut builds = Vec::new();
        for (_, suite) in self.by_sequence.extract_if(.., |_, suite| matches(suite)) {
            for table in [SUITE_TABLE, EVENT_TABLE, SELECTION_TABLE] {
                store.delete(make_key(table, suite.id));
            }
            builds.push(suite.build);
        }
        builds
    }

    /// Returns those of `builds` that had a waiting suite.
    pub fn discard_waiting(&mut self, builds: &BTreeSet<Digest>, store: &mut Store) -> Vec<Digest> {
        let matches =
            |suite: &Suite| suite.stage == Stage::Waiting && builds.contains(&suite.build);
        self.remove_where(matches, store)
    }

    fn measure_usage(&mut self, jobs: &Jobs) {
        let open_suites = self.by_sequence.values().filter(|suite| jobs.has_open_jobs(suite.id));
        self.usage = Usage::of(open_suites);
    }

    fn has_room(&self, suite: &Suite) -> bool {
        self.usage.has_room(suite, self.batch_bytes)
    }

    pub fn end_batch(&mut self, jobs: &Jobs, cx: &mut Context) {
        let has_ended =
            |suite: &Suite| suite.stage != Stage::Waiting && !jobs.has_open_jobs(suite.id);
        self.remove_where(has_ended, &mut cx.store);
        let has_expanded = std::mem::take(&mut self.batch_bytes) > 0;
        if has_expanded && self.count_waiting() > 0 {
            timers::set(&mut cx.store, cx.now, CONTINUE_TIMER, "");
        }
    }
}

impl Fleet {
    pub fn add_suite(&mut self, build: &Build, cx: &mut Context) -> Result<()> {
        let event = codec::encode(build);
        let id = Digest::of(&event);
        if cx.store.get::<bool>(&make_key(SEEN_TABLE, id))?.is_some() {
            return Ok(());
        }
        cx.store.put(make_key(SEEN_TABLE, id), &true);
        cx.store.put_encoded(make_key(EVENT_TABLE, id), event);
        timers::set(&mut cx.store, cx.now + LIFETIME, TIMER, &id.to_string());
        let suite = Suite {
            id,
            sequence: self.suites.by_sequence.last_key_value().map_or(0, |(last, _)| last + 1),
            project: Digest::of(&build.project),
            build: id_of(&build.project, &build.build),
            memory_bytes: estimate_memory(build),
            stage: Stage::Waiting,
        };
        if self.suites.has_room(&suite) {
            return self.expand_suite(suite, build, cx);
        }
        self.suites.save(suite, &mut cx.store);
        Ok(())
    }

    pub fn expand_waiting_suites(&mut self, cx: &mut Context) -> Result<()> {
        let suites = self.suites.by_sequence.values();
        let waiting = suites.filter(|suite| suite.stage == Stage::Waiting).cloned().collect_vec();
        self.suites.measure_usage(&self.jobs);
        for suite in waiting {
            if self.suites.has_room(&suite) {
                let build = cx.store.get(&make_key(EVENT_TABLE, suite.id))?.unwrap_or_default();
                self.expand_suite(suite, &build, cx)?;
            }
        }
        Ok(())
    }

    fn expand_suite(&mut self, suite: Suite, build: &Build, cx: &mut Context) -> Result<()> {
        let first_turn = self.jobs.get_next_turn();
        let mut new_jobs = Vec::new();
        let mut run_count = 0;
        for job in Job::all_of(build) {
            if !self.jobs.is_known(job.id, &cx.store)? && !self.builds.is_superseded(&job) {
                let estimate = learning::load(&job, &cx.store)?.estimate;
                let turn = first_turn + run_count as u64;
                new_jobs.push(OpenJob { turn, ..OpenJob::new(job, estimate) });
            }
            run_count += 1;
        }
        if let Some(budget_s) = build.budget_s {
            self.fit_to_budget(&mut new_jobs, budget_s, &mut cx.store);
            let mut selection: Selection = vec![None; run_count];
            for open in &new_jobs {
                selection[(open.turn - first_turn) as usize] = Some(open.job.case.priority);
            }
            cx.store.put(make_key(SELECTION_TABLE, suite.id), &selection);
        }
        self.plans.disturb(&build.project, new_jobs.len());
        self.builds.add_jobs(suite.build, new_jobs.len(), &mut cx.store);
        for open in new_jobs {
            // A cancelled job continues its count of tries. A repeated variant repeats its jobs.
            if self.jobs.has_record(open.job.id, &cx.store)? {
                self.jobs.open(open, cx)?;
            } else {
                self.jobs.hold(OpenJob { suite: Some(suite.id), ..open });
            }
        }
        self.suites.usage.add(&suite);
        self.suites.batch_bytes += suite.memory_bytes;
        self.suites.save(Suite { stage: Stage::Open { first_turn }, ..suite }, &mut cx.store);
        Ok(())
    }

    pub fn expire_suite(&mut self, id: &str, cx: &mut Context) {
        let Ok(id) = id.parse() else { return };
        if self.jobs.has_open_jobs(id) {
            let open_jobs = self.jobs.all().filter(|open| open.suite == Some(id));
            for job in open_jobs.map(|open| open.job.id).collect_vec() {
                self.cancel(job, cx);
            }
        }
        self.suites.remove_where(|suite| suite.id == id, &mut cx.store);
        cx.store.delete(make_key(SEEN_TABLE, id));
    }
}
