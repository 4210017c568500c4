//! Lets later builds supersede earlier ones, and tells the gate what will not run.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::text::head;
use greenflag_events::{Build, Digest, Job, JobId, Policy, Purpose, ReasonKind, ReportRules, Time};
use greenflag_machine::{Context, Key, Message, Result, Store, Unrun, UnrunCase, codec, timers};
use greenflag_planner::fill_roles;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::fleet::Fleet;
use crate::jobs::{LIFETIME, OpenJob};
use crate::queue::Needs;
use crate::station::Station;

pub const TIMER: &str = "build";
/// Of each kind, the gate hears of this many cases by name.
const MAX_NAMED: usize = 50;
/// How long a build's pull request is kept for a suite that may follow.
const PULL_REQUEST_RETENTION_DAYS: u16 = 7;

#[derive(Serialize, Deserialize)]
struct Scheduled {
    project: String,
    build: String,
    commit: String,
    /// Its branch and suite name. The branch is empty for a pull request that names none.
    line: Option<(String, Option<String>)>,
    #[serde(default)]
    pull_request: Option<String>,
    at: (Time, usize),
    /// How many jobs it has been given, and how many of them have started.
    jobs: usize,
    started: usize,
    superseded_by: Option<String>,
    not_run: Vec<UnrunCase>,
    /// The digest of what the gate was last told.
    reported: Option<Digest>,
    report_rules: Option<ReportRules>,
}

pub struct Builds {
    by_id: BTreeMap<Digest, Scheduled>,
    pub must_recheck: bool,
}

pub fn id_of(project: &str, build: &str) -> Digest {
    Digest::of(project).and(build)
}

fn key(id: Digest) -> Key {
    Key::new("build").number(id.0)
}

/// Holds the pull request of a build whose suite has not arrived.
fn make_pull_request_key(id: Digest) -> Key {
    Key::new("pull_request").number(id.0)
}

fn mainline_key(project: &str) -> Key {
    Key::new("mainline").name(project)
}

pub fn set_mainline(
    project: &str,
    version: u64,
    branches: Vec<String>,
    store: &mut Store,
) -> Result<()> {
    let newest = store.get(&mainline_key(project))?.max(Some((version, branches)));
    store.put(mainline_key(project), &newest);
    Ok(())
}

impl Builds {
    pub fn load(store: &Store) -> Result<Self> {
        let all: Vec<Scheduled> = store.all(&Key::new("build"))?;
        Ok(Self {
            by_id: all.into_iter().map(|it| (id_of(&it.project, &it.build), it)).collect(),
            must_recheck: false,
        })
    }

    fn change(
        &mut self,
        id: Digest,
        store: &mut Store,
        change: impl FnOnce(&mut Scheduled) -> bool,
    ) {
        if let Some(build) = self.by_id.get_mut(&id)
            && change(build)
        {
            store.put(key(id), build);
        }
    }

    pub fn rewind_clock(&mut self, cx: &mut Context) {
        for (&id, build) in self.by_id.iter_mut().filter(|(_, build)| build.at.0 > cx.now) {
            build.at.0 = cx.now;
            cx.store.put(key(id), build);
        }
    }

    pub fn forget(&mut self, id: &str, store: &mut Store) {
        if let Ok(id) = id.parse() {
            self.by_id.remove(&id);
            store.delete(key(id));
        }
    }

    /// Any of a build's events may name its pull request, before or after the one with its suite.
    pub fn set_pull_request(
        &mut self,
        project: &str,
        build: &str,
        pull_request: &str,
        cx: &mut Context,
    ) {
        let id = id_of(project, build);
        if !self.by_id.contains_key(&id) {
            cx.store.put(make_pull_request_key(id), &pull_request);
            cx.store.expire(make_pull_request_key(id), cx.now, PULL_REQUEST_RETENTION_DAYS);
        }
        self.change(id, &mut cx.store, |scheduled| {
            scheduled.pull_request.replace(pull_request.to_owned()).as_deref() != Some(pull_request)
        });
    }

