//! Everything known about one build: a journal of facts, what they fold into, and its status.

use greenflag_events::{
    Build, Day, DeadLetter, Decision, Digest, History, LeaseId, Policy, Purpose, Time, Topic,
    Verdict,
};
use greenflag_machine::{
    Context, Journal, Key, Message, Outbox, Result, Run, Standing, Store, codec,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::declaration::Declaration;
use crate::judgement::Judgement;
use crate::lineage::Place;
use crate::metrics;
use crate::status::{OpenedSearch, Status};
use crate::tally::{Added, MOST_RESULTS, Row, Tally};

#[derive(Serialize, Deserialize)]
enum Fact<'a> {
    #[serde(borrow)]
    Row(Row<'a>),
    Declared(Box<Build>),
    Label(Digest, Digest),
    Withdrawn(LeaseId),
    /// The `pull_request` of a result.
    PullRequest(&'a str),
    ImplausibleUploadTime(Time),
}

pub struct Dossier {
    pub project: String,
    pub build: String,
    pub status: Status,
    pub declaration: Declaration,
    pub tally: Tally,
    /// Each failure's cluster, by the digest of its result id.
    pub labels: FxHashMap<Digest, Digest>,
    /// As last judged, it is complete and on the mainline.
    pub is_milestone: bool,
    /// As last judged, its history by declared time differs from that by arrival.
    pub has_disputed_order: bool,
    journal: Journal,
}

fn journal_key(project: &str, build: &str) -> Key {
    Journal::key("facts").name(project).name(build)
}

pub fn discard(store: &mut Store, project: &str, build: &str) -> Result<()> {
    store.delete_all(&journal_key(project, build))
}

impl Dossier {
    /// `None` for a build that has expired.
    pub fn open(project: &str, build: &str, cx: &Context) -> Result<Option<Self>> {
        let status = Status::load(project, build, cx)?;
        if status.expired {
            return Ok(None);
        }
        let (mut declaration, mut tally, mut labels) =
            (Declaration::default(), Tally::default(), FxHashMap::default());
        let journal = Journal::open(&cx.store, journal_key(project, build), |chunk| {
            for fact in codec::decode::<Vec<Fact>>(chunk)? {
                match fact {
                    Fact::Row(row) => drop(tally.add(&row)),
                    Fact::Withdrawn(lease) => drop(tally.withdraw(lease)),
                    Fact::Declared(build) => drop(declaration.add(&build)),
                    Fact::PullRequest(id) => drop(declaration.add_pull_request(id)),
                    Fact::ImplausibleUploadTime(time) => {
                        declaration.upload_times.requiring_arrival.insert(time);
                    }
                    Fact::Label(result, cluster) => drop(labels.insert(result, cluster)),
                }
            }
            Ok(())
        })?;
        Ok(Some(Self {
            project: project.to_owned(),
            build: build.to_owned(),
            status,
            declaration,
            tally,
            labels,
            is_milestone: false,
            has_disputed_order: false,
            journal,
        }))
    }

    pub fn declare(&mut self, build: Box<Build>, now: Time) {
        if self.declaration.add(&build) {
            self.journal.unsaved.push(&Fact::Declared(build));
        }
        for time in self.declaration.upload_times.mark_implausible(now) {
            self.journal.unsaved.push(&Fact::ImplausibleUploadTime(time));
        }
    }

    pub fn label(&mut self, result: Digest, cluster: Digest) {
        if self.labels.insert(result, cluster) != Some(cluster) {
            self.journal.unsaved.push(&Fact::Label(result, cluster));
        }
    }

    pub fn withdraw(&mut self, lease: LeaseId) {
        if lease.job.purpose != Purpose::Own {
            self.status
                .reruns
                .entry(lease.job.subject)
                .or_default()
                .hear(&Message::Withdraw { build: &self.build, lease });
        }
        if self.tally.withdraw(lease) {
            self.journal.unsaved.push(&Fact::Withdrawn(lease));
        }
    }

    /// Counts the runs that are news, and publishes them as history.
    pub fn accept(&mut self, runs: &[Run], catalog: &mut Catalog, outbox: &mut Outbox) {
        for id in runs.iter().filter_map(|run| run.pull_request) {
            if self.declaration.add_pull_request(id) {
                self.journal.unsaved.push(&Fact::PullRequest(id));
            }
        }
        // Each table is looked up in a loop of its own, so that its cache misses overlap.
        let rows: Vec<Row> = runs.iter().map(Row::of).collect();
        let added: Vec<Added> = rows.iter().map(|row| self.tally.add(row)).collect();
        for ((run, row), _) in
            runs.iter().zip(&rows).zip(&added).filter(|(_, added)| matches!(added, Added::News))
        {
            catalog.enter(row.test, run.test);
        }
        let mut event_id = Digest::of(&self.project).and(&self.build);
        let mut accepted = Vec::with_capacity(runs.len());
        for ((run, row), added) in runs.iter().zip(rows).zip(added) {
            match added {
                Added::News => {
                    event_id = event_id
                        .and_number(row.id.0 ^ row.test.0.rotate_left(run.outcome as u32 + 1));
                    self.journal.unsaved.push_compact(&Fact::Row(row));
                    accepted.push(run);
                }
                Added::Repeat => {}
                Added::NoRoom => {
                    let reason =
                        format!("build {} is at the limit of {MOST_RESULTS} results", self.build);
                    outbox.publish(
                        &DeadLetter::new(
                            Topic::Results.name(),
                            run.source,
                            &reason,
                            run.id.as_bytes(),
                        )
                        .with_build(&self.project, &self.build),
                    );
                }
            }
        }
        if !accepted.is_empty() {
            outbox.publish(&History {
                event_id,
                project: &self.project,
                build: &self.build,
                ..columns(&accepted)
            });
        }
    }

    /// The build's `at`, unless it shows a wrong clock.
    fn get_declared_time(&self) -> Option<Time> {
        self.declaration.at.filter(|at| at.is_plausible(self.status.opened_at))
    }

    /// By the time that it declares, else by when its first event arrived. Old history without a time
    /// goes before everything else.
    pub fn place(&self) -> Place {
        let received_at = (!self.declaration.is_backfill())
            .then_some((self.status.opened_at, self.status.arrival));
        let declared_at = self.get_declared_time().map(|at| (at, 0));
        Place {
            build: self.build.clone(),
            commit: self.declaration.commit().map(str::to_owned),
            at: declared_at.or(received_at).unwrap_or((Time::default(), self.status.arrival)),
            received_at,
        }
    }

    /// The time that quarantine orders must hold at. Declaring an old time revives none, except for old history.
    pub fn judged_as_of(&self) -> Time {
        self.place().get_arrival_time().0
    }

    /// The day that waivers must hold on: the latest that any clock gives.
    pub fn get_waiver_day(&self) -> Day {
        let other_times = self.declaration.at.max(self.status.waiver_time);
        let other_times = other_times.filter(|_| !self.declaration.is_backfill());
        self.judged_as_of().max(other_times.unwrap_or_default()).day()
    }

    /// Acts on a judgement and stores the build.
    pub fn conclude(&mut self, judgement: Judgement, policy: &Policy, cx: &mut Context) {
        crate::orders::place_orders(judgement.orders, self, &mut cx.outbox);
        for (subject, search) in judgement.searches {
            self.status.searches.retain(|_, other| other.id != search.id);
            self.status.searches.insert(
                subject,
                OpenedSearch {
                    id: search.id,
                    good: search.good.clone(),
                    cluster: search.cluster,
                    digest: Digest::of(codec::encode(&search)),
                    culprit: None,
                },
            );
            cx.outbox.send(&self.project, &Message::Search(Box::new(search)));
        }
        let Place { build, commit, at, .. } = self.place();
        let standing = Standing {
            build,
            commit,
            at: self.declaration.at.map(|_| at.0),
            is_milestone: self.is_milestone,
            doubted: judgement.doubted,
        };
        if standing.commit.is_some() && self.status.standing.as_ref() != Some(&standing) {
            cx.outbox.send(&self.project, &Message::Standing(Box::new(standing.clone())));
            self.status.standing = Some(standing);
        }
        if !self.declaration.is_trials {
            self.publish_if_changed(judgement.verdict, cx);
        }
        self.journal.save(&mut cx.store);
        self.status.save(&self.project, &self.build, policy, &mut cx.store);
    }

    fn publish_if_changed(&mut self, verdict: Verdict, cx: &mut Context) {
        let content = Some((verdict.verdict, Digest::of(codec::encode(&verdict))));
        if self.status.published == content {
            return;
        }
        if !verdict.backfill {
            self.measure(&verdict, cx);
        }
        (self.status.published, self.status.revision) = (content, self.status.revision + 1);
        let revision = self.status.revision;
        let event_id =
            Digest::of("verdict").and(&self.project).and(&self.build).and_number(revision);
        cx.outbox.publish(&Verdict { event_id, revision, ..verdict });
    }

    fn measure(&mut self, verdict: &Verdict, cx: &mut Context) {
        let (project, decision) = (self.project.as_str(), verdict.verdict);
        if self.status.published.is_none_or(|(last, _)| last != decision) {
            cx.outbox.measure(&metrics::VERDICTS, &[project, &decision.to_string()], 1.0);
        }
        if decision != Decision::Pending && !std::mem::replace(&mut self.status.was_decided, true) {
            let waited = cx.now.since(self.status.opened_at);
            cx.outbox.measure(&metrics::TIME_TO_VERDICT, &[project], waited.as_secs_f64());
        }
        if self.is_milestone {
            cx.outbox.measure(&metrics::LOWER_BOUND, &[project], verdict.lower_bound);
        }
    }
}

fn columns<'a>(runs: &[&Run<'a>]) -> History<'a> {
    History {
        id: runs.iter().map(|run| run.id).collect(),
        test: runs.iter().map(|run| run.test).collect(),
        outcome: runs.iter().map(|run| run.outcome).collect(),
        variant: runs
            .iter()
            .map(|run| Some(run.variant).filter(|variant| !variant.is_empty()))
            .collect(),
        bench: runs.iter().map(|run| run.bench).collect(),
        message: runs.iter().map(|run| run.message).collect(),
        attempt: runs.iter().map(|run| run.attempt).collect(),
        duration_s: runs.iter().map(|run| run.duration_s).collect(),
        at_unix_ms: runs.iter().map(|run| run.at.map(Time::unix_ms)).collect(),
        ..History::default()
    }
}
