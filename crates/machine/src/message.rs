//! What services tell each other, and the one table of who hears what.

use std::collections::BTreeSet;

use greenflag_events::{
    Bench, Build, Case, Commit, Digest, Job, JobId, LeaseId, Outcome, Pairs, Purpose, ReasonKind,
    Source, Time, Topic,
};
use greenflag_stats::Runs;
use serde::{Deserialize, Serialize};

use crate::ServiceName::{self, Bisector, Clusterer, Gate, Notifier, Racer, Scheduler};
use crate::{FORMAT_VERSION, Result, StateError, codec};

#[derive(Debug, Serialize, Deserialize)]
pub enum Message<'a> {
    /// One of a build's own results, or a top-up's.
    #[serde(borrow)]
    Run(Run<'a>),
    Failure(Box<Failure>),
    /// Encoded by position: the build, the digest of the result's id, and [`case_digest`].
    Pass(&'a str, Digest, Digest),
    /// The gate places a build in history.
    Standing(Box<Standing>),
    /// A valid record of `commands`. It stays JSON, since MessagePack cannot carry its tagged form.
    Command {
        record: String,
        source: Source,
        audience: Audience,
    },
    Log {
        result: &'a str,
        text: &'a str,
    },
    /// A bench finished an assignment.
    Answer {
        build: &'a str,
        lease: LeaseId,
        outcome: Outcome,
        duration_s: Option<f64>,
        bench: Option<&'a str>,
        pairs: Option<Pairs>,
    },
    /// A search's or a race's run has started.
    Leased {
        lease: LeaseId,
        bench: &'a str,
        /// What a flash of that bench costs, in such runs.
        flash_runs: f64,
        /// Another bench that could run it is idle.
        has_spare: bool,
    },
    /// Whatever follows from this answer has been ordered, so its bench need wait no longer.
    Release(LeaseId),
    /// The cluster that the failure of a search or a rerun would be in.
    Attribution {
        build: &'a str,
        lease: LeaseId,
        cluster: Digest,
    },
    /// The bench that answered this lease was bad. The scheduler runs the job again.
    Withdraw {
        build: &'a str,
        lease: LeaseId,
    },
    /// Replaces what the scheduler said before.
    Unrun {
        build: &'a str,
        report: Box<Unrun>,
    },
    /// Nobody needs this job any more.
    Cancel(JobId),
    Build {
        build: Box<Build>,
        source: Source,
    },
    Commit(Box<Commit>),
    Bench {
        bench: Box<Bench>,
        source: Source,
    },
    /// The first cluster has become part of the second.
    Merged(Digest, Digest),
    /// A failure, by the digest of its result id, is in this cluster.
    Label {
        build: &'a str,
        result: Digest,
        cluster: Digest,
    },
    Alert(Box<greenflag_events::Alert>),
    Order(Box<Job>),
    Search(Box<Search>),
    Blame {
        build: &'a str,
        search: Digest,
        /// `None` takes a culprit back.
        commit: Option<&'a str>,
    },
    /// A `builds` event has arrived. For the services that do not need all of it.
    Declared {
        build: &'a str,
        pull_request: Option<&'a str>,
    },
    /// As `Merged`, but the second cluster was never announced, so the first one's alert is still sent.
    MergedIntoUnannounced(Digest, Digest),
    /// A record of `build` was set aside, so the build must not ship.
    Hold {
        build: &'a str,
        reason: &'a str,
    },
    /// The status of a condition, where it is no news to people. A repeat changes nothing.
    Condition(Box<greenflag_events::Alert>),
}

impl Message<'_> {
    /// The lease that it is about.
    pub fn lease(&self) -> Option<LeaseId> {
        match self {
            Message::Answer { lease, .. }
            | Message::Leased { lease, .. }
            | Message::Attribution { lease, .. }
            | Message::Withdraw { lease, .. } => Some(*lease),
            _ => None,
        }
    }

    /// The build whose verdict may depend on this message.
    pub fn get_build(&self) -> Option<&str> {
        match self {
            Message::Run(Run { build, .. })
            | Message::Answer { build, .. }
            | Message::Attribution { build, .. }
            | Message::Withdraw { build, .. }
            | Message::Unrun { build, .. }
            | Message::Label { build, .. } => Some(build),
            Message::Build { build, .. } => Some(&build.build),
            Message::Failure(failure) => Some(&failure.build),
            Message::Order(job) => Some(&job.build),
            _ => None,
        }
    }

    /// The public record that it was made from, where it names one.
    pub fn get_origin(&self) -> Option<(Topic, Source)> {
        match self {
            Message::Run(run) => Some((Topic::Results, run.source)),
            Message::Build { source, .. } => Some((Topic::Builds, *source)),
            Message::Bench { source, .. } => Some((Topic::Benches, *source)),
            _ => None,
        }
    }

    pub fn recipients(&self) -> &'static [ServiceName] {
        match self {
            Message::Run(_)
            | Message::Unrun { .. }
            | Message::Hold { .. }
            | Message::Label { .. }
            | Message::MergedIntoUnannounced(..)
            | Message::Blame { .. } => &[Gate],
            Message::Failure(_)
            | Message::Pass(..)
            | Message::Log { .. }
            | Message::Standing(_) => &[Clusterer],
            Message::Command { audience, .. } => match audience {
                Audience::Clusterer => &[Clusterer],
                Audience::Gate => &[Gate],
                Audience::Racer => &[Racer],
                Audience::Notifier => &[Notifier],
                Audience::Scheduler => &[Scheduler],
                Audience::GateAndScheduler => &[Gate, Scheduler],
            },
            Message::Withdraw { lease, .. }
            | Message::Leased { lease, .. }
            | Message::Attribution { lease, .. } => match lease.job.purpose {
                Purpose::Search => &[Bisector],
                Purpose::Race => &[Racer],
                _ => &[Gate],
            },
            Message::Answer { lease, .. } => match lease.job.purpose {
                Purpose::Own | Purpose::Probe | Purpose::Peer => &[Scheduler],
                Purpose::TopUp | Purpose::Rerun => &[Scheduler, Gate],
                Purpose::Search => &[Scheduler, Bisector],
                Purpose::Race => &[Scheduler, Racer],
            },
            Message::Build { build, .. } if build.suite.is_some() && !build.backfill => {
                &[Gate, Scheduler]
            }
            Message::Build { .. } => &[Gate],
            Message::Declared { pull_request: Some(_), .. } => &[Clusterer, Scheduler],
            Message::Declared { pull_request: None, .. } => &[Clusterer],
            Message::Merged(..) => &[Gate, Notifier],
            Message::Alert(_) | Message::Condition(_) => &[Notifier],
            Message::Commit(_) => &[Gate, Bisector, Clusterer],
            Message::Bench { .. }
            | Message::Order(_)
            | Message::Cancel(_)
            | Message::Release(_) => &[Scheduler],
            Message::Search(_) => &[Bisector],
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Audience {
    Notifier,
    Racer,
    Clusterer,
    Gate,
    Scheduler,
    /// Only in stored inbox records.
    GateAndScheduler,
}

/// What the scheduler will not run of a build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unrun {
    pub superseded_by: Option<String>,
    /// Not all of them, if they are many.
    pub cases: Vec<UnrunCase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnrunCase {
    pub test: String,
    pub variant: String,
    pub kind: ReasonKind,
    /// Follows the test's name in a sentence.
    pub why: String,
}

/// Encoded by position: add fields only at the end, with a default.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run<'a> {
    pub build: &'a str,
    pub id: &'a str,
    pub test: &'a str,
    /// Empty for none.
    pub variant: &'a str,
    pub outcome: Outcome,
    pub bench: Option<&'a str>,
    pub message: Option<&'a str>,
    pub attempt: Option<u32>,
    pub duration_s: Option<f64>,
    pub at: Option<Time>,
    pub upload: Option<Digest>,
    pub source: Source,
    pub container: bool,
    pub lease: Option<LeaseId>,
    #[serde(default)]
    pub has_repeated_name: bool,
    #[serde(default)]
    pub pull_request: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    pub result: String,
    pub build: String,
    pub test: String,
    pub variant: String,
    pub bench: String,
    pub message: String,
    pub at: Option<Time>,
    pub backfill: bool,
    /// Of a search's run or a rerun, which is only compared with the clusters and joins none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<LeaseId>,
    /// `None` if only its build's declaration can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_pull_request: Option<bool>,
}

/// Stands for a test on a variant.
pub fn case_digest(test: &str, variant: &str) -> Digest {
    Digest::of(test).and(variant)
}

/// A build's place in history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub build: String,
    pub commit: Option<String>,
    pub at: Option<Time>,
    /// It is complete, and on the mainline.
    pub is_milestone: bool,
    /// The [`case_digest`] of each test that passed in it, and is not cleared by that.
    pub doubted: BTreeSet<Digest>,
}

