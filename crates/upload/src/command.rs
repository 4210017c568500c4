//! Sends an operator's command, and waits for its result.

use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::{Duration, Instant};

use greenflag_events::{Command, CommandHeader, CommandResult, Digest, Topic, to_json};
use greenflag_runtime::{Client, ClientExt, Error, Result};
use serde::Serialize;

/// For the notifier, which `Client::settle` does not wait for.
const RESULT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Serialize)]
struct IdentifiedCommand<'a> {
    id: &'a str,
    #[serde(flatten)]
    command: &'a Command,
}

/// The record of `command` from the user `by`, with `id` or else a random one.
pub fn encode_command(command: &Command, id: Option<String>, by: &str) -> Vec<u8> {
    let id = id.unwrap_or_else(|| Digest(RandomState::new().hash_one(())).to_string());
    signed(&to_json(&IdentifiedCommand { id: &id, command }), by)
}

/// Publishes a record from [`encode_command`], and returns once it has been processed.
pub fn send_command(client: &mut dyn Client, record: &[u8]) -> Result<CommandResult> {
    let CommandHeader { id, project, .. } = CommandHeader::parse(record);
    let mut cursor = client.end(Topic::CommandResults)?;
    // The key keeps a project's commands in order.
    client.publish(Topic::Commands, project.as_deref(), record)?;
    client.settle()?;
    let started = Instant::now();
    while started.elapsed() < RESULT_TIMEOUT {
        let results: Vec<CommandResult> = client.read_events(Topic::CommandResults, &mut cursor)?;
        if let Some(result) = results.into_iter().find(|result| result.id == id) {
            return Ok(result);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(Error::backend(format!(
        "the command was published, and has no result after {} s: are all services running at this version?",
        RESULT_TIMEOUT.as_secs()
    )))
}

/// Adds who sent a command, and when. Of fields that are given twice, readers take the last.
pub fn signed(line: &[u8], by: &str) -> Vec<u8> {
    match line.trim_ascii_end().strip_suffix(b"}") {
        Some(open) => [
            open,
            b",\"by\":",
            &to_json(&by),
            b",\"at\":",
            &to_json(&greenflag_runtime::wall_clock()),
            b"}",
        ]
        .concat(),
        None => line.to_vec(),
    }
}
