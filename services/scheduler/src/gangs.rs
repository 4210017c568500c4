//! Cases that need several benches at once. The benches are held as each comes free, so that a stream of
//! small cases cannot starve a large one. The peers are then readied, and only then does the case start.

use std::collections::BTreeMap;

use greenflag_events::{Digest, Job, JobId, NameList, Purpose, Time};
use greenflag_machine::{Context, Key, Result, Store};
use greenflag_planner::fill_roles;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::fleet::Fleet;
use crate::jobs::OpenJob;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Gathering,
    Readying,
    Running,
}

#[derive(Clone, Serialize, Deserialize)]
struct Gang {
    /// The first runs the case.
    benches: Vec<String>,
    stage: Stage,
}

pub struct Gangs {
    by_job: BTreeMap<JobId, Gang>,
    is_unsaved: bool,
}

fn peer_job(job: JobId, role: u32) -> JobId {
    JobId { purpose: Purpose::Peer, subject: Digest::of(job.to_string()), sequence: role }
}

/// Whether `leased` is `job`, or readies a peer for it.
pub fn serves(leased: JobId, job: JobId) -> bool {
    leased == job || leased == peer_job(job, leased.sequence)
}

impl Gangs {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(Self { by_job: store.get(&Key::new("gangs"))?.unwrap_or_default(), is_unsaved: false })
    }

    pub fn save(&mut self, store: &mut Store) {
        if std::mem::take(&mut self.is_unsaved) {
            store.put(Key::new("gangs"), &self.by_job);
        }
    }

    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.by_job.keys().copied()
    }

    fn of(&self, bench: &str) -> Option<(JobId, Stage)> {
        let found =
            self.by_job.iter().find(|(_, gang)| gang.benches.iter().any(|member| member == bench));
        found.map(|(&job, gang)| (job, gang.stage))
    }

    pub fn holds(&self, bench: &str) -> bool {
        self.of(bench).is_some()
    }

    /// Returns its benches.
    pub fn disband(&mut self, job: JobId) -> Vec<String> {
        let gang = self.by_job.remove(&job).inspect(|_| self.is_unsaved = true);
        gang.map_or(Vec::new(), |gang| gang.benches)
    }

    fn set(&mut self, job: JobId, gang: Gang) {
        self.by_job.insert(job, gang);
        self.is_unsaved = true;
    }
}

impl Fleet {
    /// Of the benches that no other case holds, those that are free soonest.
    pub fn peers_for(&self, open: &OpenJob, leader: &str, now: Time) -> Option<Vec<String>> {
        let others = self.stations.values().filter(|it| {
            it.is_in_service() && it.bench.name != leader && !self.gangs.holds(&it.bench.name)
        });
        let others = others
            .sorted_by_key(|it| {
                (
                    open.avoid.contains(&it.bench.name),
                    it.standing(now).ready_s.to_bits(),
                    it.bench.capabilities.len(),
                )
            })
            .collect_vec();
        let able = |needs: &NameList| {
            others.iter().positions(|station| station.bench.meets("", needs)).collect()
        };
        let cast = fill_roles(&open.job.case.peers.iter().map(able).collect_vec())?;
        Some(cast.into_iter().map(|index| others[index].bench.name.clone()).collect())
    }

    pub fn gather(&mut self, leader: &str, job: JobId, now: Time) {
        match self.jobs.get(job).and_then(|open| self.peers_for(open, leader, now)) {
            Some(peers) => self.gangs.set(
                job,
                Gang {
                    benches: [vec![leader.to_owned()], peers].concat(),
                    stage: Stage::Gathering,
                },
            ),
            None => self.jobs.put_back(job),
        }
    }

    pub fn advance_gangs(&mut self, cx: &mut Context) {
        for (id, Gang { benches, stage }) in self.gangs.by_job.clone() {
            let is_idle = |name: &String| {
                self.stations.get(name).is_some_and(|station| station.lease.is_none())
            };
            let Some(open) = self.jobs.get(id).filter(|_| benches.iter().all(is_idle)) else {
                continue;
            };
            let (job, try_number, duration_s) =
                (open.job.clone(), open.tries, open.wish().duration_s);
            let stage = if stage == Stage::Gathering {
                for (role, peer) in (1..).zip(&benches[1..]) {
                    self.lease(
                        peer,
                        Job { id: peer_job(id, role), ..job.clone() },
                        try_number,
                        0.0,
                        Vec::new(),
                        cx,
                    );
                }
                Stage::Readying
            } else {
                self.lease(&benches[0], job, try_number, duration_s, benches[1..].to_vec(), cx);
                Stage::Running
            };
            self.gangs.set(id, Gang { benches, stage });
        }
    }

    /// A peer's lease has ended.
    pub fn note_peer(&mut self, bench: &str, is_ready: bool, cx: &mut Context) {
        if let Some((job, _)) = self.gangs.of(bench).filter(|_| !is_ready) {
            self.try_again(job, bench, true, cx);
        }
    }

    /// A case that is already running is left to end.
    pub fn leave_gang(&mut self, bench: &str, cx: &mut Context) {
        if let Some((job, Stage::Gathering | Stage::Readying)) = self.gangs.of(bench) {
            self.try_again(job, bench, false, cx);
        }
    }
}
