//! The `flakes` topic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Output, Topic};

/// A project's flaky tests, as of its newest mainline build. It is keyed by project, and the latest holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flakes {
    pub event_id: Digest,
    pub project: String,
    /// The newest mainline build.
    pub build: Option<String>,
    /// How many builds the figures are from.
    pub builds: usize,
    pub quarantined: usize,
    /// The flakiest first, by the lower end of the interval.
    pub tests: Vec<Flake>,
    /// How many more did not fit in the event.
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flake {
    pub test: String,
    pub variant: String,
    pub state: FlakeState,
    /// Leaves out the runs of builds in which the test was broken.
    pub runs: u64,
    pub failures: u64,
    pub rate: f64,
    /// Wilson's, of the failure rate.
    pub interval: [f64; 2],
    /// Spent on its failed runs, and on the runs that they called for.
    pub wasted_s: f64,
    /// The ways in which it flakes. In quarantine, only these are excused.
    pub clusters: Vec<Digest>,
    /// In quarantine: the clean runs that would certify it and take it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_to_leave: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FlakeState {
    /// It has flaked, too seldom to be excused.
    Watched,
    /// It keeps failing and recovering on the mainline. An operator may quarantine it.
    Proposed,
    Quarantined,
    /// It has lately failed far more often than it used to, and nothing excuses it.
    Regressed,
}

impl Output for Flakes {
    const TOPIC: Topic = Topic::Flakes;

    fn key(&self) -> String {
        self.project.clone()
    }
}
