use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use greenflag_agent::Config;

use crate::backend::Credentials;
use crate::daemon;

#[derive(clap::Args)]
pub struct Args {
    /// The server to work for
    #[arg(long, env = "GREENFLAG_SERVER", value_name = "URL")]
    server: String,

    #[command(flatten)]
    credentials: Credentials,

    /// The bench, and the commands that the agent may run
    #[arg(long, env = "GREENFLAG_AGENT_CONFIG", value_name = "FILE")]
    config: PathBuf,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (config, server) =
            (Config::read(&self.config)?, self.credentials.connect(&self.server)?);
        daemon::start_logging(json);
        greenflag_agent::run(config, server).map(|()| ExitCode::SUCCESS)
    }
}
