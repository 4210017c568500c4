use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use greenflag_events::text::{counted, head};
use greenflag_events::{CommandOutcome, CommandResult, DeadLetter, Topic};
use greenflag_runtime::ClientExt;
use greenflag_upload::Publisher;
use serde_json::json;

use crate::backend::Backend;
use crate::exit::Usage;
use crate::json_lines::read_line;
use crate::render::{self, Progress, inert};

const DEAD_LETTERS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = super::one_of(&Topic::INPUTS))]
    topic: Topic,

    /// JSON Lines, gzipped or not, or - for standard input. Blank lines are passed over
    file: PathBuf,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let progress = Progress::of_bytes("publishing");
        let name = self.file.display();
        let path = Some(self.file.as_path()).filter(|path| *path != "-");
        let input = progress.open(path).map_err(|error| Usage(format!("{name}: {error}")))?;
        let mut lines = greenflag_reports::decode_text(input).with_context(|| name.to_string())?;
        let mut client = self.backend.connect()?;
        let mut dead_letters = client.end(Topic::DeadLetters)?;
        let is_commands = self.topic == Topic::Commands;
        let command_results = is_commands.then(|| client.end(Topic::CommandResults)).transpose()?;

        let (mut publisher, mut line, mut published) =
            (Publisher::new(&mut *client), Vec::new(), 0_u64);
        while read_line(&mut lines, self.topic == Topic::Logs, &mut line)
            .with_context(|| format!("{name}, after {}", counted(published, "record")))?
        {
            anyhow::ensure!(
                published > 0 || line != b"[",
                "{name} is a JSON array, not JSON Lines: convert it with `jq -c '.[]'`"
            );
            published += 1;
            publisher.line(self.topic, &line)?;
        }
        publisher.flush()?;
        progress.wait_for("processing", || client.settle())?;

        if let Some(mut cursor) = command_results {
            let results: Vec<CommandResult> =
                client.read_events(Topic::CommandResults, &mut cursor)?;
            let unchanged = results.iter().filter(|it| it.outcome == CommandOutcome::Unchanged);
            unchanged.for_each(crate::operator::print_unchanged);
        }
        let mut refused: Vec<DeadLetter> =
            client.read_events(Topic::DeadLetters, &mut dead_letters)?;
        refused.retain(|letter| letter.topic == self.topic.name());
        for letter in refused.iter().take(DEAD_LETTERS_SHOWN) {
            eprintln!(
                "dead letter: {}\n  {}",
                inert(&letter.reason),
                inert(head(&letter.payload, 160))
            );
        }
        let mut summary = format!("published {} to {}", counted(published, "record"), self.topic);
        if !refused.is_empty() {
            summary += &format!(", and {} went to dead-letters", refused.len());
        }
        render::print(
            json,
            &json!({"topic": self.topic.name(), "published": published, "dead_letters": refused.len()}),
            || summary,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
