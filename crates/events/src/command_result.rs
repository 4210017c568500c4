//! The `command-results` topic: what each operator's command did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::head;
use crate::{Digest, Output, Source, Topic, limits};

/// The fields that identify a record of `commands`, whether or not it is valid.
#[derive(Default)]
pub struct CommandHeader {
    pub id: Option<String>,
    pub command: Option<String>,
    pub project: Option<String>,
}

impl CommandHeader {
    pub fn parse(record: &[u8]) -> Self {
        let object: Value = serde_json::from_slice(record).unwrap_or_default();
        let get_field = |name: &str| Some(head(object[name].as_str()?, limits::NAME_BYTES).into());
        Self { id: get_field("id"), command: get_field("command"), project: get_field("project") }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CommandOutcome {
    Applied,
    /// The command was valid and had no effect.
    Unchanged,
    /// The command also has a dead letter.
    Refused,
}

/// The outcome of one record of `commands`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandResult {
    pub event_id: Digest,
    /// The `id` of the command, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub outcome: CommandOutcome,
    /// Why it was refused or had no effect.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// After `set_policy`: the version in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// The position of the record in `commands`.
    pub partition: i32,
    pub offset: i64,
}

impl CommandResult {
    pub fn new(
        header: CommandHeader,
        source: Source,
        outcome: CommandOutcome,
        message: &str,
    ) -> Self {
        let CommandHeader { id, command, project } = header;
        let Source { partition, offset } = source;
        Self {
            event_id: Digest::of(id.as_deref().unwrap_or_default())
                .and(partition.to_le_bytes())
                .and(offset.to_le_bytes()),
            id,
            command,
            project,
            outcome,
            message: head(message, limits::QUOTED_BYTES).to_owned(),
            version: None,
            partition,
            offset,
        }
    }
}

impl Output for CommandResult {
    const TOPIC: Topic = Topic::CommandResults;

    fn key(&self) -> String {
        self.id.clone().unwrap_or_else(|| self.event_id.to_string())
    }
}
