//! Work for benches: the `reruns` and `assignments` topics.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Build, Case, Digest, Outcome, Output, Time, Topic, expand_suite};

/// Why a case runs. Only a build's own runs complete it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Own,
    /// An evenly drawn case, for a variant with too few runs to clear the bar.
    TopUp,
    /// Tells a flake from a regression.
    Rerun,
    /// Probes another commit for a culprit.
    Search,
    /// Runs a take of a race, or its baseline.
    Race,
    /// Checks a bench, or an order of tests.
    Probe,
    /// Readies a further bench for a case that another one runs.
    Peer,
}

/// `purpose.subject.sequence`. It is derived from what is asked, so a result that quotes it is
/// understood even when it arrives before the request was made.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct JobId {
    pub purpose: Purpose,
    pub subject: Digest,
    pub sequence: u32,
}

impl JobId {
    /// What a job runs: a test on a variant, at a build or, for a search, at a commit.
    pub fn subject(project: &str, build_or_commit: &str, test: &str, variant: &str) -> Digest {
        Digest::of(project).and(build_or_commit).and(test).and(variant)
    }
}

/// `job.try`: one try of a job on one bench.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct LeaseId {
    pub job: JobId,
    pub try_number: u32,
}

impl Purpose {
    /// Each run is chosen after the last, by a service that wants to keep the bench that it has flashed.
    pub fn is_adaptive(self) -> bool {
        matches!(self, Purpose::Search | Purpose::Race)
    }
}

impl LeaseId {
    /// Whether this answer ends the job. `infra` ends it only on the third try.
    pub fn is_finished_by(self, outcome: Outcome) -> bool {
        outcome != Outcome::Infra || self.try_number >= 3
    }
}

impl FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (purpose, rest) = text.split_once('.')?;
            let (subject, sequence) = rest.split_once('.')?;
            Some(JobId {
                purpose: purpose.parse().ok()?,
                subject: subject.parse().ok()?,
                sequence: sequence.parse().ok()?,
            })
        };
        parse().ok_or("not a job id")
    }
}

impl FromStr for LeaseId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.rsplit_once('.')
            .and_then(|(job, try_number)| {
                Some(LeaseId { job: job.parse().ok()?, try_number: try_number.parse().ok()? })
            })
            .ok_or("not an assignment id")
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.purpose, self.subject, self.sequence)
    }
}

impl fmt::Display for LeaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.job, self.try_number)
    }
}

macro_rules! travels_as_string {
    ($($id:ty),*) => {$(
        impl TryFrom<String> for $id {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$id> for String {
            fn from(id: $id) -> String {
                id.to_string()
            }
        }
    )*};
}
travels_as_string!(JobId, LeaseId);

/// One run that some service wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub id: JobId,
    pub project: String,
    pub build: String,
    /// The commit to run on. For a search it is not the build's.
    pub commit: String,
    /// Empty when any bench will do.
    pub variant: String,
    pub case: Case,
    /// While this bench is in service, no other runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bench: Option<String>,
}

impl Job {
    /// Each run of each case of a build's suite, on each variant that the same event declares.
    pub fn all_of(build: &Build) -> impl Iterator<Item = Job> {
        static UNNAMED_VARIANT: [String; 1] = [String::new()];
        let variants =
            if build.variants.is_empty() { &UNNAMED_VARIANT[..] } else { &build.variants };
        expand_suite(build.suite.as_deref().unwrap_or_default()).flat_map(move |case| {
            let repeats = case.runs();
            let runs = variants
                .iter()
                .flat_map(move |variant| (0..repeats).map(move |run| (variant, run)));
            runs.map(move |(variant, sequence)| Job {
                id: JobId {
                    purpose: Purpose::Own,
                    subject: JobId::subject(&build.project, &build.build, &case.name, variant),
                    sequence,
                },
                project: build.project.clone(),
                build: build.build.clone(),
                commit: build.commit.clone(),
                variant: variant.clone(),
                case: case.clone(),
                bench: None,
            })
        })
    }

    /// What a bench must have flashed for it.
    pub fn image(&self) -> Digest {
        Digest::of(&self.project).and(&self.commit)
    }

    /// Stands for the runs of a case in this job's build and variant, which `after` waits for.
    pub fn group(&self, base_name: &str) -> Digest {
        JobId::subject(&self.project, &self.build, base_name, &self.variant)
    }

    /// Equal for jobs whose `after` names the same groups.
    pub fn get_dependency_digest(&self) -> Digest {
        self.group("").and_number(self.case.after.digest().0)
    }
}

/// A service asks for one more run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rerun {
    pub event_id: Digest,
    pub job: Job,
}

impl Output for Rerun {
    const TOPIC: Topic = Topic::Reruns;

    fn key(&self) -> String {
        self.job.id.to_string()
    }
}

/// A job leased to a bench, which answers with a result whose `assignment` is this `id`. A bench has one
/// lease at a time, so its latest event says what it should be doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub event_id: Digest,
    pub id: LeaseId,
    pub change: LeaseChange,
    pub bench: String,
    /// The one that holds the bench's name. No other may answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Digest>,
    /// Of this change.
    pub at: Time,
    pub expires_at: Time,
    /// How long the case itself may take on this bench.
    pub timeout_s: f64,
    /// The further benches that are flashed and held for it, in the order of the case's `peers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<String>,
    /// The project's rules for reading the reports that the case writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report_rules: Option<crate::ReportRules>,
    pub job: Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LeaseChange {
    Leased,
    /// No result came in time, and the job goes back in the queue.
    Expired,
    /// Nobody needs the result any more.
    Cancelled,
    /// The result came, and the bench has nothing else to do.
    Finished,
}

impl Output for Assignment {
    const TOPIC: Topic = Topic::Assignments;

    fn key(&self) -> String {
        self.bench.clone()
    }
}
