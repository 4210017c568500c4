use std::process::ExitCode;

use anyhow::{Context, Result};
use greenflag_events::{Flakes, Topic};
use greenflag_runtime::{Client, ClientExt};

use crate::backend::Backend;
use crate::identity::ProjectName;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// How many tests the table shows. JSON lists them all
    #[arg(long, env = "GREENFLAG_TOP", default_value_t = 30)]
    top: usize,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let project = self.project.resolve()?;
        let flakes = latest(&project, &mut *self.backend.connect_existing()?)?;
        render::print(json, &flakes, || render::flakes(&flakes, self.top))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn latest(project: &str, client: &mut dyn Client) -> Result<Flakes> {
    client.catch_up()?;
    let latest = client.latest_events(Topic::Flakes, &[project.to_owned()])?.pop();
    latest.with_context(|| format!("project {project} has no complete mainline build yet"))
}
