use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use greenflag_events::{BenchAction, BenchHealth, BenchStatus, Command, Topic};
use greenflag_runtime::{ClientExt, Cursor};

use crate::backend::Backend;
use crate::{operator, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    backend: Backend,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the benches and their health
    List,
    /// Let a bench finish its case, and give it no more until it is restored
    Drain {
        name: String,
        /// Shown beside the bench
        #[arg(long, env = "GREENFLAG_REASON", default_value = "")]
        reason: String,
    },
    /// Put a drained or flagged bench back in service
    Restore { name: String },
    /// Remove a bench that is gone for good
    Forget { name: String },
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let mut client = self.backend.connect_existing()?;
        let edit = match self.action {
            Action::List => None,
            Action::Drain { name, reason } => Some((name, BenchAction::Drain, reason)),
            Action::Restore { name } => Some((name, BenchAction::Restore, String::new())),
            Action::Forget { name } => Some((name, BenchAction::Forget, String::new())),
        };
        match edit {
            Some((bench, action, reason)) => {
                operator::send(&mut *client, &Command::EditBench { bench, action, reason })?;
            }
            None => client.catch_up()?,
        }
        let events = client.read_events::<BenchStatus>(Topic::Fleet, &mut Cursor::new())?;
        let latest: BTreeMap<String, BenchStatus> =
            events.into_iter().map(|status| (status.bench.clone(), status)).collect();
        let known: Vec<BenchStatus> =
            latest.into_values().filter(|status| status.health != BenchHealth::Forgotten).collect();
        render::print(json, &known, || render::benches(&known))?;
        Ok(ExitCode::SUCCESS)
    }
}
