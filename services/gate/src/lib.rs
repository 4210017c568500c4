//! Decides whether a build ships. A verdict is a function of the set of a build's events, its
//! project's policy and the builds before it. The order of arrival can only make it stricter.

mod alert;
mod arrival_order;
mod budget;
mod catalog;
mod commands;
mod completeness;
mod declaration;
mod declared_cases;
mod diagnosis;
mod dossier;
mod examiner;
mod explanation;
mod flakes;
mod footprint;
mod judgement;
mod lineage;
mod lost_tests;
mod metrics;
mod missing_tests;
mod orders;
mod pass_rate;
mod past;
mod project;
mod reasons;
mod rebuilds;
mod replacements;
mod retries;
mod rules;
mod searches;
mod status;
mod summary;
mod survey;
mod tally;
mod track;
mod tries;
mod upload_jobs;
mod upload_times;
mod waiver_clock;
mod waivers;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{DeadLetter, Source, Time, Topic};
use greenflag_machine::commands::execute;
use greenflag_machine::timers::Timer;
use greenflag_machine::{Context, Envelope, Message, Result, Run, Service, Store};

use dossier::Dossier;
use project::Project;
use rules::Rules;
use status::{Alarm, Status};

/// Beyond these, builds leave memory and are read again when they are next needed.
const CACHED_RESULTS: usize = 1_000_000;
const CACHED_BUILDS: usize = 256;
/// Of encoded `builds` events, which take up to 30 times as much when decoded.
const CACHED_DECLARATION_BYTES: usize = 8 << 20;

const CACHED_PROJECTS: usize = 64;

#[derive(Default)]
pub struct Gate {
    /// By project and build.
    dossiers: BTreeMap<(String, String), Dossier>,
    projects: BTreeMap<String, Project>,
    /// The projects that this batch touched.
    touched: BTreeSet<String>,
}

impl Gate {
    fn project(&mut self, name: &str, store: &Store) -> Result<&mut Project> {
        self.touched.insert(name.to_owned());
        Ok(match self.projects.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Project::load(name, store)?),
        })
    }

    /// `None` once the build is past its retention.
    fn open(
        &mut self,
        project: &str,
        build: &str,
        cx: &Context,
    ) -> Result<Option<(&mut Project, &mut Dossier)>> {
        self.project(project, &cx.store)?;
        let dossier = match self.dossiers.entry((project.to_owned(), build.to_owned())) {
            Entry::Occupied(entry) => Some(entry.into_mut()),
            Entry::Vacant(entry) => {
                Dossier::open(project, build, cx)?.map(|dossier| entry.insert(dossier))
            }
        };
        Ok(self.projects.get_mut(project).zip(dossier))
    }

    /// A build that has news, and so is judged when the batch ends.
    fn touch(
        &mut self,
        project: &str,
        build: &str,
        cx: &Context,
    ) -> Result<Option<(&mut Project, &mut Dossier)>> {
        let Some((project, dossier)) = self.open(project, build, cx)? else { return Ok(None) };
        project.due.insert(build.to_owned());
        dossier.status.last_heard_at = cx.now;
        if dossier.status.arrival == 0 {
            project.register_build(&mut dossier.status, cx);
        }
        Ok(Some((project, dossier)))
    }

    fn handle(&mut self, project: &str, message: Message, cx: &mut Context) -> Result<()> {
        match message {
            Message::Build { build, source } => match self.touch(project, &build.build, cx)? {
                Some((_, dossier)) => dossier.declare(build, cx.now),
                None => {
                    refuse_expired(Topic::Builds, source, project, &build.build, &build.commit, cx)
                }
            },
            Message::Withdraw { build, lease } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)? {
                    dossier.withdraw(lease);
                }
            }
            Message::Unrun { build, report } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)? {
                    dossier.status.unrun = *report;
                }
            }
            Message::Answer { build, lease, .. } | Message::Attribution { build, lease, .. } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)? {
                    dossier.status.reruns.entry(lease.job.subject).or_default().hear(&message);
                }
            }
            Message::Label { build, result, cluster } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)? {
                    dossier.label(result, cluster);
                }
            }
            Message::Blame { build, search, commit } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)?
                    && let Some(search) =
                        dossier.status.searches.values_mut().find(|it| it.id == search)
                {
                    search.culprit = commit.map(str::to_owned);
                }
            }
            Message::Commit(commit) => {
                let is_news = greenflag_commits::insert(&mut cx.store, *commit, cx.now)?;
                self.project(project, &cx.store)?.has_new_commits |= is_news;
            }
            Message::Merged(gone, kept) | Message::MergedIntoUnannounced(gone, kept) => {
                self.project(project, &cx.store)?.merge(gone, kept)
            }
            Message::Hold { build, reason } => {
                if let Some((_, dossier)) = self.touch(project, build, cx)? {
                    dossier.status.hold = Some(reason.to_owned());
                }
            }
            Message::Command { record, source, .. } => {
                execute(&record, source, cx, |command, cx| self.apply_command(command, source, cx))?
            }
            _ => {}
        }
        Ok(())
    }

    /// Judges the builds that are due, and then any whose history that moved, and only then publishes.
    fn judge(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        let mut judgements = BTreeMap::new();
        for _ in 0..=project::RECENT_BUILDS {
            let project = self.project(name, &cx.store)?;
            project.follow_history(&cx.store)?;
            let mut oldest_first = BTreeSet::new();
            for build in std::mem::take(&mut project.due) {
                let at = self.open(name, &build, cx)?.map(|(_, dossier)| dossier.place().at);
                oldest_first.insert((at, build));
            }
            if oldest_first.is_empty() {
                break;
            }
            for (_, build) in oldest_first {
                if let Some((project, dossier)) = self.open(name, &build, cx)? {
                    judgements.insert(build, project.judge(dossier, cx)?);
                    dossier.declaration.cases.release_index();
                }
            }
        }
        let is_rerunning = judgements.values().any(|judgement| !judgement.orders.is_empty());
        for (build, judgement) in judgements {
            if let Some((project, dossier)) = self.open(name, &build, cx)? {
                project.follow_verdict(dossier, &judgement.verdict, cx);
                dossier.conclude(judgement, &project.rules.policy, cx);
            }
        }
        self.project(name, &cx.store)?.save(is_rerunning, cx)
    }

    fn evict(&mut self) {
        let mut newest_first: Vec<_> = std::mem::take(&mut self.dossiers).into_iter().collect();
        newest_first.sort_by_key(|(_, dossier)| std::cmp::Reverse(dossier.status.last_heard_at));
        let mut results = 0;
        let mut declaration_bytes = 0;
        for (key, dossier) in newest_first.into_iter().take(CACHED_BUILDS) {
            // A build that is taking results must stay, however large, or every batch would reread it.
            let newest = self.dossiers.is_empty();
            // A declaration that is small beside its results is bounded with them.
            if dossier.declaration.event_bytes > 100 * dossier.tally.len() {
                declaration_bytes += dossier.declaration.event_bytes;
                if !newest && declaration_bytes > CACHED_DECLARATION_BYTES {
                    continue;
                }
            }
            results += dossier.tally.len();
            if newest
                || results <= CACHED_RESULTS
                || dossier.status.is_waiting() && results <= tally::MOST_RESULTS
            {
                self.dossiers.insert(key, dossier);
            }
        }
    }
}

