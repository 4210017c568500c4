use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use greenflag_runtime::Connect;
use greenflag_runtime::Daemon;
use greenflag_sqlite::Sqlite;

use crate::backend::DEFAULT_DATA;
use crate::daemon::{DEFAULT_PORT, Listening, Parts};
use crate::services;

#[derive(clap::Args)]
pub struct Args {
    /// Folder of the SQLite database
    #[arg(long, env = "GREENFLAG_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,

    #[command(flatten)]
    listening: Listening,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (mut sqlite, daemon) =
            (Sqlite::open(&self.data, services)?, Arc::new(Daemon::default()));
        let shared = daemon.clone();
        let index = Some(self.data.clone());
        let connect: Connect = Arc::new(move || {
            Ok(Box::new(Sqlite::open(&self.data, services)?.leaving_the_work_to(shared.clone())?))
        });
        let parts =
            Parts { default_port: DEFAULT_PORT, connect, has_web: true, has_notifier: true, index };
        self.listening.run(parts, json, daemon, move |daemon| sqlite.serve(daemon))
    }
}
