use std::collections::BTreeSet;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use greenflag_events::{Cluster, Decision, Topic, Verdict};
use greenflag_runtime::{Client, ClientExt};

use crate::backend::Backend;
use crate::exit;
use crate::identity::BuildName;
use crate::render::{self, Progress};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: BuildName,

    #[command(flatten)]
    waiting: Waiting,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    backend: Backend,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// Wait while the verdict is pending
    #[arg(long, env = "GREENFLAG_WAIT")]
    pub wait: bool,

    /// Give up waiting after this long, and exit 2
    #[arg(long, env = "GREENFLAG_TIMEOUT", value_name = "SECONDS")]
    timeout: Option<u64>,
}

#[derive(clap::Args)]
pub struct Presentation {
    /// Print Markdown, for a pull request or a job summary
    #[arg(long, env = "GREENFLAG_MARKDOWN", conflicts_with = "json")]
    pub markdown: bool,
}

impl Presentation {
    pub fn print(&self, verdict: &Verdict, client: &mut dyn Client, json: bool) -> Result<()> {
        let clusters = if json { Vec::new() } else { clusters_of(verdict, client)? };
        let render = if self.markdown { render::markdown } else { render::verdict };
        render::print(json, verdict, || render(verdict, &clusters))
    }
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (project, build) = self.name.resolve()?;
        let mut client = if self.waiting.wait {
            self.backend.connect()?
        } else {
            self.backend.connect_existing()?
        };
        let verdict = self.waiting.verdict(&mut *client, &project, &build)?;
        self.presentation.print(&verdict, &mut *client, json)?;
        Ok(exit::with_decision(verdict.verdict))
    }
}

impl Waiting {
    pub fn verdict(&self, client: &mut dyn Client, project: &str, build: &str) -> Result<Verdict> {
        client.catch_up()?;
        let mut cursor = client.end(Topic::Verdicts)?;
        let latest =
            client.latest_events(Topic::Verdicts, &[Verdict::key_of(project, build)])?.pop();
        let mut verdict = latest.unwrap_or_else(|| Verdict::unheard_of(project, build));
        let started = Instant::now();
        let has_time = || self.timeout.is_none_or(|seconds| started.elapsed().as_secs() < seconds);
        Progress::of_bytes("").wait_for("waiting for a verdict", || {
            while self.wait && verdict.verdict == Decision::Pending && has_time() {
                thread::sleep(POLL);
                client.catch_up()?;
                let news = client.read_events::<Verdict>(Topic::Verdicts, &mut cursor)?;
                if let Some(newer) =
                    news.into_iter().rfind(|newer| newer.project == project && newer.build == build)
                {
                    verdict = newer;
                }
            }
            Ok(verdict)
        })
    }
}

/// The latest verdict of a build that must exist.
pub fn known(client: &mut dyn Client, project: &str, build: &str) -> Result<Verdict> {
    let verdict = Waiting { wait: false, timeout: None }.verdict(client, project, build)?;
    anyhow::ensure!(verdict.revision > 0, "project {project} has no build {build}");
    Ok(verdict)
}

/// The clusters that the verdict's reasons point to.
pub fn clusters_of(verdict: &Verdict, client: &mut dyn Client) -> Result<Vec<Cluster>> {
    let ids: BTreeSet<_> = verdict.reasons.iter().filter_map(|reason| reason.cluster).collect();
    let keys: Vec<String> =
        ids.into_iter().map(|id| Cluster::key_of(&verdict.project, id)).collect();
    Ok(if keys.is_empty() { Vec::new() } else { client.latest_events(Topic::Clusters, &keys)? })
}