fn describe_expiry(project: &str, build: &str) -> String {
    format!("build {build} of {project} is past its retention and takes no more events")
}

fn refuse_expired(
    topic: Topic,
    source: Source,
    project: &str,
    build: &str,
    what: &str,
    cx: &mut Context,
) {
    let reason = describe_expiry(project, build);
    cx.outbox.publish(
        &DeadLetter::new(topic.name(), source, &reason, what.as_bytes()).with_build(project, build),
    );
}

impl Service for Gate {
    fn receive(
        &mut self,
        Envelope { project, messages }: Envelope,
        cx: &mut Context,
    ) -> Result<()> {
        let mut runs: BTreeMap<&str, Vec<Run>> = BTreeMap::new();
        for message in messages {
            match message {
                Message::Run(run) => runs.entry(run.build).or_default().push(run),
                other => self.handle(project, other, cx)?,
            }
        }
        for (build, runs) in runs {
            match self.touch(project, build, cx)? {
                Some((project, dossier)) => {
                    dossier.accept(&runs, &mut project.catalog, &mut cx.outbox)
                }
                None => runs.iter().for_each(|run| {
                    refuse_expired(Topic::Results, run.source, project, build, run.id, cx)
                }),
            }
        }
        Ok(())
    }

    fn wake(
        &mut self,
        Timer { scope: project, name: build, .. }: &Timer,
        cx: &mut Context,
    ) -> Result<()> {
        // The stored status must be current, and the cached one must not outlive it.
        self.flush(cx)?;
        self.dossiers.remove(&(project.clone(), build.clone()));
        let owner = self.project(project, &cx.store)?;
        let status = Status::load(project, build, cx)?;
        match Status::ring(project, build, &owner.rules.policy, cx)? {
            Alarm::Overdue => drop(owner.due.insert(build.clone())),
            Alarm::Expired => {
                owner.expire(build, status.commit(), cx)?;
                dossier::discard(&mut cx.store, project, build)?;
            }
            Alarm::Nothing => {}
        }
        Ok(())
    }

    fn rewind_clock(&mut self, previous_now: Time, cx: &mut Context) -> Result<()> {
        self.dossiers.clear();
        for name in Rules::list_projects(&cx.store)? {
            let project = self.project(&name, &cx.store)?;
            if project.rules.rewind_clock(previous_now, cx.now) {
                project.save_rules(&mut cx.store);
            }
        }
        for (name, build) in Status::list_builds(&cx.store)? {
            let mut status = Status::load(&name, &build, cx)?;
            if status.rewind_clock(cx.now) {
                let project = self.project(&name, &cx.store)?;
                // Otherwise the runtime would move a timer whose time is still right.
                status.cancel_timer(&name, &build, &mut cx.store);
                status.save(&name, &build, &project.rules.policy, &mut cx.store);
                project.due.insert(build);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let touched = self.touched.clone();
        touched.iter().try_for_each(|name| self.judge(name, cx))?;
        if self.projects.len() > CACHED_PROJECTS {
            self.projects.retain(|name, _| touched.contains(name));
        }
        self.touched.clear();
        self.evict();
        Ok(())
    }
}
