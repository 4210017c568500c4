//! Finds out whether the services refused any of a build's records.

use greenflag_events::text::counted;
use greenflag_events::{DeadLetter, Topic};
use greenflag_runtime::{Client, Cursor, Error, Result};

/// Reads the dead letters that appear after its start.
pub struct RefusalWatcher {
    cursor: Cursor,
}

impl RefusalWatcher {
    /// Call it before publishing.
    pub fn start(client: &mut dyn Client) -> Result<Self> {
        Ok(Self { cursor: client.end(Topic::DeadLetters)? })
    }

    /// Waits until what was published is processed. Returns a message if any record of `build` was refused.
    pub fn settle(
        mut self,
        client: &mut dyn Client,
        project: &str,
        build: &str,
    ) -> Result<Option<String>> {
        client.settle()?;
        let (mut refused_count, mut first_reason) = (0_u64, None);
        client.read(Topic::DeadLetters, &mut self.cursor, &mut |record| {
            let letter: DeadLetter = serde_json::from_slice(record).map_err(Error::backend)?;
            let is_upload = matches!(letter.topic.parse(), Ok(Topic::Results | Topic::Builds));
            let is_of_build = letter.project.as_deref() == Some(project)
                && letter.build.as_deref() == Some(build);
            if is_upload && is_of_build {
                refused_count += 1;
                first_reason.get_or_insert(letter.reason);
            }
            Ok(())
        })?;
        let records = counted(refused_count, "record");
        Ok(first_reason.map(|reason| format!("{records} went to dead-letters: {reason}")))
    }
}