/// Asks which commit after `good`, up to `bad`, broke a case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub id: Digest,
    pub build: String,
    pub cluster: Digest,
    pub case: Case,
    pub variant: String,
    pub good: String,
    pub bad: String,
    /// Otherwise only the case's name is known.
    pub is_runnable: bool,
    /// The history of the cluster's tests, the reruns of the others, and the case's own reruns on `bad`.
    pub healthy: Runs,
    pub kin: Runs,
    pub on_bad: Runs,
    pub wald_pass_rates: Option<[f64; 2]>,
    /// `build` is a pull request. Omitted if false, which keeps the digests of stored searches valid.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pull_request: bool,
}

/// One inbox record: messages about one project.
pub struct Envelope<'a> {
    pub project: &'a str,
    pub messages: Vec<Message<'a>>,
}

const MAGIC: &[u8] = b"\xc1gf";

impl<'a> Envelope<'a> {
    /// What stands before the encoded list of messages.
    pub(crate) fn header(project: &str) -> Vec<u8> {
        const PAIR: u8 = 0x92;
        [MAGIC, &[FORMAT_VERSION, PAIR], &codec::encode(&project)].concat()
    }

    /// `None` for a record that greenflag did not write.
    pub fn open(record: &'a [u8]) -> Result<Option<Self>> {
        match record.strip_prefix(MAGIC) {
            Some([FORMAT_VERSION, body @ ..]) => {
                codec::decode(body).map(|(project, messages)| Some(Self { project, messages }))
            }
            Some([version, ..]) => Err(StateError::NewerFormat((*version).into())),
            _ => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_a_run_that_was_stored_without_its_last_field() {
        let source = Source::default();
        let fields =
            ("b", "1", "test", "", Outcome::Pass, (), (), (), (), (), (), source, false, ());
        let encoded = rmp_serde::to_vec(&fields).unwrap();
        let run: Run = codec::decode(&encoded).unwrap();
        assert_eq!((run.test, run.pull_request), ("test", None));
    }
}
