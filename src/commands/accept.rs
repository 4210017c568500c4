use std::process::ExitCode;

use anyhow::Result;
use greenflag_events::Command;

use super::verdict::{self, Presentation};
use crate::backend::Backend;
use crate::identity::BuildName;
use crate::operator;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: BuildName,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let ((project, build), mut client) =
            (self.name.resolve()?, self.backend.connect_existing()?);
        verdict::known(&mut *client, &project, &build)?;
        operator::send(
            &mut *client,
            &Command::AcceptBaseline { project: project.clone(), build: build.clone() },
        )?;
        let revised = verdict::known(&mut *client, &project, &build)?;
        self.presentation.print(&revised, &mut *client, json)?;
        Ok(ExitCode::SUCCESS)
    }
}
