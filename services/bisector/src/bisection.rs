//! One search, from its range to its published answer.

use std::collections::BTreeSet;

use greenflag_events::text::{short_commit, test_on_variant};
use greenflag_events::{Alert, AlertKind, Culprit, Digest, SearchOutcome, SearchReport};
use greenflag_machine::{Context, Message, Metric, MetricKind, Result, Search, codec};
use greenflag_reruns::Ledger;
use greenflag_search::{Answer, Range, Seat, Step};
use serde::{Deserialize, Serialize};

use crate::probes::Probes;

const MOST_RUNS: u64 = 400;
/// Each further bench shortens the wait by less, and wastes more runs.
const MOST_AT_ONCE: usize = 3;
const MAX_BUILDS: usize = 32;

static SEARCHES: Metric = Metric {
    name: "greenflag_searches_total",
    help: "Searches that came to an outcome.",
    labels: &["outcome"],
    kind: MetricKind::Counter,
};

#[derive(Serialize, Deserialize)]
pub struct Bisection {
    project: String,
    pub search: Search,
    /// Every id that its cluster has had, and the builds that want its answer.
    clusters: Vec<Digest>,
    builds: Vec<String>,
    /// Those of `builds` that are pull requests. A culprit that only they asked for is not alerted.
    #[serde(default)]
    pull_requests: BTreeSet<String>,
    /// As of its last run's start.
    flash_runs: f64,
    has_spare: bool,
    outcome: SearchOutcome,
    blamed: Option<String>,
    alerted: Vec<String>,
    /// The digest of its last event, and how many there have been.
    published: (Digest, u64),
    /// Absent until the range has been read, and while its commits have not arrived.
    #[serde(skip)]
    probes: Option<Probes>,
    #[serde(skip)]
    is_stirred: bool,
}

struct Progress {
    report: SearchReport,
    /// Its culprit may yet change, so nobody is alerted.
    is_in_last_run: bool,
}

impl Bisection {
    pub fn new(project: &str, search: Search) -> Self {
        let (clusters, builds) = (vec![search.cluster], vec![search.build.clone()]);
        let pull_requests = builds.iter().filter(|_| search.is_pull_request).cloned().collect();
        let (flash_runs, has_spare, outcome, blamed, alerted, published, probes) =
            Default::default();
        Self {
            project: project.to_owned(),
            search,
            clusters,
            builds,
            pull_requests,
            flash_runs,
            has_spare,
            outcome,
            blamed,
            alerted,
            published,
            probes,
            is_stirred: true,
        }
    }

    /// Another build has the same bug, or the gate knows more of it.
    pub fn renew(&mut self, search: Search) {
        self.clusters.extend((!self.clusters.contains(&search.cluster)).then_some(search.cluster));
        self.builds.retain(|build| *build != search.build);
        self.builds.push(search.build.clone());
        if search.is_pull_request {
            self.pull_requests.insert(search.build.clone());
        }
        if self.builds.len() > MAX_BUILDS {
            // Pull requests are evicted first, so that they cannot displace the mainline's builds.
            let index = self.builds.iter().position(|build| self.pull_requests.contains(build));
            let evicted = self.builds.remove(index.unwrap_or(0));
            self.pull_requests.remove(&evicted);
        }
        (self.search.cluster, self.blamed, self.is_stirred) = (search.cluster, None, true);
        if search.build == self.search.build {
            (self.search, self.probes) = (search, None);
        }
    }

    pub fn is_open(&self) -> bool {
        self.outcome == SearchOutcome::Searching
    }

    pub fn has_news(&self) -> bool {
        self.is_stirred
    }

    pub fn note_commit(&mut self, commit: &str) {
        if self
            .probes
            .as_ref()
            .is_none_or(|probes| probes.engine.range.names().iter().any(|name| name == commit))
        {
            (self.probes, self.is_stirred) = (None, true);
        }
    }

    pub fn hear(&mut self, message: &Message) {
        let is_ours = |subject| {
            self.probes.as_ref().is_none_or(|probes| probes.commits.contains_key(&subject))
        };
        if self.search.is_runnable
            && message.lease().is_some_and(|lease| is_ours(lease.job.subject))
        {
            self.is_stirred = true;
            if let &Message::Leased { flash_runs, has_spare, .. } = message {
                (self.flash_runs, self.has_spare) = (flash_runs, has_spare);
            }
        }
    }

    pub fn advance(
        &mut self,
        is_overdue: bool,
        ledger: &mut Ledger,
        cx: &mut Context,
    ) -> Result<()> {
        self.is_stirred = false;
        if self.probes.is_none() {
            let Search { good, bad, .. } = &self.search;
            let suspects = greenflag_commits::between(&cx.store, &self.project, good, bad)?;
            self.probes = suspects.map(|suspects| {
                Probes::new(&self.project, &self.search, Range::new(good, bad, &suspects))
            });
        }
        let mut progress = match self.probes.take() {
            Some(probes) => match self.step(&probes, is_overdue, ledger, cx)? {
                Some(progress) => (self.probes = Some(probes), progress).1,
                None => return self.advance(is_overdue, ledger, cx),
            },
            None => {
                let note = "the commits of the range have not arrived: send them with `greenflag commits`, and give builds their whole hashes";
                let report = SearchReport { note: Some(note.into()), ..SearchReport::default() };
                Progress { report, is_in_last_run: false }
            }
        };
        let report = &mut progress.report;
        if !self.search.is_runnable {
            report.outcome = SearchOutcome::Range;
        } else if is_overdue && report.outcome == SearchOutcome::Searching {
            report.give_up("it did not end within seven days");
        }
        self.publish(progress, cx)
    }