    pub fn is_pull_request(&self, job: &Job) -> bool {
        let scheduled = self.by_id.get(&id_of(&job.project, &job.build));
        scheduled.is_some_and(|scheduled| scheduled.pull_request.is_some())
    }

    pub fn is_superseded(&self, job: &Job) -> bool {
        !job.id.purpose.is_adaptive()
            && self
                .by_id
                .get(&id_of(&job.project, &job.build))
                .is_some_and(|it| it.superseded_by.is_some())
    }

    pub fn add_jobs(&mut self, id: Digest, job_count: usize, store: &mut Store) {
        self.must_recheck = true;
        self.change(id, store, |build| {
            build.jobs += job_count;
            true
        });
    }

    pub fn note_start(&mut self, job: &Job, store: &mut Store) {
        self.change(id_of(&job.project, &job.build), store, |build| {
            build.started += 1;
            true
        });
    }

    /// Those of the job's build. A race has no build, and takes those of its project's
    /// newest that is not a pull request.
    pub fn get_report_rules(&self, job: &Job) -> Option<ReportRules> {
        let newest = || {
            self.by_id
                .values()
                .filter(|it| it.project == job.project && it.pull_request.is_none())
                .max_by_key(|it| it.at)
        };
        self.by_id.get(&id_of(&job.project, &job.build)).or_else(newest)?.report_rules.clone()
    }

    pub fn is_half_done(&self, job: &Job) -> bool {
        self.by_id.get(&id_of(&job.project, &job.build)).is_some_and(|it| 2 * it.started >= it.jobs)
    }

    pub fn note_not_run(&mut self, job: &Job, why: String, store: &mut Store) {
        self.must_recheck = true;
        self.change(id_of(&job.project, &job.build), store, |build| {
            let has_room = build.not_run.len() < MAX_NAMED;
            build.not_run.extend(has_room.then(|| unrun(job, ReasonKind::NotRun, why)));
            has_room
        });
    }
}

fn unrun(job: &Job, kind: ReasonKind, why: String) -> UnrunCase {
    UnrunCase { test: job.case.name.clone(), variant: job.variant.clone(), kind, why }
}

impl Fleet {
    pub fn declare(&mut self, build: &Build, cx: &mut Context) -> Result<()> {
        let id = id_of(&build.project, &build.build);
        if !self.builds.by_id.contains_key(&id) {
            let pull_request: Option<String> = cx.store.get(&make_pull_request_key(id))?;
            let branch = build.branch.clone().unwrap_or_default();
            let has_line = !branch.is_empty() || pull_request.is_some();
            let declared_at = build.at.filter(|at| at.is_plausible(cx.now));
            let scheduled = Scheduled {
                project: build.project.clone(),
                build: build.build.clone(),
                commit: build.commit.clone(),
                line: has_line.then(|| (branch, build.suite_name.clone())),
                pull_request,
                at: (declared_at.unwrap_or(cx.now), self.builds.by_id.len()),
                jobs: 0,
                started: 0,
                superseded_by: None,
                not_run: Vec::new(),
                reported: None,
                report_rules: build.report_rules.clone(),
            };
            cx.store.put(key(id), &scheduled);
            timers::set(&mut cx.store, cx.now + LIFETIME, TIMER, &id.to_string());
            self.builds.by_id.insert(id, scheduled);
        }
        self.add_suite(build, cx)?;
        self.supersede(id, cx)
    }

