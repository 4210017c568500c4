use std::process::ExitCode;

use anyhow::Result;
use greenflag_events::text::{counted, head};
use greenflag_events::{Commit, Topic, limits};
use greenflag_upload::Publisher;
use itertools::Itertools;
use serde_json::json;

use crate::backend::Backend;
use crate::git::git;
use crate::identity::ProjectName;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// As for git log, such as v1.4..HEAD. Sending a commit twice does no harm
    #[arg(default_value = "HEAD")]
    range: String,

    /// Send only the newest so many
    #[arg(short = 'n', long, env = "GREENFLAG_MAX_COUNT", default_value_t = 10_000)]
    max_count: u32,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (project, most) = (self.project.resolve()?, format!("--max-count={}", self.max_count));
        let log = git(&[
            "log",
            "-z",
            "--no-show-signature",
            "--format=%H%x00%P%x00%cI%x00%an%x00%s",
            &most,
            "--end-of-options",
            &self.range,
            "--",
        ])?;
        let (mut publisher, mut sent) = (Publisher::new(self.backend.connect()?), 0_u64);
        for (commit, parents, at, author, subject) in log.split('\0').tuples() {
            let [author, subject] =
                [author, subject].map(|text| Some(head(text, limits::NAME_BYTES).to_owned()));
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            publisher.event(
                Topic::Commits,
                &Commit {
                    project: project.clone(),
                    commit: commit.to_owned(),
                    parents,
                    author,
                    subject,
                    at: at.parse().ok(),
                },
            )?;
            sent += 1;
        }
        publisher.flush()?;
        publisher.client.settle()?;
        render::print(json, &json!({"published": sent}), || {
            format!("published {}", counted(sent, "commit"))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
