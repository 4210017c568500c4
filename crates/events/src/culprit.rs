//! The `culprits` topic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topic::entity_key;
use crate::{Digest, Output, Topic};

/// The state of one search for the commit that broke a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Culprit {
    pub event_id: Digest,
    pub project: String,
    pub search: Digest,
    pub build: String,
    pub test: String,
    pub variant: String,
    /// The failures that count against a commit.
    pub cluster: Digest,
    /// The ends of the range. `good` moves back if it proves to be broken.
    pub good: String,
    pub bad: String,
    #[serde(flatten)]
    pub report: SearchReport,
    /// Of the culprit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Where no bench can run the test: what to run by hand, once the test's own command is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchReport {
    pub outcome: SearchOutcome,
    /// The culprit.
    pub commit: Option<String>,
    /// The chance of the culprit, or else of the likeliest suspect. With `none`, the level at which `ruled_out` holds.
    pub confidence: f64,
    pub runs: u64,
    /// The likeliest first, up to 100 of `suspect_count`.
    pub suspects: Vec<String>,
    pub suspect_count: usize,
    /// With `none`: the smallest fall in the pass rate between the ends that the runs rule out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<f64>,
    /// Why it is undecided, or what does not fit a single culprit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Oldest first.
    pub chances: Vec<Chance>,
    pub probes: Vec<Probe>,
}

impl SearchReport {
    pub fn give_up(&mut self, why: &str) {
        let misfit = self.note.take().map(|note| format!(". Also, {note}")).unwrap_or_default();
        (self.outcome, self.commit, self.note) =
            (SearchOutcome::Undecided, None, Some(format!("{why}{misfit}")));
    }
}

/// Commits in a row that are equally likely.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chance {
    pub first: String,
    pub last: String,
    pub commits: usize,
    /// That the culprit is among them.
    pub chance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    pub commit: String,
    pub passes: u64,
    pub failures: u64,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SearchOutcome {
    #[default]
    Searching,
    Culprit,
    /// The range holds no change.
    None,
    /// The budget is spent, or the suspects cannot be tested.
    Undecided,
    /// No bench can run the test, so only the range is known.
    Range,
}

impl Culprit {
    pub fn key_of(project: &str, search: Digest) -> String {
        entity_key(project, &search.to_string())
    }
}

impl Output for Culprit {
    const TOPIC: Topic = Topic::Culprits;

    fn key(&self) -> String {
        Self::key_of(&self.project, self.search)
    }
}
