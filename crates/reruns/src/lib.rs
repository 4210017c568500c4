//! The ledger of requested reruns: it runs a series of jobs until a sequential test decides.
//! Answers are read in the order they were asked for, so their order of arrival changes nothing.

mod ledger;

use std::collections::BTreeMap;

pub use ledger::Ledger;

use greenflag_events::{Digest, Job, JobId, Outcome, Pairs, Rerun};
use greenflag_machine::{Message, Outbox};
use greenflag_stats::{Finding, Runs};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// No budget reaches past this, so an answer that does was never asked for.
const LONGEST_SERIES: u32 = 100_000;

/// What is known of one lease.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Try {
    /// `None` until an answer ends the job. Of two answers, the graver holds.
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub bench: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<Pairs>,
    /// Of a failure, once the clusterer has said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Digest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_withdrawn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Broken,
    /// The budget of runs is spent.
    Unclear,
    /// The runs numbered below this are wanted.
    Wants(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub health: Health,
    pub runs: Runs,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// By sequence and try.
    tries: BTreeMap<(u32, u32), Try>,
    ordered: u32,
    /// Counts a run again if it was called off and ordered again.
    orders: u32,
}

impl Series {
    /// Takes in whatever a message says of one of its leases.
    pub fn hear(&mut self, message: &Message) {
        let Some(lease) = message.lease().filter(|lease| lease.job.sequence < LONGEST_SERIES)
        else {
            return;
        };
        let known = self.tries.entry((lease.job.sequence, lease.try_number)).or_default();
        match *message {
            Message::Answer { outcome, bench, pairs, .. } if lease.is_finished_by(outcome) => {
                (known.outcome, known.pairs) =
                    (known.outcome.max(Some(outcome)), known.pairs.max(pairs));
                if let Some(bench) = bench.filter(|_| lease.job.purpose.is_adaptive()) {
                    known.bench = bench.to_owned();
                }
            }
            // The result knows best where it ran, whichever of the two arrives first.
            Message::Leased { bench, .. } if known.bench.is_empty() => {
                known.bench = bench.to_owned()
            }
            Message::Attribution { cluster, .. } => known.cluster = Some(cluster),
            // The scheduler runs the job again by itself.
            Message::Withdraw { .. } => known.is_withdrawn = true,
            _ => {}
        }
    }

    fn tries_of(&self, sequence: u32) -> impl DoubleEndedIterator<Item = &Try> {
        self.tries
            .range((sequence, 0)..=(sequence, u32::MAX))
            .map(|(_, it)| it)
            .filter(|it| !it.is_withdrawn)
    }

    pub fn answer(&self, sequence: u32) -> Option<&Try> {
        self.tries_of(sequence)
            .filter(|it| it.outcome.is_some())
            .max_by_key(|it| (it.outcome == Some(Outcome::Fail), it.outcome == Some(Outcome::Pass)))
    }

    /// One for each job, asked for or not.
    pub fn answers(&self) -> impl Iterator<Item = &Try> {
        self.tries
            .keys()
            .map(|&(sequence, _)| sequence)
            .dedup()
            .filter_map(|sequence| self.answer(sequence))
    }

    /// Where a run was last started.
    pub fn bench(&self, sequence: u32) -> Option<&str> {
        self.tries_of(sequence).rev().map(|it| it.bench.as_str()).find(|bench| !bench.is_empty())
    }

    pub fn outstanding(&self) -> impl Iterator<Item = u32> {
        (0..self.ordered).filter(|&sequence| self.answer(sequence).is_none())
    }

    /// Calls off the outstanding runs from `first` on. They may be ordered again.
    pub fn cancel(&mut self, first: u32, project: &str, job: JobId, outbox: &mut Outbox) {
        for sequence in self.outstanding().filter(|&sequence| sequence >= first) {
            outbox.send(project, &Message::Cancel(JobId { sequence, ..job }));
        }
        self.ordered = self.ordered.min(first);
    }

    pub fn ordered(&self) -> u32 {
        self.ordered
    }

    /// Applies `test` after each of the first `most` runs.
    pub fn read(&self, most: u32, test: impl Fn(Runs) -> Finding) -> Reading {
        let (mut runs, mut sequence) = (Runs::default(), 0);
        let health = loop {
            let more = match test(runs) {
                Finding::Healthy => break Health::Healthy,
                Finding::Broken => break Health::Broken,
                Finding::Needs(_) if sequence >= most => break Health::Unclear,
                Finding::Needs(more) => more,
            };
            // None of these can decide but the last, so the test need not look between them.
            let until = most.min(sequence.saturating_add(more));
            while sequence < until
                && let Some(answer) = self.answer(sequence)
            {
                if let Some(outcome @ (Outcome::Pass | Outcome::Fail)) = answer.outcome {
                    runs += Runs::one(outcome == Outcome::Pass);
                }
                sequence += 1;
            }
            if sequence < until {
                break Health::Wants(until);
            }
        };
        Reading { health, runs }
    }

    /// Orders each run numbered below `wanted` that was neither ordered nor answered before.
    pub fn order(&mut self, wanted: u32, job_numbered: impl Fn(u32) -> Job, outbox: &mut Outbox) {
        for sequence in self.ordered..wanted {
            if self.answer(sequence).is_some() {
                continue;
            }
            let job = job_numbered(sequence);
            self.orders += 1;
            outbox.publish(&Rerun {
                event_id: Digest::of(job.id.to_string()).and_number(self.orders.into()),
                job: job.clone(),
            });
            outbox.send(&job.project.clone(), &Message::Order(Box::new(job)));
        }
        self.ordered = self.ordered.max(wanted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(answers: impl IntoIterator<Item = (u32, Outcome)>) -> Reading {
        let mut series = Series::default();
        for (sequence, outcome) in answers {
            let lease = format!("rerun.00.{sequence}.1").parse().unwrap();
            series.hear(&Message::Answer {
                build: "",
                lease,
                outcome,
                duration_s: None,
                bench: None,
                pairs: None,
            });
        }
        series.read(80, |runs| greenflag_stats::Sprt::new(0.9, 0.5, 0.005).finding(runs))
    }

    #[test]
    fn quick_passes_cannot_outrun_a_slow_run() {
        let passes = (1..30).map(|sequence| (sequence, Outcome::Pass));
        assert_eq!(
            read(passes.clone()),
            Reading { health: Health::Wants(4), runs: Runs::default() }
        );
        assert_eq!(
            read(passes.chain([(0, Outcome::Pass)])),
            Reading { health: Health::Healthy, runs: Runs::new(10, 0) }
        );
    }

    #[test]
    fn skips_and_infra_clear_nothing() {
        assert_eq!(
            read((0..200).map(|sequence| (sequence, Outcome::Skip))).health,
            Health::Unclear
        );
        assert_eq!(
            read((0..200).map(|sequence| (sequence, Outcome::Infra))).health,
            Health::Wants(4)
        );
    }
}
