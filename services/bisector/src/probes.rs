//! A search's runs on the benches: what they showed, and which to order next.

use std::collections::BTreeMap;

use greenflag_events::{Digest, Job, JobId, Outcome, Purpose};
use greenflag_machine::{Context, Search};
use greenflag_reruns::{Ledger, Series};
use greenflag_search::{Evidence, Hints, Range, Rates, Strategy};
use greenflag_stats::Runs;

/// The gate has seen the test pass at one end and shown it to be broken at the other.
const CHANCE_OF_NONE: f64 = 0.05;

/// The last runs on the flashed commit then take it higher, for less than another flash would cost.
const CONFIDENCE: f64 = 0.95;

pub struct Probes {
    pub engine: greenflag_search::Search,
    /// The number of each commit, by the subject of its jobs. Searches with one test share their runs.
    pub commits: BTreeMap<Digest, usize>,
}

#[derive(Default)]
pub struct Reading {
    pub evidence: Evidence,
    pub runs: u64,
    /// The commit of each run that is ordered, or whose failure has no cluster yet.
    pub running: Vec<usize>,
    /// One of them has no bench yet.
    pub is_waiting: bool,
}

impl Probes {
    pub fn new(project: &str, search: &Search, range: Range) -> Self {
        let subject =
            |commit: &String| JobId::subject(project, commit, &search.case.name, &search.variant);
        let commits = range.names().iter().map(subject).zip(0..).collect();
        let (rates, strategy) = match search.wald_pass_rates {
            Some([good, bad]) => {
                (Rates::new(Some(good), Some(bad), Hints::default()), Strategy::wald(good, bad))
            }
            None => (
                Rates::new(None, None, Hints { healthy: search.healthy, broken: search.kin }),
                Strategy::Information,
            ),
        };
        Self {
            engine: greenflag_search::Search {
                range,
                rates,
                strategy,
                confidence: CONFIDENCE,
                chance_of_none: CHANCE_OF_NONE,
            },
            commits,
        }
    }

    fn series<'a>(&self, ledger: &'a Ledger) -> impl Iterator<Item = (Digest, usize, &'a Series)> {
        ledger
            .all()
            .filter_map(|(subject, series)| Some((subject, *self.commits.get(&subject)?, series)))
    }

    /// Only failures in `clusters` count against a commit.
    pub fn read(&self, search: &Search, clusters: &[Digest], ledger: &Ledger) -> Reading {
        let mut reading = Reading::default();
        if search.on_bad.total() > 0 {
            reading.evidence.add(self.engine.range.bad(), None, search.on_bad);
        }
        for (_, commit, series) in self.series(ledger) {
            for answer in series.answers() {
                match (answer.outcome, answer.cluster) {
                    (Some(Outcome::Fail), None) => reading.running.push(commit),
                    (Some(Outcome::Fail), Some(cluster)) if !clusters.contains(&cluster) => {
                        reading.evidence.add_unrelated(commit)
                    }
                    (Some(outcome @ (Outcome::Pass | Outcome::Fail)), _) => {
                        reading.evidence.add(
                            commit,
                            Some(&answer.bench),
                            Runs::one(outcome == Outcome::Pass),
                        );
                    }
                    _ => reading.evidence.add_skip(commit),
                }
                reading.runs += 1;
            }
            for sequence in series.outstanding() {
                reading.running.push(commit);
                reading.is_waiting |= series.bench(sequence).is_none();
            }
        }
        reading
    }

    /// Calls off every outstanding run, or only those that no bench has started.
    pub fn cancel(
        &self,
        project: &str,
        spares_started: bool,
        ledger: &mut Ledger,
        cx: &mut Context,
    ) {
        let first_unwanted = |series: &Series| {
            let last_spared = series
                .outstanding()
                .filter(|&it| spares_started && series.bench(it).is_some())
                .last();
            series.outstanding().find(|&it| Some(it) > last_spared)
        };
        let unwanted: Vec<_> = self
            .series(ledger)
            .filter_map(|(subject, _, series)| Some((subject, first_unwanted(series)?)))
            .collect();
        for (subject, first) in unwanted {
            ledger.open(subject, cx).cancel(
                first,
                project,
                JobId { purpose: Purpose::Search, subject, sequence: 0 },
                &mut cx.outbox,
            );
        }
    }

    pub fn order(
        &self,
        project: &str,
        search: &Search,
        (commit, bench): (usize, Option<String>),
        ledger: &mut Ledger,
        cx: &mut Context,
    ) {
        let commit = &self.engine.range.names()[commit];
        let subject = JobId::subject(project, commit, &search.case.name, &search.variant);
        let job = |sequence| Job {
            id: JobId { purpose: Purpose::Search, subject, sequence },
            project: project.to_owned(),
            build: search.build.clone(),
            commit: commit.clone(),
            variant: search.variant.clone(),
            case: search.case.clone(),
            bench: bench.clone(),
        };
        let series = ledger.open(subject, cx);
        let unanswered = (series.ordered()..).find(|&sequence| series.answer(sequence).is_none());
        series.order(unanswered.map_or(0, |sequence| sequence + 1), job, &mut cx.outbox);
    }
}
