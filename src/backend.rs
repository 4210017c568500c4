//! The flags that say where the data is, and the client that they lead to.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use greenflag_http::Server;
use greenflag_kafka::{KafkaClient, Settings};
use greenflag_runtime::Client;
use greenflag_sqlite::Sqlite;

use crate::exit::Usage;
use crate::services;

pub const DEFAULT_DATA: &str = ".greenflag";

#[derive(Args)]
#[command(next_help_heading = "Where the data is")]
pub struct Backend {
    /// Folder of the SQLite database [default: .greenflag]
    #[arg(
        long,
        global = true,
        env = "GREENFLAG_DATA",
        value_name = "DIR",
        conflicts_with_all = ["kafka", "server"]
    )]
    data: Option<PathBuf>,

    /// A server that runs `up` or `serve web`, instead of SQLite
    #[arg(
        long,
        global = true,
        env = "GREENFLAG_SERVER",
        value_name = "URL",
        conflicts_with = "kafka"
    )]
    server: Option<String>,

    #[command(flatten)]
    credentials: Credentials,

    /// Kafka brokers that `greenflag serve` works on, instead of SQLite
    #[arg(long, global = true, env = "GREENFLAG_KAFKA", value_name = "BROKERS")]
    kafka: Option<String>,

    #[command(flatten)]
    options: KafkaOptions,
}

#[derive(Args)]
pub struct Credentials {
    /// The server's token. Other users of this machine can see a flag, so prefer the variable
    #[arg(long, global = true, env = "GREENFLAG_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// PEM certificates to verify an https:// server by, instead of the system's
    #[arg(long, global = true, env = "GREENFLAG_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl Credentials {
    pub fn connect(&self, url: &str) -> Result<Server> {
        let server = Server::new(url, self.token.as_deref(), self.ca_file.as_deref());
        Ok(server.map_err(|error| Usage(error.to_string()))?)
    }
}

#[derive(Args)]
pub struct KafkaOptions {
    /// What every Kafka topic's name starts with
    #[arg(long, global = true, env = "GREENFLAG_PREFIX", default_value = "greenflag.", value_parser = topic_prefix)]
    prefix: String,

    /// A librdkafka property. May be repeated; the variable takes one a line
    #[arg(
        long,
        global = true,
        env = "GREENFLAG_KAFKA_OPTION",
        hide_env_values = true,
        value_name = "KEY=VALUE",
        value_delimiter = '\n'
    )]
    kafka_option: Vec<String>,
}

fn topic_prefix(prefix: &str) -> Result<String, &'static str> {
    let is_legal = prefix.len() <= 200
        && prefix.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    is_legal
        .then(|| prefix.to_owned())
        .ok_or("Kafka allows up to 200 letters, digits, '.', '_' and '-' here")
}

pub fn parse_setting(text: &str) -> Option<(String, String)> {
    text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
}

impl KafkaOptions {
    pub fn settings(&self, brokers: &str, partitions: i32) -> Result<Settings> {
        let options =
            self.kafka_option.iter().filter(|option| !option.trim().is_empty()).map(|option| {
                parse_setting(option).ok_or(Usage("--kafka-option takes KEY=VALUE".into()))
            });
        Ok(Settings {
            brokers: brokers.to_owned(),
            prefix: self.prefix.clone(),
            partitions,
            replication: None,
            topic_config: Vec::new(),
            options: options.collect::<Result<_, _>>()?,
        })
    }
}

impl Backend {
    pub fn is_chosen(&self) -> bool {
        self.data.is_some() || self.is_remote()
    }

    fn is_remote(&self) -> bool {
        self.server.is_some() || self.kafka.is_some()
    }

    fn folder(&self) -> PathBuf {
        self.data.clone().unwrap_or(DEFAULT_DATA.into())
    }

    /// Creates the database if there is none.
    pub fn connect(&self) -> Result<Box<dyn Client>> {
        Ok(match (&self.server, &self.kafka) {
            (Some(url), _) => Box::new(self.credentials.connect(url)?),
            (_, Some(brokers)) => {
                Box::new(KafkaClient::connect(self.options.settings(brokers, 1)?)?)
            }
            _ => Box::new(Sqlite::open(&self.folder(), services)?),
        })
    }

    /// For commands that only look. A mistyped folder must not pass for an empty one.
    pub fn connect_existing(&self) -> Result<Box<dyn Client>> {
        if !self.is_remote() && !Sqlite::exists(&self.folder()) {
            anyhow::bail!(
                "{} holds no greenflag data: give --data the folder that was ingested into",
                self.folder().display()
            );
        }
        self.connect()
    }
}