    /// Of the builds with one line and pull request, the newest takes the benches. A mainline build that has
    /// started is left to finish, or none would while commits keep coming.
    fn supersede(&mut self, id: Digest, cx: &mut Context) -> Result<()> {
        let Scheduled { project, line: line @ Some((branch, _)), pull_request, .. } =
            &self.builds.by_id[&id]
        else {
            return Ok(());
        };
        let mainline: Option<(u64, Vec<String>)> = cx.store.get(&mainline_key(project))?;
        let is_mainline = pull_request.is_none()
            && mainline
                .map_or(Policy::default().mainline, |(_, branches)| branches)
                .contains(branch);
        let rivals = self.builds.by_id.iter().filter(|(_, it)| {
            it.project == *project && it.line == *line && it.pull_request == *pull_request
        });
        let Some((_, newest)) = rivals.clone().max_by_key(|(_, it)| it.at) else { return Ok(()) };
        let gives_way =
            |it: &Scheduled| it.commit != newest.commit && !(is_mainline && it.started > 0);
        let losers =
            rivals.filter(|(_, it)| gives_way(it)).map(|(&id, _)| id).collect::<BTreeSet<_>>();
        if losers.is_empty() {
            return Ok(());
        }
        let for_verdict =
            self.jobs.all().map(|open| &open.job).filter(|job| {
                matches!(job.id.purpose, Purpose::Own | Purpose::TopUp | Purpose::Rerun)
            });
        let stale = for_verdict
            .map(|job| (id_of(&job.project, &job.build), job.id))
            .filter(|(build, _)| losers.contains(build));
        let newest = newest.build.clone();
        let (mut superseded, stale_jobs): (BTreeSet<Digest>, Vec<JobId>) = stale.unzip();
        superseded.extend(self.suites.discard_waiting(&losers, &mut cx.store));
        for build in superseded {
            self.builds.change(build, &mut cx.store, |build| {
                build.superseded_by.replace(newest.clone()).is_none()
            });
        }
        stale_jobs.into_iter().for_each(|job| self.cancel(job, cx));
        Ok(())
    }

    /// `None` if the known benches could run it, were they all in service.
    fn why_unschedulable(
        &self,
        Needs { variant, capabilities, peers, .. }: &Needs,
    ) -> Option<String> {
        let able = |variant: &str, needs: &[String]| {
            self.stations
                .values()
                .positions(|it: &Station| it.bench.meets(variant, needs))
                .collect_vec()
        };
        let roles = [able(variant, capabilities)]
            .into_iter()
            .chain(peers.iter().map(|needs| able("", needs)))
            .collect_vec();
        match fill_roles(&roles) {
            None if roles[0].is_empty() => {
                let variant = (!variant.is_empty()).then(|| format!("variant {variant}"));
                let required = variant.iter().chain(capabilities.iter()).join(" and ");
                Some(format!("needs {}, which no bench has", head(&required, 1000)))
            }
            None => Some(format!(
                "needs {} benches at once, which the fleet cannot supply",
                roles.len()
            )),
            Some(_) => None,
        }
    }

    /// While no bench is known at all, cases only wait.
    pub fn report_unrun(&mut self, cx: &mut Context) {
        if !std::mem::take(&mut self.builds.must_recheck) {
            return;
        }
        let mut unschedulable: BTreeMap<Digest, Vec<UnrunCase>> = BTreeMap::new();
        for (needs, ranks) in self
            .jobs
            .queue
            .suites()
            .flat_map(|(_, waiting)| waiting)
            .filter(|_| !self.stations.is_empty())
        {
            let jobs = || ranks.iter().filter_map(|&(.., id)| self.jobs.get(id));
            let is_list_full = |OpenJob { job, .. }: &OpenJob| {
                let cases = unschedulable.get(&id_of(&job.project, &job.build));
                cases.is_some_and(|cases| cases.len() == MAX_NAMED)
            };
            if jobs().all(is_list_full) {
                continue;
            }
            let Some(why) = self.why_unschedulable(needs) else { continue };
            for OpenJob { job, .. } in jobs() {
                let cases = unschedulable.entry(id_of(&job.project, &job.build)).or_default();
                cases.extend(
                    (cases.len() < MAX_NAMED)
                        .then(|| unrun(job, ReasonKind::Unschedulable, why.clone())),
                );
            }
        }
        for (&id, build) in &mut self.builds.by_id {
            let cases =
                [unschedulable.remove(&id).unwrap_or_default(), build.not_run.clone()].concat();
            let report = Unrun { superseded_by: build.superseded_by.clone(), cases };
            let digest = (report != Unrun::default()).then(|| Digest::of(codec::encode(&report)));
            if std::mem::replace(&mut build.reported, digest) != digest {
                cx.outbox.send(
                    &build.project,
                    &Message::Unrun { build: &build.build, report: Box::new(report) },
                );
                cx.store.put(key(id), build);
            }
        }
    }
}
