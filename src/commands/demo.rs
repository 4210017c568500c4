use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use greenflag_events::{Culprit, Topic, Verdict, to_json};
use greenflag_runtime::{Client, ClientExt, Connect, Cursor, Faults, Simulator};
use greenflag_sim::{Fleet, PROJECT, Scale, World};
use serde_json::json;

use super::verdict::clusters_of;
use crate::backend::Backend;
use crate::daemon::{DEFAULT_PORT, Listening, Parts};
use crate::render::{self, Progress, Story};
use crate::services;

#[derive(clap::Args)]
#[command(
    after_help = "It runs in memory and stores nothing, unless --data, --server or --kafka is given."
)]
// A variable that is set for real work must not send a made-up fleet there.
#[command(mut_args(|arg| if ["data", "server", "kafka"].contains(&arg.get_id().as_str()) { arg.env(None) } else { arg }))]
pub struct Args {
    /// Another seed gives another night
    #[arg(long, env = "GREENFLAG_SEED", default_value_t = 1)]
    seed: u64,

    /// Write every event that the fleet sent to DIR/TOPIC.jsonl, for `publish` or any Kafka producer
    #[arg(long, env = "GREENFLAG_RECORD", value_name = "DIR")]
    record: Option<PathBuf>,

    /// Then show the night on the dashboard, until Ctrl-C
    #[arg(long, env = "GREENFLAG_SERVE", conflicts_with_all = ["data", "server", "kafka"])]
    serve: bool,

    #[command(flatten)]
    listening: Listening,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let world = World::new(self.seed, Scale::default());
        let is_stored = self.backend.is_chosen();
        let simulator =
            Arc::new(Mutex::new(Simulator::new(services, self.seed, Faults::default())));
        let mut client: Box<dyn Client> =
            if is_stored { self.backend.connect()? } else { Box::new(simulator.clone()) };
        let keys = world.builds.each_ref().map(|build| Verdict::key_of(PROJECT, &build.build));
        anyhow::ensure!(
            client.latest(Topic::Verdicts, &keys)?.is_empty(),
            "the demo has run here before: use another --data or --prefix"
        );

        let progress = Progress::of_count("bench runs");
        let mut fleet = Fleet::new(&world, &mut *client, is_stored)?;
        fleet.work_on(&world.builds[..1], &|| progress.tick())?;
        let night = fleet.work_on(&world.builds[1..], &|| progress.tick())?;
        if self.serve {
            fleet
                .recording
                .push((Topic::Commands, greenflag_upload::signed(&to_json(&world.race()), "demo")));
            fleet.work_on(&[], &|| progress.tick())?;
        }
        drop(progress);
        if let Some(folder) = &self.record {
            record(folder, &fleet.recording).with_context(|| folder.display().to_string())?;
        }

        let mut verdict = |index: usize| -> Result<Verdict> {
            client
                .latest_events(Topic::Verdicts, &keys[index..=index])?
                .pop()
                .context("the gate published no verdict")
        };
        let (last_night, tonight) = (verdict(0)?, verdict(1)?);
        let clusters = clusters_of(&tonight, &mut *client)?;
        let searches = client.read_events::<Culprit>(Topic::Culprits, &mut Cursor::new())?;
        let latest: BTreeMap<_, _> = searches
            .into_iter()
            .filter(|event| event.project == PROJECT)
            .map(|event| (event.search, event))
            .collect();
        let culprits: Vec<Culprit> = latest.into_values().collect();

        let summary = json!({"failures": night.causes.len(), "clusters": clusters, "culprits": culprits, "verdict": tonight});
        let story = Story {
            world: &world,
            night: &night,
            last_night: &last_night,
            tonight: &tonight,
            clusters: &clusters,
            culprits: &culprits,
        };
        render::print(json, &summary, || story.tell())?;
        if !self.serve {
            return Ok(ExitCode::SUCCESS);
        }
        let connect: Connect = Arc::new(move || Ok(Box::new(simulator.clone())));
        let parts = Parts {
            default_port: DEFAULT_PORT,
            connect,
            has_web: true,
            has_notifier: false,
            index: None,
        };
        self.listening.run(parts, json, Arc::default(), |daemon| {
            while !daemon.is_stopping() {
                daemon.pause(Duration::from_secs(3600));
            }
            Ok(())
        })
    }
}

fn record(folder: &Path, events: &[(Topic, Vec<u8>)]) -> std::io::Result<()> {
    let mut files: BTreeMap<Topic, Vec<u8>> = BTreeMap::new();
    for (topic, event) in events {
        files.entry(*topic).or_default().extend(event.iter().chain(b"\n"));
    }
    fs::create_dir_all(folder)?;
    files
        .into_iter()
        .try_for_each(|(topic, lines)| fs::write(folder.join(format!("{topic}.jsonl")), lines))
}
