//! The `clusters` topic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topic::entity_key;
use crate::{Digest, Output, Topic, is_default};

/// Failures that share a cause. The latest event of a cluster describes it in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub event_id: Digest,
    pub project: String,
    pub id: Digest,
    pub change: ClusterChange,
    pub title: String,
    /// Its failures. Zero once it is merged.
    pub size: u64,
    /// The cluster that took its failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<Digest>,
    /// The telling lines of one of its logs.
    pub excerpt: String,
    /// Its failures say nothing, and only their test and variant group them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_evidence: bool,
    pub first_build: String,
    pub last_build: String,
    /// Up to 50 of each.
    pub tests: Vec<String>,
    pub variants: Vec<String>,
    pub benches: Vec<String>,
    /// Its failures in each of its last 30 builds, oldest first.
    pub trend: Vec<(String, u64)>,
    /// Its latest few failures.
    pub examples: Vec<Example>,
    /// The build in which its tests passed again, unless it has come back since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_in: Option<String>,
    /// It is never announced as `new` or `returned`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub muted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ClusterChange {
    /// Its failures are still waiting for their logs, which may move them. Do not alert.
    Forming,
    /// Sent once a cluster, unless its only build is then declared a pull request. Alert on this.
    New,
    /// First seen in old history, so it is never `new`.
    Backfilled,
    Grew,
    /// Some of its failures were moved elsewhere.
    Shrank,
    Merged,
    /// Its tests passed in a later mainline build.
    Resolved,
    /// It failed again, on the commit that resolved it or a descendant. Alert on this.
    Returned,
    /// An operator made it or changed it.
    Edited,
    /// It has failed only in pull requests, or in builds that are not declared yet. It becomes `new`
    /// when it fails in any other build. Do not alert.
    Unannounced,
    /// The build that resolved it was later declared a pull request. Do not alert.
    Unresolved,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub at: crate::Time,
    /// The digest of the result's id.
    pub result: Digest,
    pub build: String,
    pub test: String,
    pub variant: String,
}

impl Cluster {
    /// The record key of a cluster's events.
    pub fn key_of(project: &str, id: Digest) -> String {
        entity_key(project, &id.to_string())
    }
}

impl Output for Cluster {
    const TOPIC: Topic = Topic::Clusters;

    fn key(&self) -> String {
        Self::key_of(&self.project, self.id)
    }
}
