//! The `verdicts` topic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topic::entity_key;
use crate::{Digest, Output, Policy, Topic, is_default};

/// Whether a build ships. The highest revision is the current one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub event_id: Digest,
    pub project: String,
    pub build: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub revision: u64,
    pub verdict: Decision,
    pub reasons: Vec<Reason>,
    /// The build's own distinct passing results, over all variants.
    pub passes: u64,
    /// Its passing or failing results.
    pub runs: u64,
    /// The further runs that count towards the bound.
    #[serde(default, skip_serializing_if = "is_default")]
    pub top_ups: u64,
    /// The Wilson lower bound of the weakest variant's pass rate, with top-ups and without what
    /// was waived or already in quarantine.
    pub lower_bound: f64,
    pub failures: Failures,
    /// What the build was judged by.
    pub policy: Policy,
    /// Of the policy and the waivers. Absent for the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_version: Option<u64>,
    /// The build is old history: do not release it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backfill: bool,
    /// The proposed change that the build tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

/// Counts of tests, exact even where their reasons do not all fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    /// Nothing excuses them, or not yet.
    pub new: usize,
    pub waived: usize,
    pub quarantined: usize,
    /// Cleared by later runs.
    pub flaky: usize,
    pub fixed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Ship,
    Block,
    Pending,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub kind: ReasonKind,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The `id` of the cluster that the test's failure is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Digest>,
    /// The commit that broke the test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<String>,
}

/// Reasons are listed in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    /// Blocks: something was still missing at the deadline.
    Deadline,
    /// Blocks: the build was declared with more than one commit.
    ConflictingCommits,
    /// Blocks: a later build took the benches before this one was done.
    Superseded,
    /// Blocks: no bench that is known can run a case.
    Unschedulable,
    /// Blocks: a case did not fit in the time budget, or kept losing its benches.
    NotRun,
    /// Waits: one of the build's records crashed a service, or the project's history was lost.
    Held,
    /// Waits: a report could not be read, and no corrected one has replaced it.
    RefusedReport,
    /// Waits: a declaration, result, variant or shard is outstanding.
    Incomplete,
    /// Blocks: nothing ran, in the build or on a required variant.
    Empty,
    /// Blocks: many of a variant's tests are gone or skipped.
    LostTests,
    /// Blocks: the pass rate is below the bar.
    BelowBar,
    /// Blocks: a test failed every run, far more often than it used to, or in a new way.
    Failing,
    /// Waits: a test has only `infra` results.
    NoAnswer,
    /// Waits: a failure is excused only if its log puts it in a known cluster.
    AwaitingLog,
    /// Waits: reruns of a test are outstanding.
    Rerunning,
    /// Waits: a stable test failed and then passed, too few times to rule out a regression.
    Unconfirmed,
    /// Waits: too few runs to show that the pass rate reaches the bar.
    TooFewRuns,
    /// Notes: a waiver covers the failure.
    Waived,
    /// Notes: quarantine covers the failure.
    Quarantined,
    /// Notes: a test failed, and further runs cleared it.
    Flaky,
    /// Notes: a test that was failing on the mainline passes.
    Fixed,
    /// Notes: the build is a pull request or on a branch, and no mainline build comes before it.
    NoHistory,
    /// Notes: the build was judged by the order of arrival, which disagrees with the declared times.
    DisputedOrder,
    /// Notes: every variant's bound reaches the bar.
    BarCleared,
    /// Notes: how many reasons did not fit in the event.
    Omitted,
}

impl ReasonKind {
    /// What a complete build would get for this reason alone.
    pub fn effect(self) -> Decision {
        use ReasonKind::*;
        match self {
            Deadline | ConflictingCommits | Superseded | Unschedulable | NotRun | Empty
            | LostTests | BelowBar | Failing => Decision::Block,
            Held | RefusedReport | Incomplete | NoAnswer | AwaitingLog | Rerunning
            | Unconfirmed | TooFewRuns => Decision::Pending,
            Waived | Quarantined | Flaky | Fixed | NoHistory | DisputedOrder | BarCleared
            | Omitted => Decision::Ship,
        }
    }
}

impl Verdict {
    /// Revision 0: what stands for a build's verdict before its first event.
    pub fn unheard_of(project: &str, build: &str) -> Self {
        let message = "nothing is known of this build yet".into();
        Self {
            event_id: Digest::default(),
            project: project.to_owned(),
            build: build.to_owned(),
            commit: None,
            revision: 0,
            verdict: Decision::Pending,
            reasons: vec![Reason {
                kind: ReasonKind::Incomplete,
                message,
                test: None,
                variant: None,
                cluster: None,
                culprit: None,
            }],
            passes: 0,
            runs: 0,
            top_ups: 0,
            lower_bound: 0.0,
            failures: Failures::default(),
            policy: Policy::default(),
            policy_version: None,
            backfill: false,
            pull_request: None,
        }
    }

    /// The record key of a build's verdicts.
    pub fn key_of(project: &str, build: &str) -> String {
        entity_key(project, build)
    }
}

impl Output for Verdict {
    const TOPIC: Topic = Topic::Verdicts;

    fn key(&self) -> String {
        Self::key_of(&self.project, &self.build)
    }
}
