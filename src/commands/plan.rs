use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use greenflag_config::{Suite, read_fleet};
use greenflag_planner::Policy;

use crate::backend::Backend;
use crate::planning::{self, Estimates, Request};
use crate::rates::parse_seconds;
use crate::render::{self, Progress, inert};

#[derive(clap::Args)]
pub struct Args {
    suite: PathBuf,

    /// The benches, in TOML
    #[arg(long, env = "GREENFLAG_FLEET", value_name = "FILE")]
    fleet: PathBuf,

    /// How cases are given to benches
    #[arg(long, env = "GREENFLAG_PLAN_POLICY", default_value = "search")]
    policy: PolicyName,

    /// Plan only the most valuable cases that fit in this time, and list the rest as not run
    #[arg(long, env = "GREENFLAG_BUDGET", value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<f64>,

    /// Take durations and failure rates from this project's stored results
    #[arg(long, env = "GREENFLAG_LEARN_FROM", value_name = "PROJECT")]
    learn_from: Option<String>,

    /// Also draw the Gantt chart in this file
    #[arg(long, env = "GREENFLAG_SVG", value_name = "FILE")]
    svg: Option<PathBuf>,

    #[command(flatten)]
    backend: Backend,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PolicyName {
    /// Priority bands, longest first inside them, and then a search
    Search,
    /// By priority, and then as declared
    Priority,
    /// Longest first, whatever the priority
    Longest,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (suite, fleet) = match (Suite::read(&self.suite), read_fleet(&self.fleet)) {
            (Err(mut problems), Err(more)) => {
                return Err((problems.0.extend(more.0), problems).1.into());
            }
            (suite, fleet) => (suite?, fleet?),
        };
        if let Err(problems) = suite.check_against(&fleet) {
            problems.to_string().lines().for_each(|line| eprintln!("{}", inert(line)));
        }
        let estimates = match &self.learn_from {
            Some(project) => {
                Estimates::learn(project, &fleet, &mut *self.backend.connect_existing()?)?
            }
            None => Estimates::default(),
        };
        let policy = match self.policy {
            PolicyName::Search => Policy::Search,
            PolicyName::Priority => Policy::Priority,
            PolicyName::Longest => Policy::Longest,
        };
        let jobs = planning::jobs_of(suite);
        let request = Request {
            jobs: &jobs,
            fleet: &fleet,
            estimates: &estimates,
            policy,
            budget_s: self.budget,
        };
        let schedule = Progress::of_bytes("").wait_for("planning", || request.schedule());
        if let Some(path) = &self.svg {
            std::fs::write(path, render::gantt_svg(&schedule)?)
                .with_context(|| path.display().to_string())?;
        }
        render::print(json, &schedule, || render::schedule(&schedule))?;
        Ok(ExitCode::from(u8::from(!schedule.unschedulable.is_empty())))
    }
}
