use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use greenflag_machine::ServiceName;
use greenflag_sqlite::Sqlite;
use serde_json::json;

use crate::backend::{DEFAULT_DATA, KafkaOptions};
use crate::exit::Usage;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// On Kafka: the service whose state topic was lost
    #[arg(value_parser = PossibleValuesParser::new(ServiceName::ALL.iter().map(|service| service.name())).try_map(|name| name.parse::<ServiceName>()))]
    service: Option<ServiceName>,

    /// Directory of the SQLite database
    #[arg(long, env = "GREENFLAG_DATA", value_name = "DIR", default_value = DEFAULT_DATA, conflicts_with = "kafka")]
    data: PathBuf,

    /// Kafka brokers, as HOST:PORT,...
    #[arg(long, env = "GREENFLAG_KAFKA", value_name = "BROKERS")]
    kafka: Option<String>,

    #[command(flatten)]
    options: KafkaOptions,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let is_reset = match (&self.kafka, self.service) {
            (Some(brokers), Some(service)) => {
                greenflag_kafka::allow_state_reset(&self.options.settings(brokers, 1)?, service)?
            }
            (Some(_), None) => {
                bail!(Usage("with --kafka, name the service whose state was lost".into()))
            }
            (None, _) => {
                ensure!(self.data.is_dir(), "{} holds no greenflag data", self.data.display());
                Sqlite::reset_lost_state(&self.data, crate::services)?
            }
        };
        let summary = if is_reset {
            "The lost state is reset. Continue with \"Lost state\" in docs/operations.md."
        } else {
            "nothing changed: no loss of state has been detected"
        };
        render::print(json, &json!({"reset": is_reset}), || summary.into())?;
        Ok(ExitCode::SUCCESS)
    }
}
