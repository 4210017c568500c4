use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use greenflag_events::text::{counted, head};
use greenflag_events::{Command, CommandOutcome, DeadLetter, Digest, Topic};
use greenflag_runtime::{Client, ClientExt, Cursor};
use itertools::Itertools;
use serde_json::json;

use crate::backend::Backend;
use crate::operator;
use crate::render::{self, inert};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    backend: Backend,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the records that were refused, and why
    List(Choice),
    /// Print the whole records as they were sent, to mend them and `publish` them again
    Export(Choice),
    /// Send the records or undelivered alerts again as they are, once what refused them has changed
    Replay(Choice),
}

#[derive(clap::Args)]
struct Choice {
    /// [default: all, except that a command is replayed only by its id]
    #[arg(value_name = "ID", value_parser = |id: &str| id.parse::<Digest>().or(Err("an id is 16 hex digits, as `list` shows")))]
    ids: Vec<Digest>,

    /// Only those that were sent to this topic
    #[arg(long, env = "GREENFLAG_TOPIC", value_parser = super::one_of(Topic::ALL))]
    topic: Option<Topic>,
}

/// A dead letter quotes only the start of it.
fn original(letter: &DeadLetter, topic: Topic, client: &mut dyn Client) -> Result<Vec<u8>> {
    client
        .record(
            topic,
            greenflag_events::Source { partition: letter.partition, offset: letter.offset },
        )?
        .with_context(|| {
            format!(
                "the record of {} is no longer on {topic}: choose others by id",
                letter.event_id
            )
        })
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (Action::List(choice) | Action::Export(choice) | Action::Replay(choice)) = &self.action;
        let (mut client, mut cursor) = (self.backend.connect_existing()?, Cursor::new());
        let mut letters: Vec<DeadLetter> = client.read_events(Topic::DeadLetters, &mut cursor)?;
        letters.retain(|it| {
            (choice.ids.is_empty() || choice.ids.contains(&it.event_id))
                && choice.topic.is_none_or(|topic| topic.name() == it.topic)
        });
        choice.ids.iter().try_for_each(|id| {
            ensure!(letters.iter().any(|it| it.event_id == *id), "no dead letter has the id {id}");
            Ok(())
        })?;
        if let Action::List(_) = self.action {
            let row = |it: &DeadLetter| {
                vec![
                    it.event_id.to_string(),
                    inert(&it.topic),
                    inert(&it.reason),
                    inert(head(&it.payload, 60)),
                ]
            };
            let table =
                || render::columns(&["id", "topic", "reason", "record"], letters.iter().map(row));
            render::print(json, &letters, || {
                if letters.is_empty() { "no dead letters".into() } else { table() }
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        // A command that was refused long ago could do something else today.
        let is_replay = matches!(self.action, Action::Replay(_));
        let spares_commands = is_replay && choice.ids.is_empty();
        let mut records = Vec::new();
        let mut alert_replays = Vec::new();
        for letter in &letters {
            let (id, topic) = (letter.event_id, &letter.topic);
            match topic.parse().ok().filter(|topic: &Topic| topic.is_input()) {
                Some(Topic::Commands) if spares_commands => {
                    eprintln!("{id} is a command: give its id to replay it")
                }
                Some(topic) => records.push((topic, original(letter, topic, &mut *client)?)),
                None if is_replay && topic == Topic::Alerts.name() => {
                    alert_replays.push(Command::ReplayAlerts { dead_letter: id })
                }
                None if choice.ids.is_empty() => {
                    eprintln!("{id} is passed over, since {topic} is no input")
                }
                None => bail!("{id} is from {topic}, which is no input"),
            }
        }
        // A record that was replayed and refused again has several letters.
        let records = records.into_iter().unique().collect_vec();
        if let Action::Export(_) = self.action {
            records.iter().try_for_each(|(_, record)| {
                std::io::stdout().write_all(&[record, &b"\n"[..]].concat())
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        records.iter().try_for_each(|(topic, record)| client.publish(*topic, None, record))?;
        client.settle()?;
        let mut replayed_count = records.len();
        for command in &alert_replays {
            let result = operator::execute(&mut *client, command)?;
            if result.outcome == CommandOutcome::Applied {
                replayed_count += 1;
            } else {
                operator::print_unchanged(&result);
            }
        }
        let again = client.read_events::<DeadLetter>(Topic::DeadLetters, &mut cursor)?.len();
        let summary = || {
            format!(
                "replayed {}, and {again} went back to dead-letters",
                counted(replayed_count, "record")
            )
        };
        render::print(json, &json!({"replayed": replayed_count, "dead_letters": again}), summary)?;
        Ok(ExitCode::SUCCESS)
    }
}
