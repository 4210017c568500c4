//! The `history` topic.

use schemars::JsonSchema;
use serde::Serialize;

use crate::topic::entity_key;
use crate::{Digest, Outcome, Output, Topic};

/// A batch of a build's own results that the gate accepted, as columns of one length: with field
/// names on every result, this topic would cost more than the gate's real work. A column with no
/// values is left out. An id appears again only when a repeat contradicted it, and the later holds.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct History<'a> {
    pub event_id: Digest,
    pub project: &'a str,
    pub build: &'a str,
    pub id: Vec<&'a str>,
    pub test: Vec<&'a str>,
    pub outcome: Vec<Outcome>,
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub variant: Vec<Option<&'a str>>,
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub bench: Vec<Option<&'a str>>,
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub message: Vec<Option<&'a str>>,
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub attempt: Vec<Option<u32>>,
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub duration_s: Vec<Option<f64>>,
    /// Milliseconds since 1970, in UTC.
    #[serde(default, skip_serializing_if = "has_no_values")]
    pub at_unix_ms: Vec<Option<i64>>,
}

fn has_no_values<T>(column: &[Option<T>]) -> bool {
    column.iter().all(Option::is_none)
}

impl Output for History<'_> {
    const TOPIC: Topic = Topic::History;

    fn key(&self) -> String {
        entity_key(self.project, self.build)
    }
}
