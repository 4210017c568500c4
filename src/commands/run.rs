use std::process::ExitCode;

use anyhow::Result;

use crate::rates::parse_rate;
use crate::trials::Trials;

#[derive(clap::Args)]
#[command(
    after_help = "It exits 0 whatever the trials did. For an answer in the exit code, use certify."
)]
pub struct Args {
    /// How many trials to run
    #[arg(short = 'n', long, env = "GREENFLAG_RUNS", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,

    /// Say how many more clean runs would certify this failure rate
    #[arg(long, env = "GREENFLAG_TARGET_RATE", value_name = "RATE", default_value = "1%", value_parser = parse_rate)]
    target_rate: f64,

    #[command(flatten)]
    trials: Trials,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        self.trials.print(&self.trials.run(self.runs, self.target_rate, |_| false)?, json)
    }
}
