use std::process::ExitCode;

use anyhow::Result;
use greenflag_stats::Runs;

use crate::exit::Usage;
use crate::rates::parse_rate;
use crate::trials::{Certificate, Trials};

/// By default, it gives up after this many times the runs of a clean streak.
const STREAKS: u64 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The highest failure rate to accept, such as 0.01 or 1%
    #[arg(long, env = "GREENFLAG_MAX_RATE", value_name = "RATE", value_parser = parse_rate)]
    max_rate: f64,

    /// Decide nothing before this many trials
    #[arg(long, env = "GREENFLAG_MIN_RUNS", default_value_t = 1)]
    min_runs: u64,

    /// Give up as inconclusive after this many [default: ten times what a clean streak needs]
    #[arg(long, env = "GREENFLAG_MAX_RUNS", value_parser = clap::value_parser!(u64).range(1..))]
    max_runs: Option<u64>,

    #[command(flatten)]
    trials: Trials,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let boundary = self.trials.boundary(self.max_rate);
        let most = self.max_runs.unwrap_or(self.min_runs.max(STREAKS * boundary.streak()));
        if self.min_runs > most {
            return Err(Usage("--min-runs must not be above --max-runs".into()).into());
        }
        let certificate = |runs: Runs| match runs.total() >= self.min_runs {
            true if boundary.is_cleared(runs) => Certificate::Certified,
            true if boundary.is_missed(runs) => Certificate::Flaky,
            _ => Certificate::Inconclusive,
        };
        let mut summary = self
            .trials
            .run(most, self.max_rate, |runs| certificate(runs) != Certificate::Inconclusive)?;
        summary.verdict = Some(certificate(Runs::new(summary.rate.passes, summary.rate.failures)));
        self.trials.print(&summary, json)
    }
}
