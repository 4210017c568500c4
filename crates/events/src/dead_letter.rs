//! The `dead-letters` topic.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Output, Topic, limits, secrets, text};

/// A record that was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetter {
    pub event_id: Digest,
    /// The topic that it was sent to, without the prefix.
    pub topic: String,
    pub reason: String,
    pub partition: i32,
    pub offset: i64,
    /// Its start. Bytes that are not UTF-8 are replaced.
    pub payload: String,
    /// The record's project, if it names one. A token for only some projects sees only theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The record's build, if it names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
}

/// Where a record sits in its topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub partition: i32,
    pub offset: i64,
}

/// The fields of a record that say whose it is.
#[derive(Deserialize)]
struct Owner {
    project: Option<String>,
    build: Option<String>,
}

static OWNER_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(project|build)"\s*:\s*("(?:[^"\\]|\\.)*")"#).expect("a fixed pattern")
});

impl Owner {
    /// In a record that is malformed or was cut short, the first field of each name counts.
    fn find_in(record: &str) -> Self {
        let find_field = |name: &str| {
            let field = OWNER_FIELD.captures_iter(record).find(|field| &field[1] == name)?;
            serde_json::from_str(&field[2]).ok()
        };
        serde_json::from_str(record)
            .unwrap_or_else(|_| Self { project: find_field("project"), build: find_field("build") })
    }
}

/// Masks all of `record` before it is cut, since half of a credential may not be recognised.
fn quote_start(record: &[u8]) -> String {
    // The first pass reads its strings as JSON, and the second also finds fields such as `password`.
    let masked = secrets::mask_text(&String::from_utf8_lossy(&secrets::mask(record)));
    let masked = secrets::mask_name(&masked, None);
    text::head(&masked, limits::QUOTED_BYTES).to_owned()
}

impl DeadLetter {
    /// Reads `project` and `build` from `payload`, which is the refused record if the caller has it.
    pub fn new(topic: &str, source: Source, reason: &str, payload: &[u8]) -> Self {
        let Source { partition, offset } = source;
        let Owner { project, build } = Owner::find_in(&String::from_utf8_lossy(payload));
        let is_name = |name: &String| name.len() <= limits::NAME_BYTES;
        Self {
            event_id: Digest::of(topic)
                .and(partition.to_le_bytes())
                .and(offset.to_le_bytes())
                .and(reason),
            topic: topic.to_owned(),
            reason: quote_start(reason.as_bytes()),
            partition,
            offset,
            payload: quote_start(payload),
            project: project.filter(is_name),
            build: build.filter(is_name),
        }
    }

    /// For a caller whose `payload` is not the record.
    #[must_use]
    pub fn with_project(self, project: &str) -> Self {
        Self { project: Some(project.to_owned()), ..self }
    }

    /// As `with_project`, for a record of one build. That build's uploader is then told.
    #[must_use]
    pub fn with_build(self, project: &str, build: &str) -> Self {
        Self { build: Some(build.to_owned()), ..self.with_project(project) }
    }
}

impl Output for DeadLetter {
    const TOPIC: Topic = Topic::DeadLetters;

    fn key(&self) -> String {
        self.topic.clone()
    }
}
