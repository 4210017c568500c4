//! The `alerts` topic, and the routes that alerts take to people.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{fits, head};
use crate::{Digest, Output, Time, Topic, limits, links};

/// Something that a person should look at. Each is published once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub event_id: Digest,
    pub kind: AlertKind,
    /// Whether a condition has begun or ended. Absent for a one-off alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<AlertStatus>,
    pub message: String,
    /// Absent when it concerns the whole fleet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bench: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Digest>,
    /// Some of the tests that it concerns. Their owners hear of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// The test that they fail after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    ClusterNew,
    ClusterReturned,
    CulpritFound,
    VerdictChanged,
    BenchDrained,
    BenchFlagged,
    BenchRestored,
    OrderDependent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertStatus {
    Firing,
    Resolved,
}

impl Alert {
    pub fn new(
        event_id: Digest,
        kind: AlertKind,
        project: Option<&str>,
        message: &str,
        at: Time,
    ) -> Self {
        let (message, project) =
            (head(message, limits::QUOTED_BYTES).to_owned(), project.map(str::to_owned));
        let (bench, build, cluster, search, tests, after) = Default::default();
        let status = None;
        Self {
            event_id,
            kind,
            status,
            message,
            project,
            bench,
            build,
            cluster,
            search,
            tests,
            after,
            at,
        }
    }

    /// Identifies the mainline, bench or cluster whose condition it reports. `None` for a one-off alert.
    pub fn get_condition_id(&self) -> Option<Digest> {
        self.status?;
        let project = Digest::of(self.project.as_deref().unwrap_or_default());
        let subject = project.and(self.bench.as_deref().unwrap_or_default());
        Some(self.cluster.map_or(subject, |cluster| subject.and_number(cluster.0)))
    }

    pub fn is_resolution(&self) -> bool {
        self.status == Some(AlertStatus::Resolved)
    }

    /// Its page on the dashboard.
    pub fn link(&self) -> String {
        let links = links::Links(self.project.clone().unwrap_or_default());
        match (&self.search, &self.cluster, &self.build) {
            (Some(search), ..) => links.search(search),
            (_, Some(cluster), _) => links.cluster(cluster),
            (.., Some(build)) => links.build(build),
            _ => "/fleet".into(),
        }
    }
}

impl Output for Alert {
    const TOPIC: Topic = Topic::Alerts;

    fn key(&self) -> String {
        self.event_id.to_string()
    }
}

/// Which alerts a receiver gets. An empty list leaves none out. Its address and secret are in no event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub receiver: String,
    pub projects: Vec<String>,
    pub kinds: Vec<AlertKind>,
    /// Patterns.
    pub tests: Vec<String>,
    /// The receiver tracks conditions: it is sent all of them at each change, and again at this interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat_s: Option<NonZeroU32>,
}

impl Route {
    pub fn takes(&self, alert: &Alert) -> bool {
        (self.projects.is_empty()
            || alert.project.as_ref().is_some_and(|project| self.projects.contains(project)))
            && (self.kinds.is_empty() || self.kinds.contains(&alert.kind))
            && (self.tests.is_empty()
                || self
                    .tests
                    .iter()
                    .any(|pattern| alert.tests.iter().any(|test| fits(pattern, test))))
    }
}

/// What came of one try at a delivery.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Receipt {
    Sent,
    Failed {
        cause: String,
        retry_after_s: u32,
    },
    /// Trying again would not help.
    Refused {
        cause: String,
    },
}
