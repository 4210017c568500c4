//! Each project's waiting suites, planned onto the benches. A plan is only a cache: it is made again once
//! enough has happened, which near the end of a build is at every turn.

use std::collections::{BTreeMap, VecDeque};

use crate::station::Station;
use greenflag_events::{JobId, Time};
use greenflag_planner::{FULL_EFFORT, Policy, Problem, Standing, Wish};
use itertools::Itertools;

use crate::fleet::Fleet;
use crate::queue;

/// About 3 ms.
pub const EFFORT: u64 = 300_000;
/// A plan lasts until the changes since are this share of its jobs.
const STALE_AT: f64 = 0.1;
/// Up to this many jobs times benches, a bench that has run out of planned work is worth a new plan.
const CHEAP_SIZE: usize = 100_000;
/// Of a mean case. A slow bench's last case overruns by the most, so it is planned to end that much earlier.
const OVERRUN: f64 = 0.2;
/// The last few jobs of builds that are half done go longest first, whatever their priority. A long case
/// that is kept for the very end would decide the makespan.
const LAST_JOBS_A_BENCH: usize = 4;

#[derive(Default)]
pub struct Plan {
    queues: BTreeMap<String, VecDeque<JobId>>,
    jobs: usize,
    changes: f64,
}

impl Plan {
    pub fn queue(&self, bench: &str) -> impl Iterator<Item = JobId> {
        self.queues.get(bench).into_iter().flatten().copied()
    }

    /// A bench that a fresh plan leaves idle would only finish later than another.
    pub fn is_fresh(&self) -> bool {
        self.changes == 0.0
    }
}

/// By project.
#[derive(Default)]
pub struct Plans(BTreeMap<String, Plan>);

impl Plans {
    pub fn of(&self, project: &str) -> Option<&Plan> {
        self.0.get(project)
    }

    /// This many of a project's jobs have ended, come or come back.
    pub fn disturb(&mut self, project: &str, jobs: usize) {
        self.0.get_mut(project).into_iter().for_each(|plan| plan.changes += jobs as f64);
    }

    /// One of these many benches has changed, and with it that bench's share of every plan.
    pub fn disturb_fleet(&mut self, benches: usize) {
        self.0
            .values_mut()
            .for_each(|plan| plan.changes += 1.0 + plan.jobs as f64 / benches.max(1) as f64);
    }

    pub fn disturb_all(&mut self) {
        self.0.values_mut().for_each(|plan| plan.changes += 1.0);
    }

    pub fn strike(&mut self, project: &str, bench: &str, job: JobId) {
        if let Some(queue) = self.0.get_mut(project).and_then(|plan| plan.queues.get_mut(bench)) {
            queue.iter().position(|&planned| planned == job).and_then(|index| queue.remove(index));
        }
    }
}

impl Fleet {
    pub fn replan(&mut self, free: &[String], now: Time) {
        let mut old = std::mem::take(&mut self.plans.0);
        for (project, waiting) in self.jobs.queue.suites() {
            let is_good = |plan: &Plan| {
                let has_work = |bench: &String| self.planned_for(plan, bench).is_some();
                let is_cheap = plan.jobs * self.stations.len() <= CHEAP_SIZE;
                plan.is_fresh()
                    || plan.changes < STALE_AT * plan.jobs as f64
                        && (!is_cheap || free.iter().all(has_work))
            };
            // The first plan settles which bench gets which commit, which later ones can hardly undo.
            let effort = if old.contains_key(project) { EFFORT } else { FULL_EFFORT };
            let plan = old
                .remove(project)
                .filter(is_good)
                .unwrap_or_else(|| self.plan(queue::ids(waiting), effort, now));
            self.plans.0.insert(project.to_owned(), plan);
        }
    }

    /// The first job of the bench's queue that can start.
    pub fn planned_for(&self, plan: &Plan, bench: &str) -> Option<JobId> {
        let can_start = |&id: &JobId| {
            self.jobs.queue.holds(id)
                && self.jobs.get(id).is_some_and(|open| self.can_start(open, bench))
        };
        plan.queue(bench).find(can_start)
    }

    fn plan(&self, ids: impl Iterator<Item = JobId>, effort: u64, now: Time) -> Plan {
        let jobs =
            ids.filter_map(|id| self.jobs.get(id)).sorted_by_key(|open| open.turn).collect_vec();
        let in_service = self.stations.values().filter(|station| station.is_in_service());
        let mean_s =
            jobs.iter().map(|open| open.wish().duration_s).sum::<f64>() / jobs.len() as f64;
        let cautious = |station: &Station| {
            let standing = station.standing(now);
            Standing {
                ready_s: standing.ready_s + OVERRUN * mean_s / station.bench.speed,
                ..standing
            }
        };
        let benches = in_service.map(|station| (&station.bench, cautious(station))).collect_vec();
        let is_ending = jobs.len() <= LAST_JOBS_A_BENCH * benches.len()
            && jobs.iter().all(|open| self.builds.is_half_done(&open.job));
        let wishes = jobs
            .iter()
            .map(|open| open.wish())
            .map(|wish| Wish { priority: if is_ending { 0 } else { wish.priority }, ..wish });
        let problem = Problem::new(&benches, wishes);
        let mut plan = Plan { jobs: jobs.len(), ..Plan::default() };
        for slot in problem.plan(Policy::Search, effort).slots {
            let queue = plan.queues.entry(benches[slot.bench].0.name.clone()).or_default();
            queue.push_back(jobs[problem.wishes[slot.task]].job.id);
        }
        plan
    }
}
