use std::process::ExitCode;

use anyhow::{Result, bail};
use greenflag_events::text::counted;
use greenflag_events::{Command, CommandOutcome, Input};
use greenflag_runtime::wall_clock;
use serde_json::json;

use crate::backend::Backend;
use crate::config::ConfigFile;
use crate::exit::Usage;
use crate::identity::ProjectName;
use crate::waiver_file::WaiverFile;
use crate::{operator, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    config: ConfigFile,

    #[command(flatten)]
    waivers: WaiverFile,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

#[derive(PartialEq, clap::Subcommand)]
enum Action {
    /// Read the files and print what they say, without sending anything
    Check,
    /// Replace the project's policy and waivers with those in the files, and judge its recent builds again
    Apply,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        if self.config.path().is_none() && self.waivers.is_absent() {
            bail!(Usage(
                "there is no greenflag.toml or waivers.toml here: see --config and --waivers"
                    .into()
            ));
        }
        let policy = self.config.load()?.policy.unwrap_or_default();
        let waivers = match self.waivers.is_absent() {
            true => Vec::new(),
            false => self.waivers.load(|waiver| waiver.validate().map_err(|invalid| invalid.0))?,
        };
        let expired = waivers.iter().filter(|waiver| waiver.expires < wall_clock().day()).count();
        let should_apply = self.action == Action::Apply;
        let project = if should_apply { self.project.resolve()? } else { "any".into() };
        let mut answer = json!({"policy": policy, "waivers": waivers});
        let summary = format!(
            "[policy]\n{}\n# {}, of which {expired} expired.",
            toml::to_string(&policy)?,
            counted(waivers.len(), "waiver"),
        );
        let command = Command::SetPolicy { project, version: None, policy, waivers };
        command.validate()?;
        let mut result = None;
        if should_apply {
            result = Some(operator::send(&mut *self.backend.connect()?, &command)?);
        }
        let version = result.as_ref().and_then(|result| result.version);
        let outcome = result.map(|result| result.outcome);
        answer["version"] = json!(version);
        answer["outcome"] = json!(outcome);
        let text = match outcome.zip(version) {
            Some((CommandOutcome::Applied, version)) => {
                format!("{summary} Applied as version {version}.")
            }
            Some((_, version)) => format!("{summary} Already in force as version {version}."),
            None => format!("{summary} Nothing was sent."),
        };
        render::print(json, &answer, || text)?;
        Ok(ExitCode::SUCCESS)
    }
}