    /// Orders the next run, if one is due. `None` if the range has been widened.
    fn step(
        &mut self,
        probes: &Probes,
        is_overdue: bool,
        ledger: &mut Ledger,
        cx: &mut Context,
    ) -> Result<Option<Progress>> {
        let (project, engine) = (self.project.as_str(), &probes.engine);
        let freed = ledger.answered.iter().rev().find_map(|lease| {
            let (commit, series) =
                (probes.commits.get(&lease.job.subject)?, ledger.get(lease.job.subject)?);
            Some((series.answer(lease.job.sequence)?.bench.clone(), [*commit]))
        });
        if freed.is_some() {
            // What is still queued was chosen without this answer.
            probes.cancel(project, true, ledger, cx);
        }
        let reading = probes.read(&self.search, &self.clusters, ledger);
        let (bench, flashed) = freed
            .as_ref()
            .map_or((None, &[][..]), |(bench, commit)| (Some(bench.as_str()), &commit[..]));
        let seat = Seat { bench, flashed, flash_runs: self.flash_runs, running: &reading.running };
        let (answer, wanted) = match engine.next(&reading.evidence, &seat) {
            _ if !self.search.is_runnable => (None, None),
            Step::End(answer) => (Some(answer), None),
            Step::Probe(commit) => (None, Some((commit, bench.map(str::to_owned)))),
            Step::LastRun { culprit, commit } => {
                (Some(Answer::Culprit(culprit)), Some((commit, bench.map(str::to_owned))))
            }
            Step::Confirm(commit, bench) => {
                (None, Some((commit, bench)).filter(|_| reading.running.is_empty()))
            }
        };
        let is_spent = reading.runs >= MOST_RUNS;
        let has_room = reading.running.is_empty()
            || answer.is_none()
                && !reading.is_waiting
                && reading.running.len() < MOST_AT_ONCE
                && (self.has_spare || freed.is_some());
        let is_in_last_run = answer.is_some() && wanted.is_some() && !is_spent && !is_overdue;
        if answer.is_some() && wanted.is_none() || is_spent || is_overdue {
            probes.cancel(project, false, ledger, cx);
        } else if let Some(wanted) = wanted.filter(|_| has_room) {
            probes.order(project, &self.search, wanted, ledger, cx);
        }
        if answer == Some(Answer::None) && !is_spent && engine.should_widen(&reading.evidence) {
            let older = greenflag_commits::back(
                &cx.store,
                project,
                &self.search.good,
                engine.range.steps_to_widen(),
            )?;
            if older != self.search.good
                && greenflag_commits::between(&cx.store, project, &older, &self.search.bad)?
                    .is_some()
            {
                self.search.good = older;
                return Ok(None);
            }
        }
        let mut report = engine.report(&reading.evidence, answer.as_ref(), reading.runs);
        if answer.is_none() && is_spent {
            report.give_up(&format!("its {MOST_RUNS} runs are spent"));
        }
        Ok(Some(Progress { report, is_in_last_run }))
    }

    fn publish(&mut self, progress: Progress, cx: &mut Context) -> Result<()> {
        let Progress { report, is_in_last_run } = progress;
        let Search { id, cluster, case, variant, good, bad, is_runnable, .. } = &self.search;
        if self.blamed != report.commit {
            self.blamed = report.commit.clone();
            self.builds.iter().for_each(|build| {
                cx.outbox.send(
                    &self.project,
                    &Message::Blame { build, search: *id, commit: self.blamed.as_deref() },
                )
            });
        }
        if std::mem::replace(&mut self.outcome, report.outcome) != report.outcome && !self.is_open()
        {
            cx.outbox.measure(&SEARCHES, &[&report.outcome.to_string()], 1.0);
        }
        let culprit = report
            .commit
            .as_ref()
            .map(|commit| greenflag_commits::get(&cx.store, &self.project, commit))
            .transpose()?;
        let (author, subject) =
            culprit.flatten().map(|commit| (commit.author, commit.subject)).unwrap_or_default();
        let has_branch_build = self.builds.iter().any(|build| !self.pull_requests.contains(build));
        if let Some(commit) = report
            .commit
            .as_ref()
            .filter(|commit| has_branch_build && !is_in_last_run && !self.alerted.contains(commit))
        {
            let [what, who] = [&subject, &author].map(|text| text.as_deref().unwrap_or("unknown"));
            let message = format!(
                "{} broke {}: {what}, by {who}",
                short_commit(commit),
                test_on_variant(&case.name, variant)
            );
            let alert = Alert::new(
                id.and(&self.project).and(commit),
                AlertKind::CulpritFound,
                Some(&self.project),
                &message,
                cx.now,
            );
            cx.outbox.alert(Alert {
                search: Some(*id),
                cluster: Some(*cluster),
                tests: vec![case.name.clone()],
                ..alert
            });
            self.alerted.push(commit.clone());
        }
        let command = shlex::try_join(["greenflag", "bisect", "--good", good, "--bad", bad, "--"])
            .ok()
            .filter(|_| !is_runnable);
        let event = Culprit {
            event_id: Digest::default(),
            project: self.project.clone(),
            search: *id,
            build: self.search.build.clone(),
            test: case.name.clone(),
            variant: variant.clone(),
            cluster: *cluster,
            good: good.clone(),
            bad: bad.clone(),
            report,
            author,
            subject,
            command,
        };
        let (digest, (last, count)) = (Digest::of(codec::encode(&event)), self.published);
        if digest != last {
            self.published = (digest, count + 1);
            cx.outbox.publish(&Culprit { event_id: digest.and_number(count), ..event });
        }
        Ok(())
    }
}
