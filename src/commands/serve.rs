use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use greenflag_events::Digest;
use greenflag_kafka::KafkaClient;
use greenflag_machine::ServiceName;
use greenflag_runtime::Connect;

use crate::backend::{DEFAULT_DATA, KafkaOptions, parse_setting};
use crate::daemon::{DEFAULT_PORT, Listening, Parts};
use crate::services;

const ALL: &str = "all";
const WEB: &str = "web";

#[derive(clap::Args)]
pub struct Args {
    /// The services to run. Start several replicas of one to share its partitions
    #[arg(required = true, value_name = "SERVICE")]
    #[arg(value_parser = PossibleValuesParser::new(ServiceName::ALL.iter().map(|service| service.name()).chain([WEB, ALL])))]
    services: Vec<String>,

    /// Kafka brokers, as HOST:PORT,...
    #[arg(long, env = "GREENFLAG_KAFKA", value_name = "BROKERS")]
    kafka: String,

    #[command(flatten)]
    options: KafkaOptions,

    /// Partitions of each topic that has to be created
    #[arg(long, env = "GREENFLAG_PARTITIONS", default_value_t = 2, value_parser = clap::value_parser!(i32).range(1..=1024))]
    partitions: i32,

    /// Copies of each such topic [default: up to 3]
    #[arg(long, env = "GREENFLAG_REPLICATION", value_parser = clap::value_parser!(i32).range(1..=32))]
    replication: Option<i32>,

    /// A setting of each public topic that has to be created, such as retention.ms=86400000. May be repeated
    #[arg(long, env = "GREENFLAG_TOPIC_CONFIG", value_name = "KEY=VALUE", value_delimiter = '\n', value_parser = parse_topic_setting)]
    topic_config: Vec<(String, String)>,

    /// Directory of the dashboard's index, which keeps results longer than the topics do [default: one under
    /// .greenflag for each --kafka and --prefix]
    #[arg(long, env = "GREENFLAG_INDEX", value_name = "DIR")]
    index: Option<PathBuf>,

    #[command(flatten)]
    listening: Listening,
}

fn parse_topic_setting(text: &str) -> Result<(String, String), &'static str> {
    parse_setting(text)
        .filter(|(key, value)| !key.is_empty() && !value.is_empty())
        .ok_or("give a key, an equals sign, and its value")
}

/// An index holds offsets, so two installations must not share one.
fn get_default_index_directory(settings: &greenflag_kafka::Settings) -> PathBuf {
    let installation = Digest::of(&settings.brokers).and(&settings.prefix);
    Path::new(DEFAULT_DATA).join(format!("index-{installation}"))
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let is_wanted =
            |service: &str| self.services.iter().any(|name| name == ALL || name == service);
        let names: Vec<ServiceName> =
            ServiceName::ALL.iter().copied().filter(|service| is_wanted(service.name())).collect();
        let settings = greenflag_kafka::Settings {
            replication: self.replication,
            topic_config: self.topic_config.clone(),
            ..self.options.settings(&self.kafka, self.partitions)?
        };
        let shared = settings.clone();
        let connect: Connect =
            Arc::new(move || Ok(Box::new(KafkaClient::connect(shared.clone())?)));
        let default_port =
            if is_wanted(WEB) { DEFAULT_PORT } else { DEFAULT_PORT + 1 + names[0] as u16 };
        let parts = Parts {
            default_port,
            connect,
            has_web: is_wanted(WEB),
            has_notifier: names.contains(&ServiceName::Notifier),
            index: Some(self.index.unwrap_or_else(|| get_default_index_directory(&settings))),
        };
        self.listening.run(parts, json, Arc::default(), move |daemon| {
            greenflag_kafka::serve(&settings, &names, services, daemon)
        })
    }
}
