use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use greenflag_config::{Suite, read_fleet};
use greenflag_events::{Bench, Build, Case, Digest, Input, Nth, Topic, limits, secrets, to_json};
use greenflag_runtime::wall_clock;
use greenflag_upload::{Publisher, RefusalWatcher, declare};

use super::verdict::{Presentation, Waiting};
use crate::backend::Backend;
use crate::config::ConfigFile;
use crate::exit::{self, Usage};
use crate::identity::{BuildName, CommitName, Revision};
use crate::rates::parse_seconds;

#[derive(clap::Args)]
pub struct Args {
    suite: PathBuf,

    /// Check the suite against these benches, and let its cases wait for any that have not registered yet
    #[arg(long, env = "GREENFLAG_FLEET", value_name = "FILE")]
    fleet: Option<PathBuf>,

    /// Run only the most valuable cases that fit in this time. If any is left out, the build is blocked
    #[arg(long, env = "GREENFLAG_BUDGET", value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<f64>,

    #[command(flatten)]
    name: BuildName,

    #[command(flatten)]
    commit: CommitName,

    #[command(flatten)]
    waiting: Waiting,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    config: ConfigFile,

    #[command(flatten)]
    backend: Backend,
}

/// As few `builds` events as the suite fits in.
fn in_parts(build: &Build, cases: Vec<Case>) -> Vec<Build> {
    let room = limits::RECORD_BYTES.saturating_sub(to_json(build).len() + 1000);
    let (name, mut parts, mut used) =
        (Digest::of(to_json(&cases)).to_string(), Vec::<Vec<Case>>::new(), room);
    for case in cases {
        let bytes = to_json(&case).len() + 1;
        if used + bytes > room {
            (used, _) = (0, parts.push(Vec::new()));
        }
        used += bytes;
        parts.last_mut().into_iter().for_each(|part| part.push(case.clone()));
    }
    let count = parts.len() as u32;
    let part = |(index, cases)| Build {
        suite: Some(cases),
        part: (count > 1).then_some(Nth { index, count }),
        part_of: (count > 1).then(|| name.clone()),
        ..build.clone()
    };
    (1..).zip(parts).map(part).collect()
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (suite, fleet) =
            (Suite::read(&self.suite)?, self.fleet.as_deref().map(read_fleet).transpose()?);
        fleet.iter().try_for_each(|fleet| suite.check_against(fleet))?;
        let (project, build) = self.name.resolve()?;
        let Revision { commit, branch, pull_request } = self.commit.resolve()?;
        let Suite { name: suite_name, variants, cases, .. } = suite;
        let (at, budget_s) = (Some(wall_clock()), self.budget);
        let declaration = Build {
            project,
            build,
            commit,
            branch,
            pull_request,
            at,
            variants,
            suite_name,
            budget_s,
            report_rules: self
                .config
                .path()
                .map(|_| self.config.load())
                .transpose()?
                .map(|config| config.report_rules),
            ..Build::default()
        };
        let parts = in_parts(&declaration, cases);
        parts.iter().try_for_each(Build::validate).map_err(|invalid| Usage(invalid.0))?;
        if parts.iter().any(|part| to_json(part).len() > limits::RECORD_BYTES) {
            bail!(Usage(format!(
                "a single case is over the limit of {} bytes",
                limits::RECORD_BYTES
            )));
        }

        let is_masked = |part: Vec<u8>| {
            secrets::mask_record(Topic::Builds, &part, secrets::NameKey::default()) != part
        };
        if parts.iter().map(to_json).any(is_masked) {
            eprintln!(
                "warning: a URL in the suite holds a credential, which benches will get masked. Keep it in the agent's environment"
            );
        }

        let mut publisher = Publisher::new(self.backend.connect()?);
        for bench in fleet.iter().flatten() {
            publisher.event(Topic::Benches, &Bench { expected: true, ..bench.clone() })?;
        }
        publisher.flush()?;
        let client = &mut *publisher.client;
        // The benches must be known before their cases are.
        fleet.iter().try_for_each(|_| client.settle())?;
        let watcher = RefusalWatcher::start(client)?;
        declare(client, &parts)?;
        if let Some(refusal) = watcher.settle(client, &declaration.project, &declaration.build)? {
            bail!(refusal);
        }
        let verdict = self.waiting.verdict(client, &declaration.project, &declaration.build)?;
        self.presentation.print(&verdict, client, json)?;
        Ok(if self.waiting.wait { exit::with_decision(verdict.verdict) } else { ExitCode::SUCCESS })
    }
}
