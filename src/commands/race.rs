use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::exit::{self, Usage};
use crate::racing::{self, LocalRace, Rules, parse_take};
use crate::rates::parse_seconds;
use crate::render;
use crate::trials::parse_jobs;

#[derive(clap::Args)]
#[command(
    after_help = "Each command is a line for sh. Exit 0 passes, 77 says nothing, 126 and 127 stop the race, and any other fails."
)]
pub struct Args {
    /// May be repeated
    #[arg(long, required = true, value_name = "NAME=CMD", value_parser = parse_take)]
    take: Vec<(String, String)>,

    /// The command that a take must pass more often than
    #[arg(long, env = "GREENFLAG_BASELINE", value_name = "CMD")]
    baseline: Option<String>,

    #[command(flatten)]
    rules: Rules,

    /// How many runs go at once, or "auto" for one a core
    #[arg(short, long, env = "GREENFLAG_JOBS", default_value = "1", value_parser = parse_jobs)]
    jobs: usize,

    /// Kill a run after this long, and count a failure
    #[arg(long, env = "GREENFLAG_TRIAL_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<f64>,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (rules, baseline) = (&self.rules.with_reserve(0.0), self.baseline.as_deref());
        rules
            .validate(self.take.iter().map(|(name, _)| name.as_str()), baseline.is_some())
            .map_err(|invalid| Usage(invalid.0))?;
        let race = LocalRace {
            rules,
            takes: &self.take,
            baseline,
            jobs: self.jobs,
            timeout: self.timeout.map(Duration::from_secs_f64),
        };
        let (standings, is_interrupted) = race.run()?;
        render::print(json, &standings, || render::standings(&standings, rules))?;
        Ok(ExitCode::from(if is_interrupted {
            exit::INTERRUPTED
        } else {
            racing::exit_code(standings.outcome)
        }))
    }
}
